/* What recovery refuses, and that it then names the place and changes nothing. */
#include "runtime/log/format.h"
#include "tests/log/rig.h"
#include "tests/support/test.h"

static struct log_head head_of(struct rig *rig, const char *name)
{
    struct slice file = fake_disk_peek(rig->disk, name);
    struct log_head head;

    require(file.data && log_head_decode(file.data, &head));
    return head;
}

/* A stopped store with a snapshot and several segments, one record spanning two of them. */
static struct rig *stopped_store(void)
{
    struct rig *rig = rig_new(1);

    rig->disk->capacity_bytes = 48 * RIG_UNIT;
    rig_open(rig);
    for (uint32_t i = 0; log_stats(rig->log).snapshots == 0; i++) {
        require(i < 1000 && rig_put(rig, i % 8, 300) == MUSTER_OK);
        rig_settle(rig);
    }
    rig->no_snapshots = true;
    for (uint32_t i = 0; i < 8; i++) {
        require(rig_put(rig, i, i == 3 ? RIG_UNIT + 100 : 100 * i) == MUSTER_OK);
        rig_settle(rig);
    }
    rig_stop(rig);
    return rig;
}

/* Where the last batch is, which in a stopped store is the empty one. */
static struct log_place last_batch(struct rig *rig)
{
    struct log_head snapshot = head_of(rig, LOG_SNAPSHOT_NAME);
    struct log_place at = {snapshot.store_id, snapshot.segment, LOG_HEAD_BYTES}, last = at;

    for (;;) {
        struct slice file = fake_disk_peek(rig->disk, log_segment_name(at.segment).text);
        struct log_batch batch;
        if (!log_batch_decode(file.data + at.offset, at, &batch))
            return last;
        last = at;
        at.offset += log_batch_bytes(batch.payload_bytes);
        if (at.offset == file.size)
            at = (struct log_place){at.store_id, at.segment + 1, LOG_HEAD_BYTES};
    }
}

static void expect_refusal(struct rig *rig, const char *name, const char *words)
{
    uint64_t operations = rig->disk->operations;

    assert_int_equal(rig_try_open(rig), MUSTER_EDAMAGED);
    assert_int_equal(rig->disk->operations, operations);
    if (!strstr(rig->error.text, name) || !strstr(rig->error.text, words))
        fail_msg("expected \"%s\" and \"%s\" in: %s", name, words, rig->error.text);
}

static uint64_t offset_named(const struct rig *rig)
{
    return strtoull(strstr(rig->error.text, "offset ") + strlen("offset "), NULL, 10);
}

/* Flips a bit of every byte up to `end`. The offset named must be that of its head or batch. */
static void flip_through(struct rig *rig, const char *name, struct log_place place, uint64_t end)
{
    for (uint64_t at = 0, next = LOG_HEAD_BYTES; at < end; at++) {
        if (at == next) {
            struct log_batch batch;
            place.offset = at;
            require(log_batch_decode(fake_disk_peek(rig->disk, name).data + at, place, &batch));
            next += log_batch_bytes(batch.payload_bytes);
        }
        fake_disk_flip(rig->disk, name, at, (int)(at % 7 + at / 7 % 2));
        expect_refusal(rig, name, "damaged at offset ");
        assert_int_equal(offset_named(rig), place.offset);
        fake_disk_flip(rig->disk, name, at, (int)(at % 7 + at / 7 % 2));
    }
}

TEST(a_flip_in_any_acknowledged_byte_is_refused)
{
    struct rig *rig = stopped_store();
    struct log_head snapshot = head_of(rig, LOG_SNAPSHOT_NAME);
    struct log_place last = last_batch(rig), place = {.store_id = snapshot.store_id};
    uint64_t digest = rig_digest(rig);

    assert_true(snapshot.file_bytes > LOG_HEAD_BYTES && last.segment >= snapshot.segment + 2);
    flip_through(rig, LOG_SNAPSHOT_NAME, place, snapshot.file_bytes);
    for (place.segment = snapshot.segment; place.segment <= last.segment; place.segment++) {
        struct log_name name = log_segment_name(place.segment);
        uint64_t size = fake_disk_peek(rig->disk, name.text).size;
        flip_through(rig, name.text, place, place.segment < last.segment ? size : last.offset);
    }
    assert_int_equal(rig_digest(rig), digest);
    rig_open(rig);
    rig_free(rig);
}

