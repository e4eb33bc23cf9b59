/*
 * A closed loop of writes and takes, the same for every system.
 *
 * Each connection carries some lanes, and each lane has one request in flight: it writes an item,
 * takes one, finishes it if this is a run of jobs, and starts again. As every lane writes before it
 * takes, a take always finds an item. cycle.c runs the lanes, counts and checks. It is linked with
 * one system's client, which only makes the requests.
 */
#ifndef BENCH_LOAD_CYCLE_H
#define BENCH_LOAD_CYCLE_H

#include <stdbool.h>
#include <uv.h>

#include "bench/load/common.h"

struct client;
struct run;

struct lane {
    struct run *run;
    struct client *client;
    char receipt[128]; /* the client's name for the job that this lane holds */
};

/* The client's side. Any failure ends the program. With `jobs`, a take needs a finish. */
struct client *client_open(uv_loop_t *loop, const char *socket_path, size_t lanes, bool jobs);
void client_write(struct lane *lane, const char *payload, size_t size);
void client_take(struct lane *lane);
void client_finish(struct lane *lane);
void client_close(struct client *client);

/* The client calls these as the answers arrive. */
void lane_written(struct lane *lane);
void lane_taken(struct lane *lane, const char *payload, size_t size);
void lane_finished(struct lane *lane);

#endif
