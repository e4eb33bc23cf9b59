/* A cluster whose nodes run out of disk space or descriptors. Times are simulated. */
#include "tests/cluster/stage.h"

enum {
    TRIALS = 20
};

static void expect_reason(const struct host *host, const char *words)
{
    struct error why;

    node_explain(host->node, &why);
    demand(strstr(why.text, words), "n%d says: %s", host->number, why.text);
}

/* The client has been told these words, and so has the leader's operator. */
static void expect_refused(const struct host *leader, const char *words)
{
    const char *shortage = node_shortage(leader->node);

    demand(strstr(work.refusal.text, words), "the refusal says: %s", work.refusal.text);
    demand(shortage && strstr(shortage, words), "the operator is told: %s",
           shortage ? shortage : "nothing");
}

TEST(a_follower_with_no_room_for_a_copy_asks_ever_less_often)
{
    struct host *leader = stage_begin_small(1, 3), *full = stage_after(leader, 1);

    host_kill(full);
    sim_run(1000);
    for (int i = 0; i < 100; i++)
        work_write(stage_guest(0, leader), VENUE_QUEUE, 2000);
    work_finish();
    require(host_start(full));
    full->disk->capacity_bytes = 0;
    sim_run(40000);
    assert_in_range(checker.moments[MOMENT_REREADS], 3, 7);
    assert_in_range(stage_mark(&guests[0]), 1, COMMIT_MS);
    sim_await(replica_of(full)->follow_ms > sim.now_ms + 5000, 20000);
    stage_expect_stats(full, "'log_epoch':1,");
    expect_reason(full, "this node's disk is too full");
    full->disk->capacity_bytes = UINT64_MAX;
    stage_close();
}

TEST(a_full_follower_says_so_and_so_do_those_who_need_it)
{
    for (int victim = 0; victim <= 2; victim += 2) {
        struct host *leader = stage_begin_small(1, 3), *full = stage_after(leader, 1);

        full->disk->capacity_bytes = 0;
        for (int i = 0; i < 200; i++)
            work_write(stage_guest(0, leader), VENUE_QUEUE, 2000);
        work_finish();
        stage_expect_stats(full, "'role':'waiting'");
        expect_reason(full, "this node's disk is too full");
        host_kill(stage_after(leader, victim));
        sim_run(1000);
        stage_expect_refusal(stage_after(leader, 2 - victim),
                             stage_naming("the disk of n# is full", full));
        stage_expect_stats(stage_after(leader, 2 - victim), "'role':'waiting'");
        full->disk->capacity_bytes = UINT64_MAX;
        sim_await(sim_leader(), 1000);
        stage_close();
    }
}

static struct host *begin_with_small_disks(int count)
{
    stage_open(1, (struct setup){3, 32 << 10, 8 << 10, .whole_spare = true});
    struct host *leader = stage_start();

    for (int i = 1; i <= count; i++) {
        struct host *host = stage_after(leader, i);
        host_kill(host);
        host->disk->capacity_bytes = 4 << 20;
        require(stage_start() == leader);
    }
    return leader;
}

static void write_mebibytes(const struct host *host, int count)
{
    for (int i = 0; i < 32 * count; i++) {
        work_write(stage_guest(0, host), VENUE_QUEUE, 32 << 10);
        work_finish();
    }
}

TEST(a_full_follower_catches_up_once_the_cluster_is_drained)
{
    struct host *leader = begin_with_small_disks(1), *full = stage_after(leader, 1);

    write_mebibytes(leader, 6);
    sim_run(5000);
    stage_expect_stats(full, "'role':'waiting'");
    stage_expect_stats(full, "disk is too full");
    assert_int_equal(checker.moments[MOMENT_REREADS], 0);
    stage_guest(0, leader);
    work_audit();
    sim_await(sim_is_settled(), 1000);
    stage_expect_stats(full, "'role':'follower'");
    stage_close();
}

TEST(a_leader_whose_followers_are_full_refuses_writes_and_can_be_drained)
{
    struct host *leader = begin_with_small_disks(2);
    uint64_t epoch = epoch_of(leader);

    work.may_be_refused = true;
    write_mebibytes(leader, 6);
    assert_in_range(work.refusals, 32 * 4, 32 * 5 + 16);
    expect_refused(leader, "the disk of n");
    work_audit();
    sim_await(!replica_of(leader)->leading.cramped, 1000);
    stage_mark(&guests[0]);
    assert_int_equal(epoch_of(leader), epoch);
    stage_close();
}

