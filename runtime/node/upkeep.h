/* What a node does unasked: it ends delays, lifetimes and leases, and forgets absent clients. */
#ifndef NODE_UPKEEP_H
#define NODE_UPKEEP_H

#include "runtime/node/state.h"

/*
 * Spends a slice on the delays and lifetimes that are over. If that is too little the node is
 * behind, and ends no more until the next turn begins. So an overdue space catches up only just
 * before the stalled requests run, and its writers cannot keep those out.
 */
void upkeep_begin_turn(struct node *node);

/* Comes after the stalled requests, which may renew leases. */
void upkeep_end_turn(struct node *node); /* a node that does not serve does only its chores */

/*
 * Ends delays and lifetimes unless the node is behind, and moves dead letters. A request may go on
 * after MUSTER_OK, but must check that its own spaces are not overdue.
 */
int upkeep_keep_up(struct node *node, struct error *error);

/* When it next has work, by the steady clock; or NEVER. */
int64_t upkeep_due_ms(const struct node *node);

#endif
