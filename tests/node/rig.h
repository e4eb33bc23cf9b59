/* A node core on a simulated disk and clock, which moves only when a test moves it. */
#ifndef TESTS_NODE_RIG_H
#define TESTS_NODE_RIG_H

#include "runtime/log/driver.h"
#include "runtime/node/state.h"
#include "tests/support/fake_disk.h"

struct rig {
    uint64_t random;
    struct node_options options;
    struct instant now;
    struct fake_disk *disk; /* NULL keeps the node in memory */
    size_t unit_bytes;

    struct node *node; /* NULL while it is down */
    struct log *log;
    struct log_job *jobs[LOG_LANES];
    bool ran[LOG_LANES];
    struct error error;
};

/* The node is not started yet, so that its options can be changed. */
void rig_init(struct rig *rig, uint64_t seed, bool durable);
void rig_free(struct rig *rig);

/* Both recover the disk, and return the status. The first leaves node_start to the caller. */
int rig_recover(struct rig *rig);
int rig_start(struct rig *rig);

/* Stops the node dead. Its connections must have been closed. */
void rig_kill(struct rig *rig);

void rig_advance(struct rig *rig, int64_t ms);

/* Takes a lane's job one stage on: out, run, back. False if it has none. */
bool rig_step(struct rig *rig, enum log_lane lane);

/* Turns, and runs the disk, until neither has anything left to do. */
void rig_settle(struct rig *rig);

#endif
