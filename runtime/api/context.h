/*
 * What the handles of one context share: its consumers, its transaction, and its receipts, which
 * are the tokens of the messages that the program has been shown and has not acknowledged. All that
 * is here is under the runner's lock.
 */
#ifndef API_CONTEXT_H
#define API_CONTEXT_H

#include "muster/lease.h"
#include "muster/receive.h"
#include "runtime/api/transaction.h"

struct context {
    struct engine *engine;
    muster_ack_mode mode;
    size_t handles; /* that the program has not closed */
    size_t refs;    /* one for each handle that is not freed, and the dispatcher's */
    bool closed;

    struct pending pending;
    struct buffer receipts;
    struct list consumers; /* that have not been stopped */
    struct list lingering; /* attachments of stopped ones, which keep the receipts' queues alive */

    struct dispatcher *dispatcher; /* once it has had a listener */
    muster_consumer *running;      /* whose handler is */
};

/* With one reference, or NULL. */
struct context *context_new(struct engine *engine, muster_ack_mode mode);
void context_release(struct context *context);

/* For when its last handle is closed. It may block. */
void context_close(struct context *context);

/* The rest of closing, which waits until no handler can run. */
void context_end(struct context *context);

/* Adds the messages' tokens to a buffer of receipts: all, or none if memory runs out. */
int receipts_add(struct buffer *receipts, muster_message *const *messages, size_t count);
void receipts_pack(struct buffer *out, const struct buffer *receipts);

static inline size_t receipts_count(const struct buffer *receipts)
{
    return receipts->size / sizeof(uint64_t);
}

/* Acknowledges and empties them. If that fails, now or later, they are released. */
int receipts_finish(struct engine *engine, struct buffer *receipts, muster_future **future);

bool context_holds(const struct context *context, uint64_t token);

/* The delay of messages that could not be finished. A handler would only fail again at once. */
static inline int64_t context_redelivery_ms(const struct context *context)
{
    return context->running ? MUSTER_BACKOFF : 0;
}

/*
 * Submits the program's own finish, release or put-back of these leases. Those that were receipts
 * no longer are, and their messages are delivered again if it fails.
 */
int context_end_leases(struct context *context, const char *const *tokens, size_t count,
                       struct call_order order, muster_future **future);

/* Acknowledges the receipts, if there are any, without waiting. */
void context_acknowledge(struct context *context);

/* Releases the receipts, and rolls back. Callbacks may run. */
void context_undo(struct context *context, int64_t delay_ms, const char *reason);

/* The receipts are on their way to the node. */
void context_settled(struct context *context);

#endif
