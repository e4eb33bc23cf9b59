#include "space/query.h"

#include "base/equal.h"
#include "space/litter.h"
#include "space/sieve.h"

enum {
    IDLE_BYTES = 32 << 20,     /* idle queries and all views may take this much, */
    IDLE_BYTES_PER_TUPLE = 40, /* and enough more for two views of everything */
    IDLE_SHARE = 16,           /* the first is at most one part in this many of the memory */
    BYTES_PER_VIEWED = 20,
    FREE_UPKEEP = 256,
};

static size_t query_bytes(const struct query *query)
{
    return 1024 + query->pattern.msgpack.size + 32 * query->pattern.selector.size;
}

static void forget_view(struct query *query)
{
    query->space->all->viewed -= query->view.entries.count;
    litter_shelf(query->space->all, &query->view);
    query->scanned = 0;
}

static void query_free(struct query *query)
{
    struct space *space = query->space;

    forget_view(query);
    list_remove(&query->stirred);
    timer_set(&space->all->claims, &query->claim, NEVER);
    if (query->member) {
        sieve_remove(space->sieve, query->member);
        table_remove(&space->queries, hash_bytes(query->pattern.msgpack, space->all->seed), query);
    }
    selector_free(query->selector);
    memory_free(space->all->memory, query);
    space_release(space);
}

static void leave_idle(struct query *query)
{
    list_remove(&query->idle);
    query->space->all->idle_query_bytes -= query_bytes(query);
}

static void drop_idle(struct query *query)
{
    leave_idle(query);
    query_free(query);
}

static struct query *oldest_idle(struct spaces *all)
{
    struct list *link = list_shift(&all->idle_queries);
    return link ? CONTAINER_OF(link, struct query, idle) : NULL;
}

static void trim_idle(struct spaces *all)
{
    size_t room = MIN(IDLE_BYTES, all->max_memory / IDLE_SHARE) +
                  spaces_population(all) * IDLE_BYTES_PER_TUPLE;
    struct query *query;

    while ((all->idle_query_bytes + all->viewed * BYTES_PER_VIEWED > room ||
            all->memory->used > all->roomy_memory) &&
           (query = oldest_idle(all)))
        drop_idle(query);
}

void queries_drop_idle(struct spaces *all)
{
    for (struct query *query; (query = oldest_idle(all));)
        drop_idle(query);
}

static bool enrol(struct query *query, uint64_t hash)
{
    struct space *space = query->space;

    if (!space->sieve && !(space->sieve = sieve_new(space->all->memory, space->all->seed)))
        return false;
    if (!table_add(&space->queries, hash, query))
        return false;
    query->member = sieve_add(space->sieve, &query->pattern, query->selector, query);
    if (!query->member)
        table_remove(&space->queries, hash, query);
    return query->member != NULL;
}

static int query_new(struct space *space, const struct pattern *pattern, uint64_t hash,
                     struct query **made, struct error *error)
{
    struct memory *memory = space->all->memory;
    size_t size = sizeof(struct query) + pattern->count * sizeof(struct term);
    struct query *query = memory_alloc(memory, size + pattern->msgpack.size);
    if (!query)
        return error_no_memory(error);
    *query = (struct query){.space = space_retain(space), .view.entries.memory = memory};
    list_init(&query->idle);
    list_init(&query->stirred);
    for (size_t kind = 0; kind < WAITER_KINDS; kind++)
        list_init(&query->waiters[kind]);

    struct slice msgpack = slice_copy((char *)query + size, pattern->msgpack);
    int status = pattern_parse(&query->pattern, query->terms, msgpack, error);
    if (!status && pattern->selector.size)
        status = selector_compile(&query->selector, memory, pattern->selector, error);
    if (!status && !enrol(query, hash))
        status = error_no_memory(error);
    if (status)
        query_free(query);
    else
        *made = query_retain(query);
    return status;
}

int query_open(struct space *space, const struct pattern *pattern, struct query **query,
               struct error *error)
{
    uint64_t hash = hash_bytes(pattern->msgpack, space->all->seed);
    struct probe probe;
    struct query *found = table_first(&space->queries, hash, &probe);

    while (found && !slice_equal(found->pattern.msgpack, pattern->msgpack))
        found = table_next(&probe);
    if (!found)
        return query_new(space, pattern, hash, query, error);
    if (found->refs == 0)
        leave_idle(found);
    *query = query_retain(found);
    return MUSTER_OK;
}

void query_release(struct query *query)
{
    struct spaces *all = query->space->all;

    if (--query->refs > 0)
        return;
    /* One that was only watched has no view, and fleeting tuples would never wear it out. */
    if (query->worth == 0 && (!query->selector || query->scanned == 0)) {
        query_free(query);
        return;
    }
    query->upkeep = 0;
    list_append(&all->idle_queries, &query->idle);
    all->idle_query_bytes += query_bytes(query);
    trim_idle(all);
}

static bool matches(struct query *query, struct tuple tuple)
{
    return pattern_matches(&query->pattern, tuple) && selector_matches(query->selector, tuple);
}

