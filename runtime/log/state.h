/* What the parts of the log share. Each lane has a file, and a part of the state, of its own. */
#ifndef LOG_STATE_H
#define LOG_STATE_H

#include "runtime/log/job.h"

/* So many of the largest segments last from one small snapshot to the next. */
enum {
    LOG_MOST_REUSED = 5
};

struct log_segment {
    uint64_t file_bytes;
    int file; /* open from its making until its last batch, so a commit needs no new descriptor */
};

struct log_commit {
    uint64_t segment, offset; /* where the next batch goes */
    struct buffer draft;      /* appended, and in no job yet */
    uint64_t carry_bytes;     /* at the draft's front, of a record that an earlier batch began */
    uint64_t appended, taken, durable; /* positions; `taken` counts records that ended in a job */
    bool unmarked;                     /* the latest batch has a payload */
    bool idle;
};

/* An ask that log_reserve could not meet at once. */
struct log_demand {
    bool open;
    size_t bytes;
    uint64_t spare;
    int failures;
};

struct log_room {
    uint64_t spare_bytes;
    uint64_t free_bytes;      /* on the disk, when a job last looked */
    uint64_t held_bytes;      /* the spare that is worth keeping */
    uint64_t peak_live_bytes; /* since `held_bytes` last fell */
    struct log_demand demand;
    uint64_t tried_cost;   /* of the demand that the job out is for, or 0 */
    uint64_t refused_cost; /* asks that cost as much are refused, or 0 */
    bool refusal_heard, refusal_kept;
    uint64_t loan_bytes; /* that the snapshot waits for */
    bool lending;        /* the snapshot has had a loan, and is not over */
    bool tight;          /* the disk was found full, so nothing is obtained ahead of need */
    bool stalled;        /* no room could be made for records that were never reserved */
    bool refused;        /* the same, but it lasts through the next try */
    bool quiet;          /* the log has been idle since it last made a segment */
};

enum log_snapshot_stage {
    LOG_SNAPSHOT_NONE,
    LOG_SNAPSHOT_WRITING,
    LOG_SNAPSHOT_GIVEN_UP, /* and not yet removed */
};

struct log_snapshot {
    struct log_head current; /* of the one that counts */
    uint64_t excess_bytes;   /* by which it exceeds the `live_bytes` of its time */
    uint64_t live_bytes;     /* as last told */

    enum log_snapshot_stage stage;
    bool walking; /* the caller has neither ended it nor heard that it was given up */
    int status;   /* why it was given up */
    bool retry;   /* the last job is to run again after a loan */
    struct log_head next;
    struct buffer draft;
    uint64_t begun_live_bytes;
    uint64_t retry_segment; /* after giving up, wait for this segment or for less live data */
};

struct log {
    struct disk *disk;
    struct memory *memory;
    uint64_t store_id, unit_bytes;

    struct buffer segments; /* of struct log_segment, numbered from `oldest` */
    uint64_t oldest;
    uint64_t filled_bytes;  /* in the segments before the one being written */
    uint64_t segment_bytes; /* in all of them */

    struct log_commit commit;
    struct log_room room;
    struct log_snapshot snapshot;
    struct log_job jobs[LOG_LANES];

    struct log_stats stats;
    int refusal; /* the disk's latest: a negated errno */
    struct error failure;
    bool stopping;
};

static inline struct log_segment *log_segment(const struct log *log, uint64_t number)
{
    return (struct log_segment *)log->segments.data + (number - log->oldest);
}

static inline uint64_t log_newest(const struct log *log)
{
    return log->oldest + log->segments.size / sizeof(struct log_segment) - 1;
}

/* Takes the file over, even if it fails for want of memory. */
bool log_add_segment(struct log *log, int file, uint64_t file_bytes);

void log_forget_oldest(struct log *log);

void log_fail_no_memory(struct log *log);

int log_recover(struct log *log, const struct log_options *options, struct error *error);

/* Each fills in its lane's job, if it has one. */
bool log_commit_plan(struct log *log, struct log_job *job);
bool log_room_plan(struct log *log, struct log_job *job);
bool log_snapshot_plan(struct log *log, struct log_job *job);

/* Payload bytes that the prepared segments are sure to take beyond the draft. May be negative. */
int64_t log_commit_room(const struct log *log);

/* Lets the spare follow the live data down. */
void log_room_follow(struct log *log, uint64_t live_bytes);

/* Whether the newest segment is more than need be kept ready. */
bool log_room_has_surplus(const struct log *log);

/* Whether the oldest segment is spent, and is to be used again rather than removed. */
bool log_room_wants_oldest(const struct log *log);

/* A snapshot is over, and its space or the old files' is free. */
void log_room_freed(struct log *log, uint64_t free_bytes);

/* Whether a snapshot is being written or cleared up after, so that space is about to be freed. */
bool log_snapshot_busy(const struct log *log);

void log_snapshot_give_up(struct log *log, int status);

#endif
