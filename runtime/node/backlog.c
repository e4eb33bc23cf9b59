#include "runtime/node/backlog.h"

#include "pubsub/dead_letter.h"
#include "runtime/node/journal.h"
#include "runtime/node/step.h"
#include "space/alarm.h"
#include "space/lease.h"

enum {
    LARGE_RECORD_BYTES = 1 << 20
};

static const char outdated[] = "its subscription was given another topic or filter";

/* The id of the first entry that is newer than the request. */
static uint64_t first_newer(struct request *request)
{
    struct backlog_progress *progress = &request->connection->progress;

    if (progress->end_id == 0)
        progress->end_id = request->node->spaces.next_id;
    return progress->end_id;
}

/* A slice's effects share a record, until that is large. */
static int afford_effect(struct request *request, const struct entry *entry)
{
    struct node *node = request->node;

    if (node->record.size > LARGE_RECORD_BYTES)
        journal_commit(node);
    size_t bytes = node->record.size + journal_bytes(entry) + sizeof outdated;

    return entry->transient ? MUSTER_OK
                            : journal_reserve(node, PURPOSE_DRAIN, bytes, request->error);
}

static int discard(struct request *request, struct entry *entry)
{
    int status = afford_effect(request, entry);

    if (status)
        return status;
    space_remove(entry, MUSTER_EVENT_TAKE);
    request->connection->progress.count++;
    return MUSTER_OK;
}

static int purge(struct request *request, struct entry *entry)
{
    return entry->state == ENTRY_HELD ? MUSTER_OK : discard(request, entry);
}

static int park(struct request *request, struct entry *entry)
{
    if (entry->state == ENTRY_DEAD)
        return MUSTER_OK;
    int status = afford_effect(request, entry);
    if (status)
        return status;
    if (!lease_park(entry, slice_of(outdated)))
        return error_no_memory(request->error);
    request->connection->progress.count++;
    return MUSTER_OK;
}

static size_t count_living(const struct space *queue)
{
    return queue->entries.count - queue->counts[ENTRY_DEAD];
}

/* A slice goes further by what has come since the last one, or senders could outrun it for ever. */
static int sweep(struct request *request, struct space *queue, uint64_t end_id,
                 int (*treat)(struct request *request, struct entry *entry))
{
    struct backlog_progress *progress = &request->connection->progress;
    size_t arrived =
        progress->living ? MAX(count_living(queue), progress->living) - progress->living : 0;
    struct entry *entry;

    while ((entry = sorted_seek(&queue->entries, progress->next_id)) && entry->id < end_id) {
        if (arrived > 0) {
            arrived--;
        } else if (!spaces_spend(queue->all, 0)) {
            progress->living = count_living(queue);
            return MUSTER_EPENDING;
        }
        uint64_t id = entry->id;
        int status = treat(request, entry);
        if (status)
            return status;
        progress->next_id = id + 1;
    }
    journal_commit(request->node); /* the step that follows reserves disk only for itself */
    return MUSTER_OK;
}

int backlog_purge(struct request *request, struct space *queue)
{
    return sweep(request, queue, first_newer(request), purge);
}

int backlog_discard(struct request *request, struct space *queue)
{
    return sweep(request, queue, UINT64_MAX, discard);
}

int backlog_park(struct request *request, struct space *queue)
{
    return space_is_overdue(queue) ? MUSTER_EPENDING : sweep(request, queue, UINT64_MAX, park);
}

int backlog_send_back(struct request *request, struct search *search)
{
    struct node *node = request->node;
    struct page first = {ENTRY_READY, 0, first_newer(request), 1, SIZE_MAX};
    struct entry *entry;
    size_t count;
    int status;

    while (!(status = search_find(search, &first, &entry, &count, request->error)) && count) {
        if (!spaces_spend(&node->spaces, entry->size))
            return MUSTER_EPENDING;
        if (!(status = dead_letter_send_back(entry, request->error)) && node->step.effects)
            status = step_reserve(node, request->error);
        if (step_end(node, status))
            return status;
        node_settle(node);
        request->connection->progress.count++;
    }
    return status;
}

int backlog_own_up(struct request *request, int status)
{
    uint64_t count = request->connection->progress.count;

    if (status == MUSTER_OK || status == MUSTER_EPENDING || count == 0)
        return status;
    struct error cause = *request->error;
    return error_set(request->error, status, "stopped after %llu message%s: %s",
                     (unsigned long long)count, count == 1 ? "" : "s", cause.text);
}
