/*
 * A packet is the unit of numbering, repair and delivery: several whole messages of one kind, or
 * one fragment of a large message. It is kept as the frame that carried it, ready to be sent again.
 */
#ifndef GROUPS_PACKET_H
#define GROUPS_PACKET_H

#include "base/buffer.h"
#include "groups/frame.h"

/* As a stream's number: the one from the datagram's sender to its receiver alone. */
#define STREAM_LANE 127

enum packet_flag {
    PACKET_ORDER = 3,   /* a muster_order */
    PACKET_MORE = 4,    /* its message goes on in the next packet */
    PACKET_SPECIAL = 8, /* an outsider's message or, in a lane, a piece of the state */
};

/* A packet of another stream: one that must be delivered first or, in a record, a run's end. */
struct mark {
    uint64_t stream, number;
};

struct packet {
    struct memory *memory;
    size_t refs;
    uint64_t stream, number;
    unsigned flags;
    struct slice frame;
    struct reader pieces;
    size_t mark_count;
    struct mark marks[];
};

/* Copies a scanned data frame. NULL if it is malformed or memory ran out. */
struct packet *packet_parse(struct memory *memory, struct slice frame);

void packet_release(struct packet *packet);

/* Writes a data frame up to its last item, which is the array of its pieces. */
void packet_begin(struct buffer *out, uint64_t stream, uint64_t number, unsigned flags,
                  const struct mark *marks, size_t mark_count);

/* As read_bytes. Every small message is read twice, so its form is worth knowing here. */
static inline struct slice packet_read_piece(struct reader *pieces)
{
    const char bin8 = '\xc4';

    if (pieces->left == 0 || pieces->at[0] != bin8)
        return read_bytes(pieces);
    struct slice piece = {pieces->at + 2, (uint8_t)pieces->at[1]};

    pieces->at = piece.data + piece.size;
    pieces->left--;
    return piece;
}

/* What it counts for against a limit on memory. */
static inline size_t packet_weight(const struct packet *packet)
{
    return sizeof *packet + packet->mark_count * sizeof(struct mark) + packet->frame.size;
}

static inline muster_order packet_order(const struct packet *packet)
{
    return (muster_order)(packet->flags & PACKET_ORDER);
}

#endif
