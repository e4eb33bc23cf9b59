/* Deaths and losses at the worst moments of a view change. */
#include "tests/groups/stage.h"

/* The frames of one kind that one host sends reach only some. */
static struct trap {
    int from;
    enum frame_kind kind;
    crew reaches;
    bool sprung;
} trap;

static int spring(int from, int to, struct slice datagram)
{
    if (from != trap.from || !network_carries(datagram, trap.kind))
        return 0;
    trap.sprung = true;
    return crew_has(trap.reaches, (size_t)to) ? 0 : DROP;
}

static void set_trap(int from, enum frame_kind kind, crew reaches)
{
    trap = (struct trap){from, kind, reaches, false};
    sim.network.filter = spring;
}

TEST(the_coordinator_dies_at_each_step_heard_by_each_subset)
{
    static const enum frame_kind steps[] = {FRAME_PREPARE, FRAME_ACCEPT, FRAME_ROLL};

    for (size_t step = 0; step < COUNT_OF(steps); step++) {
        for (crew reaches = 0; reaches < 32; reaches += 2) {
            stage_open(reaches, 5, (struct setup){.state_bytes = 100});
            sim.network.weather.loss_percent = 5;
            stage_chatter(60);
            set_trap(A, steps[step], reaches);
            sim_start(E + 1, GROUP_MEMBER, B);
            sim_await(trap.sprung, 2000);
            sim_crash(A);
            stage_chatter(200);
            sim_settle(6000);
            for (int host = B; host <= E; host++)
                assert_int_equal(at(host)->exclusions, 0);
            stage_close();
        }
    }
}

/* a has shown its program the view, so b must find that very one in what the rest accepted. */
TEST(a_decision_that_reached_nobody_still_stands)
{
    stage_open(1, 5, (struct setup){0});
    set_trap(A, FRAME_ROLL, 0);
    sim_kill(E);
    sim_await(view_size(A) == 4, 2000);
    sim_crash(A);
    sim_await(view_size(B) == 4, 5000);
    assert_ptr_equal(at(B)->view, at(A)->view);
    stage_close();
}

static int duel(int from, int to, struct slice datagram)
{
    if (from == A && network_carries(datagram, FRAME_ACCEPT) && !trap.sprung) {
        trap.sprung = to == D;
        return 3000;
    }
    bool lost = to == A ? network_carries(datagram, FRAME_PREPARE) || (from == B && trap.sprung)
                        : from == B && network_carries(datagram, FRAME_ROLL);
    return lost ? DROP : 0;
}

/* While a sleeps, b decides on a view without it, and dies. Then a's proposal reaches c and d. */
TEST(a_late_proposal_cannot_undo_a_decision)
{
    stage_open(1, 5, (struct setup){0});
    trap.sprung = false;
    sim.network.filter = duel;
    sim_kill(E);
    sim_await(trap.sprung, 2000);
    sim_pause(A, 2950);
    sim_await(view_size(B) == 3, 2900);
    sim_crash(B);
    sim_await(view_size(C) == 3, 10000);
    assert_ptr_equal(at(C)->view, at(B)->view);
    stage_close();
}

TEST(a_decision_that_reached_one_reaches_all)
{
    stage_open(1, 5, (struct setup){0});
    set_trap(A, FRAME_ROLL, crew_of(D));
    sim_kill(E);
    sim_await(view_size(D) == 4, 2000);
    sim_crash(A);
    sim_await(view_size(B) == 4 && view_size(C) == 4, 500);
    stage_close();
}

TEST(a_decision_that_reached_only_a_joiner_reaches_all)
{
    stage_open(1, 2, (struct setup){0});
    set_trap(A, FRAME_ROLL, crew_of(C));
    sim_start(C, GROUP_MEMBER, A);
    sim_await(view_size(C) == 3, 2000);
    sim_crash(A);
    sim_await(view_size(B) == 3, 500);
    stage_close();
}

/* c and d are only half of the old view, so they cannot decide again. */
TEST(a_decision_that_reached_only_the_evicted_reaches_all)
{
    stage_open(1, 4, (struct setup){0});
    set_trap(A, FRAME_ROLL, crew_of(B));
    sim_pause(B, 3000);
    sim_await(view_size(A) == 3, 2900);
    sim_crash(A);
    sim_run(5000);
    assert_int_equal(at(B)->exclusions, 1);
    stage_close();
}

TEST(a_packet_that_one_survivor_holds_reaches_all)
{
    stage_open(1, 5, (struct setup){0});
    set_trap(E, FRAME_DATA, crew_of(D));
    sim_send(E, MUSTER_FIFO, 10);
    sim_await(trap.sprung, 10);
    sim_kill(E);
    sim_settle(2000);
    assert_int_equal(at(A)->messages, 1);
    stage_close();
}

/* Nobody can get e's packet from d, which reports it in its promise and then dies. */
static int hoard(int from, int to, struct slice datagram)
{
    trap.sprung |= from == D && network_carries(datagram, FRAME_PROMISE);
    return network_carries(datagram, FRAME_DATA) && (from != E || to != D) ? DROP : 0;
}

TEST(the_only_holder_of_a_packet_dies_mid_change)
{
    stage_open(1, 5, (struct setup){0});
    trap.sprung = false;
    sim.network.filter = hoard;
    sim_send(E, MUSTER_FIFO, 10);
    sim_await(at(D)->messages == 1, 10);
    sim_kill(E);
    sim_await(trap.sprung, 2000);
    sim_kill(D);
    sim_settle(2000);
    assert_int_equal(at(A)->messages, 0);
    stage_close();
}

TEST(a_causal_predecessor_is_lost_with_its_sender)
{
    stage_open(1, 5, (struct setup){0});
    set_trap(E, FRAME_DATA, crew_of(D));
    sim_send(E, MUSTER_CAUSAL, 10);
    sim_await(at(D)->messages == 1, 10);
    sim_kill(E);
    sim_send(D, MUSTER_CAUSAL, 10);
    sim_run(0);
    sim_kill(D);
    sim_settle(2000);
    assert_int_equal(at(D)->messages, 2);
    assert_int_equal(at(A)->messages, 0);
    stage_close();
}

TEST(a_message_named_by_a_record_is_lost_with_its_sender)
{
    stage_open(1, 5, (struct setup){0});
    set_trap(E, FRAME_DATA, crew_of(A));
    sim_send(E, MUSTER_TOTAL, 10);
    sim_await(trap.sprung, 10);
    sim_kill(E);
    set_trap(A, FRAME_DATA, UINT64_MAX);
    sim_await(trap.sprung, 10);
    sim_kill(A);
    sim_send(B, MUSTER_TOTAL, 10);
    sim_settle(2000);
    assert_int_equal(at(A)->messages + at(E)->messages, 0);
    assert_int_equal(at(C)->messages, 1);
    stage_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_coordinator_dies_at_each_step_heard_by_each_subset),
        CASE(a_decision_that_reached_nobody_still_stands),
        CASE(a_late_proposal_cannot_undo_a_decision),
        CASE(a_decision_that_reached_one_reaches_all),
        CASE(a_decision_that_reached_only_a_joiner_reaches_all),
        CASE(a_decision_that_reached_only_the_evicted_reaches_all),
        CASE(a_packet_that_one_survivor_holds_reaches_all),
        CASE(the_only_holder_of_a_packet_dies_mid_change),
        CASE(a_causal_predecessor_is_lost_with_its_sender),
        CASE(a_message_named_by_a_record_is_lost_with_its_sender),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
