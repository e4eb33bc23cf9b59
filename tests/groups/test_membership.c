/* Who is in the view, and how soon. Times are the simulator's, so they are exact. */
#include "tests/groups/stage.h"
#include "tests/support/cap.h"

#define SEEDS 20

static bool all_see(size_t size)
{
    for (int host = 0; host < sim.host_count; host++)
        if (sim.hosts[host].group && view_size(host) != size)
            return false;
    return true;
}

TEST(a_killed_member_is_out_in_a_second)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        stage_open(seed, 3 + (int)(seed % 4), (struct setup){.multicast = seed > SEEDS / 2});
        sim_kill((int)(seed % 3));
        sim_await(all_see((size_t)sim.host_count - 1), 1000);
        stage_close();
    }
}

TEST(a_silent_member_is_out_in_three_seconds)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        stage_open(seed, 3 + (int)(seed % 4), (struct setup){.multicast = seed % 2});
        sim_crash((int)(seed % 3));
        sim_await(all_see((size_t)sim.host_count - 1), 3000);
        stage_close();
    }
}

TEST(a_pause_of_a_second_evicts_nobody)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        stage_open(seed, 3, (struct setup){0});
        sim_pause((int)(seed % 3), 1000);
        stage_chatter(5000);
        stage_expect_calm();
        stage_close();
    }
}

TEST(a_tenth_lost_evicts_nobody)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        stage_open(seed, 5, (struct setup){.multicast = seed % 2});
        sim.network.weather = (struct weather){.loss_percent = 10, .jitter_ms = 3};
        sim_run(60000);
        stage_chatter(3000);
        sim_settle(3000);
        stage_expect_calm();
        stage_close();
    }
}

TEST(the_largest_group_keeps_the_same_promises)
{
    sim_open(1, (struct setup){0});
    for (int host = 0; host < MUSTER_MAX_MEMBERS; host++)
        sim_start(host, GROUP_MEMBER, A);
    sim_found(A);
    sim_settle(5000);
    sim.network.weather.loss_percent = 10;
    sim_pause(C, 1000);
    for (int host = D; host < MUSTER_MAX_MEMBERS; host++, sim_run(40))
        sim_send(host, MUSTER_TOTAL, 10);
    sim.network.weather.loss_percent = 0;
    sim_kill(A);
    sim_await(all_see(MUSTER_MAX_MEMBERS - 1), 1000);
    sim_crash(B);
    sim_await(all_see(MUSTER_MAX_MEMBERS - 2), 3000);
    for (int host = C; host < MUSTER_MAX_MEMBERS; host++)
        assert_int_equal(at(host)->exclusions, 0);
    stage_close();
}

TEST(a_leader_that_is_cut_off_knows_since_when)
{
    stage_open(1, 3, (struct setup){0});
    int64_t cut_ms = sim.now_ms;
    stage_isolate(A);
    sim_await(view_size(B) == 2, 3000);
    assert_in_range(group_quorum_heard_ms(sim.hosts[A].group), cut_ms - 200, cut_ms + 1);
    sim_run(1000);
    assert_in_range(group_quorum_heard_ms(sim.hosts[C].group), sim.now_ms - 200, sim.now_ms);
    assert_int_equal(group_quorum_heard_ms(sim.hosts[B].group), INT64_MAX); /* the older of two */
    stage_close();
}

TEST(false_hints_evict_nobody)
{
    stage_open(1, 3, (struct setup){0});
    sim.network.weather.loss_percent = 10;
    for (int i = 0; i < 300; i++) {
        sim_hint(i % 3, (int)sim_below(3));
        sim_run(100);
    }
    stage_expect_calm();
    stage_close();
}

TEST(an_isolated_member_blocks_and_then_rejoins)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        int lone = (int)(seed % 3), other = (lone + 1) % 3;
        stage_open(seed, 3, (struct setup){.roster = seed % 2 ? 3 : 0, .state_bytes = 100});
        stage_isolate(lone);
        sim_send(lone, MUSTER_TOTAL, 10);
        sim_await(view_size(other) == 2 && at(lone)->blocked, 4000);
        sim_send(other, MUSTER_TOTAL, 10);
        sim_run(60000);
        assert_int_equal(at(lone)->messages, 0);
        sim_heal();
        sim_settle(3000);
        assert_int_equal(at(lone)->exclusions, 1);
        assert_int_equal(at(lone)->unknown, 1);
        assert_int_equal(at(other)->exclusions, 0);
        stage_close();
    }
}

TEST(of_two_halves_the_oldest_goes_on)
{
    stage_open(1, 4, (struct setup){0});
    for (int i = 0; i < 4; i++)
        stage_cut(i % 2 ? A : D, i / 2 ? B : C);
    sim_await(view_size(A) == 2 && view_size(D) == 2 && at(B)->blocked && at(C)->blocked, 5000);
    stage_close();
}

