/*
 * One run: says when each item starts, and keeps the figures of the time that is measured.
 *
 * At the peak an item starts whenever there is room. At a rate, each is due at a time fixed in
 * advance, and its latency runs from then however long it had to wait for room. So a stall counts
 * against every item that it held up, and not only the few that were in flight.
 */
#ifndef PROGRAM_BENCH_PACER_H
#define PROGRAM_BENCH_PACER_H

#include "runtime/program/bench/histogram.h"
#include "runtime/program/bench/item.h"
#include "runtime/program/session.h"

/* Nothing but 64-bit words, since members send it to each other as such. */
struct figures {
    uint64_t arrivals;
    uint64_t unsent;         /* items that were due, but never found room */
    uint64_t clock_error_ns; /* how far off a member's idea of the others' time may be */
    struct histogram latency;
    struct histogram lateness; /* the part of it in which an item waited only for this program */
};

struct pacer {
    struct session *session;
    uv_poll_t poll;
    int timer; /* a timerfd, since libuv's timers count whole milliseconds */
    uint64_t armed_ns;

    double interval_ns;                    /* 0 at the peak */
    uint64_t origin_ns, from_ns, until_ns; /* the warm-up's start; the time that is measured */
    uint64_t started, started_before;      /* in all runs; in those before this one */
    uint64_t room_ns;                      /* since when no item has had to wait for room */
    bool full;
    struct figures figures;
};

/* As an item's `due_ns`, such as one of the warm-up: its latency is not noted. */
#define UNTIMED 0

/* Starts an item, or returns false if there is no room. Then something must wake the session. */
typedef bool start_fn(struct bench_item item, void *arg);

int pacer_open(struct pacer *pacer, struct session *session);
void pacer_close(struct pacer *pacer);

/* `rate` is in items a second, or 0 for the peak. The caller has cleared the figures. */
void pacer_begin(struct pacer *pacer, double rate, int64_t time_ms);

/* Stops the timer. Arrivals are still noted. */
void pacer_end(struct pacer *pacer);

/* Starts what is due, and has the session woken when more is. False once none is left. */
bool pacer_advance(struct pacer *pacer, size_t sockets, start_fn *start, void *arg);

void pacer_note_arrival(struct pacer *pacer, uint64_t due_ns);

/* The pacer's clock. */
uint64_t now_ns(void);

#endif
