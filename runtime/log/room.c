/*
 * Disk space, obtained before it is needed. There are two kinds: written segments, which take
 * records, and the spare, a file that is only allocated. On a full disk the spare is given up a
 * little at a time, to make segments for those who ask to leave less of it, and to hold a snapshot.
 *
 * An ask that cannot be met has a cost: the spare it must leave, plus the segments it lacks. The
 * cheapest such ask is the demand. The spare first grows to the whole cost, so that a record too
 * large for the disk leaves no useless segments behind.
 *
 * A demand that fails twice, with no snapshot about to free space, is refused together with all
 * dearer asks; the turn between the two tries is the caller's chance to begin that snapshot. With
 * no clock to age a refusal, it stands for the turn in which it is heard, and the next ask tries
 * the disk again.
 *
 * Asks are generous, so a large one leaves segments unused. They go, newest first, but only once
 * things are quiet: until it asks again, whoever they were made for has not had them.
 */
#include <assert.h>

#include "runtime/log/state.h"

enum {
    LARGEST_SEGMENT_UNITS = 16,
    TRIES = 2,
};

static uint64_t in_units(const struct log *log, uint64_t bytes)
{
    return log_round_up(bytes, log->unit_bytes);
}

/* The segments, in bytes, that must still be made for `bytes` more of payload. */
static uint64_t lacking_bytes(const struct log *log, size_t bytes)
{
    int64_t lack = (int64_t)bytes - log_commit_room(log);
    uint64_t per_unit = log->unit_bytes - LOG_HEAD_BYTES - LOG_SECTOR_BYTES;

    return lack <= 0 ? 0 : log_round_up((uint64_t)lack, per_unit) / per_unit * log->unit_bytes;
}

static bool is_met(const struct log *log, struct log_demand ask)
{
    return (int64_t)ask.bytes <= log_commit_room(log) && ask.spare <= log->room.spare_bytes;
}

static uint64_t cost_of(const struct log *log, struct log_demand ask)
{
    return in_units(log, ask.spare) + lacking_bytes(log, ask.bytes);
}

static bool has_demand(const struct log *log)
{
    return log->room.demand.open && !is_met(log, log->room.demand);
}

int log_reserve(struct log *log, size_t bytes, uint64_t spare)
{
    struct log_room *room = &log->room;
    struct log_demand ask = {.open = true, .bytes = LOG_LENGTH_BYTES + bytes, .spare = spare};

    assert(bytes <= LOG_MAX_RECORD_BYTES && spare <= LOG_MAX_SPARE_BYTES);
    if (log_failure(log))
        return log->failure.status;
    if (is_met(log, ask)) {
        room->held_bytes = MAX(room->held_bytes, spare);
        return MUSTER_OK;
    }
    uint64_t cost = cost_of(log, ask);
    if (room->refused_cost && cost >= room->refused_cost) {
        room->refusal_heard = true;
        return MUSTER_EFULL;
    }
    if (!has_demand(log) || cost < cost_of(log, room->demand))
        room->demand = ask;
    return MUSTER_EPENDING;
}

void log_keep_refusal(struct log *log, bool keep)
{
    log->room.refusal_kept = keep;
}

bool log_has_plenty(const struct log *log, size_t bytes, uint64_t spare)
{
    uint64_t margin = 4 * LARGEST_SEGMENT_UNITS * log->unit_bytes;
    return !log->room.tight && log->room.free_bytes / 2 > log_backlog(log) + bytes + spare + margin;
}

bool log_is_stuck(const struct log *log)
{
    return log->room.refused && log->commit.draft.size > 0 && log_commit_room(log) < 0;
}

bool log_lacks_descriptors(const struct log *log)
{
    return log_out_of_descriptors(log->refusal);
}

const char *log_shortage(const struct log *log)
{
    return log_lacks_descriptors(log) ? "too many files are open" : "the disk is full";
}

uint64_t log_snapshot_room(const struct log *log)
{
    return log->room.spare_bytes + log->room.free_bytes;
}

