#include "space/index.h"

#include <assert.h>

#include "base/equal.h"
#include "space/litter.h"
#include "space/selector.h"

enum {
    BYTES_PER_ENTRY = 48, /* about the most that an index adds */
    BUILD_BATCH = 16,
    CACHED_BUCKETS = 1 << 15, /* about what the processor keeps at hand */
};

struct index {
    struct list link; /* the least recently used comes first */
    struct space *space;
    struct pattern shape;
    size_t bound,
        bound_positions; /* how many of its terms have values, and of those without names */
    struct table buckets;
    struct shelf *latest; /* the bucket last found, if it was a crowd */
    uint64_t built_to;    /* entries with lower ids are in it */
    uint64_t used_at;     /* the space's wear at the latest lookup */
    struct term terms[];
};

/* The shape that every tuple has. Its index serves when there is no room for a better one. */
static const struct pattern everything = {.rest = true};

/* A bucket of several entries. Its key is followed by the bytes that the key points to. */
struct crowd {
    struct shelf shelf;
    muster_value key[];
};

/*
 * Most buckets of a keyed index have one entry, so the table points straight at it. A pointer to a
 * crowd is told apart by being odd.
 */
static struct bucket bucket_of(void *item)
{
    if ((uintptr_t)item & 1)
        return (struct bucket){.many = (struct shelf *)((char *)item - 1)};
    return (struct bucket){.one = item};
}

static void *item_of(struct shelf *shelf)
{
    return (char *)shelf + 1;
}

static void free_bucket(void *item, void *spaces)
{
    struct spaces *all = spaces;
    struct shelf *shelf = bucket_of(item).many;
    if (shelf) {
        litter_shelf(all, shelf);
        memory_free(all->memory, CONTAINER_OF(shelf, struct crowd, shelf));
    }
}

static uint64_t hash_key(const struct index *index, const muster_value *key)
{
    uint64_t hash = index->space->all->seed;
    for (size_t i = 0; i < index->bound; i++)
        hash = value_hash(&key[i], hash);
    return hash;
}

static bool same_key(const struct index *index, const muster_value *a, const muster_value *b)
{
    for (size_t i = 0; i < index->bound; i++)
        if (!value_equal(&a[i], &b[i]))
            return false;
    return true;
}

/* False if the entry does not belong in the index. */
static bool read_key(const struct index *index, const struct entry *entry, muster_value *key)
{
    if (!pattern_fits(&index->shape, entry_tuple(entry), key))
        return false;
    for (size_t i = index->shape.arity, at = index->bound_positions; i < index->shape.count; i++) {
        if (index->terms[i].by_reading)
            key[at] = selector_reading(&key[at]);
        at += !term_is_blank(&index->terms[i]);
    }
    return true;
}

static bool has_key(const struct index *index, struct bucket bucket, const muster_value *key)
{
    muster_value own[MUSTER_MAX_TEMPLATE_FIELDS];

    if (bucket.many)
        return same_key(index, CONTAINER_OF(bucket.many, struct crowd, shelf)->key, key);
    read_key(index, bucket.one, own);
    return same_key(index, own, key);
}

static struct crowd *crowd_new(const struct index *index, const muster_value *key)
{
    size_t size = sizeof(struct crowd) + index->bound * sizeof *key;
    for (size_t i = 0; i < index->bound; i++)
        size += key[i].size;
    struct crowd *crowd = memory_alloc(index->buckets.memory, size);
    if (!crowd)
        return NULL;

    char *bytes = (char *)&crowd->key[index->bound];
    crowd->shelf = (struct shelf){.entries.memory = index->buckets.memory};
    for (size_t i = 0; i < index->bound; bytes += key[i++].size) {
        crowd->key[i] = key[i];
        crowd->key[i].data = slice_copy(bytes, value_bytes(&key[i])).data;
    }
    return crowd;
}

/* A queue uses one crowd again and again, so the latest is tried before any hashing. */
static struct bucket find_bucket(struct index *index, const muster_value *key, struct probe *probe)
{
    if (index->latest && has_key(index, (struct bucket){.many = index->latest}, key))
        return (struct bucket){.many = index->latest};
    uint64_t hash = hash_key(index, key);
    void *item = table_first(&index->buckets, hash, probe);

