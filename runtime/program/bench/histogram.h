/* Counts of durations, in fixed memory and to within 1%. All zeros is empty. */
#ifndef PROGRAM_BENCH_HISTOGRAM_H
#define PROGRAM_BENCH_HISTOGRAM_H

#include "base/common.h"

enum {
    HISTOGRAM_STEP_BITS = 7, /* each doubling has 128 buckets */
    HISTOGRAM_BUCKETS = (64 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS,
};

struct histogram {
    uint64_t count, max;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t value);
void histogram_merge(struct histogram *histogram, const struct histogram *other);

/* The value that this many in a thousand do not exceed, rounded up; or 0 if there are none. */
uint64_t histogram_permille(const struct histogram *histogram, unsigned permille);

#endif
