/* What commits cost, how much disk the log takes, and what it does when there is no more. */
#include "base/random.h"
#include "runtime/log/format.h"
#include "tests/log/rig.h"
#include "tests/support/test.h"

static struct rig *opened(uint64_t capacity_units)
{
    struct rig *rig = rig_new(1);

    rig->disk->capacity_bytes = capacity_units * RIG_UNIT;
    rig_open(rig);
    return rig;
}

static void reopen_and_free(struct rig *rig)
{
    rig_stop(rig);
    assert_int_equal(rig->acknowledged, rig->history.size / sizeof(struct change));
    fake_disk_power_cut(rig->disk);
    rig_open(rig);
    rig_free(rig);
}

/* One request at a time, each with a batch and a mark of its own: the most wasteful client. */
static int put_alone(struct rig *rig, uint32_t key, uint32_t size)
{
    int status = rig_put(rig, key, size);

    rig_turn(rig);
    log_idle(rig->log);
    rig_turn(rig);
    return status;
}

/* Returns how many keys there was room for. */
static uint32_t fill(struct rig *rig, uint32_t size)
{
    uint32_t count = 0;
    int status;

    while ((status = put_alone(rig, count, size)) == MUSTER_OK)
        require(++count < RIG_KEYS);
    assert_int_equal(status, MUSTER_EFULL);
    return count;
}

static void drain(struct rig *rig, uint32_t count)
{
    for (uint32_t key = 0; key < count; key++)
        assert_int_equal(put_alone(rig, key, 0), MUSTER_OK);
}

static uint64_t spare_bytes(struct rig *rig)
{
    return fake_disk_peek(rig->disk, LOG_SPARE_NAME).size;
}

TEST(one_write_and_one_sync_cover_all_that_arrived_meanwhile)
{
    struct rig *rig = opened(1000);

    rig_append(rig, 0, 10);
    assert_true(rig_step(rig, LOG_LANE_COMMIT));
    for (uint32_t key = 1; key <= 50; key++)
        rig_append(rig, key, 10);
    assert_int_equal(log_backlog(rig->log), 51 * (LOG_LENGTH_BYTES + sizeof(struct change) + 10));
    rig_step(rig, LOG_LANE_COMMIT);
    assert_int_equal(log_durable(rig->log), 0);
    rig_step(rig, LOG_LANE_COMMIT);
    assert_int_equal(log_durable(rig->log), 1);

    uint64_t operations = rig->disk->operations;
    while (rig_step(rig, LOG_LANE_COMMIT))
        continue;
    assert_int_equal(log_durable(rig->log), 51);
    assert_int_equal(log_backlog(rig->log), 0);
    assert_int_equal(rig->disk->operations - operations, 2);
    reopen_and_free(rig);
}

TEST(a_steady_client_pays_one_sync_a_request_and_never_waits_for_room)
{
    struct rig *rig = opened(100000);

    assert_int_equal(rig_put(rig, 0, 100), MUSTER_OK);
    rig_settle(rig);
    for (uint32_t key = 1; key < RIG_KEYS; key++) {
        assert_int_equal(rig_reserve(rig, 100), MUSTER_OK);
        rig_append(rig, key, 100);
        rig_settle(rig);
    }
    assert_int_equal(log_stats(rig->log).syncs, RIG_KEYS);
    reopen_and_free(rig);
}

TEST(what_was_reserved_commits_with_no_other_lane)
{
    struct rig *rig = opened(400);

    for (int i = 0; i < 3000; i++) {
        uint32_t size = (uint32_t)random_below(&rig->random, i % 50 ? 1500 : 30 * RIG_UNIT);
        assert_int_equal(rig_put(rig, 0, size), MUSTER_OK);
        if (i % 3 == 0)
            continue;
        while (rig_step(rig, LOG_LANE_COMMIT))
            continue;
        assert_int_equal(log_durable(rig->log), log_appended(rig->log));
    }
    reopen_and_free(rig);
}

TEST(records_are_cut_between_segments_at_any_byte)
{
    for (uint32_t size = RIG_UNIT - 650; size < RIG_UNIT - 550; size++) {
        struct rig *rig = opened(100);
        rig_settle(rig);
        rig_append(rig, 0, size);
        rig_append(rig, 1, 1);
        reopen_and_free(rig);
    }
}

