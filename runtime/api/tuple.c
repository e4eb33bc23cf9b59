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

static int add_word(void *tuple, const struct format_word *word)
{
    if (word->kind != FORMAT_VALUE)
        return api_fail(MUSTER_EINVAL,
                        "blanks and ... belong in templates; pass such a string through %%s");
    return fields_add(&((muster_tuple *)tuple)->fields, word->name, &word->value, false);
}

muster_tuple *tuple_from_format(const char *format, va_list *args)
{
    muster_tuple *tuple = muster_tuple_new();

    if (format_read(format, args, add_word, tuple) == MUSTER_OK)
        return tuple;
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
    int status = api_check_priority(priority);
    if (!status)
        tuple->priority = priority;
    return status;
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

void muster_tuple_set_transient(muster_tuple *tuple, bool transient)
{
    tuple->transient = transient;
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
    return fields_find(muster_tuple_names(tuple), slice_of(name));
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

int64_t muster_tuple_lifetime(const muster_tuple *tuple)
{
    return tuple->lifetime_ms;
}

const char *muster_tuple_reason(const muster_tuple *tuple)
{
    return tuple->reason;
}

/* False unless the msgpack is an array that ends with a map. */
static bool split_tuple(struct item *item, struct slice msgpack)
{
    const char *start = value_enter(msgpack.data, &item->fields);

    if (item->fields.type != MUSTER_ARRAY || item->fields.count == 0)
        return false;
    const char *end = value_skip(start, --item->fields.count);
    item->fields.size = (size_t)(end - start);
    const char *pairs = value_enter(end, &item->names);
    item->names.size = (size_t)(msgpack.data + msgpack.size - pairs);
    return item->names.type == MUSTER_MAP;
}

bool item_read(struct item *item, struct reader *reader)
{
    bool well_formed = split_tuple(item, read_raw(reader));

    item->priority = (int)read_uint(reader);
    item->place = read_uint(reader);
    item->attempts = (int)read_uint(reader);
    item->token = read_uint(reader);
    item->reason = reader->left > 0 ? read_str(reader) : slice_of(NULL);
    item->lifetime_ms = read_int(reader);
    if (item->lifetime_ms && item->reason.size == 0) /* it only stood in the way */
        item->reason = slice_of(NULL);
    return well_formed && !reader->bad;
}

muster_tuple *tuple_from_item(const struct item *item)
{
    muster_tuple *tuple = malloc(sizeof *tuple);

    if (!tuple)
        return NULL;
    *tuple = (muster_tuple){
        .fields = {.arity = item->fields.count, .name_count = item->names.count},
        .priority = item->priority,
        .fetched = true,
        .place = item->place,
        .token = item->token,
        .attempts = item->attempts,
        .reason = item->reason.data ? strndup(item->reason.data, item->reason.size) : NULL,
        .lifetime_ms = item->lifetime_ms,
    };
    buffer_append(&tuple->fields.positional, item->fields.data, item->fields.size);
    buffer_append(&tuple->fields.named, item->names.data, item->names.size);
    if (!tuple->fields.positional.failed && !tuple->fields.named.failed &&
        (tuple->reason || !item->reason.data))
        return tuple;
    muster_tuple_free(tuple);
    return NULL;
}

struct item tuple_as_item(const muster_tuple *tuple)
{
    return (struct item){
        .fields = muster_tuple_fields(tuple),
        .names = muster_tuple_names(tuple),
        .priority = tuple->priority,
        .attempts = tuple->attempts,
        .place = tuple->place,
        .token = tuple->lease[0] ? tuple->token : 0,
        .reason = slice_of(tuple->reason),
    };
}

static bool is_plain(const struct manner *manner)
{
    return !manner->ttl_ms && !manner->delay_ms && !manner->key && !manner->transient;
}

void write_begin(struct buffer *out, struct slice space, const struct manner *manner)
{
    pack_array(out, is_plain(manner) ? 3 : 7);
    pack_str(out, space);
}

void write_end(struct buffer *out, const struct manner *manner)
{
    pack_int(out, manner->priority);
    if (is_plain(manner))
        return;
    pack_int(out, manner->ttl_ms);
    pack_int(out, manner->delay_ms);
    pack_str(out, slice_of(manner->key));
    pack_bool(out, manner->transient);
}

int tuple_pack_write(struct buffer *out, struct slice space, const muster_tuple *tuple)
{
    if (!tuple)
        return api_fail(MUSTER_EINVAL, "a tuple is NULL");
    if (tuple->transient && tuple->key)
        return api_fail(MUSTER_EINVAL, "a transient tuple cannot have a unique key");
    struct manner manner = {tuple->priority, tuple->ttl_ms, tuple->delay_ms, tuple->key,
                            tuple->transient};

    write_begin(out, space, &manner);
    pack_array(out, tuple->fields.arity + 1);
    pack_raw(out, buffer_slice(&tuple->fields.positional));
    pack_map(out, tuple->fields.name_count);
    pack_raw(out, buffer_slice(&tuple->fields.named));
    write_end(out, &manner);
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

int token_parse(const char *text, uint64_t *token)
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
