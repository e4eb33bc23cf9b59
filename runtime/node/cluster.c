#include "runtime/node/cluster.h"

#include "base/random.h"
#include "runtime/node/copy.h"
#include "runtime/node/journal.h"
#include "runtime/node/record.h"
#include "runtime/node/relay.h"
#include "runtime/node/tunnel.h"

static void clear(void *node)
{
    node_free_state(node);
    node_init_state(node, random_next(&((struct node *)node)->spaces.random));
}

static bool is_empty(void *node)
{
    return spaces_population(&((struct node *)node)->spaces) == 0;
}

static uint64_t live_bytes(void *node)
{
    return snapshot_live_bytes(node);
}

static int lead(void *node, struct error *error)
{
    relays_take_over(node);
    return node_serve(node, error);
}

static void end_connections(struct node *node)
{
    static const struct error deposed = {MUSTER_EUNREACHABLE, "the node is no longer the leader"};

    /* All end before any lets go of its holds, which would be handed to the rest. */
    LIST_EACH (link, &node->connections)
        connection_end(CONTAINER_OF(link, struct connection, link), &deposed);
    LIST_EACH (link, &node->connections)
        connection_let_go(CONTAINER_OF(link, struct connection, link));
}

static void drop_transient_tuples(struct spaces *spaces)
{
    struct walk walk = {0};

    for (struct entry *entry;
         spaces->transient_count > 0 && (entry = spaces_walk(spaces, &walk, UINT64_MAX));)
        if (entry->transient)
            space_remove(entry, MUSTER_EVENT_EXPIRE);
}

/* What is left is what the log says, as on any follower. */
static void stand_down(void *arg)
{
    struct node *node = arg;

    end_connections(node);
    pubsub_free(&node->pubsub);
    queries_drop_idle(&node->spaces);
    drop_transient_tuples(&node->spaces);
    sessions_drop_unlogged(&node->sessions);
    node->serving = false;
    journal_tune(node);
}

static void *begin_copy(void *node)
{
    return copy_begin(node);
}

static int next_of_copy(void *copy, struct slice *record, struct error *error)
{
    return copy_next(copy, record, error);
}

static void free_copy(void *copy)
{
    copy_free(copy);
}

struct replica *cluster_new_replica(struct node *node)
{
    struct replica_machine machine = {
        .apply = record_replay,
        .clear = clear,
        .is_empty = is_empty,
        .live_bytes = live_bytes,
        .spare_bytes = journal_spare_bytes,
        .lead = lead,
        .stand_down = stand_down,
        .copy_begin = begin_copy,
        .copy_next = next_of_copy,
        .copy_free = free_copy,
        .on_message = tunnels_receive,
        .on_parted = tunnels_part,
        .arg = node,
    };
    return replica_new(&node->options.cluster, &machine, random_next(&node->spaces.random));
}

void cluster_receive(struct node *node)
{
    replica_receive(node->replica, node->spaces.now.steady_ms);
}

/* Records and clients' bytes share the streams between nodes, so they take turns to go first. */
void cluster_send(struct node *node)
{
    relays_turn(node);
    if ((node->records_first = !node->records_first))
        replica_send(node->replica);
    tunnels_send(node);
    if (!node->records_first)
        replica_send(node->replica);
}

int64_t cluster_due_ms(const struct node *node)
{
    return MIN(replica_due_ms(node->replica), node->relays_due_ms);
}
