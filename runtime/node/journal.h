/* Gathers a step's effects into one record of the log. Without a log, all of this does nothing. */
#ifndef NODE_JOURNAL_H
#define NODE_JOURNAL_H

#include "runtime/node/state.h"

/* Has the spaces report effects, if there is now anywhere for them to go. */
void journal_tune(struct node *node);

/*
 * A ticket has passed once all that was logged before it is durable; and in a cluster, once this
 * node is known to have still been the leader then.
 */
uint64_t journal_ticket(struct node *node);
uint64_t journal_passed(const struct node *node);

/* What a write must leave, which a follower keeps too. */
uint64_t journal_spare_bytes(void *node);

/* Makes sure of disk space before a step. MUSTER_EPENDING means ask again next turn. */
int journal_reserve(struct node *node, enum purpose purpose, size_t bytes, struct error *error);

/* Asks again for what was pending. That is cheaper than preparing a large step only to find out. */
bool journal_still_lacks(struct node *node, struct disk_need need);

/* Generous sizes: of what a request logs about a stored entry, and of a prepared step. */
size_t journal_bytes(const struct entry *entry);
size_t journal_step_bytes(const struct transaction *step);

/* The spaces' on_effect hook. */
void journal_effect(void *node, enum effect effect, const struct entry *entry);

void journal_opened(struct node *node, struct session *session);
void journal_closed(struct node *node, const struct session *session);
void journal_answered(struct node *node, struct session *session, const struct answer *answer);
void journal_confirmed(struct node *node, const struct session *session, uint64_t first,
                       uint64_t last);

/* Ends the record, if there is one. */
void journal_commit(struct node *node);

#endif
