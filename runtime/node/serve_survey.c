/* The requests that look without handing over tuples: counts, waits, watches and statistics. */
#include <inttypes.h>
#include <stdio.h>

#include "base/pack.h"
#include "runtime/node/reply.h"
#include "runtime/node/wait.h"

enum {
    UNWANTED_SAMPLE = 100
};

int serve_count(struct request *request)
{
    struct search search;
    size_t counts[ENTRY_STATES];
    int status = request_search(request, &search);

    if (status)
        return status;
    if (!(status = search_count(&search, counts, request->error)))
        reply_counts(request->connection, request->number, counts);
    return request_searched(request, &search, status);
}

int serve_wait(struct request *request)
{
    struct search search;
    size_t counts[ENTRY_STATES];
    int status = request_search(request, &search);

    if (status)
        return status;
    status = search_count(&search, counts, request->error);
    if (!status && counts[ENTRY_READY] + counts[ENTRY_HELD] + counts[ENTRY_DELAYED] > 0)
        status = wait_begin(request, &search, WAITER_DRAINER, NULL);
    else if (!status)
        reply_counts(request->connection, request->number, counts);
    return request_searched(request, &search, status);
}

int serve_watch(struct request *request)
{
    struct search search;
    int status = request_search(request, &search);

    if (status)
        return status;
    if (!(status = wait_begin(request, &search, WAITER_WATCHER, NULL)))
        reply_value(request->connection, request->number, 0);
    return request_searched(request, &search, status);
}

/* Drops from the found entries those that a take has asked for, and returns how many are left. */
static size_t drop_wanted(struct node *node, const struct buffer *interest, size_t count)
{
    struct reader args = {.at = interest->data, .left = 2};
    struct slice space = read_str(&args), msgpack = read_raw(&args);
    struct search search;
    struct error error;
    size_t left = 0;

    if (search_open(&search, &node->spaces, space, msgpack, &error))
        return count;
    for (size_t i = 0; i < count; i++)
        if (!search_matches(&search, node->found[i]))
            node->found[left++] = node->found[i];
    search_close(&search);
    return left;
}

static size_t count_unwanted(struct node *node, size_t count)
{
    LIST_EACH (link, &node->connections) {
        const struct connection *connection = CONTAINER_OF(link, struct connection, link);
        for (size_t i = 0; i < CONNECTION_INTERESTS && count > 0; i++)
            if (connection->interests[i].size > 0)
                count = drop_wanted(node, &connection->interests[i], count);
    }
    return count;
}

int serve_unwanted(struct request *request)
{
    static const struct page sample = {ENTRY_READY, 0, UINT64_MAX, UNWANTED_SAMPLE, SIZE_MAX};
    struct search search;
    size_t count;
    int status = request_search(request, &search);

    if (status)
        return status;
    if (!(status = search_find(&search, &sample, request->node->found, &count, request->error)))
        reply_value(request->connection, request->number, count_unwanted(request->node, count));
    return request_searched(request, &search, status);
}

static void pack_standings(struct buffer *out, const struct replica_stats *stats)
{
    pack_array(out, stats->count);
    for (size_t i = 0; i < stats->count; i++) {
        struct pairs node = pairs_begin(out);
        pack_str(pairs_key(&node, "name"), slice_of(stats->members[i]));
        pack_str(pairs_key(&node, "role"), slice_of(stats->roles[i]));
        if (stats->lags[i] < 0)
            pack_nil(pairs_key(&node, "lag"));
        else
            pack_int(pairs_key(&node, "lag"), stats->lags[i]);
        pairs_end(&node);
    }
}

static void pack_cluster(struct pairs *names, const struct node *node)
{
    struct replica_stats stats = replica_stats(node->replica);
    struct error why = {0};
    char id[17];

    snprintf(id, sizeof id, "%016" PRIx64, stats.cluster);
    pack_str(pairs_key(names, "role"), slice_of(stats.role));
    pack_str(pairs_key(names, "cluster"), slice_of(stats.cluster ? id : ""));
    pack_str(pairs_key(names, "leader"), slice_of(stats.leader));
    pack_uint(pairs_key(names, "epoch"), stats.epoch);
    pack_uint(pairs_key(names, "log_epoch"), stats.log_epoch);
    pack_uint(pairs_key(names, "position"), stats.position);
    pack_uint(pairs_key(names, "lag"), stats.lag);
    pack_uint(pairs_key(names, "copies"), stats.copies);
    pack_array(pairs_key(names, "members"), stats.count);
    for (size_t i = 0; i < stats.count; i++)
        pack_str(names->out, slice_of(stats.members[i]));
    pack_uint(pairs_key(names, "nodes"), node->options.cluster.nodes);
    pack_standings(pairs_key(names, "standings"), &stats);
    if (!node->serving && (stats.full || !replica_leader(node->replica)))
        replica_explain(node->replica, &why);
    pack_str(pairs_key(names, "trouble"), slice_of(why.text));
}

static void pack_stats(struct buffer *out, const struct node *node)
{
    const struct spaces *spaces = &node->spaces;
    struct log_stats disk = node->log ? log_stats(node->log) : (struct log_stats){0};
    size_t definitions = pubsub_count_definitions(&node->pubsub); /* which are nobody's work */
    const struct {
        const char *name;
        uint64_t value;
    } figures[] = {
        {"uptime_ms", (uint64_t)spaces->now.steady_ms},
        {"tuples", spaces_population(spaces) - definitions},
        {"ready", spaces->counts[ENTRY_READY] - definitions},
        {"held", spaces->counts[ENTRY_HELD]},
        {"delayed", spaces->counts[ENTRY_DELAYED]},
        {"dead", spaces->counts[ENTRY_DEAD]},
        {"spaces", spaces->by_serial.count - spaces->unused_count},
        {"destinations", node->pubsub.by_serial.count},
        {"connections", node->connection_count},
        {"max_connections", node->options.max_connections},
        {"waiting", node->wait_count},
        {"sessions", node->sessions.by_id.count},
        {"answers", node->sessions.answer_count},
        {"requests", node->requests},
        {"writes", node->writes},
        {"takes", node->takes},
        {"published", node->published},
        {"visits", spaces->visits},
        {"memory_bytes", node->memory.used},
        {"max_memory_bytes", node->options.max_memory},
        {"buffer_bytes", node->buffers.used},
        {"disk_bytes", disk.disk_bytes},
        {"syncs", disk.syncs},
        {"snapshots", disk.snapshots},
    };

    pack_array(out, 1);
    struct pairs names = pairs_begin(out);
    if (node->replica)
        pack_cluster(&names, node);
    else
        pack_str(pairs_key(&names, "role"), slice_of("single"));
    pack_str(pairs_key(&names, "version"), slice_of(MUSTER_VERSION));
    pack_bool(pairs_key(&names, "durable"), node->log != NULL);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        pack_uint(pairs_key(&names, figures[i].name), figures[i].value);
    pairs_end(&names);
}

void node_pack_stats(const struct node *node, struct buffer *item)
{
    pack_array(item, 1);
    pack_stats(item, node);
}

int serve_stats(struct request *request)
{
    struct buffer item = {0};

    node_pack_stats(request->node, &item);
    return request_reply_items(request, 0, &item, 1);
}
