#include "muster/node.h"

#include <stdlib.h>

#include "runtime/api/environment.h"
#include "runtime/api/handle.h"
#include "runtime/api/item.h"
#include "runtime/api/status.h"
#include "runtime/io/server.h"

struct muster_node {
    struct server server;
    struct list guests;
};

int muster_node_open(muster_node **node, struct uv_loop_s *loop, const muster_node_options *options)
{
    muster_node_options own = options ? *options : (muster_node_options){0};
    struct tls_context *tls;
    struct host *host;

    *node = NULL;
    own.key_file = environment_key_file(own.key_file);
    int status = tls_context_open(&tls, own.key_file, api_error());
    if (status)
        return status;
    muster_node *made = malloc(sizeof *made);
    if ((status = made ? host_open(&host, loop, &own, api_error()) : api_no_memory())) {
        tls_context_free(tls);
        free(made);
        return status;
    }
    server_init(&made->server, loop, host, tls, own.roster);
    list_init(&made->guests);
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

int muster_node_connect(muster_node *node, const muster_options *options, muster_space **space)
{
    struct whereabouts here = {.host = node->server.peers.host, .guests = &node->guests};
    muster_options own = options ? *options : (muster_options){0};

    here.label = own.label;
    own.loop = node->server.peers.loop;
    return handle_open(space, &here, &own);
}

int muster_node_stats(muster_node *node, muster_tuple **stats)
{
    struct buffer packed = {0};
    struct item item;

    *stats = NULL;
    host_pack_stats(node->server.peers.host, &packed);
    if (!packed.failed) {
        struct reader reader = reader_open(packed.data);
        if (item_read(&item, &reader))
            *stats = tuple_from_item(&item);
    }
    buffer_free(&packed);
    return *stats ? MUSTER_OK : api_no_memory();
}

void muster_node_close(muster_node *node)
{
    if (!node)
        return;
    transport_evict_guests(&node->guests);
    server_close(&node->server);
    host_close(node->server.peers.host);
    free(node);
}
