#include "runtime/api/listener.h"

#include <stdlib.h>

#include "muster/listen.h"
#include "runtime/api/consumer.h"
#include "runtime/api/message.h"
#include "runtime/api/status.h"
#include "runtime/io/ticker.h"

enum {
    RETRY_MS = 200 /* after a take has failed */
};

struct listener {
    struct turn turn;
    muster_consumer *consumer;
    muster_handler *handler; /* or else */
    muster_batch_handler *batch_handler;
    void *arg;
    size_t size;
    int64_t timeout_ms;

    muster_future *take;
    int64_t due_ms; /* when the batch goes as it is */
    size_t count;
    muster_message *batch[];
};

static struct dispatcher *dispatcher_of(const struct listener *listener)
{
    return listener->consumer->context->dispatcher;
}

void listener_wake(struct listener *listener)
{
    dispatcher_queue(dispatcher_of(listener), &listener->turn);
}

static void add(struct listener *listener, muster_message *message)
{
    if (listener->count == 0 && listener->size > 1)
        listener->due_ms =
            listener->timeout_ms == MUSTER_FOREVER ? NEVER : steady_ms() + listener->timeout_ms;
    listener->batch[listener->count++] = message;
}

static void put_back(struct listener *listener)
{
    messages_put_back(listener->consumer->space->engine, listener->batch, listener->count);
    listener->count = 0;
}

static void retry_later(struct listener *listener)
{
    dispatcher_queue_at(dispatcher_of(listener), &listener->turn, steady_ms() + RETRY_MS);
}

/* Only the end of the attachment ends a listener, so a take that fails is tried again. */
static void on_taken(muster_future *future, int status, void *arg)
{
    struct listener *listener = arg;

    for (size_t i = 0; !status && i < future->result_count && listener->count < listener->size; i++)
        add(listener, future_claim_message(future, i));
    muster_future_free(future);
    listener->take = NULL;
    if (status && status != MUSTER_ETIMEOUT)
        retry_later(listener);
    else
        listener_wake(listener);
}

static void take_more(struct listener *listener)
{
    int64_t timeout_ms = listener->count == 0 || listener->due_ms == NEVER
                             ? MUSTER_FOREVER
                             : MAX(listener->due_ms - steady_ms(), 0);

    if (consumer_take(listener->consumer, listener->size - listener->count, timeout_ms,
                      &listener->take))
        retry_later(listener);
    else
        muster_future_then(listener->take, on_taken, listener);
}

/* NULL if the handler succeeded, and else why it failed. */
static const char *call_handler(struct listener *listener, size_t count)
{
    muster_space *space = listener->consumer->space;

    api_error()->text[0] = '\0';
    runner_unlock(&space->engine->runner);
    int status = listener->handler
                     ? listener->handler(space, listener->batch[0], listener->arg)
                     : listener->batch_handler(space, listener->batch, count, listener->arg);
    runner_lock(&space->engine->runner);
    return !status ? NULL : muster_error()[0] ? muster_error() : "the handler failed";
}

/* False if the handler failed. */
static bool handle(struct listener *listener, size_t count)
{
    struct context *context = listener->consumer->context;
    const char *failure = call_handler(listener, count);

    if (failure)
        context_undo(context, MUSTER_BACKOFF, failure);
    else if (context->mode == MUSTER_AUTO_ACK || context->mode == MUSTER_DUPS_OK_ACK)
        context_acknowledge(context);
    return !failure;
}

/* The node has kept no copy, so the tries are made here. */
static void handle_plain(struct listener *listener, size_t count)
{
    muster_consumer *consumer = listener->consumer;

    for (int tries = 1; !handle(listener, count) && !consumer->backlog.end.status; tries++) {
        if (tries == MUSTER_DEFAULT_TRIES) {
            runner_lock(&consumer->space->engine->runner); /* a callback may not block */
            consumer_miss(consumer, (int64_t)count);
            runner_unlock(&consumer->space->engine->runner);
            return;
        }
        for (size_t i = 0; i < count; i++) {
            listener->batch[i]->headers.delivery_count++;
            listener->batch[i]->headers.redelivered = true;
        }
    }
}

