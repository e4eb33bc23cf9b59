/*
 * The named spaces, and the three things that can happen in one: an entry is added, changes its
 * standing, or is removed. Each is reported as an effect, and recovery replays them through the
 * same three calls.
 *
 * Nothing here calls a waiter back. After changes the caller collects those who can now be served,
 * from spaces_next_woken.
 */
#ifndef SPACE_SPACE_H
#define SPACE_SPACE_H

#include "base/sorted.h"
#include "base/table.h"
#include "muster/watch.h"
#include "space/entry.h"

/*
 * Memory that is kept free for each tuple, so that even a full node can find its tuples: an index
 * of everything and a view take the first figure, and a write leaves the second.
 */
#define SPACE_SEARCH_BYTES 40
#define SPACE_RESERVE_BYTES 64

/* Of a name that starts with $, which is made from users' names and so may be longer. */
#define SPACE_MAX_NAME_BYTES (2 * MUSTER_MAX_NAME_BYTES + 32)

struct waiter;

struct instant {
    int64_t steady_ms; /* for leases and timeouts */
    int64_t wall_ms;   /* for lifetimes and delays */
};

enum effect {
    EFFECT_ADDED,
    EFFECT_CHANGED,
    EFFECT_REMOVED,
};

/* Neither hook may change a space or its waiters. */
struct space_hooks {
    void (*on_effect)(void *arg, enum effect effect, const struct entry *entry);
    void (*on_event)(struct waiter *watcher, muster_event_kind kind, const struct entry *entry);
    void *arg;
};

struct spaces {
    /* The caller sets these whenever it likes. */
    struct space_hooks hooks;
    struct instant now;
    int64_t budget;      /* work left before a long job must yield, in small tuples visited */
    size_t max_memory;   /* no index is built that would pass it */
    size_t roomy_memory; /* past this, idle views are dropped, and others are cut */
    size_t least_view;   /* the matches that a cut leaves: at least 1 */

    struct memory *memory;
    uint64_t seed, random;
    uint64_t next_id, next_serial, next_turn;
    struct table by_name;
    struct sorted by_serial;
    struct space *latest; /* to be opened, which is usually the next too */
    struct list unused;   /* empty spaces, a few of which are kept for their indexes */
    size_t unused_count;

    struct table leases; /* held entries, by token */
    struct timers lease_ends;
    struct list parked;    /* dead entries' ties, oldest first, until the caller unlinks them */
    struct sorted parcels; /* by id */

    struct timers alarms; /* see alarm.h */
    struct list overdue;

    struct list emptying, litter; /* see chores.h */

    struct list stirred;      /* queries whose waiters may now be served */
    struct list lagging;      /* and those that are stirred again in the next turn */
    struct timers claims;     /* those with a taker to serve, the oldest taker first */
    struct list idle_queries; /* the least recently used comes first */
    size_t idle_query_bytes, viewed;

    size_t counts[ENTRY_STATES];
    size_t transient_count;
    size_t content_bytes; /* about what all entries take to store, those in answers included */
    uint64_t visits;      /* of entries and queries, by searches and writes */
};

struct space {
    struct spaces *all;
    struct slice name;
    uint64_t serial;
    size_t refs; /* entries, queries and callers */
    struct list unused, emptying;

    /* The caller sets these, while it has a reference. */
    void *owner;
    bool parks_expired; /* instead of removing them */

    struct sorted entries; /* by id */
    size_t bytes;          /* of their tuples */
    size_t counts[ENTRY_STATES];
    size_t finishing;  /* entries that the step being prepared removes */
    struct table keys; /* entries, by unique key */
    struct list indexes;
    size_t index_count;
    uint64_t wear; /* counts changes and scanned entries */

    struct timers wall_timers; /* the ends of its delays and lifetimes */
    struct timer alarm;
    struct list overdue;

    struct table queries; /* by their template's bytes */
    struct sieve *sieve;  /* over the same queries */
};

void spaces_init(struct spaces *all, struct memory *memory, uint64_t seed);

/* Every waiter, search and reference to an entry must be gone. */
void spaces_free(struct spaces *all);

/* The space of that name, or NULL. */
struct space *spaces_find(const struct spaces *all, struct slice name);

/* A reference to the space of that name, made on first use. MUSTER_EPENDING while it empties. */
int space_open(struct spaces *all, struct slice name, struct space **space, struct error *error);
void space_release(struct space *space);

/* Adds the entry, in place of any with its id. False if memory ran out. */
bool space_add(struct space *space, const struct draft *draft);

/* The same in two steps, of which only the first can fail. Nobody sees a staged entry. */
struct entry *space_stage(struct space *space, const struct draft *draft);
void space_publish(struct entry *entry);
void space_unstage(struct entry *entry);

/* False if memory ran out, with nothing changed. Ending a hold cannot fail. */
bool space_change(struct entry *entry, const struct standing *standing);

/* `why` is what watchers are told. */
void space_remove(struct entry *entry, muster_event_kind why);

/* Whether an entry has this unique key, other than one that is finishing. */
bool space_has_key(const struct space *space, struct slice key);

/* A walk over every entry, which may pause while they change. All zeros is its start. */
struct walk {
    uint64_t serial, id;
};

/* The next entry with an id below `end_id`, or NULL. */
struct entry *spaces_walk(const struct spaces *all, struct walk *walk, uint64_t end_id);

static inline struct space *space_retain(struct space *space)
{
    space->refs++;
    return space;
}

static inline size_t spaces_population(const struct spaces *all)
{
    const size_t *n = all->counts;
    return n[ENTRY_READY] + n[ENTRY_HELD] + n[ENTRY_DELAYED] + n[ENTRY_DEAD];
}

/* Charges the budget for looking at `bytes`. False if it was already used up. */
static inline bool spaces_spend(struct spaces *all, size_t bytes)
{
    if (all->budget <= 0)
        return false;
    all->budget -= 1 + (int64_t)(bytes / 256);
    all->visits++;
    return true;
}

#endif
