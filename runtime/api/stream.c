#include "runtime/api/stream.h"

#include <stdlib.h>

#include "base/pack.h"
#include "runtime/api/future.h"
#include "runtime/api/status.h"
#include "runtime/io/ticker.h"

static const struct stream_events no_events;

static void free_if_unused(struct call_stream *stream)
{
    if (stream->in_client || stream->with_owner)
        return;
    stream->engine->runner.refs--;
    free(stream);
}

static void report_start(struct call_stream *stream, const struct error *failure)
{
    muster_future *start = stream->start;

    stream->start = NULL;
    stream->started = true;
    if (start)
        future_complete(start, failure);
}

static void report_event(struct call_stream *stream, struct reader *reply)
{
    const struct stream_events *events = stream->events;
    uint64_t kind = read_uint(reply);
    int64_t missed = 1; /* an item that cannot be read */

    if (kind < MUSTER_EVENT_GAP) {
        struct reader fields = read_array(reply);
        struct item item;
        if (item_read(&item, &fields)) {
            if (events->on_item)
                events->on_item(stream->owner, (muster_event_kind)kind, &item);
            return;
        }
    } else {
        missed = read_int(reply);
    }
    if (events->on_gap)
        events->on_gap(stream->owner, missed);
}

static void on_reply(struct call *call, enum wire_reply kind, struct reader *reply)
{
    struct call_stream *stream = CONTAINER_OF(call, struct call_stream, call);
    struct runner *runner = &stream->engine->runner;

    runner_lock(runner);
    if (kind == WIRE_EVENT)
        report_event(stream, reply);
    else if (!stream->started)
        report_start(stream, NULL);
    else if (stream->events->on_restart)
        stream->events->on_restart(stream->owner);
    runner_unlock(runner);
}

static void on_failure(struct call *call, const struct error *error)
{
    struct call_stream *stream = CONTAINER_OF(call, struct call_stream, call);
    struct runner *runner = &stream->engine->runner;

    runner_lock(runner);
    link_retire(stream->engine->link, call);
    if (stream->events->on_end)
        stream->events->on_end(stream->owner, error,
                               !stream->start && error->status != MUSTER_ECANCELED);
    report_start(stream, error);
    stream->in_client = false;
    free_if_unused(stream);
    runner_unlock(runner);
}

static int submit(struct engine *engine, enum wire_op op, size_t arg_count,
                  struct call_stream **stream, muster_future **start)
{
    if (!engine->link)
        return api_closed();
    struct slice args = buffer_slice(&engine->args);
    bool packed = args.data && !engine->args.failed;
    struct call_stream *made = packed ? calloc(1, sizeof *made + args.size) : NULL;

    if (!made || (start && future_new(engine, &made->start))) {
        free(made);
        return api_no_memory();
    }
    made->call = (struct call){op,        CALL_LOOKS, NEVER,      slice_copy(made->args, args),
                               arg_count, on_reply,   on_failure, .number = 0};
    if (!client_submit(link_client(engine->link), &made->call)) {
        muster_future *unused = made->start;
        report_start(made, NULL);
        muster_future_free(unused);
        free(made);
        return api_no_memory();
    }
    made->engine = engine;
    made->in_client = made->with_owner = true;
    made->events = &no_events;
    list_init(&made->link);
    engine->runner.refs++;
    *stream = made;
    if (start) {
        made->start->starts = &made->call;
        *start = made->start;
    }
    return MUSTER_OK;
}

int stream_watch(struct engine *engine, struct call_stream **stream, muster_future **start)
{
    return submit(engine, WIRE_WATCH, 2, stream, start);
}

int stream_attach(struct engine *engine, struct slice path, const struct filter *filter,
                  bool shared, struct call_stream **stream, muster_future **start)
{
    struct buffer *args = &engine->args;

    buffer_truncate(args, 0);
    pack_str(args, path);
    pack_str(args, filter->topic);
    pack_str(args, filter->selector);
    pack_str(args, filter->type);
    pack_str(args, filter->origin);
    pack_bool(args, shared);
    pack_str(args, filter->about);
    return submit(engine, WIRE_ATTACH, 7, stream, start);
}

void stream_listen(struct call_stream *stream, const struct stream_events *events, void *owner)
{
    stream->events = events ? events : &no_events;
    stream->owner = owner;
}

/*
 * A cancellation overtakes the calls that are not yet framed. Those go first here, since they may
 * send to a queue, or acknowledge its messages, that ends with this attachment.
 */
static void cancel(struct call_stream *stream)
{
    struct client *client = link_client(stream->engine->link);
    struct slice bytes;
    struct error ignored; /* the link meets it again */

    if (stream->call.op == WIRE_ATTACH && stream->call.in_flight)
        client_output(client, steady_ms(), &bytes, &ignored);
    client_cancel(client, &stream->call);
}

void stream_close(struct call_stream *stream)
{
    if (!stream)
        return;
    stream->events = &no_events;
    list_remove(&stream->link);
    if (stream->in_client)
        cancel(stream);
    stream->with_owner = false;
    free_if_unused(stream);
}
