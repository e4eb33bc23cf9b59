/* Closing consumers, contexts and connections while handlers run and messages are held. */
#include "tests/api/post.h"

/* A context with one listener, whose handler does what the test says. */
struct desk {
    muster_space *context;
    muster_consumer *consumer;
    struct desk *other;
    atomic_int entered, left;
    atomic_bool may_leave;
};

static void open_desk(struct desk *desk, muster_space *on, muster_ack_mode mode, const char *queue,
                      muster_handler *handler)
{
    OK(muster_context(on, mode, &desk->context));
    OK(muster_consume(desk->context, muster_queue(queue), NULL, &desk->consumer));
    OK(muster_listen(desk->consumer, handler, desk));
}

static void close_desk(struct desk *desk)
{
    muster_consumer_close(desk->consumer);
    muster_close(desk->context);
}

/* The delivery count of a queue's next message, or the status. */
static int next_delivery(const char *queue, int64_t timeout_ms)
{
    muster_consumer *consumer;
    muster_message *message;

    OK(muster_consume(space, muster_queue(queue), NULL, &consumer));
    int status = muster_receive(consumer, &message, timeout_ms);
    int count = status ? status : muster_message_headers(message)->delivery_count;
    muster_message_free(message);
    muster_consumer_close(consumer);
    return count;
}

static int64_t messages_in(const char *name)
{
    muster_destination queue = muster_queue(name);
    return depth(queue, "held") + depth(queue, "ready") + depth(queue, "delayed");
}

#define HANDLER(name)                                                                              \
    static int name(__attribute__((unused)) muster_space *context,                                 \
                    __attribute__((unused)) muster_message *message, void *arg)

HANDLER(close_own_desk)
{
    struct desk *desk = arg;

    close_desk(desk);
    desk->left++;
    return 0;
}

TEST(a_handler_may_close_the_last_handle_of_its_connection)
{
    struct desk desk = {0};
    muster_space *own;

    OK(muster_open(&own, site.url, NULL));
    open_desk(&desk, own, MUSTER_AUTO_ACK, "orders", close_own_desk);
    muster_close(own);
    OK(muster_sendf(space, "orders", "tea"));
    EVENTUALLY(desk.left && figure(space, "connections") == 1);
    assert_int_equal(messages_in("orders"), 0);
}

TEST(a_transaction_that_its_handler_closes_rolls_back)
{
    struct desk desk = {0};

    open_desk(&desk, space, MUSTER_TRANSACTED, "orders", close_own_desk);
    OK(muster_sendf(space, "orders", "tea"));
    EVENTUALLY(desk.left);
    assert_int_equal(next_delivery("orders", PATIENCE_MS), 2);
}

HANDLER(close_other_desk)
{
    struct desk *desk = arg;

    desk->entered++;
    EVENTUALLY(desk->other->entered);
    close_desk(desk->other);
    desk->left++;
    return 0;
}

TEST(two_handlers_may_close_each_other)
{
    struct desk ann = {0}, bob = {.other = &ann};
    muster_space *own;

    ann.other = &bob;
    OK(muster_open(&own, site.url, NULL));
    open_desk(&ann, space, MUSTER_AUTO_ACK, "ann", close_other_desk);
    open_desk(&bob, own, MUSTER_AUTO_ACK, "bob", close_other_desk);
    OK(muster_sendf(space, "ann", "tea"));
    OK(muster_sendf(space, "bob", "tea"));
    EVENTUALLY(ann.left && bob.left);
    EVENTUALLY(messages_in("ann") + messages_in("bob") == 0);
    muster_close(own);
}

HANDLER(wait_for_a_job)
{
    struct desk *desk = arg;
    muster_future *take = start_take(context);

    desk->entered++;
    desk->left = outcome(take);
    return 0;
}

TEST(closing_a_connection_cancels_the_wait_that_its_handler_is_in)
{
    struct desk desk = {0};
    muster_space *own;

    OK(muster_open(&own, site.url, NULL));
    open_desk(&desk, own, MUSTER_AUTO_ACK, "orders", wait_for_a_job);
    muster_close(own);
    OK(muster_sendf(space, "orders", "tea"));
    EVENTUALLY(desk.entered);
    muster_close(desk.context);
    assert_int_equal(desk.left, MUSTER_ECANCELED);
    muster_consumer_close(desk.consumer);
}

HANDLER(dawdle)
{
    struct desk *desk = arg;

    desk->entered++;
    EVENTUALLY(desk->may_leave);
    return 0;
}

