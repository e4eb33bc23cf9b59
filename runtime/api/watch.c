#include "muster/watch.h"

#include <stdlib.h>

#include "base/pack.h"
#include "runtime/api/future.h"
#include "runtime/api/status.h"
#include "runtime/api/template.h"
#include "runtime/api/tuple.h"

enum {
    QUEUE_BYTES = 32 << 20
};

struct muster_watcher {
    struct call call;
    struct engine *engine;
    bool in_client, with_program; /* it is freed once it is neither */
    muster_future *start;         /* until the node has first answered */
    muster_event_cb *callback;
    void *arg;

    /* Without a callback. */
    struct buffer queue; /* of events */
    size_t queued_bytes;
    int64_t missed; /* since the last of them: -1 if that is unknown */
    struct error end;
    bool has_news;
    struct list sleepers;
    char args[];
};

static size_t event_bytes(const muster_event *event)
{
    const struct fields *fields = event->tuple ? &event->tuple->fields : NULL;
    return fields ? 2 * sizeof *event->tuple + fields->positional.size + fields->named.size : 0;
}

static bool push(muster_watcher *watcher, const muster_event *event)
{
    buffer_append(&watcher->queue, event, sizeof *event);
    if (watcher->queue.failed) {
        buffer_truncate(&watcher->queue, watcher->queue.size);
        return false;
    }
    watcher->queued_bytes += event_bytes(event);
    return true;
}

/* The queued events, then the gap that follows them. False if there is neither. */
static bool pop(muster_watcher *watcher, muster_event *event)
{
    if (watcher->queue.size > 0) {
        memcpy(event, watcher->queue.data, sizeof *event);
        buffer_consume(&watcher->queue, sizeof *event);
        watcher->queued_bytes -= event_bytes(event);
        return true;
    }
    *event = (muster_event){MUSTER_EVENT_GAP, .missed = watcher->missed};
    watcher->missed = 0;
    return event->missed != 0;
}

static void enqueue(muster_watcher *watcher, const muster_event *event)
{
    muster_event gap = {MUSTER_EVENT_GAP, .missed = watcher->missed};
    bool room = event->tuple && watcher->queued_bytes < QUEUE_BYTES;

    if (room && gap.missed && (room = push(watcher, &gap)))
        watcher->missed = 0;
    if (!room || !push(watcher, event)) {
        int64_t more = event->tuple ? 1 : event->missed;
        watcher->missed = watcher->missed < 0 || more < 0 ? -1 : watcher->missed + more;
        muster_tuple_free(event->tuple);
    }
    watcher->has_news = true;
    runner_wake(&watcher->sleepers);
}

static void deliver(muster_watcher *watcher, const muster_event *event)
{
    if (!watcher->with_program)
        muster_tuple_free(event->tuple);
    else if (watcher->callback)
        watcher->callback(event, watcher->arg);
    else
        enqueue(watcher, event);
}

static void free_if_unused(muster_watcher *watcher)
{
    if (watcher->in_client || watcher->with_program)
        return;
    for (muster_event event; pop(watcher, &event);)
        muster_tuple_free(event.tuple);
    buffer_free(&watcher->queue);
    watcher->engine->runner.refs--;
    free(watcher);
}

static muster_event read_event(struct reader *reply)
{
    uint64_t kind = read_uint(reply);
    muster_event event = {.kind = (muster_event_kind)kind};
    struct error error;

    if (kind >= MUSTER_EVENT_GAP)
        return (muster_event){MUSTER_EVENT_GAP, .missed = read_int(reply)};
    struct reader item = read_array(reply);
    if (tuple_from_item(&event.tuple, &item, &error))
        return (muster_event){MUSTER_EVENT_GAP, .missed = 1};
    return event;
}

/* False if the watcher had started before. */
static bool report_start(muster_watcher *watcher, const struct error *failure)
{
    muster_future *start = watcher->start;

    watcher->start = NULL;
    if (start)
        future_complete(start, failure);
    return start != NULL;
}

static const muster_event unknown_gap = {MUSTER_EVENT_GAP, .missed = -1};

