/* Writes msgpack to a buffer, through msgpack-c. The buffer remembers a failure. */
#ifndef BASE_PACK_H
#define BASE_PACK_H

#include "base/buffer.h"
#include "base/value.h"

void pack_nil(struct buffer *out);
void pack_bytes(struct buffer *out, struct slice bytes);
void pack_value(struct buffer *out, const muster_value *value);

/* The general forms of what follows. */
void pack_long_bool(struct buffer *out, bool boolean);
void pack_long_int(struct buffer *out, int64_t integer);
void pack_long_uint(struct buffer *out, uint64_t uinteger);
void pack_long_str(struct buffer *out, struct slice text);
void pack_long_array(struct buffer *out, size_t count);
void pack_long_map(struct buffer *out, size_t pairs);

/* Most of a frame is one-byte forms, which are not worth a call. False if this is not one. */
static inline bool pack_short(struct buffer *out, unsigned mark, uint64_t number, unsigned bound)
{
    if (number >= bound || out->size == out->capacity || out->failed)
        return false;
    out->data[out->size++] = (char)(mark | number);
    return true;
}

static inline void pack_bool(struct buffer *out, bool boolean)
{
    if (!pack_short(out, MARK_FALSE, boolean, 2))
        pack_long_bool(out, boolean);
}

static inline void pack_int(struct buffer *out, int64_t integer)
{
    if (!pack_short(out, 0, (uint64_t)integer, MARK_MAP))
        pack_long_int(out, integer);
}

static inline void pack_uint(struct buffer *out, uint64_t uinteger)
{
    if (!pack_short(out, 0, uinteger, MARK_MAP))
        pack_long_uint(out, uinteger);
}

static inline void pack_str(struct buffer *out, struct slice text)
{
    if (pack_short(out, MARK_STR, text.size, 32))
        buffer_append(out, text.data, text.size);
    else
        pack_long_str(out, text);
}

/* Headers: the items follow. */
static inline void pack_array(struct buffer *out, size_t count)
{
    if (!pack_short(out, MARK_ARRAY, count, 16))
        pack_long_array(out, count);
}

static inline void pack_map(struct buffer *out, size_t pairs)
{
    if (!pack_short(out, MARK_MAP, pairs, 16))
        pack_long_map(out, pairs);
}

/* Fills in the number of a five-byte header that was appended at `start` before it was known. */
void pack_patch32(struct buffer *out, size_t start, size_t number);

/* Bytes that are msgpack already. */
static inline void pack_raw(struct buffer *out, struct slice msgpack)
{
    buffer_append(out, msgpack.data, msgpack.size);
}

/* A map whose pairs are counted as they are added. */
struct pairs {
    struct buffer *out;
    size_t start, count;
};

struct pairs pairs_begin(struct buffer *out);
void pairs_end(const struct pairs *pairs);

/* Appends a key, and returns the buffer for its value. */
struct buffer *pairs_key(struct pairs *pairs, const char *key);

#endif
