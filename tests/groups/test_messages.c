/* Large messages and states, flow control, direct messages and outsiders. */
#include "tests/groups/stage.h"
#include "tests/support/cap.h"

TEST(every_size_around_a_datagram_arrives)
{
    stage_open(1, 2, (struct setup){0});
    for (size_t size = 0; size <= 2 * GROUP_DATAGRAM_BYTES + 100; size++) {
        assert_true(sim_send(A, (muster_order)(size % 3), size));
        assert_true(sim_send_to(B, at(A)->member, size));
        sim_run(size < TAG_BYTES ? 100 : 3);
    }
    stage_close();
}

TEST(the_largest_messages_cross_a_lossy_network)
{
    stage_open(1, 3, (struct setup){0});
    sim.network.weather = (struct weather){.loss_percent = 5, .jitter_ms = 1};
    assert_true(sim_send(A, MUSTER_CAUSAL, MUSTER_MAX_MESSAGE_BYTES));
    assert_true(sim_send(B, MUSTER_TOTAL, MUSTER_MAX_MESSAGE_BYTES));
    assert_true(sim_send_to(C, at(A)->member, MUSTER_MAX_MESSAGE_BYTES));
    sim_settle(60000);
    stage_expect_calm();
    stage_close();
}

TEST(a_message_over_the_limit_is_refused)
{
    struct error error;

    stage_open(1, 2, (struct setup){0});
    struct slice huge =
        history_draft(&sim.history, at(A), SENT_MULTICAST, MUSTER_MAX_MESSAGE_BYTES + 1);
    assert_int_equal(group_send(sim.hosts[A].group, MUSTER_FIFO, huge, &error), MUSTER_EINVAL);
    assert_int_equal(group_send_to(sim.hosts[A].group, at(B)->member, huge, &error), MUSTER_EINVAL);
    stage_close();
}

TEST(a_large_message_survives_view_changes)
{
    for (uint64_t seed = 1; seed <= 8; seed++) {
        stage_open(seed, 4, (struct setup){0});
        assert_true(sim_send(B, (muster_order)(seed % 3), 2 << 20));
        assert_true(sim_send(C, (muster_order)(seed % 3), 2 << 20));
        assert_true(sim_send_to(D, at(A)->member, 2 << 20));
        sim_run((int64_t)seed * 2);
        sim_start(E, GROUP_MEMBER, A);
        sim_run(3);
        sim_kill(C);
        stage_close();
    }
}

TEST(a_hundred_megabytes_of_state_reach_a_joiner)
{
    stage_open(1, 1, (struct setup){.state_bytes = 100 << 20});
    sim.network.weather.loss_percent = 1;
    sim_start(B, GROUP_MEMBER, A);
    while (!view_size(B) && sim.now_ms < 120000)
        stage_chatter(100);
    assert_int_equal(view_size(B), 2);
    assert_int_equal(at(A)->views, 2);
    sim_settle(2000);
    sim_run(2000);
    assert_in_range(sim.hosts[A].memory.used + sim.hosts[B].memory.used, 0, 4 << 20);
    stage_close();
}

/* One view takes them all in. Each has a message waiting. */
static void join_three_at_once(void)
{
    for (int host = B; host <= D; host++) {
        sim_start(host, GROUP_MEMBER, A);
        sim.hosts[host].may_fail = true;
        assert_true(sim_send(host, MUSTER_TOTAL, 10));
    }
    sim_await(view_size(A) == 4, 1000);
    assert_int_equal(at(A)->views, 2);
}

TEST(joiners_share_one_copy_of_the_state)
{
    enum {
        BYTES = (8 << 20) + 1
    };

    stage_open(1, 1, (struct setup){.state_bytes = BYTES});
    join_three_at_once();
    sim_settle(5000);
    assert_int_equal(view_size(A), 4);
    for (int host = A; host <= D; host++)
        assert_in_range(sim.hosts[host].peak_bytes, BYTES, BYTES + (host == A ? 5 << 20 : 1 << 20));
    stage_close();
}

