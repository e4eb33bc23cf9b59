#include "runtime/api/context.h"

#include <stdlib.h>

#include "base/pack.h"
#include "runtime/api/await.h"
#include "runtime/api/consumer.h"
#include "runtime/api/dispatcher.h"
#include "runtime/api/message.h"
#include "runtime/api/status.h"

struct context *context_new(struct engine *engine, muster_ack_mode mode)
{
    struct context *context = malloc(sizeof *context);

    if (!context)
        return NULL;
    *context = (struct context){engine, mode, .refs = 1};
    list_init(&context->pending.takes);
    list_init(&context->consumers);
    list_init(&context->lingering);
    engine->runner.refs++;
    return context;
}

void context_release(struct context *context)
{
    if (--context->refs > 0)
        return;
    buffer_free(&context->receipts);
    context->engine->runner.refs--;
    free(context);
}

int receipts_add(struct buffer *receipts, muster_message *const *messages, size_t count)
{
    if (!buffer_reserve(receipts, count * sizeof(uint64_t))) {
        buffer_truncate(receipts, receipts->size);
        return api_no_memory();
    }
    for (size_t i = 0; i < count; i++)
        buffer_append(receipts, &messages[i]->token, sizeof(uint64_t));
    return MUSTER_OK;
}

void receipts_pack(struct buffer *out, const struct buffer *receipts)
{
    for (size_t i = 0; i < receipts_count(receipts); i++)
        pack_uint(out, ((const uint64_t *)receipts->data)[i]);
}

int receipts_finish(struct engine *engine, struct buffer *receipts, muster_future **future)
{
    struct write_step step = {.token_count = receipts_count(receipts)};

    buffer_truncate(&engine->args, 0);
    pack_array(&engine->args, 0);
    pack_array(&engine->args, step.token_count);
    receipts_pack(&engine->args, receipts);
    int status = step_submit(engine, &step, &(struct call_order){.receipts = receipts}, future);
    if (status)
        receipts_release(engine, receipts, 0, muster_error());
    return status;
}

static char *find_receipt(const struct context *context, uint64_t token)
{
    uint64_t *tokens = (uint64_t *)context->receipts.data;

    for (size_t i = 0; i < receipts_count(&context->receipts); i++)
        if (tokens[i] == token)
            return (char *)&tokens[i];
    return NULL;
}

bool context_holds(const struct context *context, uint64_t token)
{
    return find_receipt(context, token) != NULL;
}

/* It closes up from the front, which costs nothing when leases end in the order that they began. */
static struct buffer extract_receipts(struct context *context, const char *const *tokens,
                                      size_t count)
{
    struct buffer *receipts = &context->receipts, extracted = {0};

    for (size_t i = 0; i < count && receipts->size > 0; i++) {
        uint64_t token;
        char *found = token_parse(tokens[i], &token) ? NULL : find_receipt(context, token);
        if (!found)
            continue;
        buffer_append(&extracted, &token, sizeof token);
        memmove(receipts->data + sizeof token, receipts->data, (size_t)(found - receipts->data));
        buffer_consume(receipts, sizeof token);
    }
    return extracted;
}

int context_end_leases(struct context *context, const char *const *tokens, size_t count,
                       struct call_order order, muster_future **future)
{
    struct buffer receipts = extract_receipts(context, tokens, count);

    if (order.op == WIRE_WRITE)
        order.receipts = &receipts;
    else
        order.insists = receipts.size > 0;
    order.redelivery_ms = context_redelivery_ms(context);
    int status = future_submit(context->engine, &order, future);
    if (status)
        receipts_release(context->engine, &receipts, order.redelivery_ms, muster_error());
    buffer_free(&receipts);
    if (context->receipts.size == 0 && context->mode != MUSTER_TRANSACTED)
        context_settled(context);
    return status;
}

void context_settled(struct context *context)
{
    for (struct list *link; (link = list_shift(&context->lingering));)
        stream_close(CONTAINER_OF(link, struct call_stream, link));
}

void context_acknowledge(struct context *context)
{
    muster_future *future = NULL;

    if (context->receipts.size > 0)
        receipts_finish(context->engine, &context->receipts,
                        context->mode == MUSTER_DUPS_OK_ACK ? &future : NULL);
    future_dispense(future);
    context_settled(context);
}

void context_undo(struct context *context, int64_t delay_ms, const char *reason)
{
    receipts_release(context->engine, &context->receipts, delay_ms, reason);
    context_settled(context);
    pending_undo(&context->pending, context->engine);
}

void context_end(struct context *context)
{
    if (context->mode == MUSTER_DUPS_OK_ACK)
        context_acknowledge(context);
    context_undo(context, 0, "its context was closed");
}

void context_close(struct context *context)
{
    static const struct error closed = {MUSTER_ECANCELED, "the consumer's context was closed"};
    bool busy = context->receipts.size > 0 || !list_empty(&context->consumers);

    context->closed = true;
    for (struct list *link; (link = list_shift(&context->consumers));)
        consumer_stop(CONTAINER_OF(link, muster_consumer, link), &closed);
    if (context->dispatcher && !dispatcher_stop(context->dispatcher))
        return;
    context_end(context);
    if (busy && context->engine->handles > 1)
        engine_settle(context->engine);
}

static int acknowledge(struct context *context, muster_future **future)
{
    int status = receipts_finish(context->engine, &context->receipts, future);

    context_settled(context);
    return status;
}

int muster_acknowledge(muster_space *context)
{
    muster_future *future = NULL;

    if (context->transaction) /* as in JMS, only the commit acknowledges */
        return MUSTER_OK;
    int status = AWAIT(context, future, acknowledge(context->context, &future));
    return await_size(future, status, NULL);
}

void muster_recover(muster_space *context)
{
    struct runner *runner = &context->engine->runner; /* a callback may close the handle */

    runner_lock(runner);
    context_undo(context->context, 0, context->transaction ? "rolled back" : "recovered");
    runner_unlock(runner);
}
