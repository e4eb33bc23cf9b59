/* What clients see of a cluster as its nodes fail, lag and return. Times are simulated. */
#include "base/pack.h"
#include "runtime/node/tunnel.h"
#include "space/chores.h"
#include "tests/cluster/stage.h"
#include "tests/support/json.h"

#ifdef __SANITIZE_ADDRESS__
#define LARGEST_STEP_BYTES (4 << 20) /* three nodes' worth of the real one would take 2 GB */
#else
#define LARGEST_STEP_BYTES (MUSTER_MAX_STEP_BYTES - 4096)
#endif

enum {
    TRIALS = 20,
};

static struct host *begin(uint64_t seed, int nodes)
{
    stage_open(seed, (struct setup){.nodes = nodes});
    return stage_start();
}

/* The longest that a follower's client waits, whether the cluster was busy or idle. */
static int64_t worst_failover_ms(void (*fault)(struct host *leader))
{
    int64_t worst_ms = 0;

    for (uint64_t seed = 1; seed <= TRIALS; seed++) {
        struct host *leader = stage_begin_small(seed, seed % 2 ? 3 : 5);
        struct guest *guest = stage_guest(0, stage_after(leader, 1 + (int)sim_below(2)));

        stage_mark(guest);
        stage_load(200);
        if (seed % 4 < 2)
            work_finish();
        sim_run(seed % 4 < 2 ? (int64_t)sim_below(1000) : 0);
        fault(leader);
        int64_t began_ms = sim.now_ms;
        work_mark(guest);
        sim_await(guest->client.open == 0 || (client_cancel_waits(&guest->client), false),
                  SETTLE_MS);
        worst_ms = MAX(worst_ms, sim.now_ms - began_ms);
        stage_close();
    }
    print_message("at worst %" PRId64 " ms\n", worst_ms);
    return worst_ms;
}

static void restart_at_once(struct host *host)
{
    host_kill(host);
    require(host_start(host));
}

TEST(service_resumes_within_a_second_of_a_killed_leader)
{
    assert_in_range(worst_failover_ms(host_kill), 1, 1000);
    assert_in_range(worst_failover_ms(restart_at_once), 1, 1000);
}

TEST(service_resumes_within_three_seconds_of_a_silent_leader)
{
    assert_in_range(worst_failover_ms(host_cut_power), 1, 3000);
}

TEST(a_leader_that_is_stopped_hands_over_at_once)
{
    assert_in_range(worst_failover_ms(host_stop), 1, GROUP_PROBE_MS);
}

TEST(a_minority_refuses_and_says_why)
{
    for (int nodes = 3; nodes <= 5; nodes += 2) {
        struct host *leader = stage_begin_small(1, nodes);

        stage_mark(&guests[0]);
        for (int i = 1; i <= nodes / 2 + 1; i++)
            host_kill(stage_after(leader, i));
        const char *reason = nodes == 3 ? "reaches fewer than 2 of the cluster's 3 nodes"
                                        : "reaches fewer than 3 of the cluster's 5 nodes";
        stage_expect_refusal(leader, reason);
        stage_close();
    }
}

TEST(a_leader_that_does_not_know_that_it_is_deposed_answers_no_read)
{
    struct host *old = stage_begin_small(1, 3);
    struct guest *reader = stage_guest(0, old);

    reader->patience_ms = NEVER;
    stage_mark(reader);
    work_count(reader); /* which confirms the mark, so that the next has no record to wait for */
    sim_run(100);
    old->wakes_ms = sim.now_ms + 5000;
    sim_isolate(old, true);
    stage_mark(stage_guest(1, stage_after(old, 1)));
    work_count(reader);
    sim_run(old->wakes_ms + 1000 - sim.now_ms);
    assert_int_equal(replica_of(old)->role, ROLE_LEADER);
    assert_int_equal(work.open, 1);
    sim_isolate(old, false);
    stage_close();
}

