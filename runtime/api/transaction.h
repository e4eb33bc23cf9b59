/*
 * An open transaction. The node knows only its holds; all else waits here, and goes with the commit
 * in one request. The messages that it has received are its context's receipts.
 */
#ifndef API_TRANSACTION_H
#define API_TRANSACTION_H

#include "runtime/api/write.h"

/* Packed items of one of a write request's two arrays. */
struct pending_items {
    struct buffer bytes;
    size_t count;
};

struct pending {
    struct pending_items writes,
        tokens;          /* the tokens of its holds, and of the leases that it finishes */
    bool durable;        /* one of the writes is */
    struct buffer holds; /* the former tokens again, as numbers, for a rollback */
    struct list takes;   /* futures whose results nobody has seen */
};

/* Adds a step, all or nothing, with a future that is complete already. */
int pending_add(muster_space *space, struct write_step *step, muster_future **future);

/* A tuple has been taken for the transaction. If memory runs out, the commit fails. */
void pending_hold(struct pending *transaction, uint64_t token);

/* Undoes all but the receipts. Callbacks may run. */
void pending_undo(struct pending *transaction, struct engine *engine);

#endif