static void deliver(struct listener *listener)
{
    muster_consumer *consumer = listener->consumer;
    struct dispatcher *dispatcher = dispatcher_of(listener);
    size_t count = listener->count;

    if (consumer->kind == CONSUMER_TAKER &&
        receipts_add(&consumer->context->receipts, listener->batch, count)) {
        retry_later(listener);
        return;
    }
    listener->count = 0;
    consumer->refs++;
    dispatcher_enter(dispatcher, consumer);
    if (consumer->kind == CONSUMER_TAKER)
        handle(listener, count);
    else
        handle_plain(listener, count);
    dispatcher_leave(dispatcher);
    for (size_t i = 0; i < count; i++)
        muster_message_free(listener->batch[i]);
    if (!consumer->backlog.end.status)
        listener_wake(listener);
    consumer_release(consumer);
}

void listener_run(struct turn *turn)
{
    struct listener *listener = CONTAINER_OF(turn, struct listener, turn);
    muster_consumer *consumer = listener->consumer;

    if (listener->take)
        return;
    for (muster_message *next; listener->count < listener->size && (next = consumer_pop(consumer));)
        add(listener, next);
    if (listener->count == listener->size || (listener->count && steady_ms() >= listener->due_ms))
        deliver(listener);
    else if (consumer->kind == CONSUMER_TAKER)
        take_more(listener);
    else if (listener->count > 0)
        dispatcher_queue_at(dispatcher_of(listener), turn, listener->due_ms);
}

void listener_give_way(struct turn *turn)
{
    struct listener *listener = CONTAINER_OF(turn, struct listener, turn);

    if (listener->consumer->kind == CONSUMER_TAKER)
        put_back(listener);
}

void listener_stop(struct listener *listener)
{
    dispatcher_dequeue(dispatcher_of(listener), &listener->turn);
    muster_future_free(listener->take);
    listener->take = NULL;
    put_back(listener);
}

static int check(const muster_consumer *consumer, const struct listener *wanted)
{
    if (!wanted->handler && !wanted->batch_handler)
        return api_fail(MUSTER_EINVAL, "the handler is NULL");
    if (wanted->size == 0 || wanted->size > MUSTER_MAX_BATCH)
        return api_fail(MUSTER_EINVAL, "a batch has 1 to %d messages", MUSTER_MAX_BATCH);
    if (consumer->kind == CONSUMER_BROWSER)
        return api_fail(MUSTER_EINVAL, "a browser cannot have a listener");
    if (consumer->listener || consumer->options.notify)
        return api_fail(MUSTER_EINVAL, "the consumer already has a listener or a notify callback");
    int status = api_check_timeout(wanted->timeout_ms);
    return status ? status : consumer_check(consumer);
}

static int start(muster_consumer *consumer, const struct listener *wanted)
{
    int status = check(consumer, wanted);

    if (status || (status = dispatcher_start(consumer->context)))
        return status;
    struct listener *listener = malloc(sizeof *listener + wanted->size * sizeof(void *));
    if (!listener)
        return api_no_memory();
    *listener = *wanted;
    list_init(&listener->turn.link);
    listener->consumer = consumer;
    consumer->listener = listener;
    listener_wake(listener);
    return MUSTER_OK;
}

static int add_listener(muster_consumer *consumer, const struct listener *wanted)
{
    handle_lock(consumer->space);
    return handle_unlock(consumer->space, start(consumer, wanted));
}

int muster_listen(muster_consumer *consumer, muster_handler *handler, void *arg)
{
    return add_listener(consumer, &(struct listener){.handler = handler, .arg = arg, .size = 1});
}

int muster_listen_batch(muster_consumer *consumer, size_t size, int64_t timeout_ms,
                        muster_batch_handler *handler, void *arg)
{
    struct listener wanted = {
        .batch_handler = handler, .arg = arg, .size = size, .timeout_ms = timeout_ms};
    return add_listener(consumer, &wanted);
}
