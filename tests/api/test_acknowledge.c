/* Acknowledging, recovering and transacting, while no process dies. */
#include "tests/api/post.h"
#include "tests/api/proxy.h"

TEST(automatic_acknowledgement_is_done_when_the_receive_returns)
{
    muster_space *context = context_of(space, MUSTER_AUTO_ACK);
    muster_consumer *consumer = consumer_of(context, ORDERS);

    send_words(space, ORDERS, "a b");
    assert_string_equal(received(consumer, 1), "a");
    assert_int_equal(depth(ORDERS, "held"), 0);
    OK(muster_acknowledge(context));
    muster_recover(context);
    assert_drained(consumer, "b");
}

TEST(duplicates_ok_acknowledges_at_the_next_receive_and_on_closing)
{
    muster_space *context = context_of(space, MUSTER_DUPS_OK_ACK);
    muster_consumer *consumer = consumer_of(context, ORDERS);

    send_words(space, ORDERS, "a b c");
    assert_string_equal(received(consumer, 2), "a b");
    assert_int_equal(depth(ORDERS, "held"), 1);
    close_now(consumer);
    close_now(context);
    assert_int_equal(depth(ORDERS, "held"), 0);
    assert_queued(ORDERS, "c");
}

TEST(acknowledging_covers_all_that_one_context_has_received)
{
    muster_space *mine = context_of(space, MUSTER_CLIENT_ACK);
    muster_space *theirs = context_of(space, MUSTER_CLIENT_ACK);
    muster_consumer *orders = consumer_of(mine, ORDERS), *news = consumer_of(mine, NEWS);

    send_words(space, ORDERS, "a b c d");
    send_words(space, NEWS, "x y");
    assert_string_equal(received(consumer_of(theirs, ORDERS), 1), "a");
    assert_string_equal(received(orders, 2), "b c");
    assert_string_equal(received(news, 1), "x");
    OK(muster_acknowledge(mine));
    OK(muster_acknowledge(mine));
    muster_recover(mine);
    muster_recover(theirs);
    assert_drained(orders, "a#2 d");
    assert_drained(news, "y");
}

TEST(recovering_delivers_again_in_order_and_counts)
{
    muster_space *context = context_of(space, MUSTER_CLIENT_ACK);
    const muster_destination places[] = {ORDERS, NEWS};

    for (size_t i = 0; i < COUNT_OF(places); i++) {
        muster_consumer *consumer = consumer_of(context, places[i]);

        send_words(space, places[i], "a b c");
        assert_string_equal(received(consumer, 2), "a b");
        muster_recover(context);
        assert_string_equal(received(consumer, 1), "a#2");
        muster_recover(context);
        assert_drained(consumer, "a#3 b#2 c");
        OK(muster_acknowledge(context));
        muster_recover(context);
        assert_drained(consumer, "");
    }
}

TEST(what_a_closed_consumer_received_is_still_its_contexts)
{
    muster_space *context = context_of(space, MUSTER_CLIENT_ACK);
    muster_consumer *consumer = consumer_of(context, ORDERS);

    send_words(space, ORDERS, "a b c");
    assert_string_equal(received(consumer, 1), "a");
    close_now(consumer);
    OK(muster_acknowledge(context));

    consumer = consumer_of(context, ORDERS);
    assert_string_equal(received(consumer, 1), "b");
    close_now(consumer);
    assert_queued(ORDERS, "c");
    close_now(context);
    assert_queued(ORDERS, "b#2 c");
}

TEST(closing_the_connection_gives_back_at_once)
{
    const muster_ack_mode modes[] = {MUSTER_CLIENT_ACK, MUSTER_TRANSACTED};
    const char *before[] = {"a", "a#2"}, *after[] = {"a#2 b", "a#3 b"};

    send_words(space, ORDERS, "a b");
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        muster_space *connection = connection_as(NULL), *context = context_of(connection, modes[i]);
        muster_consumer *consumer = consumer_of(context, ORDERS);

        assert_string_equal(received(consumer, 1), before[i]);
        close_now(connection);
        close_now(context);
        close_now(consumer);
        assert_queued(ORDERS, after[i]);
    }
}

