#include "tests/log/rig.h"

#include <xxhash.h>

#include "base/random.h"
#include "tests/support/test.h"

#define IN_SNAPSHOT UINT32_MAX /* as a position */

enum {
    CHURN_KEYS = 24,
    MOST_TURNS = 10000,
};

struct rig *rig_new(uint64_t seed)
{
    struct rig *rig = calloc(1, sizeof *rig);

    require(rig);
    rig->random = seed;
    rig->disk = fake_disk_new(random_next(&rig->random));
    return rig;
}

void rig_free(struct rig *rig)
{
    if (rig->log)
        rig_kill(rig);
    fake_disk_free(rig->disk);
    buffer_free(&rig->history);
    free(rig);
}

static uint64_t weight(struct change change)
{
    return change.size ? sizeof change + change.size : 0;
}

static void apply(struct rig *rig, struct change change)
{
    rig->live_bytes += weight(change) - weight(rig->table[change.key]);
    rig->table[change.key] = change;
}

static struct buffer encode(struct change change)
{
    struct buffer record = {0};
    uint64_t random = change.stamp;

    buffer_append(&record, &change, sizeof change);
    while (record.size < sizeof change + change.size) {
        uint64_t word = random_next(&random);
        buffer_append(&record, &word, sizeof word);
    }
    buffer_truncate(&record, sizeof change + change.size);
    return record;
}

static int replay(void *arg, struct slice record, struct error *error)
{
    struct rig *rig = arg;
    struct change change;

    (void)error;
    require(record.size >= sizeof change);
    memcpy(&change, record.data, sizeof change);
    require(change.key < RIG_KEYS && record.size == sizeof change + change.size);

    struct buffer expected = encode(change);
    require(slice_equal(record, buffer_slice(&expected)));
    buffer_free(&expected);

    require(rig->replayed_to == 0 || change.position == rig->replayed_to);
    if (change.position != IN_SNAPSHOT)
        rig->replayed_to = change.position + 1;
    apply(rig, change);
    return MUSTER_OK;
}

static void check_recovered(struct rig *rig)
{
    const struct change *history = (const struct change *)rig->history.data;
    uint64_t count = log_appended(rig->log);
    uint32_t stamps[RIG_KEYS] = {0};

    require(log_durable(rig->log) == count);
    require(count >= rig->acknowledged);
    require(count <= rig->history.size / sizeof *history);
    require(rig->replayed_to == 0 || rig->replayed_to == count);
    for (uint64_t i = 0; i < count; i++)
        stamps[history[i].key] = history[i].size ? history[i].stamp : 0;
    for (int key = 0; key < RIG_KEYS; key++)
        require(stamps[key] == (rig->table[key].size ? rig->table[key].stamp : 0));

    /* A node reveals what it has recovered, so from now on that too must last. */
    buffer_truncate(&rig->history, count * sizeof *history);
    rig->acknowledged = count;
}

int rig_try_open(struct rig *rig)
{
    struct log_options options = {.disk = &rig->disk->disk,
                                  .memory = &rig->memory,
                                  .new_store_id = random_next(&rig->random),
                                  .unit_bytes = RIG_UNIT,
                                  .replay = replay,
                                  .arg = rig};

    memset(rig->table, 0, sizeof rig->table);
    rig->live_bytes = rig->replayed_to = 0;
    int status = log_open(&rig->log, &options, &rig->error);
    if (status == MUSTER_OK)
        check_recovered(rig);
    else
        require(rig->disk->open_files == 0 && rig->memory.used == 0);
    return status;
}

void rig_open(struct rig *rig)
{
    if (rig_try_open(rig) != MUSTER_OK)
        fail_msg("%s", rig->error.text);
    require(rig->log);
}

void rig_kill(struct rig *rig)
{
    log_close(rig->log);
    require(rig->disk->open_files == 0 && rig->memory.used == 0);
    rig->log = NULL;
    rig->walking = false;
    memset(rig->jobs, 0, sizeof rig->jobs);
}

void rig_stop(struct rig *rig)
{
    log_stop(rig->log);
    rig_settle(rig);
    rig_kill(rig);
}

bool rig_step(struct rig *rig, enum log_lane lane)
{
    struct log_job *job = rig->jobs[lane];

    if (!job) {
        rig->jobs[lane] = log_job_next(rig->log, lane);
        rig->ran[lane] = false;
        return rig->jobs[lane] != NULL;
    }
    if (!rig->ran[lane]) {
        log_job_run(job);
        rig->ran[lane] = true;
        return true;
    }
    bool had_failed = log_failure(rig->log);
    log_job_done(rig->log, job);
    rig->jobs[lane] = NULL;
    require(log_durable(rig->log) >= rig->acknowledged);
    require(!had_failed || log_durable(rig->log) == rig->acknowledged);
    rig->acknowledged = log_durable(rig->log);
    return true;
}

