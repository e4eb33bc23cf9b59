/*
 * A stream socket on the loop.
 *
 * libuv's own streams queue writes without limit and raise SIGPIPE, so this polls the socket and
 * leaves unsent bytes with their owner.
 */
#ifndef IO_CHANNEL_H
#define IO_CHANNEL_H

#include <uv.h>

#include "base/common.h"

struct channel;

/* Any of them may close the channel. */
struct channel_events {
    void (*on_bytes)(void *owner, struct slice bytes);
    void (*on_room)(void *owner);
    void (*on_end)(void *owner, int cause); /* an errno, or 0 if the other side closed it */
};

/* Takes over a non-blocking socket, and starts reading. NULL, with the socket closed, on failure.
 */
struct channel *channel_open(uv_loop_t *loop, int fd, const struct channel_events *events,
                             void *owner);

/* How many bytes were sent, or -1 if the connection is broken. */
ssize_t channel_send(struct channel *channel, struct slice bytes);

/* Which of on_bytes and on_room are wanted. */
void channel_watch(struct channel *channel, bool bytes, bool room);

/* No event follows. */
void channel_close(struct channel *channel);

#endif
