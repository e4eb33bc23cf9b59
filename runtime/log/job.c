#include "runtime/log/job.h"

#include <errno.h>

enum {
    /* Larger writes leave larger pages in the cache, which each small commit then has to walk. */
    ZEROS_BYTES = 64 << 10,
    /* A commit's sync waits for whatever else the device has been given. */
    ZEROS_PER_SYNC_BYTES = 512 << 10,
    /* A segment takes at most one part in this many of the free space. */
    FREE_SHARE = 64,
};

bool log_disk_full(int error)
{
    return error == -ENOSPC || error == -EDQUOT;
}

bool log_out_of_descriptors(int error)
{
    return error == -EMFILE || error == -ENFILE;
}

static bool out_of_room(int error)
{
    return log_disk_full(error) || error == -EFBIG;
}

int log_disk_error(struct error *error, const struct disk *disk, const char *action,
                   const char *name, int code)
{
    return error_set(error, out_of_room(code) ? MUSTER_EFULL : MUSTER_EIO, "cannot %s %s/%s: %s",
                     action, disk->folder, name, strerror(-code));
}

/* Notes the outcome of a disk call that the log cannot do without. */
static bool must(struct log_job *job, const char *action, int64_t result)
{
    job->error = result < 0 ? (int)result : 0;
    job->action = action;
    job->refused = false;
    return result >= 0;
}

/* The same, for a call whose work can be thrown away if there is no room for it. */
static bool may(struct log_job *job, const char *action, int64_t result)
{
    if (must(job, action, result))
        return true;
    job->refused = out_of_room(job->error) || log_out_of_descriptors(job->error);
    return false;
}

static bool create(struct log_job *job, const char *name)
{
    job->name = log_name(name);
    if (job->file >= 0)
        return true;
    int file = job->disk->open(job->disk, name, true);
    job->file = MAX(file, -1);
    return may(job, "create", file);
}

static void close_file(struct log_job *job)
{
    if (job->file >= 0)
        job->disk->close(job->disk, job->file);
    job->file = -1;
}

/* Removes the job's file, and keeps any refusal that led to this. */
static void discard(struct log_job *job)
{
    close_file(job);
    int result = job->disk->remove(job->disk, job->name.text);
    if (result < 0 && result != -ENOENT && (job->refused || !job->error))
        must(job, "remove", result);
}

static bool sync_file(struct log_job *job)
{
    return may(job, "sync", job->disk->sync(job->disk, job->file));
}

static bool write_bytes(struct log_job *job, uint64_t offset, const char *data, size_t size)
{
    return may(job, "write", job->disk->write(job->disk, job->file, offset, data, size));
}

static bool write_batch(struct log_job *job)
{
    log_batch_encode(job->draft.data, job->place, job->batch);
    return write_bytes(job, job->place.offset, job->draft.data, job->draft.size) && sync_file(job);
}

/* A file gets its real name only when it is whole, so recovery may insist that it is. */
static bool publish(struct log_job *job, const char *name)
{
    struct disk *disk = job->disk;
    char head[LOG_HEAD_BYTES];

    log_head_encode(head, &job->head);
    return write_bytes(job, 0, head, sizeof head) && sync_file(job) &&
           may(job, "rename", disk->rename(disk, job->name.text, name)) &&
           must(job, "sync the folder of", disk->sync_folder(disk));
}

/* The free space only guides choices, so a disk that cannot tell is taken to have none. */
static uint64_t measure(struct log_job *job)
{
    int64_t free_bytes = job->disk->free_bytes(job->disk);
    job->free_bytes = free_bytes < 0 ? 0 : (uint64_t)free_bytes;
    return job->free_bytes;
}

static uint64_t whole_units(const struct log_job *job, uint64_t bytes)
{
    return bytes - bytes % job->unit_bytes;
}

void log_job_commit(struct log_job *job)
{
    write_batch(job);
    job->refused = false; /* the space was ours already, so this is no ordinary full disk */
    if (job->place.offset + job->draft.size < job->head.file_bytes)
        return;
    if (!job->reusable)
        job->disk->uncache(job->disk, job->file);
    close_file(job);
}

/* It is synced, so that it is still there to drain a full disk after a crash. */
static bool extend_spare(struct log_job *job, uint64_t size)
{
    struct disk *disk = job->disk;
    uint64_t old = job->spare_bytes;

    if (may(job, "extend", disk->allocate(disk, job->file, old, size - old)) && sync_file(job))
        return true;
    disk->truncate(disk, job->file, old); /* a failed allocation may keep what it got */
    return false;
}

