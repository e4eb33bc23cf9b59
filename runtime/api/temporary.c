#include "runtime/api/temporary.h"

#include <stdlib.h>

#include "muster/destination.h"
#include "runtime/api/await.h"
#include "runtime/api/route.h"
#include "runtime/api/status.h"

static int start(muster_space *space, struct temporary *temporary, muster_future **future)
{
    struct route_path address;
    int status = route_path_make(&address, space, PATH_QUEUE, temporary->name);

    if (status)
        return status;
    if (temporary->kind == MUSTER_QUEUE)
        return stream_attach(space->engine, address.path, &(struct filter){0}, false,
                             &temporary->stream, future);
    if (future && !(status = future_new(space->engine, future)))
        future_complete(*future, NULL);
    return status;
}

int temporary_make(muster_space *space, muster_destination_kind kind, struct temporary **made,
                   muster_future **future)
{
    struct engine *engine = space->engine;

    if (kind != MUSTER_QUEUE && kind != MUSTER_TOPIC)
        return api_fail(MUSTER_EINVAL, "only a queue or a topic can be temporary");
    struct temporary *temporary = calloc(1, sizeof *temporary + space->name.size);
    if (!temporary)
        return api_no_memory();
    temporary->kind = kind;
    temporary->number = names_next_temporary(&engine->names, temporary->name);
    temporary->scope = slice_copy(temporary->scope_text, space->name);
    if (!sorted_add(&engine->temporaries, temporary->number, temporary)) {
        free(temporary);
        return api_no_memory();
    }
    int status = start(space, temporary, future);
    if (status)
        temporary_delete(engine, temporary);
    else
        *made = temporary;
    return status;
}

int temporary_find(const muster_space *space, muster_destination destination,
                   struct temporary **found)
{
    uint64_t number = names_temporary_number(&space->engine->names, destination.name);
    struct temporary *temporary = sorted_get(&space->engine->temporaries, number);

    if (number == 0)
        return api_fail(MUSTER_EDENIED, "only the connection that made a temporary destination may "
                                        "receive from it or delete it");
    if (!temporary || temporary->kind != destination.kind ||
        !slice_equal(temporary->scope, space->name))
        return api_fail(MUSTER_ENOTFOUND, "there is no such temporary destination");
    *found = temporary;
    return MUSTER_OK;
}

void temporary_delete(struct engine *engine, struct temporary *temporary)
{
    sorted_remove(&engine->temporaries, temporary->number);
    stream_close(temporary->stream);
    free(temporary);
}

void temporaries_close(struct engine *engine)
{
    for (struct temporary *temporary; (temporary = sorted_seek(&engine->temporaries, 0));)
        temporary_delete(engine, temporary);
    sorted_clear(&engine->temporaries, NULL, NULL);
}

int muster_temporary_async(muster_space *space, muster_destination_kind kind,
                           muster_destination *temporary, muster_future **future)
{
    struct temporary *made;

    handle_lock(space);
    int status = temporary_make(space, kind, &made, future);
    if (!status)
        *temporary = (muster_destination){kind, made->name};
    return handle_unlock(space, status);
}

int muster_temporary(muster_space *space, muster_destination_kind kind,
                     muster_destination *temporary)
{
    muster_future *future = NULL;

    temporary->name = NULL;
    int status = AWAIT(space, future, muster_temporary_async(space, kind, temporary, &future));
    if (status && temporary->name) {
        muster_delete_async(space, *temporary, NULL);
        temporary->name = NULL;
    }
    return await_size(future, status, NULL);
}
