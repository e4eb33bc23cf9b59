#include "base/timers.h"

static int compare(const struct timer *a, const struct timer *b)
{
    if (a->due_ms != b->due_ms)
        return a->due_ms < b->due_ms ? -1 : 1;
    return (a->turn > b->turn) - (a->turn < b->turn);
}

/* NOLINTNEXTLINE: the library's code */
RB_GENERATE_INTERNAL(timer_tree, timer, link, compare, __attribute__((unused)) static)

void timer_set(struct timers *timers, struct timer *timer, int64_t due_ms)
{
    if (timer->turn) {
        if (timers->first == timer)
            timers->first = RB_NEXT(timer_tree, &timers->tree, timer);
        RB_REMOVE(timer_tree, &timers->tree, timer);
        timer->turn = 0;
    }
    if (due_ms == NEVER)
        return;
    timer->due_ms = due_ms;
    timer->turn = ++timers->turns;
    RB_INSERT(timer_tree, &timers->tree, timer);
    if (due_ms < timers_next(timers))
        timers->first = timer;
}
