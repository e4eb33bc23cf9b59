/* Muster's messages: asynchronous calls on the generator's loop, one message to a send. */
#include <inttypes.h>

#include "bench/load/flow.h"
#include "bench/load/muster.h"

/* The lease that muster_receive takes, for as many messages as ActiveMQ prefetches. */
static const muster_fetch receiving = {
    .timeout_ms = MUSTER_FOREVER,
    .limit = 1000,
    .lease_ms = 2000,
    .attended = true,
};

struct producer {
    struct flow *flow;
    size_t number;
    muster_space *space;
};

struct consumer {
    struct flow *flow;
    size_t number;
    muster_consumer *handle;
    /* For a queue. */
    muster_space *queue;
    const muster_template *pattern;
    muster_future *take;
};

struct acknowledgement {
    struct flow *flow;
    size_t count;
};

struct client {
    uv_loop_t *loop;
    const struct work *work;
    muster_destination destination;
    struct producer *producers;
    struct consumer *consumers;
    muster_space **connections;
};

static void on_message(muster_message *message, void *arg)
{
    struct consumer *consumer = arg;
    muster_value body = muster_message_body(message);
    flow_delivers(consumer->flow, consumer->number, body.data, body.size);
}

static void on_gap(int64_t missed, void *arg)
{
    (void)arg;
    errx(EXIT_FAILURE, "a subscriber missed %" PRId64 " messages", missed);
}

static void on_acknowledged(muster_future *future, int status, void *arg)
{
    check(status);
    muster_future_free(future);
    struct acknowledgement *acknowledgement = arg;
    flow_acknowledged(acknowledgement->flow, acknowledgement->count);
    free(acknowledgement);
}

static void acknowledge(struct consumer *consumer, muster_message **messages, size_t count)
{
    const char *tokens[MUSTER_MAX_FETCH];
    for (size_t i = 0; i < count; i++)
        tokens[i] = muster_message_headers(messages[i])->lease;
    struct acknowledgement *acknowledgement = must_have(malloc(sizeof *acknowledgement));
    *acknowledgement = (struct acknowledgement){consumer->flow, count};
    muster_future *future;
    check(muster_finish_async(consumer->queue, tokens, count, NULL, 0, &future));
    muster_future_then(future, on_acknowledged, acknowledgement);
}

static void receive(struct consumer *consumer);

static void on_received(muster_future *future, int status, void *consumer)
{
    check(status);
    muster_message *messages[MUSTER_MAX_FETCH];
    size_t count = muster_future_size(future);
    for (size_t i = 0; i < count; i++) {
        muster_tuple *tuple = muster_future_claim(future, i);
        messages[i] = must_have(muster_message_of(tuple));
        muster_tuple_free(tuple);
        on_message(messages[i], consumer);
    }
    muster_future_free(future);
    acknowledge(consumer, messages, count);
    for (size_t i = 0; i < count; i++)
        muster_message_free(messages[i]);
    receive(consumer);
}

static void receive(struct consumer *consumer)
{
    check(muster_take_async(consumer->queue, consumer->pattern, &receiving, &consumer->take));
    muster_future_then(consumer->take, on_received, consumer);
}

static void consume(struct client *client, struct consumer *consumer)
{
    const struct work *work = client->work;
    char selector[80];
    if (work->kind == FLOW_RANGES)
        snprintf(selector, sizeof selector, "account >= %zu AND account < %zu", consumer->number,
                 consumer->number + 1);
    else
        snprintf(selector, sizeof selector, "account = %zu", consumer->number);
    muster_consumer_options options = {
        .selector = work_has_keys(work) ? selector : NULL,
        .notify = work->kind == FLOW_QUEUE ? NULL : on_message,
        .on_gap = on_gap,
        .arg = consumer,
    };
    muster_space *space = client->connections[consumer->number % work->connections];
    muster_future *future;
    check(muster_consume_async(space, client->destination, &options, &consumer->handle, &future));
    await(client->loop, future);
    muster_future_free(future);
    if (muster_consumer_tuples(consumer->handle, &consumer->queue, &consumer->pattern))
        receive(consumer);
}

static muster_space *connect_to(uv_loop_t *loop, const char *url)
{
    muster_space *space;
    check(muster_open(&space, url, &(muster_options){.loop = loop}));
    return space;
}

struct client *client_open(uv_loop_t *loop, struct flow *flow, const struct work *work)
{
    struct client *client = must_have(malloc(sizeof *client));
    *client = (struct client){
        .loop = loop,
        .work = work,
        .destination = work->kind == FLOW_QUEUE ? muster_queue("bench") : muster_topic("bench"),
        .producers = must_have(calloc(work->producers, sizeof *client->producers)),
        .consumers = must_have(calloc(work->consumers, sizeof *client->consumers)),
        .connections = must_have(calloc(work->connections, sizeof *client->connections)),
    };
    for (size_t i = 0; i < work->producers; i++)
        client->producers[i] = (struct producer){flow, i, connect_to(loop, work->url)};
    for (size_t i = 0; i < work->connections; i++)
        client->connections[i] = connect_to(loop, work->url);
    for (size_t i = 0; i < work->consumers; i++) {
        client->consumers[i] = (struct consumer){.flow = flow, .number = i};
        consume(client, &client->consumers[i]);
    }
    return client;
}

static void on_stored(muster_future *future, int status, void *arg)
{
    check(status);
    muster_future_free(future);
    struct producer *producer = arg;
    flow_stored(producer->flow, producer->number);
}

void client_send(struct client *client, size_t producer, size_t key,
                 const char payload[PAYLOAD_BYTES])
{
    bool persistent = client->work->kind == FLOW_QUEUE;
    muster_message *message = must_have(muster_message_new(muster_bytes(payload, PAYLOAD_BYTES)));
    muster_message_set_transient(message, !persistent);
    if (work_has_keys(client->work))
        check(muster_message_set(message, "account", muster_int((int64_t)key)));

    struct producer *from = &client->producers[producer];
    muster_future *future = NULL;
    check(muster_send_async(from->space, client->destination, &message, 1,
                            persistent ? &future : NULL));
    muster_message_free(message);
    if (future)
        muster_future_then(future, on_stored, from);
}

void client_close(struct client *client)
{
    const struct work *work = client->work;
    for (size_t i = 0; i < work->consumers; i++) {
        muster_future_free(client->consumers[i].take);
        muster_consumer_close(client->consumers[i].handle);
    }
    for (size_t i = 0; i < work->connections; i++)
        muster_close(client->connections[i]);
    for (size_t i = 0; i < work->producers; i++)
        muster_close(client->producers[i].space);
    uv_run(client->loop, UV_RUN_DEFAULT);
    free(client->connections);
    free(client->consumers);
    free(client->producers);
    free(client);
}
