/* Making and closing consumers, and what their attachments tell them. */
#include "runtime/api/consumer.h"

#include <stdlib.h>

#include "runtime/api/await.h"
#include "runtime/api/dispatcher.h"
#include "runtime/api/listener.h"
#include "runtime/api/message.h"
#include "runtime/api/status.h"
#include "runtime/api/template.h"
#include "runtime/api/temporary.h"
#include "runtime/io/ticker.h"

/* What a consumer is to be. */
struct consumer_plan {
    enum consumer_kind kind;
    struct route_path address;
    struct filter filter; /* that the node applies to what is published */
    struct filter takes;  /* that its takes apply to what is queued */
    bool shared, fleeting;
    struct temporary *temporary;
};

void consumer_miss(muster_consumer *consumer, int64_t missed)
{
    consumer->missed = gaps_add(consumer->missed, missed);
    if (consumer->options.on_gap)
        consumer->options.on_gap(missed, consumer->options.arg);
}

static bool notify(muster_consumer *consumer, const struct item *item)
{
    struct buffer *room = &consumer->space->engine->room;
    muster_message view;

    if (!buffer_reserve(room, message_room(item))) {
        buffer_truncate(room, 0);
        return false;
    }
    message_view(&view, item, room->data);
    consumer->options.notify(&view, consumer->options.arg);
    message_clear(&view);
    return true;
}

/* By the local clock and from its arrival, so that a sender's wrong clock cannot lose a message. */
static int64_t expiry_ms(const muster_headers *headers)
{
    int64_t ready_ms = MAX(headers->timestamp_ms, headers->delivery_time_ms);
    int64_t left_ms = headers->expiration_ms - ready_ms;

    if (!headers->timestamp_ms || left_ms <= 0 || left_ms > MUSTER_MAX_DURATION_MS)
        return NEVER;
    return steady_ms() + left_ms;
}

static bool enqueue(muster_consumer *consumer, const struct item *item)
{
    muster_message *message = message_from_item(item);
    size_t bytes = sizeof *message + item->fields.size + item->names.size;

    if (!message || !backlog_push(&consumer->backlog,
                                  (struct arrival){message, bytes, expiry_ms(&message->headers)})) {
        muster_message_free(message);
        return false;
    }
    if (consumer->listener)
        listener_wake(consumer->listener);
    return true;
}

static void on_item(void *owner, muster_event_kind kind, const struct item *item)
{
    muster_consumer *consumer = owner;

    if (kind != MUSTER_EVENT_WRITE || consumer->kind != CONSUMER_PLAIN)
        return;
    if (!(consumer->options.notify ? notify(consumer, item) : enqueue(consumer, item)))
        consumer_miss(consumer, 1);
}

static void on_gap(void *consumer, int64_t missed)
{
    consumer_miss(consumer, missed);
}

static void on_restart(void *owner)
{
    muster_consumer *consumer = owner;

    if (consumer->fleeting)
        consumer_miss(consumer, -1);
}

static void on_end(void *owner, const struct error *cause, bool news)
{
    muster_consumer *consumer = owner;

    consumer_stop(consumer, cause);
    if (news && consumer->options.on_end)
        consumer->options.on_end(cause->status, cause->text, consumer->options.arg);
}

void consumer_stop(muster_consumer *consumer, const struct error *cause)
{
    struct context *context = consumer->context;
    struct call_stream *stream = consumer->stream;

    list_remove(&consumer->link);
    if (consumer->backlog.end.status)
        return;
    consumer->backlog.end = *cause;
    backlog_wake(&consumer->backlog);
    if (consumer->listener)
        listener_stop(consumer->listener);
    futures_withdraw(&consumer->takes, MUSTER_ECANCELED);
    if (consumer->temporary)
        consumer->temporary->consumers--;
    consumer->stream = NULL;
    if (context->mode == MUSTER_DUPS_OK_ACK && !context->running)
        context_acknowledge(context);

    /* A subscription that ended now would take along messages that are yet to be acknowledged. */
    if (stream && consumer->kind == CONSUMER_TAKER && consumer->fleeting && !consumer->temporary &&
        context->receipts.size > 0) {
        stream_listen(stream, NULL, NULL);
        list_append(&context->lingering, &stream->link);
    } else {
        stream_close(stream);
    }
}

void consumer_release(muster_consumer *consumer)
{
    if (--consumer->refs > 0)
        return;
    for (struct arrival arrival; backlog_pop(&consumer->backlog, &arrival);)
        muster_message_free(arrival.thing);
    buffer_free(&consumer->backlog.arrivals);
    muster_template_free(consumer->pattern);
    free(consumer->listener);
    handle_release(consumer->space);
    free(consumer);
}

