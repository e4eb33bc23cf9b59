/* The lines of waiters on queries, and whose turn it is. */
#include <assert.h>

#include "space/scan.h"

void waiter_join(struct waiter *waiter, struct query *query, enum waiter_kind kind)
{
    assert(kind >= WAITER_WATCHER || query->scanned >= rank_end(ENTRY_READY));
    waiter->query = query_retain(query);
    query->waiting++;
    waiter->turn = query->space->all->next_turn++;
    list_append(&query->waiters[kind], &waiter->link);
}

void waiter_leave(struct waiter *waiter)
{
    list_remove(&waiter->link);
    waiter->query->waiting--;
    query_release(waiter->query);
}

/* The first in a line, if `due`. */
static struct waiter *first_waiter(const struct query *query, enum waiter_kind kind, bool due)
{
    const struct list *line = &query->waiters[kind];
    if (list_empty(line) || !(due || query->starved))
        return NULL;
    return CONTAINER_OF(line->next, struct waiter, link);
}

static struct waiter *due_taker(const struct query *query)
{
    return first_waiter(query, WAITER_TAKER, query->view.counts[ENTRY_READY] > 0);
}

/* Gives the query its first taker's place among the claims, or none if that taker must wait on. */
static void renew_claim(struct query *query)
{
    const struct waiter *taker = due_taker(query);

    timer_set(&query->space->all->claims, &query->claim, taker ? (int64_t)taker->turn : NEVER);
    query->starved &= taker != NULL;
}

static void lag(struct query *query)
{
    struct spaces *all = query->space->all;

    query->lags = true;
    list_remove(&query->stirred);
    list_append(&all->lagging, &query->stirred);
    timer_set(&all->claims, &query->claim, NEVER);
}

/* Whether a query that lags could want the tuple that this one's taker would get. */
static bool must_give_way(const struct query *query)
{
    if (list_empty(&query->space->all->lagging) || query->starved)
        return false;
    struct entry *best = sorted_seek(&query->view.entries, 0);
    return queries_count_free(&best, 1) == 0;
}

/* A claim is out of date once its taker has left. That can only make it too early. */
static struct waiter *oldest_taker(struct spaces *all)
{
    while (all->claims.first) {
        struct query *query = CONTAINER_OF(all->claims.first, struct query, claim);
        struct waiter *taker = due_taker(query);

        all->visits++;
        if (!taker || (int64_t)taker->turn != query->claim.due_ms)
            renew_claim(query);
        else if (must_give_way(query))
            lag(query);
        else
            return taker;
    }
    return NULL;
}

static bool is_drained(const struct query *query)
{
    return query->view.entries.count == query->view.counts[ENTRY_DEAD];
}

static int scan_on(struct query *query, struct error *error)
{
    const struct list *lines = query->waiters;
    size_t wanted = query->space->all->least_view;
    int status = MUSTER_OK;

    if (query_is_fetched(query) && query->view.counts[ENTRY_READY] == 0)
        status = query_scan(query, 0, rank_end(ENTRY_READY), wanted, error);
    if (status || list_empty(&lines[WAITER_DRAINER]) || !is_drained(query))
        return status;
    status = query_scan(query, 0, rank_start(ENTRY_DEAD), wanted, error);
    /* A drainer is told how many are dead. */
    return status || !is_drained(query) ? status
                                        : query_scan(query, 0, UINT64_MAX, SIZE_MAX, error);
}

/* Extends a view that was cut short, if its waiters have used it up. False if that has yielded. */
static bool refill(struct query *query)
{
    struct error error;
    int status = query->cut && !query->starved ? scan_on(query, &error) : MUSTER_OK;

    query->starved |= status && status != MUSTER_EPENDING;
    return status != MUSTER_EPENDING;
}

struct waiter *spaces_next_woken(struct spaces *all)
{
    struct waiter *waiter;

    while (!list_empty(&all->stirred)) {
        struct query *query = CONTAINER_OF(all->stirred.next, struct query, stirred);

        all->visits++;
        query->lags = false;
        if (!refill(query)) {
            lag(query);
            continue;
        }
        if ((waiter = first_waiter(query, WAITER_READER, query->view.counts[ENTRY_READY] > 0)) ||
            (waiter = first_waiter(query, WAITER_DRAINER, is_drained(query))))
            return waiter;
        list_remove(&query->stirred);
        renew_claim(query);
    }
    return oldest_taker(all);
}
