/* Handles, and the connection that they share. All that is here is under the runner's lock. */
#ifndef API_HANDLE_H
#define API_HANDLE_H

#include "muster/space.h"
#include "runtime/io/link.h"
#include "runtime/io/runner.h"

/* Its runner counts the references: the link's, and one for each handle, future and watcher. */
struct engine {
    struct runner runner;
    struct link *link; /* NULL once it has closed */
    size_t handles;
    struct buffer args; /* of the call being made */
    struct list takes;  /* futures of takes whose results nobody has seen, outside transactions */

    muster_connection_cb *on_connection;
    void *arg;
    bool lost;

    /* For the thread that waits in muster_open. */
    bool opened;
    struct error failure;
    struct list sleepers;
};

struct muster_space {
    struct engine *engine;
    struct pending *transaction; /* NULL outside one */
    struct slice name;
};

/* A handle that shares the transaction, which may be NULL. */
int handle_new(muster_space **handle, struct engine *engine, const char *name,
               struct pending *transaction);

/* Takes the lock, and returns the empty buffer for a call's arguments. */
struct buffer *handle_lock(muster_space *space);

/* Returns `status`. */
int handle_unlock(muster_space *space, int status);

#endif
