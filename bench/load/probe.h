/*
 * A steady client, on a thread and a connection of its own, that notes its longest wait. It writes,
 * reads and takes a tuple, and then rests for a millisecond.
 */
#ifndef BENCH_LOAD_PROBE_H
#define BENCH_LOAD_PROBE_H

#include <stdatomic.h>

#include "bench/load/muster.h"

struct probe {
    muster_space *space;
    muster_tuple *tuple;
    uv_thread_t thread;
    atomic_bool stopping;
    uint64_t longest_ns;
};

/* A transient probe waits only for the node's loop, and any other for its disk too. */
void probe_start(struct probe *probe, const char *socket_path, bool transient);

/* The longest wait, in milliseconds. */
double probe_stop(struct probe *probe);

#endif
