/* What messages cost in datagrams and in hops, with loss and without. */
#include "tests/groups/stage.h"

TEST(a_message_costs_a_few_datagrams_for_each_member)
{
    for (int count = 2; count <= 20; count += 1 + count / 6 * 5) {
        stage_open(1, count, (struct setup){0});
        struct cost lone = stage_cost(1, 1, 50), crowd = stage_cost(count, 100, 2);

        assert_true(lone.datagrams < 5.5 * (count - 1));
        assert_true(lone.delay_ms <= 4);
        assert_true(crowd.datagrams < 0.13 * (count - 1));
        stage_close();
    }
}

TEST(a_long_way_costs_no_more_datagrams)
{
    for (int count = 3; count <= 6; count += 3) {
        stage_open(1, count, (struct setup){0});
        sim.network.weather.delay_ms = 15;
        assert_true(stage_cost(1, 1, 100).datagrams < 5.5 * (count - 1));
        stage_close();
    }
}

/* The frames of one kind, counted from 0, that are lost on their way from one host to another. */
static struct plan {
    enum frame_kind kind;
    int from, to;
    uint64_t lost;
    unsigned seen;
} plans[2];

static unsigned packets_to_c;

static int follow_plans(int from, int to, struct slice datagram)
{
    bool lost = false;

    packets_to_c += from == B && to == C && network_carries(datagram, FRAME_DATA);
    for (struct plan *plan = plans; plan < plans + COUNT_OF(plans); plan++)
        if (from == plan->from && to == plan->to && network_carries(datagram, plan->kind))
            lost |= crew_has(plan->lost, plan->seen++);
    return lost ? DROP : 0;
}

enum {
    HOP_MS = 20, /* long, so that a wait for a timer shows */
    PACKETS = 8,
};

static void send_packets(bool direct)
{
    for (int i = 0; i < PACKETS; i++)
        assert_true(direct ? sim_send_to(B, at(C)->member, 1120) : sim_send(B, MUSTER_FIFO, 1120));
}

/* How many hops it takes until c has b's packets, once it has learnt how long an answer takes. */
static int64_t hops_under(struct plan data, struct plan other, bool direct)
{
    stage_open(1, 3, (struct setup){0});
    sim.network.weather.delay_ms = HOP_MS - 1;
    sim.network.filter = follow_plans;
    for (int round = 0; round < 4; round++, sim_run(1000)) {
        plans[0] = (struct plan){FRAME_DATA, B, C, .lost = 1};
        plans[1] = (struct plan){0};
        send_packets(direct);
    }
    int64_t start_ms = sim.now_ms;
    size_t before = at(C)->messages + at(C)->directs;

    plans[0] = data;
    plans[1] = other;
    packets_to_c = 0;
    send_packets(direct);
    sim_await(at(C)->messages + at(C)->directs == before + PACKETS, 5000);
    int64_t hops = (sim.now_ms - start_ms) / HOP_MS;

    sim_run(1000);
    stage_close();
    return hops;
}

TEST(scattered_loss_is_mended_without_a_timer_or_a_needless_packet)
{
    const struct plan none = {0}, second = {FRAME_DATA, B, C, .lost = 2};
    const struct plan and_its_repair = {FRAME_DATA, B, C, .lost = 2 | 1 << PACKETS};

    for (int direct = 0; direct < 2; direct++) {
        assert_int_equal(hops_under(second, none, direct), 3);
        assert_int_equal(packets_to_c, PACKETS + 1);
        assert_int_equal(hops_under(second, (struct plan){FRAME_ASK, C, B, .lost = 1}, direct), 3);
        assert_int_equal(packets_to_c, PACKETS + 1);
        assert_int_equal(hops_under(and_its_repair, none, direct), 5);
        assert_int_equal(packets_to_c, PACKETS + 2);
    }
}

TEST(a_lost_tail_is_asked_for_as_soon_as_its_sender_tells_of_it)
{
    const struct plan last = {FRAME_DATA, B, C, .lost = 1 << (PACKETS - 1)};

    for (int direct = 0; direct < 2; direct++)
        assert_int_equal(hops_under(last, (struct plan){0}, direct), 3);
}

