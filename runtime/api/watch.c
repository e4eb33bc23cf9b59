#include "muster/watch.h"

#include <stdlib.h>

#include "base/pack.h"
#include "runtime/api/await.h"
#include "runtime/api/backlog.h"
#include "runtime/api/status.h"
#include "runtime/api/stream.h"
#include "runtime/api/template.h"

struct muster_watcher {
    struct call_stream *stream;
    size_t refs; /* the program's, and one for each call that is waiting */
    muster_event_cb *callback;
    void *arg;

    /* Without a callback. */
    struct backlog backlog; /* of tuples noted with their kinds, and gaps noted with their sizes */
    int64_t missed;         /* since the last of them */
};

/* The queued events, then the gap that follows them. False if there is neither. */
static bool pop(muster_watcher *watcher, muster_event *event)
{
    struct arrival next;

    if (!backlog_pop(&watcher->backlog, &next)) {
        next = (struct arrival){.note = watcher->missed};
        watcher->missed = 0;
    }
    *event = next.thing ? (muster_event){(muster_event_kind)next.note, .tuple = next.thing}
                        : (muster_event){MUSTER_EVENT_GAP, .missed = next.note};
    return event->tuple || event->missed;
}

static bool push(muster_watcher *watcher, muster_event_kind kind, muster_tuple *tuple)
{
    size_t bytes = 2 * sizeof *tuple + tuple->fields.positional.size + tuple->fields.named.size;

    if (watcher->missed &&
        !backlog_push(&watcher->backlog, (struct arrival){.note = watcher->missed}))
        return false;
    watcher->missed = 0;
    return backlog_push(&watcher->backlog, (struct arrival){tuple, bytes, kind});
}

static void report_gap(muster_watcher *watcher, int64_t missed, int status)
{
    if (watcher->callback) {
        watcher->callback(&(muster_event){MUSTER_EVENT_GAP, .missed = missed, .status = status},
                          watcher->arg);
    } else {
        watcher->missed = gaps_add(watcher->missed, missed);
        backlog_wake(&watcher->backlog);
    }
}

static void on_gap(void *watcher, int64_t missed)
{
    report_gap(watcher, missed, MUSTER_OK);
}

static void on_item(void *owner, muster_event_kind kind, const struct item *item)
{
    muster_watcher *watcher = owner;
    muster_tuple *tuple = tuple_from_item(item);

    if (tuple && watcher->callback) {
        watcher->callback(&(muster_event){kind, .tuple = tuple}, watcher->arg);
    } else if (!tuple || !push(watcher, kind, tuple)) {
        muster_tuple_free(tuple);
        on_gap(watcher, 1);
    }
}

static void on_restart(void *watcher)
{
    on_gap(watcher, -1);
}

static void on_end(void *owner, const struct error *cause, bool news)
{
    muster_watcher *watcher = owner;

    watcher->backlog.end = *cause;
    backlog_wake(&watcher->backlog);
    if (news) {
        *api_error() = *cause;
        report_gap(watcher, -1, cause->status);
    }
}

int muster_watch_async(muster_space *space, const muster_template *pattern,
                       muster_event_cb *callback, void *arg, muster_watcher **watcher,
                       muster_future **future)
{
    static const struct stream_events events = {on_item, on_gap, on_restart, on_end};
    muster_watcher *made = malloc(sizeof *made);

    if (!made)
        return api_no_memory();
    *made = (muster_watcher){.refs = 1, .callback = callback, .arg = arg};
    backlog_init(&made->backlog);

    struct buffer *args = handle_lock(space);
    pack_str(args, space->name);
    int status = template_pack(args, pattern);
    if (status || (status = stream_watch(space->engine, &made->stream, future))) {
        free(made);
        return handle_unlock(space, status);
    }
    stream_listen(made->stream, &events, made);
    *watcher = made;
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

static void release(muster_watcher *watcher)
{
    if (--watcher->refs > 0)
        return;
    stream_close(watcher->stream);
    buffer_free(&watcher->backlog.arrivals);
    free(watcher);
}

int muster_watcher_next(muster_watcher *watcher, muster_event *event, int64_t timeout_ms)
{
    struct runner *runner = &watcher->stream->engine->runner;
    int status = api_check_timeout(timeout_ms);

    *event = (muster_event){MUSTER_EVENT_GAP, .tuple = NULL};
    runner_lock(runner);
    watcher->refs++;
    while (!status && !pop(watcher, event))
        status = backlog_await(&watcher->backlog, runner, timeout_ms, "event");
    release(watcher);
    runner_unlock(runner);
    return status;
}

void muster_watcher_close(muster_watcher *watcher)
{
    static const struct error closed = {MUSTER_ECANCELED, "the watcher was closed"};

    if (!watcher)
        return;
    struct runner *runner = &watcher->stream->engine->runner;

    runner_lock(runner);
    stream_listen(watcher->stream, NULL, NULL);
    for (muster_event event; pop(watcher, &event);)
        muster_tuple_free(event.tuple);
    on_end(watcher, &closed, false);
    release(watcher);
    runner_unlock(runner);
}
