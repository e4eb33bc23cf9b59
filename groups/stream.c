#include "groups/stream.h"

enum {
    FARTHEST_AHEAD = 8192, /* packets past a gap; no window is as wide */
    MOST_RANGES = 48,
    MOST_ASKED = 128,
    MOST_VAIN_ASKS = 3, /* in a row without waiting */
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
    stream_expect(stream, number);
    if (number <= stream->ask.to) {
        stream->ask.lacking -= stream->ask.lacking > 0;
        stream->vain_asks = 0;
    }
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

void stream_expect(struct stream *stream, uint64_t number)
{
    stream_learn(stream, number);
    stream->due = MAX(stream->due, MIN(number, stream->known));
}

void stream_trim(struct stream *stream, uint64_t number)
{
    sorted_remove_range(&stream->packets, 0, number, drop_packet, NULL);
}

static void await_repair(struct stream *stream, int64_t now_ms)
{
    stream->retry_ms = now_ms + stream->patience_ms;
    stream->overdue_to = stream->known;
}

static void shorten_patience(struct stream *stream, int64_t least_ms)
{
    int64_t less_ms = stream->patience_ms - (stream->patience_ms + 3) / 4;

    stream->patience_ms = MIN(MAX(less_ms, MAX(least_ms, LEAST_PATIENCE_MS)), MOST_PATIENCE_MS);
}

/*
 * Packets that are due are asked for at once, one ask at a time. A packet that only others have
 * told of may just be slow, so it gets the same patience as an answer. Patience doubles while
 * nothing comes.
 */
enum asking stream_asking(struct stream *stream, int64_t now_ms)
{
    bool awaits_answer = !stream->ask.answered && stream->held < stream->ask.to;

    if (stream->retry_ms != NEVER && stream->held >= stream->overdue_to) {
        shorten_patience(stream, 0);
        stream->retry_ms = NEVER;
    }
    if (stream->held >= stream->known)
        return ASK_NOT;
    if (stream->retry_ms == NEVER)
        await_repair(stream, now_ms);
    if (now_ms >= stream->retry_ms)
        return stream->vain_asks ? ASK_ELSEWHERE : ASK_AGAIN;
    return stream->held < stream->due && !awaits_answer ? ASK_SENDER : ASK_NOT;
}

/* Lists what is missing up to `to`, in pairs of a first number and a count, for `ask`. */
static size_t find_gaps(const struct stream *stream, uint64_t to, uint64_t *ranges, struct ask *ask)
{
    size_t count = 0;

    for (uint64_t from = stream->held;
         from < to && count < MOST_RANGES && ask->packets < MOST_ASKED;) {
        const struct packet *next = sorted_seek(&stream->packets, from + 1);
        uint64_t end = next ? MIN(next->number - 1, to) : to;
        uint64_t packets = MIN(end - from, MOST_ASKED - ask->packets);
        if (packets > 0) {
            ranges[2 * count] = from + 1;
            ranges[2 * count++ + 1] = packets;
            ask->lacking = ask->packets += packets;
            ask->to = from + packets;
        }
        from = end + 1;
    }
    return count;
}

void stream_ask(struct stream *stream, uint64_t name, enum asking asking, struct post *post,
                int64_t now_ms)
{
    uint64_t ranges[2 * MOST_RANGES];
    uint64_t to = asking == ASK_SENDER ? stream->due : MAX(stream->due, stream->overdue_to);

    stream->ask = (struct ask){.number = stream->ask.number + 1, .sent_ms = now_ms};
    size_t count = find_gaps(stream, to, ranges, &stream->ask);

    if (asking == ASK_ELSEWHERE)
        stream->patience_ms = MIN(2 * stream->patience_ms, MOST_PATIENCE_MS);
    stream->vain_asks++;
    await_repair(stream, now_ms);

    struct buffer *out = post_draft(post, FRAME_ASK, 2 + 2 * count);
    pack_uint(out, name);
    pack_uint(out, stream->ask.number);
    for (size_t i = 0; i < 2 * count; i++)
        pack_uint(out, ranges[i]);
    (asking == ASK_ELSEWHERE ? post_send_draft : post_send_draft_twice)(post);
}

/*
 * What the receipt has overtaken is lost. A little is asked for again at once. Much is a sign of
 * congestion, or of packets that are only late, and waits for the timer.
 */
void stream_take_receipt(struct stream *stream, struct reader *items, int64_t now_ms)
{
    struct ask *ask = &stream->ask;

    if (read_uint(items) != ask->number || ask->answered || stream->vain_asks >= MOST_VAIN_ASKS ||
        ask->lacking > MAX(ask->packets / 2, 2))
        return;
    ask->answered = true;
    shorten_patience(stream, 2 * (now_ms - ask->sent_ms));
}

static uint64_t resend(const struct stream *stream, struct reader *ranges, struct post *post)
{
    uint64_t sent = 0;

    while (ranges->left >= 2) {
        uint64_t first = read_uint(ranges), count = read_uint(ranges);
        const struct packet *packet = sorted_seek(&stream->packets, first);
        for (; packet && packet->number - first < count && sent < MOST_ASKED; sent++) {
            post_send(post, packet->frame);
            packet = sorted_seek(&stream->packets, packet->number + 1);
        }
    }
    return sent;
}

uint64_t stream_answer(const struct stream *stream, uint64_t name, struct reader *items,
                       uint64_t *answered, struct post *post)
{
    uint64_t number = read_uint(items),
             sent = number == *answered ? 0 : resend(stream, items, post);

    if (sent == 0)
        return 0;
    *answered = number;
    struct buffer *out = post_draft(post, FRAME_RECEIPT, 2);
    pack_uint(out, name);
    pack_uint(out, number);
    post_send_draft_twice(post);
    return sent;
}
