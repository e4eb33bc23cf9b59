/* One sender's numbered packets as one member holds them, and the timing of asking for the rest. */
#ifndef GROUPS_STREAM_H
#define GROUPS_STREAM_H

#include "base/sorted.h"
#include "groups/packet.h"
#include "groups/post.h"

struct stream {
    struct sorted packets; /* by number, from 1 */
    uint64_t known;        /* the highest that is known to exist */
    uint64_t held;         /* all up to here have arrived */
    uint64_t ready;        /* and so has all that they depend on */
    uint64_t stable;       /* every member has said that they are ready */
    uint64_t vouched;      /* they are stable, by the leader's word or by a stable record */
    uint64_t delivered;
    struct buffer partial; /* the fragments so far of a message that is being delivered */

    uint64_t highest; /* that has arrived */
    uint64_t due;     /* all up to here were sent before something that has arrived */

    struct ask {
        uint64_t number, to;
        uint64_t packets, lacking; /* that it named, and that have yet to come */
        int64_t sent_ms;
        bool answered;
    } ask;               /* the latest */
    unsigned vain_asks;  /* since any packet that was asked for has come */
    uint64_t overdue_to; /* what is missing up to here at `retry_ms` is asked for again */
    int64_t retry_ms, patience_ms;
    size_t source; /* the member to ask again */
};

void stream_init(struct stream *stream, struct memory *memory, size_t source);
void stream_free(struct stream *stream);

static inline struct packet *stream_get(const struct stream *stream, uint64_t number)
{
    return sorted_get(&stream->packets, number);
}

/* Takes over the packet. False if it was dropped, as a duplicate is. */
bool stream_add(struct stream *stream, struct packet *packet);

/* Somebody has, or has sent, the packets up to `number`. */
void stream_learn(struct stream *stream, uint64_t number);

/* The stream's own sender says so, which it does only after sending them. */
void stream_expect(struct stream *stream, uint64_t number);

static inline void stream_vouch(struct stream *stream, uint64_t number)
{
    stream->vouched = MAX(stream->vouched, number);
}

/* Frees the packets up to `number`. */
void stream_trim(struct stream *stream, uint64_t number);

enum asking {
    ASK_NOT,
    ASK_SENDER, /* something that it sent later has shown a gap */
    ASK_AGAIN,
    ASK_ELSEWHERE, /* again, and the last time brought nothing */
};

/* Whether to ask now. If so the caller addresses the post, and calls stream_ask. */
enum asking stream_asking(struct stream *stream, int64_t now_ms);
void stream_ask(struct stream *stream, uint64_t name, enum asking asking, struct post *post,
                int64_t now_ms);

/* `items` follow the stream's name. */
void stream_take_receipt(struct stream *stream, struct reader *items, int64_t now_ms);

/*
 * Sends what an ask's ranges name, as far as it is held, and returns how many packets that was.
 * `answered` is the number of this asker's latest ask for the stream, so that a copy gets nothing.
 */
uint64_t stream_answer(const struct stream *stream, uint64_t name, struct reader *items,
                       uint64_t *answered, struct post *post);

#endif
