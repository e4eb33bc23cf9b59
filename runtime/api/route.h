/* From the destinations that a program names to their paths, with every name checked on the way. */
#ifndef API_ROUTE_H
#define API_ROUTE_H

#include "muster/message.h"
#include "muster/space.h"
#include "pubsub/path.h"

/* Where a message is sent. It points into itself, and to nothing else. */
struct route {
    muster_destination_kind kind;
    struct slice name, path;
    struct topic topic; /* a queue has no parts */
    char name_text[PATH_MAX_BYTES], path_text[PATH_MAX_BYTES];
};

int route_to(struct route *route, struct slice scope, muster_destination to);

/* A path, with a final NUL. */
struct route_path {
    struct slice path;
    char text[PATH_MAX_BYTES + 1];
};

/* A client id goes before the name of a subscription, unless that is a temporary one. */
int route_path_make(struct route_path *address, const muster_space *space, enum path_kind kind,
                    const char *name);

/* Of a queue or a durable subscription. */
int route_path_of(struct route_path *address, const muster_space *space,
                  muster_destination destination);

static inline bool name_is_temporary(const char *name)
{
    return name && strncmp(name, TEMPORARY_PREFIX, strlen(TEMPORARY_PREFIX)) == 0;
}

#endif
