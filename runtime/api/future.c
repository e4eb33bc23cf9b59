#include "runtime/api/future.h"

#include <assert.h>
#include <stdlib.h>

#include "runtime/api/debts.h"
#include "runtime/api/results.h"
#include "runtime/api/status.h"
#include "runtime/api/transaction.h"
#include "runtime/io/ticker.h"

enum {
    USUAL_ARGS_BYTES = 192 /* small calls are all one size, so each reuses the memory of the last */
};

static void free_if_unused(muster_future *future)
{
    if (future->in_client || future->with_program)
        return;
    results_drop(future);
    future->engine->runner.refs--;
    buffer_free(&future->receipts);
    free(future->cause);
    free(future);
}

static void retire(muster_future *future)
{
    list_remove(&future->take);
    link_retire(future->engine->link, &future->call);
    future->in_client = false;
}

static void set_failure(muster_future *future, int status, const char *cause)
{
    future->status = status;
    free(future->cause);
    future->cause = strdup(cause);
}

/* Undoes a take that has been answered. */
static void give_back(muster_future *future)
{
    list_remove(&future->take);
    if (future->call.safety == CALL_ONCE) {
        client_return(link_client(future->engine->link), &future->call);
    } else {
        results_put_back(future);
        retire(future);
    }
    results_drop(future);
}

static void fail_as_withdrawn(muster_future *future)
{
    set_failure(future, future->withdrawn,
                future->withdrawn == MUSTER_EROLLBACK ? "the transaction was rolled back"
                                                      : "cancelled");
}

/* The program is being told the result. */
static int reveal(muster_future *future)
{
    if (!list_empty(&future->take)) {
        for (size_t i = 0; future->transaction && i < future->result_count; i++)
            pending_hold(future->transaction, results_token(future, i));
        retire(future);
    }
    if (future->status)
        error_format(api_error(), future->status, "%s",
                     future->cause ? future->cause : "out of memory");
    return future->status;
}

/* The future may be gone afterwards. */
static void announce(muster_future *future)
{
    muster_future_cb *callback = future->callback;

    future->done = true;
    future->callback = NULL;
    runner_wake(&future->sleepers);
    if (callback) {
        callback(future, reveal(future), future->arg);
    } else if (!future->with_program) {
        if (!list_empty(&future->take))
            reveal(future);
        free_if_unused(future);
    }
}

static void take_answer(muster_future *future, struct reader *reply)
{
    struct error error;

    if (results_read(future, reply, &error))
        set_failure(future, error.status, error.text);
    else if (future->withdrawn)
        fail_as_withdrawn(future);

    if (list_empty(&future->take) && !future->withdrawn)
        retire(future);
    else if (future->status)
        give_back(future);
    announce(future);
}

static void take_failure(muster_future *future, const struct error *error)
{
    if (future->withdrawn && error->status == MUSTER_ECANCELED)
        fail_as_withdrawn(future);
    else if (future->commits && error->status == MUSTER_ELEASE)
        set_failure(future, MUSTER_EROLLBACK,
                    "the transaction rolled back: its connection or one of its leases was lost");
    else
        set_failure(future, error->status, error->text);
    if (future->insists)
        debts_add(future->engine, &future->call, error->status);
    receipts_release(future->engine, &future->receipts,
                     error->status == MUSTER_ELEASE ? 0 : future->redelivery_ms, future->cause);
    retire(future);
    announce(future);
}

/* A future that is done was only giving its tuples back. */
static void on_outcome(struct call *call, struct reader *reply, const struct error *error)
{
    muster_future *future = CONTAINER_OF(call, muster_future, call);
    struct runner *runner = &future->engine->runner;

    assert(reply ? !error : error != NULL);
    runner_lock(runner);
    if (future->done) {
        retire(future);
        free_if_unused(future);
    } else if (reply) {
        take_answer(future, reply);
    } else {
        take_failure(future, error);
    }
    runner_unlock(runner);
}

static void on_reply(struct call *call, enum wire_reply kind, struct reader *reply)
{
    (void)kind;
    on_outcome(call, reply, NULL);
}

static void on_failure(struct call *call, const struct error *error)
{
    on_outcome(call, NULL, error);
}

static muster_future *allocate(struct engine *engine, size_t args_size)
{
    muster_future *future = malloc(sizeof *future + MAX(args_size, USUAL_ARGS_BYTES));
    if (!future)
        return NULL;
    *future = (muster_future){.engine = engine};
    list_init(&future->take);
    list_init(&future->sleepers);
    engine->runner.refs++;
    return future;
}

static int64_t deadline_ms(int64_t timeout_ms)
{
    if (timeout_ms == MUSTER_FOREVER)
        return NEVER;
    /* One more, since the clock is rounded down, but no more than the node accepts. */
    return timeout_ms ? steady_ms() + MIN(timeout_ms + 1, MUSTER_MAX_DURATION_MS) : 0;
}

