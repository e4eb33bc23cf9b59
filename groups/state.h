/*
 * The program's state, on its way from a donor to its joiners.
 *
 * It may be far larger than any message, and copying it in one turn would silence the member. So
 * the donor keeps the bytes that the program saved, and tops up each joiner's lane from them.
 */
#ifndef GROUPS_STATE_H
#define GROUPS_STATE_H

#include "groups/spool.h"

/* One lane's part in that. All zeros is none. */
struct state_transfer {
    struct saved_state *saved; /* until all of it has been spooled */
    size_t spooled;
    struct buffer arrived;
};

void state_transfer_free(struct state_transfer *transfer);

/* Fills the spool, as far as the state and memory last. */
void state_spool(struct state_transfer *transfer, struct spool *spool);

/* If this member is a donor in the view that it has just entered, has the program save. */
void state_ask(struct group *group);

/* A piece, from the lane to that member. It is taken over. */
void state_receive(struct group *group, size_t member, struct buffer *piece);

#endif