TEST(a_busy_log_writes_its_bytes_about_once)
{
    struct rig *rig = rig_new(1);

    rig_open(rig);
    for (uint32_t i = 0; i < 2000; i++) {
        assert_int_equal(rig_put(rig, 0, RIG_UNIT - 100), MUSTER_OK);
        rig_turn(rig);
    }
    assert_in_range(rig->disk->written_bytes, 2000 * RIG_UNIT, 2400 * RIG_UNIT);
    rig_stop(rig);
    rig_open(rig);
    rig_free(rig);
}

TEST(disk_use_follows_the_live_data)
{
    struct rig *rig = opened(1000000);
    uint64_t most = 0;

    assert_int_equal(rig_put(rig, 0, 100), MUSTER_OK);
    for (uint32_t i = 0; i < 200000; i++) {
        assert_int_equal(rig_put(rig, 1, i % 2 ? 0 : 100), MUSTER_OK);
        if (i % 16 == 0)
            rig_turn(rig);
        most = MAX(most, log_stats(rig->log).disk_bytes);
    }
    rig_settle(rig);
    assert_in_range(most, 1, 144 * RIG_UNIT);
    assert_int_equal(log_stats(rig->log).disk_bytes, fake_disk_used_bytes(rig->disk));
    reopen_and_free(rig);
}

TEST(the_files_and_the_spare_shrink_after_a_drain)
{
    struct rig *rig = opened(1000000);

    for (uint32_t key = 0; key < 500; key++)
        assert_int_equal(put_alone(rig, key, 8000), MUSTER_OK);
    assert_true(spare_bytes(rig) > rig->live_bytes);
    assert_in_range(fake_disk_used_bytes(rig->disk), 1, 3 * rig->live_bytes);
    drain(rig, 500);
    rig_settle(rig);
    assert_in_range(spare_bytes(rig), 1, 16 * RIG_UNIT);
    assert_in_range(fake_disk_used_bytes(rig->disk), 1, 144 * RIG_UNIT);
    reopen_and_free(rig);
}

/* Sets aside far more than is then used. */
static struct rig *over_reserved(void)
{
    struct rig *rig = opened(1000000);

    while (log_reserve(rig->log, 200 * RIG_UNIT, 0) == MUSTER_EPENDING) {
        log_idle(rig->log); /* which must not undo the work */
        require(rig_turn(rig));
    }
    rig_append(rig, 0, 100);
    rig_settle(rig);
    assert_true(fake_disk_used_bytes(rig->disk) > 200 * RIG_UNIT);
    return rig;
}

static void idle(struct rig *rig)
{
    for (int rounds = 0; log_awaits_idle(rig->log); rounds++) {
        require(rounds < 100);
        log_idle(rig->log);
        rig_settle(rig);
    }
}

TEST(segments_that_a_large_ask_left_unused_go_when_the_log_is_idle)
{
    struct rig *rig = over_reserved();

    idle(rig);
    assert_in_range(fake_disk_used_bytes(rig->disk), 1, 64 * RIG_UNIT);
    assert_int_equal(log_stats(rig->log).disk_bytes, fake_disk_used_bytes(rig->disk));
    assert_int_equal(rig_put(rig, 1, 100 * RIG_UNIT), MUSTER_OK);
    reopen_and_free(rig);
}

TEST(a_crash_while_they_go_leaves_no_gap)
{
    bool stopped = true;

    for (uint64_t operation = 1; stopped; operation++) {
        struct rig *rig = over_reserved();

        rig->disk->stop_in = operation;
        idle(rig);
        stopped = rig->disk->stopped;
        rig_kill(rig);
        fake_disk_power_cut(rig->disk);
        rig->disk->stop_in = 0;
        rig_open(rig);
        rig_settle(rig);
        idle(rig);
        assert_in_range(fake_disk_used_bytes(rig->disk), 1, 64 * RIG_UNIT);
        rig_free(rig);
    }
}

TEST(a_low_estimate_does_not_make_snapshots_spin)
{
    struct rig *rig = opened(1000000);

    for (uint32_t key = 0; key < 100; key++)
        assert_int_equal(rig_put(rig, key, 8000), MUSTER_OK);
    rig->live_bytes = 0;
    rig_settle(rig);
    assert_in_range(rig->snapshots_begun, 1, 3);
    reopen_and_free(rig);
}

