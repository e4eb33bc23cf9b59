#include "runtime/api/tuple.h"

#include <stdlib.h>

#include "base/pack.h"
#include "base/utf8.h"
#include "runtime/api/format.h"
#include "runtime/api/status.h"

#define HEX_DIGITS "0123456789abcdef"

muster_tuple *muster_tuple_new(void)
{
    muster_tuple *tuple = malloc(sizeof *tuple);

    if (tuple)
        *tuple = (muster_tuple){.priority = MUSTER_DEFAULT_PRIORITY};
    else
        (void)api_no_memory();
    return tuple;
}

muster_tuple *tuple_from_format(const char *format, va_list *args)
{
    muster_tuple *tuple = muster_tuple_new();
    struct word word;

    while (tuple && !format_next(&format, args, &word)) {
        if (word.kind == WORD_END)
            return tuple;
        if (word.kind != WORD_VALUE) {
            error_format(api_error(), MUSTER_EINVAL,
                         "blanks and ... belong in templates; pass such a string through %%s");
            break;
        }
        if (fields_add(&tuple->fields, word.name, &word.value, false))
            break;
    }
    muster_tuple_free(tuple);
    return NULL;
}

muster_tuple *muster_tuplef(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    muster_tuple *tuple = tuple_from_format(format, &args);
    va_end(args);
    return tuple;
}

void muster_tuple_free(muster_tuple *tuple)
{
    if (!tuple)
        return;
    fields_free(&tuple->fields);
    free(tuple->key);
    free(tuple->reason);
    free(tuple->strings);
    free(tuple);
}

int muster_tuple_add(muster_tuple *tuple, const char *name, muster_value value)
{
    int status = fields_add(&tuple->fields, slice_of(name), &value, false);

    if (!status && !name) {
        free(tuple->strings);
        tuple->strings = NULL;
    }
    return status;
}

int muster_tuple_set_priority(muster_tuple *tuple, int priority)
{
    if (priority < 0 || priority > MUSTER_MAX_PRIORITY)
        return api_fail(MUSTER_EINVAL, "a priority runs from 0 to %d", MUSTER_MAX_PRIORITY);
    tuple->priority = priority;
    return MUSTER_OK;
}

int muster_tuple_set_ttl(muster_tuple *tuple, int64_t ttl_ms)
{
    int status = api_check_duration("a lifetime", ttl_ms);
    if (!status)
        tuple->ttl_ms = ttl_ms;
    return status;
}

int muster_tuple_set_delay(muster_tuple *tuple, int64_t delay_ms)
{
    int status = api_check_duration("a delay", delay_ms);
    if (!status)
        tuple->delay_ms = delay_ms;
    return status;
}

int muster_tuple_set_unique(muster_tuple *tuple, const char *key)
{
    size_t size = slice_of(key).size;

    if (key && (size == 0 || size > MUSTER_MAX_KEY_BYTES || !utf8_valid(key, size)))
        return api_fail(MUSTER_EINVAL, "a unique key takes 1 to %d bytes of UTF-8",
                        MUSTER_MAX_KEY_BYTES);
    char *copy = key ? strdup(key) : NULL;
    if (key && !copy)
        return api_no_memory();
    free(tuple->key);
    tuple->key = copy;
    return MUSTER_OK;
}

muster_value muster_tuple_fields(const muster_tuple *tuple)
{
    const struct buffer *items = &tuple->fields.positional;
    return (muster_value){MUSTER_ARRAY, .count = tuple->fields.arity, items->data, items->size};
}

muster_value muster_tuple_names(const muster_tuple *tuple)
{
    const struct buffer *pairs = &tuple->fields.named;
    return (muster_value){MUSTER_MAP, .count = tuple->fields.name_count, pairs->data, pairs->size};
}

muster_value muster_tuple_field(const muster_tuple *tuple, size_t position)
{
    muster_value value = {.type = MUSTER_ABSENT};

    if (position >= 1 && position <= tuple->fields.arity)
        value_decode(value_skip(tuple->fields.positional.data, position - 1), &value);
    return value;
}

muster_value muster_tuple_named(const muster_tuple *tuple, const char *name)
{
    muster_value names = muster_tuple_names(tuple), key, value;

    while (muster_map_next(&names, &key, &value))
        if (slice_equal(value_bytes(&key), slice_of(name)))
            return value;
    return (muster_value){.type = MUSTER_ABSENT};
}

int64_t muster_tuple_int(const muster_tuple *tuple, size_t position)
{
    muster_value value = muster_tuple_field(tuple, position);
    return value.type == MUSTER_INT ? value.integer : 0;
}

double muster_tuple_float(const muster_tuple *tuple, size_t position)
{
    muster_value value = muster_tuple_field(tuple, position);
    return value.type == MUSTER_FLOAT ? value.real : 0;
}

