/* A host's sockets: those that it listens on, and its clients'. */
#ifndef IO_SERVER_H
#define IO_SERVER_H

#include "base/list.h"
#include "runtime/io/address.h"
#include "runtime/io/host.h"

struct server {
    uv_loop_t *loop;
    struct host *host;
    struct list listeners, peers;
};

void server_init(struct server *server, uv_loop_t *loop, struct host *host);

/* `bound` lasts until the server is closed. */
int server_listen(struct server *server, const struct address *address, const char **bound,
                  struct error *error);

/* The server may be freed at once. */
void server_close(struct server *server);

#endif
