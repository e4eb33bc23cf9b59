#include "runtime/io/ticker.h"

static void on_check(uv_check_t *check)
{
    struct ticker *ticker = check->data;

    if (ticker->on_demand) /* the loop visits every check that is active */
        uv_check_stop(check);
    uv_idle_stop(&ticker->idle);
    ticker->on_turn(ticker);
}

static void on_idle(uv_idle_t *idle)
{
    (void)idle;
}

static void on_timer(uv_timer_t *timer)
{
    ticker_hurry(timer->data);
}

void ticker_start(struct ticker *ticker, uv_loop_t *loop, void (*on_turn)(struct ticker *ticker))
{
    uv_check_init(loop, &ticker->check);
    uv_idle_init(loop, &ticker->idle);
    uv_timer_init(loop, &ticker->timer);
    ticker->check.data = ticker->idle.data = ticker->timer.data = ticker;
    ticker->on_turn = on_turn;
    ticker->on_closed = NULL;
    ticker->open_handles = 3;
    ticker->on_demand = false;
    ticker_hurry(ticker);
}

void ticker_hurry(struct ticker *ticker)
{
    if (ticker->on_closed)
        return;
    uv_check_start(&ticker->check, on_check);
    uv_idle_start(&ticker->idle, on_idle);
}

/* An early turn does no harm, and costs less than moving the timer in every turn. */
static bool wakes_within(const struct ticker *ticker, uint64_t ms)
{
    return uv_is_active((const uv_handle_t *)&ticker->timer) &&
           uv_timer_get_due_in(&ticker->timer) <= ms;
}

/* The timer runs even for NEVER, since it may be all that keeps the loop alive. */
void ticker_sleep(struct ticker *ticker, int64_t longest_ms)
{
    if (longest_ms <= 0)
        ticker_hurry(ticker);
    else if (!ticker->on_closed && !wakes_within(ticker, (uint64_t)longest_ms))
        uv_timer_start(&ticker->timer, on_timer, (uint64_t)longest_ms, 0);
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct ticker *ticker = handle->data;

    if (--ticker->open_handles == 0)
        ticker->on_closed(ticker);
}

void ticker_close(struct ticker *ticker, void (*on_closed)(struct ticker *ticker))
{
    ticker->on_closed = on_closed;
    uv_close((uv_handle_t *)&ticker->check, on_handle_closed);
    uv_close((uv_handle_t *)&ticker->idle, on_handle_closed);
    uv_close((uv_handle_t *)&ticker->timer, on_handle_closed);
}
