/* What a node does unasked: it ends delays, lifetimes and leases, and forgets absent clients. */
#ifndef NODE_UPKEEP_H
#define NODE_UPKEEP_H

#include "runtime/node/state.h"

/*
 * Ends the delays and lifetimes that are over, and moves dead letters. MUSTER_EPENDING until none
 * is left.
 */
int upkeep_catch_up(struct node *node, struct error *error);

/*
 * The same for a request that can tell whether its own spaces are overdue. Once a slice has been
 * too little, the rest is left for later turns, and the request may go on.
 */
int upkeep_keep_up(struct node *node, struct error *error);

void upkeep_turn(struct node *node);

/* When it next has work, by the steady clock; or NEVER. */
int64_t upkeep_due_ms(const struct node *node);

#endif
