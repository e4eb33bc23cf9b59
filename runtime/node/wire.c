#include "runtime/node/wire.h"

#include "base/pack.h"
#include "base/reader.h"
#include "base/value.h"

size_t frame_begin(struct buffer *out, unsigned kind, uint64_t number, size_t rest)
{
    static const char header[WIRE_HEADER_BYTES] = {(char)MARK_UINT32};
    size_t start = out->size;

    buffer_append(out, header, sizeof header);
    pack_array(out, 2 + rest);
    pack_uint(out, kind);
    pack_uint(out, number);
    return start;
}

void frame_end(struct buffer *out, size_t start)
{
    if (!out->failed)
        pack_patch32(out, start, out->size - start - WIRE_HEADER_BYTES);
}

size_t frame_length(const char *header)
{
    return value_load(header + 1, WIRE_HEADER_BYTES - 1);
}

int frame_next(struct slice input, struct slice *frame, struct error *error)
{
    if (!wire_may_be_frame(input))
        return error_set(error, MUSTER_EPROTOCOL,
                         "the other side does not speak Muster's protocol");
    if (input.size < WIRE_HEADER_BYTES)
        return MUSTER_EPENDING;
    size_t length = frame_length(input.data);
    if (length > WIRE_MAX_FRAME_BYTES)
        return error_set(error, MUSTER_ELIMIT, "a frame of %zu bytes is over the limit of %d MiB",
                         length, WIRE_MAX_FRAME_BYTES >> 20);
    if (length > input.size - WIRE_HEADER_BYTES)
        return MUSTER_EPENDING;
    *frame = (struct slice){input.data + WIRE_HEADER_BYTES, length};
    if (!value_scan(*frame))
        return error_set(error, MUSTER_EPROTOCOL, "a frame is not one well-formed msgpack value");
    return MUSTER_OK;
}

bool wire_may_be_frame(struct slice input)
{
    return input.size == 0 || (uint8_t)input.data[0] == MARK_UINT32;
}

uint64_t wire_promised_ms(struct slice hello)
{
    struct reader items = reader_open(hello.data);
    bool is_hello = read_uint(&items) == WIRE_HELLO;

    for (int i = 0; i < 5; i++) /* the number, the timeout, the version, the id and the shift */
        read_raw(&items);
    uint64_t promised_ms = read_uint(&items);
    return is_hello && !items.bad ? promised_ms : 0;
}

void wire_pack_beat(struct buffer *out, uint64_t interval_ms)
{
    size_t start = frame_begin(out, WIRE_BEAT, 0, 1);

    pack_uint(out, interval_ms);
    frame_end(out, start);
}
