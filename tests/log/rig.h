/*
 * A small user of the log on a simulated disk: a table of keys, logged as absolute values and
 * snapshotted by a fuzzy walk, as a node's tuples are. It remembers every change that it has made,
 * and checks each recovery against them.
 */
#ifndef TESTS_LOG_RIG_H
#define TESTS_LOG_RIG_H

#include "base/buffer.h"
#include "runtime/log/driver.h"
#include "tests/support/fake_disk.h"

enum {
    RIG_UNIT = 4096,
    RIG_KEYS = 2048,
};

/* A record is one of these and then `size` bytes that follow from `stamp`. Size 0 deletes. */
struct change {
    uint32_t position, stamp, key, size;
};

struct rig {
    struct fake_disk *disk;
    struct memory memory;
    struct log *log;
    struct error error;
    uint64_t random;

    struct change table[RIG_KEYS];
    uint64_t live_bytes;
    struct buffer history; /* of struct change, by position */
    uint64_t acknowledged;
    uint64_t replayed_to; /* the position after the last log record replayed, or 0 */

    bool walking;
    uint32_t walk_key;
    int snapshots_begun, snapshots_given_up;
    bool no_snapshots;

    struct log_job *jobs[LOG_LANES];
    bool ran[LOG_LANES];
};

struct rig *rig_new(uint64_t seed);
void rig_free(struct rig *rig);

/* If the log opens, checks that it holds a prefix of the history with all that was acknowledged. */
int rig_try_open(struct rig *rig);
void rig_open(struct rig *rig);

void rig_kill(struct rig *rig); /* closes the log at once */
void rig_stop(struct rig *rig); /* closes it in good order */

/* Moves a lane on by one stage: taking a job, running it, or handing it back. False if idle. */
bool rig_step(struct rig *rig, enum log_lane lane);

/* A turn of a node's loop, with each lane doing one whole job. False if nothing was left to do. */
bool rig_turn(struct rig *rig);
void rig_settle(struct rig *rig);

/* Begins a snapshot, or adds a little to it. False if it could do neither. */
bool rig_walk(struct rig *rig);

/* Reserves as a node does: a write must leave room for a snapshot, and a deletion need not. */
int rig_reserve(struct rig *rig, uint32_t size);
void rig_append(struct rig *rig, uint32_t key, uint32_t size);

/* Reserves, turning while that is pending, and appends if it may. */
int rig_put(struct rig *rig, uint32_t key, uint32_t size);

/* Random changes and steps of the lanes, until they are done or the log has failed. */
void rig_churn(struct rig *rig, int steps);

/* A checksum of all the files, names included. */
uint64_t rig_digest(struct rig *rig);

#endif