TEST(with_no_majority_all_block_until_it_heals)
{
    stage_open(1, 3, (struct setup){0});
    stage_isolate(A);
    stage_isolate(B);
    stage_chatter(20000);
    assert_true(at(A)->blocked && at(B)->blocked && at(C)->blocked);
    stage_close();
}

TEST(one_accuser_does_not_evict_everyone)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        int deaf = (int)(seed % 5);
        stage_open(seed, 5, (struct setup){0});
        for (int host = 0; host < 5; host++)
            sim.network.cut[host][deaf] = true;
        stage_chatter(15000);
        for (int host = 0; host < 5; host++)
            demand(host == deaf || (view_size(host) == 4 && !at(host)->exclusions),
                   "%s has not gone on with the other three", at(host)->name);
        stage_close();
    }
}

TEST(a_one_way_link_costs_one_of_its_ends_at_most)
{
    for (int link = 0; link < 16; link++) {
        int from = link / 4, to = link % 4;
        stage_open(1, 5, (struct setup){0});
        sim.network.cut[from][to] = true;
        stage_chatter(15000);
        size_t before = at(E)->messages;
        stage_chatter(15000);
        demand(view_size(E) >= 4 && at(E)->messages > before + 1000, "the group has stalled");
        for (int host = 0; host < 5; host++)
            demand(host == from || host == to || !at(host)->exclusions, "%s was a bystander",
                   at(host)->name);
        stage_close();
    }
}

TEST(a_sleeper_accuses_nobody)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        int sleeper = (int)(seed % 3);
        stage_open(seed, 3, (struct setup){0});
        sim_pause(sleeper, 20000);
        stage_chatter(21000);
        sim_settle(3000);
        for (int host = A; host <= C; host++)
            assert_int_equal(at(host)->exclusions, host == sleeper);
        stage_close();
    }
}

TEST(a_pause_of_the_whole_machine_evicts_nobody)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        stage_open(seed, 3, (struct setup){0});
        for (int host = A; host <= C; host++)
            sim_pause(host, 30000 + (int64_t)sim_below(200));
        sim_run(40000);
        stage_expect_calm();
        stage_close();
    }
}

TEST(a_restart_at_the_same_place_is_a_new_member)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        int host = (int)(seed % 3);
        stage_open(seed, 3, (struct setup){.roster = seed % 2 ? 3 : 0, .state_bytes = 100});
        sim.network.weather.straggler_percent = 5;
        stage_chatter(200);
        uint64_t before = at(host)->member;
        sim_crash(host);
        sim_start(host, GROUP_MEMBER, (host + 1) % 3);
        sim.network.weather.straggler_percent = 0;
        sim_await(all_see(3), 4000);
        assert_true(at(host)->member != before);
        stage_close();
    }
}

TEST(unreachable_seeds_are_an_error_and_never_a_second_group)
{
    sim_open(1, (struct setup){.join_ms = 5000});
    sim_start(A, GROUP_MEMBER, -1);
    sim_found(A);
    sim_start(B, GROUP_MEMBER, A);
    sim_start(C, GROUP_MEMBER, B);
    sim_introduce(B, C);
    stage_isolate(A);
    sim_await(at(B)->ended && at(C)->ended, 5100);
    for (int host = B; host <= C; host++) {
        assert_int_equal(at(host)->status, MUSTER_EUNREACHABLE);
        assert_int_equal(at(host)->views, 0);
    }
    stage_close();
}

TEST(only_a_majority_of_a_roster_founds)
{
    sim_open(1, (struct setup){.roster = 4});
    sim_start(B, GROUP_MEMBER, -1);
    sim_start(A, GROUP_MEMBER, -1);
    sim_run(60000);
    assert_int_equal(sim.history.views.count, 0);
    sim_start(D, GROUP_MEMBER, -1);
    sim_settle(3000);
    stage_close();
}

TEST(a_roster_founds_anew_after_losing_its_majority)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        stage_open(seed, 3, (struct setup){.roster = 3, .state_bytes = 100});
        stage_chatter(100);
        uint64_t founding = at(A)->view->founding;
        sim_crash((int)(seed % 3));
        sim_kill((int)((seed + 1) % 3));
        sim_run((int64_t)sim_below(5000));
        sim_start((int)(seed % 3), GROUP_MEMBER, -1);
        sim_settle(10000);
        assert_true(at((int)(seed % 3))->view->founding != founding);
        stage_close();
    }
}

TEST(members_leave_one_by_one_without_delay)
{
    stage_open(1, 4, (struct setup){0});
    for (int host = A; host <= D; host++) {
        sim_send(host, MUSTER_TOTAL, 5000);
        sim_leave(host);
        sim_await(at(host)->ended && all_see((size_t)(D - host)), 100);
        assert_int_equal(at(host)->messages, host + 1);
        assert_int_equal(at(host)->unknown, 0);
    }
    stage_close();
}

