/* Opening a store has two halves: reading, which changes nothing, and then repair. */
#ifndef LOG_RECOVERY_H
#define LOG_RECOVERY_H

#include "runtime/log/state.h"

struct log_recovery {
    struct log *log;
    const struct log_options *options;
    struct error *error;
    int code; /* of the disk call that failed: a negated errno */

    bool has_snapshot;
    uint64_t newest; /* the highest segment in the folder, or 0 */

    struct log_name name; /* of the file in hand */
    int file;             /* or -1 */
    struct buffer bytes;  /* read from it */

    struct buffer partial; /* a record that goes on in the next batch */
    uint64_t position;     /* of the next record */
    struct log_place last; /* of the last good batch */
    uint64_t last_bytes;   /* its size, or 0 if there is none */
    struct log_place tail; /* where good batches end; its segment is 0 until that is known */
    bool torn;             /* something other than zeros follows */
};

/* Turns a disk call's result into a status, blaming the file in hand. */
int log_recovery_check(struct log_recovery *recovery, const char *action, int64_t result);

/* Takes another file in hand. */
int log_recovery_open(struct log_recovery *recovery, struct log_name name);

/* Reads from it into `bytes`. */
int log_recovery_read(struct log_recovery *recovery, uint64_t offset, size_t size);

bool log_sector_is_blank(const char *sector);

/* For a folder with no snapshot: checks that it holds no more than an interrupted creation left. */
int log_replay_nothing(struct log_recovery *recovery);

/* Replays the snapshot and the segments, lists them in the log, and finds the tail. */
int log_replay(struct log_recovery *recovery);

#endif
