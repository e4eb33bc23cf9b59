#include "runtime/io/channel.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10,
    SEALED_BYTES = 7 * TLS_RECORD_BYTES, /* for one system call */
};

struct channel {
    uv_poll_t poll;
    int fd; /* -1 once closed */
    int wanted, watched;
    int broken; /* the errno of a failed send, which the socket will not report again */
    struct tls *tls;
    struct buffer backlog; /* taken from the owner, and not yet by the socket */
    const struct channel_events *events;
    void *owner;
};

static void on_poll(uv_poll_t *poll, int status, int ready);

static void watch(struct channel *channel)
{
    int wanted = channel->wanted | (channel->backlog.size ? UV_WRITABLE : 0);

    if (wanted != channel->watched)
        uv_poll_start(&channel->poll, channel->watched = wanted, on_poll);
}

static ssize_t transmit(struct channel *channel, struct slice bytes)
{
    ssize_t sent = bytes.size ? send(channel->fd, bytes.data, bytes.size, MSG_NOSIGNAL) : 0;

    if (sent < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (sent < 0 && errno != EPIPE)
        channel->broken = errno;
    return sent;
}

/* False if the connection is broken. An idle channel keeps no buffer. */
static bool flush(struct channel *channel)
{
    struct buffer *backlog = &channel->backlog;
    ssize_t sent = backlog->failed ? -1 : transmit(channel, buffer_slice(backlog));

    if (backlog->failed) /* the stream has a hole, so reading must end too */
        shutdown(channel->fd, SHUT_RDWR);
    if (sent < 0 || (size_t)sent == backlog->size)
        buffer_free(backlog);
    else
        buffer_consume(backlog, (size_t)sent);
    watch(channel);
    return sent >= 0;
}

/* `cause` is an errno, or 0 if the other side closed it. */
static void end(struct channel *channel, int cause)
{
    struct error error;

    error_format(&error, MUSTER_EUNREACHABLE, "%s",
                 cause ? strerror(cause) : "the node closed the connection");
    channel->events->on_end(channel->owner, &error);
}

static void receive_records(struct channel *channel, struct slice records)
{
    char plain[READ_BYTES + TLS_RECORD_BYTES];
    bool was_open = tls_is_open(channel->tls);
    struct error error;
    size_t size;
    int status = tls_receive(channel->tls, records, plain, &size, &error);

    flush(channel);
    /* As on a plain socket, the end comes with the next poll: the owner first gets its turn. */
    if (tls_has_ended(channel->tls))
        shutdown(channel->fd, SHUT_RD);
    if (!was_open && tls_is_open(channel->tls))
        channel->events->on_secured(channel->owner);
    if (size > 0 && channel->fd >= 0)
        channel->events->on_bytes(channel->owner, (struct slice){plain, size});
    if (status && channel->fd >= 0)
        channel->events->on_end(channel->owner, &error);
}

/* Reads once, so that one busy socket cannot starve the rest. False if nothing came. */
static bool receive(struct channel *channel)
{
    char bytes[READ_BYTES];
    bool ended = channel->tls && tls_has_ended(channel->tls);
    ssize_t size = ended ? 0 : recv(channel->fd, bytes, sizeof bytes, 0);

    if (size > 0 && channel->tls)
        receive_records(channel, (struct slice){bytes, (size_t)size});
    else if (size > 0)
        channel->events->on_bytes(channel->owner, (struct slice){bytes, (size_t)size});
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        end(channel, size ? errno : channel->broken);
    return size > 0;
}

static void on_poll(uv_poll_t *poll, int status, int ready)
{
    struct channel *channel = poll->data;

    if (status < 0) {
        /* libuv has stopped polling, but the other side's last words may say why it left. */
        while (channel->fd >= 0 && receive(channel)) {
        }
        if (channel->fd >= 0)
            end(channel, ECONNRESET);
        return;
    }
    if (ready & UV_READABLE)
        receive(channel);
    if (!(ready & UV_WRITABLE) || channel->fd < 0)
        return;
    flush(channel);
    if (channel->wanted & UV_WRITABLE && channel_is_drained(channel))
        channel->events->on_room(channel->owner);
}

struct channel *channel_open(uv_loop_t *loop, int fd, const struct channel_events *events,
                             void *owner)
{
    struct channel *channel = malloc(sizeof *channel);

    if (channel)
        *channel = (struct channel){.fd = fd, .events = events, .owner = owner};
    if (!channel || uv_poll_init_socket(loop, &channel->poll, fd)) {
        free(channel);
        close(fd);
        return NULL;
    }
    channel->poll.data = channel;
    channel_watch(channel, true, false);
    return channel;
}

bool channel_secure(struct channel *channel, struct tls_context *context, bool is_node)
{
    if ((channel->tls = tls_new(context, is_node, &channel->backlog)))
        flush(channel);
    return channel->tls != NULL;
}

bool channel_post(struct channel *channel, struct slice bytes)
{
    /* Room for the records' headers too, so that the buffer grows only once. */
    buffer_reserve(&channel->backlog, bytes.size + 256);
    if (!channel->tls)
        buffer_append(&channel->backlog, bytes.data, bytes.size);
    else if (!tls_send(channel->tls, bytes))
        channel->backlog.failed = true;
    return flush(channel);
}

ssize_t channel_send(struct channel *channel, struct slice bytes)
{
    if (bytes.size == 0 || !channel_is_drained(channel))
        return 0;
    if (!channel->tls)
        return transmit(channel, bytes);
    bytes.size = MIN(bytes.size, SEALED_BYTES);
    return channel_post(channel, bytes) ? (ssize_t)bytes.size : -1;
}

bool channel_is_drained(const struct channel *channel)
{
    return channel->backlog.size == 0;
}

void channel_watch(struct channel *channel, bool bytes, bool room)
{
    channel->wanted = (bytes ? UV_READABLE : 0) | (room ? UV_WRITABLE : 0);
    watch(channel);
}

static void on_closed(uv_handle_t *poll)
{
    free(poll->data);
}

void channel_close(struct channel *channel)
{
    if (channel->tls)
        tls_free(channel->tls);
    flush(channel);
    buffer_free(&channel->backlog);
    uv_close((uv_handle_t *)&channel->poll, on_closed);
    close(channel->fd);
    channel->fd = -1;
}
