/*
 * muster bench: puts a node or a group under load, and checks and times what arrives.
 *
 *     command.c    the options, and which runs are made
 *     bench.c      failures and progress
 *     results.c    how their figures are printed
 *     pacer.h      when items start; their count and their latencies
 *     clients.h    a node's clients, whose requests tuples.c and messages.c make
 *     team.h       a group's members, whose messages multicast.c sends
 */
#ifndef PROGRAM_BENCH_BENCH_H
#define PROGRAM_BENCH_BENCH_H

#include "runtime/program/bench/pacer.h"

/* Of the space, and of the group. */
#define BENCH_NAME "muster.bench"

enum {
    PEAK = 0,            /* as a rate */
    PEAK_THEN_HALF = -1, /* as the settings' rate */
};

/* A count that does not apply to the work is 0. */
struct settings {
    int64_t clients, consumers, members;
    int64_t in_flight; /* from each client or member */
    int64_t size, time_ms, rate;
    muster_order order;
};

struct bench {
    struct session *session;
    const struct arguments *arguments;
    const struct work *work;
    struct settings settings;
    struct pacer pacer;
    void *rig; /* the work's own */
    int code;  /* the first failure, or 0 */
};

/* A failure of any of these functions is in the bench's code. */
struct work {
    const char *name;
    struct settings defaults;
    struct option_set options; /* beside those that every work takes */
    void (*open)(struct bench *bench);
    /* Leaves the figures in the pacer, and nothing on its way. */
    void (*run)(struct bench *bench, int64_t rate);
    /* Called whenever there is a rig. */
    void (*close)(struct bench *bench);
};

extern const struct work work_jobs, work_tuples, work_queue, work_topic, work_group;

/* Only the first failure is noted. */
void bench_fail(struct bench *bench, int code, const char *format, ...) MUSTER_FORMAT(3, 4);

/* Takes over the status of a library call. False if it has failed. */
bool bench_check(struct bench *bench, int status);

/* Takes over the code of a failure that has been reported already, if any. False if it is one. */
bool bench_adopt(struct bench *bench, int code);

/* Zeroed memory; or NULL, and the bench has failed. */
void *bench_allocate(struct bench *bench, size_t count, size_t size);

/* Says what is happening, unless told to be quiet. */
void bench_tell(struct bench *bench, const char *format, ...) MUSTER_FORMAT(2, 3);

static inline bool bench_is_stopping(const struct bench *bench)
{
    return bench->code || bench->session->signal;
}

/* Of the run that has just ended. */
double results_per_second(const struct bench *bench);
void results_print(struct bench *bench, int64_t rate, bool first);

#endif
