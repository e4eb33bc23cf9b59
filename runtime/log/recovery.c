/*
 * Makes a store that has been read fit to append to. Every step can be cut short by another crash
 * and done again, and none needs new space.
 */
#include "runtime/log/recovery.h"

#include <errno.h>

static void survey(void *arg, const char *name)
{
    struct log_recovery *recovery = arg;
    uint64_t segment = log_segment_number(name);

    recovery->newest = MAX(recovery->newest, segment);
    recovery->has_snapshot |= strcmp(name, LOG_SNAPSHOT_NAME) == 0;
}

/* One that cannot be removed costs only space, and is tried again at the next start. */
static void remove_if_replaced(void *arg, const char *name)
{
    struct log *log = ((struct log_recovery *)arg)->log;
    uint64_t segment = log_segment_number(name);

    if (segment > 0 && segment < log->oldest)
        log->disk->remove(log->disk, name);
}

static int list(struct log_recovery *recovery, disk_visit_fn *visit)
{
    struct disk *disk = recovery->log->disk;

    recovery->name = log_name("");
    return log_recovery_check(recovery, "list", disk->list(disk, visit, recovery));
}

static int remove_unfinished(struct log_recovery *recovery)
{
    static const char *const names[] = {LOG_NEW_SEGMENT_NAME, LOG_NEW_SNAPSHOT_NAME};
    struct disk *disk = recovery->log->disk;
    int result = 0;

    for (size_t i = 0; i < COUNT_OF(names) && (result == 0 || result == -ENOENT); i++) {
        recovery->name = log_name(names[i]);
        result = disk->remove(disk, names[i]);
    }
    return log_recovery_check(recovery, "remove", result == -ENOENT ? 0 : result);
}

static int create_file(struct log_recovery *recovery, void (*run)(struct log_job *),
                       uint64_t file_bytes)
{
    struct log *log = recovery->log;
    struct log_job job = {
        .run = run,
        .disk = log->disk,
        .unit_bytes = log->unit_bytes,
        .file = -1,
        .head = {LOG_FORMAT, recovery->options->new_store_id, 1, file_bytes, 0, 0},
        .least_file_bytes = file_bytes,
    };

    log_job_run(&job);
    if (job.file >= 0)
        log->disk->close(log->disk, job.file);
    recovery->name = job.name;
    return log_recovery_check(recovery, job.action, job.error);
}

/* A store always has a snapshot and a segment, so each shows the loss of the other. */
static int create_store(struct log_recovery *recovery)
{
    int status = log_replay_nothing(recovery);

    if (status == MUSTER_OK)
        status = remove_unfinished(recovery);
    if (status == MUSTER_OK)
        status = create_file(recovery, log_job_make_segment, recovery->log->unit_bytes);
    if (status == MUSTER_OK)
        status = create_file(recovery, log_job_publish_snapshot, LOG_HEAD_BYTES);
    return status;
}

static int write_back(struct log_recovery *recovery, uint64_t offset, const char *data, size_t size)
{
    struct disk *disk = recovery->log->disk;
    return log_recovery_check(recovery, "write",
                              disk->write(disk, recovery->file, offset, data, size));
}

static int sync_file(struct log_recovery *recovery)
{
    struct disk *disk = recovery->log->disk;
    return log_recovery_check(recovery, "sync", disk->sync(disk, recovery->file));
}

/*
 * The last batch may be only in the kernel's cache. If its sync failed, the cache even takes it for
 * written, so syncing is not enough: it is written again.
 */
static int secure_last_batch(struct log_recovery *recovery)
{
    struct log_place last = recovery->last;
    int status = log_recovery_open(recovery, log_segment_name(last.segment));

    if (status == MUSTER_OK)
        status = log_recovery_read(recovery, last.offset, recovery->last_bytes);
    if (status == MUSTER_OK)
        status = write_back(recovery, last.offset, recovery->bytes.data, recovery->last_bytes);
    return status == MUSTER_OK ? sync_file(recovery) : status;
}

static int zero_from(struct log_recovery *recovery, uint64_t offset, uint64_t file_bytes)
{
    int status = log_recovery_read(recovery, 0, file_bytes);
    char *bytes = recovery->bytes.data;

    for (uint64_t end = offset; status == MUSTER_OK && end < file_bytes;) {
        while (end < file_bytes && !log_sector_is_blank(bytes + end))
            end += LOG_SECTOR_BYTES;
        if (end > offset)
            status =
                write_back(recovery, offset, memset(bytes + offset, 0, end - offset), end - offset);
        offset = end += LOG_SECTOR_BYTES;
    }
    return status;
}

