/*
 * The log of opaque records, as its user sees it: append, learn what is durable, and now and then
 * replace the past by a snapshot. Nothing here waits for the disk.
 */
#ifndef LOG_LOG_H
#define LOG_LOG_H

#include "base/common.h"
#include "base/error.h"

struct log;

#define LOG_MAX_RECORD_BYTES (1U << 30)
#define LOG_MAX_SPARE_BYTES (INT64_MAX / 4)

/*
 * Recovery passes the records of the latest snapshot, then every record from where that snapshot
 * began. A failure stops it.
 */
typedef int log_replay_fn(void *arg, struct slice record, struct error *error);

/*
 * Whether disk space is set aside for a record of `bytes`, with `spare` left over after it:
 * MUSTER_OK, MUSTER_EPENDING while it is being obtained, or MUSTER_EFULL. Cheap when it is. Ask
 * again after the disk's next progress. A full disk that has been freed is noticed on asking.
 * A log that has failed returns its failure's status.
 *
 * On a full disk, asks with a smaller `spare` use up what larger ones left, and so does a snapshot.
 * To be sure that such a disk can be drained, whatever adds live data must leave room for that
 * snapshot: a `spare` of 1 MiB, the record's size, and a quarter more than `live_bytes`.
 */
int log_reserve(struct log *log, size_t bytes, uint64_t spare);

/* While this is set, a refusal stands for more than its turn, unless a snapshot frees space. */
void log_keep_refusal(struct log *log, bool keep);

/*
 * Copies a record in. It survives a crash whole or not at all, and only if all before it do. One
 * that was not reserved for waits for space; if memory runs out the log fails.
 */
void log_append(struct log *log, struct slice record);

/* Whether the disk, when last seen, had so much room that a record need not wait to be reserved. */
bool log_has_plenty(const struct log *log, size_t bytes, uint64_t spare);

/* Whether records that were never reserved are waiting for space that the disk has refused. */
bool log_is_stuck(const struct log *log);

/* Whether the latest refusal was for want of a file descriptor, and not of space. */
bool log_lacks_descriptors(const struct log *log);
const char *log_shortage(const struct log *log); /* the same in words */

/* The bytes that a snapshot could take, as the disk was last seen. */
uint64_t log_snapshot_room(const struct log *log);

/* Counts, since the store began, of the records appended and of those on disk. They only rise. */
uint64_t log_appended(const struct log *log);
uint64_t log_durable(const struct log *log);

/* Bytes appended and not yet durable. */
size_t log_backlog(const struct log *log);

/* NULL, or why the log has stopped for good. Nothing more becomes durable. */
const struct error *log_failure(const struct log *log);

/*
 * Begins a snapshot if none is under way and the files have outgrown the `live_bytes` that one
 * would take. Cheap otherwise. The caller then adds records while appends go on.
 */
bool log_snapshot_begin(struct log *log, uint64_t live_bytes);

/* Begins one, of any records at all, whatever the files' size. False while one is under way. */
bool log_snapshot_force(struct log *log);

/*
 * MUSTER_OK if the snapshot wants more records now, or MUSTER_EPENDING while the disk is behind.
 * Any other status means that it was given up, harmlessly, and is over.
 */
int log_snapshot_ready(struct log *log);

void log_snapshot_add(struct log *log, struct slice record);

/* It counts, and older files go, once it and all that has been appended by now are durable. */
void log_snapshot_end(struct log *log);

/* In place of ending it. Harmless if it has been given up already. */
void log_snapshot_cancel(struct log *log);

/* After its end: MUSTER_EPENDING, and then MUSTER_OK if it counts or why it was given up. */
int log_snapshot_outcome(const struct log *log);

/* Whether all is durable, and no job is out. */
bool log_is_still(const struct log *log);

/*
 * Replays a log that is still, as recovery did. It calls the disk directly, and changes no file.
 * MUSTER_EPENDING if it got only part of the way for want of a descriptor.
 */
int log_reread(struct log *log, log_replay_fn *replay, void *arg, struct error *error);

struct log_stats {
    uint64_t syncs, snapshots; /* batches committed and snapshots completed since opening */
    uint64_t disk_bytes;       /* in all files, reserved space included */
};

struct log_stats log_stats(const struct log *log);

#endif
