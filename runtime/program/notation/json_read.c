/* JSON into values and tuples: jansson parses, and what it finds is packed as msgpack. */
#include "runtime/program/notation/json.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

/*
 * jansson reads on when its buffer for a string cannot grow, and at the closing quote overruns it.
 * So it gets the text a quote at a time, and none once an allocation has failed.
 */
static size_t give_text(void *buffer, size_t room, void *arg)
{
    struct slice *left = arg;
    size_t size = errno == ENOMEM ? 0 : MIN(room, left->size);
    const char *quote = size > 1 ? memchr(left->data + 1, '"', size - 1) : NULL;

    size = quote ? (size_t)(quote - left->data) : size;
    slice_copy(buffer, (struct slice){left->data, size});
    *left = (struct slice){left->data + size, left->size - size};
    return size;
}

/* jansson reports a failed allocation as bad syntax, or not at all, so that is left in errno. */
static json_t *load(struct slice text, json_error_t *error)
{
    errno = 0;
    json_t *json = json_load_callback(
        give_text, &text, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, error);

    if (errno != ENOMEM)
        return json;
    json_decref(json);
    return NULL;
}

/* Passes over a string, a number, or else one character. */
static const char *token_end(const char *at, const char *end)
{
    const char *start = at++;
    char *after;

    if (*start == '"') {
        while (at < end && *at != '"')
            at += *at == '\\' && at + 1 < end ? 2 : 1;
        return at < end ? at + 1 : end;
    }
    if (*start != '-' && !isdigit((unsigned char)*start))
        return at;
    (void)strtod(start, &after);
    return MAX(after, at);
}

static bool overflows(const char *token, const char *end)
{
    char *after;

    if (!isdigit((unsigned char)token[*token == '-']))
        return false;
    errno = 0;
    (void)strtoll(token, &after, 10);
    return after == end ? errno == ERANGE : isinf(strtod(token, NULL));
}

/* jansson refuses numbers past 2^63, so they are put into strings under a tag. */
static void tag_large_numbers(struct slice text, struct text *tagged)
{
    const char *end = text.data + text.size;

    for (const char *at = text.data, *next; at < end; at = next) {
        next = token_end(at, end);
        if (overflows(at, next))
            text_format(tagged, "{\"$uint\":\"%.*s\"}", (int)(next - at), at);
        else
            text_add(tagged, at, (size_t)(next - at));
    }
}

/* Each value takes a byte of a tuple but dozens in jansson, so too many are best found early. */
static bool has_too_many_values(struct slice text)
{
    const char *end = text.data + text.size;
    size_t commas = 0;

    if (text.size <= MUSTER_MAX_TUPLE_BYTES)
        return false;
    for (const char *at = text.data; at < end && commas <= MUSTER_MAX_TUPLE_BYTES;) {
        commas += *at == ',';
        at = *at == '"' ? token_end(at, end) : at + 1;
    }
    return commas > MUSTER_MAX_TUPLE_BYTES;
}

static int explain(const json_error_t *error, enum json_fault *fault, struct problem *problem)
{
    if (errno == ENOMEM)
        return problem_no_memory(problem);
    switch (json_error_code(error)) {
    case json_error_stack_overflow:
        return problem_set(problem, "a field nests more than %d deep", MUSTER_MAX_DEPTH);
    case json_error_null_byte_in_key:
        return problem_set(problem, "a key holds a NUL; give the map as {\"$map\":[[KEY,VALUE]]}");
    case json_error_duplicate_key:
        return problem_set(problem, "%s", error->text);
    case json_error_premature_end_of_input:
        *fault = FAULT_UNFINISHED;
        break;
    default:
        *fault = FAULT_SYNTAX;
    }
    return problem_set(problem, "not valid JSON: %s", error->text);
}

int parse_json(struct slice text, json_t **json, enum json_fault *fault, struct problem *problem)
{
    json_error_t error = {0};

    *json = NULL;
    *fault = FAULT_CONTENT;
    if (has_too_many_values(text))
        return problem_set(problem, "the tuple is over the limit of %d MiB",
                           MUSTER_MAX_TUPLE_BYTES >> 20);
    *json = load(text, &error);
    if (!*json && json_error_code(&error) == json_error_numeric_overflow) {
        struct text tagged = {0};
        tag_large_numbers(text, &tagged);
        bool failed = tagged.failed;
        *json = failed ? NULL : load(text_slice(&tagged), &error);
        text_free(&tagged);
        if (failed)
            return problem_no_memory(problem);
    }
    return *json ? EXIT_DONE : explain(&error, fault, problem);
}

/* An object's tag and what it holds, or TAG_NONE. */
static enum tag tag_of(json_t *json, json_t **body)
{
    if (json_object_size(json) != 1)
        return TAG_NONE;
    void *pair = json_object_iter(json);
    *body = json_object_iter_value(pair);
    return tag_find(slice_of(json_object_iter_key(pair)));
}

static int pack(msgpack_packer *packer, json_t *json, struct problem *problem);