static void on_reply(struct call *call, enum wire_reply kind, struct reader *reply)
{
    muster_watcher *watcher = CONTAINER_OF(call, muster_watcher, call);
    struct runner *runner = &watcher->engine->runner;

    runner_lock(runner);
    if (kind == WIRE_EVENT) {
        muster_event event = read_event(reply);
        deliver(watcher, &event);
    } else if (!report_start(watcher, NULL)) {
        deliver(watcher, &unknown_gap); /* it has started again, after a reconnection */
    }
    runner_unlock(runner);
}

static void on_failure(struct call *call, const struct error *error)
{
    muster_watcher *watcher = CONTAINER_OF(call, muster_watcher, call);
    struct runner *runner = &watcher->engine->runner;

    runner_lock(runner);
    link_retire(watcher->engine->link, call);
    watcher->end = *error;
    if (!report_start(watcher, error) && error->status != MUSTER_ECANCELED)
        deliver(watcher, &unknown_gap);
    watcher->has_news = true;
    runner_wake(&watcher->sleepers);
    watcher->in_client = false;
    free_if_unused(watcher);
    runner_unlock(runner);
}

static int start(struct engine *engine, muster_watcher **watcher)
{
    struct slice args = buffer_slice(&engine->args);
    muster_watcher *made = engine->args.failed ? NULL : calloc(1, sizeof *made + args.size);

    if (!made || future_new(engine, &made->start)) {
        free(made);
        return api_no_memory();
    }
    made->call = (struct call){WIRE_WATCH, CALL_LOOKS, NEVER,      slice_copy(made->args, args),
                               2,          on_reply,   on_failure, .number = 0};
    if (!client_submit(link_client(engine->link), &made->call)) {
        future_complete(made->start, NULL);
        muster_future_free(made->start);
        free(made);
        return api_no_memory();
    }
    made->engine = engine;
    made->in_client = made->with_program = true;
    list_init(&made->sleepers);
    engine->runner.refs++;
    *watcher = made;
    return MUSTER_OK;
}

int muster_watch_async(muster_space *space, const muster_template *pattern,
                       muster_event_cb *callback, void *arg, muster_watcher **watcher,
                       muster_future **future)
{
    struct buffer *args = handle_lock(space);

    pack_str(args, space->name);
    int status = template_pack(args, pattern);
    if (status || (status = start(space->engine, watcher)))
        return handle_unlock(space, status);
    (*watcher)->callback = callback;
    (*watcher)->arg = arg;
    if (future)
        *future = (*watcher)->start;
    else
        muster_future_free((*watcher)->start);
    return handle_unlock(space, MUSTER_OK);
}

int muster_watch(muster_space *space, const muster_template *pattern, muster_watcher **watcher)
{
    muster_future *future = NULL;

    *watcher = NULL;
    int status =
        AWAIT(space, future, muster_watch_async(space, pattern, NULL, NULL, watcher, &future));
    if (status) {
        muster_watcher_close(*watcher);
        *watcher = NULL;
    }
    return await_size(future, status, NULL);
}

static int next_event(muster_watcher *watcher, int64_t timeout_ms, muster_event *event)
{
    struct runner *runner = &watcher->engine->runner;

    while (!pop(watcher, event)) {
        if (watcher->end.status)
            return api_fail(watcher->end.status, "%s", watcher->end.text);
        if (timeout_ms != 0 && !runner_may_block(runner))
            return api_cannot_block();
        watcher->has_news = false;
        if (!runner_await(runner, &watcher->sleepers, &watcher->has_news, timeout_ms))
            return api_fail(MUSTER_ETIMEOUT, "no event before the timeout");
    }
    return MUSTER_OK;
}

int muster_watcher_next(muster_watcher *watcher, int64_t timeout_ms, muster_event *event)
{
    int status = api_check_timeout(timeout_ms);

    runner_lock(&watcher->engine->runner);
    if (!status)
        status = next_event(watcher, timeout_ms, event);
    runner_unlock(&watcher->engine->runner);
    return status;
}

void muster_watcher_close(muster_watcher *watcher)
{
    if (!watcher)
        return;
    struct runner *runner = &watcher->engine->runner;

    runner_lock(runner);
    if (watcher->in_client)
        client_cancel(link_client(watcher->engine->link), &watcher->call);
    watcher->with_program = false;
    free_if_unused(watcher);
    runner_unlock(runner);
}
