#include "runtime/io/server.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/io/listen.h"

enum {
    ACCEPTS_PER_TURN = 16,
    REST_MS = 50,
};

struct server_socket {
    uv_poll_t poll;
    uv_timer_t rest;
    int fd, open_handles;
    struct server *server;
    struct address address;
    struct list link;
};

static void on_callers(uv_poll_t *poll, int status, int ready);

static void on_rested(uv_timer_t *rest)
{
    struct server_socket *listener = rest->data;
    uv_poll_start(&listener->poll, UV_READABLE, on_callers);
}

static void on_callers(uv_poll_t *poll, int status, int ready)
{
    struct server_socket *listener = poll->data;
    int fd = 0;

    (void)ready;
    for (int i = 0; i < ACCEPTS_PER_TURN && fd >= 0; i++)
        if ((fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0)
            peers_admit(&listener->server->peers, fd, !listener->address.local.sun_family);
    int cause = fd < 0 && errno != EAGAIN && errno != ECONNABORTED ? -errno : status;

    /* With no descriptor to give it, a caller stays in the backlog, and polling would spin. */
    if (cause < 0) {
        host_warn(listener->server->peers.host, HOST_REFUSES_CLIENTS, uv_strerror(cause));
        uv_poll_stop(poll);
        uv_timer_start(&listener->rest, on_rested, REST_MS, 0);
    }
}

static struct server_socket *add_listener(struct server *server, const struct address *address,
                                          int fd)
{
    struct server_socket *listener = malloc(sizeof *listener);

    if (listener)
        *listener = (struct server_socket){
            .fd = fd, .open_handles = 2, .server = server, .address = *address};
    if (!listener || uv_poll_init_socket(server->peers.loop, &listener->poll, fd)) {
        free(listener);
        close(fd);
        return NULL;
    }
    uv_timer_init(server->peers.loop, &listener->rest);
    listener->poll.data = listener->rest.data = listener;
    on_rested(&listener->rest);
    list_append(&server->listeners, &listener->link);
    return listener;
}

static void on_listener_closed(uv_handle_t *handle)
{
    struct server_socket *listener = handle->data;

    if (--listener->open_handles == 0)
        free(listener);
}

/* The file goes while the socket still answers, so that it cannot be a successor's by then. */
static void close_listener(struct server_socket *listener)
{
    if (listener->address.local.sun_family)
        unlink(listener->address.local.sun_path);
    uv_close((uv_handle_t *)&listener->poll, on_listener_closed);
    uv_close((uv_handle_t *)&listener->rest, on_listener_closed);
    close(listener->fd);
}

void server_init(struct server *server, uv_loop_t *loop, struct host *host, struct tls_context *tls,
                 bool in_cluster)
{
    list_init(&server->listeners);
    peers_init(&server->peers, loop, host, tls, in_cluster);
}

int server_listen(struct server *server, const struct address *address, const char **bound,
                  struct error *error)
{
    struct address chosen = *address;
    int fds[LISTEN_MAX_SOCKETS];
    size_t count;
    int status = listen_open(&chosen, server->peers.tls, fds, &count, error);

    for (size_t i = 0; i < count; i++) {
        const struct server_socket *listener = add_listener(server, &chosen, fds[i]);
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
        close_listener(CONTAINER_OF(link, struct server_socket, link));
    peers_close(&server->peers);
    tls_context_free(server->peers.tls);
}
