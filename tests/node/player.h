/*
 * A simulated program on the real client core. It writes jobs, takes them in each of the three
 * ways, and keeps a ledger of what it was told.
 */
#ifndef TESTS_NODE_PLAYER_H
#define TESTS_NODE_PLAYER_H

#include "runtime/node/client.h"

enum {
    MOST_JOBS = 2000,
    MOST_ERRANDS = 4
};

/* What all players have been told about each job, by its number. */
struct ledger {
    int jobs;
    uint8_t written[MOST_JOBS];  /* its write was acknowledged */
    uint8_t finished[MOST_JOBS]; /* and a finish or a commit that wrote its result */
    uint8_t consumed[MOST_JOBS]; /* it, or its result, was taken for good */
    uint64_t refusals, returns, lost_leases;
};

struct player {
    struct client client;
    struct ledger *ledger;
    uint64_t *random;
    int errands;         /* open calls */
    bool may_be_refused; /* for want of memory or disk */
    bool found_nothing;
    struct call *unseen; /* a take that it leaves unconfirmed, across snapshots, and then undoes */
};

/* Starts one errand at random, if it has room for another. */
void player_play(struct player *player);

void player_return(struct player *player);

/* Takes for good whatever is ready, having retried the dead. Sets `found_nothing`. */
void player_sweep(struct player *player);

#endif