TEST(joiners_that_are_refused_the_state_leave_and_the_donor_stays)
{
    static const int refusals[] = {MUSTER_ELIMIT, MUSTER_ENOMEM};

    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        stage_open(1, 1, (struct setup){.state_bytes = 100});
        sim.state_refusal = refusals[i];
        join_three_at_once();
        sim_await(at(B)->ended && at(C)->ended && at(D)->ended && view_size(A) == 1, 1000);
        for (int host = B; host <= D; host++) {
            assert_int_equal(at(host)->status, refusals[i]);
            assert_int_equal(at(host)->views, 0);
        }
        assert_int_equal(at(A)->messages, 0);
        sim.state_refusal = 0;
        sim_start(B, GROUP_MEMBER, A);
        stage_close();
    }
}

/* a, b and c are talking when d joins. The victim dies this far into the transfer of the state. */
static void join_under_load(int victim, int64_t after_ms)
{
    stage_open((uint64_t)after_ms, 3, (struct setup){.state_bytes = 1 << 20});
    sim.network.weather = (struct weather){.loss_percent = 2, .delay_ms = 2};
    stage_chatter(100);
    sim_start(D, GROUP_MEMBER, B);
    stage_chatter(after_ms / 20 * 20);
    sim_run(after_ms % 20);
    sim_kill(victim);
    stage_chatter(1500);
    sim_settle(5000);
    assert_int_equal(view_size(B), 3);
    stage_close();
}

TEST(a_joiner_that_dies_midway_leaves_no_ghost)
{
    for (int64_t after_ms = 1; after_ms < 150; after_ms += 1 + after_ms / 4)
        join_under_load(D, after_ms);
}

TEST(a_joiner_outlives_its_donor)
{
    for (int64_t after_ms = 1; after_ms < 150; after_ms += 1 + after_ms / 4) {
        join_under_load(A, after_ms);
        join_under_load(C, after_ms);
    }
}

TEST(joiners_never_go_on_without_the_state)
{
    stage_open(1, 1, (struct setup){.state_bytes = 8 << 20, .join_ms = 5000});
    sim_start(B, GROUP_MEMBER, A);
    sim_start(C, GROUP_MEMBER, A);
    sim_await(view_size(A) == 3, 1000);
    sim_kill(A);
    sim_await(at(B)->ended && at(C)->ended, 15000);
    assert_int_equal(at(B)->views + at(C)->views, 0);
    assert_int_equal(at(B)->status, MUSTER_EUNREACHABLE);
    sim_close();
}

TEST(joiners_cannot_evict_the_only_holder_of_the_state)
{
    stage_open(1, 1, (struct setup){.state_bytes = 8 << 20});
    sim_start(B, GROUP_MEMBER, A);
    sim_start(C, GROUP_MEMBER, A);
    sim_await(view_size(A) == 3, 1000);
    stage_isolate(A);
    sim_run(30000);
    stage_close();
}

TEST(a_slow_member_slows_the_sender_and_gets_everything)
{
    enum {
        COUNT = 100000,
        BYTES = 400
    };

    stage_open(1, 3, (struct setup){0});
    sim.hosts[C].pace_ms = 1;
    sim_stall(C, 30000);
    for (size_t sent = 0; sent < COUNT; sent++) {
        while (!sim_send(A, (muster_order)(sent / 1000 % 3), BYTES)) {
            demand(sim.now_ms < 300000, "the window stays full");
            sim_run(50);
        }
        demand((sent - at(C)->messages) * BYTES < 8 << 20, "the sender does not slow");
    }
    sim_await(at(C)->messages == COUNT, 30000);
    for (int host = A; host <= C; host++)
        assert_in_range(sim.hosts[host].peak_bytes, 0, 12 << 20);
    stage_expect_calm();
    stage_close();
}

TEST(a_whole_message_is_accepted_until_256_kib_are_queued)
{
    stage_open(1, 2, (struct setup){0});
    assert_true(sim_send(A, MUSTER_FIFO, 256 << 10));
    assert_false(sim_send(A, MUSTER_FIFO, 100));
    sim_await(at(B)->messages == 1, 1000);
    assert_true(sim_send(A, MUSTER_FIFO, (256 << 10) - 100));
    assert_true(sim_send(A, MUSTER_FIFO, 1 << 20));
    assert_false(sim_send(A, MUSTER_FIFO, 100));
    sim_await(at(B)->messages == 3, 1000);
    stage_close();
}

