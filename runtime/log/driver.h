/*
 * The log, as whoever drives it sees it: open it, then pull jobs, run them and hand them back.
 *
 * Each lane has at most one job out. Lanes are apart so that none waits for another's disk calls.
 * log_job_run may be called on any thread; all else belongs to the thread that uses the log.
 */
#ifndef LOG_DRIVER_H
#define LOG_DRIVER_H

#include "base/memory.h"
#include "runtime/log/disk.h"
#include "runtime/log/log.h"

#define LOG_DEFAULT_UNIT_BYTES (256 << 10)
#define LOG_IDLE_MS 100

enum log_lane {
    LOG_LANE_COMMIT,   /* writes and syncs batches */
    LOG_LANE_ROOM,     /* prepares segments and sizes the spare */
    LOG_LANE_SNAPSHOT, /* writes snapshots and removes what they replace */
    LOG_LANES,
};

struct log_job;

struct log_options {
    struct disk *disk;
    struct memory *memory; /* may be NULL */
    uint64_t new_store_id; /* random; used if the folder holds no store yet */
    /* The smallest segment, from which all sizes follow: a multiple of 4096, or 0 for 256 KiB. */
    size_t unit_bytes;
    log_replay_fn *replay;
    void *arg;
};

/* Recovers the store or starts one, calling the disk directly. A damaged one is left as it is. */
int log_open(struct log **log, const struct log_options *options, struct error *error);

/* The lane's next job, or NULL. Ask every lane after using the log, and after any job is done. */
struct log_job *log_job_next(struct log *log, enum log_lane lane);

/* Makes the job's disk calls, and touches nothing but the job and the disk. */
void log_job_run(struct log_job *job);

/* Takes back a job that has run. This is the "progress" that log.h speaks of. */
void log_job_done(struct log *log, struct log_job *job);

/* While the first is true, call the second whenever LOG_IDLE_MS pass without a commit job. */
bool log_awaits_idle(const struct log *log);
void log_idle(struct log *log);

/* Gives up any snapshot. The jobs that follow make everything appended durable, and then end. */
void log_stop(struct log *log);

/* Closes the files and frees the log, writing nothing. No job may be running. */
void log_close(struct log *log);

#endif