static void walk_one_key(struct rig *rig)
{
    while (rig->walk_key < RIG_KEYS && rig->table[rig->walk_key].size == 0)
        rig->walk_key++;
    if (rig->walk_key == RIG_KEYS) {
        log_snapshot_end(rig->log);
        rig->walking = false;
        return;
    }
    struct change change = rig->table[rig->walk_key++];
    change.position = IN_SNAPSHOT;
    struct buffer record = encode(change);
    log_snapshot_add(rig->log, buffer_slice(&record));
    buffer_free(&record);
}

bool rig_walk(struct rig *rig)
{
    if (!rig->no_snapshots && log_snapshot_begin(rig->log, rig->live_bytes)) {
        require(!rig->walking);
        rig->walking = true;
        rig->walk_key = 0;
        rig->snapshots_begun++;
        return true;
    }
    int status = rig->walking ? log_snapshot_ready(rig->log) : MUSTER_EPENDING;
    if (status == MUSTER_OK) {
        walk_one_key(rig);
    } else if (status != MUSTER_EPENDING) {
        rig->walking = false;
        rig->snapshots_given_up++;
    }
    return status != MUSTER_EPENDING;
}

bool rig_turn(struct rig *rig)
{
    bool moved = false;

    for (int i = 0; i < 8; i++)
        moved |= rig_walk(rig);
    for (int lane = 0; lane < LOG_LANES; lane++)
        do
            moved |= rig_step(rig, lane);
        while (rig->jobs[lane]);
    return moved;
}

void rig_settle(struct rig *rig)
{
    for (int turns = 0; rig_turn(rig); turns++)
        require(turns < MOST_TURNS);
}

int rig_reserve(struct rig *rig, uint32_t size)
{
    size_t bytes = sizeof(struct change) + size;
    uint64_t spare = rig->live_bytes + rig->live_bytes / 4 + bytes + 4 * RIG_UNIT;

    return log_reserve(rig->log, bytes, size ? spare : 0);
}

void rig_append(struct rig *rig, uint32_t key, uint32_t size)
{
    struct change change = {(uint32_t)log_appended(rig->log),
                            (uint32_t)random_next(&rig->random) | 1, key, size};
    struct buffer record = encode(change);

    log_append(rig->log, buffer_slice(&record));
    buffer_free(&record);
    buffer_append(&rig->history, &change, sizeof change);
    apply(rig, change);
}

int rig_put(struct rig *rig, uint32_t key, uint32_t size)
{
    int status;

    for (int turns = 0; (status = rig_reserve(rig, size)) == MUSTER_EPENDING; turns++) {
        require(rig_turn(rig)); /* or the asker would wait for ever */
        require(turns < MOST_TURNS);
    }
    if (status == MUSTER_OK)
        rig_append(rig, key, size);
    return status;
}

static void change_at_random(struct rig *rig)
{
    uint64_t kind = random_below(&rig->random, 32);
    uint64_t most = kind == 0 ? 3 * RIG_UNIT : kind < 8 ? 2000 : 200;
    uint32_t size = kind >= 24 ? 0 : 1 + (uint32_t)random_below(&rig->random, most);
    uint32_t key = (uint32_t)random_below(&rig->random, CHURN_KEYS);
    bool unreserved = random_below(&rig->random, 50) == 0;

    if (unreserved || rig_reserve(rig, size) == MUSTER_OK)
        rig_append(rig, key, size);
}

void rig_churn(struct rig *rig, int steps)
{
    for (int i = 0; i < steps && !log_failure(rig->log); i++) {
        uint64_t choice = random_below(&rig->random, 32);
        if (choice < 6)
            change_at_random(rig);
        else if (choice < 14)
            rig_walk(rig);
        else if (choice > 14)
            rig_step(rig, (enum log_lane)(choice % LOG_LANES));
        else if (log_awaits_idle(rig->log))
            log_idle(rig->log);
    }
}

struct digest {
    struct fake_disk *disk;
    uint64_t sum;
};

static void add_file(void *arg, const char *name)
{
    struct digest *digest = arg;
    struct slice bytes = fake_disk_peek(digest->disk, name);

    digest->sum += XXH3_64bits_withSeed(bytes.data, bytes.size, XXH3_64bits(name, strlen(name)));
}

uint64_t rig_digest(struct rig *rig)
{
    struct digest digest = {.disk = rig->disk};

    rig->disk->disk.list(&rig->disk->disk, add_file, &digest);
    return digest.sum;
}