TEST(senders_wait_once_a_member_has_4_mib_unread)
{
    const size_t size = 16 << 10;
    size_t sent = 0;

    stage_open(1, 3, (struct setup){0});
    sim_stall(C, 20000);
    for (; sent < 1000 && at(B)->messages == sent; sent++, sim_run(20))
        assert_true(sim_send(A, MUSTER_FIFO, size));
    assert_in_range(at(B)->messages * size, (4 << 20) - 4 * size, 4 << 20); /* headers count */

    sent += stage_fill(A, MUSTER_FIFO, size);
    sim_run(1000);
    assert_false(sim_send(A, MUSTER_FIFO, 100));
    sim_await(at(C)->messages == sent, 30000);
    stage_expect_calm();
    stage_close();
}

TEST(a_slow_member_slows_direct_messages_too)
{
    stage_open(1, 2, (struct setup){0});
    sim_stall(B, 30000);
    for (int round = 0; round < 200; round++, sim_run(100))
        for (int i = 0; i < 100 && sim_send_to(A, at(B)->member, 5000);)
            i++;
    assert_in_range(sim.history.sent.count * 5000, 1, 8 << 20);
    stage_close();
}

TEST(view_changes_do_not_reopen_a_slow_members_window)
{
    stage_open(1, 2, (struct setup){0});
    sim_stall(B, 600000);
    for (int round = 0; round < 20; round++) {
        stage_fill(A, MUSTER_FIFO, 10000);
        sim_start(C, GROUP_MEMBER, A);
        sim_await(view_size(C), 2000);
        sim_leave(C);
        sim_await(at(C)->ended, 2000);
    }
    assert_in_range(sim.hosts[B].peak_bytes, 0, 12 << 20);
    stage_close();
}

TEST(full_windows_do_not_hold_up_a_view_change)
{
    for (int order = MUSTER_FIFO; order <= MUSTER_TOTAL; order++) {
        stage_open(1, 4, (struct setup){0});
        sim_stall(D, 60000);
        sim_kill(A);
        for (int round = 0; round < 5; round++, sim_run(20))
            for (int host = B; host <= D; host++)
                stage_fill(host, (muster_order)order, 3000);
        sim_start(E, GROUP_MEMBER, B);
        sim_await(view_size(E) == 4, 2000);
        stage_close();
    }
}

static int delay_large(__attribute__((unused)) int from, __attribute__((unused)) int to,
                       struct slice datagram)
{
    return datagram.size > 500 ? 1500 : 0;
}

TEST(resends_back_off_when_large_packets_are_late)
{
    enum {
        COUNT = 100,
        BYTES = 1000
    };

    stage_open(1, 3, (struct setup){0});
    sim.network.filter = delay_large;
    uint64_t before = sim.network.bytes;
    for (int i = 0; i < COUNT; i++, sim_run(50))
        assert_true(sim_send(B, MUSTER_TOTAL, BYTES));
    sim_settle(60000);
    assert_in_range(sim.network.bytes - before, 0, 2 * COUNT * BYTES * 10);
    stage_expect_calm();
    stage_close();
}

static int drop_large_to_c(__attribute__((unused)) int from, int to, struct slice datagram)
{
    return to == C && datagram.size > 500 ? DROP : 0;
}

TEST(a_member_that_gets_heartbeats_but_no_data_is_evicted)
{
    stage_open(1, 3, (struct setup){0});
    sim.network.filter = drop_large_to_c;
    sim_send(A, MUSTER_TOTAL, 1000);
    sim_await(at(A)->messages && at(B)->messages, GROUP_STUCK_MS + 5000);
    assert_int_equal(at(A)->exclusions + at(B)->exclusions, 0);
    stage_close();
}

static int drop_large_from_c(int from, __attribute__((unused)) int to, struct slice datagram)
{
    return from == C && datagram.size > 500 ? DROP : 0;
}

