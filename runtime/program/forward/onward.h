/*
 * A message on its way from one site to another. Its header JMSVia lists the sites that it has
 * left. As a header it is no part of the properties, and a message that is sent anew has none.
 */
#ifndef PROGRAM_ONWARD_H
#define PROGRAM_ONWARD_H

#include "muster/muster.h"
#include "runtime/program/report.h"

bool onward_has_left(const muster_tuple *message, const char *site);

/* The message as it leaves `site`, `age_ms` after it was taken. The caller frees it either way. */
int onward_copy(const muster_tuple *message, const char *site, int64_t age_ms, muster_tuple **copy,
                struct problem *problem);

/* The rest return the library's statuses, if any. */

/* Matches the messages that suit `where`, which may be NULL, and have never left `site`. */
int onward_pattern(const char *where, const char *site, muster_template **pattern);

/* A message's id, or nil if it has none that a selector can hold. */
muster_value onward_id(const muster_tuple *message);

/* Moves as many ids as a selector holds out of an array, and matches the messages with those. */
int onward_pattern_of_ids(muster_value *ids, muster_template **pattern);

#endif
