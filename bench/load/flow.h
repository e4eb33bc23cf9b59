/*
 * A flow of messages from producers to consumers, the same for every system.
 *
 * Each producer has a connection, and the consumers are dealt out over some more. Producers stop
 * while a window's worth of messages is on its way, so that no system has cause to drop any. flow.c
 * sends, counts and checks. It is linked with one system's client, which only carries the messages.
 * FlowActiveMq.java is the counterpart of both.
 */
#ifndef BENCH_LOAD_FLOW_H
#define BENCH_LOAD_FLOW_H

#include <stdbool.h>
#include <uv.h>

#include "bench/load/common.h"

enum flow_kind {
    FLOW_TOPIC,     /* transient, and every consumer gets every message */
    FLOW_SELECTORS, /* the same, but only the consumer whose number is the message's key */
    FLOW_RANGES,    /* the same, with a range around the key in place of an equality */
    FLOW_QUEUE,     /* persistent and acknowledged, with one send in flight from each producer */
};

struct work {
    const char *url;
    enum flow_kind kind;
    size_t producers, consumers, connections;
    uint64_t window;
};

static inline bool work_has_keys(const struct work *work)
{
    return work->kind == FLOW_SELECTORS || work->kind == FLOW_RANGES;
}

struct client;
struct flow;

/* The client's side. Any failure ends the program. Opening waits until all are subscribed. */
struct client *client_open(uv_loop_t *loop, struct flow *flow, const struct work *work);
void client_send(struct client *client, size_t producer, size_t key,
                 const char payload[PAYLOAD_BYTES]);
void client_close(struct client *client); /* runs the loop until it has, and frees the client */

/* The client calls these, the last two only for a queue. */
void flow_delivers(struct flow *flow, size_t consumer, const char *payload, size_t size);
void flow_stored(struct flow *flow, size_t producer);
void flow_acknowledged(struct flow *flow, size_t count);

#endif
