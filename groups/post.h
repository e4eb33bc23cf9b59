/* Packs frames into datagrams, and puts frames that came in parts together again. */
#ifndef GROUPS_POST_H
#define GROUPS_POST_H

#include "base/pack.h"
#include "groups/frame.h"

enum {
    POST_PUZZLES = MUSTER_MAX_MEMBERS + 8 /* frames that may be arriving in parts at once */
};

struct post {
    const struct group_options *options;
    uint64_t founding, view, sender; /* for the next datagram's header */
    struct buffer draft;             /* the frame being written */
    struct buffer datagram;
    size_t frames;
    struct buffer encore; /* those of its frames that go again, in a datagram of their own */
    size_t encore_frames;
    struct place to[MUSTER_MAX_MEMBERS];
    size_t to_count;

    struct puzzle {
        uint64_t hash, missing;
        int64_t touched_ms;
        struct buffer bytes;
        size_t size;
    } puzzles[POST_PUZZLES];
};

void post_init(struct post *post, const struct group_options *options);
void post_free(struct post *post);

/* What later datagrams say of their sender. */
void post_sign(struct post *post, uint64_t founding, uint64_t view, uint64_t sender);

/* Where later frames go. */
void post_address(struct post *post, const struct place *to, size_t count);

/* Begins a frame in the draft, which the caller fills with `items` more. */
struct buffer *post_draft(struct post *post, enum frame_kind kind, size_t items);

/* A frame that memory fails for is lost, like any other. */
void post_send_draft(struct post *post);
void post_send(struct post *post, struct slice frame);
void post_flush(struct post *post);

/* For a small frame whose loss only a timer would mend. A second copy must be harmless. */
void post_send_twice(struct post *post, struct slice frame);
void post_send_draft_twice(struct post *post);

/* Takes in a part. If it was the last one, the caller gets the frame, and frees it. */
bool post_receive_part(struct post *post, struct reader *items, int64_t now_ms,
                       struct buffer *frame);

#endif
