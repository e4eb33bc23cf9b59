/* Subscriptions with names: durable, shared, or both. */
#include "tests/api/post.h"

#define AUDIT muster_subscription("audit")

static const muster_consumer_options durable = {.name = "audit", .durable = true};
static const muster_consumer_options shared = {.name = "audit", .shared = true};
static const muster_consumer_options both = {.name = "audit", .durable = true, .shared = true};

TEST(a_durable_subscription_keeps_messages_until_it_is_deleted)
{
    send_words(space, NEWS, "before");
    close_now(consumer_with(space, NEWS, durable));
    send_words(space, NEWS, "a b");
    site_restart();
    send_words(space, NEWS, "c");
    assert_queued(AUDIT, "a b c");

    muster_consumer *consumer = consumer_with(space, NEWS, durable);
    assert_string_equal(received(consumer, 2), "a b");
    FAILS(muster_unsubscribe(space, "audit"), MUSTER_EBUSY, "audit");
    close_now(consumer);
    OK(muster_unsubscribe(space, "audit"));
    FAILS(muster_unsubscribe(space, "audit"), MUSTER_ENOTFOUND, "audit");

    site_restart();
    send_words(space, NEWS, "after");
    assert_drained(consumer_with(space, NEWS, durable), "");
}

TEST(one_that_is_not_shared_has_one_consumer)
{
    muster_consumer *consumer = consumer_with(space, NEWS, durable);

    FAILS(refusal_of(space, NEWS, durable), MUSTER_EBUSY, "audit");
    FAILS(refusal_of(space, NEWS, both), MUSTER_EBUSY, "audit");
    send_words(space, NEWS, "a");
    assert_drained(consumer, "a");
}

TEST(changing_a_subscription_replaces_it_unless_it_is_in_use)
{
    muster_consumer_options narrower = both;
    muster_consumer *consumer = consumer_with(space, NEWS, both);

    narrower.selector = "$1 <> 'dull'";
    send_words(space, NEWS, "old");
    FAILS(refusal_of(space, NEWS, narrower), MUSTER_EBUSY, "audit");
    FAILS(refusal_of(space, muster_topic("sport"), both), MUSTER_EBUSY, "audit");
    close_now(consumer);
    FAILS(REFUSAL(space, NEWS, .name = "audit", .durable = true, .shared = true, .selector = "("),
          MUSTER_EINVAL, "column");
    assert_queued(AUDIT, "old");

    consumer = consumer_with(space, NEWS, narrower);
    send_words(space, NEWS, "dull new");
    assert_drained(consumer, "new");
    assert_int_equal(muster_consumer_missed(consumer), 1);
    assert_queued(muster_queue("DLQ.audit"), "old");
}

TEST(consumers_of_a_shared_subscription_divide_its_messages)
{
    const muster_consumer_options kinds[] = {shared, both};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        muster_space *client = context_of(connection_as(NULL), MUSTER_CLIENT_ACK);
        muster_consumer *first = consumer_with(space, NEWS, kinds[i]);
        muster_consumer *second = consumer_with(client, NEWS, kinds[i]);

        send_words(space, NEWS, "a b c d");
        assert_string_equal(received(first, 1), "a");
        assert_string_equal(received(second, 1), "b");
        assert_string_equal(received(first, 1), "c");
        close_now(second);
        close_now(client);
        EVENTUALLY(depth(AUDIT, "held") == 0);
        assert_string_equal(received(first, 1), "b#2");

        close_now(first);
        send_words(space, NEWS, "e");
        first = consumer_with(space, NEWS, kinds[i]);
        assert_drained(first, kinds[i].durable ? "d e" : "");
        close_now(first);
    }
}

TEST(a_shared_subscription_and_a_durable_one_may_have_one_name)
{
    muster_consumer *first = consumer_with(space, NEWS, shared);
    muster_consumer *second = consumer_with(space, NEWS, durable);

    send_words(space, NEWS, "a");
    assert_drained(first, "a");
    assert_drained(second, "a");
}

TEST(a_client_id_scopes_the_names)
{
    muster_space *east = connection_as("east"), *west = connection_as("west");

    close_now(consumer_with(east, NEWS, durable));
    close_now(consumer_with(west, NEWS, durable));
    send_words(space, NEWS, "a");
    FAILS(muster_unsubscribe(space, "audit"), MUSTER_ENOTFOUND, "");
    assert_queued(muster_subscription("east:audit"), "a");
    assert_string_equal(browsed(east, AUDIT, NULL), "a");
    OK(muster_unsubscribe(east, "audit"));
    assert_null(listed(space, "subscription", "east:audit"));
    assert_drained(consumer_with(connection_as("west"), NEWS, durable), "a");
}

