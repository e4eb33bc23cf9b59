#include "muster/node.h"

#include <stdlib.h>

#include "runtime/api/status.h"
#include "runtime/io/server.h"

struct muster_node {
    struct server server;
};

int muster_node_open(muster_node **node, struct uv_loop_s *loop, const muster_node_options *options)
{
    static const muster_node_options defaults;
    muster_node *made = malloc(sizeof *made);
    struct host *host;
    int status =
        made ? host_open(&host, loop, options ? options : &defaults, api_error()) : api_no_memory();

    if (status) {
        free(made);
        return status;
    }
    server_init(&made->server, loop, host);
    *node = made;
    return MUSTER_OK;
}

int muster_node_listen(muster_node *node, const char *url, const char **bound)
{
    struct address address;
    const char *unused;
    int status = url ? address_parse(&address, slice_of(url), api_error())
                     : address_default(&address, api_error());

    return status ? status
                  : server_listen(&node->server, &address, bound ? bound : &unused, api_error());
}

void muster_node_close(muster_node *node)
{
    if (!node)
        return;
    server_close(&node->server);
    host_close(node->server.host);
    free(node);
}
