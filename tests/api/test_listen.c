/* Listeners, batch listeners and pools. */
#include "tests/api/post.h"

static struct diary heard;
static atomic_int running;
static atomic_bool may_return;

static void start_afresh(void)
{
    heard = (struct diary){0};
    running = 0;
    may_return = false;
}

/* Passes each message on as an invoice, and then fails if it is "poison". */
static int invoice(muster_space *context, muster_message *message, void *arg)
{
    const char *text = muster_message_text(message);

    (void)arg;
    send_words(context, INVOICES, text);
    diary_add(&heard, message);
    return strcmp(text, "poison") == 0 ? muster_fail("cannot stomach %s", text) : MUSTER_OK;
}

static int linger(muster_space *context, muster_message *message, void *arg)
{
    running++;
    EVENTUALLY(may_return);
    return invoice(context, message, arg);
}

static void await_empty(muster_destination queue)
{
    EVENTUALLY(depth(queue, "ready") == 0 && depth(queue, "held") == 0);
}

static const char *next_reason(void)
{
    return muster_message_headers(next_message(consumer_of(space, DEAD_ORDERS)))->reason;
}

TEST(a_listener_gets_each_message_in_order_and_may_block)
{
    const muster_destination places[] = {ORDERS, NEWS};
    muster_message *message;

    for (size_t i = 0; i < COUNT_OF(places); i++) {
        muster_consumer *consumer = consumer_of(space, places[i]);

        start_afresh();
        send_words(space, places[i], "a b");
        OK(muster_listen(consumer, invoice, NULL));
        send_words(space, places[i], "c");
        assert_string_equal(diary_after(&heard, 3), "a b c");
        FAILS(muster_receive(consumer, &message, 0), MUSTER_EINVAL, "listener");
        close_now(consumer);
    }
    assert_int_equal(depth(ORDERS, "held"), 0);
    assert_queued(ORDERS, "");
    assert_queued(INVOICES, "a b c a b c");
}

TEST(a_busy_listener_holds_one_message_and_then_gets_the_most_urgent)
{
    muster_message *urgent = MESSAGE("urgent");

    start_afresh();
    OK(muster_listen(consumer_of(space, ORDERS), linger, NULL));
    send_words(space, ORDERS, "a");
    EVENTUALLY(running == 1);
    send_words(space, ORDERS, "b c");
    OK(muster_message_set_priority(urgent, 9));
    OK(muster_send(space, ORDERS, urgent));
    assert_int_equal(depth(ORDERS, "held"), 1);
    may_return = true;
    assert_string_equal(diary_after(&heard, 4), "a urgent b c");
}

TEST(a_failure_is_tried_again_after_the_back_off_and_ends_as_a_dead_letter)
{
    const muster_ack_mode modes[] = {MUSTER_AUTO_ACK, MUSTER_CLIENT_ACK, MUSTER_DUPS_OK_ACK,
                                     MUSTER_TRANSACTED};

    CONFIGURE(ORDERS, .tries = 3, .backoff_ms = SHORT_MS);
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        muster_consumer *consumer = consumer_of(context_of(space, modes[i]), ORDERS);
        int64_t start_ms = now_ms();

        start_afresh();
        OK(muster_listen(consumer, invoice, NULL));
        send_words(space, ORDERS, "poison");
        assert_string_equal(next_reason(), "cannot stomach poison");
        assert_true(now_ms() - start_ms >= 3 * SHORT_MS - 2);
        close_now(consumer);
        assert_string_equal(heard.text, "poison poison#2 poison#3");
        assert_drained(consumer_of(space, INVOICES),
                       modes[i] == MUSTER_TRANSACTED ? "" : "poison poison poison");
    }
}

static int run_alone(muster_space *context, muster_message *message, void *arg)
{
    CHECK(++running == 1);
    int status = invoice(context, message, arg);
    running--;
    return status;
}

