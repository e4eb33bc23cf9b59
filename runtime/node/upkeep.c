#include "runtime/node/upkeep.h"

#include "pubsub/dead_letter.h"
#include "runtime/node/journal.h"
#include "runtime/node/step.h"
#include "space/alarm.h"
#include "space/chores.h"
#include "space/lease.h"

enum {
    TIMER_BYTES = 2048,   /* of the log, at most, for what one timer does */
    WALL_CHECK_MS = 1000, /* the wall clock may be stepped, so no sleep on it is longer */
    STARVED_RETRY_MS = 100,
};

static int afford_work(struct node *node, size_t bytes)
{
    if (spaces_spend(&node->spaces, bytes))
        return MUSTER_OK;
    node->busy = true;
    return MUSTER_EPENDING;
}

/* Whether the budget and the disk allow for what one more timer does. */
static int afford_timer(struct node *node, struct error *error)
{
    if (afford_work(node, 0))
        return MUSTER_EPENDING;
    int status = journal_reserve(node, PURPOSE_UPKEEP, node->record.size + TIMER_BYTES, error);
    node->starved |= status != MUSTER_OK;
    return status;
}

/* With no room for the move, dead letters stay parked for now, and requests go on without them. */
static int bury(struct node *node, struct error *error)
{
    struct entry *entry;
    int status = MUSTER_OK;

    while (!status && !list_empty(&node->spaces.parked) &&
           node->spaces.now.steady_ms >= node->burial_ms &&
           (entry = dead_letter_next(&node->pubsub))) {
        if (afford_work(node, entry->size))
            return MUSTER_EPENDING;
        if (!(status = dead_letter_bury(entry, error)) && node->step.effects)
            status = step_reserve(node, error);
        step_end(node, status);
        node_settle(node);
    }
    if (status == MUSTER_EPENDING)
        return status;
    if (status)
        node->burial_ms = node->spaces.now.steady_ms + STARVED_RETRY_MS;
    return MUSTER_OK;
}

/* Stops at a dead letter, since all requests would wait for a heap of those to be moved. */
static int ripen(struct node *node, struct error *error)
{
    struct spaces *spaces = &node->spaces;
    int status;

    while (!(status = afford_timer(node, error))) {
        lease_ripen_next(spaces);
        if (!list_empty(&spaces->parked) || !alarm_first_overdue(spaces))
            break;
    }
    node_settle(node);
    return status;
}

/* Ends the delays and lifetimes that are over, and moves dead letters. Pending while more are. */
static int catch_up(struct node *node, struct error *error)
{
    int status = bury(node, error);

    while (!status && alarm_first_overdue(&node->spaces))
        if (!(status = ripen(node, error)))
            status = bury(node, error);
    node->behind = status == MUSTER_EPENDING;
    return status;
}

int upkeep_keep_up(struct node *node, struct error *error)
{
    if (!node->behind) {
        int status = catch_up(node, error);
        if (status != MUSTER_EPENDING)
            return status;
        node->spaces.budget = node->options.slice;
    }
    return bury(node, error);
}

/* A new leader gives every lease its full term. An attended one's runs while its client is away. */
static int64_t true_end_ms(const struct node *node, const struct lease_terms *terms)
{
    const struct session *session = sorted_get(&node->sessions.by_id, terms->attendant.client);
    int64_t from_ms = node->since_ms;

    if (session && !session->connection)
        from_ms = MAX(from_ms, session->absent_since_ms);
    else if (session && session->shift == terms->attendant.shift)
        from_ms = node->spaces.now.steady_ms;
    return from_ms + terms->term_ms;
}

/*
 * Leases lapse as of the previous turn, because input has been read since then. Otherwise a node
 * that had been frozen would fail every lease before reading the renewals that came in time.
 */
static void end_leases(struct node *node, struct error *error)
{
    struct entry *entry;

    while ((entry = lease_first_due(&node->spaces, node->last_turn_ms)) &&
           !afford_timer(node, error)) {
        int64_t until_ms = true_end_ms(node, &entry->detail->standing.terms);
        if (until_ms > node->last_turn_ms)
            lease_extend(entry, until_ms);
        else
            lease_lapse(entry);
    }
}

static void forget_absent(struct node *node, struct error *error)
{
    while (sessions_next_ms(&node->sessions, node->since_ms) <= node->spaces.now.steady_ms &&
           !afford_timer(node, error)) {
        journal_closed(node, sessions_oldest(&node->sessions));
        session_free(&node->sessions, sessions_oldest(&node->sessions));
    }
}

static void do_chores(struct node *node)
{
    node->spaces.budget = node->options.slice;
    spaces_do_chores(&node->spaces);
    node->spaces.budget = node->options.slice;
    node_settle(node);
    node->busy = true; /* requests may have been waiting for them */
}

void upkeep_begin_turn(struct node *node)
{
    struct error error;

    node->spaces.budget = node->options.slice;
    node->starved |= catch_up(node, &error) && !node->busy;
}

void upkeep_end_turn(struct node *node)
{
    struct error error;

    if (spaces_have_chores(&node->spaces))
        do_chores(node);
    if (!node->serving)
        return;
    node->spaces.budget = node->options.slice;
    end_leases(node, &error);
    forget_absent(node, &error);
    node_settle(node);
    node->spaces.budget = node->options.slice;
    node->starved |= upkeep_keep_up(node, &error) && !node->busy;
    node->last_turn_ms = node->spaces.now.steady_ms;
}

int64_t upkeep_due_ms(const struct node *node)
{
    const struct spaces *spaces = &node->spaces;
    int64_t wall_ms = alarm_next_ms(spaces);
    int64_t due_ms =
        MIN(timers_next(&spaces->lease_ends), sessions_next_ms(&node->sessions, node->since_ms));

    if (spaces_have_chores(spaces))
        return spaces->now.steady_ms;
    if (node->starved)
        return spaces->now.steady_ms + STARVED_RETRY_MS;
    if (wall_ms != NEVER)
        due_ms =
            MIN(due_ms, spaces->now.steady_ms + MIN(wall_ms - spaces->now.wall_ms, WALL_CHECK_MS));
    return list_empty(&spaces->parked) ? due_ms : MIN(due_ms, node->burial_ms);
}
