/*
 * The durable subscription that stores a topic's messages for one target.
 *
 * It must exist before the target has ever answered, so its name follows from the target's address.
 * Once the target has, the source's books say which site it serves. So a relay that is given
 * another address of that site finds it again.
 */
#ifndef PROGRAM_TOPIC_STORE_H
#define PROGRAM_TOPIC_STORE_H

#include "runtime/program/forward/site.h"

struct topic_store {
    struct session *session;
    const struct site *source;
    const char *topic, *where;
    char name[sizeof "forward-0123456789abcdef"];
    muster_consumer *consumer;
    bool is_new;     /* this process has made it */
    bool is_storing; /* this process has opened it, and not discarded it */
};

void topic_store_choose_name(struct topic_store *store, const char *url, const char *space);

/* These return the library's statuses, and leave the cause in the session. */

/* Subscribes. MUSTER_EBUSY if that would replace a subscription that has messages. */
int topic_store_open(struct topic_store *store);

/* Records whom it serves. If an older one does already, that takes its place, under its name. */
int topic_store_bind(struct topic_store *store, const struct site *target);

/* Closes it, and unsubscribes. */
int topic_store_discard(struct topic_store *store);

void topic_store_close(struct topic_store *store);

#endif
