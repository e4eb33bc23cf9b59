/*
 * A connection's temporary destinations. A queue lasts while the connection is attached to it, and
 * a topic is only a name. All that is here is under the runner's lock.
 */
#ifndef API_TEMPORARY_H
#define API_TEMPORARY_H

#include "muster/message.h"
#include "runtime/api/stream.h"

struct temporary {
    muster_destination_kind kind;
    uint64_t number;
    struct call_stream *stream; /* of a queue */
    size_t consumers;
    char name[TEMPORARY_NAME_SIZE];
    struct slice scope;
    char scope_text[];
};

int temporary_make(muster_space *space, muster_destination_kind kind, struct temporary **made,
                   muster_future **future);

/* Fails unless this connection made it, in this space, and has not deleted it. */
int temporary_find(const muster_space *space, muster_destination destination,
                   struct temporary **found);

void temporary_delete(struct engine *engine, struct temporary *temporary);

void temporaries_close(struct engine *engine);

#endif
