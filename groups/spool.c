#include "groups/spool.h"

#include "base/pack.h"

enum {
    SPOOL_BYTES = 256 << 10,
    ARRAY_BYTES = 3, /* the headers of the pieces, and of each one, at most */
    PIECE_BYTES = 3,
    SMALLEST_WINDOW = 16,
    FIRST_WINDOW = 64,
    WINDOW_STEP = 16,
};

struct label {
    uint32_t size, flags;
};

bool spool_has_room(const struct spool *spool)
{
    return spool->bytes.size < SPOOL_BYTES;
}

bool spool_add(struct spool *spool, unsigned flags, struct slice head, struct slice body)
{
    struct label label = {(uint32_t)(head.size + body.size), flags};

    if (!buffer_reserve(&spool->bytes, sizeof label + label.size)) {
        buffer_truncate(&spool->bytes, spool->bytes.size);
        return false;
    }
    buffer_append(&spool->bytes, &label, sizeof label);
    buffer_append(&spool->bytes, head.data, head.size);
    buffer_append(&spool->bytes, body.data, body.size);
    spool->count++;
    spool->specials += (flags & PACKET_SPECIAL) != 0;
    return true;
}

static struct label label_at(const char *at)
{
    struct label label;
    memcpy(&label, at, sizeof label);
    return label;
}

unsigned spool_flags(const struct spool *spool)
{
    return label_at(spool->bytes.data).flags;
}

/* How many whole messages from the front, all of one kind, fit in `room`. */
static size_t count_fitting(const struct spool *spool, size_t room)
{
    const char *at = spool->bytes.data;
    unsigned flags = spool_flags(spool);
    size_t count = 0, most = flags & PACKET_SPECIAL ? 1 : spool->count;

    for (; spool->offset == 0 && count < most; count++) {
        struct label label = label_at(at);
        if (label.flags != flags || PIECE_BYTES + (size_t)label.size > room)
            break;
        room -= PIECE_BYTES + label.size;
        at += sizeof label + label.size;
    }
    return count;
}

struct packet *spool_peek(const struct spool *spool, struct buffer *draft, uint64_t stream,
                          uint64_t number, const struct mark *marks, size_t mark_count)
{
    const char *at = spool->bytes.data;
    struct label first = label_at(at);

    packet_begin(draft, stream, number, first.flags, marks, mark_count);
    size_t room = FRAME_BYTES - draft->size - ARRAY_BYTES, count = count_fitting(spool, room);
    size_t left = first.size - spool->offset;

    if (count == 0 && left > room - PIECE_BYTES)
        packet_begin(draft, stream, number, first.flags | PACKET_MORE, marks, mark_count);
    pack_array(draft, MAX(count, 1));
    if (count == 0)
        pack_bytes(draft, (struct slice){at + sizeof first + spool->offset,
                                         MIN(left, room - PIECE_BYTES)});
    for (; count > 0; count--, at += sizeof first + label_at(at).size)
        pack_bytes(draft, (struct slice){at + sizeof first, label_at(at).size});
    return draft->failed ? NULL : packet_parse(draft->memory, buffer_slice(draft));
}

void spool_pop(struct spool *spool, const struct packet *packet)
{
    struct reader pieces = packet->pieces;
    size_t bytes = 0;

    if (packet->flags & PACKET_MORE) {
        spool->offset += read_bytes(&pieces).size;
        return;
    }
    for (size_t i = 0; i < pieces.left; i++)
        bytes += sizeof(struct label) + label_at(spool->bytes.data + bytes).size;
    buffer_consume(&spool->bytes, bytes);
    spool->count -= pieces.left;
    spool->specials -= (packet->flags & PACKET_SPECIAL) != 0;
    spool->offset = 0;
}

void window_init(struct window *window, uint64_t largest)
{
    *window = (struct window){.size = MIN(FIRST_WINDOW, largest), .largest = largest};
    window->round_end = window->size;
}

void window_acknowledged(struct window *window, uint64_t acknowledged, uint64_t sent)
{
    if (acknowledged < window->round_end)
        return;
    if (!window->shrunk)
        window->size = MIN(window->size + WINDOW_STEP, window->largest);
    window->round_end = MAX(sent, acknowledged + window->size);
    window->round++;
    window->shrunk = false;
}

void window_lost(struct window *window, struct losses *losses, uint64_t count)
{
    if (losses->round != window->round)
        *losses = (struct losses){.round = window->round};
    losses->count += count;
    if (!window->shrunk && losses->count > window->size / 3) {
        window->size = MAX(window->size / 2, SMALLEST_WINDOW);
        window->shrunk = true;
    }
}
