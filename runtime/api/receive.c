/* Getting a consumer's next messages. */
#include "runtime/api/consumer.h"
#include "runtime/api/fetch.h"
#include "runtime/api/message.h"
#include "runtime/api/status.h"
#include "runtime/io/ticker.h"

enum {
    BROWSE_PAGE = 256
};

/* One call to receive. */
struct delivery {
    muster_message **messages;
    size_t limit, count;
    int64_t timeout_ms, began_ms;
};

static int64_t time_left_ms(const struct delivery *delivery)
{
    if (delivery->timeout_ms <= 0)
        return delivery->timeout_ms;
    return MAX(delivery->began_ms + delivery->timeout_ms - steady_ms(), 0);
}

int consumer_check(const muster_consumer *consumer)
{
    const struct error *end = &consumer->backlog.end;
    return end->status ? api_fail(end->status, "%s", end->text) : MUSTER_OK;
}

int consumer_take(muster_consumer *consumer, size_t limit, int64_t timeout_ms,
                  muster_future **future)
{
    struct call_order order = {WIRE_TAKE, .as_messages = true, .takes = &consumer->takes};
    muster_fetch how = {timeout_ms, limit, .lease_ms = RECEIPT_LEASE_MS, .attended = true};

    return fetch_submit(&consumer->tuples, order, consumer->pattern, &how, future);
}

muster_message *consumer_pop(muster_consumer *consumer)
{
    for (struct arrival next; backlog_pop(&consumer->backlog, &next);) {
        if (next.note == NEVER || steady_ms() <= next.note)
            return next.thing;
        muster_message_free(next.thing);
    }
    return NULL;
}

void messages_put_back(struct engine *engine, muster_message *const *messages, size_t count)
{
    uint64_t tokens[MUSTER_MAX_FETCH];
    size_t held = 0;

    for (size_t i = 0; i < count; i++) {
        if (messages[i]->token)
            tokens[held++] = messages[i]->token;
        muster_message_free(messages[i]);
        if (held == COUNT_OF(tokens) || (held > 0 && i == count - 1)) {
            muster_future *future = NULL;
            future_put_back(engine, tokens, held, &future);
            future_dispense(future);
            held = 0;
        }
    }
}

static int take(muster_consumer *consumer, struct delivery *delivery)
{
    muster_future *future = NULL;
    int status = consumer_check(consumer);

    if (!status &&
        !(status = consumer_take(consumer, delivery->limit, time_left_ms(delivery), &future)))
        status = future_await(future, MUSTER_FOREVER);
    for (; !status && delivery->count < MIN(future->result_count, delivery->limit);
         delivery->count++)
        delivery->messages[delivery->count] = future_claim_message(future, delivery->count);
    muster_future_free(future);
    if (status && consumer->backlog.end.status)
        return consumer_check(consumer);
    return status == MUSTER_ETIMEOUT ? api_fail(status, "no message before the timeout") : status;
}

static int add_receipts(struct engine *engine, struct buffer *receipts, struct delivery *delivery)
{
    int status = receipts_add(receipts, delivery->messages, delivery->count);

    if (status) {
        messages_put_back(engine, delivery->messages, delivery->count);
        delivery->count = 0;
    }
    return status;
}

/* If the outcome is unknown the node may have let the messages go, so the program gets them. */
static int acknowledge(struct engine *engine, struct delivery *delivery)
{
    struct buffer receipts = {0};
    muster_future *future = NULL;
    int status = add_receipts(engine, &receipts, delivery);

    if (!status && !(status = receipts_finish(engine, &receipts, &future)))
        status = future_await(future, MUSTER_FOREVER);
    muster_future_free(future);
    if (status && status != MUSTER_EUNKNOWN) {
        while (delivery->count > 0)
            muster_message_free(delivery->messages[--delivery->count]);
        return status;
    }
    for (size_t i = 0; i < delivery->count; i++)
        delivery->messages[i]->headers.lease = NULL;
    return MUSTER_OK;
}

