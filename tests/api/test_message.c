/* The message type: its body, properties and headers, and how it is read from a tuple. */
#include "tests/api/fixture.h"

/* The names of the properties, in order: "a b ". */
static const char *names_of(const muster_message *message)
{
    static char names[200];
    muster_value properties = muster_message_properties(message), key, value;
    int size = 0;

    names[0] = '\0';
    while (muster_map_next(&properties, &key, &value))
        size +=
            snprintf(names + size, sizeof names - (size_t)size, "%.*s ", (int)key.size, key.data);
    assert_int_equal(properties.size, 0);
    return names;
}

/* Passes a tuple through the space, as a program that knows nothing of messages might write it. */
static muster_message *stored(const muster_tuple *tuple)
{
    muster_tuple *taken;

    OK(muster_write(space, tuple));
    OK(muster_take(space, &taken, 0, TEMPLATE("...")));
    muster_message *message = muster_message_of(taken);
    muster_tuple_free(taken);
    require(message);
    return message;
}

TEST(a_new_message_has_a_body_and_the_default_headers)
{
    muster_message *text = muster_message_new(muster_str("tea")), *empty = muster_messagef(" ");
    const muster_headers *headers = muster_message_headers(text);

    assert_string_equal(muster_message_text(text), "tea");
    assert_int_equal(headers->priority, MUSTER_DEFAULT_PRIORITY);
    assert_false(headers->transient || headers->id || headers->type || headers->reply_to.name ||
                 headers->destination.name || headers->delivery_count || headers->lease);
    assert_int_equal(muster_message_properties(text).type, MUSTER_MAP);
    assert_string_equal(names_of(text), "");
    assert_int_equal(muster_message_body(empty).type, MUSTER_NIL);
    assert_null(muster_message_text(empty));
    muster_message_free(text);
    muster_message_free(empty);
    muster_message_free(NULL);
}

TEST(words_give_the_body_the_properties_and_two_headers)
{
    muster_message *order =
        muster_messagef("qty=%d 17 JMSType=order.tea JMSCorrelationID=%s JMSXGroupID=g", 2, "a b");

    assert_int_equal(muster_message_body(order).integer, 17);
    assert_int_equal(muster_message_get(order, "qty").integer, 2);
    assert_string_equal(names_of(order), "qty JMSXGroupID ");
    assert_string_equal(muster_message_headers(order)->type, "order.tea");
    assert_string_equal(muster_message_headers(order)->correlation_id, "a b");
    assert_int_equal(muster_message_get(order, "JMSType").type, MUSTER_ABSENT);
    muster_message_free(order);

    REFUSED(muster_messagef("tea cake"), "one body");
    REFUSED(muster_messagef("a=1 a=2"), "\"a\" is given twice");
    REFUSED(muster_messagef("JMSPriority=9"), "reserved");
    REFUSED(muster_messagef("JMSType=7"), "must be a string");
    REFUSED(muster_message_new(muster_strn("\xff", 1)), "UTF-8");
}

TEST(a_property_replaces_its_namesake_even_with_its_own_value)
{
    muster_message *message = muster_messagef("tea a=first b=2 c=3");

    OK(muster_message_set(message, "b", muster_str("second")));
    assert_string_equal(names_of(message), "a c b ");
    for (int i = 0; i < 100; i++)
        OK(muster_message_set(message, "a", muster_message_get(message, "a")));
    assert_string_equal(names_of(message), "c b a ");
    assert_text(muster_message_get(message, "a"), "first");
    assert_text(muster_message_get(message, "b"), "second");
    assert_string_equal(muster_message_text(message), "tea");
    muster_message_free(message);
}

