/* What messages cost in datagrams and in hops, with loss and without. */
#include "tests/groups/stage.h"

TEST(a_message_costs_a_few_datagrams_for_each_member)
{
    for (int count = 2; count <= 20; count += 1 + count / 6 * 5) {
        stage_open(1, count, (struct setup){0});
        struct cost lone = stage_cost(1, 1, 50), crowd = stage_cost(count, 100, 2);

        assert_true(lone.datagrams < 6.5 * (count - 1));
        assert_true(lone.delay_ms <= 4);
        assert_true(crowd.datagrams < 0.13 * (count - 1));
        stage_close();
    }
}

/* The frames of one kind, counted from 0, that are lost on their way from b to c. */
static struct plan {
    enum frame_kind kind;
    uint64_t lost;
    unsigned seen;
} plans[2];

static unsigned packets_to_c;

static int follow_plans(int from, int to, struct slice datagram)
{
    bool lost = false;

    packets_to_c += from == B && to == C && network_carries(datagram, FRAME_DATA);
    for (struct plan *plan = plans; plan < plans + COUNT_OF(plans); plan++) {
        bool on_the_way = plan->kind == FRAME_ASK ? from == C && to == B : from == B && to == C;
        if (plan->lost && on_the_way && network_carries(datagram, plan->kind))
            lost |= crew_has(plan->lost, plan->seen++);
    }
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
        plans[0] = (struct plan){FRAME_DATA, .lost = 1};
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
    const struct plan none = {0}, second = {FRAME_DATA, .lost = 2};
    const struct plan and_its_repair = {FRAME_DATA, .lost = 2 | 1 << PACKETS};

    for (int direct = 0; direct < 2; direct++) {
        assert_int_equal(hops_under(second, none, direct), 3);
        assert_int_equal(packets_to_c, PACKETS + 1);
        assert_int_equal(hops_under(second, (struct plan){FRAME_ASK, .lost = 1}, direct), 3);
        assert_int_equal(packets_to_c, PACKETS + 1);
        assert_int_equal(hops_under(and_its_repair, none, direct), 5);
        assert_int_equal(packets_to_c, PACKETS + 2);
    }
}

TEST(a_lost_tail_is_asked_for_as_soon_as_its_sender_tells_of_it)
{
    const struct plan last = {FRAME_DATA, .lost = 1 << (PACKETS - 1)};

    for (int direct = 0; direct < 2; direct++)
        assert_int_equal(hops_under(last, (struct plan){0}, direct), 3);
}

TEST(heavy_loss_waits_for_the_timer)
{
    const struct plan most = {FRAME_DATA, .lost = 0x3f | 0x3f << PACKETS};

    assert_true(hops_under(most, (struct plan){0}, false) > 5);
}

TEST(a_packet_that_never_arrives_is_asked_for_ever_less_often)
{
    const struct plan endless = {FRAME_DATA, .lost = 1 | UINT64_C(0xff) << PACKETS};

    assert_true(hops_under(endless, (struct plan){0}, true) > 40);
}

TEST(loss_adds_little_to_a_burst)
{
    stage_open(1, 3, (struct setup){0});
    struct cost clear = stage_cost(3, 500, 40);
    sim.network.weather.loss_percent = 5;
    struct cost lossy = stage_cost(3, 500, 40);

    assert_true(lossy.datagrams < 1.35 * clear.datagrams);
    assert_true(lossy.delay_ms < clear.delay_ms + 6);
    stage_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_message_costs_a_few_datagrams_for_each_member),
        CASE(scattered_loss_is_mended_without_a_timer_or_a_needless_packet),
        CASE(a_lost_tail_is_asked_for_as_soon_as_its_sender_tells_of_it),
        CASE(heavy_loss_waits_for_the_timer),
        CASE(a_packet_that_never_arrives_is_asked_for_ever_less_often),
        CASE(loss_adds_little_to_a_burst),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
