/*
 * The durable subscription that stores a topic's messages for one target.
 *
 * It must exist before the target has ever answered, so its name follows from the target's address.
 * Once the target has, the source's books say which site it serves. So a relay that is given
 * another address of that site finds it again.
 */
#ifndef PROGRAM_STORE_H
#define PROGRAM_STORE_H

#include "runtime/program/forward/site.h"

struct store {
    struct session *session;
    const struct site *source;
    const char *topic, *where;
    char name[sizeof "forward-0123456789abcdef"];
    muster_consumer *consumer;
    bool is_new;     /* this process has made it */
    bool is_storing; /* this process has opened it, and not discarded it */
};

void store_choose_name(struct store *store, const char *url, const char *space);

/* These return the library's statuses, and leave the cause in the session. */

/* Subscribes. MUSTER_EBUSY if that would replace a subscription that has messages. */
int store_open(struct store *store);

/* Records whom it serves. If an older one does already, that takes its place, under its name. */
int store_bind(struct store *store, const struct site *target);

/* Closes it, and unsubscribes. */
int store_discard(struct store *store);

void store_close(struct store *store);

/* Attaches a consumer whose end counts as a lost connection. The caller closes it either way. */
int consumer_attach(struct session *session, muster_destination from,
                    muster_consumer_options options, muster_consumer **consumer);

#endif