TEST(the_listeners_of_one_context_run_one_at_a_time)
{
    muster_consumer *consumers[] = {consumer_of(space, ORDERS), consumer_of(space, NEWS),
                                    consumer_of(space, NEWS)};

    start_afresh();
    send_words(space, ORDERS, "a b c d e f g h i j");
    send_words(space, NEWS, "a b c d e f g h i j");
    for (size_t i = 0; i < COUNT_OF(consumers); i++)
        OK(muster_listen(consumers[i], run_alone, NULL));
    EVENTUALLY(heard.count == 30);
}

static int close_own_consumer(muster_space *context, muster_message *message, void *consumer)
{
    muster_consumer_close(consumer);
    return invoice(context, message, NULL);
}

TEST(a_listener_may_close_its_consumer_and_its_message_is_still_acknowledged)
{
    muster_consumer *consumer;

    start_afresh();
    send_words(space, ORDERS, "a b");
    OK(muster_consume(space, ORDERS, NULL, &consumer));
    OK(muster_listen(consumer, close_own_consumer, consumer));
    assert_string_equal(diary_after(&heard, 1), "a");
    EVENTUALLY(depth(ORDERS, "held") == 0 && depth(ORDERS, "consumers") == 0);
    assert_queued(ORDERS, "b");
}

static int invoice_batch(muster_space *context, muster_message *const *messages, size_t count,
                         void *arg)
{
    int status = MUSTER_OK;

    for (size_t i = 0; i < count && !status; i++)
        status = invoice(context, messages[i], arg);
    diary_note(&heard, "|");
    return status;
}

TEST(a_batch_is_handed_over_when_it_is_full_or_its_time_is_up)
{
    const muster_destination places[] = {ORDERS, NEWS};

    for (size_t i = 0; i < COUNT_OF(places); i++) {
        muster_consumer *consumer = consumer_of(space, places[i]);

        start_afresh();
        OK(muster_listen_batch(consumer, 2, HOUR_MS, invoice_batch, NULL));
        send_words(space, places[i], "a b c d");
        assert_string_equal(diary_after(&heard, 6), "a b | c d |");
        close_now(consumer);

        start_afresh();
        consumer = consumer_of(space, places[i]);
        FAILS(muster_listen_batch(consumer, 0, 0, invoice_batch, NULL), MUSTER_EINVAL, "");
        OK(muster_listen_batch(consumer, 9, SHORT_MS, invoice_batch, NULL));
        int64_t start_ms = now_ms();
        send_words(space, places[i], "e");
        assert_string_equal(diary_after(&heard, 2), "e |");
        assert_true(now_ms() - start_ms >= SHORT_MS - 1);
        close_now(consumer);
    }
}

TEST(a_batch_fails_whole)
{
    start_afresh();
    CONFIGURE(ORDERS, .tries = 2, .backoff_ms = MUSTER_NO_BACKOFF);
    send_words(space, ORDERS, "a poison");
    OK(muster_listen_batch(consumer_of(space, ORDERS), 2, HOUR_MS, invoice_batch, NULL));
    assert_string_equal(diary_after(&heard, 6), "a poison | a#2 poison#2 |");
    await_empty(ORDERS);
    assert_queued(DEAD_ORDERS, "a poison");
}

TEST(closing_gives_back_a_batch_that_nobody_has_seen_unmarked)
{
    muster_consumer *consumer = consumer_of(space, ORDERS);

    start_afresh();
    send_words(space, ORDERS, "a b");
    OK(muster_listen_batch(consumer, 3, HOUR_MS, invoice_batch, NULL));
    EVENTUALLY(depth(ORDERS, "held") == 2);
    close_now(consumer);
    assert_string_equal(heard.text, "");
    assert_queued(ORDERS, "a b");
}

