/* Seeded workloads, each cut short at every one of its disk operations. The rig checks recovery. */
#include "base/random.h"
#include "tests/log/rig.h"
#include "tests/support/test.h"

enum {
    STEPS = 2500,
    SMALL_DISK = 24 * RIG_UNIT,
    MEDIUM_DISK = 64 * RIG_UNIT,
};

/* Mostly the machine dies. Sometimes only the process does, and leaves its writes unsynced. */
static void crash(struct rig *rig)
{
    if (rig->log)
        rig_kill(rig);
    if (random_below(&rig->random, 4) == 0)
        fake_disk_restart(rig->disk);
    else
        fake_disk_power_cut(rig->disk);
}

/* Crashes the first recovery at its first operation, the next at its second, and so on. */
static void recover_with_crashes(struct rig *rig)
{
    for (uint64_t operation = 1;; operation++) {
        rig->disk->stop_in = operation;
        int status = rig_try_open(rig);
        if (!rig->disk->stopped)
            break;
        require(status == MUSTER_OK || status == MUSTER_EIO);
        crash(rig);
    }
    if (!rig->log)
        fail_msg("%s", rig->error.text);
    rig->disk->stop_in = 0;
}

static void recover_and_go_on(struct rig *rig)
{
    if (random_below(&rig->random, 2))
        recover_with_crashes(rig);
    else
        rig_open(rig);
    rig_churn(rig, (int)random_below(&rig->random, 150));
    require(!log_failure(rig->log));
    crash(rig);
    rig_open(rig);
}

static struct rig *start(uint64_t seed, uint64_t capacity_bytes)
{
    struct rig *rig = rig_new(seed);

    if (capacity_bytes)
        rig->disk->capacity_bytes = capacity_bytes;
    return rig;
}

static void work(struct rig *rig)
{
    if (rig_try_open(rig) != MUSTER_OK)
        return;
    rig_churn(rig, STEPS);
    log_stop(rig->log);
    rig_settle(rig);
}

/* Never idle, and long enough to fill segments that have been used before. */
static void work_steadily(struct rig *rig)
{
    if (rig_try_open(rig) != MUSTER_OK)
        return;
    for (uint32_t i = 0; i < 150 && rig_put(rig, i % 3, RIG_UNIT) == MUSTER_OK; i++)
        rig_turn(rig);
}

/* Returns the snapshots that the whole workload completes. */
static uint64_t crash_everywhere(void (*load)(struct rig *), uint64_t seed, uint64_t capacity_bytes)
{
    for (uint64_t operation = 1;; operation++) {
        struct rig *rig = start(seed, capacity_bytes);

        rig->disk->stop_in = operation;
        load(rig);
        bool stopped = rig->disk->stopped;
        uint64_t snapshots = stopped ? 0 : log_stats(rig->log).snapshots;
        require(stopped || rig->acknowledged > 100);
        rig->random += operation;
        crash(rig);
        recover_and_go_on(rig);
        rig_free(rig);
        if (!stopped)
            return snapshots;
    }
}

TEST(crashes_on_a_large_disk)
{
    for (uint64_t seed = 1; seed <= 2; seed++)
        crash_everywhere(work, seed, 0);
}

TEST(crashes_among_snapshots)
{
    for (uint64_t seed = 11; seed <= 13; seed++)
        assert_true(crash_everywhere(work, seed, MEDIUM_DISK) > 0);
}

TEST(crashes_among_reused_segments)
{
    assert_true(crash_everywhere(work_steadily, 41, 0) > 1);
}

TEST(crashes_on_a_full_disk)
{
    for (uint64_t seed = 21; seed <= 23; seed++)
        assert_true(crash_everywhere(work, seed, SMALL_DISK) > 0);
}

TEST(one_store_outlives_many_crashes_while_its_disk_fills_and_empties)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct rig *rig = rig_new(seed);

        rig_open(rig);
        for (int life = 0; life < 100; life++) {
            rig->disk->capacity_bytes = random_below(&rig->random, 2 * MEDIUM_DISK);
            rig->disk->stop_in = 1 + random_below(&rig->random, 200);
            rig_churn(rig, STEPS);
            require(rig->disk->stopped || !log_failure(rig->log));
            crash(rig);
            recover_with_crashes(rig);
        }
        assert_true(rig->acknowledged > 1000);
        rig_free(rig);
    }
}

/*
 * After the failure the process starts again, trusting the kernel's cache, and only then does the
 * power go. Returns false if the workload has fewer such calls.
 */
static bool fail_once(uint64_t seed, uint64_t call, bool sync)
{
    struct rig *rig = start(seed, MEDIUM_DISK);
    uint64_t *countdown = sync ? &rig->disk->fail_sync_in : &rig->disk->fail_write_in;

    *countdown = call;
    work(rig);
    bool struck = *countdown == 0;
    if (rig->log) {
        const struct error *failure = log_failure(rig->log);
        require(struck == (failure != NULL));
        require(!failure || strstr(failure->text, sync ? "cannot sync" : "cannot write"));
        require(!failure || rig_reserve(rig, 0) == MUSTER_EIO);
        rig_kill(rig);
    }
    fake_disk_restart(rig->disk);
    rig->random += call;
    recover_and_go_on(rig);
    rig_free(rig);
    return struck;
}

TEST(any_failed_sync_stops_the_log_and_loses_nothing)
{
    uint64_t call = 1;
    while (fail_once(31, call, true))
        call++;
    assert_true(call > 100);
}

TEST(any_failed_write_stops_the_log_and_loses_nothing)
{
    uint64_t call = 1;
    while (fail_once(32, call, false))
        call++;
    assert_true(call > 100);
}

TEST(any_failed_allocation_loses_nothing)
{
    for (size_t allocation = 1;; allocation++) {
        struct rig *rig = start(33, MEDIUM_DISK);

        rig->memory.fail_in = allocation;
        for (int life = 0; life < 2; life++) {
            work(rig);
            const struct error *failure = rig->log ? log_failure(rig->log) : &rig->error;
            require(!failure || failure->status == MUSTER_ENOMEM);
            crash(rig);
        }
        bool struck = rig->memory.fail_in == 0;
        rig->memory.fail_in = 0;
        rig_open(rig);
        rig_free(rig);
        if (!struck)
            break;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(crashes_on_a_large_disk),
        cmocka_unit_test(crashes_among_snapshots),
        cmocka_unit_test(crashes_among_reused_segments),
        cmocka_unit_test(crashes_on_a_full_disk),
        cmocka_unit_test(one_store_outlives_many_crashes_while_its_disk_fills_and_empties),
        cmocka_unit_test(any_failed_sync_stops_the_log_and_loses_nothing),
        cmocka_unit_test(any_failed_write_stops_the_log_and_loses_nothing),
        cmocka_unit_test(any_failed_allocation_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
