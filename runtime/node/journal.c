#include "runtime/node/journal.h"

#include "runtime/node/copy.h"
#include "runtime/node/record.h"

enum {
    MAX_UNSYNCED = 16 << 20, /* bytes on their way to the disk, past which changes wait */
    LEAST_SPARE = 1 << 20,
    UPKEEP_SPARE = 128 << 10,
};

/* A full disk is freed by a snapshot, so whatever adds to the live data must leave room for one. */
static uint64_t spare_for(const struct node *node, enum purpose purpose, size_t bytes)
{
    uint64_t live = snapshot_live_bytes(node);

    switch (purpose) {
    case PURPOSE_GROW:
        return LEAST_SPARE + bytes + live + live / 4;
    case PURPOSE_FINISH:
        return LEAST_SPARE / 2 + bytes + live + live / 8;
    case PURPOSE_DRAIN:
        return UPKEEP_SPARE;
    default:
        return 0;
    }
}

void journal_tune(struct node *node)
{
    bool wanted = node->serving && (node->log || !list_empty(&node->copies));
    node->spaces.hooks.on_effect = wanted ? journal_effect : NULL;
}

uint64_t journal_ticket(struct node *node)
{
    if (node->replica)
        return node->serving ? replica_ticket(node->replica) : 0;
    return node->log ? log_appended(node->log) : 0;
}

uint64_t journal_passed(const struct node *node)
{
    return node->replica ? replica_passed(node->replica) : node->log ? log_durable(node->log) : 0;
}

uint64_t journal_spare_bytes(void *node)
{
    return spare_for(node, PURPOSE_GROW, 0);
}

/* A leader need not wait for its own disk if that is only slow, and may make way if it is full. */
static int reserve(struct node *node, size_t record, uint64_t spare)
{
    struct replica *replica = node->replica;

    if (!replica)
        return log_backlog(node->log) > MAX_UNSYNCED ? MUSTER_EPENDING
                                                     : log_reserve(node->log, record, spare);
    if (replica_backlog(replica) > MAX_UNSYNCED || replica_is_handing_over(replica))
        return MUSTER_EPENDING;
    int status = log_reserve(node->log, record, spare);
    if (status == MUSTER_EPENDING && log_has_plenty(node->log, record, spare))
        return MUSTER_OK;
    if (status == MUSTER_EFULL &&
        replica_hand_over(replica, record + spare_for(node, PURPOSE_GROW, record)))
        return MUSTER_EPENDING;
    return status;
}

static int check_followers(struct node *node, struct error *error)
{
    int status = replica_check_room(node->replica, &node->shortage);

    if (!status)
        return MUSTER_OK;
    return error_set(error, MUSTER_EFULL,
                     "%s, and there is no majority without that node, so nothing was changed%s",
                     node->shortage.text,
                     status == MUSTER_EFULL ? "; free some space, or take some tuples" : "");
}

static int refuse(struct node *node, enum purpose purpose, struct error *error)
{
    if (log_lacks_descriptors(node->log))
        error_format(error, MUSTER_EFULL,
                     "the node cannot extend its log because too many files are open, so nothing "
                     "was changed");
    else
        error_format(error, MUSTER_EFULL, "the node's disk is full, so nothing was changed; %s",
                     purpose < PURPOSE_DRAIN ? "free some space, or take some tuples"
                                             : "free some space");
    return error_set(&node->shortage, MUSTER_EFULL, "%s", log_shortage(node->log));
}

int journal_reserve(struct node *node, enum purpose purpose, size_t bytes, struct error *error)
{
    if (!node->log)
        return MUSTER_OK;
    size_t record = bytes + RECORD_TUPLE_BYTES;
    if (record > LOG_MAX_RECORD_BYTES)
        return error_set(error, MUSTER_ELIMIT,
                         "one step changes too many tuples for the limit of %u MiB on a record of "
                         "the log, so nothing was changed; split it up",
                         LOG_MAX_RECORD_BYTES >> 20);
    if (node->replica && purpose == PURPOSE_GROW && check_followers(node, error))
        return MUSTER_EFULL;
    int status = reserve(node, record, spare_for(node, purpose, record));
    if (status == MUSTER_OK)
        return MUSTER_OK;
    if (status != MUSTER_EFULL) { /* a log that has failed stops the node, which answers nobody */
        node->unmet = (struct disk_need){true, purpose, bytes};
        return MUSTER_EPENDING;
    }
    return refuse(node, purpose, error);
}

bool journal_still_lacks(struct node *node, struct disk_need need)
{
    struct error error;
    return need.pending &&
           journal_reserve(node, need.purpose, need.bytes, &error) == MUSTER_EPENDING;
}

size_t journal_bytes(const struct entry *entry)
{
    return RECORD_TUPLE_BYTES + 2 * entry->space->name.size;
}

size_t journal_step_bytes(const struct transaction *step)
{
    return step->bytes + step->effects * RECORD_TUPLE_BYTES;
}

/* The record, ready for one more effect. */
static struct buffer *next_effect(struct node *node)
{
    node->record_parcel = 0;
    if (node->record_effects++ == 0)
        record_begin(&node->record);
    return &node->record;
}

/* Entries that share a parcel are added one after another, and only the first needs its bytes. */
static void journal_added(struct node *node, const struct entry *entry)
{
    uint64_t parcel = entry->shared ? entry_parcel(entry)->id : 0;
    bool repeated = parcel && node->record_effects > 0 && parcel == node->record_parcel;

    record_added(next_effect(node), entry, repeated);
    node->record_parcel = parcel;
}

void journal_effect(void *node, enum effect effect, const struct entry *entry)
{
    if (effect == EFFECT_ADDED)
        journal_added(node, entry);
    else if (effect == EFFECT_CHANGED)
        record_changed(next_effect(node), entry);
    else
        record_removed(next_effect(node), entry);
}

void journal_opened(struct node *node, struct session *session)
{
    if ((session->logged = node->log))
        record_opened(next_effect(node), session);
}

void journal_closed(struct node *node, const struct session *session)
{
    if (session->logged)
        record_closed(next_effect(node), session);
}

void journal_answered(struct node *node, struct session *session, const struct answer *answer)
{
    if (!answer->transient && (session->logged = node->log))
        record_answered(next_effect(node), session, answer, 0);
}

void journal_confirmed(struct node *node, const struct session *session, uint64_t first,
                       uint64_t last)
{
    if (session->logged)
        record_confirmed(next_effect(node), session, first, last);
}

static void append(struct node *node, struct slice record)
{
    if (node->replica)
        replica_append(node->replica, record);
    else if (node->log)
        log_append(node->log, record);
    copies_add(node, record);
}

void journal_commit(struct node *node)
{
    if (node->record_effects == 0)
        return;
    record_end(&node->record, node->record_effects);
    node->record_effects = 0;
    /* Memory is now ahead of the log for good, so nothing more may be logged or answered. */
    if (node->record.failed)
        error_format(&node->failure, MUSTER_ENOMEM, "out of memory for a record of the log");
    if (!node->failure.status)
        append(node, buffer_slice(&node->record));
    buffer_consume(&node->record, node->record.size);
}
