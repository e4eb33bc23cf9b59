/*
 * A topic's messages as server-sent events. Nobody can read a flood, so past a modest rate they
 * are only counted, and told as a gap. Each tail has a connection of its own, so that its backlog
 * delays no other answer.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/program/console/console.h"
#include "runtime/program/console/excerpt.h"

enum {
    MOST_TAILS = 16,
    TICK_MS = 250,
    BURST = 200, /* messages in a row */
    MESSAGES_PER_TICK = 10,
    TICKS_PER_COMMENT =
        40, /* which shows a proxy that the stream is alive, and us that it is not */
};

struct live_tail {
    uv_timer_t timer;
    struct console *console;
    struct exchange *exchange;
    muster_space *space;
    muster_consumer *consumer;
    muster_future *subscribed; /* NULL once the stream has begun */
    size_t allowance, ticks;
    uint64_t skipped;
};

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void tail_free(void *arg)
{
    struct live_tail *tail = arg;

    tail->console->tails--;
    muster_future_free(tail->subscribed);
    muster_consumer_close(tail->consumer);
    muster_close(tail->space);
    uv_close((uv_handle_t *)&tail->timer, on_closed);
}

static bool has_room(const struct live_tail *tail)
{
    return !tail->subscribed && exchange_unsent(tail->exchange) < CONDUIT_ENOUGH;
}

/* Ends the event, and frees it. False if memory ran out. */
static bool send_event(struct live_tail *tail, struct text *event)
{
    text_put(event, "\n\n");
    bool whole = !event->failed;
    if (whole)
        exchange_send(tail->exchange, text_slice(event));
    text_free(event);
    return whole;
}

static void tell_gap(struct live_tail *tail)
{
    struct text event = {0};

    if (tail->skipped == 0)
        return;
    if (tail->skipped == UINT64_MAX)
        text_put(&event, "event: gap\ndata: null");
    else
        text_format(&event, "event: gap\ndata: %" PRIu64, tail->skipped);
    if (send_event(tail, &event))
        tail->skipped = 0;
}

/* UINT64_MAX stands for an unknown number. */
static void on_gap(int64_t missed, void *arg)
{
    struct live_tail *tail = arg;

    if (missed < 0)
        tail->skipped = UINT64_MAX;
    else if (tail->skipped < UINT64_MAX)
        tail->skipped += (uint64_t)missed;
}

static void on_message(muster_message *message, void *arg)
{
    struct live_tail *tail = arg;
    struct text event = {0};

    if (tail->allowance > 0 && has_room(tail)) {
        tail->allowance--;
        tell_gap(tail);
        text_put(&event, "data: ");
        excerpt_message(&event, message);
        if (send_event(tail, &event))
            return;
    }
    on_gap(1, tail);
}

static void on_tick(uv_timer_t *timer)
{
    struct live_tail *tail = timer->data;

    tail->allowance = MIN(tail->allowance + MESSAGES_PER_TICK, BURST);
    if (!has_room(tail))
        return;
    tell_gap(tail);
    if (++tail->ticks % TICKS_PER_COMMENT == 0)
        exchange_send(tail->exchange, slice_of(":\n\n"));
}

/* The page opens another, and so learns the cause. */
static void on_end(int status, const char *cause, void *arg)
{
    struct live_tail *tail = arg;

    (void)status;
    (void)cause;
    exchange_finish(tail->exchange);
    tail_free(tail);
}

static void refuse(struct live_tail *tail, int status)
{
    exchange_refuse(tail->exchange, http_status_of(status), "%s", muster_error());
    tail_free(tail);
}

static void on_subscribed(muster_future *future, int status, void *arg)
{
    struct live_tail *tail = arg;

    if (status) {
        refuse(tail, status);
        return;
    }
    muster_future_free(future);
    tail->subscribed = NULL;
    exchange_begin(tail->exchange, "text/event-stream");
    exchange_send(tail->exchange, slice_of(":\n\n"));
    uv_timer_start(&tail->timer, on_tick, TICK_MS, TICK_MS);
}

static void subscribe(struct live_tail *tail, const struct question *question)
{
    muster_consumer_options options = {.selector = question_get(question, PARAMETER_WHERE),
                                       .notify = on_message,
                                       .on_gap = on_gap,
                                       .on_end = on_end,
                                       .arg = tail};
    muster_destination topic = muster_topic(question_get(question, PARAMETER_TOPIC));
    int status = console_connect(question->gateway, "console tail",
                                 question_get(question, PARAMETER_SPACE), &tail->space);

    if (status || (status = muster_consume_async(tail->space, topic, &options, &tail->consumer,
                                                 &tail->subscribed)))
        refuse(tail, status);
    else
        muster_future_then(tail->subscribed, on_subscribed, tail);
}

void answer_tail(struct question *question)
{
    struct console *console = question->gateway->console;

    if (console->tails == MOST_TAILS) {
        question_refuse(question, 429, "this node already has 16 live tails, which is its limit");
        return;
    }
    struct live_tail *tail = malloc(sizeof *tail);
    if (!tail) {
        question_refuse(question, 503, "out of memory");
        return;
    }
    *tail =
        (struct live_tail){.console = console, .exchange = question->exchange, .allowance = BURST};
    console->tails++;
    uv_timer_init(question->gateway->loop, &tail->timer);
    tail->timer.data = tail->exchange->arg = tail;
    tail->exchange->on_gone = tail_free;
    subscribe(tail, question);
    question_free(question);
}
