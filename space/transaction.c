#include "space/transaction.h"

#include <assert.h>

#include "space/alarm.h"
#include "space/lease.h"

static struct entry **entries_of(const struct transaction *step)
{
    return (struct entry **)step->entries.data;
}

struct entry *transaction_latest(const struct transaction *step)
{
    return entries_of(step)[step->finished + step->written - 1];
}

int transaction_remove(struct transaction *step, struct entry *entry, struct error *error)
{
    assert(step->written == 0);
    if (entry->finishing)
        return error_set(error, MUSTER_EINVAL, "the same lease is given twice");
    buffer_append(&step->entries, &entry, sizeof entry);
    if (step->entries.failed)
        return error_no_memory(error);
    entry->finishing = true;
    entry->space->finishing++;
    step->finished++;
    if (!entry->transient) {
        step->effects++;
        step->bytes += entry->space->name.size;
    }
    return MUSTER_OK;
}

int transaction_finish(struct transaction *step, uint64_t token, struct error *error)
{
    struct entry *entry;
    int status = lease_require(step->all, token, &entry, error);

    return status ? status : transaction_remove(step, entry, error);
}

static int check_write(const struct write *write, struct error *error)
{
    if (write->priority < 0 || write->priority > MUSTER_MAX_PRIORITY)
        return error_set(error, MUSTER_EINVAL, "a priority runs from 0 to %d", MUSTER_MAX_PRIORITY);
    if (MIN(write->ttl_ms, write->delay_ms) < 0 ||
        MAX(write->ttl_ms, write->delay_ms) > MUSTER_MAX_DURATION_MS)
        return error_set(error, MUSTER_EINVAL, "a lifetime or a delay runs from 0 to 100 years");
    if (write->ttl_ms && write->ttl_ms <= write->delay_ms)
        return error_set(error, MUSTER_EINVAL,
                         "the tuple would expire before its delay ends: both run from the write");
    if (write->key.size > MUSTER_MAX_KEY_BYTES)
        return error_set(error, MUSTER_EINVAL, "a unique key takes at most %d bytes",
                         MUSTER_MAX_KEY_BYTES);
    if (write->key.size && write->transient) /* a durable write would be skipped for its sake */
        return error_set(error, MUSTER_EINVAL, "a transient tuple cannot have a unique key");
    return tuple_check(write->tuple, error);
}

/* Whether the latest effect so far adds the same parcel, whose bytes then need no second copy. */
static bool repeats_parcel(const struct transaction *step, const struct parcel *parcel)
{
    return parcel && parcel == step->parcel;
}

static int stage(struct transaction *step, struct space *space, const struct draft *draft,
                 struct error *error)
{
    struct entry *entry = NULL;

    if (!buffer_reserve(&step->entries, sizeof entry) || !(entry = space_stage(space, draft)))
        return error_no_memory(error);
    buffer_append(&step->entries, &entry, sizeof entry);
    step->written++;
    step->passing += entry_only_passes(entry);
    step->transient += entry->transient;
    if (entry->transient)
        return MUSTER_OK;
    step->effects++;
    step->bytes += (repeats_parcel(step, draft->parcel) ? 0 : entry->size) + draft->key.size +
                   draft->note.size + draft->standing.reason.size + space->name.size;
    step->parcel = draft->parcel;
    return MUSTER_OK;
}

int transaction_draft(const struct transaction *step, const struct write *write,
                      struct draft *draft, struct error *error)
{
    int64_t now_ms = step->all->now.wall_ms;
    int status = check_write(write, error);

    if (status)
        return status;
    *draft = (struct draft){
        .tuple = write->tuple,
        .priority = (int)write->priority,
        .expires_ms = write->ttl_ms ? now_ms + write->ttl_ms : 0,
        .key = write->key,
        .transient = write->transient,
    };
    if (write->delay_ms)
        draft->standing = (struct standing){ENTRY_DELAYED, .ready_ms = now_ms + write->delay_ms};
    return MUSTER_OK;
}

int transaction_add(struct transaction *step, struct space *space, struct draft draft,
                    struct error *error)
{
    if (draft.key.size && space_has_key(space, draft.key)) {
        step->skipped++;
        return MUSTER_OK;
    }
    if (step->all->next_id > RANK_ID_MASK)
        return error_set(error, MUSTER_ELIMIT, "the store has used up its tuples' ids");
    draft.id = step->all->next_id;
    return stage(step, space, &draft, error);
}

int transaction_write(struct transaction *step, const struct write *write, struct error *error)
{
    struct space *space;
    struct draft draft;
    int status = transaction_draft(step, write, &draft, error);

    if (status || (status = space_open(step->all, write->space, &space, error)))
        return status;
    status = space_is_overdue(space) ? MUSTER_EPENDING : transaction_add(step, space, draft, error);
    space_release(space);
    return status;
}

int transaction_restore(struct transaction *step, const struct entry *taken, struct error *error)
{
    struct draft draft = entry_draft(taken);
    bool expired = taken->state != ENTRY_DEAD && draft.expires_ms &&
                   draft.expires_ms <= step->all->now.wall_ms;

    return expired ? MUSTER_OK : stage(step, taken->space, &draft, error);
}

static void reset(struct transaction *step)
{
    buffer_truncate(&step->entries, step->entries.size);
    buffer_consume(&step->entries, step->entries.size);
    *step = (struct transaction){step->all, .entries = step->entries};
}

static struct entry *unmark(struct entry *entry)
{
    entry->finishing = false;
    entry->space->finishing--;
    return entry;
}

void transaction_commit(struct transaction *step)
{
    for (size_t i = 0; i < step->finished; i++)
        space_remove(unmark(entries_of(step)[i]), MUSTER_EVENT_TAKE);
    for (size_t i = 0; i < step->written; i++)
        space_publish(entries_of(step)[step->finished + i]);
    reset(step);
}

void transaction_abort(struct transaction *step)
{
    for (size_t i = 0; i < step->finished; i++)
        unmark(entries_of(step)[i]);
    for (size_t i = 0; i < step->written; i++)
        space_unstage(entries_of(step)[step->finished + i]);
    reset(step);
}
