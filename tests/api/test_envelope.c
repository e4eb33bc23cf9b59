/* Envelopes, with the test as the network and the clock. */
#include "base/random.h"
#include "groups/group.h"
#include "runtime/io/envelope.h"
#include "runtime/io/udp.h"
#include "tests/support/test.h"

struct datagram {
    size_t size;
    char bytes[UDP_DATAGRAM_BYTES];
};

struct end {
    struct envelope envelope;
    struct place place;
    size_t delivered, reply_count;
    struct datagram latest, replies[4];
};

static const struct secret secret = {{1, 2, 3}};
static int64_t clock_ns;

/* Each step takes long enough for a challenge to be repeated. */
static int64_t tick(void)
{
    return clock_ns += 20 * 1000 * 1000;
}

static void deliver(void *arg, const struct place *from, struct slice contents)
{
    struct end *end = arg;

    (void)from;
    end->delivered++;
    end->latest.size = slice_copy(end->latest.bytes, contents).size;
}

static void reply(void *arg, const struct place *to, struct slice datagram)
{
    struct end *end = arg;
    struct datagram *kept = &end->replies[end->reply_count++ % COUNT_OF(end->replies)];

    (void)to;
    kept->size = slice_copy(kept->bytes, datagram).size;
}

static void start_in(struct end *end, unsigned port, const char *group)
{
    struct envelope_options options = {slice_of(group), &secret, &end->place, deliver, reply, end};

    *end = (struct end){.place = ip_loopback(port)};
    require(envelope_init(&end->envelope, &options, tick()));
    tick(); /* what is sent within a trip's time of a start cannot be shown to be fresh */
}

static void start(struct end *end, unsigned port)
{
    start_in(end, port, "g");
}

static struct datagram wrap(struct end *end, struct slice contents)
{
    struct datagram datagram;

    datagram.size = envelope_wrap(&end->envelope, contents, datagram.bytes, tick());
    return datagram;
}

static void carry(struct end *to, struct place from, struct datagram datagram)
{
    envelope_open(&to->envelope, &from, (struct slice){datagram.bytes, datagram.size}, tick());
}

/* Carries replies back and forth until there are none. `b` sees `a` at `via`. */
static void converse(struct end *a, struct end *b, struct place via)
{
    for (int round = 0; a->reply_count + b->reply_count > 0; round++) {
        require(round < 4);
        for (size_t i = 0; i < MIN(b->reply_count, COUNT_OF(b->replies)); i++)
            carry(a, b->place, b->replies[i]);
        b->reply_count = 0;
        for (size_t i = 0; i < MIN(a->reply_count, COUNT_OF(a->replies)); i++)
            carry(b, via, a->replies[i]);
        a->reply_count = 0;
    }
}

static struct datagram tell(struct end *from, struct end *to)
{
    struct datagram datagram = wrap(from, slice_of("hello"));

    carry(to, from->place, datagram);
    converse(from, to, from->place);
    return datagram;
}

static struct end a, b;

static int start_both(void **state)
{
    (void)state;
    start(&a, 1);
    start(&b, 2);
    return 0;
}

static int stop_both(void **state)
{
    (void)state;
    envelope_free(&a.envelope);
    envelope_free(&b.envelope);
    return 0;
}

TEST(the_first_datagram_is_held_until_the_echo_and_trust_is_then_mutual)
{
    carry(&b, a.place, wrap(&a, slice_of("first")));
    assert_int_equal(b.delivered, 0);
    converse(&a, &b, a.place);
    assert_int_equal(b.delivered, 1);
    assert_memory_equal(b.latest.bytes, "first", 5);
    carry(&a, b.place, wrap(&b, slice_of("answer")));
    assert_int_equal(a.delivered, 1);
}

TEST(every_size_comes_back_without_its_padding)
{
    char bytes[GROUP_DATAGRAM_BYTES];

    memset(bytes, 'x', sizeof bytes);
    tell(&a, &b);
    for (size_t size = 0; size <= sizeof bytes; size++) {
        struct datagram datagram = wrap(&a, (struct slice){bytes, size});
        assert_true(datagram.size <= sizeof bytes + 48);
        carry(&b, a.place, datagram);
        require(b.latest.size == size && memcmp(b.latest.bytes, bytes, size) == 0);
    }
}

TEST(any_changed_bit_or_length_is_refused_and_spoils_nothing)
{
    tell(&a, &b);
    struct datagram whole = wrap(&a, slice_of("pay 10"));

    for (size_t bit = 0; bit < 8 * whole.size; bit++) {
        struct datagram changed = whole, cut = whole;
        changed.bytes[bit / 8] = (char)(changed.bytes[bit / 8] ^ 1 << bit % 8);
        cut.size = bit / 8;
        carry(&b, a.place, changed);
        carry(&b, a.place, cut);
    }
    assert_int_equal(b.delivered, 1);
    assert_int_equal(b.envelope.senders.stranger_count, 0);
    carry(&b, a.place, whole);
    assert_int_equal(b.delivered, 2);
}

