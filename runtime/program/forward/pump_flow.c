/* Moving batches. While one is being committed at the target, the next is taken at the source. */
#include "runtime/program/forward/onward.h"
#include "runtime/program/forward/pump_state.h"

enum {
    FIRST_PAUSE_MS = 10, /* when the target has no room */
    LONGEST_PAUSE_MS = 1000,
    BURIAL_LEASE_MS = 2000,
};

static stage_fn deliver;

static void on_taken(muster_future *future, int status, void *arg)
{
    struct pump_batch *batch = arg;

    (void)future, (void)status;
    batch->taken_ms = session_now(batch->session);
    session_wake(batch->session);
}

static int take_batch(struct pump *pump, struct pump_batch *batch)
{
    muster_fetch how = {.timeout_ms = MUSTER_FOREVER, .limit = pump->limit};

    pump_drop(&batch->take);
    int status = muster_take_async(batch->messages, pump->wanted, &how, &batch->take);
    if (!status)
        muster_future_then(batch->take, on_taken, batch);
    return status;
}

static int take_cursor(struct pump *pump, uint64_t stamp, muster_future **future)
{
    return pump_take_record(pump->cursor,
                            muster_templatef("%s %lld _", pump->cursor_name, (long long)stamp), 0,
                            future);
}

static int check_cursor(struct pump *pump, int status)
{
    if (status == MUSTER_ETIMEOUT)
        problem_format(&pump->session->cause, "another relay has taken over %s", pump->from.name);
    return status;
}

int pump_flow(struct pump *pump, int status)
{
    muster_template_free(pump->singled);
    pump->singled = NULL;
    pump->idle_ms = 0;
    if (status)
        return status;
    return pump_then(pump, take_batch(pump, pump->batch), &pump->batch->take, deliver);
}

static int on_buried(struct pump *pump, int status)
{
    if (status)
        return status;
    if (muster_future_size(pump->call) == 0) { /* it is a dead letter already */
        problem_format(&pump->session->cause, "a message cannot be forwarded: %.500s",
                       pump->refusal.text);
        return MUSTER_EDENIED;
    }
    session_note(pump->session, "a message cannot be forwarded, and has moved to DLQ.%s: %s",
                 pump->from.name, pump->refusal.text);
    return pump_flow(pump, MUSTER_OK);
}

/* It is held for its only try. */
static int bury(struct pump *pump, int status)
{
    if (status)
        return pump_flow(pump, status == MUSTER_ETIMEOUT ? MUSTER_OK : status);
    muster_tuple *message = muster_future_claim(pump->call, 0);

    pump_drop(&pump->call);
    status = message ? muster_release_async(pump->source->space, muster_tuple_lease(message), 0,
                                            pump->refusal.text, &pump->call)
                     : MUSTER_ENOMEM;
    muster_tuple_free(message);
    return pump_then(pump, status, &pump->call, on_buried);
}

static int on_rewound(struct pump *pump, int status)
{
    static const muster_fetch once = {.lease_ms = BURIAL_LEASE_MS, .attended = true, .tries = 1};

    if (check_cursor(pump, status))
        return status;
    if (pump->singled)
        return pump_take_singled(pump, &once, bury);
    pump->awaited = NULL;
    pump->stage = pump_flow;
    return MUSTER_OK;
}

static int put_all_back(struct pump *pump, int status)
{
    (void)status; /* of a take whose messages are not wanted */
    pump_drop(&pump->second_call);
    muster_rollback(pump->ahead->transaction);
    muster_rollback(pump->batch->transaction);
    muster_rollback(pump->cursor);
    return pump_then(pump, take_cursor(pump, pump->stamp, &pump->call), &pump->call, on_rewound);
}

/* Gives up the batch, and the one ahead. That must have arrived, or it could still get some. */
static int rewind_batches(struct pump *pump)
{
    pump->busy = false;
    if (!pump->ahead->take)
        return put_all_back(pump, MUSTER_OK);
    muster_future_cancel(pump->ahead->take);
    return pump_then(pump, MUSTER_OK, &pump->ahead->take, put_all_back);
}

static muster_value ids_of(const struct pump *pump)
{
    return (muster_value){MUSTER_ARRAY, .count = pump->id_count, pump->ids.data, pump->ids.size};
}