TEST(one_stalled_disk_changes_nothing_and_slows_nobody)
{
    for (int nth = 0; nth < 3; nth++) {
        struct host *leader = begin(1, 3), *stalled = stage_after(leader, nth);
        struct guest *guest = stage_guest(0, stage_after(leader, 1));
        uint64_t epoch = epoch_of(leader), views = checker.views;

        stage_mark(guest);
        stalled->disk_wakes_ms = sim.now_ms + 5000;
        while (sim.now_ms < stalled->disk_wakes_ms - COMMIT_MS) {
            work_write(guest, VENUE_SPACE, 16 << 10);
            assert_in_range(stage_mark(guest), 1, COMMIT_MS);
        }
        assert_true(log_backlog(stalled->log) > 4 << 20);
        sim_await(sim_is_settled(), 1000);
        assert_true(epoch_of(leader) == epoch && checker.views == views);
        assert_int_equal(replica_of(stalled)->copies, nth > 0); /* at the founding */
        stage_close();
    }
}

TEST(a_leader_whose_disk_stays_stalled_makes_way)
{
    struct host *old = stage_begin_small(1, 3);
    struct guest *guest = stage_guest(0, stage_after(old, 1));

    old->disk_wakes_ms = NEVER;
    for (int i = 0; i < 100; i++) {
        work_write(guest, VENUE_SPACE, 2000);
        assert_in_range(stage_mark(guest), 1, 1000);
    }
    assert_ptr_not_equal(sim_leader(), old);
    old->disk_wakes_ms = sim.now_ms;
    stage_close();
}

/* Returns how many copies it took. */
static uint64_t catch_up_under_load(int64_t away_ms)
{
    stage_open(1, (struct setup){3, 4096, 512, .slice = 2});
    struct host *leader = stage_start(), *away = stage_after(leader, 1);
    struct guest *guest = stage_guest(0, leader);
    uint64_t epoch = epoch_of(leader);

    work.most_bytes = 600;
    stage_load(1000);
    host_kill(away);
    stage_load(away_ms);
    require(host_start(away));
    for (int turns = 0; !replica_of(away)->following.ready; turns++) {
        require(turns < 500);
        work_write(guest, VENUE_QUEUE, 100);
        assert_in_range(stage_mark(guest), 0, COMMIT_MS);
    }
    assert_int_equal(epoch_of(leader), epoch);
    uint64_t copies = replica_of(away)->copies;
    host_kill(stage_after(leader, 2));
    stage_load(500);
    stage_mark(guest);
    stage_close();
    return copies;
}

TEST(a_node_that_was_away_catches_up_while_the_others_serve)
{
    assert_int_equal(catch_up_under_load(50), 0);
    assert_int_equal(catch_up_under_load(10000), 1);
}

static bool is_walking(const struct host *host)
{
    return host->node->snapshot.walker.phase != WALKER_IDLE;
}

/* Returns a follower that has stored much that is now dead, among much that is live. */
static struct host *begin_wasteful(void)
{
    stage_open(1, (struct setup){3, 4096, 16, .slice = 2, .sluggish = true});
    struct host *leader = stage_start(), *follower = stage_after(leader, 1);

    for (int i = 0; i < 50; i++)
        work_write(stage_guest(0, leader), VENUE_QUEUE, 6000);
    for (int i = 0; i < 1000 && !is_walking(follower); i++)
        stage_mark(&guests[0]);
    require(is_walking(follower));
    return follower;
}

static void leave_behind(struct host *follower)
{
    for (int i = 0; i < 1000 && replica_of(follower)->following.phase != FOLLOW_CLEARING &&
                    replica_of(follower)->state == MACHINE_SOUND;
         i++) {
        work_write(&guests[0], VENUE_SPACE, 2000);
        work_take(&guests[0], VENUE_SPACE, false);
        stage_mark(&guests[0]);
    }
}

TEST(a_copy_waits_for_the_followers_own_snapshot)
{
    struct host *follower = begin_wasteful();

    follower->disk_wakes_ms = NEVER;
    leave_behind(follower);
    assert_true(is_walking(follower) && replica_of(follower)->following.phase == FOLLOW_CLEARING);
    follower->disk_wakes_ms = sim.now_ms;
    sim_await(replica_of(follower)->copies == 2, SETTLE_MS);
    host_cut_power(follower);
    stage_close();
}