TEST(a_full_subscription_refuses_only_what_it_wants_and_then_nobody_gets_it)
{
    muster_consumer *plain = consumer_of(space, NEWS);
    muster_consumer *roomy = CONSUMER(space, NEWS, .name = "roomy", .durable = true);
    muster_consumer *full =
        CONSUMER(space, NEWS, .name = "audit", .durable = true, .selector = "$1 <> 'dull'");

    CONFIGURE(AUDIT, .max_size = 1);
    send_words(space, NEWS, "a dull");
    FAILS(muster_publishf(space, "news", "b"), MUSTER_ELIMIT, "audit");
    assert_drained(full, "a");
    send_words(space, NEWS, "c");
    assert_drained(plain, "a dull c");
    assert_drained(roomy, "a dull c");
}

TEST(a_message_kept_for_many_is_stored_once)
{
    enum {
        SUBSCRIPTIONS = 40,
        SIZE = 4 << 20,
    };
    static char bytes[SIZE];
    muster_value body = muster_bytes(memset(bytes, 'x', SIZE), SIZE);
    char name[10];

    for (int i = 0; i < SUBSCRIPTIONS; i++) {
        snprintf(name, sizeof name, "s%d", i);
        close_now(CONSUMER(space, NEWS, .name = name, .durable = true));
    }
    int64_t memory = figure(space, "memory_bytes"), disk = figure(space, "disk_bytes");
    OK(muster_publishf(space, "news", "%p", (void *)&body));
    for (int restarted = 0; restarted <= 1; restarted++) {
        assert_in_range(figure(space, "memory_bytes") - memory, SIZE / 2, 2 * SIZE);
        /* The log reserves its room ahead, in large pieces. */
        assert_true(figure(space, "disk_bytes") - disk < SUBSCRIPTIONS / 4 * SIZE);
        site_restart();
    }

    for (int i = 0; i < SUBSCRIPTIONS - 1; i++) {
        snprintf(name, sizeof name, "s%d", i);
        OK(muster_unsubscribe(space, name));
    }
    snprintf(name, sizeof name, "s%d", SUBSCRIPTIONS - 1);
    muster_message *last = next_message(CONSUMER(space, NEWS, .name = name, .durable = true));
    assert_int_equal(muster_message_body(last).size, SIZE);
    assert_memory_equal(muster_message_body(last).data, bytes, SIZE);
    EVENTUALLY(figure(space, "memory_bytes") - memory < SIZE / 2);
}

TEST(one_that_is_not_durable_stays_until_what_it_delivered_is_acknowledged)
{
    muster_space *transaction = context_of(space, MUSTER_TRANSACTED);
    const muster_consumer_options kinds[] = {shared, {0}};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        muster_consumer *consumer = consumer_with(transaction, NEWS, kinds[i]);

        send_words(space, NEWS, "a b");
        assert_string_equal(received(consumer, 1), "a");
        close_now(consumer);
        OK(muster_commit(transaction));
        assert_null(listed(space, "subscription", "audit"));
        assert_int_equal(figure(space, "tuples"), 0);
    }
}

TEST(a_durable_one_is_not_deleted_under_a_message_that_awaits_its_acknowledgement)
{
    muster_space *client = context_of(space, MUSTER_CLIENT_ACK);
    muster_consumer *consumer = consumer_with(client, NEWS, durable);

    send_words(space, NEWS, "a");
    assert_string_equal(received(consumer, 1), "a");
    close_now(consumer);
    FAILS(muster_unsubscribe(space, "audit"), MUSTER_EBUSY, "audit");
    OK(muster_acknowledge(client));
    OK(muster_unsubscribe(space, "audit"));
}

TEST(one_that_is_not_shared_can_be_reopened_before_acknowledging)
{
    muster_space *client = context_of(space, MUSTER_CLIENT_ACK);
    muster_consumer *consumer = consumer_with(client, NEWS, durable);

    send_words(space, NEWS, "a b");
    assert_string_equal(received(consumer, 1), "a");
    close_now(consumer);
    assert_drained(consumer_with(client, NEWS, durable), "b");
    OK(muster_acknowledge(client));
    assert_int_equal(depth(AUDIT, "held"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DURABLE(a_durable_subscription_keeps_messages_until_it_is_deleted),
        BOTH(one_that_is_not_shared_has_one_consumer),
        BOTH(changing_a_subscription_replaces_it_unless_it_is_in_use),
        ON_NODE(consumers_of_a_shared_subscription_divide_its_messages),
        BOTH(a_shared_subscription_and_a_durable_one_may_have_one_name),
        ON_NODE(a_client_id_scopes_the_names),
        BOTH(a_full_subscription_refuses_only_what_it_wants_and_then_nobody_gets_it),
        ON_NODE(a_message_kept_for_many_is_stored_once),
        BOTH(one_that_is_not_durable_stays_until_what_it_delivered_is_acknowledged),
        BOTH(a_durable_one_is_not_deleted_under_a_message_that_awaits_its_acknowledgement),
        BOTH(one_that_is_not_shared_can_be_reopened_before_acknowledging),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
