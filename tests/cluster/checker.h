/*
 * What must hold of the replicas, whatever befalls them:
 *
 * - An epoch has one leader, and only that one makes its records.
 * - A record is the same, and follows the same one, on every node and after every recovery.
 * - What a leader calls committed has been synced by a majority, and is in every later epoch.
 * - A disk keeps the promise that it has shown, gives it to one node, and never gets a worse log.
 * - A newcomer takes a seat only once a charter that has it is committed.
 * - Nodes whose logs end at the same record are in the same state.
 *
 * The linker shows it the records and the views, by wrapping tail_add and group_next_event.
 */
#ifndef TESTS_CLUSTER_CHECKER_H
#define TESTS_CLUSTER_CHECKER_H

#include "tests/cluster/sim.h"

/* Moments in a node's life. */
enum moment {
    MOMENT_FOUNDS,
    MOMENT_STANDS,
    MOMENT_PROMISES,
    MOMENT_LEADS,
    MOMENT_COMMITS, /* for the first time in its epoch */
    MOMENT_RESIGNS,
    MOMENT_TRIES, /* its followers' disks, its own being full */
    MOMENT_HANDS_OVER,
    MOMENT_FOLLOWS,
    MOMENT_COPIES,
    MOMENT_INSTALLS,
    MOMENT_HAS_COPY,
    MOMENT_REREADS, /* its log, after a copy that failed */
    MOMENT_SNAPSHOTS,
    MOMENT_TRIMS,
    MOMENT_CHARTERS, /* within an epoch, to change a seat */
    MOMENT_SEATED,
    MOMENTS
};

extern const char *const moment_names[MOMENTS];

extern struct checker {
    bool off;                  /* while there is more than one cluster's data about */
    uint64_t moments[MOMENTS]; /* so far */
    uint64_t records, views;
    void (*on_moment)(struct host *host, enum moment moment);
} checker;

void checker_open(void);
void checker_close(void);

void checker_disk_changed(const struct host *host);
void checker_started(struct host *host);
void checker_turned(struct host *host);

/* That has had a leader. */
uint64_t checker_latest_epoch(void);

/* Of a cluster that is settled: all are in the state that the committed records give. */
void checker_compare(void);

#endif