TEST(if_one_message_was_given_back_none_is_acknowledged)
{
    muster_space *context = context_of(space, MUSTER_CLIENT_ACK);
    muster_consumer *consumer = consumer_of(context, ORDERS);

    send_words(space, ORDERS, "a b");
    assert_string_equal(received(consumer, 1), "a");
    OK(muster_release(space, muster_message_headers(next_message(consumer))->lease, 0, NULL));
    FAILS(muster_acknowledge(context), MUSTER_ELEASE, "");
    assert_drained(consumer, "a#2 b#2");
    OK(muster_acknowledge(context));
}

TEST(a_transaction_spans_queues_topics_and_tuples)
{
    muster_space *transaction = context_of(space, MUSTER_TRANSACTED);
    muster_consumer *orders = consumer_of(transaction, ORDERS);
    muster_consumer *prices =
        CONSUMER(transaction, muster_topic("prices"), .name = "s", .durable = true);
    muster_consumer *news = consumer_of(space, NEWS);

    send_words(space, ORDERS, "a b");
    send_words(space, muster_topic("prices"), "p");
    write_jobs(space, 1, 1);
    for (int commits = 0; commits <= 1; commits++) {
        assert_string_equal(received(orders, 1), commits ? "a#2" : "a");
        assert_string_equal(received(prices, 1), commits ? "p#2" : "p");
        assert_int_equal(take_job(transaction), 1);
        send_words(transaction, INVOICES, "i j");
        send_words(transaction, NEWS, "n");
        write_jobs(transaction, 2, 2);

        assert_string_equal(browsed(transaction, INVOICES, NULL), "");
        assert_drained(news, "");
        assert_jobs(space, "");
        if (commits)
            OK(muster_commit(transaction));
        else
            muster_rollback(transaction);
    }
    muster_rollback(transaction);
    assert_queued(ORDERS, "b");
    assert_queued(muster_subscription("s"), "");
    assert_queued(INVOICES, "i j");
    assert_drained(news, "n");
    assert_jobs(space, "2");
}

TEST(a_handle_from_begin_is_transacted_and_closing_it_rolls_back)
{
    muster_space *transaction;

    OK(muster_begin(space, &transaction));
    muster_consumer *consumer = consumer_of(transaction, ORDERS);
    send_words(space, ORDERS, "a");
    assert_string_equal(received(consumer, 1), "a");
    send_words(transaction, ORDERS, "b");
    close_now(consumer);
    muster_close(transaction);
    assert_queued(ORDERS, "a#2");
}

TEST(a_commit_into_a_full_queue_rolls_back_whole)
{
    muster_space *transaction = context_of(space, MUSTER_TRANSACTED);
    muster_consumer *orders = consumer_of(transaction, ORDERS), *news = consumer_of(space, NEWS);

    CONFIGURE(INVOICES, .max_size = 1);
    send_words(space, ORDERS, "a");
    assert_string_equal(received(orders, 1), "a");
    send_words(transaction, NEWS, "n");
    send_words(transaction, INVOICES, "i j");
    FAILS(muster_commit(transaction), MUSTER_ELIMIT, "invoices");
    assert_drained(news, "");
    assert_queued(INVOICES, "");
    assert_string_equal(received(orders, 1), "a#2");
    OK(muster_commit(transaction));
    assert_int_equal(depth(ORDERS, "held") + depth(ORDERS, "ready"), 0);
}

TEST(a_transaction_may_refill_the_place_that_it_frees)
{
    muster_space *transaction = context_of(space, MUSTER_TRANSACTED);

    CONFIGURE(ORDERS, .max_size = 1);
    send_words(space, ORDERS, "a");
    assert_string_equal(received(consumer_of(transaction, ORDERS), 1), "a");
    send_words(transaction, ORDERS, "b");
    OK(muster_commit(transaction));
    assert_queued(ORDERS, "b");
}

