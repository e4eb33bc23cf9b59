/*
 * The gateway as the node's program and its own files see it.
 *
 *     edge.c       listening sockets
 *     conduit.c    a client's socket and its limits, under secure.c (TLS) and websocket.c
 *     spool.c      what a conduit has yet to send
 *     budget.c     the bound on all clients' buffers together
 *     http.c       requests and answers, which routes.c admits and hands out
 *     guard.c      passwords, and the names and origins that may be used
 *     monitor.c    /health and /metrics, whose text is from metrics.c
 */
#ifndef GATEWAY_EDGE_H
#define GATEWAY_EDGE_H

#include "runtime/program/gateway/conduit.h"
#include "runtime/program/gateway/guard.h"

struct edge {
    struct gateway gateway;
    struct guard guard;
    struct conduits conduits;
    struct list listeners;
    struct monitor *monitor; /* NULL until it is needed */
};

static inline struct edge *edge_of(struct gateway *gateway)
{
    return CONTAINER_OF(gateway, struct edge, gateway);
}

/* Whether the URL is the gateway's to listen on. */
bool edge_speaks(const char *url);

/*
 * Reads the credentials, and lowers the node's limit of connections if the two would not have
 * descriptors enough. The caller then sets gateway.node. These two return exit codes.
 */
int edge_open(struct edge **edge, uv_loop_t *loop, const struct arguments *arguments,
              muster_node_options *node, struct problem *problem);

/* Appends the URL, with the port that was chosen for port 0. */
int edge_listen(struct edge *edge, const char *url, struct text *bound, struct problem *problem);

/* Before the node is closed. It is freed as the loop runs. */
void edge_close(struct edge *edge);

#endif
