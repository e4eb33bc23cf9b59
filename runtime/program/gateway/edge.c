#include "runtime/program/gateway/edge.h"

#include <errno.h>
#include <http_parser.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/program/gateway/monitor.h"
#include "runtime/program/gateway/routes.h"

enum {
    DEFAULT_CONNECTIONS = 10000,
    SPARE_CONNECTIONS = 64, /* so that a full node can still be asked how it is */
    OWN_DESCRIPTORS = 128,  /* left for the store and the listeners */
    FEWEST_CONNECTIONS = 8,
    ACCEPTS_PER_TURN = 16,
    REST_MS = 50,
    LEAST_BUFFERED = 2 * CONDUIT_MAX_UNSENT,
    MOST_BUFFERED = 1 << 30,
};

static const struct protocol {
    const char *prefix;
    void (*accept)(struct gateway *gateway, struct conduit *conduit);
} protocols[] = {{"stomp://", stomp_accept}, {"http://", http_accept}};

/* It is polled, since libuv's own can spin for ever when there is no descriptor for a caller. */
struct edge_listener {
    uv_poll_t poll;
    uv_timer_t rest;
    int fd;
    struct edge *edge;
    const struct protocol *protocol;
    struct list link;
};

static const struct protocol *protocol_of(const char *url)
{
    for (size_t i = 0; i < COUNT_OF(protocols); i++)
        if (strncmp(url, protocols[i].prefix, strlen(protocols[i].prefix)) == 0)
            return &protocols[i];
    return NULL;
}

bool edge_speaks(const char *url)
{
    return protocol_of(url) != NULL;
}

/* Half of the descriptors are for the node's own clients, and half for the gateway's. */
static size_t share_descriptors(muster_node_options *node)
{
    struct rlimit files = {RLIM_INFINITY, RLIM_INFINITY};
    size_t wanted = node->max_connections ? node->max_connections : DEFAULT_CONNECTIONS;

    getrlimit(RLIMIT_NOFILE, &files);
    rlim_t half =
        MAX((files.rlim_cur - MIN(files.rlim_cur, OWN_DESCRIPTORS)) / 2, FEWEST_CONNECTIONS);
    node->max_connections = (size_t)MIN(wanted, half);
    return (size_t)MIN(wanted + SPARE_CONNECTIONS, half);
}

static size_t most_buffered(const muster_node_options *node)
{
    return node->max_memory ? MIN(MAX(node->max_memory, LEAST_BUFFERED), MOST_BUFFERED)
                            : MOST_BUFFERED;
}

int edge_open(struct edge **edge, uv_loop_t *loop, const struct arguments *arguments,
              muster_node_options *node, struct problem *problem)
{
    struct edge *made = calloc(1, sizeof *made);

    if (!made)
        return problem_no_memory(problem);
    int code = guard_open(&made->guard, arguments, problem);
    if (code) {
        free(made);
        return code;
    }
    made->gateway.loop = loop;
    list_init(&made->listeners);
    budget_init(&made->gateway.budget, most_buffered(node));
    conduits_init(&made->conduits, &made->gateway, &made->guard, share_descriptors(node));
    *edge = made;
    return EXIT_DONE;
}

static void on_callers(uv_poll_t *poll, int status, int ready);

static void on_rested(uv_timer_t *rest)
{
    uv_poll_start(&CONTAINER_OF(rest, struct edge_listener, rest)->poll, UV_READABLE, on_callers);
}

static void on_callers(uv_poll_t *poll, int status, int ready)
{
    struct edge_listener *listener = CONTAINER_OF(poll, struct edge_listener, poll);
    int fd = 0;

    (void)ready;
    for (int i = 0; i < ACCEPTS_PER_TURN && fd >= 0; i++) {
        fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        struct conduit *conduit = fd < 0 ? NULL : conduits_admit(&listener->edge->conduits, fd);
        if (conduit)
            listener->protocol->accept(&listener->edge->gateway, conduit);
    }
    if (status < 0 || (fd < 0 && errno != EAGAIN && errno != ECONNABORTED)) {
        uv_poll_stop(poll);
        uv_timer_start(&listener->rest, on_rested, REST_MS, 0);
    }
}

static void on_rest_closed(uv_handle_t *rest)
{
    free(CONTAINER_OF(rest, struct edge_listener, rest));
}

static void on_poll_closed(uv_handle_t *poll)
{
    uv_close((uv_handle_t *)&CONTAINER_OF(poll, struct edge_listener, poll)->rest, on_rest_closed);
}

static void close_listener(struct edge_listener *listener)
{
    uv_close((uv_handle_t *)&listener->poll, on_poll_closed);
    uv_timer_stop(&listener->rest);
    close(listener->fd);
}

