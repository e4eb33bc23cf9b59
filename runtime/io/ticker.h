/*
 * Gives a core its turns: one after each poll of the loop, so that it sees all the input that has
 * arrived before it looks at its timers, and answers it all in one batch.
 */
#ifndef IO_TICKER_H
#define IO_TICKER_H

#include <uv.h>

#include "base/common.h"

struct ticker {
    uv_check_t check;
    uv_idle_t idle; /* while it is active the poll does not sleep */
    uv_timer_t timer;
    void (*on_turn)(struct ticker *ticker);
    void (*on_closed)(struct ticker *ticker);
    int open_handles;
    bool on_demand; /* its owner sets this to get only the turns that it asks for */
};

void ticker_start(struct ticker *ticker, uv_loop_t *loop, void (*on_turn)(struct ticker *ticker));

/* Makes sure of a turn without sleeping first. */
void ticker_hurry(struct ticker *ticker);

/* The longest that the loop may sleep before the next turn, or NEVER. */
void ticker_sleep(struct ticker *ticker, int64_t longest_ms);

void ticker_close(struct ticker *ticker, void (*on_closed)(struct ticker *ticker));

/* The monotonic clock. The loop's own copy is stale after a long callback. */
static inline int64_t steady_ms(void)
{
    return (int64_t)(uv_hrtime() / 1000000);
}

#endif
