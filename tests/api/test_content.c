/* What a message carries, through a queue and through a topic. */
#include "tests/api/post.h"

static int64_t wall_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool is_same(muster_value a, muster_value b)
{
    if (a.type != b.type)
        return false;
    switch (a.type) {
    case MUSTER_NIL:
        return true;
    case MUSTER_BOOL:
        return a.boolean == b.boolean;
    case MUSTER_INT:
    case MUSTER_UINT:
        return a.uinteger == b.uinteger;
    case MUSTER_FLOAT:
        return a.real == b.real;
    default:
        return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
    }
}

TEST(any_value_is_a_body_or_a_property)
{
    const muster_value values[] = {
        muster_nil(),
        muster_bool(true),
        muster_int(INT64_MIN),
        muster_uint(UINT64_MAX),
        muster_float(2.0),
        muster_str(""),
        muster_str("thé: \"vert\"\n"),
        muster_bytes("\0\xff", 2),
        unpacked("\x82\xa1k\x01\xa1v\x91\xc3"), /* {"k": 1, "v": [true]} */
        unpacked("\x93\x01\xa1s\xc0"),          /* [1, "s", nil] */
        unpacked("\x80"),                       /* {} */
        unpacked("\xd6\xff\x01\x02\x03\x04"),   /* a timestamp */
    };
    const muster_destination places[] = {ORDERS, muster_topic("a.b")};

    for (size_t place = 0; place < COUNT_OF(places); place++) {
        muster_consumer *consumer = consumer_of(space, places[place]);

        for (size_t i = 0; i < COUNT_OF(values); i++) {
            muster_message *message = kept_message(muster_message_new(values[i]));
            OK(muster_message_set(message, "p", values[i]));
            OK(muster_send(space, places[place], message));

            message = next_message(consumer);
            assert_true(is_same(muster_message_body(message), values[i]));
            assert_true(is_same(muster_message_get(message, "p"), values[i]));
            assert_int_equal(muster_message_properties(message).count, 1);
            assert_int_equal(muster_message_text(message) != NULL, values[i].type == MUSTER_STR);
        }
    }
}

TEST(words_make_a_body_and_properties)
{
    muster_consumer *consumer = consumer_of(space, ORDERS);

    OK(muster_sendf(space, "orders", "%s qty=%d JMSType=order JMSCorrelationID=c7", "a=b c", 2));
    muster_message *message = next_message(consumer);
    assert_string_equal(muster_message_text(message), "a=b c");
    assert_true(is_int(muster_message_get(message, "qty"), 2));
    assert_int_equal(muster_message_get(message, "Qty").type, MUSTER_ABSENT);
    assert_int_equal(muster_message_properties(message).count, 1);
    assert_string_equal(muster_message_headers(message)->type, "order");
    assert_string_equal(muster_message_headers(message)->correlation_id, "c7");

    OK(muster_sendf(space, "orders", "qty=3"));
    assert_int_equal(muster_message_body(next_message(consumer)).type, MUSTER_NIL);
    FAILS(muster_sendf(space, "orders", "one two"), MUSTER_EINVAL, "");
    assert_drained(consumer, "");
}

TEST(headers_have_defaults)
{
    int64_t before_ms = wall_ms();

    send_words(space, ORDERS, "tea");
    const muster_headers *got = muster_message_headers(next_message(consumer_of(space, ORDERS)));
    assert_memory_equal(got->id, "ID:", 3);
    assert_in_range(got->timestamp_ms, before_ms, wall_ms());
    assert_int_equal(got->priority, 4);
    assert_int_equal(got->delivery_count, 1);
    assert_false(got->transient || got->redelivered || got->expiration_ms);
    assert_false(got->type || got->correlation_id || got->reply_to.name || got->reason);
}

static void assert_headers_travel(muster_destination to, muster_consumer *consumer,
                                  muster_destination reply_to)
{
    muster_message *message = MESSAGE("tea");

    OK(muster_message_set_type(message, "order.tea"));
    OK(muster_message_set_correlation_id(message, "c:7"));
    OK(muster_message_set_reply_to(message, reply_to));
    OK(muster_message_set_priority(message, 0));
    OK(muster_message_set_ttl(message, HOUR_MS));
    OK(muster_message_set_delay(message, 1));
    muster_message_set_transient(message, true);
    OK(muster_send(space, to, message));

    const muster_headers *sent = muster_message_headers(message);
    const muster_headers *sides[] = {sent, muster_message_headers(next_message(consumer))};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        assert_string_equal(sides[i]->id, sent->id);
        assert_string_equal(sides[i]->type, "order.tea");
        assert_string_equal(sides[i]->correlation_id, "c:7");
        assert_int_equal(sides[i]->reply_to.kind, reply_to.kind);
        assert_string_equal(sides[i]->reply_to.name, reply_to.name);
        assert_int_equal(sides[i]->destination.kind, to.kind);
        assert_string_equal(sides[i]->destination.name, to.name);
        assert_int_equal(sides[i]->priority, 0);
        assert_true(sides[i]->transient);
        assert_int_equal(sides[i]->timestamp_ms, sent->timestamp_ms);
        assert_int_equal(sides[i]->expiration_ms, sent->timestamp_ms + HOUR_MS);
        assert_int_equal(sides[i]->delivery_time_ms, sent->timestamp_ms + 1);
    }
}

TEST(sender_and_receiver_see_the_same_headers)
{
    muster_destination all = muster_topic("a.>"), one = muster_topic("a.b.c");

    assert_headers_travel(ORDERS, consumer_of(space, ORDERS), one);
    assert_headers_travel(one, consumer_of(space, all), muster_queue("topic:odd"));
    assert_headers_travel(one, CONSUMER(space, all, .name = "s", .durable = true), ORDERS);
}

