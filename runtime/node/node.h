/*
 * A node, as its driver sees it: bytes and the time go in, and bytes and a deadline come out.
 *
 * The driver feeds connections what arrives, calls node_turn when it has fed them all or the log
 * has moved, and then serves the connections that node_next_changed names. In a cluster it gives
 * the group a turn just before and just after the node's.
 */
#ifndef NODE_NODE_H
#define NODE_NODE_H

#include "runtime/log/replica.h"
#include "space/space.h"

struct node;
struct connection;

struct node_options {
    uint64_t seed; /* different at every start: it makes client ids and lease tokens */
    size_t max_memory;
    size_t max_connections;
    size_t max_buffers; /* bytes in all connections' input and output; 0 for the default */
    int64_t slice;      /* a long job's work in one turn, in small tuples; 0 for the default */
    struct replica_options cluster; /* with no nodes, it is in none */
};

/* NULL if memory ran out. */
struct node *node_new(const struct node_options *options);

/* Close its connections first. It no longer touches its log or its group. */
void node_free(struct node *node);

/* Recovery: a log_replay_fn whose argument is the node. */
int node_replay(void *arg, struct slice record, struct error *error);

/*
 * Ends recovery. Without a log nothing is durable. The steady clock starts from 0 here, which is
 * how every recovered lease runs its full term anew.
 */
int node_start(struct node *node, struct log *log, struct error *error);

/*
 * Gives a cluster's node its group, as replica_join does. The driver owns the group, and makes
 * another whenever the node has none.
 */
void node_join(struct node *node, struct group *group, const struct place *roster,
               const struct place *self);
bool node_has_group(const struct node *node);

/* How a cluster's node stands, and why it has no leader. */
struct replica_stats node_standing(const struct node *node);
void node_explain(const struct node *node, struct error *why);

/* Before a cluster's node stops: it gives up its role, and tells the others in its next turn. */
void node_retire(struct node *node);

/* Appends the item that answers a request for statistics. */
void node_pack_stats(const struct node *node, struct buffer *item);

void node_set_time(struct node *node, struct instant now);

/* Runs timers and whatever had to wait, and releases the replies that have become durable. */
void node_turn(struct node *node);

/* How soon the next turn is due if nothing else happens, or NEVER. */
int64_t node_idle_ms(const struct node *node);

/* What counts toward its limit. */
size_t node_memory_bytes(const struct node *node);

/* NULL, or what has kept the log from growing since the last call. */
const char *node_shortage(struct node *node);

/* NULL, or why the node has stopped. It then answers nobody. */
const struct error *node_failure(const struct node *node);

/* The owner of a connection that has output, has ended, or may want input again; or NULL. */
void *node_next_changed(struct node *node);

/* NULL if memory ran out. One past the limit has only a refusal to send. */
struct connection *connection_open(struct node *node, void *owner);
void connection_close(struct connection *connection);

/* Says where its client is, in UTF-8, before it has received anything. A long text is cut. */
void connection_set_address(struct connection *connection, struct slice address);

void connection_receive(struct connection *connection, struct slice bytes);
bool connection_wants_input(const struct connection *connection);

/* What may be sent now, and how much of it then was. */
struct slice connection_output(const struct connection *connection);
void connection_sent(struct connection *connection, size_t size);

/* If so, the driver sends what output it can without waiting, and closes the connection. */
bool connection_ended(const struct connection *connection);

#endif