/*
 * Asks alone cannot say when to give space back: while a node drains they are all small, and that
 * is when the spare matters most. So it shrinks with the live data, each time that halves.
 */
void log_room_follow(struct log *log, uint64_t live_bytes)
{
    struct log_room *room = &log->room;

    room->peak_live_bytes = MAX(room->peak_live_bytes, live_bytes);
    while (live_bytes < room->peak_live_bytes / 2) {
        room->peak_live_bytes /= 2;
        room->held_bytes /= 2;
    }
}

void log_room_freed(struct log *log, uint64_t free_bytes)
{
    struct log_room *room = &log->room;

    room->free_bytes = free_bytes;
    room->refused_cost = room->tried_cost = room->loan_bytes = 0;
    room->lending = room->tight = room->stalled = false;
}

static void demand_failed(struct log *log)
{
    struct log_room *room = &log->room;

    if (!has_demand(log) || cost_of(log, room->demand) < room->tried_cost)
        return;
    if (++room->demand.failures < TRIES || log_snapshot_busy(log))
        return;
    room->refused_cost = cost_of(log, room->demand);
    room->refusal_heard = false;
    room->demand.open = false;
}

static void room_made(struct log *log, struct log_job *job)
{
    struct log_room *room = &log->room;

    room->spare_bytes = job->spare_bytes;
    room->free_bytes = job->free_bytes;
    room->tight = job->tight || job->refused;
    if (job->refused && room->tried_cost)
        demand_failed(log);
}

static void segment_made(struct log *log, struct log_job *job)
{
    if (!job->refused && !log_add_segment(log, job->file, job->head.file_bytes))
        log_fail_no_memory(log);
    job->file = -1;
    log->room.quiet = false;
    log->room.refused &= job->refused;
    room_made(log, job);
}

static void backlog_served(struct log *log, struct log_job *job)
{
    segment_made(log, job);
    log->room.stalled = log->room.refused = job->refused;
}

static void loan_made(struct log *log, struct log_job *job)
{
    room_made(log, job);
    log->room.tight = true;
    log->room.loan_bytes = 0;
    if (job->refused)
        log_snapshot_give_up(log, MUSTER_EFULL);
}

static uint64_t newest_bytes(const struct log *log)
{
    return log_segment(log, log_newest(log))->file_bytes;
}

/* Segments double in size, so that a store which is little used stays small. */
static bool plan_segment(struct log *log, struct log_job *job, uint64_t lacking,
                         uint64_t least_spare_bytes)
{
    uint64_t largest = LARGEST_SEGMENT_UNITS * log->unit_bytes;

    job->head = (struct log_head){.format = LOG_FORMAT,
                                  .store_id = log->store_id,
                                  .segment = log_newest(log) + 1,
                                  .file_bytes = MIN(2 * newest_bytes(log), largest)};
    job->least_file_bytes = MIN(MAX(lacking, log->unit_bytes), largest);
    job->least_spare_bytes = least_spare_bytes;
    job->run = log_job_make_segment;
    job->done = segment_made;
    return true;
}

static bool plan_spare(struct log_job *job, uint64_t least_bytes, uint64_t most_bytes)
{
    job->least_spare_bytes = least_bytes;
    job->most_spare_bytes = MAX(least_bytes, most_bytes);
    job->run = log_job_resize_spare;
    job->done = room_made;
    return true;
}

/* Enough that asks which creep up from `spare` are met at once. */
static uint64_t ample(const struct log *log, uint64_t spare)
{
    return in_units(log, spare + spare / 4) + 2 * log->unit_bytes;
}

static bool plan_loan(struct log *log, struct log_job *job)
{
    struct log_room *room = &log->room;

    plan_spare(job, room->spare_bytes - MIN(room->spare_bytes, in_units(log, room->loan_bytes)), 0);
    job->done = loan_made;
    return true;
}

static bool plan_backlog(struct log *log, struct log_job *job)
{
    plan_segment(log, job, lacking_bytes(log, 0), 0);
    job->done = backlog_served;
    return true;
}

