/*
 * A query is a template that the space keeps in mind, once however many clients use it: because
 * they wait on it, or because finding its matches took a scan.
 *
 * Its view holds every match with a rank below `scanned`. Searches push that mark forward, and each
 * change to the space finds the views it touches through the sieve. So nothing is scanned twice,
 * and a waiter's view is empty until the very tuples that it can be given arrive.
 *
 * While memory is short a view that grows is cut back to its best few matches, which lowers the
 * mark. It is extended again when its waiters have used those up. If that scan has to yield,
 * the query lags: its waiters are served in a later turn, and until then nobody may take a tuple
 * that they could want.
 */
#ifndef SPACE_QUERY_H
#define SPACE_QUERY_H

#include "space/pattern.h"
#include "space/shelf.h"
#include "space/space.h"

enum waiter_kind {
    WAITER_READER,
    WAITER_TAKER,
    WAITER_DRAINER, /* waits until no match is ready, held or delayed */
    WAITER_WATCHER,
    WAITER_ROUTE, /* is told nothing, but queries_route finds it */
    WAITER_KINDS,
};

/* Lives inside whatever its owner needs to serve it. */
struct waiter {
    struct list link;
    struct query *query;
    uint64_t turn;
};

struct query {
    struct space *space;
    struct pattern pattern;
    struct selector *selector;
    struct sieve_member *member;
    size_t refs;    /* waiters and searches; with none it is idle */
    size_t waiting; /* the waiters among those */
    struct list idle, stirred;
    struct timer claim; /* "due" at its first taker's turn, while there is a tuple for it */
    struct list waiters[WAITER_KINDS];

    struct shelf view;
    uint64_t scanned;
    bool cut;        /* the mark has been lowered, so it may stand short of what waiters need */
    bool lags;       /* `stirred` is among the lagging */
    bool starved;    /* the view ran out of memory, so its waiters must be turned away */
    uint64_t worth;  /* entries scanned to build the view */
    uint64_t upkeep; /* changes that have visited it while idle */

    struct query *next_sifted;
    struct term terms[];
};

/* A reference to the query for a pattern, which is made if there is none. */
int query_open(struct space *space, const struct pattern *pattern, struct query **query,
               struct error *error);
void query_release(struct query *query);

bool query_matches(struct query *query, const struct entry *entry);

/* Adds a match that a scan has reached. False if memory ran out. */
bool query_admit(struct query *query, struct entry *entry);

/* The waiter joins the back of its line, and holds a reference until it leaves. */
void waiter_join(struct waiter *waiter, struct query *query, enum waiter_kind kind);
void waiter_leave(struct waiter *waiter);

/*
 * A waiter that can be served now, or NULL: readers first, so that they see what a taker is about
 * to remove, and then the oldest taker. The caller makes it leave before asking again.
 */
struct waiter *spaces_next_woken(struct spaces *all);

/* How many of a page of entries, from the first, may be taken without passing a query that lags. */
size_t queries_count_free(struct entry *const *entries, size_t count);

/* Visits the routes whose templates match a tuple, which need not be in the space. */
void queries_route(struct space *space, struct tuple tuple,
                   void (*visit)(struct waiter *route, void *arg), void *arg);

/* For the space: tells watchers of a fleeting entry. */
void queries_announce(struct entry *entry);

/* For the space: an entry has changed rank, and watchers are told `event` unless it is NULL. */
void queries_move(struct space *space, struct entry *entry, uint64_t from, uint64_t to,
                  const muster_event_kind *event);
void queries_drop_idle(struct spaces *all);

static inline bool query_is_fetched(const struct query *query)
{
    const struct list *lines = query->waiters;
    return !list_empty(&lines[WAITER_READER]) || !list_empty(&lines[WAITER_TAKER]);
}

static inline struct query *query_retain(struct query *query)
{
    query->refs++;
    return query;
}

#endif
