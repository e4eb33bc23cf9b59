/* Writes msgpack to a buffer, through msgpack-c. The buffer remembers a failure. */
#ifndef BASE_PACK_H
#define BASE_PACK_H

#include "base/buffer.h"
#include "muster/value.h"

void pack_nil(struct buffer *out);
void pack_bool(struct buffer *out, bool boolean);
void pack_int(struct buffer *out, int64_t integer);
void pack_uint(struct buffer *out, uint64_t uinteger);
void pack_str(struct buffer *out, struct slice text);
void pack_bytes(struct buffer *out, struct slice bytes);
void pack_value(struct buffer *out, const muster_value *value);

/* Headers: the items follow. */
void pack_array(struct buffer *out, size_t count);
void pack_map(struct buffer *out, size_t pairs);

/* Fills in the number of a five-byte header that was appended at `start` before it was known. */
void pack_patch32(struct buffer *out, size_t start, size_t number);

/* Bytes that are msgpack already. */
static inline void pack_raw(struct buffer *out, struct slice msgpack)
{
    buffer_append(out, msgpack.data, msgpack.size);
}

#endif