TEST(half_a_copy_is_never_saved_as_a_snapshot)
{
    struct host *follower = begin_wasteful(), *leader = sim_leader();

    host_kill(follower);
    sim_run(1000);
    for (int i = 0; i < 30; i++)
        work_write(&guests[0], VENUE_SPACE, 6000);
    work_finish();
    require(host_start(follower));
    sim_await(replica_of(follower)->state == MACHINE_COPYING, SETTLE_MS);
    log_reserve(follower->log, 1 << 20, 0);
    sim_await(follower->chores[LOG_LANE_ROOM].job, 100);
    follower->chores[LOG_LANE_ROOM].due_ms += 1000; /* so that it cannot yet read its log again */
    host_stop(leader);
    sim_await(replica_of(follower)->state == MACHINE_SPOILT, 100);
    sim_run(500);
    assert_int_equal(replica_of(follower)->state, MACHINE_SPOILT);
    host_cut_power(follower);
    stage_close();
}

/* A's log is the longest, but of an earlier epoch than what B and C have committed since. */
TEST(a_longer_log_does_not_beat_a_later_one)
{
    struct host *a = stage_begin_small(1, 3);
    struct guest *guest = stage_guest(0, a);

    stage_mark(guest);
    sim_isolate(a, true);
    for (int i = 0; i < 50; i++)
        work_write(guest, VENUE_SPACE, 0);
    sim_await(sim_leader() && sim_leader() != a, 3000);
    struct host *b = sim_leader();
    stage_mark(stage_guest(1, b));
    host_kill(b);
    sim_isolate(a, false);
    sim_await(sim_leader(), SETTLE_MS);
    assert_ptr_not_equal(sim_leader(), a);
    stage_close();
}

TEST(a_majority_recovers_from_a_total_outage)
{
    for (int absent = 0; absent < 5; absent++) {
        stage_begin_small((uint64_t)absent, 5);
        stage_load(300);
        EACH_HOST (host)
            host_cut_power(host);
        for (int i = 2; i < 5; i++)
            require(host_start(stage_after(&sim.hosts[absent], i)));
        sim_await(sim_leader(), 1000);
        work_audit();
        stage_close();
    }
}

TEST(the_largest_step_passes_through_a_tunnel)
{
    struct host *leader = begin(1, 3);
    struct guest *guest = stage_guest(0, stage_after(leader, 1));
    uint64_t epoch = epoch_of(leader);

    work_write(guest, VENUE_SPACE, LARGEST_STEP_BYTES);
    work_finish();
    sim_await(sim_is_settled(), SETTLE_MS);
    checker_compare();
    assert_true(leader->node->spaces.content_bytes > LARGEST_STEP_BYTES);
    assert_true(epoch_of(leader) == epoch && guest->connections == 1);
    work_close();
    sim_close();
}

TEST(a_slow_reader_holds_up_nobody_and_fills_no_memory)
{
    struct host *leader = begin(1, 3), *follower = stage_after(leader, 1);
    struct guest *slow = stage_guest(0, follower), *other = stage_guest(1, follower);

    for (int i = 0; i < 100; i++)
        work_write(slow, VENUE_TRANSIENT, 128 << 10);
    work_finish();
    stage_mark(other);
    size_t before = leader->node->buffers.used + follower->node->buffers.used;
    slow->deaf = true;
    for (int i = 0; i < 100; i++)
        work_take(slow, VENUE_TRANSIENT, false);
    for (int i = 0; i < 50; i++)
        assert_in_range(stage_mark(other), 1, COMMIT_MS);
    assert_true(leader->node->spaces.transient_count > 75);
    assert_true(leader->node->buffers.used + follower->node->buffers.used < before + (4 << 20));
    slow->deaf = false;
    work_finish();
    assert_true(leader->node->spaces.transient_count == 0 && slow->connections == 1);
    stage_close();
}

