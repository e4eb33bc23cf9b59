#include "muster/destination.h"

#include "base/pack.h"
#include "runtime/api/await.h"
#include "runtime/api/route.h"
#include "runtime/api/status.h"
#include "runtime/api/template.h"
#include "runtime/api/temporary.h"

/* Takes the lock, and starts the arguments with the destination's path. */
static int begin(muster_space *space, muster_destination destination)
{
    struct buffer *args = handle_lock(space);
    struct route_path address;
    int status = route_path_of(&address, space, destination);

    if (!status)
        pack_str(args, address.path);
    return status;
}

static int end(muster_space *space, int status, enum wire_op op, size_t arg_count,
               muster_future **future)
{
    struct call_order order = {op, CALL_ONCE, .arg_count = arg_count};
    return handle_unlock(space, status ? status : future_submit(space->engine, &order, future));
}

static int pack_policy(struct buffer *args, const muster_policy *policy)
{
    if (!policy)
        return api_fail(MUSTER_EINVAL, "the policy is NULL");
    if (policy->tries < 0)
        return api_fail(MUSTER_EINVAL, "tries cannot be negative");
    if (policy->max_size < MUSTER_UNLIMITED)
        return api_fail(MUSTER_EINVAL, "a size cannot be negative");
    pack_int(args, policy->tries);
    pack_int(args, policy->backoff_ms);
    pack_int(args, policy->max_size);
    return policy->backoff_ms == MUSTER_NO_BACKOFF
               ? MUSTER_OK
               : api_check_duration("a back-off", policy->backoff_ms);
}

int muster_configure_async(muster_space *space, muster_destination destination,
                           const muster_policy *policy, muster_future **future)
{
    int status = begin(space, destination);

    if (!status)
        status = pack_policy(&space->engine->args, policy);
    return end(space, status, WIRE_CONFIGURE, 4, future);
}

int muster_configure(muster_space *space, muster_destination destination,
                     const muster_policy *policy)
{
    return AWAIT_SIZE(NULL, muster_configure_async, space, destination, policy);
}

int muster_purge_async(muster_space *space, muster_destination destination, muster_future **future)
{
    return end(space, begin(space, destination), WIRE_PURGE, 1, future);
}

int muster_purge(muster_space *space, muster_destination destination, size_t *count)
{
    return AWAIT_SIZE(count, muster_purge_async, space, destination);
}

static int delete_temporary(muster_space *space, muster_destination destination,
                            muster_future **future)
{
    struct temporary *temporary;
    int status = temporary_find(space, destination, &temporary);

    if (status)
        return status;
    if (temporary->consumers > 0)
        return api_fail(MUSTER_EBUSY, "the temporary destination still has a consumer");
    temporary_delete(space->engine, temporary);
    /* A call that does nothing, and is answered once the node has heard of the deletion. */
    return future ? future_put_back(space->engine, NULL, 0, future) : MUSTER_OK;
}

int muster_delete_async(muster_space *space, muster_destination destination, muster_future **future)
{
    if (destination.kind == MUSTER_SUBSCRIPTION || !name_is_temporary(destination.name))
        return end(space, begin(space, destination), WIRE_DELETE, 1, future);
    handle_lock(space);
    return handle_unlock(space, delete_temporary(space, destination, future));
}

int muster_delete(muster_space *space, muster_destination destination)
{
    return AWAIT_SIZE(NULL, muster_delete_async, space, destination);
}

int muster_unsubscribe(muster_space *space, const char *name)
{
    return muster_delete(space, muster_subscription(name));
}

int muster_send_back_async(muster_space *space, const char *queue, const char *selector,
                           muster_future **future)
{
    muster_template *pattern = NULL;
    int status = begin(space, muster_queue(queue));

    if (!status && !(status = template_of_selector(&pattern, slice_of(selector))))
        status = template_pack(&space->engine->args, pattern);
    muster_template_free(pattern);
    return end(space, status, WIRE_SEND_BACK, 2, future);
}

int muster_send_back(muster_space *space, const char *queue, const char *selector, size_t *count)
{
    return AWAIT_SIZE(count, muster_send_back_async, space, queue, selector);
}
