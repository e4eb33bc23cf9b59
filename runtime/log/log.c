/* The log's life, and the handing out of its jobs. */
#include <assert.h>

#include "runtime/log/state.h"

int log_open(struct log **log, const struct log_options *options, struct error *error)
{
    struct memory *memory = options->memory;
    struct log *new = memory_alloc(memory, sizeof *new);

    assert(options->unit_bytes % 4096 == 0);
    *log = NULL;
    if (!new)
        return error_no_memory(error);
    *new = (struct log){
        .disk = options->disk,
        .memory = memory,
        .unit_bytes = options->unit_bytes ? options->unit_bytes : LOG_DEFAULT_UNIT_BYTES,
        .segments.memory = memory,
        .commit.draft.memory = memory,
        .snapshot.draft.memory = memory,
    };
    for (int lane = 0; lane < LOG_LANES; lane++)
        new->jobs[lane] = (struct log_job){
            .disk = new->disk, .unit_bytes = new->unit_bytes, .file = -1, .draft.memory = memory};

    int status = log_recover(new, options, error);
    if (status == MUSTER_OK)
        *log = new;
    else
        log_close(new);
    return status;
}

static void close_file(struct log *log, int file)
{
    if (file >= 0)
        log->disk->close(log->disk, file);
}

void log_close(struct log *log)
{
    for (size_t i = 0; i < log->segments.size / sizeof(struct log_segment); i++)
        close_file(log, log_segment(log, log->oldest + i)->file);
    for (int lane = 0; lane < LOG_LANES; lane++) {
        close_file(log, log->jobs[lane].file);
        buffer_free(&log->jobs[lane].draft);
    }
    buffer_free(&log->segments);
    buffer_free(&log->commit.draft);
    buffer_free(&log->snapshot.draft);
    memory_free(log->memory, log);
}

bool log_add_segment(struct log *log, int file, uint64_t file_bytes)
{
    struct log_segment segment = {.file_bytes = file_bytes, .file = file};

    buffer_append(&log->segments, &segment, sizeof segment);
    if (log->segments.failed)
        close_file(log, file);
    else
        log->segment_bytes += file_bytes;
    return !log->segments.failed;
}

void log_forget_oldest(struct log *log)
{
    uint64_t file_bytes = log_segment(log, log->oldest)->file_bytes;

    log->filled_bytes -= file_bytes;
    log->segment_bytes -= file_bytes;
    log->oldest++;
    buffer_consume(&log->segments, sizeof(struct log_segment));
}

struct log_job *log_job_next(struct log *log, enum log_lane lane)
{
    static bool (*const plan[LOG_LANES])(struct log *, struct log_job *) = {
        [LOG_LANE_COMMIT] = log_commit_plan,
        [LOG_LANE_ROOM] = log_room_plan,
        [LOG_LANE_SNAPSHOT] = log_snapshot_plan,
    };
    struct log_job *job = &log->jobs[lane];

    if (job->out || log_failure(log) || !plan[lane](log, job))
        return NULL;
    job->out = true;
    return job;
}

void log_job_done(struct log *log, struct log_job *job)
{
    assert(job->out);
    job->out = false;
    if (log_failure(log))
        return;
    if (job->error && !job->refused) {
        /* No second sync is tried: it could succeed although the kernel has dropped the data. */
        log_disk_error(&log->failure, log->disk, job->action, job->name.text, job->error);
        log->failure.status = MUSTER_EIO;
        return;
    }
    if (job->refused)
        log->refusal = job->error;
    job->done(log, job);
}

bool log_is_still(const struct log *log)
{
    for (int lane = 0; lane < LOG_LANES; lane++)
        if (log->jobs[lane].out)
            return false;
    return log->commit.durable == log->commit.appended;
}

bool log_awaits_idle(const struct log *log)
{
    bool to_mark = log->commit.unmarked && !log->commit.idle;
    bool to_trim = !log->room.quiet && log_room_has_surplus(log);

    return !log_failure(log) && (to_mark || to_trim || log->room.stalled);
}

void log_idle(struct log *log)
{
    log->commit.idle = log->room.quiet = true;
    log->room.stalled = false;
}

void log_stop(struct log *log)
{
    log->stopping = true;
    log->room.stalled = false;
    log_snapshot_give_up(log, MUSTER_ECANCELED);
}

void log_fail_no_memory(struct log *log)
{
    if (!log_failure(log))
        error_format(&log->failure, MUSTER_ENOMEM, "out of memory for the log");
}

const struct error *log_failure(const struct log *log)
{
    return log->failure.status == MUSTER_OK ? NULL : &log->failure;
}

struct log_stats log_stats(const struct log *log)
{
    const struct log_snapshot *snapshot = &log->snapshot;
    struct log_stats stats = log->stats;

    stats.disk_bytes = log->segment_bytes + log->room.spare_bytes + snapshot->current.file_bytes;
    if (snapshot->stage != LOG_SNAPSHOT_NONE)
        stats.disk_bytes += snapshot->next.file_bytes;
    return stats;
}
