#include "base/pack.h"

#include <assert.h>
#include <endian.h>
#include <msgpack.h>

static inline int append(void *out, const char *data, size_t size)
{
    buffer_append(out, data, size);
    return 0;
}

#define PACKER(out) (&(msgpack_packer){.data = (out), .callback = append})

void pack_nil(struct buffer *out)
{
    msgpack_pack_nil(PACKER(out));
}

void pack_long_bool(struct buffer *out, bool boolean)
{
    if (boolean)
        msgpack_pack_true(PACKER(out));
    else
        msgpack_pack_false(PACKER(out));
}

void pack_long_int(struct buffer *out, int64_t integer)
{
    msgpack_pack_int64(PACKER(out), integer);
}

void pack_long_uint(struct buffer *out, uint64_t uinteger)
{
    msgpack_pack_uint64(PACKER(out), uinteger);
}

void pack_long_str(struct buffer *out, struct slice text)
{
    msgpack_pack_str(PACKER(out), text.size);
    buffer_append(out, text.data, text.size);
}

void pack_bytes(struct buffer *out, struct slice bytes)
{
    msgpack_pack_bin(PACKER(out), bytes.size);
    buffer_append(out, bytes.data, bytes.size);
}

void pack_long_array(struct buffer *out, size_t count)
{
    msgpack_pack_array(PACKER(out), count);
}

void pack_long_map(struct buffer *out, size_t pairs)
{
    msgpack_pack_map(PACKER(out), pairs);
}

void pack_patch32(struct buffer *out, size_t start, size_t number)
{
    assert(number <= UINT32_MAX && start + 5 <= out->size);
    memcpy(out->data + start + 1, &(uint32_t){htobe32((uint32_t)number)}, 4);
}

/* All of a value but what its `data` points to. */
static void pack_head(struct buffer *out, const muster_value *value)
{
    switch (value->type) {
    case MUSTER_ABSENT:
    case MUSTER_NIL:
        pack_nil(out);
        break;
    case MUSTER_BOOL:
        pack_bool(out, value->boolean);
        break;
    case MUSTER_INT:
        pack_int(out, value->integer);
        break;
    case MUSTER_UINT:
        pack_uint(out, value->uinteger);
        break;
    case MUSTER_FLOAT:
        msgpack_pack_double(PACKER(out), value->real);
        break;
    case MUSTER_STR:
        msgpack_pack_str(PACKER(out), value->size);
        break;
    case MUSTER_BYTES:
        msgpack_pack_bin(PACKER(out), value->size);
        break;
    case MUSTER_ARRAY:
        pack_array(out, value->count);
        break;
    case MUSTER_MAP:
        pack_map(out, value->count);
        break;
    case MUSTER_EXT:
        msgpack_pack_ext(PACKER(out), value->size, value->ext_type);
        break;
    }
}

void pack_value(struct buffer *out, const muster_value *value)
{
    assert(value->size <= UINT32_MAX);
    pack_head(out, value);
    buffer_append(out, value->data, value->size);
}

struct pairs pairs_begin(struct buffer *out)
{
    static const char map32[5] = {'\xdf'};
    struct pairs pairs = {out, out->size, 0};

    buffer_append(out, map32, sizeof map32);
    return pairs;
}

void pairs_end(const struct pairs *pairs)
{
    if (!pairs->out->failed)
        pack_patch32(pairs->out, pairs->start, pairs->count);
}

struct buffer *pairs_key(struct pairs *pairs, const char *key)
{
    pairs->count++;
    pack_str(pairs->out, slice_of(key));
    return pairs->out;
}
