#include "runtime/node/copy.h"

#include "runtime/log/records.h"
#include "runtime/node/journal.h"

struct copy {
    struct list link;
    struct node *node;
    struct walker walker;
    struct buffer logged;
    size_t taken; /* from its front, by the latest call */
    int status;   /* of keeping what is logged */
    bool ends_with_walk;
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

/* The bytes of records that it may keep, beyond what the live data takes. */
static size_t most_behind(const struct copy *copy)
{
    return copy->node->options.max_buffers / 4;
}

static int keep(struct copy *copy, struct slice record)
{
    if (copy->logged.size + record.size > most_behind(copy) + snapshot_live_bytes(copy->node))
        return MUSTER_ELIMIT;
    records_add(&copy->logged, record);
    return copy->logged.failed ? MUSTER_ENOMEM : MUSTER_OK;
}

void copies_add(struct node *node, struct slice record)
{
    LIST_EACH (link, &node->copies) {
        struct copy *copy = CONTAINER_OF(link, struct copy, link);
        if (copy->ends_with_walk && copy->walker.phase == WALKER_DONE)
            continue;
        if (!copy->status)
            copy->status = keep(copy, record);
        if (copy->status)
            buffer_free(&copy->logged);
    }
}

int copy_next(struct copy *copy, struct slice *record, struct error *error)
{
    if (copy->status == MUSTER_ELIMIT)
        return error_set(error, MUSTER_ELIMIT,
                         "the backup was read too slowly: the changes made meanwhile have passed "
                         "the limit of %zu MiB more than the node's data",
                         most_behind(copy) >> 20);
    if (copy->status)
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