TEST(what_is_refused_leaves_the_message_as_it_was)
{
    muster_message *message = muster_messagef("a=1 JMSType=order");
    char long_type[MUSTER_MAX_NAME_BYTES + 2] = "";

    memset(long_type, 't', sizeof long_type - 1);
    OK(muster_message_set_reply_to(message, muster_topic("a.b")));
    FAILS(muster_message_set(message, "a", muster_strn("\xff", 1)), MUSTER_EINVAL, "UTF-8");
    FAILS(muster_message_set(message, NULL, muster_int(1)), MUSTER_EINVAL, "needs a name");
    FAILS(muster_message_set(message, "JMS", muster_int(1)), MUSTER_EINVAL, "reserved");
    FAILS(muster_message_set_type(message, long_type), MUSTER_EINVAL, "255 bytes");
    FAILS(muster_message_set_correlation_id(message, "\xff"), MUSTER_EINVAL, "UTF-8");
    FAILS(muster_message_set_reply_to(message, muster_topic("a.*")), MUSTER_EINVAL, "wildcard");
    FAILS(muster_message_set_reply_to(message, muster_queue("$q")), MUSTER_EINVAL, "start with $");
    FAILS(muster_message_set_reply_to(message, muster_subscription("s")), MUSTER_EINVAL, "a queue");
    FAILS(muster_message_set_priority(message, 10), MUSTER_EINVAL, "priority");
    FAILS(muster_message_set_ttl(message, -1), MUSTER_EINVAL, "lifetime");
    FAILS(muster_message_set_delay(message, -1), MUSTER_EINVAL, "delay");

    const muster_headers *headers = muster_message_headers(message);
    assert_string_equal(names_of(message), "a ");
    assert_int_equal(muster_message_get(message, "a").integer, 1);
    assert_string_equal(headers->type, "order");
    assert_string_equal(headers->reply_to.name, "a.b");
    assert_int_equal(headers->reply_to.kind, MUSTER_TOPIC);
    assert_int_equal(headers->priority, MUSTER_DEFAULT_PRIORITY);
    OK(muster_message_set_type(message, NULL));
    OK(muster_message_set_reply_to(message, muster_queue(NULL)));
    assert_false(headers->type || headers->reply_to.name);
    muster_message_free(message);
}

TEST(a_copy_outlives_its_original_and_changes_alone)
{
    muster_message *original = muster_messagef("tea a=1 b=2 JMSType=order JMSCorrelationID=c");

    OK(muster_message_set_reply_to(original, muster_queue("replies")));
    OK(muster_message_set_priority(original, 8));
    muster_message *copy = muster_message_copy(original);
    OK(muster_message_set(copy, "a", muster_int(3)));
    assert_int_equal(muster_message_get(original, "a").integer, 1);
    muster_message_free(original);

    const muster_headers *headers = muster_message_headers(copy);
    assert_string_equal(muster_message_text(copy), "tea");
    assert_string_equal(names_of(copy), "b a ");
    assert_string_equal(headers->type, "order");
    assert_string_equal(headers->correlation_id, "c");
    assert_string_equal(headers->reply_to.name, "replies");
    assert_int_equal(headers->priority, 8);
    muster_message_free(copy);
}

TEST(a_programs_tuple_brings_how_it_is_to_be_written)
{
    muster_tuple *tuple = TUPLE("tea qty=2");

    OK(muster_tuple_set_priority(tuple, 7));
    OK(muster_tuple_set_ttl(tuple, HOUR_MS));
    OK(muster_tuple_set_delay(tuple, 500));
    muster_tuple_set_transient(tuple, true);
    muster_message *message = muster_message_of(tuple);
    OK(muster_send(space, muster_topic("a.b"), message));

    const muster_headers *headers = muster_message_headers(message);
    assert_int_equal(headers->priority, 7);
    assert_true(headers->transient);
    assert_int_equal(headers->expiration_ms, headers->timestamp_ms + HOUR_MS);
    assert_int_equal(headers->delivery_time_ms, headers->timestamp_ms + 500);
    muster_message_free(message);

    OK(muster_tuple_set_unique(tuple, "key"));
    REFUSED(muster_message_of(tuple), "unique key");
}

TEST(headers_are_found_among_the_properties_in_any_order)
{
    muster_message *message =
        stored(TUPLE("tea prices uk a=1 JMSReplyTo=topic:x.y JMSTimestamp=5 b=2 JMSMessageID=ID:7 "
                     "JMSDeliveryMode=NON_PERSISTENT JMS_own=3 JMSExpiration=9 JMSType=order"));
    const muster_headers *headers = muster_message_headers(message);

    assert_string_equal(muster_message_text(message), "tea");
    assert_string_equal(names_of(message), "a b JMS_own ");
    assert_int_equal(headers->destination.kind, MUSTER_TOPIC);
    assert_string_equal(headers->destination.name, "prices.uk");
    assert_int_equal(headers->reply_to.kind, MUSTER_TOPIC);
    assert_string_equal(headers->reply_to.name, "x.y");
    assert_string_equal(headers->id, "ID:7");
    assert_string_equal(headers->type, "order");
    assert_true(headers->transient);
    assert_int_equal(headers->timestamp_ms, 5);
    assert_int_equal(headers->expiration_ms, 9);
    assert_int_equal(headers->delivery_count, 1);
    muster_message_free(message);
}

