/* Writing, sending, finishing and committing are one request: finish these, and write those. */
#ifndef API_WRITE_H
#define API_WRITE_H

#include "runtime/api/future.h"

struct write_step {
    const char *const *tokens;
    size_t token_count;

    size_t count;
    /* Appends one write, and sets `durable` unless it is transient. */
    int (*pack)(struct buffer *out, const muster_space *space, struct write_step *step,
                size_t index);
    const void *things, *destination; /* for `pack` */
    bool durable;
};

/* A `pack` for tuples. The destination is a slice with a space's name. */
int step_pack_tuple(struct buffer *out, const muster_space *space, struct write_step *step,
                    size_t index);

/* Submits the step, or adds it to the handle's transaction. */
int step_run(muster_space *space, struct write_step *step, muster_future **future);

/* These need the lock. */

int step_pack_writes(struct buffer *out, const muster_space *space, struct write_step *step);

/* Completes the order for a step whose arguments are in the engine's buffer, and submits it. */
int step_submit(struct engine *engine, const struct write_step *step, struct call_order *order,
                muster_future **future);

#endif
