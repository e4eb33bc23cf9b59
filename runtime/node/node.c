#include "runtime/node/node.h"

#include <assert.h>

#include "runtime/node/journal.h"
#include "runtime/node/wait.h"
#include "space/lease.h"

enum {
    DEFAULT_SLICE = 4096,
    DEFAULT_BUFFERS = 1 << 30,
    TIMER_BYTES = 1024,   /* of the log, at most, for what one timer does */
    WALL_CHECK_MS = 1000, /* the wall clock may be stepped, so no sleep on it is longer */
    STARVED_RETRY_MS = 100,
};

struct node *node_new(const struct node_options *options)
{
    struct node *node = memory_zalloc(NULL, sizeof *node);
    if (!node)
        return NULL;
    node->options = *options;
    node->options.max_buffers = options->max_buffers ? options->max_buffers : DEFAULT_BUFFERS;
    node->options.slice = options->slice ? options->slice : DEFAULT_SLICE;
    spaces_init(&node->spaces, &node->memory, options->seed);
    /* An eighth more than writes may use lets a full node still index, wait and store results. */
    node->spaces.max_memory = options->max_memory + MIN(MAX(options->max_memory / 8, 1 << 20),
                                                        SIZE_MAX - options->max_memory);
    node->spaces.roomy_memory = options->max_memory;
    sessions_init(&node->sessions, &node->memory);
    node->step = (struct transaction){.all = &node->spaces, .entries.memory = &node->buffers};
    node->record.memory = node->snapshot.record.memory = &node->buffers;
    list_init(&node->connections);
    list_init(&node->stalled);
    list_init(&node->gated);
    list_init(&node->changed);
    return node;
}

void node_free(struct node *node)
{
    assert(node->connection_count == 0);
    sessions_free(&node->sessions);
    spaces_free(&node->spaces);
    buffer_free(&node->step.entries);
    buffer_free(&node->record);
    buffer_free(&node->snapshot.record);
    assert(node->memory.used == 0 && node->buffers.used == 0);
    memory_free(NULL, node);
}

void node_start(struct node *node, struct log *log)
{
    node->log = log;
    node->spaces.hooks = (struct space_hooks){log ? journal_effect : NULL, waits_notify, node};
    node->busy = true;
}

void node_set_time(struct node *node, struct instant now)
{
    node->spaces.now = now;
}

const struct error *node_failure(const struct node *node)
{
    if (node->failure.status)
        return &node->failure;
    return node->log ? log_failure(node->log) : NULL;
}

void node_settle(struct node *node)
{
    waits_serve(node);
    journal_commit(node);
}

/* Whether the budget and the disk allow for what one more timer does. */
static int afford_timer(struct node *node, struct error *error)
{
    if (!spaces_spend(&node->spaces, 0)) {
        node->busy = true;
        return MUSTER_EPENDING;
    }
    int status = journal_reserve(node, PURPOSE_UPKEEP, node->record.size + TIMER_BYTES, error);
    node->starved |= status != MUSTER_OK;
    return status;
}

int node_catch_up(struct node *node, struct error *error)
{
    struct spaces *spaces = &node->spaces;
    int status = MUSTER_OK;

    if (!timers_due(&spaces->wall_timers, spaces->now.wall_ms))
        return MUSTER_OK;
    while (timers_due(&spaces->wall_timers, spaces->now.wall_ms) &&
           !(status = afford_timer(node, error)))
        lease_ripen_next(spaces);
    node_settle(node);
    return status;
}

/*
 * Leases lapse as of the previous turn, because input has been read since then. Otherwise a node
 * that had been frozen would fail every lease before reading the renewals that came in time.
 */
static void run_timers(struct node *node)
{
    struct spaces *spaces = &node->spaces;
    struct error error;

    spaces->budget = node->options.slice;
    node_catch_up(node, &error);
    spaces->budget = node->options.slice;
    while (timers_due(&spaces->lease_ends, node->last_turn_ms) && !afford_timer(node, &error))
        lease_lapse_next(spaces, node->last_turn_ms);
    while (sessions_next_ms(&node->sessions) <= spaces->now.steady_ms &&
           !afford_timer(node, &error)) {
        journal_closed(node, sessions_oldest(&node->sessions));
        session_free(&node->sessions, sessions_oldest(&node->sessions));
    }
    node_settle(node);
    waits_time_out(node);
    node->last_turn_ms = spaces->now.steady_ms;
}

static void resume_stalled(struct node *node)
{
    struct list stalled;

    list_move(&stalled, &node->stalled);
    for (struct list *link; (link = list_shift(&stalled));)
        connection_resume(CONTAINER_OF(link, struct connection, stalled));
}

/* A reply may reveal any effect made before it, so it waits for all that the log has been given. */
static void release_replies(struct node *node)
{
    uint64_t appended = node->log ? log_appended(node->log) : 0;
    uint64_t durable = node->log ? log_durable(node->log) : 0;

    LIST_EACH (link, &node->gated) {
        struct connection *connection = CONTAINER_OF(link, struct connection, gated);
        if (outbox_advance(&connection->outbox, appended, durable))
            connection_changed(connection);
        if (connection->outbox.gated == 0)
            list_remove(link);
    }
}

void node_turn(struct node *node)
{
    node->busy = node->starved = false;
    if (node_failure(node))
        return;
    resume_stalled(node);
    run_timers(node);
    if (node_failure(node))
        return;
    release_replies(node);
    if (node->log && snapshot_turn(node))
        node->busy = true;
}

int64_t node_idle_ms(const struct node *node)
{
    const struct spaces *spaces = &node->spaces;
    int64_t wall_ms = timers_next(&spaces->wall_timers);
    int64_t due_ms = MIN(timers_next(&spaces->lease_ends), sessions_next_ms(&node->sessions));

    if (node_failure(node))
        return NEVER;
    if (node->busy)
        return 0;
    if (wall_ms != NEVER)
        due_ms =
            MIN(due_ms, spaces->now.steady_ms + MIN(wall_ms - spaces->now.wall_ms, WALL_CHECK_MS));
    if (node->starved)
        due_ms = spaces->now.steady_ms + STARVED_RETRY_MS;
    due_ms = MIN(due_ms, timers_next(&node->timeouts));
    return due_ms == NEVER ? NEVER : MAX(due_ms - spaces->now.steady_ms, 0);
}

void *node_next_changed(struct node *node)
{
    struct list *link = list_shift(&node->changed);
    return link ? CONTAINER_OF(link, struct connection, changed)->owner : NULL;
}
