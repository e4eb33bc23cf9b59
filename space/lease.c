#include "space/lease.h"

#include <assert.h>

#include "base/random.h"
#include "space/alarm.h"
#include "space/query.h"

/* Tokens are random, so that one from before a restart or a restore can never fit a later lease. */
static uint64_t new_token(struct spaces *all)
{
    uint64_t token;
    do
        token = random_next(&all->random);
    while (token == 0 || lease_find(all, token));
    return token;
}

bool lease_grant(struct entry *entry, const struct lease_terms *terms, struct list *ties)
{
    assert(entry->state == ENTRY_READY);
    struct standing held = {
        .state = ENTRY_HELD,
        .attempts = entry_standing(entry).attempts + (terms->tries > 0),
        .token = new_token(entry->space->all),
        .terms = *terms,
    };
    if (!space_change(entry, &held))
        return false;
    if (standing_is_tied(&held))
        list_append(ties, &entry->detail->tie);
    return true;
}

struct entry *lease_find(const struct spaces *all, uint64_t token)
{
    struct probe probe;
    return table_first(&all->leases, token, &probe); /* a token is its own hash */
}

int lease_require(const struct spaces *all, uint64_t token, struct entry **entry,
                  struct error *error)
{
    if (!(*entry = lease_find(all, token)))
        return error_set(error, MUSTER_ELEASE,
                         "the lease is no longer yours: it ran out, or was finished or released");
    return MUSTER_OK;
}

void lease_extend(struct entry *entry, int64_t steady_ms)
{
    timer_set(&entry->space->all->lease_ends, &entry->detail->timer, steady_ms);
}

void lease_renew(struct entry *entry)
{
    int64_t term_ms = entry->detail->standing.terms.term_ms;

    if (term_ms)
        lease_extend(entry, entry->space->all->now.steady_ms + term_ms);
}

/* For an entry that has a detail and is not being held, which leaves nothing to allocate. */
static void change(struct entry *entry, const struct standing *standing)
{
    bool changed = space_change(entry, standing);
    assert(changed);
    (void)changed;
}

bool lease_park(struct entry *entry, struct slice reason)
{
    uint32_t attempts = entry_standing(entry).attempts;
    return space_change(entry, &(struct standing){ENTRY_DEAD, attempts, .reason = reason});
}

static void expire(struct entry *entry, uint32_t attempts)
{
    if (entry->space->parks_expired)
        change(entry, &(struct standing){ENTRY_DEAD, attempts, .reason = slice_of("expired")});
    else
        space_remove(entry, MUSTER_EVENT_EXPIRE);
}

/* Sends an entry back into line, unless its lifetime has ended meanwhile. */
static void requeue(struct entry *entry, uint32_t attempts, int64_t delay_ms)
{
    int64_t now_ms = entry->space->all->now.wall_ms, expires_ms = entry->detail->expires_ms;

    if (expires_ms && expires_ms <= now_ms) {
        expire(entry, attempts);
    } else if (entry->fleeting) {
        queries_announce(entry);
        space_remove(entry, MUSTER_EVENT_EXPIRE);
    } else if (delay_ms > 0) {
        change(entry, &(struct standing){ENTRY_DELAYED, attempts, .ready_ms = now_ms + delay_ms});
    } else {
        change(entry, &(struct standing){ENTRY_READY, .attempts = attempts});
    }
}

static int64_t backoff_ms(int64_t first_ms, uint32_t attempts)
{
    int64_t longest_ms = MAX(first_ms, LEASE_MAX_BACKOFF_MS), delay_ms = first_ms;

    for (uint32_t i = 1; i < attempts && delay_ms > 0 && delay_ms < longest_ms; i++)
        delay_ms *= 2;
    return MIN(delay_ms, longest_ms);
}

bool lease_fail(struct entry *entry, int64_t delay_ms, struct slice reason)
{
    struct lease_terms terms = entry->detail->standing.terms;
    uint32_t attempts = entry->detail->standing.attempts + (terms.tries == 0);
    bool parked = terms.tries > 0 && attempts >= terms.tries;

    if (parked)
        change(entry, &(struct standing){ENTRY_DEAD, attempts, .reason = reason});
    else
        requeue(entry, attempts, delay_ms < 0 ? backoff_ms(terms.backoff_ms, attempts) : delay_ms);
    return parked;
}

void lease_put_back(struct entry *entry)
{
    const struct standing *held = &entry->detail->standing;
    requeue(entry, held->attempts - (held->terms.tries > 0), 0);
}

void lease_abandon(struct entry *entry)
{
    requeue(entry, entry->detail->standing.attempts, 0);
}

void lease_put_back_all(struct list *ties)
{
    for (struct list *link; (link = list_shift(ties));)
        lease_put_back(CONTAINER_OF(link, struct detail, tie)->entry);
}

void lease_revive(struct entry *entry)
{
    assert(entry->state == ENTRY_DEAD);
    requeue(entry, 0, 0);
}

struct entry *lease_first_due(const struct spaces *all, int64_t steady_ms)
{
    struct timer *timer = timers_due(&all->lease_ends, steady_ms);
    return timer ? CONTAINER_OF(timer, struct detail, timer)->entry : NULL;
}

void lease_lapse(struct entry *entry)
{
    if (entry->detail->standing.terms.tries == 0)
        lease_put_back(entry);
    else
        lease_fail(entry, 0, slice_of("the lease expired: its taker died or stalled"));
}

bool lease_ripen_next(struct spaces *all)
{
    struct space *space = alarm_first_overdue(all);
    if (!space)
        return false;
    struct detail *detail = CONTAINER_OF(space->wall_timers.first, struct detail, timer);

    requeue(detail->entry, detail->standing.attempts, 0);
    return true;
}