TEST(headers_that_are_missing_or_of_the_wrong_type_are_not_set)
{
    muster_message *odd = stored(TUPLE("tea 5 JMSMessageID=7 JMSTimestamp=now JMSReplyTo=queue "
                                       "JMSExpiration=-1 JMSType=null JMSUnknown=1 a=1"));
    muster_message *bare = stored(kept(muster_tuple_new()));
    const muster_headers *headers = muster_message_headers(odd);

    assert_false(headers->id || headers->timestamp_ms || headers->expiration_ms || headers->type ||
                 headers->reply_to.name || headers->destination.name);
    assert_string_equal(names_of(odd), "a ");
    assert_int_equal(muster_message_body(bare).type, MUSTER_NIL);
    assert_string_equal(names_of(bare), "");
    muster_message_free(odd);
    muster_message_free(bare);
}

TEST(a_leased_tuple_brings_its_lease_and_its_attempts)
{
    muster_tuple *job;

    write_jobs(space, 1, 1);
    OK(muster_release(
        space, muster_tuple_lease(lease_job(space, (muster_fetch){.lease_ms = HOUR_MS})), 0, NULL));
    OK(muster_lease(space, &job, 0, HOUR_MS, jobs));
    muster_message *message = muster_message_of(kept(job));

    assert_string_equal(muster_message_headers(message)->lease, muster_tuple_lease(job));
    assert_int_equal(muster_message_headers(message)->delivery_count, 2);
    assert_true(muster_message_headers(message)->redelivered);
    muster_message_free(message);
}

TEST(each_send_gives_the_next_id_and_may_name_the_last_destination)
{
    muster_message *message = muster_messagef("tea");
    const muster_headers *headers = muster_message_headers(message);
    muster_space *named;
    char wanted[100];

    OK(muster_open(&named, "memory:", &(muster_options){.client_id = "ann"}));
    OK(muster_send(named, muster_topic("a.b"), message));
    assert_memory_equal(headers->id, "ID:ann:", strlen("ID:ann:"));
    int prefix = (int)(strrchr(headers->id, '-') - headers->id);
    for (int i = 2; i <= 1001; i++) {
        snprintf(wanted, sizeof wanted, "%.*s-%d", prefix, headers->id, i);
        OK(muster_send(named, headers->destination, message));
        assert_string_equal(headers->id, wanted);
    }
    assert_string_equal(headers->destination.name, "a.b");
    muster_message_free(message);
    muster_close(named);
    FAILS(muster_open(&named, "memory:", &(muster_options){.client_id = "a:b"}), MUSTER_EINVAL,
          "colon");
}

static void keep_changed_copy(muster_message *borrowed, void *copy)
{
    CHECK(strcmp(muster_message_text(borrowed), "tea") == 0);
    OK(muster_message_set_priority(borrowed, 8));
    OK(muster_message_set(borrowed, "a", muster_int(3)));
    *(muster_message * _Atomic *)copy = muster_message_copy(borrowed);
}

TEST(a_borrowed_message_can_be_changed_and_copied)
{
    muster_message *_Atomic copy = NULL;
    muster_consumer_options options = {.notify = keep_changed_copy, .arg = (void *)&copy};
    muster_consumer *consumer;

    OK(muster_consume(space, muster_topic("a.*"), &options, &consumer));
    OK(muster_publishf(space, "a.b", "tea a=1 b=2 JMSType=order"));
    EVENTUALLY(atomic_load(&copy));
    muster_consumer_close(consumer);
    assert_string_equal(muster_message_text(copy), "tea");
    assert_string_equal(names_of(copy), "b a ");
    assert_string_equal(muster_message_headers(copy)->type, "order");
    assert_string_equal(muster_message_headers(copy)->destination.name, "a.b");
    assert_int_equal(muster_message_headers(copy)->priority, 8);
    muster_message_free(copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NOWHERE(a_new_message_has_a_body_and_the_default_headers),
        NOWHERE(words_give_the_body_the_properties_and_two_headers),
        NOWHERE(a_property_replaces_its_namesake_even_with_its_own_value),
        NOWHERE(what_is_refused_leaves_the_message_as_it_was),
        NOWHERE(a_copy_outlives_its_original_and_changes_alone),
        AT(headers_are_found_among_the_properties_in_any_order, "memory:"),
        AT(headers_that_are_missing_or_of_the_wrong_type_are_not_set, "memory:"),
        AT(a_leased_tuple_brings_its_lease_and_its_attempts, "memory:"),
        AT(a_programs_tuple_brings_how_it_is_to_be_written, "memory:"),
        NOWHERE(each_send_gives_the_next_id_and_may_name_the_last_destination),
        AT(a_borrowed_message_can_be_changed_and_copied, "memory:"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