TEST(a_flip_past_the_acknowledged_bytes_is_wiped)
{
    struct rig *rig = stopped_store();
    struct log_place last = last_batch(rig);
    struct log_name name = log_segment_name(last.segment);
    uint64_t size = fake_disk_peek(rig->disk, name.text).size;

    fake_disk_flip(rig->disk, name.text, last.offset + 3, 0);
    fake_disk_flip(rig->disk, name.text, size - 1, 0);
    rig_open(rig);
    rig_kill(rig);
    fake_disk_power_cut(rig->disk);
    for (uint64_t at = last.offset; at < size; at++)
        assert_int_equal(fake_disk_peek(rig->disk, name.text).data[at], 0);
    rig_free(rig);
}

TEST(going_idle_protects_the_last_batch)
{
    struct rig *rig = rig_new(1);
    struct log_name name = log_segment_name(1);

    rig_open(rig);
    assert_int_equal(rig_put(rig, 0, 10), MUSTER_OK);
    rig_settle(rig);
    assert_true(log_awaits_idle(rig->log));
    log_idle(rig->log);
    rig_settle(rig);
    assert_false(log_awaits_idle(rig->log));
    rig_kill(rig);
    fake_disk_power_cut(rig->disk);
    fake_disk_flip(rig->disk, name.text, LOG_HEAD_BYTES + LOG_BATCH_HEADER_BYTES, 0);
    expect_refusal(rig, name.text, "offset 512");
    rig_free(rig);
}

static void remove_file(struct rig *rig, const char *name)
{
    require(rig->disk->disk.remove(&rig->disk->disk, name) == 0);
}

static void overwrite(struct rig *rig, const char *name, uint64_t offset, const char *sector)
{
    struct disk *disk = &rig->disk->disk;
    int file = disk->open(disk, name, false);

    require(file >= 0 && disk->write(disk, file, offset, sector, LOG_SECTOR_BYTES) == 0);
    disk->close(disk, file);
}

/* The snapshot, and then each segment that holds a batch. False past the last. */
static bool needed_file(struct rig *rig, uint64_t index, struct log_name *name)
{
    uint64_t segment = head_of(rig, LOG_SNAPSHOT_NAME).segment + index - 1;

    *name = index == 0 ? log_name(LOG_SNAPSHOT_NAME) : log_segment_name(segment);
    return segment <= last_batch(rig).segment;
}

TEST(a_missing_file_is_refused)
{
    struct log_name name;

    for (uint64_t index = 0, more = true; more; index++) {
        struct rig *rig = stopped_store();
        more = needed_file(rig, index, &name);
        if (more) {
            remove_file(rig, name.text);
            expect_refusal(rig, name.text, "is missing");
        }
        rig_free(rig);
    }
}

TEST(losing_all_the_newest_segments_is_refused)
{
    struct rig *rig = stopped_store();
    uint64_t first = head_of(rig, LOG_SNAPSHOT_NAME).segment, last = last_batch(rig).segment;

    for (uint64_t n = last + 1; fake_disk_peek(rig->disk, log_segment_name(n).text).data; n++)
        remove_file(rig, log_segment_name(n).text);
    for (uint64_t n = last; n >= first; n--) {
        remove_file(rig, log_segment_name(n).text);
        expect_refusal(rig, log_segment_name(n).text, "is missing");
    }
    rig_free(rig);
}

TEST(a_young_store_misses_either_of_its_files)
{
    const struct log_name names[] = {log_name(LOG_SNAPSHOT_NAME), log_segment_name(1)};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct rig *rig = rig_new(1);
        rig_open(rig);
        rig_append(rig, 0, 10);
        rig_stop(rig);
        assert_null(fake_disk_peek(rig->disk, log_segment_name(2).text).data);
        remove_file(rig, names[i].text);
        expect_refusal(rig, names[i].text, "is missing");
        rig_free(rig);
    }
}

