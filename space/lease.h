/* The life of a job: held, then finished, or failed and tried again, or parked as dead. */
#ifndef SPACE_LEASE_H
#define SPACE_LEASE_H

#include "space/space.h"

#define LEASE_MAX_BACKOFF_MS (3600 * 1000)

/*
 * Holds a ready entry under a new token. A transaction's hold, which has no term, joins `ties`.
 * False if memory ran out, with nothing changed.
 */
bool lease_grant(struct entry *entry, const struct lease_terms *terms, struct list *ties);

/* The entry that a token holds, or NULL. */
struct entry *lease_find(const struct spaces *all, uint64_t token);

/* The same, or MUSTER_ELEASE. */
int lease_require(const struct spaces *all, uint64_t token, struct entry **entry,
                  struct error *error);

/* The lease now ends a whole term from now, or at a given time. */
void lease_renew(struct entry *entry);
void lease_extend(struct entry *entry, int64_t steady_ms);

/* Ends a lease as a failed attempt, with its own back-off if the delay is negative. True if parked.
 */
bool lease_fail(struct entry *entry, int64_t delay_ms, struct slice reason);

/* Ends a hold as if it had never been given. */
void lease_put_back(struct entry *entry);
void lease_put_back_all(struct list *ties);

/* Ends a hold with its attempt standing, but never parks the entry. */
void lease_abandon(struct entry *entry);

/* Makes a dead entry ready, with no attempts. */
void lease_revive(struct entry *entry);

/* Parks an entry whatever its standing. False if memory ran out. */
bool lease_park(struct entry *entry, struct slice reason);

/* The entry of the first lease that had run out by `steady_ms`, or NULL. */
struct entry *lease_first_due(const struct spaces *all, int64_t steady_ms);

/* Ends a lease that has run out. */
void lease_lapse(struct entry *entry);

/* Ends a delay or a lifetime that is over, the first in its space. False if there is none. */
bool lease_ripen_next(struct spaces *all);

#endif