TEST(a_restarted_receiver_refuses_a_recording_though_its_sender_lives)
{
    struct datagram recorded = tell(&a, &b);

    envelope_free(&b.envelope);
    start(&b, 2);
    carry(&b, a.place, recorded);
    converse(&a, &b, a.place);
    assert_int_equal(b.envelope.senders.trusted_count, 1);
    carry(&b, a.place, recorded);
    assert_int_equal(b.delivered, 0);
    tell(&a, &b);
    assert_int_equal(b.delivered, 1);
}

TEST(a_relay_at_another_address_is_never_trusted)
{
    struct place relay = ip_loopback(3);

    carry(&b, relay, wrap(&a, slice_of("hello")));
    converse(&a, &b, relay);
    assert_int_equal(b.delivered, 0);
    tell(&a, &b);
    carry(&b, relay, wrap(&a, slice_of("hello")));
    assert_int_equal(b.delivered, 1);
}

TEST(a_datagram_is_good_for_one_group_and_not_for_its_own_sender)
{
    struct end other;

    start_in(&other, 3, "other");
    other.envelope.tag = b.envelope.tag;
    tell(&other, &b);
    envelope_free(&other.envelope);
    carry(&b, a.place, wrap(&b, slice_of("hello")));
    assert_int_equal(b.delivered + b.envelope.senders.stranger_count, 0);
}

TEST(a_sender_takes_a_new_key_before_its_count_would_recur)
{
    tell(&a, &b);
    a.envelope.count = UINT32_MAX - 2;
    for (int i = 0; i < 5; i++)
        tell(&a, &b);
    assert_int_equal(b.delivered, 6);
    assert_int_equal(b.envelope.senders.trusted_count, 2);
}

TEST(tables_are_bounded_and_a_forgotten_sender_cannot_be_replayed)
{
    struct datagram recorded = tell(&a, &b);
    struct end passer;

    for (unsigned i = 0; i < 2 * SENDERS_MAX_STRANGERS; i++) {
        start(&passer, 3);
        carry(&b, passer.place, wrap(&passer, slice_of("hello")));
        envelope_free(&passer.envelope);
    }
    b.reply_count = 0;
    assert_int_equal(b.envelope.senders.by_start.count, 1 + SENDERS_MAX_STRANGERS);
    for (unsigned i = 0; i < SENDERS_MAX_TRUSTED; i++) {
        start(&passer, 3);
        tell(&passer, &b);
        envelope_free(&passer.envelope);
    }
    assert_int_equal(b.envelope.senders.trusted_count, SENDERS_MAX_TRUSTED);
    assert_null(senders_find(&b.envelope.senders, &a.envelope.start, &a.place));

    b.delivered = 0;
    carry(&b, a.place, recorded);
    tell(&a, &b);
    assert_int_equal(b.delivered, 1);
}

TEST(the_window_accepts_each_count_once_however_they_are_shuffled)
{
    static bool had[1 << 22];
    struct sender sender = {.trusted = true, .floor = 100, .highest = 100};
    uint64_t random = 1;
    uint32_t top = 100;

    while (top < COUNT_OF(had) - 3 * SENDER_WINDOW) {
        uint32_t ahead = random_below(&random, 5000) ? 4 : 3 * SENDER_WINDOW;
        uint32_t behind = (uint32_t)random_below(&random, MIN(top, 2 * SENDER_WINDOW));
        uint32_t count =
            random_below(&random, 2) ? top + (uint32_t)random_below(&random, ahead) : top - behind;
        bool fresh = !had[count] && count >= 100, accepted = sender_accept(&sender, count);

        require(count + SENDER_WINDOW - 64 >= top ? accepted == fresh : fresh || !accepted);
        had[count] |= accepted;
        top = MAX(top, count);
    }
}

#define BOTH(test) cmocka_unit_test_setup_teardown(test, start_both, stop_both)

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH(the_first_datagram_is_held_until_the_echo_and_trust_is_then_mutual),
        BOTH(every_size_comes_back_without_its_padding),
        BOTH(any_changed_bit_or_length_is_refused_and_spoils_nothing),
        BOTH(a_restarted_receiver_refuses_a_recording_though_its_sender_lives),
        BOTH(a_relay_at_another_address_is_never_trusted),
        BOTH(a_datagram_is_good_for_one_group_and_not_for_its_own_sender),
        BOTH(a_sender_takes_a_new_key_before_its_count_would_recur),
        BOTH(tables_are_bounded_and_a_forgotten_sender_cannot_be_replayed),
        cmocka_unit_test(the_window_accepts_each_count_once_however_they_are_shuffled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
