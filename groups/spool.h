/* Messages that wait to be cut into packets, and the window that lets the packets out. */
#ifndef GROUPS_SPOOL_H
#define GROUPS_SPOOL_H

#include "groups/packet.h"

/* All zeros is empty. */
struct spool {
    struct buffer bytes;
    size_t count, specials; /* messages, and those of them that are not the program's */
    size_t offset;          /* how much of the first message has gone */
};

/* With any room at all, a whole message is admitted. */
bool spool_has_room(const struct spool *spool);

/* Adds a message made of two parts. False if memory ran out. */
bool spool_add(struct spool *spool, unsigned flags, struct slice head, struct slice body);

/* The packet flags of the first message. */
unsigned spool_flags(const struct spool *spool);

/* The next packet, made in `draft`; or NULL if memory ran out. Only spool_pop removes it. */
struct packet *spool_peek(const struct spool *spool, struct buffer *draft, uint64_t stream,
                          uint64_t number, const struct mark *marks, size_t mark_count);
void spool_pop(struct spool *spool, const struct packet *packet);

/*
 * How many packets may be unacknowledged. Scattered loss is no sign of congestion, so the window
 * halves only when one receiver lacks a large share of it.
 */
struct window {
    uint64_t size, largest;
    uint64_t round_end; /* the packet whose acknowledgement ends this round */
    uint64_t round;
    bool shrunk; /* in this round */
};

/* What one receiver has asked for in one round. */
struct losses {
    uint64_t round, count;
};

void window_init(struct window *window, uint64_t largest);
void window_acknowledged(struct window *window, uint64_t acknowledged, uint64_t sent);
void window_lost(struct window *window, struct losses *losses, uint64_t count);

#endif
