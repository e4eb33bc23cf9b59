#include "runtime/api/dispatcher.h"

#include <stdlib.h>

#include "runtime/api/listener.h"
#include "runtime/api/status.h"
#include "runtime/io/ticker.h"

enum {
    SLOW_MS = 200 /* how long messages are held behind a handler, before others may have them */
};

struct dispatcher {
    struct context *context;
    pthread_t thread;
    struct list ready; /* turns */
    struct timers timers;
    uv_timer_t slow;
    bool has_news, stopping, detached;
    struct list sleepers;      /* the thread */
    struct list waiters;       /* for the running handler */
    struct context *waits_for; /* whose handler its own is waiting for, under `waits_lock` */
};

struct handler_wait {
    struct list link, sleepers;
    bool done;
};

/* Handlers may close each other's consumers, on any connections, so one lock covers their waits. */
static pthread_mutex_t waits_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local struct dispatcher *current;

static struct runner *runner_of(const struct dispatcher *dispatcher)
{
    return &dispatcher->context->engine->runner;
}

static void wake(struct dispatcher *dispatcher)
{
    dispatcher->has_news = true;
    runner_wake(&dispatcher->sleepers);
}

static void on_slow(uv_timer_t *timer)
{
    struct dispatcher *dispatcher = timer->data;

    runner_lock(runner_of(dispatcher));
    LIST_EACH (link, &dispatcher->ready)
        listener_give_way(CONTAINER_OF(link, struct turn, link));
    runner_unlock(runner_of(dispatcher));
}

static void watch_for_slowness(struct dispatcher *dispatcher)
{
    if (dispatcher->context->running && !list_empty(&dispatcher->ready) &&
        !uv_is_active((uv_handle_t *)&dispatcher->slow)) {
        uv_update_time(dispatcher->slow.loop);
        uv_timer_start(&dispatcher->slow, on_slow, SLOW_MS, 0);
    }
}

void dispatcher_queue(struct dispatcher *dispatcher, struct turn *turn)
{
    if (!list_empty(&turn->link))
        return;
    list_append(&dispatcher->ready, &turn->link);
    watch_for_slowness(dispatcher);
    wake(dispatcher);
}

void dispatcher_queue_at(struct dispatcher *dispatcher, struct turn *turn, int64_t due_ms)
{
    timer_set(&dispatcher->timers, &turn->timer, due_ms);
    wake(dispatcher);
}

void dispatcher_dequeue(struct dispatcher *dispatcher, struct turn *turn)
{
    list_remove(&turn->link);
    timer_set(&dispatcher->timers, &turn->timer, NEVER);
}

void dispatcher_enter(struct dispatcher *dispatcher, muster_consumer *consumer)
{
    dispatcher->context->running = consumer;
    watch_for_slowness(dispatcher);
}

void dispatcher_leave(struct dispatcher *dispatcher)
{
    dispatcher->context->running = NULL;
    uv_timer_stop(&dispatcher->slow);
    for (struct list *link; (link = list_shift(&dispatcher->waiters));) {
        struct handler_wait *waiter = CONTAINER_OF(link, struct handler_wait, link);
        waiter->done = true;
        runner_wake(&waiter->sleepers);
    }
}

static void take_turns(struct dispatcher *dispatcher)
{
    while (!dispatcher->stopping) {
        int64_t due_ms = timers_next(&dispatcher->timers);
        int64_t now_ms = due_ms == NEVER ? 0 : steady_ms();
        struct timer *timer = timers_due(&dispatcher->timers, now_ms);
        struct list *link;

        if (timer) {
            timer_set(&dispatcher->timers, timer, NEVER);
            dispatcher_queue(dispatcher, CONTAINER_OF(timer, struct turn, timer));
        } else if ((link = list_shift(&dispatcher->ready))) {
            listener_run(CONTAINER_OF(link, struct turn, link));
        } else {
            dispatcher->has_news = false;
            runner_await(runner_of(dispatcher), &dispatcher->sleepers, &dispatcher->has_news,
                         due_ms == NEVER ? MUSTER_FOREVER : due_ms - now_ms);
        }
    }
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void discard(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&waits_lock);
    dispatcher->context->dispatcher = NULL;
    pthread_mutex_unlock(&waits_lock);
    uv_close((uv_handle_t *)&dispatcher->slow, on_closed);
}

static void *run(void *arg)
{
    struct dispatcher *dispatcher = current = arg;
    struct context *context = dispatcher->context;
    struct engine *engine = context->engine;

    runner_lock(&engine->runner);
    take_turns(dispatcher);
    current = NULL;
    if (dispatcher->detached) {
        discard(dispatcher);
        context_end(context);
        context_release(context);
        engine_release(engine);
    }
    runner_unlock(&engine->runner);
    return NULL;
}

int dispatcher_start(struct context *context)
{
    if (context->dispatcher)
        return MUSTER_OK;
    if (!runner_has_thread(&context->engine->runner))
        return api_fail(MUSTER_EINVAL, "a space that runs on the caller's loop has no listeners");
    struct dispatcher *dispatcher = malloc(sizeof *dispatcher);
    if (!dispatcher)
        return api_no_memory();
    *dispatcher = (struct dispatcher){.context = context};
    list_init(&dispatcher->ready);
    list_init(&dispatcher->sleepers);
    list_init(&dispatcher->waiters);
    int status = runner_spawn(&dispatcher->thread, run, dispatcher, api_error());
    if (status) {
        free(dispatcher);
        return status;
    }
    uv_timer_init(context->engine->runner.loop, &dispatcher->slow);
    dispatcher->slow.data = context->dispatcher = dispatcher;
    return MUSTER_OK;
}

/* Notes that the caller waits for this context's handler. False if that would never end. */
static bool begin_waiting(struct context *context)
{
    if (!runner_may_block(&context->engine->runner))
        return false;
    if (!current)
        return true;
    pthread_mutex_lock(&waits_lock);
    const struct context *next = context;
    while (next && next != current->context)
        next = next->dispatcher ? next->dispatcher->waits_for : NULL;
    if (!next)
        current->waits_for = context;
    pthread_mutex_unlock(&waits_lock);
    return !next;
}

static void end_waiting(void)
{
    pthread_mutex_lock(&waits_lock);
    if (current)
        current->waits_for = NULL;
    pthread_mutex_unlock(&waits_lock);
}

void dispatcher_await(struct dispatcher *dispatcher)
{
    struct handler_wait waiter = {.done = false};

    if (!begin_waiting(dispatcher->context))
        return;
    list_init(&waiter.sleepers);
    list_append(&dispatcher->waiters, &waiter.link);
    runner_await(runner_of(dispatcher), &waiter.sleepers, &waiter.done, MUSTER_FOREVER);
    end_waiting();
}

bool dispatcher_stop(struct dispatcher *dispatcher)
{
    struct context *context = dispatcher->context;
    struct engine *engine = context->engine;

    if (dispatcher->stopping)
        return false;
    dispatcher->stopping = true;
    wake(dispatcher);
    if (!begin_waiting(context)) {
        dispatcher->detached = true;
        context->refs++;
        engine->handles++;
        pthread_detach(dispatcher->thread);
        return false;
    }
    if (engine->handles == 1 && context->running) /* its handler may be waiting without limit */
        client_cancel_waits(link_client(engine->link));
    runner_unlock(&engine->runner);
    pthread_join(dispatcher->thread, NULL);
    runner_lock(&engine->runner);
    end_waiting();
    discard(dispatcher);
    return true;
}
