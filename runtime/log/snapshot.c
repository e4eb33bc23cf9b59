/*
 * Snapshots. One is written under another name, a synced piece at a time, and replaces the old one
 * by a rename once the log up to its end is durable. The segments before its beginning then go.
 *
 * On a full disk each piece borrows its space from the spare. If that runs out, the snapshot is
 * given up, and none is tried again until the live data has shrunk or the log has moved on.
 */
#include <assert.h>

#include "runtime/log/state.h"

enum {
    PIECE_UNITS = 4,
    TOLERATED_WASTE_UNITS = 64,
    RETRY_SEGMENTS = 4,
};

bool log_snapshot_busy(const struct log *log)
{
    return log->snapshot.stage != LOG_SNAPSHOT_NONE || log->oldest < log->snapshot.current.segment;
}

/* What a snapshot would save. The last one's excess keeps a low estimate from causing a spin. */
static uint64_t waste_bytes(const struct log *log)
{
    const struct log_snapshot *snapshot = &log->snapshot;
    uint64_t replaced = snapshot->current.file_bytes + log->filled_bytes;

    return replaced - MIN(replaced, snapshot->live_bytes + snapshot->excess_bytes);
}

/* Whether the log is about to take the space that a snapshot needs, which would leave it stuck. */
static bool is_last_chance(const struct log *log)
{
    const struct log_room *room = &log->room;
    uint64_t live = log->snapshot.live_bytes;
    uint64_t wanted = live + live / 16 + log->snapshot.excess_bytes + PIECE_UNITS * log->unit_bytes;

    return room->spare_bytes + (room->tight ? 0 : room->free_bytes) < wanted;
}

static bool is_worthwhile(const struct log *log)
{
    const struct log_room *room = &log->room;
    uint64_t live = log->snapshot.live_bytes, unit = log->unit_bytes;
    uint64_t tolerated =
        room->tight ? live / 8 : MAX(live, MIN(TOLERATED_WASTE_UNITS * unit, room->free_bytes / 2));
    uint64_t waste = waste_bytes(log);

    return waste >= unit && live <= log_snapshot_room(log) &&
           (waste >= tolerated || is_last_chance(log));
}

static bool is_too_soon(const struct log *log)
{
    const struct log_snapshot *snapshot = &log->snapshot;
    uint64_t failed = snapshot->begun_live_bytes;

    return log->commit.segment < snapshot->retry_segment &&
           snapshot->live_bytes >= failed - failed / 8;
}

static bool may_begin(const struct log *log)
{
    return !log->snapshot.walking && !log_snapshot_busy(log) && !log_failure(log) && !log->stopping;
}

static bool begin(struct log *log, uint64_t live_bytes)
{
    struct log_snapshot *snapshot = &log->snapshot;

    snapshot->stage = LOG_SNAPSHOT_WRITING;
    snapshot->walking = true;
    snapshot->status = MUSTER_OK;
    snapshot->begun_live_bytes = live_bytes;
    snapshot->next = (struct log_head){.format = LOG_FORMAT,
                                       .store_id = log->store_id,
                                       .segment = log->commit.segment,
                                       .file_bytes = LOG_HEAD_BYTES,
                                       .begin = log->commit.appended};
    return true;
}

bool log_snapshot_begin(struct log *log, uint64_t live_bytes)
{
    log->snapshot.live_bytes = live_bytes;
    log_room_follow(log, live_bytes);
    return may_begin(log) && is_worthwhile(log) && !is_too_soon(log) && begin(log, live_bytes);
}

/* All of it is taken to be live, so that it shows no excess. */
bool log_snapshot_force(struct log *log)
{
    return may_begin(log) && begin(log, UINT64_MAX);
}

void log_snapshot_cancel(struct log *log)
{
    log_snapshot_give_up(log, MUSTER_ECANCELED);
    log->snapshot.walking = false;
}

int log_snapshot_outcome(const struct log *log)
{
    return log->snapshot.stage == LOG_SNAPSHOT_NONE ? log->snapshot.status : MUSTER_EPENDING;
}

static bool piece_is_full(const struct log *log)
{
    return log_draft_bytes(&log->snapshot.draft) >= PIECE_UNITS * log->unit_bytes;
}

int log_snapshot_ready(struct log *log)
{
    struct log_snapshot *snapshot = &log->snapshot;
    int status = log_failure(log) ? log->failure.status : snapshot->status;

    assert(snapshot->walking);
    if (status == MUSTER_OK)
        return piece_is_full(log) ? MUSTER_EPENDING : MUSTER_OK;
    snapshot->walking = false;
    return status;
}

void log_snapshot_add(struct log *log, struct slice record)
{
    struct log_snapshot *snapshot = &log->snapshot;

    assert(snapshot->walking && record.size <= LOG_MAX_RECORD_BYTES);
    if (snapshot->stage != LOG_SNAPSHOT_WRITING)
        return;
    log_draft_add_record(&snapshot->draft, record);
    if (snapshot->draft.failed)
        log_snapshot_give_up(log, MUSTER_ENOMEM);
}

