/*
 * A stream socket on the loop, in plain text or through TLS.
 *
 * libuv's own streams queue writes without limit and raise SIGPIPE, so this polls the socket and
 * leaves unsent bytes with their owner.
 */
#ifndef IO_CHANNEL_H
#define IO_CHANNEL_H

#include <uv.h>

#include "runtime/io/tls.h"

struct channel;

/* Any of them may close the channel. */
struct channel_events {
    void (*on_secured)(void *owner); /* the handshake is over, and it may send */
    void (*on_bytes)(void *owner, struct slice bytes);
    void (*on_room)(void *owner);
    void (*on_end)(void *owner, const struct error *cause); /* in words for a client */
};

/* Takes over a non-blocking socket, and starts reading. NULL, having closed it, on failure. */
struct channel *channel_open(uv_loop_t *loop, int fd, const struct channel_events *events,
                             void *owner);

/* Starts a handshake on a new channel. False if memory ran out. */
bool channel_secure(struct channel *channel, struct tls_context *context, bool is_node);

/* How many bytes it took, or -1 if the connection is broken. */
ssize_t channel_send(struct channel *channel, struct slice bytes);

/* Takes all of a few bytes. False if the connection is broken. */
bool channel_post(struct channel *channel, struct slice bytes);

/* Whether all that it took has gone to the socket. */
bool channel_is_drained(const struct channel *channel);

/* Which of on_bytes and on_room are wanted. */
void channel_watch(struct channel *channel, bool bytes, bool room);

/* No event follows. */
void channel_close(struct channel *channel);

#endif
