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

struct sockets {
    struct transport transport;
    uv_loop_t *loop;
    struct lookup *lookup;
    struct channel *channel;
    size_t attempts, count;
    struct address addresses[];
};

static struct sockets *sockets_of(struct transport *transport)
{
    return CONTAINER_OF(transport, struct sockets, transport);
}

static void unreachable(struct sockets *sockets, const char *cause)
{
    struct error error;

    error_format(&error, MUSTER_EUNREACHABLE, "%s", cause);
    sockets->transport.events->on_end(sockets->transport.owner, &error);
}

static void on_bytes(void *owner, struct slice bytes)
{
    const struct transport *transport = &((struct sockets *)owner)->transport;
    transport->events->on_bytes(transport->owner, bytes);
}

static void on_room(void *owner)
{
    struct sockets *sockets = owner;

    channel_watch(sockets->channel, true, false);
    sockets->transport.events->on_room(sockets->transport.owner);
}

static void on_end(void *sockets, int cause)
{
    unreachable(sockets, cause ? strerror(cause) : "the node closed the connection");
}

/* A socket that is still connecting takes no bytes, and a failure shows when it is read. */
static void connect_to(struct sockets *sockets, const struct sockaddr *name, socklen_t size)
{
    static const struct channel_events events = {on_bytes, on_room, on_end};
    int fd = address_socket(name->sa_family);

    if (fd < 0 || (connect(fd, name, size) && errno != EINPROGRESS)) {
        int cause = errno;
        if (fd >= 0)
            close(fd);
        on_end(sockets, cause);
    } else if ((sockets->channel = channel_open(sockets->loop, fd, &events, sockets))) {
        sockets->transport.events->on_open(sockets->transport.owner);
    } else {
        on_end(sockets, ENOMEM);
    }
}

/* Each round over the list tries the next of a host's addresses. */
static const struct addrinfo *choose(const struct sockets *sockets, const struct addrinfo *names)
{
    const struct addrinfo *name = names;
    size_t count = 1;

    for (; name->ai_next; name = name->ai_next)
        count++;
    name = names;
    for (size_t i = (sockets->attempts - 1) / sockets->count % count; i > 0 && name->ai_next; i--)
        name = name->ai_next;
    return name;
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
            connect_to(sockets, choose(sockets, names)->ai_addr,
                       choose(sockets, names)->ai_addrlen);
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

static void dial(struct transport *transport)
{
    struct sockets *sockets = sockets_of(transport);
    const struct address *address = &sockets->addresses[sockets->attempts++ % sockets->count];
    struct error error;

    transport->name = address->url;
    if (address->is_default && address_check_default(address, false, &error))
        transport->events->on_end(transport->owner, &error);
    else if (address->local.sun_family)
        connect_to(sockets, (const struct sockaddr *)&address->local, sizeof address->local);
    else
        dial_host(sockets, address);
}

/* On a broken connection the bytes are dropped: reading will end it, after the node's last words.
 */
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
    sockets->lookup = NULL;
    sockets->channel = NULL;
}

static void free_sockets(struct transport *transport)
{
    free(sockets_of(transport));
}

static int parse_list(struct sockets *sockets, const char *urls, struct error *error)
{
    int status = MUSTER_OK;

    for (size_t i = 0; !status && i < sockets->count; i++) {
        size_t size = strcspn(urls, ",");
        status = address_parse(&sockets->addresses[i], (struct slice){urls, size}, error);
        urls += size + 1;
    }
    return status;
}

int transport_open_sockets(struct transport **transport, uv_loop_t *loop, const char *urls,
                           struct error *error)
{
    size_t count = 1;
    for (const char *c = urls; c && *c; c++)
        count += *c == ',';
    struct sockets *sockets = malloc(sizeof *sockets + count * sizeof(struct address));
    if (!sockets)
        return error_no_memory(error);
    *sockets = (struct sockets){
        .transport = {dial, send_bytes, flush, hang_up, free_sockets,
                      .name = sockets->addresses[0].url},
        .loop = loop,
        .count = count,
    };
    int status =
        urls ? parse_list(sockets, urls, error) : address_default(sockets->addresses, error);

    if (status)
        free(sockets);
    else
        *transport = &sockets->transport;
    return status;
}
