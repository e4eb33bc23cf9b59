/* Stands between one client and a node, both on Unix sockets, and loses what it is told to. */
#ifndef TESTS_API_PROXY_H
#define TESTS_API_PROXY_H

#include "tests/api/fixture.h"

struct proxy {
    const char *url;
    atomic_bool drops_requests, drops_replies; /* until the connection is cut */
    atomic_size_t dropped_bytes;
    atomic_bool refuses;     /* new connections */
    atomic_uint cuts_within; /* if not 0, a connection is cut after at most this many bytes */
    atomic_uint connections; /* that it has passed on */

    int listener, control[2];
    pthread_t thread;
};

/* Leads to the site's node. */
void proxy_start(struct proxy *proxy);
void proxy_stop(struct proxy *proxy);

/* Returns once the connection, if there is one, has been closed. */
void proxy_cut(struct proxy *proxy);

#endif
