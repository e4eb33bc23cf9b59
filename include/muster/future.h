/*
 * Futures: the results of asynchronous calls.
 *
 * An asynchronous call that returns MUSTER_OK has made a future, which completes exactly once and
 * which the caller frees, before or after closing the space. Any other status means no future. Pass
 * NULL for the future if the result is of no interest. A handle's calls start in the order made.
 */
#ifndef MUSTER_FUTURE_H
#define MUSTER_FUTURE_H

#include "muster/tuple.h"

typedef struct muster_future muster_future;

/* What muster_count and muster_wait found. */
typedef struct muster_counts {
    uint64_t ready, held, delayed, dead;
} muster_counts;

/* During the call, muster_error explains a failure. It may free the future, and must not block. */
typedef void muster_future_cb(muster_future *future, int status, void *arg);

/*
 * Has `callback` called on completion, or at once if that has passed. It runs on the space's loop;
 * without one, on any thread that uses the space, and never beside another of its callbacks.
 */
MUSTER_API void muster_future_then(muster_future *future, muster_future_cb *callback, void *arg);

/*
 * The call's status, or MUSTER_EPENDING if it still runs after the timeout, which does not cancel
 * it. In a callback, or where the space runs on the caller's loop, the timeout must be 0.
 */
MUSTER_API int muster_future_wait(muster_future *future, int64_t timeout_ms);

/*
 * Asks a waiting call to stop. The future still completes: with MUSTER_ECANCELED, or with its
 * result if that came first. So a tuple is either returned or still stored. A commit goes ahead.
 */
MUSTER_API void muster_future_cancel(muster_future *future);

/*
 * For changes that are made without waiting, and must not pass one that failed. Once a chained call
 * has failed, the connection's later chained calls fail with MUSTER_ECANCELED, also after it has
 * reconnected. With `lenient`, this call's MUSTER_ELEASE or MUSTER_ENOTFOUND stops no other.
 * Only for a space on the caller's loop, straight after a call that does not wait for a match;
 * otherwise MUSTER_EINVAL.
 */
MUSTER_API int muster_future_chain(muster_future *future, bool lenient);

/* How many the call wrote, fetched, retried, parked, purged, sent back or counted. */
MUSTER_API size_t muster_future_size(const muster_future *future);

/* Hands over a fetched tuple, counted from 0, for the caller to free. NULL the second time. */
MUSTER_API muster_tuple *muster_future_claim(muster_future *future, size_t index);

MUSTER_API muster_counts muster_future_counts(const muster_future *future);

/*
 * Frees the future; its callback is not called afterwards. Writes go ahead. A wait is cancelled,
 * and what a take has got goes back to its place unless a callback, wait or claim reported it.
 */
MUSTER_API void muster_future_free(muster_future *future);

#endif