TEST(each_send_gives_a_new_id_and_destination)
{
    muster_consumer *orders = consumer_of(space, ORDERS), *news = consumer_of(space, NEWS);
    muster_message *message = MESSAGE("tea qty=2");

    assert_null(muster_message_headers(message)->id);
    OK(muster_send(space, ORDERS, message));
    OK(muster_send(space, ORDERS, message));
    OK(muster_message_set(message, "qty", muster_int(3)));
    muster_message *first = next_message(orders), *second = next_message(orders);
    assert_string_not_equal(muster_message_headers(first)->id, muster_message_headers(second)->id);

    OK(muster_send(space, NEWS, second));
    muster_message *passed_on = next_message(news);
    assert_int_equal(muster_message_headers(passed_on)->destination.kind, MUSTER_TOPIC);
    assert_string_equal(muster_message_headers(passed_on)->destination.name, "news");
    assert_string_not_equal(muster_message_headers(passed_on)->id,
                            muster_message_headers(message)->id);
    assert_true(is_int(muster_message_get(passed_on, "qty"), 2));
}

static const char *selected(const char *format, ...) MUSTER_FORMAT(1, 2);
static const char *selected(const char *format, ...)
{
    char selector[200];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(selector, sizeof selector, format, arguments);
    va_end(arguments);
    return browsed(space, ORDERS, selector);
}

TEST(selectors_see_the_headers_by_their_jms_names)
{
    muster_message *odd = MESSAGE("odd JMSType=car JMSCorrelationID=c7");

    OK(muster_message_set_priority(odd, 7));
    OK(muster_message_set_ttl(odd, HOUR_MS));
    OK(muster_message_set_reply_to(odd, NEWS));
    muster_message_set_transient(odd, true);
    OK(muster_send(space, ORDERS, odd));
    send_words(space, ORDERS, "plain");

    const muster_headers *sent = muster_message_headers(odd);
    assert_string_equal(selected("JMSMessageID = '%s'", sent->id), "odd");
    assert_string_equal(selected("JMSTimestamp >= %lld", (long long)sent->timestamp_ms),
                        "odd plain");
    assert_string_equal(selected("JMSTimestamp < %lld", (long long)sent->timestamp_ms), "");
    assert_string_equal(selected("JMSPriority > 4"), "odd");
    assert_string_equal(selected("JMSPriority = 4"), "plain");
    assert_string_equal(selected("JMSDeliveryMode = 'NON_PERSISTENT'"), "odd");
    assert_string_equal(selected("JMSDeliveryMode = 'PERSISTENT'"), "plain");
    assert_string_equal(selected("JMSType = 'car' AND JMSCorrelationID = 'c7'"), "odd");
    assert_string_equal(selected("JMSType IS NULL AND JMSCorrelationID IS NULL"), "plain");
    assert_string_equal(selected("JMSExpiration > JMSTimestamp"), "odd");
    assert_string_equal(selected("JMSDeliveryTime IS NULL AND JMSXDeliveryCount IS NULL"),
                        "odd plain");
    assert_string_equal(selected("JMSReplyTo = 'topic:news'"), "odd");
    assert_string_equal(selected("JMSDestination = 'orders' AND $1 LIKE 'p%%'"), "plain");
}

TEST(a_message_is_a_tuple)
{
    muster_consumer *consumer =
        CONSUMER(space, muster_topic("a.*"), .name = "s", .durable = true, .selector = "qty > 1");
    muster_space *queue;
    const muster_template *pattern;
    muster_tuple *tuple;

    OK(muster_publishf(space, "a.b", "tea qty=2"));
    assert_true(muster_consumer_tuples(consumer, &queue, &pattern));
    FAILS(muster_take(queue, &tuple, 0, pattern), MUSTER_EINVAL, "lease");
    OK(muster_lease(queue, &tuple, 0, HOUR_MS, pattern));
    assert_int_equal(muster_tuple_fields(kept(tuple)).count, 3);
    assert_string_equal(muster_tuple_str(tuple, 1), "tea");
    assert_string_equal(muster_tuple_str(tuple, 3), "b");
    assert_true(is_int(muster_tuple_named(tuple, "JMSPriority"), 4));

    const muster_headers *headers = muster_message_headers(kept_message(muster_message_of(tuple)));
    assert_string_equal(headers->destination.name, "a.b");
    OK(muster_finish(queue, headers->lease, NULL));
    assert_int_equal(depth(muster_subscription("s"), "held"), 0);
    assert_drained(consumer, "");
    assert_false(muster_consumer_tuples(consumer_of(space, NEWS), &queue, &pattern));
}

TEST(a_large_message_arrives_whole_and_a_larger_is_refused)
{
    char *bytes = calloc(1, MUSTER_MAX_TUPLE_BYTES);
    muster_value large = muster_bytes(bytes, 3 << 20);
    muster_value larger = muster_bytes(bytes, MUSTER_MAX_TUPLE_BYTES - 20); /* with its headers */

    OK(muster_sendf(space, "orders", "%p", (void *)&large));
    FAILS(muster_sendf(space, "orders", "%p", (void *)&larger), MUSTER_EINVAL, "16");
    assert_int_equal(depth(ORDERS, "ready"), 1);
    assert_true(is_same(muster_message_body(next_message(consumer_of(space, ORDERS))), large));
    free(bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH(any_value_is_a_body_or_a_property),
        BOTH(words_make_a_body_and_properties),
        BOTH(headers_have_defaults),
        BOTH(sender_and_receiver_see_the_same_headers),
        BOTH(each_send_gives_a_new_id_and_destination),
        BOTH(selectors_see_the_headers_by_their_jms_names),
        BOTH(a_message_is_a_tuple),
        ON_NODE(a_large_message_arrives_whole_and_a_larger_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
