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

/* Adds to what all entries take to store; `bytes` may have wrapped around. */
static void account(const struct entry *entry, size_t bytes)
{
    if (!entry->transient)
        entry->space->all->content_bytes += bytes;
}

static size_t own_bytes(const struct entry *entry)
{
    return (entry->shared ? 0 : entry->size) + entry->space->name.size;
}

static size_t detail_bytes(const struct detail *detail)
{
    return DETAIL_BYTES + detail->key_size + detail->note_size + detail->standing.reason.size;
}

/* A parcel takes room in the store while any entry that shares it does. */
static void share(const struct entry *entry, struct parcel *parcel)
{
    parcel->refs++;
    if (!entry->transient && parcel->lasting++ == 0)
        account(entry, parcel->size);
}

static void unshare(const struct entry *entry, struct parcel *parcel)
{
    if (!entry->transient && --parcel->lasting == 0)
        account(entry, -(size_t)parcel->size);
    parcel_release(entry->space->all, parcel);
}

static bool add_detail(struct entry *entry, const struct draft *draft)
{
    struct detail *detail =
        memory_alloc(memory_of(entry), sizeof *detail + draft->key.size + draft->note.size);
    if (!detail)
        return false;
    *detail = (struct detail){
        .entry = entry,
        .expires_ms = draft->expires_ms,
        .key_size = (uint32_t)draft->key.size,
        .note_size = (uint32_t)draft->note.size,
    };
    list_init(&detail->tie);
    slice_copy(detail->text, draft->key);
    slice_copy(detail->text + draft->key.size, draft->note);
    entry->detail = detail;
    account(entry, detail_bytes(detail));
    return true;
}

bool entry_need_detail(struct entry *entry)
{
    static const struct draft plain;
    return entry->detail || add_detail(entry, &plain);
}

struct entry *entry_new(struct space *space, const struct draft *draft)
{
    struct slice pointer = {(const char *)&draft->parcel, sizeof draft->parcel};
    struct slice content = draft->parcel ? pointer : draft->tuple;
    size_t size = MAX(offsetof(struct entry, content) + content.size, sizeof(struct entry));
    struct entry *entry = memory_alloc(space->all->memory, size);
    if (!entry)
        return NULL;
    *entry = (struct entry){
        .id = draft->id,
        .space = space_retain(space),
        .size = draft->parcel ? draft->parcel->size : (uint32_t)draft->tuple.size,
        .refs = 1,
        .priority = (uint8_t)draft->priority,
        .transient = draft->transient || draft->fleeting,
        .fleeting = draft->fleeting,
        .shared = draft->parcel != NULL,
    };
    slice_copy(entry->content, content);
    if (draft->parcel)
        share(entry, draft->parcel);
    account(entry, own_bytes(entry));

    bool plain = !draft->expires_ms && !draft->key.size && !draft->note.size &&
                 !draft->standing.attempts && draft->standing.state == ENTRY_READY;
    if (plain || add_detail(entry, draft))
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

    account(entry, -own_bytes(entry));
    if (entry->detail) {
        account(entry, -detail_bytes(entry->detail));
        memory_free(memory, (char *)entry->detail->standing.reason.data);
        memory_free(memory, entry->detail);
    }
    if (entry->shared)
        unshare(entry, entry_parcel(entry));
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
    char *copy =
        standing->reason.size ? memory_alloc(memory_of(entry), standing->reason.size) : NULL;
    struct slice reason = copy ? slice_copy(copy, standing->reason) : (struct slice){0};
    memory_free(memory_of(entry), (char *)detail->standing.reason.data);
    account(entry, reason.size - detail->standing.reason.size);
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
        .id = entry->id,
        .tuple = entry_bytes(entry),
        .priority = entry->priority,
        .parcel = entry_parcel(entry),
        .transient = entry->transient,
    };

    if (entry->detail) {
        draft.expires_ms = entry->detail->expires_ms;
        draft.key = entry_key(entry);
        draft.note = entry_note(entry);
        draft.standing = entry->detail->standing;
    }
    if (standing_is_tied(&draft.standing))
        draft.standing = (struct standing){.attempts = draft.standing.attempts};
    return draft;
}