TEST(a_message_that_waits_behind_a_slow_handler_goes_back_uncounted)
{
    struct desk desk = {0};
    muster_consumer *second;

    open_desk(&desk, space, MUSTER_AUTO_ACK, "slow", dawdle);
    OK(muster_consume(desk.context, ORDERS, NULL, &second));
    OK(muster_listen(second, dawdle, &desk));
    OK(muster_sendf(space, "orders", "first"));
    EVENTUALLY(desk.entered == 1);
    OK(muster_sendf(space, "slow", "second"));
    assert_int_equal(next_delivery("slow", PATIENCE_MS), 1);

    desk.may_leave = true;
    OK(muster_sendf(space, "slow", "third"));
    EVENTUALLY(desk.entered == 2);
    muster_consumer_close(second);
    close_desk(&desk);
}

TEST(a_transaction_commits_what_a_closed_subscriber_received)
{
    muster_space *transaction;
    muster_consumer *subscriber;
    muster_message *message;
    size_t count;

    OK(muster_begin(space, &transaction));
    OK(muster_subscribe(transaction, "news", NULL, &subscriber));
    OK(muster_publishf(space, "news", "tea"));
    OK(muster_receive(subscriber, &message, PATIENCE_MS));
    muster_consumer_close(subscriber);
    OK(muster_send(transaction, ORDERS, message));
    OK(muster_commit(transaction));
    assert_int_equal(messages_in("orders"), 1);
    OK(muster_subscribers(space, "news", &count));
    assert_int_equal(count, 0);
    muster_message_free(message);
    muster_close(transaction);
}

TEST(a_lease_that_the_program_ends_is_no_longer_its_contexts)
{
    muster_message *got[4];
    muster_consumer *consumer;
    muster_space *context;

    OK(muster_context(space, MUSTER_CLIENT_ACK, &context));
    OK(muster_consume(context, ORDERS, NULL, &consumer));
    for (size_t i = 0; i < COUNT_OF(got); i++) {
        OK(muster_sendf(space, "orders", "%zu", i));
        OK(muster_receive(consumer, &got[i], 0));
    }
    OK(muster_put_back(context, muster_message_headers(got[2])->lease));
    OK(muster_finish(context, muster_message_headers(got[0])->lease, NULL));
    OK(muster_release(context, muster_message_headers(got[3])->lease, 0, NULL));
    assert_int_equal(depth(ORDERS, "held"), 1);
    OK(muster_acknowledge(context));
    assert_int_equal(depth(ORDERS, "held"), 0);
    assert_int_equal(messages_in("orders"), 2);
    for (size_t i = 0; i < COUNT_OF(got); i++)
        muster_message_free(got[i]);
    muster_consumer_close(consumer);
    muster_close(context);
}

TEST(a_consumers_own_space_refuses_calls_once_its_connection_is_closed)
{
    muster_consumer *consumer = consumer_of(space, ORDERS);
    const muster_template *all;
    muster_space *tuples;
    muster_watcher *watcher;

    CHECK(muster_consumer_tuples(consumer, &tuples, &all));
    muster_close(space);
    space = NULL;
    FAILS(muster_count(tuples, all, NULL), MUSTER_ECANCELED, "has been closed");
    FAILS(muster_watch(tuples, all, &watcher), MUSTER_ECANCELED, "has been closed");
}

static void note_loss(const char *lost, void *flag)
{
    *(atomic_bool *)flag = lost != NULL;
}

/* If it did wait, it would be for an hour. */
TEST(closing_does_not_wait_to_release_messages_to_a_node_that_is_away)
{
    atomic_bool lost = false;
    muster_options options = {.reconnect_ms = HOUR_MS, .on_connection = note_loss, .arg = &lost};
    muster_space *own, *context;
    muster_consumer *consumer;
    muster_message *message;

    OK(muster_open(&own, site.url, &options));
    OK(muster_context(own, MUSTER_CLIENT_ACK, &context));
    OK(muster_consume(context, ORDERS, NULL, &consumer));
    OK(muster_sendf(own, "orders", "tea"));
    OK(muster_receive(consumer, &message, 0));
    muster_message_free(message);
    server_stop(&site.server);
    EVENTUALLY(atomic_load(&lost));
    muster_close(context);
    FAILS(muster_receive(consumer, &message, 0), MUSTER_ECANCELED, "context was closed");
    muster_close(own);
    muster_consumer_close(consumer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT(a_handler_may_close_the_last_handle_of_its_connection, "tcp:"),
        AT(a_transaction_that_its_handler_closes_rolls_back, "memory:"),
        AT(two_handlers_may_close_each_other, "tcp:"),
        AT(closing_a_connection_cancels_the_wait_that_its_handler_is_in, "tcp:"),
        AT(a_message_that_waits_behind_a_slow_handler_goes_back_uncounted, "memory:"),
        AT(a_transaction_commits_what_a_closed_subscriber_received, "memory:"),
        AT(a_lease_that_the_program_ends_is_no_longer_its_contexts, "memory:"),
        AT(a_consumers_own_space_refuses_calls_once_its_connection_is_closed, "memory:"),
        AT(closing_does_not_wait_to_release_messages_to_a_node_that_is_away, "tcp:"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
