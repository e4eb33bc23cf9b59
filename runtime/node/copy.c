#include "runtime/node/copy.h"

#include "runtime/log/records.h"
#include "runtime/node/journal.h"

enum {
    MOST_BEHIND = 256 << 20 /* bytes of records, beyond what the live data takes */
};

struct copy {
    struct list link;
    struct node *node;
    struct walker walker;
    struct buffer logged;
    size_t taken; /* from its front, by the latest call */
    bool overrun, ends_with_walk;
};

struct copy *copy_begin(struct node *node)
{
    struct copy *copy = memory_zalloc(NULL, sizeof *copy);

    if (!copy)
        return NULL;
    copy->node = node;
    walker_begin(&copy->walker, node);
    list_append(&node->copies, &copy->link);
    journal_tune(node);
    return copy;
}

void copy_end_with_walk(struct copy *copy)
{
    copy->ends_with_walk = true;
}

void copy_free(struct copy *copy)
{
    list_remove(&copy->link);
    journal_tune(copy->node);
    walker_free(&copy->walker);
    buffer_free(&copy->logged);
    memory_free(NULL, copy);
}

void copies_add(struct node *node, struct slice record)
{
    LIST_EACH (link, &node->copies) {
        struct copy *copy = CONTAINER_OF(link, struct copy, link);
        if (copy->ends_with_walk && copy->walker.phase == WALKER_DONE)
            continue;
        copy->overrun |= copy->logged.size > MOST_BEHIND + snapshot_live_bytes(node);
        if (copy->overrun)
            buffer_free(&copy->logged);
        else
            records_add(&copy->logged, record);
    }
}

int copy_next(struct copy *copy, struct slice *record, struct error *error)
{
    if (copy->overrun)
        return error_set(error, MUSTER_ELIMIT, "the node changes faster than its copy is taken");
    if (copy->logged.failed)
        return error_no_memory(error);
    if (copy->walker.phase == WALKER_DONE) {
        buffer_consume(&copy->logged, copy->taken);
        copy->taken = records_peek(buffer_slice(&copy->logged), record);
        return MUSTER_OK;
    }
    if (!walker_next(&copy->walker, copy->node))
        return error_no_memory(error);
    *record = buffer_slice(&copy->walker.record);
    return copy->walker.effects ? MUSTER_OK : MUSTER_EPENDING;
}
