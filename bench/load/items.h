/* A population of tuples `item NUMBER PAYLOAD`, on the generator's loop. */
#ifndef BENCH_LOAD_ITEMS_H
#define BENCH_LOAD_ITEMS_H

#include "bench/load/muster.h"

enum {
    ITEMS_PER_BATCH = 1000
};

struct items {
    uv_loop_t *loop;
    muster_space *space;
    uint64_t population;
};

/* Waits until a call has succeeded, and frees its future, which may be NULL. */
void items_finish(const struct items *items, muster_future *future);

/* Writes the items from `first` up to `end`, with two batches in flight. */
void items_write(const struct items *items, uint64_t first, uint64_t end);

/* Ends the program unless the tuple is that item. Frees the tuple. */
void item_expect(muster_tuple *tuple, uint64_t number);

/* One of the node's statistics. */
uint64_t items_statistic(const struct items *items, const char *name);

#endif