    while (item && !has_key(index, bucket_of(item), key))
        item = table_next(probe);
    probe->hash = hash;
    index->latest = bucket_of(item).many;
    return bucket_of(item);
}

/* Gives a bucket its second entry. */
static bool gather(struct index *index, const struct probe *probe, const muster_value *key,
                   struct entry *first, struct entry *second)
{
    struct crowd *crowd = crowd_new(index, key);
    if (!crowd)
        return false;
    table_replace(probe, item_of(&crowd->shelf));
    return shelf_move(&crowd->shelf, first, 0, entry_rank(first)) &&
           shelf_move(&crowd->shelf, second, 0, entry_rank(second));
}

static void disperse(struct index *index, struct shelf *shelf, const muster_value *key)
{
    table_remove(&index->buckets, hash_key(index, key), item_of(shelf));
    free_bucket(item_of(shelf), index->space->all);
    index->latest = NULL;
}

/* False if memory ran out, which leaves the index fit only to be dropped. */
static bool index_move(struct index *index, struct entry *entry, uint64_t from, uint64_t to)
{
    muster_value key[MUSTER_MAX_TEMPLATE_FIELDS];
    struct probe probe;

    if (!read_key(index, entry, key))
        return true;
    struct bucket bucket = find_bucket(index, key, &probe);

    if (bucket.many) {
        if (!shelf_move(bucket.many, entry, from, to))
            return false;
        if (bucket.many->entries.count == 0)
            disperse(index, bucket.many, key);
        return true;
    }
    if (!from && bucket.one)
        return gather(index, &probe, key, bucket.one, entry);
    if (!from)
        return table_add(&index->buckets, probe.hash, entry);
    assert(bucket.one == entry);
    if (!to)
        table_remove(&index->buckets, probe.hash, entry);
    return true;
}

static struct index *index_new(struct space *space, const struct pattern *pattern)
{
    size_t size = sizeof(struct index) + pattern->count * sizeof(struct term);
    for (size_t i = 0; i < pattern->count; i++)
        size += pattern->terms[i].field.name.size;
    struct index *index = memory_zalloc(space->all->memory, size);
    if (!index)
        return NULL;

    char *names = (char *)&index->terms[pattern->count];
    for (size_t i = 0; i < pattern->count; i++) {
        const struct term *term = &pattern->terms[i];
        index->terms[i] = (struct term){
            .field = {term->field.position, slice_copy(names, term->field.name)},
            .value.type = term_is_blank(term) ? MUSTER_ABSENT : MUSTER_NIL,
            .blank = term->blank,
            .by_reading = term->by_reading,
        };
        names += term->field.name.size;
        index->bound += !term_is_blank(term);
        index->bound_positions += !term_is_blank(term) && i < pattern->arity;
    }
    index->shape = (struct pattern){
        .terms = index->terms,
        .count = pattern->count,
        .arity = pattern->arity,
        .rest = pattern->rest,
    };
    index->space = space;
    index->buckets.memory = space->all->memory;
    list_append(&space->indexes, &index->link);
    space->index_count++;
    return index;
}

static void index_drop(struct index *index)
{
    struct spaces *all = index->space->all;

    litter_table(all, &index->buckets, free_bucket);
    list_remove(&index->link);
    index->space->index_count--;
    memory_free(all->memory, index);
}

static bool same_shape(const struct pattern *a, const struct pattern *b)
{
    if (a->count != b->count || a->arity != b->arity || a->rest != b->rest)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const struct term *x = &a->terms[i], *y = &b->terms[i];
        if (x->blank != y->blank || term_is_blank(x) != term_is_blank(y) ||
            x->by_reading != y->by_reading || !field_equal(x->field, y->field))
            return false;
    }
    return true;
}

static struct index *index_for(const struct space *space, const struct pattern *pattern)
{
    for (struct list *link = space->indexes.prev; link != &space->indexes; link = link->prev) {
        struct index *index = CONTAINER_OF(link, struct index, link);
        if (same_shape(&index->shape, pattern))
            return index;
    }
    return NULL;
}

