/*
 * A program's message, and its way to and from the wire.
 *
 * One that has been received is a single allocation: its body, properties and headers follow the
 * struct. Whatever the program changes later gets memory of its own. A view borrows the frame that
 * it arrived in, and leaves all but its body unread until the program asks.
 */
#ifndef API_MESSAGE_H
#define API_MESSAGE_H

#include "muster/message.h"
#include "runtime/api/item.h"
#include "runtime/api/route.h"

struct muster_message {
    struct slice body; /* msgpack */
    bool terminated;   /* a NUL follows it */
    char *room;        /* of one that came from a space, for a copy of the body and all the rest */
    const struct item *unread; /* a view's; until it is unfolded, what follows is not even zero */

    muster_value properties;
    muster_headers headers;
    int64_t ttl_ms, delay_ms;
    int64_t end_ms; /* in place of a lifetime */

    /* Of one that came from a space. */
    uint64_t place, token;
    char lease[TOKEN_SIZE];

    /* What the program has set. */
    struct fields own;
    char *type, *correlation_id, *reply_to;
    struct buffer stamp; /* the id and the destination's name */
};

muster_message *message_from_format(const char *format, va_list *args);

/* NULL if memory ran out. */
muster_message *message_from_item(const struct item *item);

/* A view lasts as long as the item and `room`, of message_room bytes, and is then cleared. */
size_t message_room(const struct item *item);
void message_view(muster_message *view, const struct item *item, char *room);
void message_clear(muster_message *message);

/* Copies a body that has no final NUL to the room. */
void message_terminate(muster_message *message);

/* Reads a view's headers and properties, if that is still to do. */
void message_unfold(const muster_message *view);

/* Whether a named field is a header, and so no property. */
bool message_is_header(struct slice name);

/* Gives the message the headers that sending sets, and appends it as an item of a write request. */
int message_pack_write(struct buffer *out, muster_message *message, const struct route *route,
                       struct slice id);

#endif
