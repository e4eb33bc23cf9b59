/*
 * JSON into msgpack. yajl parses, and each value is packed as it is met, so memory follows the size
 * of the tuple: a tree of the values would take up to 200 times that.
 */
#include "runtime/program/notation/json.h"

#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

#include "runtime/program/notation/copy.h"

enum {
    /* Until it closes, a tagged form is deeper and larger than the value that it stands for. */
    MAX_LEVELS = 3 * (MUSTER_MAX_DEPTH + 2),
    MAX_PACKED_BYTES = 2 * MUSTER_MAX_TUPLE_BYTES,
    SHORT_TEXT_BYTES = 1 << 20,
    CONTEXT_BYTES = 12, /* quoted on each side of a fault */
};

/* An array or an object that is still open. */
struct level {
    muster_type type;
    size_t start; /* of its items */
    size_t count; /* an object's keys and values together */
};

struct packing {
    struct text *out, spare;
    msgpack_packer packer;
    struct level levels[MAX_LEVELS];
    size_t depth;
    bool is_tuple;
    bool ends_with_names; /* the whole, or the last item of an array that is the whole */
    bool has_names_tag;
    bool is_short; /* so it is read on after a fault: bad syntax would be the better explanation */
    int code;
    enum json_fault fault;
    struct problem *problem;
    yajl_handle parser;
    jmp_buf no_memory;
};

static int refuse_names(struct problem *problem)
{
    return problem_set(problem, "$names can only end a tuple; a field is a $map");
}

/* False if the value is not to be packed. */
static bool begin_value(struct packing *packing, size_t size)
{
    if (packing->code)
        return false;
    if (packing->has_names_tag)
        packing->code = refuse_names(packing->problem);
    else if (packing->out->size + size > MAX_PACKED_BYTES)
        packing->code = problem_set(packing->problem, "the tuple is over the limit of %d MiB",
                                    MUSTER_MAX_TUPLE_BYTES >> 20);
    else if (packing->depth > 0)
        packing->levels[packing->depth - 1].count++;
    packing->ends_with_names = false;
    return !packing->code;
}

/* What a callback returns. */
static int goes_on(struct packing *packing)
{
    if (!packing->code && (packing->out->failed || packing->spare.failed))
        packing->code = problem_no_memory(packing->problem);
    return !packing->code || packing->is_short;
}

static int on_null(void *arg)
{
    struct packing *packing = arg;

    if (begin_value(packing, 0))
        msgpack_pack_nil(&packing->packer);
    return goes_on(packing);
}

static int on_boolean(void *arg, int boolean)
{
    struct packing *packing = arg;

    if (begin_value(packing, 0))
        (boolean ? msgpack_pack_true : msgpack_pack_false)(&packing->packer);
    return goes_on(packing);
}

/* False if it does not fit. */
static bool pack_number(msgpack_packer *packer, struct slice digits)
{
    if (strspn(digits.data, "-0123456789") < digits.size) {
        double real = strtod(digits.data, NULL);
        msgpack_pack_double(packer, real);
        return isfinite(real);
    }
    errno = 0;
    if (digits.data[0] == '-')
        msgpack_pack_int64(packer, strtoll(digits.data, NULL, 10));
    else
        msgpack_pack_uint64(packer, strtoull(digits.data, NULL, 10));
    return errno != ERANGE;
}

static int on_number(void *arg, const char *data, size_t size)
{
    struct packing *packing = arg;
    struct slice digits = {data, size};

    if (begin_value(packing, 0) && !pack_number(&packing->packer, digits))
        packing->code = tag_refuse_number(digits, packing->problem);
    return goes_on(packing);
}

static int on_string(void *arg, const unsigned char *data, size_t size)
{
    struct packing *packing = arg;

    if (begin_value(packing, size))
        msgpack_pack_str_with_body(&packing->packer, data, size);
    return goes_on(packing);
}

