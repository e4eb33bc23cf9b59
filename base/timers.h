/* Deadlines in order. Timers live inside their owners, so setting one cannot fail. */
#ifndef BASE_TIMERS_H
#define BASE_TIMERS_H

#include <bsd/sys/tree.h>

#include "base/common.h"

/* All zeros is a stopped timer, and an empty set. */
struct timer {
    RB_ENTRY(timer) link;
    int64_t due_ms;
    uint64_t turn; /* breaks ties in the order of setting; 0 while stopped */
};

struct timers {
    RB_HEAD(timer_tree, timer) tree;
    struct timer *first;
    uint64_t turns;
};

/* Starts or moves the timer. NEVER stops it. */
void timer_set(struct timers *timers, struct timer *timer, int64_t due_ms);

/* The earliest deadline, or NEVER. */
static inline int64_t timers_next(const struct timers *timers)
{
    return timers->first ? timers->first->due_ms : NEVER;
}

/* The earliest timer if it is due, or NULL. It stays set. */
static inline struct timer *timers_due(const struct timers *timers, int64_t now_ms)
{
    return timers_next(timers) <= now_ms ? timers->first : NULL;
}

#endif