static bool resize_spare(struct log_job *job, uint64_t size)
{
    struct disk *disk = job->disk;
    bool resized =
        create(job, LOG_SPARE_NAME) &&
        (size > job->spare_bytes ? extend_spare(job, size)
                                 : may(job, "shorten", disk->truncate(disk, job->file, size)));

    if (resized)
        job->spare_bytes = size;
    close_file(job);
    return resized;
}

void log_job_resize_spare(struct log_job *job)
{
    uint64_t within_reach = job->spare_bytes + whole_units(job, measure(job));
    uint64_t size = MAX(job->least_spare_bytes, MIN(job->most_spare_bytes, within_reach));

    if (!resize_spare(job, size) && job->refused && size > job->least_spare_bytes)
        resize_spare(job, job->least_spare_bytes);
    job->tight = job->spare_bytes < job->most_spare_bytes;
    measure(job);
}

/* A commit into space that is only allocated must also sync the note that it is now written. */
static bool write_zeros(struct log_job *job)
{
    static const char zeros[ZEROS_BYTES];
    uint64_t size = job->head.file_bytes;

    for (uint64_t at = 0; at < size; at += sizeof zeros) {
        if (at > 0 && at % ZEROS_PER_SYNC_BYTES == 0 && !sync_file(job))
            return false;
        if (!write_bytes(job, at, zeros, MIN(sizeof zeros, size - at)))
            return false;
    }
    return true;
}

static bool try_segment(struct log_job *job, uint64_t size)
{
    job->head.file_bytes = size;
    if (create(job, LOG_NEW_SEGMENT_NAME) &&
        may(job, "extend", job->disk->allocate(job->disk, job->file, 0, size)) &&
        write_zeros(job) && publish(job, log_segment_name(job->head.segment).text))
        return true;
    discard(job);
    return false;
}

void log_job_make_segment(struct log_job *job)
{
    uint64_t unit = job->unit_bytes;
    uint64_t share = whole_units(job, measure(job) / FREE_SHARE);
    uint64_t size = MAX(job->least_file_bytes, MIN(job->head.file_bytes, share));

    while (!try_segment(job, size) && job->refused) {
        job->tight = true;
        if (size > unit)
            size = unit;
        else if (!log_disk_full(job->error) || job->spare_bytes < job->least_spare_bytes + unit ||
                 !resize_spare(job, job->spare_bytes - unit))
            break;
    }
    measure(job);
}

/* Its old batches fail their checksums in the new place, and recovery reads no spent segment. */
void log_job_reuse_segment(struct log_job *job)
{
    int file = job->disk->open(job->disk, job->name.text, false);

    job->file = MAX(file, -1);
    if (file >= 0 && publish(job, log_segment_name(job->head.segment).text)) {
        measure(job);
        return;
    }
    discard(job);
    if (!job->error || job->refused)
        log_job_make_segment(job);
}

void log_job_write_snapshot(struct log_job *job)
{
    if (create(job, LOG_NEW_SNAPSHOT_NAME) && write_batch(job))
        job->disk->uncache(job->disk, job->file);
}

void log_job_publish_snapshot(struct log_job *job)
{
    struct disk *disk = job->disk;
    int old = disk->open(disk, LOG_SNAPSHOT_NAME, false); /* or the rename would free it at once */
    bool published = create(job, LOG_NEW_SNAPSHOT_NAME) && publish(job, LOG_SNAPSHOT_NAME);

    if (published)
        close_file(job);
    if (old >= 0)
        (published ? disk->dispose : disk->close)(disk, old);
    measure(job);
}

void log_job_discard_snapshot(struct log_job *job)
{
    int file = job->file;

    job->name = log_name(LOG_NEW_SNAPSHOT_NAME);
    job->file = -1;
    discard(job);
    if (file >= 0) /* recovery reads nothing of it, if it does come back */
        job->disk->dispose(job->disk, file);
    measure(job);
}

void log_job_remove(struct log_job *job)
{
    discard(job);
    measure(job);
}

/* If a crash undid this removal and not the next, it would leave a gap among the segments. */
void log_job_remove_newest(struct log_job *job)
{
    log_job_remove(job);
    if (!job->error)
        must(job, "sync the folder of", job->disk->sync_folder(job->disk));
}

void log_job_run(struct log_job *job)
{
    job->error = 0;
    job->refused = job->tight = false;
    job->run(job);
}
