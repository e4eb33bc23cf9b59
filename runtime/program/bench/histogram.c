#include "runtime/program/bench/histogram.h"

enum {
    STEPS = 1 << HISTOGRAM_STEP_BITS
};

/* As a float is made: an exponent, and the value's leading bits. */
static size_t bucket_of(uint64_t value)
{
    unsigned shift = 63 - (unsigned)__builtin_clzll(value | STEPS) - HISTOGRAM_STEP_BITS;
    return (size_t)shift * STEPS + (size_t)(value >> shift);
}

static uint64_t highest_in(size_t bucket)
{
    size_t shift = MAX(bucket / STEPS, 1) - 1;
    return ((uint64_t)(bucket - shift * STEPS + 1) << shift) - 1;
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
    histogram->buckets[bucket_of(value)]++;
    histogram->count++;
    histogram->max = MAX(histogram->max, value);
}

void histogram_merge(struct histogram *histogram, const struct histogram *other)
{
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        histogram->buckets[i] += other->buckets[i];
    histogram->count += other->count;
    histogram->max = MAX(histogram->max, other->max);
}

uint64_t histogram_permille(const struct histogram *histogram, unsigned permille)
{
    uint64_t rank = (histogram->count * permille + 999) / 1000, seen = 0;

    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        if ((seen += histogram->buckets[i]) >= rank)
            return MIN(highest_in(i), histogram->max);
    return histogram->max;
}
