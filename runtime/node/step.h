/* The node's one transaction, from the point where it has been prepared. */
#ifndef NODE_STEP_H
#define NODE_STEP_H

#include "runtime/node/state.h"

/* A node is silent while it applies a step, and a cluster soon takes a silent one for dead. */
#define STEP_MAX_IN_CLUSTER 1000000

/* Refuses a step that would pass that with `more` tuples. */
int step_check_size(const struct node *node, size_t more, struct error *error);

/* Whether memory allows for what has been staged so far. */
int step_check_memory(const struct node *node, struct error *error);

/* Makes sure of disk space for the step, as journal_reserve does. */
int step_reserve(struct node *node, struct error *error);

/* Commits if `status` is MUSTER_OK, and otherwise aborts. Returns `status`. */
int step_end(struct node *node, int status);

#endif
