/* The life of a named space: made on first use, and freed some time after its last. */
#include <assert.h>

#include "base/equal.h"
#include "base/random.h"
#include "space/index.h"
#include "space/litter.h"
#include "space/query.h"
#include "space/sieve.h"

enum {
    UNUSED_KEPT = 64,
    LEAST_VIEW = 16,
};

void spaces_init(struct spaces *all, struct memory *memory, uint64_t seed)
{
    *all = (struct spaces){
        .max_memory = SIZE_MAX,
        .roomy_memory = SIZE_MAX,
        .least_view = LEAST_VIEW,
        .memory = memory,
        .random = seed,
        .next_id = 1,
        .by_name.memory = memory,
        .by_serial.memory = memory,
        .leases.memory = memory,
        .parcels.memory = memory,
    };
    all->seed = random_next(&all->random);
    list_init(&all->unused);
    list_init(&all->parked);
    list_init(&all->overdue);
    list_init(&all->emptying);
    list_init(&all->litter);
    list_init(&all->stirred);
    list_init(&all->lagging);
    list_init(&all->idle_queries);
}

static void space_free(struct space *space)
{
    struct spaces *all = space->all;

    assert(space->entries.count == 0 && space->queries.count == 0);
    if (all->latest == space)
        all->latest = NULL;
    indexes_clear(space);
    sorted_clear(&space->entries, NULL, NULL);
    table_clear(&space->keys, NULL, NULL);
    table_clear(&space->queries, NULL, NULL);
    sieve_free(space->sieve);
    if (sorted_remove(&all->by_serial, space->serial))
        table_remove(&all->by_name, hash_bytes(space->name, all->seed), space);
    memory_free(all->memory, space);
}

static struct space *space_new(struct spaces *all, struct slice name)
{
    struct space *space = memory_alloc(all->memory, sizeof *space + name.size);
    if (!space)
        return NULL;
    *space = (struct space){
        .all = all,
        .name = slice_copy((char *)(space + 1), name),
        .serial = ++all->next_serial,
        .entries.memory = all->memory,
        .keys.memory = all->memory,
        .queries.memory = all->memory,
    };
    list_init(&space->unused);
    list_init(&space->overdue);
    list_init(&space->emptying);
    list_init(&space->indexes);

    uint64_t hash = hash_bytes(name, all->seed);
    if (table_add(&all->by_name, hash, space)) {
        if (sorted_add(&all->by_serial, space->serial, space))
            return space;
        table_remove(&all->by_name, hash, space);
    }
    space_free(space);
    return NULL;
}

struct space *spaces_find(const struct spaces *all, struct slice name)
{
    struct probe probe;
    struct space *found = table_first(&all->by_name, hash_bytes(name, all->seed), &probe);

    while (found && !slice_equal(found->name, name))
        found = table_next(&probe);
    return found;
}

static struct space *find_or_make(struct spaces *all, struct slice name)
{
    struct space *found = spaces_find(all, name);
    return found ? found : space_new(all, name);
}

int space_open(struct spaces *all, struct slice name, struct space **space, struct error *error)
{
    if (name.size == 0 ||
        name.size > (name.data[0] == '$' ? SPACE_MAX_NAME_BYTES : MUSTER_MAX_NAME_BYTES))
        return error_set(error, MUSTER_EINVAL, "the name of a space takes 1 to %d bytes",
                         MUSTER_MAX_NAME_BYTES);
    if (!all->latest || !slice_equal(all->latest->name, name))
        all->latest = find_or_make(all, name);
    if (!all->latest)
        return error_no_memory(error);
    if (!list_empty(&all->latest->emptying))
        return MUSTER_EPENDING;
    if (!list_empty(&all->latest->unused)) {
        list_remove(&all->latest->unused);
        all->unused_count--;
    }
    *space = space_retain(all->latest);
    return MUSTER_OK;
}

static void trim_unused(struct spaces *all, size_t kept)
{
    for (; all->unused_count > kept; all->unused_count--)
        space_free(CONTAINER_OF(list_shift(&all->unused), struct space, unused));
}

void space_release(struct space *space)
{
    struct spaces *all = space->all;

    if (--space->refs > 0)
        return;
    list_append(&all->unused, &space->unused);
    all->unused_count++;
    trim_unused(all, UNUSED_KEPT);
}

struct entry *spaces_walk(const struct spaces *all, struct walk *walk, uint64_t end_id)
{
    for (struct space *space; (space = sorted_seek(&all->by_serial, walk->serial));) {
        struct entry *entry =
            sorted_seek(&space->entries, space->serial == walk->serial ? walk->id : 0);
        if (entry && entry->id < end_id) {
            *walk = (struct walk){space->serial, entry->id + 1};
            return entry;
        }
        *walk = (struct walk){space->serial + 1, 0};
    }
    return NULL;
}

static void release_entry(void *entry, void *unused)
{
    (void)unused;
    entry_release(entry);
}

void spaces_free(struct spaces *all)
{
    queries_drop_idle(all);
    for (struct list *link; (link = list_shift(&all->emptying));)
        space_release(CONTAINER_OF(link, struct space, emptying));
    uint64_t serial = 0;
    for (struct space *space; (space = sorted_seek(&all->by_serial, serial));) {
        serial = space->serial + 1;
        if (space->refs == 0)
            continue;
        sorted_clear(&space_retain(space)->entries, release_entry, NULL);
        space_release(space);
    }
    trim_unused(all, 0);
    assert(all->by_serial.count == 0);
    all->budget = INT64_MAX;
    litter_sweep(all);
    table_clear(&all->by_name, NULL, NULL);
    table_clear(&all->leases, NULL, NULL);
}
