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
    uint64_t delivered;
    struct buffer partial; /* the fragments so far of a message that is being delivered */

    uint64_t highest,
        asked_to;        /* the highest that has arrived, and that gaps have been asked below */
    uint64_t overdue_to; /* what is missing up to here at `retry_ms` is asked for again */
    uint64_t held_at_retry;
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

/* Frees the packets up to `number`. */
void stream_trim(struct stream *stream, uint64_t number);

enum asking {
    ASK_NOT,
    ASK_FIRST, /* a later packet has shown a gap */
    ASK_AGAIN,
    ASK_ELSEWHERE, /* again, and the last time brought nothing */
};

/* Whether to ask now. If so the caller addresses the post, and calls stream_ask. */
enum asking stream_asking(struct stream *stream, int64_t now_ms);
void stream_ask(struct stream *stream, uint64_t name, enum asking asking, struct post *post,
                int64_t now_ms);

/* Sends what an ask's ranges name, as far as it is held, and returns how many packets that was. */
uint64_t stream_answer(const struct stream *stream, struct reader *items, struct post *post);

#endif
