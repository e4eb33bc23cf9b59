#include "runtime/api/fetch.h"

#include "base/pack.h"
#include "muster/lease.h"
#include "runtime/api/await.h"
#include "runtime/api/status.h"
#include "runtime/api/template.h"
#include "runtime/api/transaction.h"
#include "runtime/api/tuple.h"

muster_bookmark muster_tuple_bookmark(const muster_tuple *tuple)
{
    return tuple->end_id ? (muster_bookmark){tuple->place, tuple->end_id} : (muster_bookmark){0};
}

static int pack_page(struct buffer *args, const muster_fetch *how)
{
    muster_bookmark from = how->after ? muster_tuple_bookmark(how->after) : how->from;

    if (how->after && !from.end)
        return api_fail(MUSTER_EINVAL, "a listing goes on only after a tuple that it has fetched");
    pack_uint(args, how->limit);
    pack_bool(args, how->dead);
    pack_uint(args, from.place);
    pack_uint(args, from.end);
    return MUSTER_OK;
}

static int pack_lease(struct buffer *args, const muster_fetch *how)
{
    int64_t backoff_ms = how->backoff_ms == MUSTER_NO_BACKOFF ? 0 : how->backoff_ms;
    int status = api_check_duration("a lease", how->lease_ms);

    if (status || (status = api_check_duration("a back-off", backoff_ms)))
        return status;
    if (how->tries < MUSTER_UNCOUNTED)
        return api_fail(MUSTER_EINVAL, "tries cannot be negative");
    pack_int(args, how->lease_ms);
    pack_int(args, how->tries ? MAX(how->tries, 0) : WIRE_USUAL);
    pack_int(args, how->backoff_ms ? backoff_ms : WIRE_USUAL);
    pack_bool(args, how->attended);
    return MUSTER_OK;
}

/* A take that holds its tuples has more arguments, and may safely run again. */
static int order_hold(struct call_order *order, struct buffer *args, const muster_space *space,
                      const muster_fetch *how)
{
    order->safety = CALL_REPEATABLE;
    if ((order->leases = how->lease_ms)) {
        order->arg_count += 4;
        return pack_lease(args, how);
    }
    order->arg_count++;
    order->transaction = space->transaction;
    order->takes = &space->transaction->takes;
    pack_int(args, WIRE_TIED);
    return MUSTER_OK;
}

int fetch_submit(muster_space *space, struct call_order order, const muster_template *pattern,
                 const muster_fetch *how, muster_future **future)
{
    struct buffer *args = handle_lock(space);

    order.safety = order.op == WIRE_READ ? CALL_LOOKS : CALL_ONCE;
    order.arg_count = 6;
    order.timeout_ms = how->timeout_ms;
    pack_str(args, space->name);
    int status = template_pack(args, pattern);
    if (!status)
        status = pack_page(args, how);
    if (!status && order.op == WIRE_TAKE && how->attended && !how->lease_ms)
        status = api_fail(MUSTER_EINVAL, "only a lease can be attended; give its term");
    if (!status && order.op == WIRE_TAKE && (how->lease_ms || space->transaction))
        status = order_hold(&order, args, space, how);
    return handle_unlock(space, status ? status : future_submit(space->engine, &order, future));
}

static int fetch(muster_space *space, enum wire_op op, const muster_template *pattern,
                 const muster_fetch *how, muster_future **future)
{
    static const muster_fetch defaults;
    return fetch_submit(space, (struct call_order){.op = op}, pattern, how ? how : &defaults,
                        future);
}

int muster_read_async(muster_space *space, const muster_template *pattern, const muster_fetch *how,
                      muster_future **future)
{
    return fetch(space, WIRE_READ, pattern, how, future);
}

int muster_take_async(muster_space *space, const muster_template *pattern, const muster_fetch *how,
                      muster_future **future)
{
    return fetch(space, WIRE_TAKE, pattern, how, future);
}

int muster_retry_async(muster_space *space, const muster_template *pattern, const muster_fetch *how,
                       muster_future **future)
{
    return fetch(space, WIRE_RETRY, pattern, how, future);
}