TEST(a_member_that_sends_heartbeats_but_no_data_is_evicted)
{
    stage_open(1, 3, (struct setup){0});
    sim.network.filter = drop_large_from_c;
    sim_send(C, MUSTER_FIFO, 1000);
    sim_await(at(C)->exclusions, GROUP_STUCK_MS + 10000);
    assert_int_equal(at(C)->unknown, 1);
    assert_int_equal(at(A)->exclusions + at(B)->exclusions, 0);
    stage_close();
}

TEST(a_shout_is_delivered_once_though_its_relay_dies)
{
    for (uint64_t seed = 1; seed <= 60; seed++) {
        int relay = (int)(seed % 2);
        stage_open(seed, 3, (struct setup){0});
        sim.network.weather = (struct weather){.loss_percent = 10, .duplicate_percent = 30};
        sim_start(D, GROUP_SHOUTER, relay);
        sim_introduce(D, C);
        sim_run((int64_t)seed / 4);
        sim_kill(relay);
        sim_await(at(D)->ended, 5000);
        assert_int_equal(at(D)->status, MUSTER_OK);
        sim_settle(5000);
        assert_int_equal(at(C)->messages, 1);
        stage_close();
    }
}

enum {
    SHOUTS_REMEMBERED = 1024,
    CRIERS = 64, /* hosts, after e */
};

static void let_others_shout(size_t count, int contact)
{
    size_t goal = at(contact)->messages + count;

    for (int host = E + 1; count > 0; count--, host = E + 1 + (int)(count % CRIERS)) {
        sim_await(!sim.hosts[host].group, 1000);
        sim_start(host, GROUP_SHOUTER, contact);
    }
    sim_await(at(contact)->messages == goal, 1000);
}

static int hide_verdicts(__attribute__((unused)) int from, int to, struct slice datagram)
{
    return to == E && network_carries(datagram, FRAME_VERDICT) ? DROP : 0;
}

/* e hears no verdict until many have overtaken it, and then only from one who joined after them. */
TEST(a_shout_is_remembered_up_to_the_limit_and_then_unknown_but_never_repeated)
{
    for (size_t others = SHOUTS_REMEMBERED - 1; others <= SHOUTS_REMEMBERED; others++) {
        stage_open(1, 1, (struct setup){0});
        sim.network.filter = hide_verdicts;
        sim_start(E, GROUP_SHOUTER, A);
        sim_await(at(A)->messages == 1, 1000);
        let_others_shout(others, A);
        sim_start(B, GROUP_MEMBER, A);
        sim_await(view_size(B), 1000);
        sim_leave(A);
        sim_await(at(A)->ended, 1000);
        sim.network.filter = NULL;
        sim_introduce(E, B);
        sim_await(at(E)->ended, 2000);
        assert_int_equal(at(E)->status, others < SHOUTS_REMEMBERED ? MUSTER_OK : MUSTER_EUNKNOWN);
        assert_int_equal(at(A)->messages + at(B)->messages, 1 + others);
        stage_close();
    }
}

static int hold_back_b(int from, int to, struct slice datagram)
{
    return from == B && network_carries(datagram, FRAME_DATA) ? DROP
                                                              : hide_verdicts(from, to, datagram);
}

/* e tries b, whose copy is held up, and then a. b's copy arrives once a's has been forgotten. */
TEST(a_relayed_copy_of_a_forgotten_shout_is_dropped)
{
    stage_open(1, 2, (struct setup){0});
    sim.network.filter = hold_back_b;
    sim.network.cut[E][A] = true;
    sim_start(E, GROUP_SHOUTER, B);
    sim_run(350);
    sim.network.cut[E][A] = false;
    sim_await(at(A)->messages == 1, 1000);
    let_others_shout(SHOUTS_REMEMBERED, A);
    sim_heal();
    assert_true(sim_send(B, MUSTER_TOTAL, 10));
    sim_settle(2000);
    assert_int_equal(at(A)->messages, 1 + SHOUTS_REMEMBERED + 1);
    stage_close();
}

