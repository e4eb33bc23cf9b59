/*
 * A site is one space of a node or a cluster. Relays know it by a random id, whatever its address.
 * They keep that and their other records in a space of their own, the books.
 */
#ifndef PROGRAM_SITE_H
#define PROGRAM_SITE_H

#include "runtime/program/session.h"

#define SITE_BOOKS "muster.forward"

struct site {
    muster_space *space, *books;
    const char *space_name;
    char id[sizeof "0123456789abcdef"];
};

/* These return the library's statuses, and leave the cause in the session. */

/* Learns the id, and gives the site one if it has none. */
int site_identify(struct site *site, struct session *session);

/* Writes and frees a record, which may be NULL for lack of memory, unless `key` has one. */
int site_record_async(const struct site *site, muster_tuple *record, const char *key,
                      muster_future **future);

/* Reads the records that match, and frees the pattern. The caller frees the future. */
int site_look_up(const struct site *site, struct session *session, muster_template *pattern,
                 muster_future **future);

/* Attaches a consumer at the source, whose end counts as a loss. The caller closes it either way.
 */
int site_attach(struct session *session, muster_destination from, muster_consumer_options options,
                muster_consumer **consumer);

int site_random(struct session *session, uint64_t *number);

#endif