TEST(a_small_disk_never_refuses_a_little_live_data)
{
    for (uint64_t units = 12; units <= 96; units += 7) {
        struct rig *rig = opened(units);
        for (uint32_t i = 0; i < 2000; i++)
            assert_int_equal(put_alone(rig, i % 4, 100), MUSTER_OK);
        reopen_and_free(rig);
    }
}

TEST(a_full_disk_refuses_until_it_is_freed)
{
    struct rig *rig = opened(64);
    uint32_t count = fill(rig, 1000);

    assert_true(rig->live_bytes > 64 * RIG_UNIT / 3);
    assert_int_equal(put_alone(rig, count, 1000), MUSTER_EFULL);
    rig_settle(rig);
    rig->disk->capacity_bytes *= 2;
    assert_int_equal(put_alone(rig, count, 1000), MUSTER_OK);
    reopen_and_free(rig);
}

TEST(a_full_disk_can_be_drained_and_then_takes_writes_again)
{
    static const uint32_t sizes[] = {50, 700, 5 * RIG_UNIT};

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        for (uint64_t units = 32; units <= 64; units += 16) {
            struct rig *rig = opened(units);
            uint32_t count = fill(rig, sizes[i]);
            assert_true(count > 0);
            drain(rig, count);
            /* The log's place in its segment differs, which can cost one large record. */
            assert_true(fill(rig, sizes[i]) >= MAX(1, count - count / 16 - 1));
            reopen_and_free(rig);
        }
    }
}

TEST(a_disk_that_others_have_filled_can_be_drained_after_a_restart)
{
    for (uint32_t count = 10; count < RIG_KEYS; count += 1 + count / 4) {
        struct rig *rig = opened(1000000);

        for (uint32_t key = 0; key < count; key++)
            assert_int_equal(rig_put(rig, key, count % 2 ? 100 : 400), MUSTER_OK);
        rig_settle(rig);
        rig_kill(rig);
        fake_disk_power_cut(rig->disk);
        rig->disk->capacity_bytes = fake_disk_used_bytes(rig->disk);
        rig_open(rig);
        drain(rig, count);
        assert_int_equal(put_alone(rig, 0, 100), MUSTER_OK);
        reopen_and_free(rig);
    }
}

/* As when leases are renewed: the log grows, and the live data stays. */
TEST(a_full_disk_takes_small_asks_for_ever_at_a_bounded_cost)
{
    struct rig *rig = opened(256);
    uint32_t count = fill(rig, 400);
    uint64_t before = log_stats(rig->log).snapshots, logged_bytes = 0;

    for (; logged_bytes < 4 * rig->disk->capacity_bytes; logged_bytes += 2 * LOG_SECTOR_BYTES)
        assert_int_equal(put_alone(rig, count, 0), MUSTER_OK);
    uint64_t snapshot_bytes = (log_stats(rig->log).snapshots - before) * rig->live_bytes;
    assert_in_range(snapshot_bytes, 1, 10 * logged_bytes);
    reopen_and_free(rig);
}

TEST(a_record_too_large_for_the_disk_leaves_it_as_it_was)
{
    struct rig *rig = opened(64);

    assert_int_equal(put_alone(rig, 0, 100), MUSTER_OK);
    rig_settle(rig);
    uint64_t used = fake_disk_used_bytes(rig->disk);
    assert_int_equal(rig_put(rig, 1, 100 * RIG_UNIT), MUSTER_EFULL);
    assert_int_equal(rig_reserve(rig, 100), MUSTER_OK);
    rig_settle(rig);
    assert_int_equal(fake_disk_used_bytes(rig->disk), used);
    reopen_and_free(rig);
}

TEST(an_ask_that_can_be_met_is_not_refused_with_one_that_cannot)
{
    struct rig *rig = opened(64);
    int large = MUSTER_EPENDING, small = MUSTER_EPENDING;

    for (int turns = 0; large == MUSTER_EPENDING || small == MUSTER_EPENDING; turns++) {
        require(turns < 20 && (turns == 0 || rig_turn(rig)));
        if (large == MUSTER_EPENDING)
            large = rig_reserve(rig, 100 * RIG_UNIT);
        if (small == MUSTER_EPENDING)
            small = rig_reserve(rig, 5 * RIG_UNIT);
    }
    assert_int_equal(large, MUSTER_EFULL);
    assert_int_equal(small, MUSTER_OK);
    rig_free(rig);
}

