/* Looking after queues and subscriptions. None of this is part of a transaction. */
#ifndef MUSTER_DESTINATION_H
#define MUSTER_DESTINATION_H

#include "muster/message.h"
#include "muster/space.h"

/* As `max_size`: none. */
#define MUSTER_UNLIMITED INT64_C(-1)

/* Zero leaves a setting as it is. */
typedef struct muster_policy {
    int tries;          /* failed deliveries before the dead-letter queue: 5 */
    int64_t backoff_ms; /* as in muster_fetch: 1 s, or MUSTER_NO_BACKOFF */
    int64_t max_size;   /* messages, held and delayed ones included: MUSTER_UNLIMITED */
} muster_policy;

/* For a queue, which is made if need be, or a durable subscription. It is durable itself. */
MUSTER_API int muster_configure(muster_space *space, muster_destination destination,
                                const muster_policy *policy);
MUSTER_API int muster_configure_async(muster_space *space, muster_destination destination,
                                      const muster_policy *policy, muster_future **future);

/* Removes the messages that no consumer holds. `count` may be NULL. */
MUSTER_API int muster_purge(muster_space *space, muster_destination destination, size_t *count);
MUSTER_API int muster_purge_async(muster_space *space, muster_destination destination,
                                  muster_future **future);

/* Removes it with all that it has. MUSTER_EBUSY while it has a consumer, or a message is held. */
MUSTER_API int muster_delete(muster_space *space, muster_destination destination);
MUSTER_API int muster_delete_async(muster_space *space, muster_destination destination,
                                   muster_future **future);

/* Deletes a durable subscription. */
MUSTER_API int muster_unsubscribe(muster_space *space, const char *name);

/*
 * Moves the ready messages of a dead-letter queue, such as "DLQ.orders", to the back of the queue
 * or subscription that they came from, with all their tries and no lifetime. `selector` and `count`
 * may be NULL.
 */
MUSTER_API int muster_send_back(muster_space *space, const char *queue, const char *selector,
                                size_t *count);
MUSTER_API int muster_send_back_async(muster_space *space, const char *queue, const char *selector,
                                      muster_future **future);

/*
 * Makes a queue or a topic that only this connection can receive from. It lasts, as its name does,
 * until it is deleted or the connection is closed. Its messages are lost with the connection.
 */
MUSTER_API int muster_temporary(muster_space *space, muster_destination_kind kind,
                                muster_destination *temporary);
MUSTER_API int muster_temporary_async(muster_space *space, muster_destination_kind kind,
                                      muster_destination *temporary, muster_future **future);

/*
 * Lists the space's queues, subscriptions and advertisements, each as the named fields of a tuple,
 * which the callback borrows. docs/operating/monitoring.md has the names.
 */
MUSTER_API int muster_destinations(muster_space *space, muster_listing_cb *callback, void *arg);

/* One page of the same, after the last tuple of the one before or NULL; or MUSTER_ETIMEOUT. */
MUSTER_API int muster_destinations_async(muster_space *space, const muster_tuple *after,
                                         muster_future **future);

#endif
