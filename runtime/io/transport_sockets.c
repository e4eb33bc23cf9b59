#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/io/address.h"
#include "runtime/io/channel.h"
#include "runtime/io/transport.h"

/* A lookup cannot always be cancelled, so it may outlive the attempt that began it. */
struct lookup {
    uv_getaddrinfo_t request;
    struct sockets *sockets; /* NULL once nobody wants it */
};

struct target {
    struct address address;
    size_t misses; /* attempts that heard nothing; each moves on to the host's next address */
};

struct sockets {
    struct transport transport;
    uv_loop_t *loop;
    struct tls_context *tls; /* NULL with no key */
    struct lookup *lookup;
    struct channel *channel;
    struct target *target; /* of the attempt, until it has heard something */
    struct target targets[];
};

static struct sockets *sockets_of(struct transport *transport)
{
    return CONTAINER_OF(transport, struct sockets, transport);
}

static void on_end(void *owner, const struct error *cause)
{
    const struct transport *transport = &((struct sockets *)owner)->transport;
    transport->events->on_end(transport->owner, cause);
}

static void unreachable(struct sockets *sockets, const char *cause)
{
    struct error error;

    error_format(&error, MUSTER_EUNREACHABLE, "%s", cause);
    on_end(sockets, &error);
}

static void on_open(void *owner)
{
    const struct transport *transport = &((struct sockets *)owner)->transport;
    transport->events->on_open(transport->owner);
}

static void on_bytes(void *owner, struct slice bytes)
{
    struct sockets *sockets = owner;

    sockets->target = NULL;
    sockets->transport.events->on_bytes(sockets->transport.owner, bytes);
}

static void on_room(void *owner)
{
    struct sockets *sockets = owner;

    channel_watch(sockets->channel, true, false);
    sockets->transport.events->on_room(sockets->transport.owner);
}

/* A socket that is still connecting takes no bytes, and a failure shows when it is read. */
static void connect_to(struct sockets *sockets, const struct sockaddr *name, socklen_t size)
{
    static const struct channel_events events = {on_open, on_bytes, on_room, on_end};
    bool secure = sockets->tls && name->sa_family != AF_UNIX;
    int fd = address_socket(name->sa_family);

    if (fd < 0 || (connect(fd, name, size) && errno != EINPROGRESS)) {
        int cause = errno;
        if (fd >= 0)
            close(fd);
        unreachable(sockets, strerror(cause));
    } else if (!(sockets->channel = channel_open(sockets->loop, fd, &events, sockets)) ||
               (secure && !channel_secure(sockets->channel, sockets->tls, false))) {
        unreachable(sockets, strerror(ENOMEM));
    } else if (!secure) {
        on_open(sockets);
    }
}

static void connect_to_host(struct sockets *sockets, const struct addrinfo *names)
{
    const struct addrinfo *name = names;
    size_t count = 1;
    struct error error;

    for (; name->ai_next; name = name->ai_next)
        count++;
    name = names;
    for (size_t i = sockets->target->misses % count; i > 0 && name->ai_next; i--)
        name = name->ai_next;
    if (!sockets->tls && address_check_keyless("it", name->ai_addr, &error))
        on_end(sockets, &error);
    else
        connect_to(sockets, name->ai_addr, name->ai_addrlen);
}

static void on_found(uv_getaddrinfo_t *request, int status, struct addrinfo *names)
{
    struct lookup *lookup = CONTAINER_OF(request, struct lookup, request);
    struct sockets *sockets = lookup->sockets;

    free(lookup);
    if (sockets) {
        sockets->lookup = NULL;
        if (status)
            unreachable(sockets, uv_strerror(status));
        else
            connect_to_host(sockets, names);
    }
    uv_freeaddrinfo(names);
}

static void dial_host(struct sockets *sockets, const struct address *address)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct lookup *lookup = malloc(sizeof *lookup);
    int status = lookup ? uv_getaddrinfo(sockets->loop, &lookup->request, on_found, address->host,
                                         address->port, &hints)
                        : UV_ENOMEM;
    if (status) {
        free(lookup);
        unreachable(sockets, uv_strerror(status));
        return;
    }
    lookup->sockets = sockets;
    sockets->lookup = lookup;
}

static void dial(struct transport *transport, size_t index)
{
    struct sockets *sockets = sockets_of(transport);
    const struct address *address = &sockets->targets[index].address;
    struct error error;

    sockets->target = &sockets->targets[index];
    transport->name = address->url;
    transport->is_default = address->is_default;
    transport->kind = address->local.sun_family ? TRANSPORT_UNIX : TRANSPORT_TCP;
    if (address->is_default && address_check_default(address, false, &error))
        on_end(sockets, &error);
    else if (address->local.sun_family)
        connect_to(sockets, (const struct sockaddr *)&address->local, sizeof address->local);
    else
        dial_host(sockets, address);
}

/* A broken connection drops the bytes: reading will end it, after the node's last words. */
static size_t send_bytes(struct transport *transport, struct slice bytes)
{
    struct channel *channel = sockets_of(transport)->channel;
    ssize_t sent = channel_send(channel, bytes);
    size_t taken = sent < 0 ? bytes.size : (size_t)sent;

    channel_watch(channel, true, taken < bytes.size);
    return taken;
}

static void flush(struct transport *transport)
{
    (void)transport;
}

static void hang_up(struct transport *transport)
{
    struct sockets *sockets = sockets_of(transport);

    if (sockets->lookup) {
        sockets->lookup->sockets = NULL;
        uv_cancel((uv_req_t *)&sockets->lookup->request);
    }
    if (sockets->channel)
        channel_close(sockets->channel);
    if (sockets->target)
        sockets->target->misses++;
    sockets->target = NULL;
    sockets->lookup = NULL;
    sockets->channel = NULL;
}

static void free_sockets(struct transport *transport)
{
    tls_context_free(sockets_of(transport)->tls);
    free(sockets_of(transport));
}

static int parse_list(struct sockets *sockets, const char *urls, struct error *error)
{
    int status = MUSTER_OK;

    for (size_t i = 0; !status && i < sockets->transport.count; i++) {
        size_t size = strcspn(urls, ",");
        status = address_parse(&sockets->targets[i].address, (struct slice){urls, size}, error);
        urls += size + 1;
    }
    return status;
}

int transport_open_sockets(struct transport **transport, uv_loop_t *loop, const char *urls,
                           const char *key_file, struct error *error)
{
    size_t count = 1;
    for (const char *c = urls; c && *c; c++)
        count += *c == ',';
    struct sockets *sockets = calloc(1, sizeof *sockets + count * sizeof(struct target));
    if (!sockets)
        return error_no_memory(error);
    sockets->transport = (struct transport){dial,
                                            send_bytes,
                                            flush,
                                            hang_up,
                                            free_sockets,
                                            .count = count,
                                            .name = sockets->targets[0].address.url};
    sockets->loop = loop;
    int status = urls ? parse_list(sockets, urls, error)
                      : address_default(&sockets->targets[0].address, error);

    if (status || (status = tls_context_open(&sockets->tls, key_file, error)))
        free(sockets);
    else
        *transport = &sockets->transport;
    return status;
}
