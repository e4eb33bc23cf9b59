/* Handles, and the connection that they share. All that is here is under the runner's lock. */
#ifndef API_HANDLE_H
#define API_HANDLE_H

#include "muster/space.h"
#include "runtime/api/names.h"
#include "runtime/io/link.h"
#include "runtime/io/runner.h"

/* Its runner counts the references: the link's, and one for each context, future and stream. */
struct engine {
    struct runner runner;
    struct link *link; /* NULL once it has closed */
    size_t handles;
    struct buffer args;     /* of the call being made */
    muster_future *awaited; /* and its future, on the way to await_end_size */
    struct list takes; /* futures of takes whose results nobody has seen, outside transactions */

    struct buffer room; /* for the one message that a notify callback is borrowing */
    struct names names;
    struct sorted temporaries; /* by their numbers */
    struct list mailboxes;     /* where the replies to requests come, one for each space */
    struct debts *debts;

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
    struct context *context;
    struct pending *transaction; /* the context's, or NULL */
    struct slice name;
    size_t refs; /* the program's until it closes the handle, and one for each consumer */
};

/* A node is reached over sockets, or is the handle's own, or is another in this process. */
struct whereabouts {
    const char *urls; /* NULL for the default node */

    bool embedded;
    const char *folder; /* NULL in memory */

    struct host *host;
    struct list *guests; /* the host's clients in this process */
    const char *label;
};

int handle_open(muster_space **space, const struct whereabouts *node,
                const muster_options *options);

void handle_release(muster_space *space);

/* Lets go of what `handles` counts. The last closes the connection, and may block. */
void engine_release(struct engine *engine);

/* Waits, if it may and for a short while, until the node has run the calls made so far. */
void engine_settle(struct engine *engine);

/* Takes the lock, and returns the empty buffer for a call's arguments. */
struct buffer *handle_lock(muster_space *space);

/* Returns `status`. */
int handle_unlock(muster_space *space, int status);

#endif
