#include "runtime/api/tuple.h"

#include <stdlib.h>

#include "base/utf8.h"
#include "base/value.h"
#include "runtime/api/format.h"
#include "runtime/api/status.h"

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

    if (value.type != MUSTER_STR)
        return NULL;
    if (!tuple->strings && !(tuple->strings = malloc(items->size + 1))) {
        (void)api_no_memory();
        return NULL;
    }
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
