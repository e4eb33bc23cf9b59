/* Drives a node on a loop: gives it the time, its store and its turns, and hands on its output. */
#ifndef IO_HOST_H
#define IO_HOST_H

#include <uv.h>

#include "muster/node.h"
#include "runtime/node/node.h"

struct host;

/* The outer end of a connection: a socket, or a client in this process. */
struct port {
    struct connection *connection; /* NULL while it is not connected */
    /* Serves a connection that has changed. It may disconnect the port, but not close the host. */
    void (*on_change)(struct port *port);
};

/* The failure callback may close the host. */
int host_open(struct host **host, uv_loop_t *loop, const muster_node_options *options,
              struct error *error);

/* Disconnect its ports first. */
void host_close(struct host *host);

/* False if memory ran out. */
bool host_connect(struct host *host, struct port *port);
void host_disconnect(struct host *host, struct port *port);

void host_feed(struct host *host, struct port *port, struct slice bytes);

/* A turn follows each poll by itself. This takes one now. */
void host_turn(struct host *host);

/* Has it take one before the loop next sleeps. */
void host_hurry(struct host *host);

void host_pack_stats(struct host *host, struct buffer *item);

enum host_refusal {
    HOST_REFUSES_WRITES,
    HOST_REFUSES_CLIENTS,
    HOST_REFUSALS,
};

/* Tells the operator, but of each kind only once a minute. */
void host_warn(struct host *host, enum host_refusal refusal, const char *cause);

/* NULL, or why the node has stopped. */
const struct error *host_failure(const struct host *host);

#endif
