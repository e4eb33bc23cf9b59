/*
 * Listeners: handlers that the library calls with each message.
 *
 * They run on threads of the library's own, and may make any call, blocking ones too. The listeners
 * of one context run one at a time. A space that runs on the caller's loop has none.
 */
#ifndef MUSTER_LISTEN_H
#define MUSTER_LISTEN_H

#include "muster/receive.h"

#define MUSTER_MAX_BATCH (1 << 20) /* messages for one call of a handler */
#define MUSTER_MAX_POOL 1024       /* handlers, each of which has a thread */

/*
 * A handler borrows its messages, and returns 0 or fails. If it fails, what its context has not
 * acknowledged or committed is delivered again after the destination's back-off. Once a message is
 * out of tries it goes to the dead-letter queue, with muster_error as the reason. A subscription
 * that has no queue makes its 5 tries at once, and then counts the message as missed.
 */
typedef int muster_handler(muster_space *context, muster_message *message, void *arg);
typedef int muster_batch_handler(muster_space *context, muster_message *const *messages,
                                 size_t count, void *arg);

/* For a handler to return: sets muster_error, and yields MUSTER_EINVAL. */
MUSTER_API int muster_fail(const char *format, ...) MUSTER_FORMAT(1, 2);

/* Gives the consumer's messages to a handler from now on, in place of muster_receive. */
MUSTER_API int muster_listen(muster_consumer *consumer, muster_handler *handler, void *arg);

/* The same in batches: once there are `size` messages, or `timeout_ms` after the first of them. */
MUSTER_API int muster_listen_batch(muster_consumer *consumer, size_t size, int64_t timeout_ms,
                                   muster_batch_handler *handler, void *arg);

typedef struct muster_pool muster_pool;

/*
 * Runs `size` handlers at once, in the manner of message-driven beans. Each message is handled in a
 * transaction, which commits if the handler returns 0. On a topic they share one subscription. If
 * not all of them can start, none has run.
 */
MUSTER_API int muster_pool_open(muster_space *space, muster_destination from,
                                const muster_consumer_options *options, size_t size,
                                muster_handler *handler, void *arg, muster_pool **pool);

/* Lets the running handlers finish, and frees the pool. Not from one of them, nor a callback. */
MUSTER_API void muster_pool_close(muster_pool *pool);

#endif
