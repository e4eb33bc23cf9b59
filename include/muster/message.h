/*
 * Messages: a body, properties and headers. It is a tuple: see docs/reference/messages.md.
 *
 * The body is any value, and its type tells JMS's kinds apart: nil for none, a string for text,
 * bytes, a map, an array for a stream, and anything else for an object. Whoever makes or receives a
 * message frees it.
 */
#ifndef MUSTER_MESSAGE_H
#define MUSTER_MESSAGE_H

#include "muster/tuple.h"

typedef struct muster_message muster_message;

typedef enum muster_destination_kind {
    MUSTER_QUEUE,
    MUSTER_TOPIC,
    MUSTER_SUBSCRIPTION, /* a durable one's own queue, which nobody can send to */
} muster_destination_kind;

/*
 * A name takes 1 to 255 bytes of UTF-8, with no control characters, and does not start with $.
 * A topic's has up to 32 parts with dots between. In subscribing, * stands for any one part, and a
 * final > or # for one or more. Each space has destinations of its own.
 */
typedef struct muster_destination {
    muster_destination_kind kind;
    const char *name; /* borrowed */
} muster_destination;

MUSTER_API muster_destination muster_queue(const char *name);
MUSTER_API muster_destination muster_topic(const char *name);
MUSTER_API muster_destination muster_subscription(const char *name);

/* A message with this body, or NULL. */
MUSTER_API muster_message *muster_message_new(muster_value body);

/* From words as for muster_tuplef: at most one field, which is the body, and any properties. */
MUSTER_API muster_message *muster_messagef(const char *format, ...) MUSTER_FORMAT(1, 2);

/*
 * A copy of a tuple as a message, or NULL. One from a consumer's space brings its headers and its
 * lease. One that the program made has at most one field, and brings how it is to be written.
 */
MUSTER_API muster_message *muster_message_of(const muster_tuple *tuple);

MUSTER_API muster_message *muster_message_copy(const muster_message *message);
MUSTER_API void muster_message_free(muster_message *message);

/*
 * Sets a property, in place of any with that name. Names that start with JMS are reserved, apart
 * from JMSX... and JMS_...; but JMSType and JMSCorrelationID set those headers.
 */
MUSTER_API int muster_message_set(muster_message *message, const char *name, muster_value value);

/* Headers. A type is dotted, as in "order.tea", and is a subtype of each name that it extends. */
MUSTER_API int muster_message_set_type(muster_message *message, const char *type);
MUSTER_API int muster_message_set_correlation_id(muster_message *message, const char *id);
MUSTER_API int muster_message_set_reply_to(muster_message *message, muster_destination to);
MUSTER_API int muster_message_set_priority(muster_message *message, int priority);
MUSTER_API int muster_message_set_ttl(muster_message *message, int64_t ttl_ms);
/* The lifetime as its end, in ms since 1970, or 0. If sent too late, it lives for a millisecond. */
MUSTER_API int muster_message_set_expiration(muster_message *message, int64_t expiration_ms);
MUSTER_API int muster_message_set_delay(muster_message *message, int64_t delay_ms);
/* A transient message waits for no disk, and is lost if the node restarts. */
MUSTER_API void muster_message_set_transient(muster_message *message, bool transient);
/* For a sender that has only text: selectors then take "10.50" beside a number for that number. */
MUSTER_API void muster_message_set_textual(muster_message *message, bool textual);

/* What follows points into the message, and lasts until it is changed, sent or freed. */

MUSTER_API muster_value muster_message_body(const muster_message *message);
/* The body with a final NUL, or NULL if it is not text. */
MUSTER_API const char *muster_message_text(muster_message *message);
/* MUSTER_ABSENT if there is no such property. */
MUSTER_API muster_value muster_message_get(const muster_message *message, const char *name);
/* All of them, as a map. */
MUSTER_API muster_value muster_message_properties(const muster_message *message);

/* What is not set is NULL or 0. Moments are in milliseconds since 1970, by the sender's clock. */
typedef struct muster_headers {
    const char *type, *correlation_id;
    muster_destination reply_to;
    int priority;
    bool transient, textual;

    /* Sending sets these. */
    const char *id;
    muster_destination destination; /* where it was first sent */
    int64_t timestamp_ms, expiration_ms, delivery_time_ms;

    /* And receiving these. */
    int delivery_count; /* this one included; in browsing, what the next would be */
    bool redelivered;
    const char *reason; /* why it is in a dead-letter queue */
    const char *lease;  /* the token that holds it until it is acknowledged: see lease.h */
} muster_headers;

/* Never NULL. */
MUSTER_API const muster_headers *muster_message_headers(const muster_message *message);

#endif
