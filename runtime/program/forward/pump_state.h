/*
 * A pump is a chain of stages, each of which makes a call and names the stage that follows it.
 * pump_start.c has those that get the route, pump_flow.c those that move batches, and pump.c runs
 * them.
 */
#ifndef PROGRAM_PUMP_STATE_H
#define PROGRAM_PUMP_STATE_H

#include "runtime/program/forward/pump.h"

enum {
    ROUTE_BYTES = MUSTER_MAX_NAME_BYTES + 64 /* a destination's name, two sites and two words */
};

struct pump_batch {
    muster_space *transaction;
    muster_consumer *browser; /* only for the sake of `messages` */
    muster_space *messages;
    muster_future *take;
    int64_t taken_ms;
    struct session *session;
};

/* What is to be done once a call has ended with `status`. */
typedef int stage_fn(struct pump *pump, int status);

struct pump {
    struct session *session;
    const struct site *source, *target;
    muster_destination from;
    char lock_name[ROUTE_BYTES], cursor_name[ROUTE_BYTES];
    muster_template *wanted;

    muster_space *lock, *cursor; /* the transactions that hold them */
    muster_space *outlet;        /* the target's own space, in the cursor's transaction */
    uint64_t stamp, next_stamp;
    struct pump_batch batches[2], *batch, *ahead;

    stage_fn *stage;
    muster_future **awaited; /* or NULL, to wait until `resume_ms` */
    int64_t resume_ms;
    muster_future *call, *second_call; /* the second runs beside the first */

    muster_tuple *inherited;  /* the cursor as it was found */
    muster_value unsettled;   /* what is left of its ids */
    muster_template *singled; /* matches the messages that are being settled or buried */
    struct problem refusal;   /* why they are buried */

    size_t limit;    /* of the next take */
    size_t count;    /* of the batch */
    struct text ids; /* of the batch, as msgpack */
    size_t id_count;
    int64_t idle_ms;  /* when the batch before was done with, or 0 */
    int64_t pause_ms; /* since the target last had room */
    bool busy, said_waiting, said_full;
};

stage_fn pump_start, pump_flow;

/* Frees a future, and forgets it. */
void pump_drop(muster_future **future);

/* Has `stage` follow the call that has made `*future`, unless that has failed with `status`. */
int pump_then(struct pump *pump, int status, muster_future **future, stage_fn *stage);
int pump_commit_then(struct pump *pump, muster_space *transaction, stage_fn *stage);

/* Takes the lock or the cursor, and frees the pattern. */
int pump_take_record(muster_space *transaction, muster_template *pattern, int64_t timeout_ms,
                     muster_future **future);

/* Makes `singled` of some of the ids; and takes what it matches. */
int pump_single_out(struct pump *pump, muster_value *ids);
int pump_take_singled(struct pump *pump, const muster_fetch *how, stage_fn *stage);

#endif
