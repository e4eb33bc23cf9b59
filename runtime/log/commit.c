/*
 * Group commit. Records gather in a draft while one batch is written and synced; then the draft
 * becomes the next batch, with no copy. So all that precedes a batch is on disk before it is.
 *
 * A draft that does not fit is cut, in mid-record if need be, to fill its segment exactly. The last
 * sector of a segment is written only once the next segment exists. A full segment therefore proves
 * that there is another, which is how recovery notices the loss of the newest file.
 *
 * Nothing vouches for the latest batch, so an empty one, a mark, follows it when things go quiet.
 */
#include <assert.h>

#include "runtime/log/state.h"

enum {
    KEPT_DRAFT_BYTES = 4 << 20,
};

void log_append(struct log *log, struct slice record)
{
    assert(record.size <= LOG_MAX_RECORD_BYTES && !log->stopping);
    log->commit.appended++;
    if (log_failure(log))
        return;
    log_draft_add_record(&log->commit.draft, record);
    if (log->commit.draft.failed)
        log_fail_no_memory(log);
}

uint64_t log_appended(const struct log *log)
{
    return log->commit.appended;
}

uint64_t log_durable(const struct log *log)
{
    return log->commit.durable;
}

size_t log_backlog(const struct log *log)
{
    const struct log_job *job = &log->jobs[LOG_LANE_COMMIT];
    return log_draft_bytes(&log->commit.draft) + (job->out ? job->batch.payload_bytes : 0);
}

int64_t log_commit_room(const struct log *log)
{
    const struct log_commit *commit = &log->commit;
    uint64_t later = log_newest(log) - commit->segment;
    uint64_t unwritten = log->segment_bytes - log->filled_bytes - commit->offset;

    /* A header and padding in each segment; then a mark, the last sector, and one more batch. */
    uint64_t overhead = later * LOG_HEAD_BYTES + (later + 1 + 3) * LOG_SECTOR_BYTES;
    return (int64_t)unwritten - (int64_t)(overhead + log_draft_bytes(&commit->draft));
}

/* What a batch may take of this segment, leaving `kept_sectors` if no other follows yet. */
static uint64_t writable_bytes(const struct log *log, uint64_t kept_sectors)
{
    const struct log_commit *commit = &log->commit;
    uint64_t left = log_segment(log, commit->segment)->file_bytes - commit->offset;
    uint64_t kept = commit->segment == log_newest(log) ? kept_sectors * LOG_SECTOR_BYTES : 0;

    return left - MIN(left, kept);
}

static void take_all(struct log_commit *commit, struct buffer *batch)
{
    struct buffer empty = *batch;

    *batch = commit->draft;
    commit->draft = empty;
    commit->carry_bytes = 0;
    commit->taken = commit->appended;
}

static void take_front(struct log_commit *commit, struct buffer *batch, size_t size)
{
    const char *payload = commit->draft.data + LOG_BATCH_HEADER_BYTES;
    size_t end = commit->carry_bytes ? commit->carry_bytes : log_record_bytes(payload);

    for (; end < size; end += log_record_bytes(payload + end))
        commit->taken++;
    commit->taken += end == size;
    commit->carry_bytes = end - size;
    log_draft_append(batch, (struct slice){payload, size});
    buffer_consume(&commit->draft, size); /* the end of what was taken serves as the gap */
}

/* Gives the job its place in the files, and moves on. */
static void place_batch(struct log *log, struct log_job *job)
{
    struct log_commit *commit = &log->commit;
    struct log_segment *segment = log_segment(log, commit->segment);

    job->name = log_segment_name(commit->segment);
    job->place = (struct log_place){log->store_id, commit->segment, commit->offset};
    job->head.file_bytes = segment->file_bytes;
    job->reusable = commit->segment < LOG_MOST_REUSED + MAX(log->snapshot.current.segment,
                                                            log->snapshot.next.segment);
    if (job->file < 0) {
        job->file = segment->file;
        segment->file = -1;
    }
    commit->offset += job->draft.size;
    if (commit->offset == segment->file_bytes) {
        log->filled_bytes += segment->file_bytes;
        commit->segment++;
        commit->offset = LOG_HEAD_BYTES;
    }
}

static void committed(struct log *log, struct log_job *job)
{
    log->commit.durable = log->commit.taken;
    log->stats.syncs++;
    if (job->draft.consumed + job->draft.capacity > KEPT_DRAFT_BYTES ||
        job->batch.payload_bytes == 0)
        buffer_free(&job->draft);
    else
        buffer_truncate(&job->draft, 0);
}

bool log_commit_plan(struct log *log, struct log_job *job)
{
    struct log_commit *commit = &log->commit;
    size_t waiting = log_draft_bytes(&commit->draft);
    uint64_t writable = writable_bytes(log, 2);
    size_t size = writable ? MIN(waiting, writable - LOG_BATCH_HEADER_BYTES) : 0;
    bool mark = commit->unmarked && (commit->idle || log->stopping) && writable_bytes(log, 1);

    if (size == 0 && !mark)
        return false;
    job->batch = (struct log_batch){.payload_bytes = size,
                                    .synced = commit->offset,
                                    .position = commit->taken,
                                    .carry_bytes = commit->carry_bytes};
    if (size > 0 && size == waiting)
        take_all(commit, &job->draft);
    else if (size > 0)
        take_front(commit, &job->draft, size);
    log_draft_pad(&job->draft);
    if (job->draft.failed) {
        log_fail_no_memory(log);
        return false;
    }
    place_batch(log, job);
    commit->unmarked = size > 0;
    commit->idle = false;
    job->run = log_job_commit;
    job->done = committed;
    return true;
}