/* In the copy, the byte after a string is the next field's header, which nobody reads there. */
const char *muster_tuple_str(muster_tuple *tuple, size_t position)
{
    const struct buffer *items = &tuple->fields.positional;
    muster_value value = muster_tuple_field(tuple, position);

    if (value.type != MUSTER_STR || !(tuple->strings || (tuple->strings = malloc(items->size + 1))))
        return NULL;
    char *text = tuple->strings + (value.data - items->data);
    slice_copy(text, value_bytes(&value));
    text[value.size] = '\0';
    return text;
}

int muster_tuple_priority(const muster_tuple *tuple)
{
    return tuple->priority;
}

const char *muster_tuple_lease(const muster_tuple *tuple)
{
    return tuple->lease[0] ? tuple->lease : NULL;
}

int muster_tuple_attempts(const muster_tuple *tuple)
{
    return tuple->attempts;
}

const char *muster_tuple_reason(const muster_tuple *tuple)
{
    return tuple->reason;
}

/* False unless the msgpack is an array that ends with a map. */
static bool copy_fields(struct fields *fields, struct slice msgpack)
{
    muster_value array, names;
    const char *start = value_enter(msgpack.data, &array);

    if (array.type != MUSTER_ARRAY || array.count == 0)
        return false;
    const char *end = value_skip(start, array.count - 1);
    value_decode(end, &names);
    if (names.type != MUSTER_MAP)
        return false;
    buffer_append(&fields->positional, start, (size_t)(end - start));
    buffer_append(&fields->named, names.data, names.size);
    fields->arity = array.count - 1;
    fields->name_count = names.count;
    return true;
}

int tuple_from_item(muster_tuple **tuple, struct reader *item, struct error *error)
{
    muster_tuple *made = muster_tuple_new();
    if (!made)
        return error_no_memory(error);
    bool well_formed = copy_fields(&made->fields, read_raw(item));

    made->priority = (int)read_uint(item);
    made->place = read_uint(item);
    made->attempts = (int)read_uint(item);
    made->token = read_uint(item);
    bool dead = item->left > 0;
    struct slice reason = read_str(item);
    made->reason = dead ? strndup(reason.data, reason.size) : NULL;

    bool whole =
        !made->fields.positional.failed && !made->fields.named.failed && (made->reason || !dead);
    if (well_formed && !item->bad && whole) {
        *tuple = made;
        return MUSTER_OK;
    }
    muster_tuple_free(made);
    return whole ? error_set(error, MUSTER_EPROTOCOL, "the node sent a malformed tuple")
                 : error_no_memory(error);
}

int tuple_pack_write(struct buffer *out, struct slice space, const muster_tuple *tuple)
{
    if (!tuple)
        return api_fail(MUSTER_EINVAL, "a tuple is NULL");
    bool plain = !tuple->ttl_ms && !tuple->delay_ms && !tuple->key;

    pack_array(out, plain ? 3 : 6);
    pack_str(out, space);
    pack_array(out, tuple->fields.arity + 1);
    pack_raw(out, buffer_slice(&tuple->fields.positional));
    pack_map(out, tuple->fields.name_count);
    pack_raw(out, buffer_slice(&tuple->fields.named));
    pack_int(out, tuple->priority);
    if (!plain) {
        pack_int(out, tuple->ttl_ms);
        pack_int(out, tuple->delay_ms);
        pack_str(out, slice_of(tuple->key));
    }
    return MUSTER_OK;
}

/* The letter keeps a token from ever reading as a number or an option. */
void token_format(char text[TOKEN_SIZE], uint64_t token)
{
    text[0] = 'L';
    for (size_t i = TOKEN_SIZE - 2; i > 0; i--, token >>= 4)
        text[i] = HEX_DIGITS[token & 0xf];
    text[TOKEN_SIZE - 1] = '\0';
}

static int token_parse(const char *text, uint64_t *token)
{
    if (!text)
        return api_fail(MUSTER_EINVAL, "a lease's token is NULL");
    if (text[0] != 'L' || strspn(text + 1, HEX_DIGITS) != TOKEN_SIZE - 2 || text[TOKEN_SIZE - 1])
        return api_fail(MUSTER_EINVAL,
                        "\"%.40s\" is not a lease's token, which is L and 16 hexadecimal digits",
                        text);
    *token = 0;
    for (const char *digit = text + 1; *digit; digit++)
        *token = *token << 4 | (uint64_t)(*digit <= '9' ? *digit - '0' : *digit - 'a' + 10);
    return MUSTER_OK;
}

int tokens_pack(struct buffer *out, const char *const *tokens, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t token;
        int status = token_parse(tokens[i], &token);
        if (status)
            return status;
        pack_uint(out, token);
    }
    return MUSTER_OK;
}
