#include "runtime/io/channel.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

struct channel {
    uv_poll_t poll;
    int fd; /* -1 once closed */
    int watched;
    int broken; /* the errno of a failed send, which the socket will not report again */
    const struct channel_events *events;
    void *owner;
};

/* Reads once, so that one busy socket cannot starve the rest. False if nothing came. */
static bool receive(struct channel *channel)
{
    char bytes[64 << 10];
    ssize_t size = recv(channel->fd, bytes, sizeof bytes, 0);

    if (size > 0)
        channel->events->on_bytes(channel->owner, (struct slice){bytes, (size_t)size});
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        channel->events->on_end(channel->owner, size ? errno : channel->broken);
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
            channel->events->on_end(channel->owner, ECONNRESET);
        return;
    }
    if (ready & UV_READABLE)
        receive(channel);
    if (ready & UV_WRITABLE && channel->fd >= 0)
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

ssize_t channel_send(struct channel *channel, struct slice bytes)
{
    ssize_t sent = bytes.size ? send(channel->fd, bytes.data, bytes.size, MSG_NOSIGNAL) : 0;

    if (sent < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (sent < 0 && errno != EPIPE)
        channel->broken = errno;
    return sent;
}

void channel_watch(struct channel *channel, bool bytes, bool room)
{
    int wanted = (bytes ? UV_READABLE : 0) | (room ? UV_WRITABLE : 0);

    if (wanted != channel->watched)
        uv_poll_start(&channel->poll, channel->watched = wanted, on_poll);
}

static void on_closed(uv_handle_t *poll)
{
    free(poll->data);
}

void channel_close(struct channel *channel)
{
    uv_close((uv_handle_t *)&channel->poll, on_closed);
    close(channel->fd);
    channel->fd = -1;
}
