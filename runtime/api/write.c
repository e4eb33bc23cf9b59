/* Writing, finishing and committing, which are one request: finish these, and write those. */
#include <stdlib.h>

#include "base/pack.h"
#include "muster/lease.h"
#include "muster/transaction.h"
#include "runtime/api/future.h"
#include "runtime/api/pending.h"
#include "runtime/api/status.h"
#include "runtime/api/tuple.h"

static int check_size(size_t bytes)
{
    if (bytes <= MUSTER_MAX_STEP_BYTES)
        return MUSTER_OK;
    return api_fail(MUSTER_EINVAL, "one step may write at most %d MiB; nothing was written",
                    MUSTER_MAX_STEP_BYTES >> 20);
}

static int pack_writes(struct buffer *out, const muster_space *space, muster_tuple *const *tuples,
                       size_t count)
{
    int status = MUSTER_OK;

    for (size_t i = 0; !status && i < count; i++)
        if (!(status = tuple_pack_write(out, space->name, tuples[i])))
            status = check_size(out->size);
    return status;
}

static int submit_step(struct engine *engine, bool commits, muster_future **future)
{
    struct order order = {WIRE_WRITE, CALL_ONCE, .arg_count = 2, .commits = commits};
    int status = check_size(engine->args.size);

    return status ? status : future_submit(engine, &order, future);
}

/* Adds to the transaction, all or nothing, with a future that is complete already. */
static int defer(muster_space *space, const char *const *tokens, size_t token_count,
                 muster_tuple *const *tuples, size_t tuple_count, muster_future **future)
{
    struct items *writes = &space->transaction->writes, *finishes = &space->transaction->tokens;
    size_t writes_size = writes->bytes.size, finishes_size = finishes->bytes.size;

    if (finishes->bytes.failed) /* a hold is missing, which must go on failing the commit */
        return api_no_memory();
    int status = pack_writes(&writes->bytes, space, tuples, tuple_count);
    if (!status)
        status = tokens_pack(&finishes->bytes, tokens, token_count);
    if (!status && (writes->bytes.failed || finishes->bytes.failed))
        status = api_no_memory();
    if (!status && future)
        status = future_new(space->engine, future);
    if (status) {
        buffer_truncate(&writes->bytes, writes_size);
        buffer_truncate(&finishes->bytes, finishes_size);
        return status;
    }
    writes->count += tuple_count;
    finishes->count += token_count;
    if (future) {
        (*future)->size = tuple_count;
        future_complete(*future, NULL);
    }
    return MUSTER_OK;
}

int muster_finish_async(muster_space *space, const char *const *tokens, size_t token_count,
                        muster_tuple *const *results, size_t result_count, muster_future **future)
{
    struct buffer *args = handle_lock(space);

    if (space->transaction)
        return handle_unlock(space,
                             defer(space, tokens, token_count, results, result_count, future));
    pack_array(args, result_count);
    int status = pack_writes(args, space, results, result_count);
    pack_array(args, token_count);
    if (!status && !(status = tokens_pack(args, tokens, token_count)))
        status = submit_step(space->engine, false, future);
    return handle_unlock(space, status);
}

int muster_finish_many(muster_space *space, const char *const *tokens, size_t token_count,
                       muster_tuple *const *results, size_t result_count)
{
    muster_future *future = NULL;
    int status =
        AWAIT(space, future,
              muster_finish_async(space, tokens, token_count, results, result_count, &future));
    return await_size(future, status, NULL);
}

int muster_finish(muster_space *space, const char *token, const muster_tuple *result)
{
    return muster_finish_many(space, &token, 1, (muster_tuple **)&result, result != NULL);
}

int muster_write_async(muster_space *space, muster_tuple *const *tuples, size_t count,
                       muster_future **future)
{
    return muster_finish_async(space, NULL, 0, tuples, count, future);
}

int muster_write_many(muster_space *space, muster_tuple *const *tuples, size_t count,
                      size_t *written)
{
    muster_future *future = NULL;
    int status = AWAIT(space, future, muster_write_async(space, tuples, count, &future));
    return await_size(future, status, written);
}

int muster_write(muster_space *space, const muster_tuple *tuple)
{
    return muster_write_many(space, (muster_tuple **)&tuple, 1, NULL);
}

int muster_writef(muster_space *space, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    muster_tuple *tuple = tuple_from_format(format, &args);
    va_end(args);
    int status = tuple ? muster_write(space, tuple) : api_error()->status;
    muster_tuple_free(tuple);
    return status;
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
}

static void roll_back(struct pending *transaction)
{
    size_t count = transaction->holds.size / sizeof(uint64_t);

    if (count > 0)
        future_put_back(transaction->engine, (uint64_t *)transaction->holds.data, count, NULL);
    start_next(transaction);
    futures_withdraw(&transaction->takes, MUSTER_EROLLBACK);
}

void pending_free(struct pending *transaction)
{
    roll_back(transaction);
    free(transaction);
}

int muster_begin(muster_space *space, muster_space **transaction)
{
    struct pending *pending = calloc(1, sizeof *pending);
    if (!pending)
        return api_no_memory();
    pending->engine = space->engine;
    list_init(&pending->takes);

    handle_lock(space);
    int status = handle_new(transaction, space->engine, space->name.data, pending);
    if (status)
        free(pending);
    return handle_unlock(space, status);
}

static void pack_items(struct buffer *out, const struct items *items)
{
    pack_array(out, items->count);
    pack_raw(out, buffer_slice(&items->bytes));
    out->failed |= items->bytes.failed;
}

static int commit(struct pending *transaction, struct buffer *args, muster_future **future)
{
    if (!transaction)
        return api_fail(MUSTER_EINVAL, "this handle is not a transaction: see muster_begin");
    if (!list_empty(&transaction->takes))
        return api_fail(MUSTER_EINVAL, "a transaction cannot commit while a take is unfinished");
    pack_items(args, &transaction->writes);
    pack_items(args, &transaction->tokens);
    int status = submit_step(transaction->engine, true, future);
    if (status)
        roll_back(transaction);
    else
        start_next(transaction);
    return status;
}

int muster_commit_async(muster_space *transaction, muster_future **future)
{
    struct buffer *args = handle_lock(transaction);
    return handle_unlock(transaction, commit(transaction->transaction, args, future));
}

int muster_commit(muster_space *transaction)
{
    muster_future *future = NULL;
    int status = AWAIT(transaction, future, muster_commit_async(transaction, &future));
    return await_size(future, status, NULL);
}

void muster_rollback(muster_space *transaction)
{
    struct runner *runner = &transaction->engine->runner; /* a callback may close the handle */

    runner_lock(runner);
    if (transaction->transaction)
        roll_back(transaction->transaction);
    runner_unlock(runner);
}
