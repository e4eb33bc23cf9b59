/*
 * An open transaction. The node knows only its holds; all else waits here, and goes with the commit
 * in one request.
 */
#ifndef API_PENDING_H
#define API_PENDING_H

#include "runtime/api/handle.h"

/* Packed items of one of a write request's two arrays. */
struct items {
    struct buffer bytes;
    size_t count;
};

struct pending {
    struct engine *engine;
    size_t handles;
    struct items writes, tokens; /* the tokens of its holds, and of the leases that it finishes */
    struct buffer holds;         /* the former again, as numbers, for a rollback */
    struct list takes;           /* futures whose results nobody has seen */
};

/* A tuple has been taken for the transaction. If memory runs out, the commit fails. */
void pending_hold(struct pending *transaction, uint64_t token);

/* Rolls it back first. */
void pending_free(struct pending *transaction);

#endif
