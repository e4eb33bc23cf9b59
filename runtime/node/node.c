#include "runtime/node/node.h"

#include <assert.h>

#include "base/random.h"
#include "runtime/node/cluster.h"
#include "runtime/node/journal.h"
#include "runtime/node/record.h"
#include "runtime/node/tunnel.h"
#include "runtime/node/upkeep.h"
#include "runtime/node/wait.h"

enum {
    DEFAULT_SLICE = 4096,
    DEFAULT_BUFFERS = 1 << 30,
};

void node_init_state(struct node *node, uint64_t seed)
{
    size_t max_memory = node->options.max_memory;
    struct instant now = node->spaces.now;

    spaces_init(&node->spaces, &node->memory, seed);
    node->spaces.now = now;
    node->spaces.hooks = (struct space_hooks){.on_event = waits_notify, .arg = node};
    /* An eighth more than writes may use lets a full node still index, wait and store results. */
    node->spaces.max_memory = max_memory + MIN(MAX(max_memory / 8, 1 << 20), SIZE_MAX - max_memory);
    node->spaces.roomy_memory = max_memory;
    sessions_init(&node->sessions, &node->memory);
}

void node_free_state(struct node *node)
{
    sessions_free(&node->sessions);
    pubsub_free(&node->pubsub);
    spaces_free(&node->spaces);
}

struct node *node_new(const struct node_options *options)
{
    struct node *node = memory_zalloc(NULL, sizeof *node);
    if (!node)
        return NULL;
    node->options = *options;
    node->options.max_buffers = options->max_buffers ? options->max_buffers : DEFAULT_BUFFERS;
    node->options.slice = options->slice ? options->slice : DEFAULT_SLICE;
    node_init_state(node, options->seed);
    node->step = (struct transaction){.all = &node->spaces, .entries.memory = &node->buffers};
    pubsub_init(&node->pubsub, &node->step, waits_miss);
    node->record.memory = node->tunnels.memory = node->clients.memory = &node->buffers;
    node->relays_due_ms = NEVER;

    struct list *lists[] = {&node->connections, &node->stalled, &node->gated,
                            &node->changed,     &node->copies,  &node->busy_tunnels,
                            &node->leaderless};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);
    if (options->cluster.nodes && !(node->replica = cluster_new_replica(node))) {
        node_free(node);
        return NULL;
    }
    return node;
}

void node_free(struct node *node)
{
    error_format(&node->failure, MUSTER_ECANCELED, "stopped"); /* so that nothing more is logged */
    tunnels_free(node);
    assert(node->connection_count == 0);
    if (node->replica)
        replica_free(node->replica);
    node_free_state(node);
    snapshot_free(&node->snapshot);
    buffer_free(&node->step.entries);
    buffer_free(&node->record);
    buffer_free(&node->message);
    assert(node->memory.used == 0 && node->buffers.used == 0);
    memory_free(NULL, node);
}

int node_replay(void *arg, struct slice record, struct error *error)
{
    struct node *node = arg;

    if (node->replica)
        return replica_replay(node->replica, record, error);
    if (replica_owns(record))
        return error_set(error, MUSTER_EDENIED,
                         "this folder belongs to a cluster, and a node alone would part from it; "
                         "give its roster, or restore a backup to another folder");
    return record_replay(node, record, error);
}

int node_serve(struct node *node, struct error *error)
{
    node->serving = node->busy = true;
    node->since_ms = node->last_turn_ms = node->spaces.now.steady_ms;
    node->start = random_next(&node->spaces.random);
    journal_tune(node);
    return pubsub_load(&node->pubsub, error);
}

int node_start(struct node *node, struct log *log, struct error *error)
{
    node->log = log;
    return node->replica ? replica_start(node->replica, log, error) : node_serve(node, error);
}

void node_join(struct node *node, struct group *group, const struct place *roster,
               const struct place *self)
{
    replica_join(node->replica, group, roster, self);
}

bool node_has_group(const struct node *node)
{
    return replica_has_group(node->replica);
}

struct replica_stats node_standing(const struct node *node)
{
    return replica_stats(node->replica);
}

void node_explain(const struct node *node, struct error *why)
{
    replica_explain(node->replica, why);
}

void node_retire(struct node *node)
{
    if (node->replica && !node_failure(node))
        replica_retire(node->replica);
}

void node_set_time(struct node *node, struct instant now)
{
    node->spaces.now = now;
}

const struct error *node_failure(const struct node *node)
{
    if (node->failure.status)
        return &node->failure;
    if (node->replica && replica_failure(node->replica))
        return replica_failure(node->replica);
    return node->log ? log_failure(node->log) : NULL;
}

const char *node_shortage(struct node *node)
{
    int status = node->shortage.status;

    node->shortage.status = MUSTER_OK;
    return status ? node->shortage.text : NULL;
}

void node_settle(struct node *node)
{
    waits_serve(node);
    journal_commit(node);
}

static void resume_stalled(struct node *node)
{
    struct list stalled;

    list_move(&stalled, &node->stalled);
    for (struct list *link; (link = list_shift(&stalled));)
        connection_resume(CONTAINER_OF(link, struct connection, stalled));
}

/*
 * A reply may reveal any effect made before it, so it waits for all that the log has been given.
 * One about transient tuples alone can reveal only a step that made both kinds.
 */
static void release_replies(struct node *node)
{
    uint64_t ticket = node->mixed ? journal_ticket(node) : 0, passed = journal_passed(node);

    node->mixed_ticket = MAX(node->mixed_ticket, ticket);
    node->mixed = false;
    LIST_EACH (link, &node->gated) {
        struct connection *connection = CONTAINER_OF(link, struct connection, gated);
        bool reveals = connection->outbox.reveals;
        if (reveals && !ticket)
            ticket = journal_ticket(node);
        if (outbox_advance(&connection->outbox, reveals ? ticket : node->mixed_ticket, passed))
            connection_changed(connection);
        if (connection->outbox.gated == 0)
            list_remove(link);
    }
}

void node_turn(struct node *node)
{
    node->busy = node->starved = node->behind = false;
    if (node->replica && !node_failure(node))
        cluster_receive(node);
    if (node_failure(node))
        return;
    if (node->serving)
        upkeep_begin_turn(node);
    resume_stalled(node);
    upkeep_end_turn(node);
    waits_time_out(node);
    if (node_failure(node))
        return;
    release_replies(node);
    if (node->log && snapshot_turn(node))
        node->busy = true;
    if (node->replica)
        cluster_send(node);
}

int64_t node_idle_ms(const struct node *node)
{
    int64_t due_ms = node->serving ? MIN(upkeep_due_ms(node), timers_next(&node->timeouts)) : NEVER;

    if (node_failure(node))
        return NEVER;
    if (node->busy)
        return 0;
    if (node->replica)
        due_ms = MIN(due_ms, cluster_due_ms(node));
    return due_ms == NEVER ? NEVER : MAX(due_ms - node->spaces.now.steady_ms, 0);
}

size_t node_memory_bytes(const struct node *node)
{
    return node->memory.used;
}

void *node_next_changed(struct node *node)
{
    struct list *link = list_shift(&node->changed);
    return link ? CONTAINER_OF(link, struct connection, changed)->owner : NULL;
}
