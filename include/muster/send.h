/*
 * Sending to queues and publishing to topics.
 *
 * A send completes once the message is durable, unless it is transient, and takes effect once
 * however often the connection is lost. Through a transaction, it waits for the commit. A queue
 * comes into being on first use. If it is full, or a durable subscription that wants the message
 * is, the send fails with MUSTER_ELIMIT and nobody gets the message.
 */
#ifndef MUSTER_SEND_H
#define MUSTER_SEND_H

#include "muster/message.h"
#include "muster/space.h"

/* These send one message, given as for muster_messagef. */
MUSTER_API int muster_sendf(muster_space *space, const char *queue, const char *format, ...)
    MUSTER_FORMAT(3, 4);
MUSTER_API int muster_publishf(muster_space *space, const char *topic, const char *format, ...)
    MUSTER_FORMAT(3, 4);

/* Gives the message a new id, timestamp and destination, and sends a copy. */
MUSTER_API int muster_send(muster_space *space, muster_destination to, muster_message *message);

/* Sends all or none. muster_future_then gives the completion callback. */
MUSTER_API int muster_send_async(muster_space *space, muster_destination to,
                                 muster_message *const *messages, size_t count,
                                 muster_future **future);

/*
 * For relays: sends tuples that have the form of messages already, and stamps no header. They go to
 * `queue`, or if that is NULL, each to the topic in its fields. All or none.
 */
MUSTER_API int muster_send_tuples_async(muster_space *space, const char *queue,
                                        muster_tuple *const *tuples, size_t count,
                                        muster_future **future);

/*
 * Sends the message with a temporary queue as its reply-to, and waits for the reply whose
 * correlation id is the message's own, or if it has none, its id. Several threads may wait at once.
 * Not in a transaction. MUSTER_EUNKNOWN if the connection was lost meanwhile, and the reply with
 * it.
 */
MUSTER_API int muster_request(muster_space *space, muster_destination to, muster_message *request,
                              muster_message **reply, int64_t timeout_ms);

/* Sends `reply` to the request's reply-to, with the correlation id that muster_request awaits. */
MUSTER_API int muster_reply(muster_space *space, const muster_message *request,
                            muster_message *reply);

typedef struct muster_advertisement muster_advertisement;

/*
 * Says that this client publishes on a topic, which may have wildcards. muster_destinations lists
 * it while the connection lasts. `type`, and `about` (up to 4,096 bytes of any text), may be NULL.
 */
MUSTER_API int muster_advertise(muster_space *space, const char *topic, const char *type,
                                const char *about, muster_advertisement **advertisement);
MUSTER_API int muster_advertise_async(muster_space *space, const char *topic, const char *type,
                                      const char *about, muster_advertisement **advertisement,
                                      muster_future **future);
/* Withdraws and frees it, before or after its space is closed. */
MUSTER_API void muster_unadvertise(muster_advertisement *advertisement);

/* Counts the subscriptions that cover a topic, whatever their selectors and types. */
MUSTER_API int muster_subscribers(muster_space *space, const char *topic, size_t *count);
MUSTER_API int muster_subscribers_async(muster_space *space, const char *topic,
                                        muster_future **future);

#endif
