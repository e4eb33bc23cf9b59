/*
 * Leases: a tuple is held for one taker until it is finished or released, or its term runs out.
 *
 * A lease is named by its token, from muster_tuple_lease, and outlives connections and restarts.
 * Any client that has the token may use it. Once it has ended, calls return MUSTER_ELEASE.
 */
#ifndef MUSTER_LEASE_H
#define MUSTER_LEASE_H

#include "muster/space.h"

/* Takes one tuple under a lease, with the default tries and back-off; muster_fetch sets others. */
MUSTER_API int muster_lease(muster_space *space, muster_tuple **tuple, int64_t timeout_ms,
                            int64_t lease_ms, const muster_template *pattern);

/* Removes the tuple and writes `result`, which may be NULL, in one step. */
MUSTER_API int muster_finish(muster_space *space, const char *token, const muster_tuple *result);

/* The same for several leases and results: all or none. */
MUSTER_API int muster_finish_many(muster_space *space, const char *const *tokens,
                                  size_t token_count, muster_tuple *const *results,
                                  size_t result_count);
MUSTER_API int muster_finish_async(muster_space *space, const char *const *tokens,
                                   size_t token_count, muster_tuple *const *results,
                                   size_t result_count, muster_future **future);

/* Starts the terms anew: all, or none if one has ended. */
MUSTER_API int muster_renew(muster_space *space, const char *token);
MUSTER_API int muster_renew_async(muster_space *space, const char *const *tokens, size_t count,
                                  muster_future **future);

/* As a release's delay: the lease's own back-off. MUSTER_NO_BACKOFF is the same as 0. */
#define MUSTER_BACKOFF INT64_C(-2)

/*
 * Ends the lease as a failed attempt. The tuple regains its place after the delay or, if it is out
 * of tries, is parked as dead with `reason`, which may be NULL.
 */
MUSTER_API int muster_release(muster_space *space, const char *token, int64_t delay_ms,
                              const char *reason);
MUSTER_API int muster_release_async(muster_space *space, const char *token, int64_t delay_ms,
                                    const char *reason, muster_future **future);

/* Ends leases as if they had never been given. Those that have already ended are passed over. */
MUSTER_API int muster_put_back(muster_space *space, const char *token);
MUSTER_API int muster_put_back_async(muster_space *space, const char *const *tokens, size_t count,
                                     muster_future **future);

/*
 * The same for tuples that were fetched ahead for somebody who has left, and may have seen them.
 * The attempts stay counted, so messages are marked as redelivered, but none is parked for it.
 */
MUSTER_API int muster_abandon_async(muster_space *space, const char *const *tokens, size_t count,
                                    muster_future **future);

/* Makes every dead match ready, with no attempts counted. `retried` may be NULL. */
MUSTER_API int muster_retry(muster_space *space, const muster_template *pattern, size_t *retried);

/* One page of the same, as `limit` and `after` choose it. The future has the tuples. */
MUSTER_API int muster_retry_async(muster_space *space, const muster_template *pattern,
                                  const muster_fetch *how, muster_future **future);

/* Retries only the dead tuple that has this bookmark. MUSTER_ETIMEOUT if it is no longer dead. */
MUSTER_API int muster_retry_one_async(muster_space *space, muster_bookmark dead,
                                      muster_future **future);

#endif
