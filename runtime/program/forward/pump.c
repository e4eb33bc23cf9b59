#include <stdio.h>
#include <stdlib.h>

#include "runtime/program/forward/onward.h"
#include "runtime/program/forward/pump_state.h"

void pump_drop(muster_future **future)
{
    muster_future_free(*future);
    *future = NULL;
}

int pump_then(struct pump *pump, int status, muster_future **future, stage_fn *stage)
{
    if (status)
        return session_check(pump->session, status);
    if (future != &pump->batch->take && future != &pump->ahead->take)
        session_wake_on(pump->session, *future);
    pump->awaited = future;
    pump->stage = stage;
    return MUSTER_OK;
}

int pump_commit_then(struct pump *pump, muster_space *transaction, stage_fn *stage)
{
    pump_drop(&pump->call);
    return pump_then(pump, muster_commit_async(transaction, &pump->call), &pump->call, stage);
}

int pump_take_record(muster_space *transaction, muster_template *pattern, int64_t timeout_ms,
                     muster_future **future)
{
    muster_fetch how = {.timeout_ms = timeout_ms};

    pump_drop(future);
    int status = pattern ? muster_take_async(transaction, pattern, &how, future) : MUSTER_ENOMEM;
    muster_template_free(pattern);
    return status;
}

int pump_take_singled(struct pump *pump, const muster_fetch *how, stage_fn *stage)
{
    pump_drop(&pump->call);
    int status = muster_take_async(pump->batch->messages, pump->singled, how, &pump->call);
    return pump_then(pump, status, &pump->call, stage);
}

int pump_single_out(struct pump *pump, muster_value *ids)
{
    muster_template_free(pump->singled);
    return session_check(pump->session, onward_pattern_of_ids(ids, &pump->singled));
}

static int open_batch(struct pump *pump, struct pump_batch *batch)
{
    const muster_template *unused;
    int status = muster_begin(pump->source->space, &batch->transaction);

    batch->session = pump->session;
    if (!status && !(status = muster_browse(batch->transaction, pump->from, NULL, &batch->browser)))
        muster_consumer_tuples(batch->browser, &batch->messages, &unused);
    return status;
}

/* A subscription is for one target already, and relays that disagree on which must not share it. */
static void name_record(const struct pump *pump, const char *what, char name[ROUTE_BYTES])
{
    snprintf(name, ROUTE_BYTES, "%s %s %s %s", what, pump->source->id,
             pump->from.kind == MUSTER_QUEUE ? pump->target->id : "subscription", pump->from.name);
}

/* A subscription has selected already, and must be rid of all that it has. */
static int prepare(struct pump *pump, const char *where)
{
    const struct site *source = pump->source, *target = pump->target;
    int status;

    name_record(pump, "lock", pump->lock_name);
    name_record(pump, "cursor", pump->cursor_name);
    if (pump->from.kind == MUSTER_QUEUE)
        status = onward_pattern(where, target->id, &pump->wanted);
    else
        status = (pump->wanted = muster_templatef("...")) ? MUSTER_OK : MUSTER_ENOMEM;
    if (status || (status = muster_begin(source->books, &pump->lock)) ||
        (status = muster_begin(target->books, &pump->cursor)) ||
        (status = muster_named(pump->cursor, target->space_name, &pump->outlet)) ||
        (status = open_batch(pump, pump->batch)))
        return status;
    return open_batch(pump, pump->ahead);
}

int pump_open(struct pump **made, struct session *session, const struct site *source,
              const struct site *target, muster_destination from, const char *where)
{
    struct pump *pump = *made = malloc(sizeof *pump);

    if (!pump)
        return session_check(session, MUSTER_ENOMEM);
    *pump = (struct pump){session,
                          source,
                          target,
                          from,
                          .batch = &pump->batches[0],
                          .ahead = &pump->batches[1],
                          .stage = pump_start,
                          .limit = MUSTER_MAX_FETCH};
    int status = site_random(session, &pump->next_stamp);
    return status ? status : session_check(session, prepare(pump, where));
}

int pump_step(struct pump *pump, int64_t *due_ms)
{
    int status = MUSTER_OK;

    while (!status) {
        if (!pump->awaited && session_now(pump->session) < pump->resume_ms) {
            *due_ms = MIN(*due_ms, pump->resume_ms);
            break;
        }
        status = pump->awaited ? muster_future_wait(*pump->awaited, 0) : MUSTER_OK;
        if (status == MUSTER_EPENDING)
            return MUSTER_OK;
        status = pump->stage(pump, session_check(pump->session, status));
    }
    return status;
}

bool pump_is_busy(const struct pump *pump)
{
    return pump->busy;
}

void pump_stop(struct pump *pump)
{
    for (size_t i = 0; i < COUNT_OF(pump->batches); i++)
        if (pump->batches[i].take)
            muster_future_cancel(pump->batches[i].take);
    if (pump->call)
        muster_future_cancel(pump->call);
}

/* A take that is yet to be answered may hold messages, and they must be back before the lock is. */
static void close_batch(struct pump_batch *batch)
{
    while (batch->take && muster_future_wait(batch->take, 0) == MUSTER_EPENDING &&
           !batch->session->gave_up)
        session_sleep(batch->session);
    pump_drop(&batch->take);
    muster_consumer_close(batch->browser);
    muster_close(batch->transaction);
}

void pump_close(struct pump *pump)
{
    pump_drop(&pump->call);
    pump_drop(&pump->second_call);
    close_batch(pump->ahead);
    close_batch(pump->batch);
    muster_close(pump->outlet);
    muster_close(pump->cursor);
    muster_close(pump->lock);
    muster_template_free(pump->wanted);
    muster_template_free(pump->singled);
    muster_tuple_free(pump->inherited);
    text_free(&pump->ids);
    free(pump);
}
