/*
 * How members on one machine find each other, and which of them founds the group.
 *
 * The registry is one empty file in the user's private folder. A member is listed by a lock on one
 * byte of it, whose offset spells the group and the member's port. The kernel drops the lock when
 * the member dies, so no entry is ever stale and no timeout is needed. A flock on the whole file
 * makes looking and founding one step.
 */
#ifndef IO_REGISTRY_H
#define IO_REGISTRY_H

#include "base/common.h"
#include "base/error.h"

#define REGISTRY_MAX_PORTS 64

struct registry {
    int fd; /* -1 while it is closed */
    uint64_t tag;
    unsigned port; /* ours, or 0 for an outsider */
    bool listed;
};

struct registry_listing {
    unsigned ports[REGISTRY_MAX_PORTS]; /* of the others */
    size_t count;
    bool founder; /* we are to found the group, and are now listed */
};

int registry_open(struct registry *registry, uint64_t tag, unsigned port, struct error *error);
void registry_close(struct registry *registry);

/* For a seeker. It never waits: MUSTER_EPENDING if another is looking. */
int registry_look(struct registry *registry, struct registry_listing *listing, struct error *error);

/* Lists the member, from when it hears the group; or unlists it, if it is seeking it again. */
int registry_mark(struct registry *registry, bool listed, struct error *error);

#endif