/* Has the host's log obtain segments, or find out that it cannot. */
static int reserve(struct host *host, size_t bytes)
{
    int status;

    for (int turns = 0; (status = log_reserve(host->log, bytes, 0)) == MUSTER_EPENDING; turns++) {
        require(turns < 1000);
        host->due_ms = sim.now_ms;
        sim_run(1);
    }
    return status;
}

/* Writes until one is refused. */
static void fill_up(const struct host *host, size_t bytes)
{
    work.may_be_refused = true;
    for (uint64_t refusals = work.refusals, writes = 0; work.refusals == refusals; writes++) {
        require(writes < 5000);
        work_write(stage_guest(0, host), VENUE_QUEUE, bytes);
        work_finish();
    }
}

TEST(a_follower_that_lacks_descriptors_is_not_said_to_be_full)
{
    struct host *leader = begin_with_small_disks(0), *needed = stage_after(leader, 1);

    host_kill(stage_after(leader, 2));
    stage_mark(stage_guest(0, leader));
    sim_run(1000);
    needed->disk->no_descriptors = true;
    work.may_be_refused = true;
    work_write(&guests[0], VENUE_QUEUE, 1 << 20);
    sim_await(!sim_leader(), 1000);
    expect_reason(leader, stage_naming("no majority: too many files are open on n#", needed));
    needed->disk->no_descriptors = false;
    stage_close();
}

/* A follower needs a descriptor to extend its spare, well before it needs one to store a record. */
TEST(a_write_that_is_refused_for_a_followers_descriptors_says_so)
{
    struct host *leader = begin_with_small_disks(0), *needed = stage_after(leader, 1);

    host_kill(stage_after(leader, 2));
    write_mebibytes(leader, 1);
    assert_int_equal(reserve(needed, 2 << 20), MUSTER_OK);
    needed->disk->no_descriptors = true;
    fill_up(leader, 32 << 10);
    expect_refused(leader, stage_naming("too many files are open on n#", needed));
    needed->disk->no_descriptors = false;
    stage_close();
}

TEST(a_follower_outlasts_a_copy_for_which_it_has_no_descriptors)
{
    struct host *leader = stage_begin_small(1, 3), *away = stage_after(leader, 1);

    host_kill(away);
    sim_run(1000);
    for (int i = 0; i < 100; i++)
        work_write(stage_guest(0, leader), VENUE_QUEUE, 2000);
    work_finish();
    require(host_start(away));
    away->disk->no_descriptors = true;
    sim_run(10000);
    assert_int_equal(replica_of(away)->state, MACHINE_SPOILT);
    expect_reason(away, "too many files are open");
    away->disk->no_descriptors = false;
    stage_close();
}

static void leave_room(const struct host *host, uint64_t bytes)
{
    host->disk->capacity_bytes = fake_disk_used_bytes(host->disk) + bytes;
}

/* A burst is more than the followers have credit for, so some records are yet to be sent. */
static void write_and_play(void)
{
    for (uint64_t burst = sim_below(8); burst > 0; burst--)
        work_write(&guests[sim_below(GUESTS)], VENUE_QUEUE, 2000);
    stage_load(10);
}

TEST(a_full_leader_hands_over_and_refuses_nothing)
{
    for (uint64_t seed = 1; seed <= TRIALS; seed++) {
        struct host *old = stage_begin_small(seed, seed % 2 ? 3 : 5);
        uint64_t epoch = epoch_of(old), copies = checker.moments[MOMENT_COPIES];
        bool another = seed % 4 == 0; /* of five is nearly full too */

        stage_load(100);
        leave_room(old, sim_below(50000));
        if (another)
            leave_room(stage_after(old, 1 + (int)sim_below(4)), 0);
        for (int writes = 0; sim_leader() == old; writes++) {
            require(writes < 1000);
            write_and_play();
        }
        sim_await(sim_leader(), COMMIT_MS * 5);
        sim_await(replica_of(old)->following.phase > FOLLOW_ASKED, COMMIT_MS * 5);
        assert_true(another || checker.moments[MOMENT_COPIES] == copies);
        for (int writes = 0; writes < 10; writes++)
            write_and_play();
        work_finish();
        uint64_t handovers = checker.moments[MOMENT_HANDS_OVER];
        assert_in_range(handovers, 1, 1 + another); /* which may pass, and fill up soon after */
        assert_true(sim_leader() != old && epoch_of(sim_leader()) == epoch + handovers);
        EACH_HOST (host)
            host->disk->capacity_bytes = UINT64_MAX;
        stage_close();
    }
}

