#include "runtime/node/step.h"

#include "runtime/node/journal.h"

/*
 * Results may go past the limit, up to the indexes' own, so that workers can drain a full node.
 * A step that stores nothing still leaves an answer, which its client may never confirm.
 */
static bool fits(const struct node *node)
{
    size_t stored = node->step.written - node->step.passing;
    size_t reserve = (spaces_population(&node->spaces) + stored) * SPACE_RESERVE_BYTES;

    if (node->step.finished)
        return stored == 0 || node->memory.used <= node->spaces.max_memory;
    return node->memory.used + (stored ? reserve : 0) <= node->options.max_memory;
}

int step_check_size(const struct node *node, size_t more, struct error *error)
{
    if (!node->options.cluster.nodes ||
        node->step.finished + node->step.written + more <= STEP_MAX_IN_CLUSTER)
        return MUSTER_OK;
    return error_set(error, MUSTER_ELIMIT,
                     "in a cluster one step may write or finish %d tuples and copies of messages, "
                     "so nothing was changed; split it up",
                     STEP_MAX_IN_CLUSTER);
}

int step_check_memory(const struct node *node, struct error *error)
{
    if (fits(node))
        return MUSTER_OK;
    return error_set(error, MUSTER_ELIMIT,
                     "the node has reached its memory limit of %zu bytes, so nothing was written; "
                     "take some tuples, or raise the limit",
                     node->options.max_memory);
}

int step_reserve(struct node *node, struct error *error)
{
    const struct transaction *step = &node->step;
    enum purpose purpose = step->written == step->transient ? PURPOSE_DRAIN
                           : step->finished                 ? PURPOSE_FINISH
                                                            : PURPOSE_GROW;

    return journal_reserve(node, purpose, journal_step_bytes(step), error);
}

int step_end(struct node *node, int status)
{
    const struct transaction *step = &node->step;

    if (status) {
        pubsub_abort(&node->pubsub);
        return status;
    }
    node->mixed |= step->transient > step->passing && step->effects + node->record_effects > 0;
    pubsub_commit(&node->pubsub);
    return MUSTER_OK;
}