int future_submit(struct engine *engine, const struct call_order *order, muster_future **future)
{
    struct slice args = buffer_slice(&engine->args);
    int status = api_check_timeout(order->timeout_ms);

    if (status)
        return status;
    if (!engine->link)
        return api_closed();
    muster_future *made = engine->args.failed ? NULL : allocate(engine, args.size);
    if (!made)
        return api_no_memory();
    made->call = (struct call){order->op,
                               order->safety,
                               deadline_ms(order->timeout_ms),
                               slice_copy(made->args, args),
                               order->arg_count,
                               on_reply,
                               on_failure,
                               .number = 0};
    if (!(made->in_client = client_submit(link_client(engine->link), &made->call))) {
        free_if_unused(made);
        return api_no_memory();
    }
    made->commits = order->commits;
    made->leases = order->leases;
    made->as_messages = order->as_messages;
    made->insists = order->insists;
    made->transaction = order->transaction;
    if (order->op == WIRE_TAKE)
        list_append(order->takes ? order->takes : &engine->takes, &made->take);
    if (order->receipts) {
        made->receipts = *order->receipts;
        made->redelivery_ms = order->redelivery_ms;
        *order->receipts = (struct buffer){0};
    }
    if ((made->with_program = future))
        *future = made;
    return MUSTER_OK;
}

int future_new(struct engine *engine, muster_future **future)
{
    if (!(*future = allocate(engine, 0)))
        return api_no_memory();
    (*future)->call.answered = true;
    (*future)->in_client = (*future)->with_program = true;
    return MUSTER_OK;
}

void future_complete(muster_future *future, const struct error *failure)
{
    if (failure)
        set_failure(future, failure->status, failure->text);
    future->in_client = false;
    announce(future);
}

/* The future may be gone afterwards, unless the program holds it. */
static void withdraw(muster_future *future, int status)
{
    future->withdrawn = status;
    future->transaction = NULL;
    list_remove(&future->take);
    if (future->done) {
        fail_as_withdrawn(future);
        give_back(future);
    } else {
        client_cancel(link_client(future->engine->link), &future->call);
    }
}

void futures_withdraw(struct list *takes, int status)
{
    struct list doomed; /* callbacks may add to `takes` */

    list_move(&doomed, takes);
    /* Results go first, which calls nobody back, so that no callback finds one still there. */
    LIST_EACH (link, &doomed)
        if (CONTAINER_OF(link, muster_future, take)->done)
            withdraw(CONTAINER_OF(link, muster_future, take), status);
    for (struct list *link; (link = list_shift(&doomed));)
        withdraw(CONTAINER_OF(link, muster_future, take), status);
}

void future_dispense(muster_future *future)
{
    if (future)
        future->dispensable = true;
    muster_future_free(future);
}

void futures_dispense(struct engine *engine)
{
    struct client *client = link_client(engine->link);
    uint64_t number = 0;

    for (struct call *call; (call = sorted_seek(&client->calls, number + 1));) {
        number = call->number;
        if (call->on_reply == on_reply && CONTAINER_OF(call, muster_future, call)->dispensable)
            client_cancel(client, call);
    }
}

void muster_future_then(muster_future *future, muster_future_cb *callback, void *arg)
{
    struct runner *runner = &future->engine->runner;

    runner_lock(runner);
    future->callback = callback;
    future->arg = arg;
    if (future->done)
        announce(future);
    runner_unlock(runner);
}

int future_await(muster_future *future, int64_t timeout_ms)
{
    struct runner *runner = &future->engine->runner;

    if (runner_await(runner, &future->sleepers, &future->done, timeout_ms))
        return reveal(future);
    if (timeout_ms != 0 && !runner_may_block(runner))
        return api_cannot_block();
    return api_fail(MUSTER_EPENDING, "the call has not completed yet");
}

int muster_future_wait(muster_future *future, int64_t timeout_ms)
{
    struct runner *runner = &future->engine->runner;
    int status = api_check_timeout(timeout_ms);

    runner_lock(runner);
    if (!status)
        status = future_await(future, timeout_ms);
    runner_unlock(runner);
    return status;
}

void muster_future_cancel(muster_future *future)
{
    struct runner *runner = &future->engine->runner;

    runner_lock(runner);
    if (!future->done && !future->commits) { /* only the commit can still end its holds */
        /* A stream that has been sent may have begun, and then only closing it ends it. */
        bool unsent = future->starts && !future->starts->sent;
        client_cancel(link_client(future->engine->link), unsent ? future->starts : &future->call);
    }
    runner_unlock(runner);
}

int muster_future_chain(muster_future *future, bool lenient)
{
    struct call *call = future->starts ? future->starts : &future->call;

    if (runner_has_thread(&future->engine->runner) || future->call.sent ||
        (!future->done && call->sent))
        return api_fail(MUSTER_EINVAL,
                        "a call can be chained only on the caller's loop, before that runs again");
    if (future->call.deadline_ms) /* later calls would pass it */
        return api_fail(MUSTER_EINVAL, "a call that may wait cannot be chained");
    if (!future->done)
        call->chain = lenient ? WIRE_CHAIN_LENIENT : WIRE_CHAIN_STRICT;
    return MUSTER_OK;
}

muster_tuple *muster_future_claim(muster_future *future, size_t index)
{
    muster_tuple *tuple = NULL;

    runner_lock(&future->engine->runner);
    if (index < future->result_count && reveal(future) == MUSTER_OK) {
        tuple = future->results[index].tuple;
        future->results[index].tuple = NULL;
    }
    runner_unlock(&future->engine->runner);
    return tuple;
}

void muster_future_free(muster_future *future)
{
    if (!future)
        return;
    struct runner *runner = &future->engine->runner;

    runner_lock(runner);
    future->callback = NULL;
    if (!list_empty(&future->take))
        withdraw(future, MUSTER_ECANCELED);
    else if (!future->done && future->call.deadline_ms)
        client_cancel(link_client(future->engine->link), &future->call);
    future->with_program = false;
    free_if_unused(future);
    runner_unlock(runner);
}