static bool has_room(const struct space *space)
{
    const struct spaces *all = space->all;
    size_t needed =
        space->entries.count * BYTES_PER_ENTRY + spaces_population(all) * SPACE_SEARCH_BYTES;

    return space->index_count < INDEXES_PER_SPACE && all->memory->used + needed <= all->max_memory;
}

/*
 * An index gives way only once the space has done more work without it than it would take to build
 * again, so a program that cycles through many shapes does not spend its time rebuilding.
 * False while there is litter to free, which may be all that is in the way.
 */
static bool make_room(struct space *space)
{
    if (!has_room(space) && !litter_sweep(space->all))
        return false;
    if (!has_room(space) && space->index_count > 0) {
        struct index *oldest = CONTAINER_OF(space->indexes.next, struct index, link);
        if (space->wear - oldest->used_at > 2 * space->entries.count + 1024)
            index_drop(oldest);
    }
    return has_room(space) || litter_sweep(space->all);
}

/* A build mostly waits for memory, so the buckets of several entries are fetched at once. */
static size_t next_batch(struct index *index, struct entry **batch)
{
    muster_value key[MUSTER_MAX_TEMPLATE_FIELDS];
    size_t count = 0;

    while (count < BUILD_BATCH && index->built_to != UINT64_MAX) {
        struct entry *entry = sorted_seek(&index->space->entries, index->built_to);
        if (entry && !spaces_spend(index->space->all, entry->size))
            break;
        index->built_to = entry ? entry->id + 1 : UINT64_MAX;
        if (entry)
            batch[count++] = entry;
    }
    for (size_t i = 0; i < count && index->buckets.count > CACHED_BUCKETS; i++)
        if (read_key(index, batch[i], key))
            table_prefetch(&index->buckets, hash_key(index, key));
    return count;
}

static int build(struct index *index)
{
    struct entry *batch[BUILD_BATCH];

    for (size_t count; index->built_to != UINT64_MAX && (count = next_batch(index, batch));) {
        for (size_t i = 0; i < count; i++) {
            if (!index_move(index, batch[i], 0, entry_rank(batch[i]))) {
                index_drop(index);
                return MUSTER_ENOMEM;
            }
        }
    }
    return index->built_to == UINT64_MAX ? MUSTER_OK : MUSTER_EPENDING;
}

static struct bucket probe_for(struct index *index, const struct pattern *pattern)
{
    muster_value key[MUSTER_MAX_TEMPLATE_FIELDS];
    size_t count = 0;
    struct probe probe;

    for (size_t i = 0; i < pattern->count; i++)
        if (!term_is_blank(&pattern->terms[i]))
            key[count++] = pattern->terms[i].value;
    assert(count == index->bound);
    return find_bucket(index, key, &probe);
}

int index_lookup(struct space *space, const struct pattern *pattern, struct bucket *bucket)
{
    struct index *index = index_for(space, pattern);

    if (!index && !make_room(space))
        return MUSTER_EPENDING;
    if (!index && !has_room(space)) {
        pattern = &everything;
        index = index_for(space, pattern);
    }
    if (!index && !(index = index_new(space, pattern)))
        return MUSTER_ENOMEM;
    list_remove(&index->link);
    list_append(&space->indexes, &index->link);
    index->used_at = space->wear;

    int status = build(index);
    if (status)
        return status;
    *bucket = probe_for(index, pattern);
    bucket->exact = pattern != &everything;
    return MUSTER_OK;
}

void indexes_move(struct space *space, struct entry *entry, uint64_t from, uint64_t to)
{
    LIST_EACH (link, &space->indexes) {
        struct index *index = CONTAINER_OF(link, struct index, link);
        if (entry->id < index->built_to && !index_move(index, entry, from, to))
            index_drop(index);
    }
}

void indexes_clear(struct space *space)
{
    for (struct list *link; (link = list_shift(&space->indexes));)
        index_drop(CONTAINER_OF(link, struct index, link));
}