static in_port_t *port_of(struct sockaddr *name)
{
    return name->sa_family == AF_INET ? &((struct sockaddr_in *)name)->sin_port
                                      : &((struct sockaddr_in6 *)name)->sin6_port;
}

/* Returns the socket or libuv's status, and puts the port that it got in `name`. */
static int open_socket(struct addrinfo *name)
{
    int fd = socket(name->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), on = 1;

    if (fd < 0)
        return -errno;
    if (!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) &&
        (name->ai_family != AF_INET6 ||
         !setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on)) &&
        !bind(fd, name->ai_addr, name->ai_addrlen) && !listen(fd, SOMAXCONN) &&
        !getsockname(fd, name->ai_addr, &name->ai_addrlen))
        return fd;
    int status = -errno;
    close(fd);
    return status;
}

static int add_listener(struct edge *edge, const char *url, struct addrinfo *name)
{
    int fd = open_socket(name);

    if (fd < 0)
        return fd;
    struct edge_listener *listener = malloc(sizeof *listener);
    if (listener)
        *listener = (struct edge_listener){.fd = fd, .edge = edge, .protocol = protocol_of(url)};
    if (!listener || uv_poll_init_socket(edge->gateway.loop, &listener->poll, fd)) {
        free(listener);
        close(fd);
        return UV_ENOMEM;
    }
    uv_timer_init(edge->gateway.loop, &listener->rest);
    on_rested(&listener->rest);
    list_append(&edge->listeners, &listener->link);
    return 0;
}

static bool is_repeated(const struct addrinfo *first, const struct addrinfo *name)
{
    while (first->ai_addrlen != name->ai_addrlen ||
           memcmp(first->ai_addr, name->ai_addr, name->ai_addrlen) != 0)
        first = first->ai_next;
    return first != name;
}

/* `localhost` may mean two addresses, and this machine may have turned one family off. */
static int bind_all(struct edge *edge, const char *url, struct addrinfo *names, uint16_t *port)
{
    int outcome = UV_EADDRNOTAVAIL;

    for (struct addrinfo *name = names; name; name = name->ai_next) {
        *port_of(name->ai_addr) = htons(*port);
        int status = is_repeated(names, name) ? UV_EADDRNOTAVAIL : add_listener(edge, url, name);
        if (status == UV_EADDRNOTAVAIL || status == UV_EAFNOSUPPORT)
            continue;
        if ((outcome = status))
            break;
        *port = ntohs(*port_of(name->ai_addr));
    }
    return outcome;
}

static bool is_loopback(const struct sockaddr *name)
{
    if (name->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)name)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)name)->sin6_addr);
}

static int listen_on_host(struct edge *edge, const char *url, const char *host, uint16_t *port,
                          struct problem *problem)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *names;
    int status = getaddrinfo(host, NULL, &hints, &names);
    bool allowed = true;

    if (status)
        return problem_set(problem, "cannot listen on %s: %s", url, gai_strerror(status));
    for (const struct addrinfo *name = names; name; name = name->ai_next)
        allowed &= edge->guard.tls || is_loopback(name->ai_addr);
    if (!allowed)
        problem_format(problem,
                       "%s is beyond loopback, so it needs a key, from muster keygen; name its "
                       "file with --key-file or MUSTER_KEY_FILE",
                       url);
    else if ((status = bind_all(edge, url, names, port)))
        problem_format(problem, "cannot listen on %s: %s", url, uv_strerror(status));
    freeaddrinfo(names);
    return allowed && !status ? EXIT_DONE : EXIT_REFUSED;
}

int edge_listen(struct edge *edge, const char *url, struct text *bound, struct problem *problem)
{
    struct http_parser_url parts;
    char host[NI_MAXHOST];

    if (!url_is_bare(url, &parts) || !(parts.field_set & 1 << UF_PORT))
        return problem_set(problem, "%s: expected %sHOST:PORT, with an IPv6 address in brackets",
                           url, protocol_of(url)->prefix);
    snprintf(host, sizeof host, "%.*s", parts.field_data[UF_HOST].len,
             url + parts.field_data[UF_HOST].off);
    int code = listen_on_host(edge, url, host, &parts.port, problem);
    if (!code)
        text_format(bound, "%.*s%u", parts.field_data[UF_PORT].off, url, parts.port);
    return code;
}

static void on_closed(struct conduits *conduits)
{
    struct edge *edge = CONTAINER_OF(conduits, struct edge, conduits);

    guard_close(&edge->guard);
    free(edge);
}

void edge_close(struct edge *edge)
{
    if (!edge)
        return;
    for (struct list *link; (link = list_shift(&edge->listeners));)
        close_listener(CONTAINER_OF(link, struct edge_listener, link));
    conduits_close(&edge->conduits, on_closed);
    stomp_close(&edge->gateway);
    console_close(&edge->gateway);
    monitor_close(edge->monitor);
}