TEST(a_pool_runs_so_many_handlers_at_once_and_lets_them_finish)
{
    muster_pool *pool;

    start_afresh();
    send_words(space, ORDERS, "x x x x x");
    FAILS(muster_pool_open(space, ORDERS, NULL, 0, linger, NULL, &pool), MUSTER_EINVAL, "");
    OK(muster_pool_open(space, ORDERS, NULL, 3, linger, NULL, &pool));
    EVENTUALLY(running == 3);
    assert_queued(ORDERS, "x x");
    may_return = true;
    muster_pool_close(pool);
    assert_int_equal(heard.count, running);
    assert_int_equal(depth(INVOICES, "ready"), heard.count);
    assert_int_equal(depth(ORDERS, "ready"), 5 - heard.count);
}

TEST(a_pool_rolls_back_the_handler_that_fails)
{
    muster_pool *pool;

    start_afresh();
    CONFIGURE(ORDERS, .tries = 2, .backoff_ms = 1);
    send_words(space, ORDERS, "x poison x x");
    OK(muster_pool_open(space, ORDERS, NULL, 2, invoice, NULL, &pool));
    assert_string_equal(next_reason(), "cannot stomach poison");
    await_empty(ORDERS);
    muster_pool_close(pool);
    assert_int_equal(heard.count, 5);
    assert_queued(INVOICES, "x x x");
}

TEST(a_pool_on_a_topic_handles_each_message_once)
{
    const muster_consumer_options kinds[] = {
        {.selector = "$1 = 'x'"},
        {.selector = "$1 = 'x'", .name = "s", .durable = true},
        {.selector = "$1 = 'x'", .name = "t", .shared = true},
    };
    muster_consumer *invoices = consumer_of(space, INVOICES);
    muster_pool *pool;

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        start_afresh();
        OK(muster_pool_open(space, NEWS, &kinds[i], 3, invoice, NULL, &pool));
        send_words(space, NEWS, "x dull x x x");
        EVENTUALLY(heard.count >= 4);
        muster_pool_close(pool);
        assert_drained(invoices, "x x x x");
    }
}

TEST(a_pools_durable_subscription_outlasts_it_and_is_a_shared_one)
{
    const muster_consumer_options durable = {.name = "s", .durable = true};
    muster_pool *pool;

    OK(muster_pool_open(space, NEWS, &durable, 2, invoice, NULL, &pool));
    muster_pool_close(pool);
    send_words(space, NEWS, "a");
    FAILS(refusal_of(space, NEWS, durable), MUSTER_EBUSY, "shared");
    assert_drained(CONSUMER(space, NEWS, .name = "s", .durable = true, .shared = true), "a");
}

TEST(a_plain_subscriber_that_keeps_failing_has_missed_the_message)
{
    muster_consumer *consumer = consumer_of(space, NEWS);

    start_afresh();
    OK(muster_listen(consumer, invoice, NULL));
    send_words(space, NEWS, "poison a");
    assert_string_equal(diary_after(&heard, 6), "poison poison#2 poison#3 poison#4 poison#5 a");
    assert_int_equal(muster_consumer_missed(consumer), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH(a_listener_gets_each_message_in_order_and_may_block),
        BOTH(a_busy_listener_holds_one_message_and_then_gets_the_most_urgent),
        BOTH(a_failure_is_tried_again_after_the_back_off_and_ends_as_a_dead_letter),
        BOTH(the_listeners_of_one_context_run_one_at_a_time),
        BOTH(a_listener_may_close_its_consumer_and_its_message_is_still_acknowledged),
        BOTH(a_batch_is_handed_over_when_it_is_full_or_its_time_is_up),
        BOTH(a_batch_fails_whole),
        BOTH(closing_gives_back_a_batch_that_nobody_has_seen_unmarked),
        BOTH(a_pool_runs_so_many_handlers_at_once_and_lets_them_finish),
        BOTH(a_pool_rolls_back_the_handler_that_fails),
        BOTH(a_pool_on_a_topic_handles_each_message_once),
        BOTH(a_pools_durable_subscription_outlasts_it_and_is_a_shared_one),
        BOTH(a_plain_subscriber_that_keeps_failing_has_missed_the_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
