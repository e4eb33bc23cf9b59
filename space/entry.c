#include "space/entry.h"

#include <assert.h>

#include "space/space.h"

enum {
    DETAIL_BYTES = 32 /* about what a detail's numbers take to store */
};

static struct memory *memory_of(const struct entry *entry)
{
    return entry->space->all->memory;
}

static size_t content_bytes(const struct entry *entry)
{
    const struct detail *detail = entry->detail;
    size_t more = detail ? DETAIL_BYTES + detail->key_size + detail->standing.reason.size : 0;
    return entry->size + entry->space->name.size + more;
}

static bool add_detail(struct entry *entry, int64_t expires_ms, struct slice key)
{
    struct detail *detail = memory_alloc(memory_of(entry), sizeof *detail + key.size);
    if (!detail)
        return false;
    *detail = (struct detail){.entry = entry, .expires_ms = expires_ms, .key_size = key.size};
    list_init(&detail->tie);
    slice_copy(detail->key, key);
    entry->detail = detail;
    entry->space->all->content_bytes += DETAIL_BYTES + key.size;
    return true;
}

bool entry_need_detail(struct entry *entry)
{
    return entry->detail || add_detail(entry, 0, (struct slice){0});
}

struct entry *entry_new(struct space *space, const struct draft *draft)
{
    size_t size = MAX(offsetof(struct entry, bytes) + draft->tuple.size, sizeof(struct entry));
    struct entry *entry = memory_alloc(space->all->memory, size);
    if (!entry)
        return NULL;
    *entry = (struct entry){
        .id = draft->id,
        .space = space_retain(space),
        .size = (uint32_t)draft->tuple.size,
        .refs = 1,
        .priority = (uint8_t)draft->priority,
    };
    slice_copy(entry->bytes, draft->tuple);
    space->all->content_bytes += content_bytes(entry);

    bool plain = !draft->expires_ms && !draft->key.size && !draft->standing.attempts &&
                 draft->standing.state == ENTRY_READY;
    if (plain || add_detail(entry, draft->expires_ms, draft->key))
        return entry;
    entry_release(entry);
    return NULL;
}

void entry_release(struct entry *entry)
{
    if (--entry->refs > 0)
        return;
    struct space *space = entry->space;
    struct memory *memory = memory_of(entry);

    space->all->content_bytes -= content_bytes(entry);
    if (entry->detail) {
        memory_free(memory, (char *)entry->detail->standing.reason.data);
        memory_free(memory, entry->detail);
    }
    memory_free(memory, entry);
    space_release(space);
}

void entry_set_standing(struct entry *entry, const struct standing *standing)
{
    struct detail *detail = entry->detail;

    entry->state = (uint8_t)standing->state;
    if (!detail) {
        assert(standing->state == ENTRY_READY && standing->attempts == 0);
        return;
    }
    /* Without memory for its reason a tuple is still parked. */
    char *copy = standing->reason.size ? memory_alloc(memory_of(entry), standing->reason.size) : 0;
    struct slice reason = copy ? slice_copy(copy, standing->reason) : (struct slice){0};
    memory_free(memory_of(entry), (char *)detail->standing.reason.data);
    entry->space->all->content_bytes += reason.size - detail->standing.reason.size;
    detail->standing = *standing;
    detail->standing.reason = reason;
}

struct standing entry_standing(const struct entry *entry)
{
    return entry->detail ? entry->detail->standing : (struct standing){0};
}

struct draft entry_draft(const struct entry *entry)
{
    struct draft draft = {
        .id = entry->id, .tuple = entry_bytes(entry), .priority = entry->priority};

    if (entry->detail) {
        draft.expires_ms = entry->detail->expires_ms;
        draft.key = entry_key(entry);
        draft.standing = entry->detail->standing;
    }
    if (standing_is_tied(&draft.standing))
        draft.standing = (struct standing){.attempts = draft.standing.attempts};
    return draft;
}
