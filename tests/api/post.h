/*
 * Short ways to send and receive. Most tests' messages are one word of text, and what has arrived
 * is spelt as in "a b#2 c", where b has come for the second time.
 */
#ifndef TESTS_API_POST_H
#define TESTS_API_POST_H

#include "tests/api/fixture.h"

#define ON_NODE(test) AT(test, "unix:")
#define BOTH(test) AT(test, "memory:"), ON_NODE(test)

#define ORDERS muster_queue("orders")
#define DEAD_ORDERS muster_queue("DLQ.orders")
#define INVOICES muster_queue("invoices")
#define NEWS muster_topic("news")

/* What these make lasts until the test ends, or until it is given to close_now. */
muster_space *connection_as(const char *client_id);
muster_space *context_of(muster_space *of, muster_ack_mode mode);
muster_space *space_named(const char *name);
muster_consumer *consumer_of(muster_space *context, muster_destination from);
muster_consumer *consumer_with(muster_space *context, muster_destination from,
                               muster_consumer_options options);
muster_message *kept_message(muster_message *message);
muster_message *next_message(muster_consumer *consumer); /* which is there or on its way */
void close_now(void *thing);

#define CONSUMER(context, from, ...)                                                               \
    consumer_with(context, from, (muster_consumer_options){__VA_ARGS__})
#define MESSAGE(...) kept_message(muster_messagef(__VA_ARGS__))

/* The status with which a consumer is refused. */
int refusal_of(muster_space *context, muster_destination from, muster_consumer_options options);
#define REFUSAL(context, from, ...)                                                                \
    refusal_of(context, from, (muster_consumer_options){__VA_ARGS__})

/* Sends each word as a message. */
void send_words(muster_space *through, muster_destination to, const char *words);

#define CONFIGURE(destination, ...)                                                                \
    OK(muster_configure(space, destination, &(muster_policy){__VA_ARGS__}))

/* What has arrived, for any thread to add to. */
struct diary {
    char text[1000];
    atomic_int count;
};

void diary_note(struct diary *diary, const char *word);
void diary_add(struct diary *diary, muster_message *message);
const char *diary_after(struct diary *diary, int count); /* waits for that many entries */

/* These spell what they get in a buffer that they share. */
const char *received(muster_consumer *consumer, int count);
const char *drained(muster_consumer *consumer); /* all that has been sent to it by now */
const char *browsed(muster_space *in, muster_destination from, const char *selector);
#define assert_drained(consumer, words) assert_string_equal(drained(consumer), words)
#define assert_queued(from, words) assert_string_equal(browsed(space, from, NULL), words)

/* An entry of the listing of destinations, which is kept; or NULL. */
const muster_tuple *listed(muster_space *in, const char *kind, const char *name);

/* A number from the entry of a queue or a durable subscription. */
int64_t depth(muster_destination of, const char *field);

#endif
