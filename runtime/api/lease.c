/* The calls that renew a lease, or end it without finishing it. */
#include "muster/lease.h"

#include "base/pack.h"
#include "base/utf8.h"
#include "runtime/api/await.h"
#include "runtime/api/context.h"
#include "runtime/api/status.h"
#include "runtime/api/token.h"

static int call_on_tokens(muster_space *space, enum wire_op op, const char *const *tokens,
                          size_t count, bool seen, muster_future **future)
{
    struct call_order order = {op, CALL_LOOKS, .arg_count = 1 + seen};
    struct buffer *args = handle_lock(space);

    pack_array(args, count);
    int status = tokens_pack(args, tokens, count);
    if (seen)
        pack_bool(args, true);
    if (!status)
        status = op == WIRE_PUT_BACK
                     ? context_end_leases(space->context, tokens, count, order, future)
                     : future_submit(space->engine, &order, future);
    return handle_unlock(space, status);
}

int muster_renew_async(muster_space *space, const char *const *tokens, size_t count,
                       muster_future **future)
{
    return call_on_tokens(space, WIRE_RENEW, tokens, count, false, future);
}

int muster_renew(muster_space *space, const char *token)
{
    return AWAIT_SIZE(NULL, muster_renew_async, space, &token, 1);
}

int future_put_back(struct engine *engine, const uint64_t *tokens, size_t count,
                    muster_future **future)
{
    static const struct call_order order = {WIRE_PUT_BACK, CALL_LOOKS, .arg_count = 1,
                                            .insists = true};

    buffer_truncate(&engine->args, 0);
    pack_array(&engine->args, count);
    for (size_t i = 0; i < count; i++)
        pack_uint(&engine->args, tokens[i]);
    return future_submit(engine, &order, future);
}

int muster_put_back_async(muster_space *space, const char *const *tokens, size_t count,
                          muster_future **future)
{
    return call_on_tokens(space, WIRE_PUT_BACK, tokens, count, false, future);
}

int muster_abandon_async(muster_space *space, const char *const *tokens, size_t count,
                         muster_future **future)
{
    return call_on_tokens(space, WIRE_PUT_BACK, tokens, count, true, future);
}

int muster_put_back(muster_space *space, const char *token)
{
    return AWAIT_SIZE(NULL, muster_put_back_async, space, &token, 1);
}

/* A reason is only a note, so what does not fit, or is not text, is cut and not refused. */
static struct slice fit_reason(const char *reason)
{
    if (!reason)
        return slice_of("");
    size_t size = strnlen(reason, MUSTER_MAX_REASON_BYTES);
    return (struct slice){reason, utf8_valid_prefix(reason, size)};
}

static struct call_order order_release(struct buffer *args, uint64_t token, int64_t delay_ms,
                                       const char *reason)
{
    buffer_truncate(args, 0);
    pack_uint(args, token);
    pack_int(args, delay_ms == MUSTER_BACKOFF ? WIRE_USUAL : MAX(delay_ms, 0));
    pack_str(args, fit_reason(reason));
    return (struct call_order){WIRE_RELEASE, CALL_ONCE, .arg_count = 3};
}

void receipts_release(struct engine *engine, struct buffer *receipts, int64_t delay_ms,
                      const char *reason)
{
    const uint64_t *tokens = (const uint64_t *)receipts->data;
    bool gone = engine->lost && engine->handles == 0; /* so the leases run out by themselves */

    for (size_t i = 0; !gone && i < receipts->size / sizeof *tokens; i++) {
        struct call_order order = order_release(&engine->args, tokens[i], delay_ms, reason);
        muster_future *future = NULL;

        order.insists = true;
        future_submit(engine, &order, &future);
        future_dispense(future);
    }
    buffer_free(receipts);
}

int muster_release_async(muster_space *space, const char *token, int64_t delay_ms,
                         const char *reason, muster_future **future)
{
    uint64_t number;
    int status = token_parse(token, &number);

    if (!status && delay_ms != MUSTER_BACKOFF && delay_ms != MUSTER_NO_BACKOFF)
        status = api_check_duration("a delay", delay_ms);
    if (status)
        return status;
    struct call_order order = order_release(handle_lock(space), number, delay_ms, reason);
    return handle_unlock(space, context_end_leases(space->context, &token, 1, order, future));
}

int muster_release(muster_space *space, const char *token, int64_t delay_ms, const char *reason)
{
    return AWAIT_SIZE(NULL, muster_release_async, space, token, delay_ms, reason);
}