TEST(after_a_loss_records_and_acknowledgements_go_twice)
{
    static const enum frame_kind kinds[] = {FRAME_DATA, FRAME_STATUS};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        stage_open(1, 3, (struct setup){0});
        sim.network.filter = follow_plans;
        plans[0] = (struct plan){FRAME_DATA, B, A, .lost = 1};
        plans[1] = (struct plan){0};
        send_packets(false);
        sim_run(20);
        plans[0] = (struct plan){kinds[i], kinds[i] == FRAME_DATA ? A : B, C, .lost = 1};
        assert_true(sim_send(C, MUSTER_TOTAL, 100));
        sim_await(at(C)->messages == PACKETS + 1, 3);
        assert_int_equal(plans[0].seen, 2);
        stage_close();
    }
}

TEST(heavy_loss_waits_for_the_timer)
{
    const struct plan most = {FRAME_DATA, B, C, .lost = 0x3f | 0x3f << PACKETS};

    assert_true(hops_under(most, (struct plan){0}, false) > 5);
}

TEST(a_packet_that_never_arrives_is_asked_for_ever_less_often)
{
    const struct plan endless = {FRAME_DATA, B, C, .lost = 1 | UINT64_C(0xff) << PACKETS};

    assert_true(hops_under(endless, (struct plan){0}, true) > 40);
}

TEST(loss_adds_little_to_a_burst)
{
    stage_open(1, 3, (struct setup){0});
    struct cost clear = stage_cost(3, 500, 40);
    sim.network.weather.loss_percent = 5;
    struct cost lossy = stage_cost(3, 500, 40);

    assert_true(lossy.datagrams < 1.35 * clear.datagrams);
    assert_true(lossy.delay_ms < clear.delay_ms + 4);
    stage_close();
}

enum {
    LINK_BYTES_PER_MS = 12500,
    QUEUE_MS = 10,
};

static int64_t queued_until[HOSTS]; /* in the time that a byte takes */

/* Each host is behind a slow link, which drops what its queue has no room for. */
static int squeeze(__attribute__((unused)) int from, int to, struct slice datagram)
{
    int64_t now = sim.now_ms * LINK_BYTES_PER_MS, start = MAX(queued_until[to], now);

    if (start - now > (int64_t)QUEUE_MS * LINK_BYTES_PER_MS)
        return DROP;
    queued_until[to] = start + (int64_t)datagram.size;
    return (int)((queued_until[to] - now) / LINK_BYTES_PER_MS);
}

TEST(senders_fill_a_slow_link_without_flooding_it)
{
    enum {
        RUN_MS = 1000,
        BYTES = 1100
    };

    stage_open(1, 3, (struct setup){0});
    sim.network.filter = squeeze;
    uint64_t before = sim.network.bytes;
    for (int ms = 0; ms < RUN_MS; ms++, sim_run(1))
        for (int host = A; host <= C; host++)
            stage_fill(host, MUSTER_TOTAL, BYTES);
    size_t useful_bytes = 2 * at(A)->messages * BYTES;

    assert_true(useful_bytes > 3 * RUN_MS * LINK_BYTES_PER_MS / 2);
    assert_true(sim.network.bytes - before < useful_bytes * 3 / 2);
    stage_expect_calm();
    stage_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_message_costs_a_few_datagrams_for_each_member),
        CASE(a_long_way_costs_no_more_datagrams),
        CASE(scattered_loss_is_mended_without_a_timer_or_a_needless_packet),
        CASE(a_lost_tail_is_asked_for_as_soon_as_its_sender_tells_of_it),
        CASE(after_a_loss_records_and_acknowledgements_go_twice),
        CASE(heavy_loss_waits_for_the_timer),
        CASE(a_packet_that_never_arrives_is_asked_for_ever_less_often),
        CASE(loss_adds_little_to_a_burst),
        CASE(senders_fill_a_slow_link_without_flooding_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
