/*
 * What the guests ask for, and a tally of what they are told. It checks that:
 *
 * - No job is consumed twice, and in the end each whose write was acknowledged has been consumed,
 *   unless it was transient, and no other has.
 * - A count of the marks, which are never taken, is at least what anyone knew before it was asked
 *   for, and at most what has been sent.
 */
#ifndef TESTS_CLUSTER_WORK_H
#define TESTS_CLUSTER_WORK_H

#include "tests/cluster/guest.h"

/* Where a job can be. */
enum venue {
    VENUE_SPACE,
    VENUE_QUEUE,
    VENUE_FIRST_SUBSCRIPTION,
    VENUE_SECOND_SUBSCRIPTION,
    VENUE_TRANSIENT,
    VENUES
};

extern struct work {
    bool may_be_refused; /* a disk has been full, or memory short */
    size_t most_bytes;   /* in a job */
    int open;            /* requests */
    int subscriptions;
    uint64_t marks_sent, marks_acknowledged, marks_known;
    uint64_t answers, refusals, unknowns, lost_leases;
    struct error refusal; /* the latest */
    struct buffer jobs;
} work;

void work_open(void);
void work_close(void);

void work_write(struct guest *guest, enum venue venue, size_t bytes);
void work_take(struct guest *guest, enum venue venue, bool waits);
void work_mark(struct guest *guest);
void work_count(struct guest *guest);

/* One of those at random, unless the guest is busy. */
void work_play(struct guest *guest);

/* Ends what is open. A majority must be serving, and stay so. */
void work_finish(void);

/* Then consumes all that is left, and checks the tally. */
void work_audit(void);

#endif
