#include "runtime/program/tuples/renewal.h"

/* So that one renewal may be late, or lost, at no cost. */
enum {
    RENEWALS_PER_TERM = 3
};

static void on_answer(muster_future *future, int status, void *arg)
{
    struct renewal *renewal = arg;

    muster_future_free(future);
    renewal->future = NULL;
    /* Any other failure says nothing about the lease, which outlives its connection. */
    if (status != MUSTER_ELEASE)
        return;
    renewal->refused = true;
    uv_timer_stop(&renewal->timer);
    if (renewal->on_refused)
        renewal->on_refused(renewal);
}

static void on_timer(uv_timer_t *timer)
{
    struct renewal *renewal = CONTAINER_OF(timer, struct renewal, timer);
    muster_space *space = renewal->session->space;

    if (renewal->future || renewal->count == 0)
        return;
    if (muster_renew_async(space, renewal->tokens, renewal->count, &renewal->future) == MUSTER_OK)
        muster_future_then(renewal->future, on_answer, renewal);
}

void renewal_init(struct renewal *renewal, struct session *session,
                  void (*on_refused)(struct renewal *renewal))
{
    *renewal = (struct renewal){.session = session, .on_refused = on_refused};
    uv_timer_init(&session->loop, &renewal->timer);
}

void renewal_start(struct renewal *renewal, const char *const *tokens, size_t count,
                   int64_t lease_ms)
{
    uint64_t every_ms = (uint64_t)MAX(lease_ms / RENEWALS_PER_TERM, 1);

    renewal->tokens = tokens;
    renewal->count = count;
    renewal->refused = false;
    uv_timer_start(&renewal->timer, on_timer, every_ms, every_ms);
}

void renewal_stop(struct renewal *renewal)
{
    uv_timer_stop(&renewal->timer);
    muster_future_free(renewal->future);
    renewal->future = NULL;
}

void renewal_close(struct renewal *renewal)
{
    renewal_stop(renewal);
    uv_close((uv_handle_t *)&renewal->timer, NULL);
}
