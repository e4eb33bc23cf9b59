#include "runtime/api/fields.h"

#include "base/check.h"
#include "base/pack.h"
#include "base/utf8.h"
#include "runtime/api/status.h"

static int check_given(const struct fields *fields, struct slice name, const muster_value *value)
{
    size_t used = fields->positional.size + fields->named.size;

    if (value->type == MUSTER_ABSENT || value->type > MUSTER_EXT || (value->size && !value->data))
        return api_fail(MUSTER_EINVAL, "a field has no value");
    if (value->size > MUSTER_MAX_TUPLE_BYTES ||
        used + name.size + value->size > MUSTER_MAX_TUPLE_BYTES)
        return api_fail(MUSTER_EINVAL, "the fields are over the limit of %d MiB",
                        MUSTER_MAX_TUPLE_BYTES >> 20);
    if (name.data && !utf8_valid(name.data, name.size))
        return api_fail(MUSTER_EINVAL, "a field's name is not valid UTF-8");
    return MUSTER_OK;
}

/* A program can fill in a value by hand, so what it packs to is not trusted. */
static int check_packed(const struct buffer *out, size_t start)
{
    if (out->failed)
        return api_no_memory();
    const char *at = out->data + start;
    if (!value_scan((struct slice){at, out->size - start}))
        return api_fail(MUSTER_EINVAL, "a value's bytes do not agree with its type and count");
    return value_check(&at, MUSTER_MAX_DEPTH, api_error());
}

/* Whether it is sure to pack well. */
static bool is_plain(const muster_value *value)
{
    if (value->type == MUSTER_STR)
        return utf8_valid(value->data, value->size);
    return value->type == MUSTER_BYTES || (value->type < MUSTER_STR && value->size == 0);
}

static bool points_into(const struct buffer *buffer, const char *data)
{
    return (uintptr_t)data - (uintptr_t)buffer->data < buffer->size;
}

int fields_add(struct fields *fields, struct slice name, const muster_value *value, bool wrapped)
{
    struct buffer *out = name.data ? &fields->named : &fields->positional;
    size_t before = out->size;
    muster_value own = *value;
    int status = check_given(fields, name, value);

    if (status)
        return status;
    /* The value may be one of these very fields, which making room can move. */
    size_t offset = points_into(out, own.data) ? (size_t)(own.data - out->data) : SIZE_MAX;
    if (!buffer_reserve(out, name.size + own.size + 32)) {
        buffer_truncate(out, before);
        return api_no_memory();
    }
    if (offset != SIZE_MAX)
        own.data = out->data + offset;

    if (name.data)
        pack_str(out, name);
    if (wrapped)
        pack_array(out, 1);
    size_t start = out->size;
    pack_value(out, &own);
    if ((status = is_plain(&own) && !out->failed ? MUSTER_OK : check_packed(out, start)))
        buffer_truncate(out, before);
    else
        ++*(name.data ? &fields->name_count : &fields->arity);
    return status;
}

muster_value fields_find(muster_value names, struct slice name)
{
    for (muster_value key, value; muster_map_next(&names, &key, &value);)
        if (slice_equal(value_bytes(&key), name))
            return value;
    return (muster_value){.type = MUSTER_ABSENT};
}

void fields_free(struct fields *fields)
{
    buffer_free(&fields->positional);
    buffer_free(&fields->named);
}