static void wait_for_room(struct pump *pump)
{
    if (!pump->said_full)
        session_note(pump->session, "waiting for room at the target: %s",
                     pump->session->cause.text);
    pump->said_full = true;
    pump->pause_ms = MIN(MAX(2 * pump->pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    pump->resume_ms = session_now(pump->session) + pump->pause_ms;
}

/* Batches shrink until the message that is to blame is alone. */
static int on_refused(struct pump *pump, int status)
{
    muster_value ids = ids_of(pump);

    if (status != MUSTER_ELIMIT && status != MUSTER_EFULL && status != MUSTER_EINVAL)
        return status;
    pump->limit = MAX(pump->count / 2, 1);
    if (pump->count > 1)
        return rewind_batches(pump);
    if (status != MUSTER_EINVAL) {
        wait_for_room(pump);
        return rewind_batches(pump);
    }
    pump->refusal = pump->session->cause;
    if (ids.count == 0) {
        problem_format(&pump->session->cause, "a message with no id cannot be forwarded: %.500s",
                       pump->refusal.text);
        return MUSTER_EDENIED;
    }
    status = pump_single_out(pump, &ids);
    return status ? status : rewind_batches(pump);
}

static int on_cursor_back(struct pump *pump, int status)
{
    struct pump_batch *done = pump->batch;

    if (check_cursor(pump, status))
        return status;
    pump->batch = pump->ahead;
    pump->ahead = done;
    pump->idle_ms = session_now(pump->session);
    return pump_then(pump, MUSTER_OK, &pump->batch->take, deliver);
}

/* The next cursor no longer lists this batch, so the next batch has had to wait for this. */
static int on_acknowledged(struct pump *pump, int status)
{
    pump->busy = false;
    return status ? status : pump_then(pump, MUSTER_OK, &pump->second_call, on_cursor_back);
}

static int on_delivered(struct pump *pump, int status)
{
    if (status)
        return on_refused(pump, status);
    pump->stamp = pump->next_stamp++;
    pump->pause_ms = 0;
    pump->said_full &= pump->limit < MUSTER_MAX_FETCH;
    pump->limit = MIN(2 * pump->limit, MUSTER_MAX_FETCH);
    return pump_commit_then(pump, pump->batch->transaction, on_acknowledged);
}

static void note_id(struct pump *pump, muster_value id)
{
    msgpack_packer packer = text_packer(&pump->ids);

    if (id.type != MUSTER_STR)
        return;
    msgpack_pack_str_with_body(&packer, id.data, id.size);
    pump->id_count++;
}

/* MUSTER_ETIMEOUT if it has expired while it waited for the batch before. */
static int add_message(struct pump *pump, const muster_tuple *message, int64_t now_ms)
{
    int64_t taken_ms = pump->batch->taken_ms, lifetime_ms = muster_tuple_lifetime(message);
    const char *queue = pump->from.kind == MUSTER_QUEUE ? pump->from.name : NULL;
    muster_tuple *copy;

    if (onward_has_left(message, pump->target->id))
        return MUSTER_OK;
    if (lifetime_ms && taken_ms + lifetime_ms < pump->idle_ms)
        return MUSTER_ETIMEOUT;
    note_id(pump, onward_id(message));
    int code =
        onward_copy(message, pump->source->id, now_ms - taken_ms, &copy, &pump->session->cause);
    int status = code == EXIT_USAGE ? MUSTER_EINVAL : MUSTER_ENOMEM;
    if (!code)
        status = session_check(pump->session,
                               muster_send_tuples_async(pump->outlet, queue, &copy, 1, NULL));
    muster_tuple_free(copy);
    return status;
}

static int add_messages(struct pump *pump)
{
    int64_t now_ms = session_now(pump->session);
    int status = MUSTER_OK;

    pump->count = muster_future_size(pump->batch->take);
    pump->id_count = 0;
    text_free(&pump->ids);
    for (size_t i = 0; !status && i < pump->count; i++) {
        muster_tuple *message = muster_future_claim(pump->batch->take, i);
        status = message ? add_message(pump, message, now_ms)
                         : session_check(pump->session, MUSTER_ENOMEM);
        muster_tuple_free(message);
    }
    return pump->ids.failed ? session_check(pump->session, MUSTER_ENOMEM) : status;
}

static int add_cursor(struct pump *pump)
{
    muster_value ids = ids_of(pump);
    muster_tuple *cursor =
        muster_tuplef("%s %lld %p", pump->cursor_name, (long long)pump->next_stamp, (void *)&ids);
    int status = cursor ? muster_tuple_set_unique(cursor, pump->cursor_name) : MUSTER_ENOMEM;

    if (!status)
        status = muster_write_async(pump->cursor, &cursor, 1, NULL);
    muster_tuple_free(cursor);
    return status;
}

/* The new cursor is asked for right behind the commit, which saves a round trip. */
static int deliver(struct pump *pump, int status)
{
    if (status)
        return status;
    if (pump->session->signal) {
        pump->awaited = NULL;
        pump->resume_ms = NEVER;
        return MUSTER_OK;
    }
    status = add_messages(pump);
    if (status == MUSTER_ETIMEOUT) /* the source makes a dead letter of it */
        return rewind_batches(pump);
    if (status)
        return on_refused(pump, status);
    if ((status = add_cursor(pump)) ||
        (status = pump_commit_then(pump, pump->cursor, on_delivered)) ||
        (status = take_cursor(pump, pump->next_stamp, &pump->second_call)))
        return session_check(pump->session, status);
    pump->busy = true;
    return session_check(pump->session, take_batch(pump, pump->ahead));
}
