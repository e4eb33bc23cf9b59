/* How a message gets to its queue, or to the subscriptions that want it. */
#ifndef PUBSUB_SEND_H
#define PUBSUB_SEND_H

#include "pubsub/destination.h"

/* Adds to the step a write whose space is a path. */
int send_write(struct pubsub *all, const struct write *write, struct error *error);

/* Adds a message to a destination's queue, or refuses if that is full. Pending while overdue. */
int send_to_queue(struct destination *destination, struct draft draft, struct error *error);

/* Counts the subscriptions that cover a topic, whatever else they ask for. */
int send_audience(struct pubsub *all, struct slice scope, struct slice topic, uint64_t *count,
                  struct error *error);

#endif