/* It is synced even if it looks blank: the zeros may be those of a recovery that was killed. */
static int reopen_segment(struct log_recovery *recovery, uint64_t number)
{
    struct log_segment *segment = log_segment(recovery->log, number);
    uint64_t offset = number == recovery->tail.segment ? recovery->tail.offset : LOG_HEAD_BYTES;
    int status = log_recovery_open(recovery, log_segment_name(number));

    if (status == MUSTER_OK && recovery->torn)
        status = zero_from(recovery, offset, segment->file_bytes);
    if (status == MUSTER_OK)
        status = sync_file(recovery);
    segment->file = recovery->file;
    recovery->file = -1;
    return status;
}

/* A copy of the folder may have a hole where the spare was, so it is allocated afresh. */
static void adopt_spare(struct log *log)
{
    struct disk *disk = log->disk;
    int file = disk->open(disk, LOG_SPARE_NAME, false);

    if (file < 0)
        return;
    int64_t found = disk->size(disk, file);
    uint64_t size = found < 0 ? 0 : (uint64_t)found / log->unit_bytes * log->unit_bytes;
    if (size > 0 && disk->allocate(disk, file, 0, size) < 0)
        size = 0;
    disk->truncate(disk, file, size);
    disk->close(disk, file);
    log->room.spare_bytes = size;
    /* At this it neither grows nor shrinks, unless the live data turns out to be far less. */
    log->room.held_bytes = log->room.peak_live_bytes = size / 2;
}

static int repair(struct log_recovery *recovery)
{
    struct log *log = recovery->log;

    /* The snapshot's name must be on disk before the segments that it replaces go. */
    recovery->name = log_name("");
    int status = log_recovery_check(recovery, "sync", log->disk->sync_folder(log->disk));
    if (status == MUSTER_OK)
        status = remove_unfinished(recovery);
    if (status == MUSTER_OK)
        status = list(recovery, remove_if_replaced);
    if (status == MUSTER_OK && recovery->last_bytes > 0)
        status = secure_last_batch(recovery);
    for (uint64_t n = recovery->tail.segment; status == MUSTER_OK && n <= log_newest(log); n++)
        status = reopen_segment(recovery, n);
    return status;
}

static void resume(struct log *log, const struct log_recovery *recovery)
{
    struct log_commit *commit = &log->commit;

    commit->segment = recovery->tail.segment;
    commit->offset = recovery->tail.offset;
    commit->appended = commit->taken = commit->durable = recovery->position;
    adopt_spare(log);

    int64_t free_bytes = log->disk->free_bytes(log->disk);
    log->room.free_bytes = free_bytes < 0 ? 0 : (uint64_t)free_bytes;
}

static void end_recovery(struct log_recovery *recovery)
{
    if (recovery->file >= 0)
        recovery->log->disk->close(recovery->log->disk, recovery->file);
    buffer_free(&recovery->bytes);
    buffer_free(&recovery->partial);
}

int log_reread(struct log *log, log_replay_fn *replay, void *arg, struct error *error)
{
    struct log scratch = {.disk = log->disk};
    struct log_options options = {.replay = replay, .arg = arg};
    struct log_recovery recovery = {&scratch, &options, error, .file = -1};
    int status = log_replay(&recovery);

    end_recovery(&recovery);
    buffer_free(&scratch.segments);
    if (!log_out_of_descriptors(recovery.code))
        return status;
    log->refusal = recovery.code;
    return MUSTER_EPENDING;
}

int log_recover(struct log *log, const struct log_options *options, struct error *error)
{
    struct log_recovery recovery = {.log = log,
                                    .options = options,
                                    .error = error,
                                    .file = -1,
                                    .bytes.memory = log->memory,
                                    .partial.memory = log->memory};
    int status = list(&recovery, survey);

    if (status == MUSTER_OK && !recovery.has_snapshot)
        status = create_store(&recovery);
    if (status == MUSTER_OK)
        status = log_replay(&recovery);
    if (status == MUSTER_OK)
        status = repair(&recovery);
    if (status == MUSTER_OK)
        resume(log, &recovery);
    end_recovery(&recovery);
    return status;
}