static int pack_items(msgpack_packer *packer, const json_t *array, struct problem *problem)
{
    int code = EXIT_DONE;
    for (size_t i = 0; !code && i < json_array_size(array); i++)
        code = pack(packer, json_array_get(array, i), problem);
    return code;
}

static int check_pairs(const json_t *pairs, struct problem *problem)
{
    bool good = json_is_array(pairs);
    for (size_t i = 0; good && i < json_array_size(pairs); i++)
        good = json_array_size(json_array_get(pairs, i)) == 2;
    return good ? EXIT_DONE : problem_set(problem, "$map and $names take [[KEY,VALUE],...]");
}

static int pack_pairs(msgpack_packer *packer, const json_t *pairs, struct problem *problem)
{
    int code = check_pairs(pairs, problem);

    msgpack_pack_map(packer, json_array_size(pairs));
    for (size_t i = 0; !code && i < json_array_size(pairs); i++)
        code = pack_items(packer, json_array_get(pairs, i), problem);
    return code;
}

static int pack_object(msgpack_packer *packer, json_t *object, struct problem *problem)
{
    json_t *body = NULL;
    enum tag tag = tag_of(object, &body);
    int code = EXIT_DONE;

    if (tag == TAG_MAP)
        return pack_pairs(packer, body, problem);
    if (tag != TAG_NONE)
        return tag_pack(packer, tag, body, problem);
    msgpack_pack_map(packer, json_object_size(object));
    for (void *at = json_object_iter(object); !code && at; at = json_object_iter_next(object, at)) {
        msgpack_pack_str_with_body(packer, json_object_iter_key(at), json_object_iter_key_len(at));
        code = pack(packer, json_object_iter_value(at), problem);
    }
    return code;
}

static int pack(msgpack_packer *packer, json_t *json, struct problem *problem)
{
    switch (json_typeof(json)) {
    case JSON_OBJECT:
        return pack_object(packer, json, problem);
    case JSON_ARRAY:
        msgpack_pack_array(packer, json_array_size(json));
        return pack_items(packer, json, problem);
    case JSON_STRING:
        msgpack_pack_str_with_body(packer, json_string_value(json), json_string_length(json));
        break;
    case JSON_INTEGER:
        msgpack_pack_int64(packer, json_integer_value(json));
        break;
    case JSON_REAL:
        msgpack_pack_double(packer, json_real_value(json));
        break;
    case JSON_TRUE:
        msgpack_pack_true(packer);
        break;
    case JSON_FALSE:
        msgpack_pack_false(packer);
        break;
    case JSON_NULL:
        msgpack_pack_nil(packer);
        break;
    }
    return EXIT_DONE;
}

int value_from_json(json_t *json, struct text *scratch, muster_value *value,
                    struct problem *problem)
{
    msgpack_packer packer = text_packer(scratch);

    text_resize(scratch, 0);
    int code = pack(&packer, json, problem);
    if (code)
        return code;
    if (scratch->failed)
        return problem_no_memory(problem);
    return problem_check(problem, muster_unpack(scratch->data, scratch->size, value));
}

static int add_field(muster_tuple *tuple, const char *name, json_t *json, struct text *scratch,
                     struct problem *problem)
{
    muster_value value;
    int code = value_from_json(json, scratch, &value, problem);
    return code ? code : problem_check(problem, muster_tuple_add(tuple, name, value));
}

static int add_named_pairs(muster_tuple *tuple, const json_t *pairs, struct text *scratch,
                           struct problem *problem)
{
    int code = check_pairs(pairs, problem);

    for (size_t i = 0; !code && i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i), *key = json_array_get(pair, 0);
        const char *name = json_string_value(key);
        if (!name || strlen(name) != json_string_length(key))
            return problem_set(problem, "a field's name is a string with no NUL in it");
        code = add_field(tuple, name, json_array_get(pair, 1), scratch, problem);
    }
    return code;
}

/* What ends a tuple: its named fields if that is an object, or else one more field. */
static int add_last(muster_tuple *tuple, json_t *json, struct text *scratch,
                    struct problem *problem)
{
    json_t *body = NULL;
    enum tag tag = tag_of(json, &body);
    int code = EXIT_DONE;

    if (tag == TAG_NAMES)
        return add_named_pairs(tuple, body, scratch, problem);
    if (tag != TAG_NONE || !json_is_object(json))
        return add_field(tuple, NULL, json, scratch, problem);
    for (void *at = json_object_iter(json); !code && at; at = json_object_iter_next(json, at))
        code = add_field(tuple, json_object_iter_key(at), json_object_iter_value(at), scratch,
                         problem);
    return code;
}

int tuple_add_json(muster_tuple *tuple, json_t *json, struct text *scratch, struct problem *problem)
{
    size_t count = json_array_size(json);
    int code = EXIT_DONE;

    if (!json_is_array(json))
        return add_last(tuple, json, scratch, problem);
    for (size_t i = 0; !code && i + 1 < count; i++)
        code = add_field(tuple, NULL, json_array_get(json, i), scratch, problem);
    if (code || count == 0)
        return code;
    return add_last(tuple, json_array_get(json, count - 1), scratch, problem);
}
