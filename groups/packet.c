#include "groups/packet.h"

#include "base/pack.h"

static bool all_bytes(struct reader pieces)
{
    while (pieces.left > 0)
        packet_read_piece(&pieces);
    return !pieces.bad;
}

struct packet *packet_parse(struct memory *memory, struct slice frame)
{
    struct reader items = reader_open(frame.data);

    read_uint(&items);
    uint64_t stream = read_uint(&items), number = read_uint(&items), flags = read_uint(&items);
    struct reader marks = read_array(&items), pieces = read_array(&items);
    size_t mark_count = marks.left / 2,
           size = sizeof(struct packet) + mark_count * sizeof(struct mark);

    if (items.bad || !pieces.at || !all_bytes(pieces) || frame.size > FRAME_BYTES ||
        (flags & PACKET_ORDER) > MUSTER_TOTAL)
        return NULL;
    struct packet *packet = memory_alloc(memory, size + frame.size);
    if (!packet)
        return NULL;
    *packet = (struct packet){
        .memory = memory,
        .refs = 1,
        .stream = stream,
        .number = number,
        .flags = (unsigned)flags,
        .frame = slice_copy((char *)packet + size, frame),
        .pieces = pieces,
        .mark_count = mark_count,
    };
    packet->pieces.at = packet->frame.data + (pieces.at - frame.data);
    for (size_t i = 0; i < mark_count; i++) {
        packet->marks[i].stream = read_uint(&marks);
        packet->marks[i].number = read_uint(&marks);
    }
    if (!marks.bad)
        return packet;
    packet_release(packet);
    return NULL;
}

void packet_release(struct packet *packet)
{
    if (packet && --packet->refs == 0)
        memory_free(packet->memory, packet);
}

void packet_begin(struct buffer *out, uint64_t stream, uint64_t number, unsigned flags,
                  const struct mark *marks, size_t mark_count)
{
    buffer_truncate(out, 0);
    pack_array(out, 6);
    pack_uint(out, FRAME_DATA);
    pack_uint(out, stream);
    pack_uint(out, number);
    pack_uint(out, flags);
    pack_array(out, 2 * mark_count);
    for (size_t i = 0; i < mark_count; i++) {
        pack_uint(out, marks[i].stream);
        pack_uint(out, marks[i].number);
    }
}