static int receive_held(muster_consumer *consumer, struct delivery *delivery)
{
    struct context *context = consumer->context;
    int status;

    if (!runner_may_block(&context->engine->runner))
        return api_cannot_block();
    if (context->mode != MUSTER_AUTO_ACK) {
        status = take(consumer, delivery);
        return status ? status : add_receipts(context->engine, &context->receipts, delivery);
    }
    do /* a message whose lease has run out is somebody else's by now */
        status = take(consumer, delivery);
    while (!status && (status = acknowledge(context->engine, delivery)) == MUSTER_ELEASE);
    return status;
}

static int read_page(muster_consumer *browser)
{
    muster_tuple last = {.place = browser->place, .end_id = browser->end_id};
    muster_fetch how = {.limit = BROWSE_PAGE, .after = last.end_id ? &last : NULL};
    struct call_order order = {WIRE_READ, .as_messages = true};
    muster_future *future = NULL;
    int status = consumer_check(browser);

    if (!status && !runner_may_block(&browser->space->engine->runner))
        return api_cannot_block();
    if (!status &&
        !(status = fetch_submit(&browser->tuples, order, browser->pattern, &how, &future)))
        status = future_await(future, MUSTER_FOREVER);
    /* Another thread may have read the same page meanwhile. */
    bool wanted = browser->place == last.place;
    for (size_t i = 0; !status && wanted && i < future->result_count; i++) {
        muster_message *message = future->results[i].message;
        if (!backlog_push(&browser->backlog, (struct arrival){message, .note = NEVER})) {
            status = api_no_memory();
            break;
        }
        browser->place = future_claim_message(future, i)->place;
        browser->end_id = future->end_id;
    }
    muster_future_free(future);
    return status == MUSTER_ETIMEOUT ? api_fail(status, "there are no more messages") : status;
}

static int receive_waiting(muster_consumer *consumer, struct delivery *delivery)
{
    struct runner *runner = &consumer->space->engine->runner;
    int status = MUSTER_OK;

    while (!status) {
        if (consumer->backlog.end.status == MUSTER_ECANCELED)
            return consumer_check(consumer);
        for (muster_message *next;
             delivery->count < delivery->limit && (next = consumer_pop(consumer));)
            delivery->messages[delivery->count++] = next;
        if (delivery->count > 0)
            break;
        status = consumer->kind == CONSUMER_BROWSER
                     ? read_page(consumer)
                     : backlog_await(&consumer->backlog, runner, time_left_ms(delivery), "message");
    }
    return status;
}

static int receive(muster_consumer *consumer, struct delivery *delivery)
{
    struct context *context = consumer->context;

    if (consumer->listener || consumer->options.notify)
        return api_fail(MUSTER_EINVAL, "this consumer's messages go to its %s",
                        consumer->listener ? "listener" : "notify callback");
    if (delivery->limit == 0)
        return api_fail(MUSTER_EINVAL, "the limit must be at least 1");
    if (context->mode == MUSTER_DUPS_OK_ACK && !context->running &&
        consumer->kind != CONSUMER_BROWSER)
        context_acknowledge(context);
    return consumer->kind == CONSUMER_TAKER ? receive_held(consumer, delivery)
                                            : receive_waiting(consumer, delivery);
}

int muster_receive_many(muster_consumer *consumer, muster_message **messages, size_t limit,
                        size_t *count, int64_t timeout_ms)
{
    struct runner *runner = &consumer->space->engine->runner;
    struct delivery delivery = {messages, limit, 0, timeout_ms, timeout_ms > 0 ? steady_ms() : 0};
    int status = api_check_timeout(timeout_ms);

    runner_lock(runner);
    consumer->refs++;
    if (!status)
        status = receive(consumer, &delivery);
    consumer_release(consumer);
    runner_unlock(runner);
    if (status && limit > 0)
        messages[0] = NULL;
    if (count)
        *count = delivery.count;
    return status;
}

int muster_receive(muster_consumer *consumer, muster_message **message, int64_t timeout_ms)
{
    return muster_receive_many(consumer, message, 1, NULL, timeout_ms);
}
