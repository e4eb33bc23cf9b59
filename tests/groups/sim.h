/*
 * Programs on numbered hosts, each driving the real core, on a fake network and clock.
 *
 * Time jumps from one arrival or deadline to the next, and every event that a program takes passes
 * the checker. All chance comes from the seed.
 */
#ifndef TESTS_GROUPS_SIM_H
#define TESTS_GROUPS_SIM_H

#include "tests/groups/checker.h"
#include "tests/groups/network.h"
#include "tests/groups/trace.h"

struct setup {
    int roster; /* of this many hosts, from 0 on */
    bool multicast;
    bool closed;
    size_t state_bytes; /* 0 for no state, or at least 8 */
    int64_t join_ms;    /* 0 for no limit */
};

struct host {
    struct group *group;     /* NULL while nothing runs here */
    struct process *process; /* the latest to have run */
    enum group_role role;
    struct memory memory;
    size_t peak_bytes;
    bool leaving;
    bool may_fail; /* its end may be a failure */
    bool refuses;  /* while nothing runs here, senders are told so */

    int64_t due_ms;
    int64_t wakes_ms;   /* it is paused until then */
    int64_t reads_ms;   /* it takes no event until then */
    int64_t pace_ms;    /* between events */
    struct inbox inbox; /* what came while it was paused */
};

extern struct sim {
    struct setup setup;
    uint64_t random;
    int64_t now_ms;
    struct network network;
    struct history history;
    struct host hosts[HOSTS];
    int host_count; /* no later one has been used */
    size_t largest_bytes;
    uint64_t turns;
    bool unchecked;               /* datagrams are being forged, so no guarantee holds */
    int state_refusal;            /* if not 0, the status with which donors refuse */
    void (*on_message)(int host); /* a program's reaction */
} sim;

void sim_open(uint64_t seed, struct setup setup);

/* Stops every program, and checks that none has leaked. */
void sim_close(void);

uint64_t sim_below(uint64_t bound);

/* Starts a program that seeks the group at the host `contact`, unless that is -1. */
void sim_start(int number, enum group_role role, int contact);
void sim_found(int host);
void sim_introduce(int host, int contact);
void sim_leave(int number);

/* A killed program's host refuses datagrams, and a crashed one's is silent. */
void sim_kill(int host);
void sim_crash(int host);
void sim_pause(int host, int64_t for_ms);
void sim_stall(int host, int64_t for_ms); /* its program takes no events */
void sim_hint(int host, int unreachable);

/* False if the group did not take the message. */
bool sim_send(int host, muster_order order, size_t size);
bool sim_send_to(int host, uint64_t member, size_t size);

/* Runs the next moment at which anything happens. False if there is none by `until_ms`. */
bool sim_step(int64_t until_ms);
void sim_run(int64_t for_ms);

/* Ends every fault of the network and of the programs that still run. */
void sim_heal(void);

/* Runs until all are in one view and all is delivered. Returns what is still owed, or NULL. */
const char *sim_try_settle(int64_t within_ms);
void sim_settle(int64_t within_ms);

#define sim_await(condition, within_ms)                                                            \
    for (int64_t until_ms = sim.now_ms + (within_ms); !(condition);)                               \
    demand(sim_step(until_ms), "it took over %s ms until %s", #within_ms, #condition)

#endif
