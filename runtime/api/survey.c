/* The calls that answer with figures. */
#include "base/pack.h"
#include "runtime/api/await.h"
#include "runtime/api/template.h"

static int survey(muster_space *space, enum wire_op op, const muster_template *pattern,
                  int64_t timeout_ms, muster_future **future)
{
    struct call_order order = {op, CALL_LOOKS, .arg_count = 2, .timeout_ms = timeout_ms};
    struct buffer *args = handle_lock(space);

    pack_str(args, space->name);
    int status = template_pack(args, pattern);
    return handle_unlock(space, status ? status : future_submit(space->engine, &order, future));
}

static int await_counts(muster_future *future, int status, muster_counts *counts)
{
    if (counts)
        *counts = status ? (muster_counts){0} : future->counts;
    return await_size(future, status, NULL);
}

int muster_count_async(muster_space *space, const muster_template *pattern, muster_future **future)
{
    return survey(space, WIRE_COUNT, pattern, 0, future);
}

int muster_count(muster_space *space, const muster_template *pattern, muster_counts *counts)
{
    muster_future *future = NULL;
    int status = AWAIT(space, future, muster_count_async(space, pattern, &future));
    return await_counts(future, status, counts);
}

int muster_wait_async(muster_space *space, const muster_template *pattern, int64_t timeout_ms,
                      muster_future **future)
{
    return survey(space, WIRE_WAIT, pattern, timeout_ms, future);
}

int muster_wait(muster_space *space, const muster_template *pattern, int64_t timeout_ms,
                muster_counts *counts)
{
    muster_future *future = NULL;
    int status = AWAIT(space, future, muster_wait_async(space, pattern, timeout_ms, &future));
    return await_counts(future, status, counts);
}

int muster_unwanted_async(muster_space *space, const muster_template *pattern,
                          muster_future **future)
{
    return survey(space, WIRE_UNWANTED, pattern, 0, future);
}

int muster_unwanted(muster_space *space, const muster_template *pattern, size_t *count)
{
    return AWAIT_SIZE(count, muster_unwanted_async, space, pattern);
}

static int ask_stats(muster_space *space, enum wire_op op, muster_future **future)
{
    struct call_order order = {op, .safety = CALL_LOOKS};

    handle_lock(space);
    return handle_unlock(space, future_submit(space->engine, &order, future));
}

static int await_stats(muster_space *space, enum wire_op op, muster_tuple **stats)
{
    muster_future *future = NULL;
    int status = AWAIT(space, future, ask_stats(space, op, &future));

    *stats = status ? NULL : muster_future_claim(future, 0);
    return await_size(future, status, NULL);
}

int muster_stats_async(muster_space *space, muster_future **future)
{
    return ask_stats(space, WIRE_STATS, future);
}

int muster_stats(muster_space *space, muster_tuple **stats)
{
    return await_stats(space, WIRE_STATS, stats);
}

int muster_leader_stats_async(muster_space *space, muster_future **future)
{
    return ask_stats(space, WIRE_LEADER_STATS, future);
}

int muster_leader_stats(muster_space *space, muster_tuple **stats)
{
    return await_stats(space, WIRE_LEADER_STATS, stats);
}
