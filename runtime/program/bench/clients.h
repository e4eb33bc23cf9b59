/*
 * The clients of a node's benchmark. Each has a connection and some lanes, and a lane carries one
 * item's requests at a time. A work starts its requests in a lane, and frees it when they are done.
 */
#ifndef PROGRAM_BENCH_CLIENTS_H
#define PROGRAM_BENCH_CLIENTS_H

#include "base/list.h"
#include "runtime/program/bench/bench.h"

#define CLIENT_OPTIONS WITH(CLIENTS), WITH(URL), WITH(RECONNECT)

struct client_lane {
    struct list link; /* among the free ones */
    struct clients *clients;
    muster_space *space;
    muster_future *future;
    uint64_t due_ns;
};

struct clients {
    /* The work sets these before clients_open. */
    struct bench *bench;
    void (*start)(struct client_lane *lane, muster_value payload);
    uint64_t copies;  /* how often each item must arrive */
    uint64_t backlog; /* how many may be unfinished, if that is more than there are lanes */

    char name[17];       /* random: what tells our tuples, queue or topic from another run's */
    int64_t patience_ms; /* after this long with no progress, we give up */
    muster_space **connections; /* the clients', and then the consumers' */
    size_t connection_count;
    struct client_lane *lanes;
    struct list free_lanes;
    size_t lane_count, busy_lanes;
    char *payload;
    uint64_t finished; /* items; the work counts them */
    uint64_t balance;  /* the sum of the hashes of what was sent, less what has arrived */
    bool cut_off;      /* the node no longer answers */
};

/* Connects the session too, for whatever else the work has to ask. */
void clients_open(struct clients *clients);
void clients_close(struct clients *clients);

void clients_run(struct clients *clients, int64_t rate);

/* Checks a payload that has arrived, and returns when its item was due. */
uint64_t clients_receive(struct clients *clients, muster_value payload);

/* Waits for a call outside a run, and returns its status. The caller frees the future. */
int clients_await(struct clients *clients, int status, muster_future **future);

/* The same, but it frees the future, and a failure is the bench's. False after one. */
bool clients_complete(struct clients *clients, int status, muster_future **future);

/* Follows a call that returned `status` and made the lane's future. A failure frees the lane. */
void lane_follow(struct client_lane *lane, int status, muster_future_cb *callback);

/* For that callback: frees the future, and after a failure the lane. False after one. */
bool lane_check(struct client_lane *lane, int status);

void lane_free(struct client_lane *lane);

#endif