TEST(any_number_can_leave_at_once)
{
    for (unsigned leavers = 1; leavers < 16; leavers++) {
        stage_open(leavers, 4, (struct setup){0});
        stage_chatter(40);
        for (int host = A; host <= D; host++)
            if (leavers >> host & 1)
                sim_leave(host);
        sim_settle(1000);
        stage_close();
    }
}

static int hide_the_next_view_from_a(int from, int to, struct slice datagram)
{
    return to == A && view_size(from) == 2 && network_carries(datagram, FRAME_STATUS) ? DROP : 0;
}

TEST(a_leaver_does_not_wait_long_for_those_who_have_left_since)
{
    stage_open(1, 3, (struct setup){0});
    sim.network.filter = hide_the_next_view_from_a;
    sim_leave(A);
    sim_await(view_size(B) == 2 && view_size(C) == 2, 100);
    sim_leave(B);
    sim_leave(C);
    sim_await(at(B)->ended && at(C)->ended, 100);
    assert_false(at(A)->ended);
    sim_await(at(A)->ended, GROUP_PROBE_MS + 100);
    sim_close();
}

TEST(leavers_under_loss_strand_nobody_and_lose_nothing)
{
    for (uint64_t seed = 1; seed <= 15 * SEEDS; seed++) {
        int count = 2 + (int)(seed % 4), stayer = (int)(seed / 4) % count;
        stage_open(seed, count, (struct setup){.state_bytes = seed % 3 * 3000});
        sim.network.weather = (struct weather){.loss_percent = 20, .jitter_ms = 10};
        stage_chatter(40);
        sim_start(count, GROUP_MEMBER, stayer);
        for (int host = 0; host < count; host++, sim_run((int64_t)sim_below(40)))
            if (host != stayer)
                sim_leave(host);
        sim_settle(10000);
        for (int host = 0; host < count; host++)
            demand(!at(host)->unknown && !at(host)->exclusions, "%s lost something",
                   at(host)->name);
        stage_close();
    }
}

TEST(a_leaver_that_nobody_hears_goes_anyway)
{
    stage_open(1, 3, (struct setup){0});
    stage_isolate(C);
    sim_send(C, MUSTER_TOTAL, 10);
    sim_leave(C);
    sim_await(at(C)->ended, GROUP_LEAVE_MS + 500);
    assert_int_equal(at(C)->unknown, 1);
    stage_close();
}

TEST(a_full_group_admits_nobody_until_there_is_room)
{
    sim_open(1, (struct setup){.multicast = true});
    for (int host = 0; host < MUSTER_MAX_MEMBERS; host++)
        sim_start(host, GROUP_MEMBER, -1);
    sim_found(A);
    sim_settle(5000);
    sim_start(MUSTER_MAX_MEMBERS, GROUP_MEMBER, -1);
    sim.hosts[MUSTER_MAX_MEMBERS].may_fail = true;
    sim_run(1000);
    assert_int_equal(at(MUSTER_MAX_MEMBERS)->status, MUSTER_EDENIED);
    sim_leave(B);
    sim_settle(1000);
    sim_start(MUSTER_MAX_MEMBERS, GROUP_MEMBER, -1);
    stage_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_killed_member_is_out_in_a_second),
        CASE(a_silent_member_is_out_in_three_seconds),
        CASE(a_pause_of_a_second_evicts_nobody),
        CASE(a_tenth_lost_evicts_nobody),
        CASE(the_largest_group_keeps_the_same_promises),
        CASE(a_leader_that_is_cut_off_knows_since_when),
        CASE(false_hints_evict_nobody),
        CASE(an_isolated_member_blocks_and_then_rejoins),
        CASE(of_two_halves_the_oldest_goes_on),
        CASE(with_no_majority_all_block_until_it_heals),
        CASE(one_accuser_does_not_evict_everyone),
        CASE(a_one_way_link_costs_one_of_its_ends_at_most),
        CASE(a_sleeper_accuses_nobody),
        CASE(a_pause_of_the_whole_machine_evicts_nobody),
        CASE(a_restart_at_the_same_place_is_a_new_member),
        CASE(unreachable_seeds_are_an_error_and_never_a_second_group),
        CASE(only_a_majority_of_a_roster_founds),
        CASE(a_roster_founds_anew_after_losing_its_majority),
        CASE(members_leave_one_by_one_without_delay),
        CASE(any_number_can_leave_at_once),
        CASE(a_leaver_does_not_wait_long_for_those_who_have_left_since),
        CASE(leavers_under_loss_strand_nobody_and_lose_nothing),
        CASE(a_leaver_that_nobody_hears_goes_anyway),
        CASE(a_full_group_admits_nobody_until_there_is_room),
    };

    cap_memory(1024);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