/* A snapshot has first call on the spare, since it frees more than it takes. */
static bool plan_demand(struct log *log, struct log_job *job)
{
    struct log_room *room = &log->room;
    struct log_demand demand = room->demand;
    bool yielding = log_snapshot_busy(log);

    if (yielding && (demand.failures > 0 || room->lending))
        return false;
    room->tried_cost = cost_of(log, demand);
    if (room->spare_bytes < room->tried_cost)
        return plan_spare(job, room->tried_cost, ample(log, demand.spare));
    return plan_segment(log, job, lacking_bytes(log, demand.bytes),
                        yielding ? room->spare_bytes : demand.spare);
}

bool log_room_has_surplus(const struct log *log)
{
    uint64_t kept = LARGEST_SEGMENT_UNITS * log->unit_bytes;
    return log_commit_room(log) >= (int64_t)(kept + newest_bytes(log));
}

static void surplus_removed(struct log *log, struct log_job *job)
{
    log->room.free_bytes = job->free_bytes;
}

/* The segment is forgotten at once, so that nothing is reserved in it while it goes. */
static bool plan_surplus(struct log *log, struct log_job *job)
{
    struct log_segment newest = *log_segment(log, log_newest(log));

    job->name = log_segment_name(log_newest(log));
    job->file = newest.file;
    job->run = log_job_remove_newest;
    job->done = surplus_removed;
    log->segment_bytes -= newest.file_bytes;
    buffer_truncate(&log->segments, log->segments.size - sizeof newest);
    return true;
}

bool log_room_wants_oldest(const struct log *log)
{
    uint64_t largest = LARGEST_SEGMENT_UNITS * log->unit_bytes;

    return log->oldest < log->snapshot.current.segment && !log->stopping && !log->room.quiet &&
           log_segment(log, log->oldest)->file_bytes == largest && log_has_plenty(log, 0, 0) &&
           log_commit_room(log) < (int64_t)(LOG_MOST_REUSED * largest);
}

static void oldest_reused(struct log *log, struct log_job *job)
{
    if (!log_snapshot_busy(log))
        log_room_freed(log, job->free_bytes);
    segment_made(log, job);
}

/* Filling new segments with zeros would double what the disk writes, and commits wait behind it. */
static bool plan_reuse(struct log *log, struct log_job *job)
{
    plan_segment(log, job, 0, log->room.spare_bytes);
    job->head.file_bytes = log_segment(log, log->oldest)->file_bytes;
    job->name = log_segment_name(log->oldest);
    job->run = log_job_reuse_segment;
    job->done = oldest_reused;
    log_forget_oldest(log);
    return true;
}

static bool plan_ahead(struct log *log, struct log_job *job)
{
    const struct log_room *room = &log->room;
    uint64_t held = room->held_bytes, unit = log->unit_bytes;
    bool may_grow = !room->tight && !room->lending;

    if (room->quiet && log_room_has_surplus(log))
        return plan_surplus(log, job);
    if (may_grow && log_commit_room(log) < (int64_t)newest_bytes(log))
        return plan_segment(log, job, 0, room->spare_bytes);
    if (may_grow && held > 0 && room->spare_bytes < held + held / 8 + unit)
        return plan_spare(job, room->spare_bytes, ample(log, held));
    if (room->spare_bytes > 2 * held + 16 * unit)
        return plan_spare(job, ample(log, held) + 4 * unit, 0);
    return false;
}

bool log_room_plan(struct log *log, struct log_job *job)
{
    struct log_room *room = &log->room;

    if (room->refusal_heard && !room->refusal_kept)
        room->refused_cost = 0;
    room->demand.open = has_demand(log);
    room->tried_cost = 0;
    job->spare_bytes = room->spare_bytes;

    if (room->loan_bytes)
        return plan_loan(log, job);
    if (log_room_wants_oldest(log) && !log->jobs[LOG_LANE_SNAPSHOT].out)
        return plan_reuse(log, job);
    if (log->commit.draft.size > 0 && log_commit_room(log) < 0 && !room->stalled)
        return plan_backlog(log, job);
    if (log->stopping)
        return false;
    return room->demand.open ? plan_demand(log, job) : plan_ahead(log, job);
}
