/*
 * Whole nodes on their real cores, with a simulated network, disks and clocks. Everything follows
 * from one seed, and the checker looks at each node after each of its turns.
 */
#ifndef TESTS_CLUSTER_SIM_H
#define TESTS_CLUSTER_SIM_H

#include <inttypes.h>

#include "runtime/log/driver.h"
#include "runtime/log/replica_state.h"
#include "runtime/node/state.h"
#include "tests/groups/network.h"
#include "tests/groups/trace.h"
#include "tests/support/fake_disk.h"

struct setup {
    int nodes;
    size_t log_unit_bytes, replica_unit_bytes; /* 0 for the defaults, as is the next */
    int64_t slice;
    bool whole_spare; /* and not one that is scaled down */
    bool sluggish;    /* a turn may take a millisecond, so that things happen during long jobs */
};

struct chore {
    struct log_job *job;
    bool ran;
    int64_t due_ms; /* when it runs, and then when it comes back */
};

struct host {
    int number, address;
    struct fake_disk *disk;
    bool alone;       /* it starts as a single node */
    bool brings_data; /* from when it was one */
    bool wary;        /* it has set a damaged store aside, and has yet to start */
    bool may_fail;    /* as it does once it has met an error of its disk or memory */
    bool refuses;     /* it is down, and its machine says so */
    size_t fail_in;   /* if not 0, that many of its allocations from now one fails */
    int disk_ms;      /* the most that a job takes */
    int64_t skew_ms;  /* of its wall clock */
    int64_t wakes_ms, disk_wakes_ms;
    int64_t restarts_ms; /* if it is down */
    struct error error;  /* why it last stopped by itself */

    struct node *node; /* NULL while it is down */
    struct log *log;
    struct group *group;
    struct place roster[REPLICA_MAX_NODES];
    int64_t started_ms, due_ms, regroups_ms, idles_ms;
    struct chore chores[LOG_LANES];
    struct inbox inbox;
    struct list lines;
};

extern struct sim {
    struct setup setup;
    uint64_t random, turns;
    int64_t now_ms;
    struct network network;
    struct host *running; /* whose cores are allocating, or NULL */
    struct host hosts[REPLICA_MAX_NODES];
} sim;

#define EACH_HOST(each)                                                                            \
    for (struct host * (each) = sim.hosts; (each) < sim.hosts + sim.setup.nodes; (each)++)

/* Every host has an empty disk, and is down. */
void sim_open(uint64_t seed, struct setup setup);
void sim_close(void);

uint64_t sim_below(uint64_t bound);

/* Moves on to whatever happens next. False if that is later than `until_ms`. */
bool sim_step(int64_t until_ms);
void sim_run(int64_t for_ms);

#define sim_await(condition, within_ms)                                                            \
    for (int64_t await_ms = sim.now_ms + (within_ms); !(condition);)                               \
    demand(sim_step(await_ms), "progress: no %s within %d ms", #condition, (int)(within_ms))

/* Of those that serve and are awake, the one with the latest epoch; or NULL. */
struct host *sim_leader(void);

/* Whether all are up, and all but a leader follow it with nothing left to store. */
bool sim_is_settled(void);

/* Cuts or mends the links between a host and the rest, in both directions. */
void sim_isolate(const struct host *host, bool cut);

/* host.c */

/* Runs a statement whose allocations are this host's, or with NULL the simulator's own. */
#define ALLOCATING(whose, statement)                                                               \
    do {                                                                                           \
        struct host *outer = sim.running;                                                          \
        sim.running = (whose);                                                                     \
        statement;                                                                                 \
        sim.running = outer;                                                                       \
    } while (0)

/* With the hosts' present addresses as its roster. False if its store is refused. */
bool host_start(struct host *host);

/* These leave it down until it is started, or until `restarts_ms`. */
void host_kill(struct host *host);
void host_cut_power(struct host *host);
void host_stop(struct host *host); /* as on request */

/* Kills the host, and gives it this disk or, with NULL, an empty one. The caller gets the old. */
struct fake_disk *host_swap_disk(struct host *host, struct fake_disk *disk);

void host_deliver(struct host *host, struct datagram *datagram);
int64_t host_due_ms(const struct host *host);
void host_run(struct host *host);

static inline struct replica *replica_of(const struct host *host)
{
    return host->node ? host->node->replica : NULL;
}

static inline uint64_t epoch_of(const struct host *host)
{
    return replica_of(host)->ledger.oath.promised;
}

#endif