static int open_level(struct packing *packing, muster_type type)
{
    if (!packing->code && packing->depth == MAX_LEVELS)
        packing->code =
            problem_set(packing->problem, "a field nests more than %d deep", MUSTER_MAX_DEPTH);
    if (begin_value(packing, 0))
        packing->levels[packing->depth++] = (struct level){type, packing->out->size, 0};
    return goes_on(packing);
}

static int on_array(void *packing)
{
    return open_level(packing, MUSTER_ARRAY);
}

static int on_object(void *packing)
{
    return open_level(packing, MUSTER_MAP);
}

/* Of a level that has just closed. */
static void note_names(struct packing *packing, muster_type type, enum tag tag)
{
    bool may_end_tuple =
        packing->is_tuple &&
        (packing->depth == 0 || (packing->depth == 1 && packing->levels[0].type == MUSTER_ARRAY));

    if (type == MUSTER_MAP || packing->depth > 0)
        packing->ends_with_names = type == MUSTER_MAP && (tag == TAG_NONE || tag == TAG_NAMES);
    packing->has_names_tag |= tag == TAG_NAMES;
    if (tag == TAG_NAMES && !may_end_tuple)
        packing->code = refuse_names(packing->problem);
}

/* Puts a header before the level's items, or in their place what their tag stands for. */
static void close_level(struct packing *packing)
{
    struct level level = packing->levels[--packing->depth];
    struct text *out = packing->out;
    bool is_object = level.type == MUSTER_MAP;
    muster_value body, items = {level.type, .count = is_object ? level.count / 2 : level.count,
                                text_slice(out).data + level.start, out->size - level.start};
    enum tag tag = tag_of(items, &body);
    msgpack_packer packer = text_packer(&packing->spare);

    text_resize(&packing->spare, 0);
    if (tag == TAG_NONE) {
        (is_object ? msgpack_pack_map : msgpack_pack_array)(&packer, items.count);
    } else {
        packing->code = tag_pack(&packer, tag, body, packing->problem);
        text_resize(out, level.start);
    }
    text_insert(out, level.start, text_slice(&packing->spare));

    note_names(packing, level.type, tag);
}

static int on_close(void *arg)
{
    struct packing *packing = arg;

    if (!packing->code)
        close_level(packing);
    return goes_on(packing);
}

/* yajl does not check its allocations, so one that fails must not return. */
static void *reallocate(void *arg, void *block, size_t size)
{
    if (!(block = realloc(block, size)))
        longjmp(((struct packing *)arg)->no_memory, 1);
    return block;
}

static void *allocate(void *packing, size_t size)
{
    return reallocate(packing, NULL, size);
}

static void release(void *packing, void *block)
{
    (void)packing;
    free(block);
}

/* `at` is past the end of the text if the fault came to light with the line end. */
static int refuse_syntax(struct packing *packing, enum json_fault fault, struct slice text,
                         size_t at)
{
    unsigned char *error = yajl_get_error(packing->parser, 0, NULL, 0);
    const char *cause = strchr((const char *)error, ':') + 2;
    size_t start = text_character_start(text, at - MIN(at, CONTEXT_BYTES));
    size_t end = text_character_start(text, start + 2 * (size_t)CONTEXT_BYTES);

    if (at > text.size && strstr(cause, "inside"))
        cause = "a string has no closing quote";
    packing->fault = fault;
    problem_format(packing->problem, "not valid JSON near '%.*s': %.*s", (int)(end - start),
                   text.data + start, (int)strcspn(cause, ".\n"), cause);
    yajl_free_error(packing->parser, error);
    return EXIT_USAGE;
}

