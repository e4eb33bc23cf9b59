/*
 * A consumer is an attachment, and one of three ways to get messages. It takes them from a queue
 * under leases; or, as a plain subscriber, is sent them as events; or, as a browser, reads pages.
 * All that is here is under the runner's lock.
 */
#ifndef API_CONSUMER_H
#define API_CONSUMER_H

#include "runtime/api/backlog.h"
#include "runtime/api/context.h"
#include "runtime/api/stream.h"

enum {
    RECEIPT_LEASE_MS = 2000
};

enum consumer_kind {
    CONSUMER_TAKER,
    CONSUMER_PLAIN,
    CONSUMER_BROWSER,
};

struct muster_consumer {
    muster_space *space;
    struct context *context;
    struct list link; /* among the context's, until it is stopped */
    size_t refs;      /* the program's, and one for each call that is using it */
    enum consumer_kind kind;
    muster_consumer_options options; /* only the callbacks */

    struct call_stream *stream;
    struct temporary *temporary; /* that it receives from, if any */
    bool fleeting;               /* its messages go when the connection does */
    int64_t missed;

    /* The messages of a plain subscriber or a browser, noted with when they expire. */
    struct backlog backlog;
    uint64_t place, end_id; /* where a browser goes on from */

    muster_space tuples; /* whose name is its path */
    muster_template *pattern;
    struct list takes; /* whose results nobody has seen */

    struct listener *listener;
    char path[];
};

/* As muster_consume. Consumers with one `pool` name share a subscription that has no other. */
int consumer_open(muster_space *context, muster_destination from,
                  const muster_consumer_options *options, const char *pool,
                  muster_consumer **consumer);

/* No more messages come, for this reason, and those that the program has not seen go back. */
void consumer_stop(muster_consumer *consumer, const struct error *cause);

void consumer_release(muster_consumer *consumer);

/* Fails with the cause if it has been stopped. */
int consumer_check(const muster_consumer *consumer);

/* Counts and reports messages that it will not get. Callbacks may run. */
void consumer_miss(muster_consumer *consumer, int64_t missed);

/* Starts a take of up to `limit` messages. */
int consumer_take(muster_consumer *consumer, size_t limit, int64_t timeout_ms,
                  muster_future **future);

/* The next of the backlog that has not expired, or NULL. */
muster_message *consumer_pop(muster_consumer *consumer);

/* Frees messages that the program has not seen, and has the node put back those that it holds. */
void messages_put_back(struct engine *engine, muster_message *const *messages, size_t count);

#endif
