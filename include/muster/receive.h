/*
 * Receiving from queues and subscribing to topics.
 *
 * A message is held for its consumer until it is acknowledged. If the consumer's connection stays
 * lost for 2 s first, the message is delivered again, and marked so. Nothing is fetched ahead, so
 * each receive gets the most urgent message that there is, and consumers take turns.
 */
#ifndef MUSTER_RECEIVE_H
#define MUSTER_RECEIVE_H

#include "muster/message.h"
#include "muster/space.h"

/* When the messages that a handle's consumers receive are acknowledged. */
typedef enum muster_ack_mode {
    MUSTER_AUTO_ACK,    /* before muster_receive returns, or after a listener does */
    MUSTER_CLIENT_ACK,  /* by muster_acknowledge */
    MUSTER_DUPS_OK_ACK, /* at the next receive or on closing, without waiting for the node */
    MUSTER_TRANSACTED,  /* by muster_commit; muster_rollback has them delivered again */
} muster_ack_mode;

/*
 * Another handle on the same connection and space, like a JMSContext. A handle from muster_open is
 * one with MUSTER_AUTO_ACK, and one from muster_begin with MUSTER_TRANSACTED. Closing it stops
 * its consumers, and has what was not acknowledged delivered again. Closing only a consumer does
 * not.
 */
MUSTER_API int muster_context(muster_space *space, muster_ack_mode mode, muster_space **context);

/*
 * Acknowledges all that the context has received. MUSTER_ELEASE if some of it has been given back
 * meanwhile: then none is acknowledged, and all is delivered again. In a transaction it does
 * nothing.
 */
MUSTER_API int muster_acknowledge(muster_space *context);

/* Has what is unacknowledged delivered again, in order and at once, or rolls back. Never blocks. */
MUSTER_API void muster_recover(muster_space *context);

typedef struct muster_consumer muster_consumer;

/* These run as a future's callback does, and may close the consumer. */
typedef void muster_notify_cb(muster_message *message, void *arg); /* borrows the message */
typedef void muster_gap_cb(int64_t missed, void *arg);             /* -1 if unknown */
typedef void muster_end_cb(int status, const char *cause, void *arg);

/* Zero means the default throughout. */
typedef struct muster_consumer_options {
    const char *selector;
    const char *type; /* only messages of this type, or of a subtype */

    /* The rest are for topics. */
    const char *name; /* of a subscription that is durable, shared or both */
    bool durable;     /* it keeps messages while nobody is attached, until muster_unsubscribe */
    bool shared;      /* its consumers take turns */
    bool no_local;    /* leave out what this connection, or this client id, has published */
    /* If set, it gets each message, and there is nothing to receive or acknowledge. No name. */
    muster_notify_cb *notify;

    muster_gap_cb *on_gap; /* see muster_consumer_missed */
    muster_end_cb *on_end; /* the node has refused to take it back after a lost connection */
    void *arg;
} muster_consumer_options;

/* Makes a consumer of a queue or a topic, and returns once the node has. `options` may be NULL. */
MUSTER_API int muster_consume(muster_space *context, muster_destination from,
                              const muster_consumer_options *options, muster_consumer **consumer);
MUSTER_API int muster_consume_async(muster_space *context, muster_destination from,
                                    const muster_consumer_options *options,
                                    muster_consumer **consumer, muster_future **future);

/* The same for a topic, with only a selector, which may be NULL. */
MUSTER_API int muster_subscribe(muster_space *context, const char *topic, const char *selector,
                                muster_consumer **consumer);

/*
 * A consumer that looks at a queue or a durable subscription, and changes nothing. It gives the
 * ready messages in order, without waiting, and then MUSTER_ETIMEOUT; or MUSTER_ENOTFOUND if there
 * is no such subscription. Making it never blocks.
 */
MUSTER_API int muster_browse(muster_space *space, muster_destination from, const char *selector,
                             muster_consumer **browser);

/* The next message, or MUSTER_ETIMEOUT. A timeout of 0 only looks. */
MUSTER_API int muster_receive(muster_consumer *consumer, muster_message **message,
                              int64_t timeout_ms);

/* Waits for the first as muster_receive does, and adds those that are ready, up to `limit`. */
MUSTER_API int muster_receive_many(muster_consumer *consumer, muster_message **messages,
                                   size_t limit, size_t *count, int64_t timeout_ms);

/*
 * How many messages a subscription that is not durable has missed since the last call, because it
 * was 32 MiB behind; or -1 if that is unknown, because it lost its connection. A durable one misses
 * only the backlog that went to its dead-letter queue when this consumer gave it another filter.
 */
MUSTER_API int64_t muster_consumer_missed(muster_consumer *consumer);

/*
 * Where a consumer's messages are, as tuples, for the calls of space.h and lease.h, which is how a
 * program on its own loop receives. Takes need a lease. Both belong to the consumer. False
 * for a subscription with no name in a context that acknowledges by itself, which has no queue.
 */
MUSTER_API bool muster_consumer_tuples(muster_consumer *consumer, muster_space **space,
                                       const muster_template **pattern);

/*
 * Stops and frees the consumer, before or after its context is closed. A receive in another thread
 * ends with MUSTER_ECANCELED. It waits for a listener that is running, unless called from a
 * callback, from that listener, or from one that it waits for.
 */
MUSTER_API void muster_consumer_close(muster_consumer *consumer);

#endif