TEST(each_node_gives_its_own_statistics)
{
    struct host *leader = stage_begin_small(1, 3), *follower = stage_after(leader, 1);
    struct host *behind = stage_after(leader, 2);

    stage_expect_stats(leader, "'role':'leader'");
    stage_expect_stats(follower, "'role':'follower'");
    stage_expect_stats(follower, stage_naming("'leader':'n#','epoch':1,", leader));
    stage_expect_stats(follower, stage_naming("'members':['n#','n", follower));
    stage_expect_stats(follower, stage_naming("'n#'", behind));
    stage_mark(stage_guest(1, leader));
    stage_expect_stats(behind, "'copies':1");
    sim_await(sim_is_settled(), 100);
    stage_expect_stats(behind, "'lag':0");
    behind->disk_wakes_ms = sim.now_ms + 1000;
    stage_mark(&guests[1]); /* and the confirmation of the one before */
    stage_expect_stats(behind, "'lag':2");
    stage_expect_stats(leader, "'lag':2");

    host_kill(leader);
    host_kill(behind);
    sim_run(1000);
    stage_expect_stats(follower, "'role':'waiting'");
    stage_expect_stats(follower, "'leader':'','epoch':1,");
    stage_expect_stats(follower, stage_naming("'members':['n#']", follower));
    stage_close();
}

static void on_answer(struct call *call, enum wire_reply kind, struct reader *reply)
{
    (void)call, (void)kind, (void)reply;
}

/* A count keeps a view of all that it has matched. */
static void count_by_selector(struct guest *guest)
{
    struct buffer args = {0};

    json_pack_text(&args, "'$queue:q'");
    json_pack_text(&args, "[[],{},true,'$1 >= 0']");
    struct call call = {WIRE_COUNT, CALL_LOOKS, 0, buffer_slice(&args), 2, .on_reply = on_answer};

    guest_submit(guest, &call);
    sim_await(call.answered, 1000);
    client_retire(&guest->client, &call);
    buffer_free(&args);
}

TEST(a_deposed_leader_frees_its_views)
{
    struct host *old = begin(1, 3);
    const struct spaces *spaces = &old->node->spaces;

    for (int i = 0; i < 1000; i++)
        work_write(stage_guest(0, old), VENUE_QUEUE, 0);
    work_finish();
    count_by_selector(&guests[0]);
    assert_int_equal(spaces->viewed, 1000);
    sim_isolate(old, true);
    sim_await(!old->node->serving, SETTLE_MS);
    assert_true(spaces->viewed == 0 && !spaces_have_chores(spaces));
    sim_isolate(old, false);
    stage_close();
}

/* Parting from any member would then never end. */
TEST(a_tunnel_with_the_largest_id_is_not_opened)
{
    struct host *leader = begin(1, 3);
    struct buffer id = {0};

    pack_uint(&id, UINT64_MAX);
    tunnels_receive(leader->node, replica_of(leader)->peers[1].member, REPLICA_MACHINE_KINDS,
                    &(struct reader){id.data, .left = 1});
    assert_int_equal(leader->node->tunnels.count, 0);
    buffer_free(&id);
    stage_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(service_resumes_within_a_second_of_a_killed_leader),
        SCENE(service_resumes_within_three_seconds_of_a_silent_leader),
        SCENE(a_leader_that_is_stopped_hands_over_at_once),
        SCENE(a_minority_refuses_and_says_why),
        SCENE(a_leader_that_does_not_know_that_it_is_deposed_answers_no_read),
        SCENE(one_stalled_disk_changes_nothing_and_slows_nobody),
        SCENE(a_leader_whose_disk_stays_stalled_makes_way),
        SCENE(a_node_that_was_away_catches_up_while_the_others_serve),
        SCENE(a_copy_waits_for_the_followers_own_snapshot),
        SCENE(half_a_copy_is_never_saved_as_a_snapshot),
        SCENE(a_longer_log_does_not_beat_a_later_one),
        SCENE(a_majority_recovers_from_a_total_outage),
        SCENE(the_largest_step_passes_through_a_tunnel),
        SCENE(a_slow_reader_holds_up_nobody_and_fills_no_memory),
        SCENE(each_node_gives_its_own_statistics),
        SCENE(a_deposed_leader_frees_its_views),
        SCENE(a_tunnel_with_the_largest_id_is_not_opened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