static int make_pattern(muster_template **pattern, const struct filter *filter)
{
    struct buffer selector = {0};
    int status = filter_selector(&selector, filter, api_error());

    if (!status)
        status = template_of_selector(pattern, buffer_slice(&selector));
    buffer_free(&selector);
    return status;
}

static int make(muster_space *space, const struct consumer_plan *plan, muster_consumer **made)
{
    struct slice path = plan->address.path;

    if (space->context->closed)
        return api_fail(MUSTER_ECANCELED, "the context is being closed");
    muster_consumer *consumer = malloc(sizeof *consumer + path.size);
    if (!consumer)
        return api_no_memory();
    *consumer = (muster_consumer){
        space,           space->context, .refs = 1, .kind = plan->kind, .fleeting = plan->fleeting,
        .tuples = *space};
    consumer->tuples.name = slice_copy(consumer->path, path);
    backlog_init(&consumer->backlog);
    list_init(&consumer->takes);
    list_init(&consumer->link);
    space->refs++;
    int status =
        plan->kind == CONSUMER_PLAIN ? MUSTER_OK : make_pattern(&consumer->pattern, &plan->takes);
    if (status)
        consumer_release(consumer);
    else
        *made = consumer;
    return status;
}

static int check_naming(const muster_space *space, const muster_consumer_options *options,
                        bool pooled)
{
    if (options->notify && (options->name || pooled))
        return api_fail(MUSTER_EINVAL, "notify is for a subscription with no name and no pool");
    if (!options->name && (options->durable || (options->shared && !pooled)))
        return api_fail(MUSTER_EINVAL, "a durable or shared subscription needs a name");
    if (options->name && !options->durable && !options->shared && !pooled)
        return api_fail(MUSTER_EINVAL, "a subscription with a name must be durable or shared");
    if (name_is_temporary(options->name))
        return api_fail(MUSTER_EINVAL, "the name of a subscription cannot start with $");
    if (options->durable && options->no_local && !space->engine->names.client_id[0])
        return api_fail(MUSTER_EINVAL, "a durable subscription needs a client id to be no-local");
    return MUSTER_OK;
}

static int check_filter(const struct filter *filter)
{
    struct buffer unused = {0};
    int status = api_check_text("the topic", filter->topic.data);

    if (!status)
        status = filter_template(&unused, filter, api_error());
    buffer_free(&unused);
    return status;
}

static int plan_subscription(struct consumer_plan *plan, muster_space *space, const char *topic,
                             const muster_consumer_options *options, const char *pool)
{
    muster_ack_mode mode = space->context->mode;
    struct names *names = &space->engine->names;
    const char *name = options->name ? options->name : pool;
    char own_name[TEMPORARY_NAME_SIZE];

    plan->filter = (struct filter){slice_of(topic), slice_of(options->selector),
                                   .type = slice_of(options->type)};
    if (options->no_local)
        plan->filter.origin = names_origin(names);
    plan->shared = options->shared || pool;
    plan->fleeting = !options->durable;
    int status = check_naming(space, options, pool);
    if (status || (status = check_filter(&plan->filter)))
        return status;
    if (!name && (options->notify || mode == MUSTER_AUTO_ACK || mode == MUSTER_DUPS_OK_ACK)) {
        plan->kind = CONSUMER_PLAIN;
        return route_path_make(&plan->address, space, PATH_TOPIC, topic);
    }
    if (!name)
        names_next_temporary(names, own_name);
    return route_path_make(&plan->address, space, options->durable ? PATH_DURABLE : PATH_SHARED,
                           name ? name : own_name);
}

static int plan_queue(struct consumer_plan *plan, muster_space *space, const char *queue,
                      const muster_consumer_options *options)
{
    if (options->name || options->durable || options->shared || options->no_local ||
        options->notify)
        return api_fail(MUSTER_EINVAL,
                        "name, durable, shared, no_local and notify are for topics, not queues");
    plan->takes =
        (struct filter){.selector = slice_of(options->selector), .type = slice_of(options->type)};
    plan->fleeting = name_is_temporary(queue);
    return route_path_make(&plan->address, space, PATH_QUEUE, queue);
}