void log_snapshot_end(struct log *log)
{
    assert(log->snapshot.walking);
    log->snapshot.walking = false;
    log->snapshot.next.end = log->commit.appended;
}

void log_snapshot_give_up(struct log *log, int status)
{
    struct log_snapshot *snapshot = &log->snapshot;

    if (snapshot->stage != LOG_SNAPSHOT_WRITING)
        return;
    snapshot->stage = LOG_SNAPSHOT_GIVEN_UP;
    snapshot->status = status;
    snapshot->retry = false;
    /* The more a try costs, the longer the wait: the next one is paid for by as much log. */
    uint64_t segment_bytes = log_segment(log, log->commit.segment)->file_bytes;
    snapshot->retry_segment =
        log->commit.segment + RETRY_SEGMENTS + snapshot->next.file_bytes / segment_bytes;
    buffer_free(&snapshot->draft);
}

static void borrow_or_give_up(struct log *log, const struct log_job *job)
{
    if (log->snapshot.stage != LOG_SNAPSHOT_WRITING)
        return;
    if (!log_disk_full(job->error) || log->room.spare_bytes == 0) {
        log_snapshot_give_up(log, MUSTER_EFULL);
        return;
    }
    log->snapshot.retry = true;
    log->room.loan_bytes = MAX(job->draft.size, LOG_HEAD_BYTES);
    log->room.lending = true;
}

static void piece_written(struct log *log, struct log_job *job)
{
    if (job->refused)
        borrow_or_give_up(log, job);
    else
        buffer_truncate(&job->draft, 0);
}

static void tidied(struct log *log, struct log_job *job)
{
    buffer_free(&job->draft);
    buffer_free(&log->snapshot.draft);
    if (!log_snapshot_busy(log))
        log_room_freed(log, job->free_bytes);
}

static void published(struct log *log, struct log_job *job)
{
    struct log_snapshot *snapshot = &log->snapshot;
    uint64_t estimate = MAX(snapshot->begun_live_bytes, snapshot->live_bytes);

    if (job->refused) {
        borrow_or_give_up(log, job);
        return;
    }
    snapshot->stage = LOG_SNAPSHOT_NONE;
    snapshot->status = MUSTER_OK;
    snapshot->current = job->head;
    snapshot->excess_bytes = job->head.file_bytes - MIN(job->head.file_bytes, estimate);
    snapshot->retry_segment = 0;
    log->stats.snapshots++;
    tidied(log, job);
}

static void discarded(struct log *log, struct log_job *job)
{
    log->snapshot.stage = LOG_SNAPSHOT_NONE;
    tidied(log, job);
}

static void oldest_removed(struct log *log, struct log_job *job)
{
    log_forget_oldest(log);
    tidied(log, job);
}

static bool plan(struct log_job *job, void (*run)(struct log_job *),
                 void (*done)(struct log *, struct log_job *))
{
    job->run = run;
    job->done = done;
    return true;
}

static bool plan_piece(struct log *log, struct log_job *job)
{
    struct log_snapshot *snapshot = &log->snapshot;
    struct buffer empty = job->draft;
    uint64_t offset = snapshot->next.file_bytes;

    job->draft = snapshot->draft;
    snapshot->draft = empty;
    job->place = (struct log_place){.store_id = log->store_id, .offset = offset};
    job->batch = (struct log_batch){.payload_bytes = log_draft_bytes(&job->draft),
                                    .position = snapshot->next.begin};
    log_draft_pad(&job->draft);
    assert(!job->draft.failed); /* each record brought room for the padding */
    snapshot->next.file_bytes += job->draft.size;
    return plan(job, log_job_write_snapshot, piece_written);
}

static bool plan_writing(struct log *log, struct log_job *job)
{
    struct log_snapshot *snapshot = &log->snapshot;

    if (log->room.loan_bytes)
        return false;
    if (snapshot->retry) {
        snapshot->retry = false;
        return true;
    }
    if (snapshot->walking ? piece_is_full(log) : snapshot->draft.size > 0)
        return plan_piece(log, job);
    if (snapshot->walking || log->commit.durable < snapshot->next.end)
        return false;
    job->head = snapshot->next;
    return plan(job, log_job_publish_snapshot, published);
}

bool log_snapshot_plan(struct log *log, struct log_job *job)
{
    if (log->snapshot.stage == LOG_SNAPSHOT_WRITING)
        return plan_writing(log, job);
    if (log->snapshot.stage == LOG_SNAPSHOT_GIVEN_UP)
        return plan(job, log_job_discard_snapshot, discarded);
    if (!log_snapshot_busy(log) || log_room_wants_oldest(log))
        return false;
    job->name = log_segment_name(log->oldest);
    return plan(job, log_job_remove, oldest_removed);
}
