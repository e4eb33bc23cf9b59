#include "runtime/api/write.h"

#include "base/pack.h"
#include "muster/lease.h"
#include "runtime/api/await.h"
#include "runtime/api/context.h"
#include "runtime/api/item.h"
#include "runtime/api/status.h"

static int check_size(size_t bytes)
{
    if (bytes <= MUSTER_MAX_STEP_BYTES)
        return MUSTER_OK;
    return api_fail(MUSTER_EINVAL,
                    "one step or transaction may write at most %d MiB; nothing was written",
                    MUSTER_MAX_STEP_BYTES >> 20);
}

int step_pack_writes(struct buffer *out, const muster_space *space, struct write_step *step)
{
    int status = MUSTER_OK;

    for (size_t i = 0; !status && i < step->count; i++)
        if (!(status = step->pack(out, space, step, i)))
            status = check_size(out->size);
    return status;
}

static int complete_order(const struct engine *engine, const struct write_step *step,
                          struct call_order *order)
{
    order->op = WIRE_WRITE;
    order->safety = step->durable || step->count == 0 ? CALL_ONCE
                    : step->token_count               ? CALL_TRANSIENT_FINISH
                                                      : CALL_TRANSIENT;
    return check_size(engine->args.size);
}

int step_submit(struct engine *engine, const struct write_step *step, struct call_order *order,
                muster_future **future)
{
    int status = complete_order(engine, step, order);

    order->arg_count = 2;
    return status ? status : future_submit(engine, order, future);
}

int step_run(muster_space *space, struct write_step *step, muster_future **future)
{
    struct buffer *args = handle_lock(space);
    /* With no tokens after the writes, the node need not pass over those to find them. */
    struct call_order order = {.arg_count = step->token_count ? 2 : 1};

    if (space->transaction)
        return handle_unlock(space, pending_add(space, step, future));
    pack_array(args, step->count);
    int status = step_pack_writes(args, space, step);
    if (step->token_count)
        pack_array(args, step->token_count);
    if (!status && !(status = tokens_pack(args, step->tokens, step->token_count)) &&
        !(status = complete_order(space->engine, step, &order)))
        status = context_end_leases(space->context, step->tokens, step->token_count, order, future);
    return handle_unlock(space, status);
}

int step_pack_tuple(struct buffer *out, const muster_space *space, struct write_step *step,
                    size_t index)
{
    (void)space;
    const muster_tuple *tuple = ((muster_tuple *const *)step->things)[index];
    int status = tuple_pack_write(out, *(const struct slice *)step->destination, tuple);

    if (!status)
        step->durable |= !tuple->transient;
    return status;
}

int muster_finish_async(muster_space *space, const char *const *tokens, size_t token_count,
                        muster_tuple *const *results, size_t result_count, muster_future **future)
{
    struct write_step step = {tokens,          token_count,       result_count,
                              step_pack_tuple, .things = results, &space->name};
    return step_run(space, &step, future);
}

int muster_finish_many(muster_space *space, const char *const *tokens, size_t token_count,
                       muster_tuple *const *results, size_t result_count)
{
    return AWAIT_SIZE(NULL, muster_finish_async, space, tokens, token_count, results, result_count);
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
    return AWAIT_SIZE(written, muster_write_async, space, tuples, count);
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
