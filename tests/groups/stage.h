/* What the directed cases share. They call the programs on hosts 0 to 4 a to e, oldest first. */
#ifndef TESTS_GROUPS_STAGE_H
#define TESTS_GROUPS_STAGE_H

#include "tests/groups/sim.h"
#include "tests/support/test.h"

#define CASE(name) cmocka_unit_test_teardown(name, trace_tell)

enum {
    A,
    B,
    C,
    D,
    E
};

/* Opens a run, with one settled view of `count` members. MUSTER_SEED replaces the seed. */
void stage_open(uint64_t seed, int count, struct setup setup);

/* Heals, demands progress, and closes the run. */
void stage_close(void);

static inline struct process *at(int host)
{
    return sim.hosts[host].process;
}

/* Of the view that its program is in, or 0. */
static inline size_t view_size(int host)
{
    return at(host)->view ? at(host)->view->count : 0;
}

/* Both ways. */
void stage_cut(int host, int other);
void stage_isolate(int host);

/* Sends until the window is full, and returns how many it took. */
size_t stage_fill(int host, muster_order order, size_t size);

/* Every member sends a message each 20 ms, in each order by turns. */
void stage_chatter(int64_t for_ms);

/* What total messages of 100 bytes cost, in a group that has been idle. */
struct cost {
    double datagrams; /* for each message, heartbeats apart */
    double delay_ms;  /* from a round's start until all have delivered it; a hop takes 1 ms */
    double heartbeats_per_s;
};

/* In each round the youngest `senders` send `burst` messages each. */
struct cost stage_cost(int senders, int burst, int rounds);

/* Fails if there has been a view, a blocking or an exclusion since the run was opened. */
void stage_expect_calm(void);

#endif
