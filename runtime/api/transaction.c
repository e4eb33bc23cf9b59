#include "runtime/api/transaction.h"

#include "base/pack.h"
#include "muster/transaction.h"
#include "runtime/api/await.h"
#include "runtime/api/context.h"
#include "runtime/api/status.h"
#include "runtime/api/token.h"

/* The commit finishes the context's receipts in any case, and must not name one twice. */
static int add_tokens(struct pending_items *items, const struct context *context,
                      const struct write_step *step)
{
    for (size_t i = 0; i < step->token_count; i++) {
        uint64_t token;
        int status = token_parse(step->tokens[i], &token);
        if (status)
            return status;
        if (!context_holds(context, token)) {
            pack_uint(&items->bytes, token);
            items->count++;
        }
    }
    return MUSTER_OK;
}

int pending_add(muster_space *space, struct write_step *step, muster_future **future)
{
    struct pending_items *writes = &space->transaction->writes,
                         *tokens = &space->transaction->tokens;
    size_t writes_size = writes->bytes.size, tokens_size = tokens->bytes.size;
    size_t token_count = tokens->count;

    if (tokens->bytes.failed) /* a hold is missing, which must go on failing the commit */
        return api_no_memory();
    int status = step_pack_writes(&writes->bytes, space, step);
    if (!status)
        status = add_tokens(tokens, space->context, step);
    if (!status && (writes->bytes.failed || tokens->bytes.failed))
        status = api_no_memory();
    if (!status && future)
        status = future_new(space->engine, future);
    if (status) {
        buffer_truncate(&writes->bytes, writes_size);
        buffer_truncate(&tokens->bytes, tokens_size);
        tokens->count = token_count;
        return status;
    }
    writes->count += step->count;
    space->transaction->durable |= step->durable;
    if (future) {
        (*future)->size = step->count;
        future_complete(*future, NULL);
    }
    return MUSTER_OK;
}

void pending_hold(struct pending *transaction, uint64_t token)
{
    pack_uint(&transaction->tokens.bytes, token);
    transaction->tokens.count++;
    buffer_append(&transaction->holds, &token, sizeof token);
}

static void start_next(struct pending *transaction)
{
    buffer_free(&transaction->writes.bytes);
    buffer_free(&transaction->tokens.bytes);
    buffer_free(&transaction->holds);
    transaction->writes.count = transaction->tokens.count = 0;
    transaction->durable = false;
}

void pending_undo(struct pending *transaction, struct engine *engine)
{
    size_t count = transaction->holds.size / sizeof(uint64_t);

    if (count > 0)
        future_put_back(engine, (uint64_t *)transaction->holds.data, count, NULL);
    start_next(transaction);
    futures_withdraw(&transaction->takes, MUSTER_EROLLBACK);
}

static void pack_items(struct buffer *out, const struct pending_items *items, size_t more)
{
    pack_array(out, items->count + more);
    pack_raw(out, buffer_slice(&items->bytes));
    out->failed |= items->bytes.failed;
}

static int commit(struct context *context, struct buffer *args, muster_future **future)
{
    struct pending *transaction = &context->pending;
    size_t received = receipts_count(&context->receipts);
    struct write_step step = {.token_count = transaction->tokens.count + received,
                              .count = transaction->writes.count,
                              .durable = transaction->durable};
    struct call_order order = {.commits = true,
                               .receipts = &context->receipts,
                               .redelivery_ms = context_redelivery_ms(context)};

    if (context->mode != MUSTER_TRANSACTED)
        return api_fail(MUSTER_EINVAL, "this handle is not a transaction: see muster_begin");
    if (!list_empty(&transaction->takes))
        return api_fail(MUSTER_EINVAL, "a transaction cannot commit while a take is unfinished");
    pack_items(args, &transaction->writes, 0);
    pack_items(args, &transaction->tokens, received);
    receipts_pack(args, &context->receipts);
    int status = step_submit(context->engine, &step, &order, future);
    if (status) {
        context_undo(context, order.redelivery_ms, muster_error());
        return status;
    }
    start_next(transaction);
    context_settled(context);
    return MUSTER_OK;
}

int muster_commit_async(muster_space *transaction, muster_future **future)
{
    struct buffer *args = handle_lock(transaction);
    return handle_unlock(transaction, commit(transaction->context, args, future));
}

int muster_commit(muster_space *transaction)
{
    muster_future *future = NULL;
    int status = AWAIT(transaction, future, muster_commit_async(transaction, &future));
    return await_size(future, status, NULL);
}

void muster_rollback(muster_space *transaction)
{
    if (transaction->transaction)
        muster_recover(transaction);
}
