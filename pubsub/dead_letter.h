/*
 * A message that expires or runs out of tries is parked where it is, which cannot fail. Moving it
 * to its dead-letter queue takes memory and disk, and so is a later step of its own.
 */
#ifndef PUBSUB_DEAD_LETTER_H
#define PUBSUB_DEAD_LETTER_H

#include "pubsub/destination.h"

/* The message that has been parked the longest, or NULL. */
struct entry *dead_letter_next(struct pubsub *all);

/* Each of these makes a step: of a parked message's move, or of a dead letter's way back. */
int dead_letter_bury(struct entry *entry, struct error *error);
int dead_letter_send_back(struct entry *entry, struct error *error);

/* Whether a queue that feeds the dead-letter queue at `grave` was overdue at that time. */
bool dead_letters_are_due(const struct pubsub *all, const struct path *grave, int64_t wall_ms);

/* Whether the space is a dead-letter queue, whose messages stay whatever happens. */
bool dead_letter_queue(const struct space *space);

#endif
