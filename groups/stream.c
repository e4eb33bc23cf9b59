#include "groups/stream.h"

enum {
    FARTHEST_AHEAD = 8192, /* packets past a gap; no window is as wide */
    MOST_RANGES = 48,
    MOST_ASKED = 128,
    LEAST_PATIENCE_MS = 2,
    MOST_PATIENCE_MS = 400,
};

void stream_init(struct stream *stream, struct memory *memory, size_t source)
{
    *stream = (struct stream){
        .packets.memory = memory,
        .partial.memory = memory,
        .retry_ms = NEVER,
        .patience_ms = LEAST_PATIENCE_MS,
        .source = source,
    };
}

static void drop_packet(void *packet, void *unused)
{
    (void)unused;
    packet_release(packet);
}

void stream_free(struct stream *stream)
{
    sorted_clear(&stream->packets, drop_packet, NULL);
    buffer_free(&stream->partial);
}

bool stream_add(struct stream *stream, struct packet *packet)
{
    uint64_t number = packet->number;

    if (number <= stream->held || number > stream->held + FARTHEST_AHEAD ||
        (number <= stream->highest && stream_get(stream, number)) ||
        !sorted_add(&stream->packets, number, packet)) {
        packet_release(packet);
        return false;
    }
    stream->highest = MAX(stream->highest, number);
    stream->known = MAX(stream->known, number);
    if (number == stream->held + 1)
        for (stream->held++;
             stream->held < stream->highest && stream_get(stream, stream->held + 1);)
            stream->held++;
    return true;
}

void stream_learn(struct stream *stream, uint64_t number)
{
    stream->known = MAX(stream->known, MIN(number, stream->held + FARTHEST_AHEAD));
}

void stream_trim(struct stream *stream, uint64_t number)
{
    sorted_remove_range(&stream->packets, 0, number, drop_packet, NULL);
}

static void await_repair(struct stream *stream, int64_t now_ms)
{
    stream->retry_ms = now_ms + stream->patience_ms;
    stream->overdue_to = stream->known;
    stream->held_at_retry = stream->held;
}

/*
 * A gap behind a later packet is asked for at once. A packet that only a status has told of may
 * just be slow, so it gets the same patience as a repair. Patience doubles while nothing comes.
 */
enum asking stream_asking(struct stream *stream, int64_t now_ms)
{
    bool progress = stream->held > stream->held_at_retry;

    if (stream->retry_ms != NEVER && stream->held >= stream->overdue_to) {
        stream->patience_ms =
            MAX(stream->patience_ms - (stream->patience_ms + 3) / 4, LEAST_PATIENCE_MS);
        stream->retry_ms = NEVER;
    }
    if (stream->held >= stream->known)
        return ASK_NOT;
    if (stream->retry_ms == NEVER)
        await_repair(stream, now_ms);
    if (now_ms >= stream->retry_ms)
        return progress ? ASK_AGAIN : ASK_ELSEWHERE;
    return stream->highest > MAX(stream->asked_to, stream->held) ? ASK_FIRST : ASK_NOT;
}

/* Finds the missing ranges after `from` and up to `to`, as pairs of a first number and a count. */
static size_t find_gaps(const struct stream *stream, uint64_t from, uint64_t to, uint64_t *ranges)
{
    size_t count = 0;

    for (uint64_t asked = 0; from < to && count < MOST_RANGES && asked < MOST_ASKED;) {
        const struct packet *next = sorted_seek(&stream->packets, from + 1);
        uint64_t end = next ? MIN(next->number - 1, to) : to;
        if (end > from) {
            ranges[2 * count] = from + 1;
            asked += ranges[2 * count++ + 1] = MIN(end - from, MOST_ASKED - asked);
        }
        from = end + 1;
    }
    return count;
}

void stream_ask(struct stream *stream, uint64_t name, enum asking asking, struct post *post,
                int64_t now_ms)
{
    uint64_t ranges[2 * MOST_RANGES];
    size_t count;

    if (asking == ASK_FIRST) {
        count = find_gaps(stream, MAX(stream->asked_to, stream->held), stream->highest, ranges);
        stream->asked_to = stream->highest;
    } else {
        count = find_gaps(stream, stream->held, stream->overdue_to, ranges);
        if (asking == ASK_ELSEWHERE)
            stream->patience_ms = MIN(2 * stream->patience_ms, MOST_PATIENCE_MS);
        await_repair(stream, now_ms);
    }
    if (count == 0)
        return;
    struct buffer *out = post_draft(post, FRAME_ASK, 1 + 2 * count);
    pack_uint(out, name);
    for (size_t i = 0; i < 2 * count; i++)
        pack_uint(out, ranges[i]);
    post_send_draft(post);
}

uint64_t stream_answer(const struct stream *stream, struct reader *items, struct post *post)
{
    uint64_t sent = 0;

    while (items->left >= 2) {
        uint64_t first = read_uint(items), count = read_uint(items);
        const struct packet *packet = sorted_seek(&stream->packets, first);
        for (; packet && packet->number - first < count && sent < MOST_ASKED; sent++) {
            post_send(post, packet->frame);
            packet = sorted_seek(&stream->packets, packet->number + 1);
        }
    }
    return sent;
}