bool query_matches(struct query *query, const struct entry *entry)
{
    return matches(query, entry_tuple(entry));
}

static void stir(struct query *query)
{
    if (query->refs > 0 && list_empty(&query->stirred))
        list_append(&query->space->all->stirred, &query->stirred);
}

static bool view_move(struct query *query, struct entry *entry, uint64_t from, uint64_t to)
{
    size_t before = query->view.entries.count;
    bool moved = shelf_move(&query->view, entry, from, to);

    query->space->all->viewed += query->view.entries.count - before;
    if (!moved) {
        forget_view(query);
        query->starved = query->refs > 0;
        stir(query);
    }
    return moved;
}

bool query_admit(struct query *query, struct entry *entry)
{
    return view_move(query, entry, 0, entry_rank(entry));
}

/* Among thousands of queries each is cold, and fetching it is most of what matching costs. */
static void chain(void *owner, void *first)
{
    struct query *query = owner;

    prefetch(query, sizeof *query + 3 * sizeof(struct term));
    selector_prefetch(query->selector);
    query->next_sifted = *(struct query **)first;
    *(struct query **)first = query;
}

/* The queries that might match, chained by `next_sifted`. */
static struct query *sift(struct space *space, struct tuple tuple)
{
    struct query *sifted = NULL;

    if (space->queries.count > 0)
        sieve_sift(space->sieve, tuple, chain, &sifted);
    return sifted;
}

static void tell_watchers(const struct query *query, muster_event_kind event,
                          const struct entry *entry)
{
    LIST_EACH (link, &query->waiters[WAITER_WATCHER])
        query->space->all->hooks.on_event(CONTAINER_OF(link, struct waiter, link), event, entry);
}

void queries_route(struct space *space, struct tuple tuple,
                   void (*visit)(struct waiter *route, void *arg), void *arg)
{
    for (struct query *query = sift(space, tuple); query; query = query->next_sifted) {
        space->all->visits++;
        if (query->refs > 0 && matches(query, tuple))
            LIST_EACH (link, &query->waiters[WAITER_ROUTE])
                visit(CONTAINER_OF(link, struct waiter, link), arg);
    }
}

static bool is_spoken_for(const struct entry *entry)
{
    struct tuple tuple = entry_tuple(entry);

    for (struct query *query = sift(entry->space, tuple); query; query = query->next_sifted)
        if (query->lags && query_is_fetched(query) && matches(query, tuple))
            return true;
    return false;
}

size_t queries_count_free(struct entry *const *entries, size_t count)
{
    if (list_empty(&entries[0]->space->all->lagging) || entries[0]->state != ENTRY_READY)
        return count;
    size_t unclaimed = 0;
    while (unclaimed < count && !is_spoken_for(entries[unclaimed]))
        unclaimed++;
    return unclaimed;
}

void queries_announce(struct entry *entry)
{
    struct tuple tuple = entry_tuple(entry);

    for (struct query *query = sift(entry->space, tuple); query; query = query->next_sifted) {
        entry->space->all->visits++;
        if (query->refs > 0 && matches(query, tuple))
            tell_watchers(query, MUSTER_EVENT_WRITE, entry);
    }
}

/* Keeps only the best few matches, and lowers the mark to suit. */
static void cut_view(struct query *query)
{
    struct spaces *all = query->space->all;
    struct shelf best = {.entries.memory = all->memory};
    uint64_t mark = 0;

    while (best.entries.count < all->least_view) {
        struct entry *entry = sorted_seek(&query->view.entries, mark);
        if (!shelf_move(&best, entry, 0, entry_rank(entry)))
            break;
        mark = entry_rank(entry) + 1;
    }
    forget_view(query);
    query->view = best;
    all->viewed += best.entries.count;
    query->scanned = mark;
    query->cut = true;
}

/* A scan that is under way keeps its progress, or it might never end. */
static bool is_extravagant(const struct query *query)
{
    const struct spaces *all = query->space->all;
    return all->memory->used > all->roomy_memory && query->refs == query->waiting && !query->lags &&
           query->view.entries.count > 2 * all->least_view;
}

static void query_move(struct query *query, struct entry *entry, uint64_t from, uint64_t to,
                       const muster_event_kind *event)
{
    view_move(query, entry, from < query->scanned ? from : 0, to < query->scanned ? to : 0);
    if (is_extravagant(query))
        cut_view(query);
    stir(query);
    if (event)
        tell_watchers(query, *event, entry);
}

void queries_move(struct space *space, struct entry *entry, uint64_t from, uint64_t to,
                  const muster_event_kind *event)
{
    if (space->queries.count == 0)
        return;
    struct tuple tuple = entry_tuple(entry);

    for (struct query *query, *sifted = sift(space, tuple); (query = sifted);) {
        sifted = query->next_sifted;
        space->all->visits++;
        /* An idle view goes once keeping it has cost more than scanning again would. */
        if (query->refs == 0 && ++query->upkeep > query->worth + FREE_UPKEEP)
            drop_idle(query);
        else if (matches(query, tuple))
            query_move(query, entry, from, to, event);
    }
    trim_idle(space->all);
}
