/* The calls that list destinations, spaces and clients. */
#include "base/pack.h"
#include "muster/destination.h"
#include "runtime/api/await.h"
#include "runtime/api/status.h"
#include "runtime/api/tuple.h"

static int list_page(muster_space *space, enum wire_op op, const muster_tuple *after,
                     muster_future **future)
{
    struct call_order order = {op, CALL_LOOKS, .arg_count = op == WIRE_LIST ? 2 : 1};

    if (after && !after->fetched)
        return api_fail(MUSTER_EINVAL, "a listing goes on only after a tuple that it has fetched");
    struct buffer *args = handle_lock(space);
    if (op == WIRE_LIST)
        pack_str(args, space->name);
    pack_uint(args, after ? after->place : 0);
    return handle_unlock(space, future_submit(space->engine, &order, future));
}

static int list_all(muster_space *space, enum wire_op op, muster_listing_cb *callback, void *arg)
{
    muster_tuple *last = NULL;
    int status;

    do {
        muster_future *future = NULL;
        status = AWAIT(space, future, list_page(space, op, last, &future));
        for (size_t i = 0; !status && i < future->result_count; i++) {
            muster_tuple_free(last);
            last = muster_future_claim(future, i);
            callback(last, arg);
        }
        muster_future_free(future);
    } while (!status);
    muster_tuple_free(last);
    return status == MUSTER_ETIMEOUT ? MUSTER_OK : status;
}

int muster_destinations_async(muster_space *space, const muster_tuple *after,
                              muster_future **future)
{
    return list_page(space, WIRE_LIST, after, future);
}

int muster_destinations(muster_space *space, muster_listing_cb *callback, void *arg)
{
    return list_all(space, WIRE_LIST, callback, arg);
}

int muster_spaces_async(muster_space *space, const muster_tuple *after, muster_future **future)
{
    return list_page(space, WIRE_SPACES, after, future);
}

int muster_spaces(muster_space *space, muster_listing_cb *callback, void *arg)
{
    return list_all(space, WIRE_SPACES, callback, arg);
}

int muster_clients_async(muster_space *space, const muster_tuple *after, muster_future **future)
{
    return list_page(space, WIRE_CLIENTS, after, future);
}

int muster_clients(muster_space *space, muster_listing_cb *callback, void *arg)
{
    return list_all(space, WIRE_CLIENTS, callback, arg);
}