int muster_retry_one_async(muster_space *space, muster_bookmark dead, muster_future **future)
{
    static const struct call_order order = {WIRE_RETRY, CALL_ONCE, .arg_count = 7};
    muster_fetch how = {.from = {dead.place - 1, dead.end}};
    muster_template *anything = NULL;

    if (!dead.place)
        return api_fail(MUSTER_EINVAL, "the bookmark is not that of a fetched tuple");
    struct buffer *args = handle_lock(space);
    int status = template_of_selector(&anything, slice_of(""));
    pack_str(args, space->name);
    if (!status && !(status = template_pack(args, anything)))
        status = pack_page(args, &how);
    pack_uint(args, dead.place);
    muster_template_free(anything);
    return handle_unlock(space, status ? status : future_submit(space->engine, &order, future));
}

static int fetch_many(muster_space *space, enum wire_op op, const muster_template *pattern,
                      const muster_fetch *how, muster_tuple **tuples, size_t *count)
{
    size_t room = how && how->limit ? how->limit : 1;
    muster_future *future = NULL;
    int status = AWAIT(space, future, fetch(space, op, pattern, how, &future));

    for (size_t i = 0; tuples && i < (status ? 1 : MIN(future->size, room)); i++)
        tuples[i] = status ? NULL : muster_future_claim(future, i);
    return await_size(future, status, count);
}

int muster_read_many(muster_space *space, const muster_template *pattern, const muster_fetch *how,
                     muster_tuple **tuples, size_t *count)
{
    return fetch_many(space, WIRE_READ, pattern, how, tuples, count);
}

int muster_take_many(muster_space *space, const muster_template *pattern, const muster_fetch *how,
                     muster_tuple **tuples, size_t *count)
{
    return fetch_many(space, WIRE_TAKE, pattern, how, tuples, count);
}

int muster_read(muster_space *space, muster_tuple **tuple, int64_t timeout_ms,
                const muster_template *pattern)
{
    return muster_read_many(space, pattern, &(muster_fetch){.timeout_ms = timeout_ms}, tuple, NULL);
}

int muster_take(muster_space *space, muster_tuple **tuple, int64_t timeout_ms,
                const muster_template *pattern)
{
    return muster_take_many(space, pattern, &(muster_fetch){.timeout_ms = timeout_ms}, tuple, NULL);
}

int muster_lease(muster_space *space, muster_tuple **tuple, int64_t timeout_ms, int64_t lease_ms,
                 const muster_template *pattern)
{
    muster_fetch how = {.timeout_ms = timeout_ms, .lease_ms = lease_ms};

    if (tuple)
        *tuple = NULL;
    if (lease_ms == 0)
        return api_fail(MUSTER_EINVAL, "a lease must be longer than 0");
    return muster_take_many(space, pattern, &how, tuple, NULL);
}

static int fetch_format(muster_space *space, enum wire_op op, muster_tuple **tuple,
                        int64_t timeout_ms, const char *format, va_list *args)
{
    muster_template *pattern = template_from_format(format, args);
    muster_fetch how = {.timeout_ms = timeout_ms};

    if (tuple)
        *tuple = NULL;
    int status = pattern ? fetch_many(space, op, pattern, &how, tuple, NULL) : api_error()->status;
    muster_template_free(pattern);
    return status;
}

int muster_readf(muster_space *space, muster_tuple **tuple, int64_t timeout_ms, const char *format,
                 ...)
{
    va_list args;

    va_start(args, format);
    int status = fetch_format(space, WIRE_READ, tuple, timeout_ms, format, &args);
    va_end(args);
    return status;
}

int muster_takef(muster_space *space, muster_tuple **tuple, int64_t timeout_ms, const char *format,
                 ...)
{
    va_list args;

    va_start(args, format);
    int status = fetch_format(space, WIRE_TAKE, tuple, timeout_ms, format, &args);
    va_end(args);
    return status;
}

/* Page by page, so that a tuple that dies again meanwhile is not retried twice. */
int muster_retry(muster_space *space, const muster_template *pattern, size_t *retried)
{
    muster_tuple *last = NULL;
    size_t total = 0, size;
    int status;

    do {
        muster_fetch how = {.limit = MUSTER_MAX_FETCH, .after = last};
        muster_future *future = NULL;
        status = AWAIT(space, future, muster_retry_async(space, pattern, &how, &future));
        muster_tuple_free(last);
        last = status ? NULL : muster_future_claim(future, future->size - 1);
        await_size(future, status, &size);
        total += size;
    } while (!status);
    if (retried)
        *retried = total;
    return status == MUSTER_ETIMEOUT ? MUSTER_OK : status;
}