static int make_plan(struct consumer_plan *plan, muster_space *space, muster_destination from,
                     const muster_consumer_options *options, const char *pool)
{
    int status = api_check_text("the selector", options->selector);

    if (status || (status = api_check_text("the type", options->type)))
        return status;
    if (from.kind == MUSTER_QUEUE)
        status = plan_queue(plan, space, from.name, options);
    else if (from.kind == MUSTER_TOPIC)
        status = plan_subscription(plan, space, from.name, options, pool);
    else
        return api_fail(MUSTER_EINVAL, "to consume from a subscription, give its topic and name");
    if (status || !name_is_temporary(from.name))
        return status;
    if (options->durable)
        return api_fail(MUSTER_EINVAL, "a temporary topic cannot have a durable subscription");
    return temporary_find(space, from, &plan->temporary);
}

static int attach(muster_space *space, muster_destination from,
                  const muster_consumer_options *given, const char *pool, muster_consumer **made,
                  muster_future **future)
{
    static const struct stream_events events = {on_item, on_gap, on_restart, on_end};
    static const muster_consumer_options defaults;
    const muster_consumer_options *options = given ? given : &defaults;
    struct consumer_plan plan = {.kind = CONSUMER_TAKER};
    muster_consumer *consumer;
    int status = make_plan(&plan, space, from, options, pool);

    if (status || (status = make(space, &plan, &consumer)))
        return status;
    if ((status = stream_attach(space->engine, plan.address.path, &plan.filter, plan.shared,
                                &consumer->stream, future))) {
        consumer_release(consumer);
        return status;
    }
    stream_listen(consumer->stream, &events, consumer);
    consumer->options = (muster_consumer_options){
        .notify = options->notify, options->on_gap, options->on_end, options->arg};
    if ((consumer->temporary = plan.temporary))
        plan.temporary->consumers++;
    list_append(&space->context->consumers, &consumer->link);
    *made = consumer;
    return MUSTER_OK;
}

int muster_consume_async(muster_space *context, muster_destination from,
                         const muster_consumer_options *options, muster_consumer **consumer,
                         muster_future **future)
{
    handle_lock(context);
    return handle_unlock(context, attach(context, from, options, NULL, consumer, future));
}

int consumer_open(muster_space *context, muster_destination from,
                  const muster_consumer_options *options, const char *pool,
                  muster_consumer **consumer)
{
    muster_future *future = NULL;

    *consumer = NULL;
    int status = AWAIT(context, future, attach(context, from, options, pool, consumer, &future));
    if (status) {
        muster_consumer_close(*consumer);
        *consumer = NULL;
    }
    return await_size(future, status, NULL);
}

int muster_consume(muster_space *context, muster_destination from,
                   const muster_consumer_options *options, muster_consumer **consumer)
{
    return consumer_open(context, from, options, NULL, consumer);
}

int muster_subscribe(muster_space *context, const char *topic, const char *selector,
                     muster_consumer **consumer)
{
    muster_consumer_options options = {.selector = selector};
    return muster_consume(context, muster_topic(topic), &options, consumer);
}

int muster_browse(muster_space *space, muster_destination from, const char *selector,
                  muster_consumer **browser)
{
    struct consumer_plan plan = {CONSUMER_BROWSER, .takes.selector = slice_of(selector)};
    int status = route_path_of(&plan.address, space, from);

    *browser = NULL;
    handle_lock(space);
    if (!status && !(status = make(space, &plan, browser)))
        list_append(&space->context->consumers, &(*browser)->link);
    return handle_unlock(space, status);
}

int64_t muster_consumer_missed(muster_consumer *consumer)
{
    struct runner *runner = &consumer->space->engine->runner;

    runner_lock(runner);
    int64_t missed = consumer->missed;
    consumer->missed = 0;
    runner_unlock(runner);
    return missed;
}

bool muster_consumer_tuples(muster_consumer *consumer, muster_space **space,
                            const muster_template **pattern)
{
    if (consumer->kind == CONSUMER_PLAIN)
        return false;
    *space = &consumer->tuples;
    *pattern = consumer->pattern;
    return true;
}

void muster_consumer_close(muster_consumer *consumer)
{
    static const struct error closed = {MUSTER_ECANCELED, "the consumer was closed"};

    if (!consumer)
        return;
    struct engine *engine = consumer->space->engine;

    runner_lock(&engine->runner);
    bool attached = consumer->stream != NULL;
    consumer_stop(consumer, &closed);
    consumer->options.on_gap = NULL;
    if (consumer->context->running == consumer)
        dispatcher_await(consumer->context->dispatcher);
    if (attached) /* so that another connection finds the subscription free */
        engine_settle(engine);
    consumer_release(consumer);
    runner_unlock(&engine->runner);
}