TEST(disks_that_are_equally_full_keep_their_leader_and_can_be_drained)
{
    for (int nodes = 3; nodes <= 5; nodes += 2) {
        stage_open(1, (struct setup){nodes, 32 << 10, 8 << 10, .whole_spare = true});
        EACH_HOST (host)
            host->disk->capacity_bytes = 4 << 20;
        struct host *leader = stage_start();
        uint64_t epoch = epoch_of(leader);

        for (int round = 0; round < 10; round++) {
            fill_up(leader, 2000);
            work_take(&guests[0], VENUE_QUEUE, false);
            sim_run(3000);
        }
        work_audit();
        sim_await(!replica_of(leader)->leading.cramped, 1000);
        stage_mark(&guests[0]);
        assert_int_equal(epoch_of(leader), epoch);
        stage_close();
    }
}

/* Returns how long it took to be answered or refused. */
static int64_t write_too_much(void)
{
    int64_t began_ms = sim.now_ms;

    work_write(&guests[0], VENUE_QUEUE, 1 << 20);
    work_finish();
    return sim.now_ms - began_ms;
}

static struct host *begin_with_a_full_leader(void)
{
    struct host *leader = stage_begin_small(1, 3);

    stage_mark(stage_guest(0, leader));
    leave_room(leader, 100000);
    assert_int_equal(reserve(leader, 1 << 20), MUSTER_EFULL);
    work.may_be_refused = true;
    return leader;
}

TEST(a_full_leader_stays_until_a_majority_of_the_others_has_room)
{
    struct host *leader = begin_with_a_full_leader(), *last = stage_after(leader, 1);

    leave_room(last, 0);
    assert_in_range(write_too_much(), 0, 200);
    expect_refused(leader, "disk is full");
    assert_int_equal(checker.moments[MOMENT_TRIES], 1);
    sim_run(6000);
    assert_ptr_equal(sim_leader(), leader);
    last->disk->capacity_bytes = UINT64_MAX;
    sim_run(1000);
    work.may_be_refused = false;
    write_too_much();
    assert_ptr_not_equal(sim_leader(), leader);
    leader->disk->capacity_bytes = UINT64_MAX;
    stage_close();
}

TEST(a_full_leader_does_not_wait_long_for_a_follower_that_cannot_answer)
{
    for (int stalls = 0; stalls <= 1; stalls++) {
        struct host *leader = begin_with_a_full_leader(), *other = stage_after(leader, 1);

        if (stalls)
            other->disk_wakes_ms = NEVER;
        else
            host_kill(other);
        sim_run(1000);
        for (int tries = 1; tries <= 2; tries++) {
            assert_in_range(write_too_much(), 0, stalls && tries == 1 ? 1200 : 200);
            assert_true(work.refusals == (uint64_t)tries && sim_leader() == leader);
        }
        sim_run(6000);
        other->disk_wakes_ms = sim.now_ms;
        leader->disk->capacity_bytes = UINT64_MAX;
        assert_ptr_equal(stage_start(), leader);
        stage_close();
    }
}

/* Asking it anew after each trial would outlast the pause between two, and so never end. */
TEST(a_full_leader_with_a_slow_disk_refuses_after_one_trial)
{
    struct host *leader = begin_with_a_full_leader();

    leave_room(stage_after(leader, 1), 0);
    leader->disk_ms = 4000;
    write_too_much();
    expect_refused(leader, "disk is full");
    assert_int_equal(checker.moments[MOMENT_TRIES], 1);
    leader->disk_ms = 1;
    EACH_HOST (host)
        host->disk->capacity_bytes = UINT64_MAX;
    stage_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(a_follower_with_no_room_for_a_copy_asks_ever_less_often),
        SCENE(a_full_follower_says_so_and_so_do_those_who_need_it),
        SCENE(a_full_follower_catches_up_once_the_cluster_is_drained),
        SCENE(a_leader_whose_followers_are_full_refuses_writes_and_can_be_drained),
        SCENE(a_follower_that_lacks_descriptors_is_not_said_to_be_full),
        SCENE(a_write_that_is_refused_for_a_followers_descriptors_says_so),
        SCENE(a_follower_outlasts_a_copy_for_which_it_has_no_descriptors),
        SCENE(a_full_leader_hands_over_and_refuses_nothing),
        SCENE(disks_that_are_equally_full_keep_their_leader_and_can_be_drained),
        SCENE(a_full_leader_stays_until_a_majority_of_the_others_has_room),
        SCENE(a_full_leader_does_not_wait_long_for_a_follower_that_cannot_answer),
        SCENE(a_full_leader_with_a_slow_disk_refuses_after_one_trial),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