static int parse(struct packing *packing, struct slice text)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_array = on_array,
        .yajl_end_array = on_close,
        .yajl_start_map = on_object,
        .yajl_map_key = on_string,
        .yajl_end_map = on_close,
    };

    if (setjmp(packing->no_memory))
        return problem_no_memory(packing->problem);
    yajl_handle parser = packing->parser = yajl_alloc(
        &callbacks, &(yajl_alloc_funcs){allocate, reallocate, release, packing}, packing);
    yajl_status status = yajl_parse(parser, (const unsigned char *)text.data, text.size);
    if (status == yajl_status_error)
        return refuse_syntax(packing, FAULT_SYNTAX, text, yajl_get_bytes_consumed(parser));
    if (status == yajl_status_client_canceled)
        return packing->code;
    /* Without a line end, yajl overlooks a string that begins after the value and never ends. */
    if (yajl_parse(parser, (const unsigned char *)"\n", 1) == yajl_status_error)
        return refuse_syntax(packing, FAULT_SYNTAX, text, text.size + 1);
    if (!packing->code || packing->is_short)
        status = yajl_complete_parse(parser);
    return status ? refuse_syntax(packing, FAULT_UNFINISHED, text, text.size) : packing->code;
}

/* The UTF-16 unit that a \u escape here stands for, or 0. */
static unsigned long escaped_unit(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u' || strspn(at + 2, "0123456789abcdefABCDEF") < 4)
        return 0;
    return strtoul((char[]){at[2], at[3], at[4], at[5], '\0'}, NULL, 16);
}

/* What yajl would let by and misread, or what a quotation would not show. */
static int check_text(struct slice text, struct problem *problem)
{
    if (text_has_nul(text))
        return problem_set(problem, "not valid JSON: it has a NUL");
    if (strpbrk(text.data, "\f\v"))
        return problem_set(problem, "not valid JSON: it has a form feed or a vertical tab");
    for (const char *at = text.data; (at = strchr(at, '\\')) && at[1]; at += 2) {
        unsigned long unit = escaped_unit(at);
        if ((unit & 0xfc00) == 0xd800 && (escaped_unit(at + 6) & 0xfc00) == 0xdc00)
            at += 6;
        else if ((unit & 0xf800) == 0xd800)
            return problem_set(problem, "not valid JSON: %.6s is only half of a character", at);
    }
    return EXIT_DONE;
}

/* The caller has set `out`, `is_tuple` and `problem`. */
static int pack(struct packing *packing, struct slice text, enum json_fault *fault)
{
    int code = check_text(text, packing->problem);

    packing->fault = code ? FAULT_SYNTAX : FAULT_CONTENT;
    packing->packer = text_packer(packing->out);
    packing->is_short = text.size <= SHORT_TEXT_BYTES;
    text_resize(packing->out, 0);
    if (!code)
        code = parse(packing, text);
    if (packing->parser)
        yajl_free(packing->parser);
    text_free(&packing->spare);
    *fault = packing->fault;
    return code;
}

int value_from_json(struct slice text, struct text *scratch, muster_value *value,
                    enum json_fault *fault, struct problem *problem)
{
    int code = pack(&(struct packing){.out = scratch, .problem = problem}, text, fault);
    return code ? code : problem_check(problem, muster_unpack(scratch->data, scratch->size, value));
}

int tuple_add_json(muster_tuple *tuple, struct slice text, struct text *scratch,
                   enum json_fault *fault, struct problem *problem)
{
    struct packing packing = {.out = scratch, .is_tuple = true, .problem = problem};
    int code = pack(&packing, text, fault);

    if (code)
        return code;
    /* Not by muster_unpack: it is each field that may nest as deep as the limit. */
    muster_value field, fields = {MUSTER_ARRAY, .count = 1, scratch->data, scratch->size};
    if (packing.levels[0].type == MUSTER_ARRAY && muster_array_next(&fields, &field))
        fields = field;
    while (!code && muster_array_next(&fields, &field))
        code = fields.count == 0 && packing.ends_with_names
                   ? tuple_copy_names(tuple, field, NULL, problem)
                   : problem_check(problem, muster_tuple_add(tuple, NULL, field));
    return code;
}
