#include "space/space.h"

#include "base/equal.h"
#include "space/alarm.h"
#include "space/index.h"
#include "space/query.h"

static uint64_t key_hash(const struct space *space, struct slice key)
{
    return hash_bytes(key, space->all->seed);
}

bool space_has_key(const struct space *space, struct slice key)
{
    struct probe probe;
    const struct entry *entry = table_first(&space->keys, key_hash(space, key), &probe);

    while (entry && (entry->finishing || !slice_equal(entry_key(entry), key)))
        entry = table_next(&probe);
    return entry != NULL;
}

/* A held tuple outlasts its lifetime until it is released, and a dead one until it is retried. */
static void start_timer(struct space *space, struct detail *detail)
{
    struct spaces *all = space->all;
    const struct standing *standing = &detail->standing;
    int64_t expires_ms = detail->expires_ms ? detail->expires_ms : NEVER;

    if (standing->state == ENTRY_READY)
        alarm_set(space, &detail->timer, expires_ms);
    else if (standing->state == ENTRY_DELAYED)
        alarm_set(space, &detail->timer, MIN(standing->ready_ms, expires_ms));
    else if (standing->state == ENTRY_HELD && !standing_is_tied(standing))
        timer_set(&all->lease_ends, &detail->timer, all->now.steady_ms + standing->terms.term_ms);
}

static void enter_standing(struct entry *entry)
{
    struct spaces *all = entry->space->all;

    all->counts[entry->state]++;
    all->transient_count += entry->transient;
    entry->space->counts[entry->state]++;
    if (!entry->detail)
        return;
    start_timer(entry->space, entry->detail);
    if (entry->state == ENTRY_DEAD)
        list_append(&all->parked, &entry->detail->tie);
}

static void leave_standing(struct entry *entry)
{
    struct spaces *all = entry->space->all;
    struct detail *detail = entry->detail;

    all->counts[entry->state]--;
    all->transient_count -= entry->transient;
    entry->space->counts[entry->state]--;
    if (!detail)
        return;
    if (entry->state == ENTRY_HELD) {
        table_remove(&all->leases, detail->standing.token, entry);
        timer_set(&all->lease_ends, &detail->timer, NEVER);
    } else {
        alarm_set(entry->space, &detail->timer, NEVER);
    }
    list_remove(&detail->tie);
}

static bool claim_token(struct entry *entry, const struct standing *standing)
{
    return standing->state != ENTRY_HELD ||
           table_add(&entry->space->all->leases, standing->token, entry);
}

static void report(enum effect effect, const struct entry *entry)
{
    const struct space_hooks *hooks = &entry->space->all->hooks;
    if (hooks->on_effect && !entry->transient)
        hooks->on_effect(hooks->arg, effect, entry);
}

static void move(struct entry *entry, uint64_t from, uint64_t to, const muster_event_kind *event)
{
    entry->space->wear++;
    indexes_move(entry->space, entry, from, to);
    queries_move(entry->space, entry, from, to, event);
}

static bool link_entry(struct space *space, struct entry *entry)
{
    struct slice key = entry_key(entry);

    if (!sorted_add(&space->entries, entry->id, entry))
        return false;
    if (key.size && !table_add(&space->keys, key_hash(space, key), entry)) {
        sorted_remove(&space->entries, entry->id);
        return false;
    }
    space->bytes += entry->size;
    return true;
}

static void unlink_entry(struct space *space, const struct entry *entry)
{
    struct slice key = entry_key(entry);

    sorted_remove(&space->entries, entry->id);
    if (key.size)
        table_remove(&space->keys, key_hash(space, key), entry);
    space->bytes -= entry->size;
}

void space_unstage(struct entry *entry)
{
    if (!entry_only_passes(entry))
        unlink_entry(entry->space, entry);
    entry_release(entry);
}

struct entry *space_stage(struct space *space, const struct draft *draft)
{
    struct entry *entry = entry_new(space, draft);
    if (!entry)
        return NULL;
    entry_set_standing(entry, &draft->standing);
    if (!entry_only_passes(entry) && !link_entry(space, entry)) {
        entry_release(entry);
        return NULL;
    }
    space->all->next_id = MAX(space->all->next_id, draft->id + 1);
    return entry;
}

void space_publish(struct entry *entry)
{
    static const muster_event_kind written = MUSTER_EVENT_WRITE;

    if (entry_only_passes(entry)) {
        queries_announce(entry);
        entry_release(entry);
        return;
    }
    enter_standing(entry);
    report(EFFECT_ADDED, entry);
    move(entry, 0, entry_rank(entry), entry->state == ENTRY_READY ? &written : NULL);
}

bool space_add(struct space *space, const struct draft *draft)
{
    struct entry *entry =
        draft->id < space->all->next_id ? sorted_get(&space->entries, draft->id) : NULL;

    if (entry)
        space_remove(entry, MUSTER_EVENT_TAKE);
    if (!(entry = space_stage(space, draft)))
        return false;
    if (!claim_token(entry, &draft->standing)) {
        space_unstage(entry);
        return false;
    }
    space_publish(entry);
    return true;
}

bool space_change(struct entry *entry, const struct standing *standing)
{
    static const muster_event_kind written = MUSTER_EVENT_WRITE;

    if (!entry_need_detail(entry) || !claim_token(entry, standing))
        return false;
    const struct standing *old = &entry->detail->standing;
    bool debut =
        old->state == ENTRY_DELAYED && old->attempts == 0 && standing->state == ENTRY_READY;
    bool undone = standing->state == ENTRY_READY && standing->attempts == old->attempts;
    bool tied = standing_is_tied(standing) || (standing_is_tied(old) && undone);
    uint64_t from = entry_rank(entry);

    leave_standing(entry);
    entry_set_standing(entry, standing);
    enter_standing(entry);
    if (!tied)
        report(EFFECT_CHANGED, entry);
    move(entry, from, entry_rank(entry), debut ? &written : NULL);
    return true;
}

void space_remove(struct entry *entry, muster_event_kind why)
{
    leave_standing(entry);
    report(EFFECT_REMOVED, entry);
    move(entry, entry_rank(entry), 0, &why);
    space_unstage(entry);
}