TEST(a_shout_gets_through_members_that_keep_their_windows_full)
{
    stage_open(1, 2, (struct setup){0});
    sim.network.weather.delay_ms = 20;
    for (sim_start(E, GROUP_SHOUTER, A); !at(E)->ended; sim_step(NEVER))
        for (int host = A; host <= B; host++)
            while (group_has_room(sim.hosts[host].group, 0))
                assert_true(sim_send(host, MUSTER_FIFO, 50000));
    assert_int_equal(at(E)->status, MUSTER_OK);
    stage_close();
}

TEST(a_member_does_not_count_shouts_among_its_own_messages_of_unknown_outcome)
{
    stage_open(1, 2, (struct setup){0});
    sim_stall(A, 60000);
    assert_true(sim_send(A, MUSTER_FIFO, 5 << 20));
    sim_run(1000);
    assert_true(sim_send(B, MUSTER_FIFO, 10));
    sim_start(E, GROUP_SHOUTER, B);
    sim_await(at(E)->ended, 6000);
    sim_kill(A);
    sim_leave(B);
    sim_await(at(B)->ended, 2000);
    assert_int_equal(at(B)->unknown, 1);
    sim_close();
}

TEST(a_closed_group_refuses_shouts_and_shows_its_view)
{
    stage_open(1, 1, (struct setup){.closed = true});
    sim.setup.closed = false; /* the founder's choice binds those who join */
    sim_start(B, GROUP_MEMBER, A);
    sim_settle(1000);
    sim_start(C, GROUP_SHOUTER, B);
    sim_start(D, GROUP_ONLOOKER, B);
    sim_await(at(C)->ended && at(D)->ended, 1000);
    assert_int_equal(at(C)->status, MUSTER_EDENIED);
    assert_int_equal(at(D)->status, MUSTER_OK);
    assert_int_equal(at(D)->views, 1);
    sim_run(1000);
    assert_int_equal(at(A)->messages + at(B)->messages, 0);
    stage_close();
}

TEST(an_idle_group_does_little)
{
    stage_open(1, 3, (struct setup){0});
    stage_chatter(100);
    sim_run(1000);
    uint64_t turns = sim.turns, datagrams = sim.network.datagrams;
    sim_run(10000);
    assert_in_range(sim.turns - turns, 1, 3 * 10 * 50);
    assert_in_range(sim.network.datagrams - datagrams, 1, 3 * 2 * 10 * 12);
    stage_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_size_around_a_datagram_arrives),
        CASE(the_largest_messages_cross_a_lossy_network),
        CASE(a_message_over_the_limit_is_refused),
        CASE(a_large_message_survives_view_changes),
        CASE(a_hundred_megabytes_of_state_reach_a_joiner),
        CASE(joiners_share_one_copy_of_the_state),
        CASE(joiners_that_are_refused_the_state_leave_and_the_donor_stays),
        CASE(a_joiner_that_dies_midway_leaves_no_ghost),
        CASE(a_joiner_outlives_its_donor),
        CASE(joiners_never_go_on_without_the_state),
        CASE(joiners_cannot_evict_the_only_holder_of_the_state),
        CASE(a_slow_member_slows_the_sender_and_gets_everything),
        CASE(a_whole_message_is_accepted_until_256_kib_are_queued),
        CASE(senders_wait_once_a_member_has_4_mib_unread),
        CASE(a_slow_member_slows_direct_messages_too),
        CASE(view_changes_do_not_reopen_a_slow_members_window),
        CASE(full_windows_do_not_hold_up_a_view_change),
        CASE(resends_back_off_when_large_packets_are_late),
        CASE(a_member_that_gets_heartbeats_but_no_data_is_evicted),
        CASE(a_member_that_sends_heartbeats_but_no_data_is_evicted),
        CASE(a_shout_is_delivered_once_though_its_relay_dies),
        CASE(a_shout_is_remembered_up_to_the_limit_and_then_unknown_but_never_repeated),
        CASE(a_relayed_copy_of_a_forgotten_shout_is_dropped),
        CASE(a_shout_gets_through_members_that_keep_their_windows_full),
        CASE(a_member_does_not_count_shouts_among_its_own_messages_of_unknown_outcome),
        CASE(a_closed_group_refuses_shouts_and_shows_its_view),
        CASE(an_idle_group_does_little),
    };

    cap_memory(1024);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
