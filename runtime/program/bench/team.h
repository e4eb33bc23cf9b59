/*
 * The members of a group's benchmark, and what they say to each other around a run.
 *
 * Each runs the same sequence, with the settings of the oldest. With no addresses we found a group
 * on loopback and start the others ourselves.
 */
#ifndef PROGRAM_BENCH_TEAM_H
#define PROGRAM_BENCH_TEAM_H

#include "runtime/program/bench/bench.h"
#include "runtime/program/groups/membership.h"
#include "runtime/program/process.h"

/* A notice is a list of words. The first is its kind, counted down from the highest number. */
enum team_notice {
    NOTICE_PLAN,   /* the settings */
    NOTICE_READY,  /* for the next run */
    NOTICE_DONE,   /* the sender's last item has gone before */
    NOTICE_REPORT, /* how many it sent, a hash of the order that it delivered, and its figures */
    NOTICE_ASK,    /* to the oldest alone: what is the time? */
    NOTICE_TIME,
    NOTICE_KINDS,
};

struct team {
    /* The work sets these before team_open. They are callbacks. */
    struct bench *bench;
    void (*on_item)(struct team *team, size_t sender, struct slice payload);
    bool (*on_report)(struct team *team, size_t sender, struct slice words); /* false if bad */

    struct arguments arguments; /* as `join` would have them */
    char address[32];           /* of a group that we found ourselves */
    struct guardian guardian;   /* of the members that we started */
    struct membership member;
    size_t size, self;            /* in the view that the plan came in */
    uint64_t oldest;              /* its id */
    bool changed;                 /* the view has, since */
    uint64_t heard[NOTICE_KINDS]; /* how many of each kind, in all */
    uint64_t told_ns;             /* the oldest member's latest answer */
    int64_t ahead_ns;             /* how far its clock is ahead of ours */
};

/* Returns once all have joined, and the bench has the oldest member's settings. */
void team_open(struct team *team);
void team_close(struct team *team);

/* Sleeps. False if the benchmark cannot go on. */
bool team_sleep(struct team *team);

/* False if there is no room, or after a failure. */
bool team_send(struct team *team, muster_order order, struct slice bytes);

/* Multicasts a notice, and waits for one of that kind from each member. False after a failure. */
bool team_exchange(struct team *team, enum team_notice kind, const uint64_t *words, size_t count);

/* Sets `ahead_ns`, and returns by how much that may be wrong. */
uint64_t team_compare_clocks(struct team *team);

#endif
