/*
 * The disk calls that the log wants made. A job carries all that it needs and all that it finds
 * out, so that the thread which runs it shares nothing with the log.
 */
#ifndef LOG_JOB_H
#define LOG_JOB_H

#include "runtime/log/driver.h"
#include "runtime/log/format.h"

struct log_job {
    void (*run)(struct log_job *job);
    void (*done)(struct log *log, struct log_job *job);
    bool out; /* with the driver */
    struct disk *disk;
    uint64_t unit_bytes;

    struct log_name name;
    int file; /* or -1; the job's own while it is here */
    struct log_head head;

    /* To write a batch. */
    struct buffer draft;
    struct log_place place;
    struct log_batch batch;
    bool reusable; /* its segment stays in the cache, or a commit would have to read its page */

    /* To make room. The spare goes from `spare_bytes` to a size between the other two. */
    uint64_t spare_bytes, least_spare_bytes, most_spare_bytes;
    uint64_t least_file_bytes;

    /* What came of it. */
    int error;          /* a negated errno, or 0 */
    const char *action; /* that failed */
    bool refused;       /* it failed for want of space or descriptors, and did no harm */
    bool tight;         /* it had to make do with less than it wanted */
    uint64_t free_bytes;
};

/* Writes and syncs `draft` in the open `file`, which is closed if that fills `head.file_bytes`. */
void log_job_commit(struct log_job *job);

/*
 * Makes the segment that `head` describes, or a smaller one, and leaves it open. On a full disk it
 * takes the space from the spare.
 */
void log_job_make_segment(struct log_job *job);

/* The same, out of the spent segment `name`, which has that size, if that can be done. */
void log_job_reuse_segment(struct log_job *job);

void log_job_resize_spare(struct log_job *job);

/* These work on the new snapshot. After a refusal, the first two can be run again. */
void log_job_write_snapshot(struct log_job *job);
void log_job_publish_snapshot(struct log_job *job);
void log_job_discard_snapshot(struct log_job *job);

void log_job_remove(struct log_job *job);
void log_job_remove_newest(struct log_job *job);

/* Whether giving up some of the spare would help with a negated errno. */
bool log_disk_full(int error);
bool log_out_of_descriptors(int error);

/* Describes a failed disk call, and returns its status. */
int log_disk_error(struct error *error, const struct disk *disk, const char *action,
                   const char *name, int code);

#endif