TEST(acknowledging_does_not_commit)
{
    muster_space *transaction = context_of(space, MUSTER_TRANSACTED);

    send_words(space, ORDERS, "a");
    assert_string_equal(received(consumer_of(transaction, ORDERS), 1), "a");
    OK(muster_acknowledge(transaction));
    muster_rollback(transaction);
    assert_queued(ORDERS, "a#2");
    FAILS(muster_commit(context_of(space, MUSTER_CLIENT_ACK)), MUSTER_EINVAL, "transaction");
}

TEST(a_consumer_that_is_cut_off_loses_its_messages_and_a_slow_one_does_not)
{
    struct proxy proxy;
    muster_space *far;

    proxy_start(&proxy);
    OK(muster_open(&far, proxy.url, NULL));
    muster_space *client = context_of(far, MUSTER_CLIENT_ACK);
    muster_space *transaction = context_of(far, MUSTER_TRANSACTED);
    muster_consumer *consumer = consumer_of(transaction, ORDERS);
    muster_close(far);
    muster_space *slow = context_of(space, MUSTER_CLIENT_ACK);
    send_words(space, ORDERS, "first a b");
    assert_string_equal(received(consumer_of(slow, ORDERS), 1), "first");
    assert_string_equal(received(consumer_of(client, ORDERS), 1), "a");
    assert_string_equal(received(consumer, 1), "b");
    send_words(transaction, INVOICES, "i");

    proxy.refuses = true;
    proxy_cut(&proxy);
    assert_string_equal(received(consumer_of(space, ORDERS), 2), "a#2 b#2");
    OK(muster_acknowledge(slow));
    proxy.refuses = false;
    FAILS(muster_acknowledge(client), MUSTER_ELEASE, "");
    FAILS(muster_commit(transaction), MUSTER_EROLLBACK, "");
    assert_queued(INVOICES, "");

    send_words(space, ORDERS, "c");
    assert_string_equal(received(consumer, 1), "c");
    OK(muster_commit(transaction));
    close_now(client);
    close_now(transaction);
    proxy_stop(&proxy);
}

TEST(a_send_whose_answer_is_lost_is_delivered_once)
{
    muster_consumer *consumers[] = {consumer_of(space, ORDERS), consumer_of(space, NEWS)};
    const muster_destination places[] = {ORDERS, NEWS};
    muster_message *message = MESSAGE("a");
    struct proxy proxy;
    muster_space *far;

    proxy_start(&proxy);
    OK(muster_open(&far, proxy.url, NULL));
    for (size_t i = 0; i < 2 * COUNT_OF(places); i++) {
        muster_future *sent;

        muster_message_set_transient(message, i % 2);
        proxy.drops_replies = true;
        OK(muster_send_async(far, places[i / 2], &message, 1, &sent));
        assert_string_equal(received(consumers[i / 2], 1), "a");
        proxy_cut(&proxy);
        OK(outcome(sent));
        assert_drained(consumers[i / 2], "");
    }
    muster_close(far);
    proxy_stop(&proxy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH(automatic_acknowledgement_is_done_when_the_receive_returns),
        BOTH(duplicates_ok_acknowledges_at_the_next_receive_and_on_closing),
        BOTH(acknowledging_covers_all_that_one_context_has_received),
        BOTH(recovering_delivers_again_in_order_and_counts),
        BOTH(what_a_closed_consumer_received_is_still_its_contexts),
        ON_NODE(closing_the_connection_gives_back_at_once),
        BOTH(if_one_message_was_given_back_none_is_acknowledged),
        BOTH(a_transaction_spans_queues_topics_and_tuples),
        BOTH(a_handle_from_begin_is_transacted_and_closing_it_rolls_back),
        BOTH(a_commit_into_a_full_queue_rolls_back_whole),
        BOTH(a_transaction_may_refill_the_place_that_it_frees),
        BOTH(acknowledging_does_not_commit),
        ON_NODE(a_consumer_that_is_cut_off_loses_its_messages_and_a_slow_one_does_not),
        ON_NODE(a_send_whose_answer_is_lost_is_delivered_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