TEST(a_truncated_file_is_refused)
{
    struct log_name name;

    for (uint64_t index = 0, more = true; more; index++) {
        struct rig *rig = stopped_store();
        struct disk *disk = &rig->disk->disk;
        more = needed_file(rig, index, &name);
        for (uint64_t size = more ? fake_disk_peek(rig->disk, name.text).size : 0; size > 0;) {
            int file = disk->open(disk, name.text, false);
            size -= LOG_SECTOR_BYTES / 2;
            disk->truncate(disk, file, size);
            disk->close(disk, file);
            expect_refusal(rig, name.text, "cut short");
            assert_int_equal(offset_named(rig), size);
        }
        rig_free(rig);
    }
}

TEST(a_batch_is_good_only_in_its_own_place)
{
    struct rig *rig = rig_new(1);
    struct log_name name = log_segment_name(1);
    char sector[LOG_SECTOR_BYTES];

    rig_open(rig);
    for (uint32_t key = 0; key < 2; key++) {
        rig_append(rig, key, 10);
        rig_settle(rig);
    }
    rig_stop(rig);
    memcpy(sector, fake_disk_peek(rig->disk, name.text).data + LOG_HEAD_BYTES, sizeof sector);
    overwrite(rig, name.text, LOG_HEAD_BYTES + sizeof sector, sector);
    expect_refusal(rig, name.text, "offset 1024: a batch that had been synced fails its checksum");
    rig_free(rig);
}

static void rewrite_head(struct rig *rig, const char *name, struct log_head head)
{
    char sector[LOG_HEAD_BYTES];

    log_head_encode(sector, &head);
    overwrite(rig, name, 0, sector);
}

TEST(a_later_format_is_refused)
{
    for (uint64_t index = 0; index < 2; index++) {
        struct rig *rig = stopped_store();
        struct log_name name;
        require(needed_file(rig, index, &name));
        rewrite_head(rig, name.text, (struct log_head){.format = LOG_FORMAT + 1});
        expect_refusal(rig, name.text, "is in format 2");
        rig_free(rig);
    }
}

TEST(a_segment_of_another_store_is_refused)
{
    struct rig *rig = stopped_store();
    struct log_name name = log_segment_name(last_batch(rig).segment);
    struct log_head head = head_of(rig, name.text);

    head.store_id++;
    rewrite_head(rig, name.text, head);
    expect_refusal(rig, name.text, "another store");
    rig_free(rig);
}

static int reject(void *arg, struct slice record, struct error *error)
{
    (void)record;
    ++*(int *)arg;
    return error_set(error, MUSTER_EINVAL, "not understood");
}

TEST(a_failed_replay_stops_recovery_and_changes_nothing)
{
    struct rig *rig = stopped_store();
    uint64_t operations = rig->disk->operations;
    int calls = 0;
    struct log_options options = {.disk = &rig->disk->disk, .replay = reject, .arg = &calls};

    assert_int_equal(log_open(&rig->log, &options, &rig->error), MUSTER_EINVAL);
    assert_string_equal(rig->error.text, "not understood");
    assert_int_equal(calls, 1);
    assert_int_equal(rig->disk->operations, operations);
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flip_in_any_acknowledged_byte_is_refused),
        cmocka_unit_test(a_flip_past_the_acknowledged_bytes_is_wiped),
        cmocka_unit_test(going_idle_protects_the_last_batch),
        cmocka_unit_test(a_missing_file_is_refused),
        cmocka_unit_test(losing_all_the_newest_segments_is_refused),
        cmocka_unit_test(a_young_store_misses_either_of_its_files),
        cmocka_unit_test(a_truncated_file_is_refused),
        cmocka_unit_test(a_batch_is_good_only_in_its_own_place),
        cmocka_unit_test(a_later_format_is_refused),
        cmocka_unit_test(a_segment_of_another_store_is_refused),
        cmocka_unit_test(a_failed_replay_stops_recovery_and_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
