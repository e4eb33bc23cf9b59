/* What the parts of a node share. Its driver sees only node.h. */
#ifndef NODE_STATE_H
#define NODE_STATE_H

#include "pubsub/destination.h"
#include "runtime/node/node.h"
#include "runtime/node/outbox.h"
#include "runtime/node/session.h"
#include "runtime/node/snapshot.h"
#include "space/query.h"
#include "space/transaction.h"

enum {
    CONNECTION_PAUSE = 1 << 20,  /* unsent bytes at which its requests wait */
    CONNECTION_LOSSY = 32 << 20, /* at which its watchers miss events */
    CONNECTION_MAX = 256 << 20,  /* at which it is ended */
    CONNECTION_INTERESTS = 4,
};

/* What a step is for decides how much of the disk's spare it must leave. */
enum purpose {
    PURPOSE_GROW,   /* a write: leaves enough to drain the node */
    PURPOSE_FINISH, /* results that replace their jobs: leaves somewhat less */
    PURPOSE_DRAIN,  /* a take or a release: leaves enough for timers */
    PURPOSE_UPKEEP, /* timers */
};

/* Disk space that a step has asked for. */
struct disk_need {
    bool pending;
    enum purpose purpose;
    size_t bytes;
};

struct node {
    struct node_options options;
    struct memory memory;  /* tuples, indexes, waiters, sessions and answers */
    struct memory buffers; /* connections' input and output */
    struct spaces spaces;
    struct sessions sessions;
    struct transaction step;
    struct pubsub pubsub;
    uint64_t start; /* tells clients whether what was transient is still there */

    bool serving;     /* it is in no cluster, or leads one */
    int64_t since_ms; /* from which leases and absences count */

    struct log *log;
    struct buffer record; /* the effects of the step under way */
    size_t record_effects;
    uint64_t record_parcel; /* the id of the one that its latest effect added, or 0 */
    struct error shortage;  /* why a step has had no room since the driver last asked, if one has */
    bool mixed;             /* a step of this turn has both logged and stored what is transient */
    uint64_t mixed_ticket;  /* of the latest turn in which one did */
    struct disk_need unmet; /* by the latest request, if that is why it must run again */
    struct snapshot snapshot;
    struct list copies;
    size_t backup_count;
    uint64_t stamps; /* given to walkers */
    struct error failure;

    struct replica *replica; /* NULL outside a cluster */
    struct sorted tunnels;   /* by id */
    struct list busy_tunnels;
    struct list leaderless; /* relayed connections with no tunnel, the oldest first */
    int64_t relays_due_ms;
    struct buffer message;
    bool records_first;

    struct list connections;
    struct sorted clients; /* the same, by serial */
    uint64_t last_serial;
    size_t connection_count, wait_count;
    struct list stalled; /* connections whose next request is tried again each turn */
    struct list gated;   /* connections with output that waits for the log */
    struct list changed;
    struct timers timeouts;
    int64_t last_turn_ms;
    int64_t burial_ms; /* until then, there is no room to move dead letters */
    bool busy;         /* work has yielded, so the next turn is due at once */
    bool starved;      /* timers are due, but the log has no room for their effects */
    bool behind;       /* this turn has spent a slice on delays and lifetimes, and more are over */

    uint64_t requests, writes, takes, published;
    struct entry *found[MUSTER_MAX_FETCH];
};

/* How far a request has come that changes a whole queue, a slice each turn. */
struct backlog_progress {
    uint64_t next_id, end_id, count;
    size_t living; /* in the queue after the last slice */
};

/* What a connection has while its node does not lead. */
struct relay {
    struct buffer requests, replies;
    size_t forwarded; /* of the requests */
    bool answered;
    struct list leaderless;
    int64_t since_ms;
};

struct connection {
    struct node *node;
    void *owner;
    struct session *session; /* NULL until its hello */
    struct list link, stalled, gated, changed;

    /* For the listing of clients. */
    uint64_t serial, requests;
    int64_t greeted_ms;
    char address[64];

    struct buffer input;
    struct outbox outbox;
    bool paused;            /* its next request cannot run yet */
    struct disk_need unmet; /* if that is why */
    bool ended;
    bool chain_broken;

    struct sorted waits;  /* by request number */
    size_t lossy_watches; /* those among them that owe a gap event */
    struct list ties;     /* its transactions' holds */
    struct query *pinned; /* keeps the progress of a scan that yielded */
    struct backlog_progress progress;
    int64_t asked_wall_ms; /* since when its request has waited for dead letters, or NEVER */
    struct backup *backup; /* that its client is fetching, or NULL */

    struct tunnel *tunnel; /* to the leader or, on the leader, from a follower; or NULL */
    struct relay relay;

    /* The space and template of its latest takes, which tell what it is a worker for. */
    struct buffer interests[CONNECTION_INTERESTS];
    size_t latest_interest;
};

/* A connection that is a tunnel's far end. NULL if memory ran out. */
struct connection *connection_open_far(struct node *node, struct tunnel *tunnel);

/* Ends all that it has in the spaces: its waits, its holds and its place in its session. */
void connection_let_go(struct connection *connection);

/* Ends it if one of its buffers could not grow just now, or has grown too far. */
void connection_check(struct connection *connection, const struct buffer *buffer);

/* Lets all of its output go, when none of that need wait for the log. */
void connection_release(struct connection *connection);

/* Has its requests run in the next turn. */
void connection_stall(struct connection *connection);

/* Runs the connection's next requests, if they now can. */
void connection_resume(struct connection *connection);

/* Refuses the connection as a whole; or with NULL, just ends it. */
void connection_end(struct connection *connection, const struct error *cause);

/* Call after adding to the outbox, and say whether that was only about transient tuples. */
void connection_wrote(struct connection *connection, bool transient);

void connection_changed(struct connection *connection);

/* Forgets the progress of its request, which is over. */
void connection_unpin(struct connection *connection);

/* The tuples and the sessions. */
void node_init_state(struct node *node, uint64_t seed);
void node_free_state(struct node *node);

/* Starts to serve what has been replayed. */
int node_serve(struct node *node, struct error *error);

/* Ends a step: serves those whom it woke, and logs it. */
void node_settle(struct node *node);

#endif
