/* Getting a route: the lock, the cursor, and then what the last relay left unacknowledged. */
#include "runtime/program/forward/pump_state.h"

enum {
    CLAIM_MS = 1000 /* between tries for the lock or the cursor */
};

static stage_fn claim_cursor, settle;

/* The lock and the cursor both are [name, stamp, ids]. The first to ask for one makes it. */
static int claim(struct pump *pump, const struct site *site, muster_space *transaction,
                 const char *name, stage_fn *stage)
{
    muster_tuple *first =
        muster_tuplef("%s 0 %p", name, (void *)&(muster_value){.type = MUSTER_ARRAY});

    pump_drop(&pump->second_call);
    int status = site_record_async(site, first, name, &pump->second_call);
    if (!status)
        status = pump_take_record(transaction, muster_templatef("%s :int :array", name), CLAIM_MS,
                                  &pump->call);
    return pump_then(pump, status, &pump->call, stage);
}

static int claim_again(struct pump *pump, stage_fn *stage)
{
    int status = session_check(pump->session, muster_future_wait(pump->second_call, 0));

    if (status && status != MUSTER_EPENDING)
        return status;
    if (!pump->said_waiting)
        session_note(pump->session, "another relay forwards %s to this target; standing by",
                     pump->from.name);
    pump->said_waiting = true;
    return stage(pump, MUSTER_OK);
}

static int on_cursor(struct pump *pump, int status)
{
    if (status)
        return status == MUSTER_ETIMEOUT ? claim_again(pump, claim_cursor) : status;
    if (!(pump->inherited = muster_future_claim(pump->call, 0)))
        return session_check(pump->session, MUSTER_ENOMEM);
    if (pump->said_waiting)
        session_note(pump->session, "taking over %s", pump->from.name);
    pump->stamp = (uint64_t)muster_tuple_int(pump->inherited, 2);
    pump->unsettled = muster_tuple_field(pump->inherited, 3);
    return settle(pump, MUSTER_ETIMEOUT);
}

static int claim_cursor(struct pump *pump, int status)
{
    if (status)
        return status == MUSTER_ETIMEOUT ? claim_again(pump, pump_start) : status;
    return claim(pump, pump->target, pump->cursor, pump->cursor_name, on_cursor);
}

int pump_start(struct pump *pump, int status)
{
    return status ? status : claim(pump, pump->source, pump->lock, pump->lock_name, claim_cursor);
}

static int on_unsettled(struct pump *pump, int status)
{
    return status ? settle(pump, status) : pump_commit_then(pump, pump->batch->transaction, settle);
}

/* Acknowledges what the target has already. MUSTER_ETIMEOUT is the end of one selector's worth. */
static int settle(struct pump *pump, int status)
{
    if (status == MUSTER_ETIMEOUT && pump->unsettled.count == 0)
        return pump_flow(pump, MUSTER_OK);
    if (status == MUSTER_ETIMEOUT)
        status = pump_single_out(pump, &pump->unsettled);
    if (status)
        return status;
    return pump_take_singled(pump, &(muster_fetch){.limit = MUSTER_MAX_FETCH}, on_unsettled);
}
