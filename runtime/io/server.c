#include "runtime/io/server.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/io/channel.h"
#include "runtime/io/listen.h"

enum {
    ACCEPTS_PER_TURN = 16,
    REST_MS = 50,
};

struct peer {
    struct port port;
    struct server *server;
    struct channel *channel;
    struct list link;
};

struct listener {
    uv_poll_t poll;
    uv_timer_t rest;
    int fd, open_handles;
    struct server *server;
    struct address address;
    struct list link;
};

static void drop(struct peer *peer)
{
    host_disconnect(peer->server->host, &peer->port);
    channel_close(peer->channel);
    list_remove(&peer->link);
    free(peer);
}

static void serve(struct port *port)
{
    struct peer *peer = CONTAINER_OF(port, struct peer, port);
    struct slice output = connection_output(port->connection);
    ssize_t sent = channel_send(peer->channel, output);

    if (sent < 0 || connection_ended(port->connection)) {
        drop(peer);
        return;
    }
    connection_sent(port->connection, (size_t)sent);
    channel_watch(peer->channel, connection_wants_input(port->connection),
                  (size_t)sent < output.size);
}

static void on_bytes(void *owner, struct slice bytes)
{
    struct peer *peer = owner;
    host_feed(peer->server->host, &peer->port, bytes);
}

static void on_room(void *peer)
{
    serve(&((struct peer *)peer)->port);
}

static void on_end(void *peer, int cause)
{
    (void)cause;
    drop(peer);
}

static void admit(struct server *server, int fd)
{
    static const struct channel_events events = {on_bytes, on_room, on_end};
    struct peer *peer = malloc(sizeof *peer);

    if (!peer) {
        close(fd);
        return;
    }
    *peer = (struct peer){.port.on_change = serve, .server = server};
    peer->channel = channel_open(server->loop, fd, &events, peer);
    if (peer->channel && host_connect(server->host, &peer->port)) {
        list_append(&server->peers, &peer->link);
        return;
    }
    if (peer->channel)
        channel_close(peer->channel);
    free(peer);
}

static void on_callers(uv_poll_t *poll, int status, int ready);

static void on_rested(uv_timer_t *rest)
{
    struct listener *listener = rest->data;
    uv_poll_start(&listener->poll, UV_READABLE, on_callers);
}

static void on_callers(uv_poll_t *poll, int status, int ready)
{
    struct listener *listener = poll->data;
    int fd = 0;

    (void)ready;
    for (int i = 0; i < ACCEPTS_PER_TURN && fd >= 0; i++)
        if ((fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0)
            admit(listener->server, fd);
    /* With no descriptor to give it, a caller stays in the backlog, and polling would spin. */
    if (status < 0 || (fd < 0 && errno != EAGAIN && errno != ECONNABORTED)) {
        uv_poll_stop(poll);
        uv_timer_start(&listener->rest, on_rested, REST_MS, 0);
    }
}

static struct listener *add_listener(struct server *server, const struct address *address, int fd)
{
    struct listener *listener = malloc(sizeof *listener);

    if (listener)
        *listener =
            (struct listener){.fd = fd, .open_handles = 2, .server = server, .address = *address};
    if (!listener || uv_poll_init_socket(server->loop, &listener->poll, fd)) {
        free(listener);
        close(fd);
        return NULL;
    }
    uv_timer_init(server->loop, &listener->rest);
    listener->poll.data = listener->rest.data = listener;
    on_rested(&listener->rest);
    list_append(&server->listeners, &listener->link);
    return listener;
}

static void on_listener_closed(uv_handle_t *handle)
{
    struct listener *listener = handle->data;

    if (--listener->open_handles == 0)
        free(listener);
}

/* The file goes while the socket still answers, so that it cannot be a successor's by then. */
static void close_listener(struct listener *listener)
{
    if (listener->address.local.sun_family)
        unlink(listener->address.local.sun_path);
    uv_close((uv_handle_t *)&listener->poll, on_listener_closed);
    uv_close((uv_handle_t *)&listener->rest, on_listener_closed);
    close(listener->fd);
}

void server_init(struct server *server, uv_loop_t *loop, struct host *host)
{
    *server = (struct server){.loop = loop, .host = host};
    list_init(&server->listeners);
    list_init(&server->peers);
}

int server_listen(struct server *server, const struct address *address, const char **bound,
                  struct error *error)
{
    struct address chosen = *address;
    int fds[LISTEN_MAX_SOCKETS];
    size_t count;
    int status = listen_open(&chosen, fds, &count, error);

    for (size_t i = 0; i < count; i++) {
        const struct listener *listener = add_listener(server, &chosen, fds[i]);
        if (listener)
            *bound = listener->address.url;
        else
            status = error_no_memory(error);
    }
    return status;
}

void server_close(struct server *server)
{
    struct list *link;

    while ((link = list_shift(&server->listeners)))
        close_listener(CONTAINER_OF(link, struct listener, link));
    while ((link = list_shift(&server->peers)))
        drop(CONTAINER_OF(link, struct peer, link));
}
