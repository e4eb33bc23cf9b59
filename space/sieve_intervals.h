/* A set of closed intervals that finds those around a point. It is its root; NULL is empty. */
#ifndef SPACE_SIEVE_INTERVALS_H
#define SPACE_SIEVE_INTERVALS_H

#include "base/common.h"

/* The caller fills in the first three members. No two in a set have the same ends. */
struct interval {
    double low, high;
    uint64_t priority; /* random */
    double highest;    /* of the ends in this subtree */
    struct interval *left, *right;
};

/* These return the new root. */
struct interval *intervals_add(struct interval *root, struct interval *interval);
struct interval *intervals_remove(struct interval *root, const struct interval *interval);

/* Passes each interval that holds the point to `found`. Returns how many it looked at. */
size_t intervals_stab(struct interval *root, double point,
                      void (*found)(struct interval *interval, void *arg), void *arg);

#endif