TEST(a_record_that_was_not_reserved_waits_for_space)
{
    struct rig *rig = opened(8);

    rig_append(rig, 0, 20 * RIG_UNIT);
    rig_settle(rig);
    assert_int_equal(log_durable(rig->log), 0);
    assert_null(log_failure(rig->log));
    rig->disk->capacity_bytes *= 10;
    assert_true(log_awaits_idle(rig->log));
    log_idle(rig->log);
    rig_settle(rig);
    assert_int_equal(log_durable(rig->log), 1);
    reopen_and_free(rig);
}

TEST(a_snapshot_that_finds_no_room_is_removed_and_tried_later)
{
    struct rig *rig = opened(1000000);

    for (uint32_t i = 0; !rig->walking; i++) {
        require(i < 1000);
        rig_append(rig, i % 50, 4000); /* unreserved, so there is no spare to borrow */
        rig_turn(rig);
    }
    rig->disk->capacity_bytes = fake_disk_used_bytes(rig->disk) + 8 * RIG_UNIT;
    rig_settle(rig);
    assert_int_equal(rig->snapshots_begun, 1);
    assert_int_equal(rig->snapshots_given_up, 1);
    assert_null(fake_disk_peek(rig->disk, LOG_NEW_SNAPSHOT_NAME).data);
    assert_null(log_failure(rig->log));

    rig->disk->capacity_bytes *= 4;
    for (uint32_t i = 0; log_stats(rig->log).snapshots == 0; i++)
        require(i < 1000 && put_alone(rig, i % 50, 4000) == MUSTER_OK);
    reopen_and_free(rig);
}

TEST(a_store_cannot_start_on_a_full_disk_but_can_once_it_is_freed)
{
    for (uint64_t capacity = 0; capacity <= RIG_UNIT; capacity += RIG_UNIT) {
        struct rig *rig = rig_new(1);
        rig->disk->capacity_bytes = capacity;
        assert_int_equal(rig_try_open(rig), MUSTER_EFULL);
        rig->disk->capacity_bytes = 16 * RIG_UNIT;
        rig_open(rig);
        rig_free(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_write_and_one_sync_cover_all_that_arrived_meanwhile),
        cmocka_unit_test(a_steady_client_pays_one_sync_a_request_and_never_waits_for_room),
        cmocka_unit_test(what_was_reserved_commits_with_no_other_lane),
        cmocka_unit_test(records_are_cut_between_segments_at_any_byte),
        cmocka_unit_test(a_busy_log_writes_its_bytes_about_once),
        cmocka_unit_test(disk_use_follows_the_live_data),
        cmocka_unit_test(the_files_and_the_spare_shrink_after_a_drain),
        cmocka_unit_test(segments_that_a_large_ask_left_unused_go_when_the_log_is_idle),
        cmocka_unit_test(a_crash_while_they_go_leaves_no_gap),
        cmocka_unit_test(a_low_estimate_does_not_make_snapshots_spin),
        cmocka_unit_test(a_small_disk_never_refuses_a_little_live_data),
        cmocka_unit_test(a_full_disk_refuses_until_it_is_freed),
        cmocka_unit_test(a_full_disk_can_be_drained_and_then_takes_writes_again),
        cmocka_unit_test(a_disk_that_others_have_filled_can_be_drained_after_a_restart),
        cmocka_unit_test(a_full_disk_takes_small_asks_for_ever_at_a_bounded_cost),
        cmocka_unit_test(a_record_too_large_for_the_disk_leaves_it_as_it_was),
        cmocka_unit_test(an_ask_that_can_be_met_is_not_refused_with_one_that_cannot),
        cmocka_unit_test(a_record_that_was_not_reserved_waits_for_space),
        cmocka_unit_test(a_snapshot_that_finds_no_room_is_removed_and_tried_later),
        cmocka_unit_test(a_store_cannot_start_on_a_full_disk_but_can_once_it_is_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
