/* A pool is a number of transacted contexts, each with one listener. */
#include <stdlib.h>

#include "muster/listen.h"
#include "muster/transaction.h"
#include "runtime/api/consumer.h"
#include "runtime/api/dispatcher.h"
#include "runtime/api/status.h"

struct muster_pool {
    muster_handler *handler;
    void *arg;
    size_t size;
    struct pool_worker {
        muster_space *context;
        muster_consumer *consumer;
    } workers[];
};

static int handle(muster_space *context, muster_message *message, void *arg)
{
    const muster_pool *pool = arg;
    int status = pool->handler(context, message, pool->arg);

    return status ? status : muster_commit(context);
}

/* All stop at once, so that none starts on another message while the first is waited for. */
static void stop(muster_pool *pool)
{
    static const struct error closed = {MUSTER_ECANCELED, "the pool was closed"};

    for (size_t i = 0; i < pool->size && pool->workers[i].consumer; i++)
        consumer_stop(pool->workers[i].consumer, &closed);
}

/* The threads come first, since the system is likeliest to refuse those. */
static int hire(muster_pool *pool, muster_space *space)
{
    int status = MUSTER_OK;

    for (struct pool_worker *worker = pool->workers; !status && worker < pool->workers + pool->size;
         worker++)
        if (!(status = muster_begin(space, &worker->context)))
            status = dispatcher_start(worker->context->context);
    return status;
}

static int start(muster_pool *pool, muster_space *space, muster_destination from,
                 muster_consumer_options options)
{
    char name[TEMPORARY_NAME_SIZE];

    handle_lock(space);
    names_next_temporary(&space->engine->names, name);
    int status = handle_unlock(space, hire(pool, space));
    for (size_t i = 0; !status && i < pool->size; i++) {
        struct pool_worker *worker = &pool->workers[i];
        status = consumer_open(worker->context, from, &options, name, &worker->consumer);
        options.on_gap = NULL; /* the program hears of each once */
        options.on_end = NULL;
    }

    handle_lock(space); /* so that no handler runs unless all can */
    for (size_t i = 0; !status && i < pool->size; i++)
        status = muster_listen(pool->workers[i].consumer, handle, pool);
    if (status)
        stop(pool);
    return handle_unlock(space, status);
}

int muster_pool_open(muster_space *space, muster_destination from,
                     const muster_consumer_options *options, size_t size, muster_handler *handler,
                     void *arg, muster_pool **pool)
{
    *pool = NULL;
    if (!handler)
        return api_fail(MUSTER_EINVAL, "the handler is NULL");
    if (size == 0 || size > MUSTER_MAX_POOL)
        return api_fail(MUSTER_EINVAL, "a pool has 1 to %d handlers", MUSTER_MAX_POOL);
    muster_pool *made = calloc(1, sizeof *made + size * sizeof(struct pool_worker));
    if (!made)
        return api_no_memory();
    *made = (muster_pool){handler, arg, size};
    int status = start(made, space, from, options ? *options : (muster_consumer_options){0});
    if (status)
        muster_pool_close(made);
    else
        *pool = made;
    return status;
}

void muster_pool_close(muster_pool *pool)
{
    if (!pool)
        return;
    muster_space *first = pool->workers[0].context;

    if (first) {
        handle_lock(first);
        stop(pool);
        engine_settle(first->engine);
        handle_unlock(first, MUSTER_OK);
    }
    for (size_t i = 0; i < pool->size; i++) {
        muster_consumer_close(pool->workers[i].consumer);
        muster_close(pool->workers[i].context);
    }
    free(pool);
}
