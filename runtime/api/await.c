#include "runtime/api/await.h"

#include "runtime/api/status.h"

bool await_begin(muster_space *space)
{
    runner_lock(&space->engine->runner);
    if (runner_may_block(&space->engine->runner))
        return true;
    runner_unlock(&space->engine->runner);
    (void)api_cannot_block();
    return false;
}

int await_end(struct engine *engine, int status, muster_future **future)
{
    if (!status)
        status = future_await(*future, MUSTER_FOREVER);
    runner_unlock(&engine->runner);
    return status;
}

int await_end_size(struct engine *engine, int status, size_t *size)
{
    muster_future *future = status ? NULL : engine->awaited;

    status = await_size(future, status ? status : future_await(future, MUSTER_FOREVER), size);
    runner_unlock(&engine->runner);
    return status;
}

int await_size(muster_future *future, int status, size_t *size)
{
    if (size)
        *size = status ? 0 : future->size;
    muster_future_free(future);
    return status;
}
