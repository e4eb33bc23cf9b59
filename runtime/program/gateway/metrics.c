#include "runtime/program/gateway/metrics.h"

#include <inttypes.h>
#include <stdio.h>

/* Those that are one statistic as it stands. A node outside a cluster lacks the last few. */
static const struct {
    const char *statistic, *name, *help;
} plain[] = {
    {"spaces", "spaces", "Spaces in use, those of destinations included."},
    {"destinations", "destinations", "Queues, subscriptions, topics in use and advertisements."},
    {"connections", "connections", "Connected clients."},
    {"max_connections", "max_connections", "The limit of connections."},
    {"waiting", "waiting_requests", "Blocked requests, watchers and attachments."},
    {"sessions", "sessions", "Clients that are connected or may return."},
    {"requests", "requests_total", "Requests that this node has run."},
    {"writes", "writes_total", "Tuples written and messages sent to queues."},
    {"takes", "takes_total", "Those taken for good, finished or acknowledged."},
    {"published", "published_total", "Messages published."},
    {"visits", "visits_total", "Tuples scanned, timers run and waiting templates checked."},
    {"memory_bytes", "memory_bytes", "Memory for tuples and what belongs to them."},
    {"max_memory_bytes", "max_memory_bytes", "The memory past which writes are refused."},
    {"buffer_bytes", "buffer_bytes", "Memory for the input and output of connections."},
    {"disk_bytes", "disk_bytes", "The size of the folder."},
    {"syncs", "syncs_total", "Syncs of the log."},
    {"snapshots", "snapshots_total", "Snapshots written."},
    {"epoch", "cluster_epoch", "Rises with each new leader."},
    {"position", "cluster_position", "Records that the replicated log has had."},
    {"lag", "cluster_lag_records", "What this disk lacks; on the leader, what the slowest lacks."},
    {"copies", "cluster_copies_total", "Times that this node's log was replaced by a copy."},
};

static const char *const states[] = {"ready", "held", "delayed", "dead"};

static struct slice string_of(const muster_tuple *tuple, const char *name)
{
    muster_value value = muster_tuple_named(tuple, name);

    return value.type == MUSTER_STR ? (struct slice){value.data, value.size} : slice_of("");
}

static void print_family(struct text *out, const char *name, const char *help)
{
    text_format(out, "# HELP muster_%s %s\n# TYPE muster_%s %s\n", name, help, name,
                strstr(name, "_total") ? "counter" : "gauge");
}

static void print_single(struct text *out, const char *name, const char *help, uint64_t value)
{
    print_family(out, name, help);
    text_format(out, "muster_%s %" PRIu64 "\n", name, value);
}

static void add_label(struct text *labels, const char *name, struct slice value)
{
    text_format(labels, "%s%s=\"", labels->size ? "," : "", name);
    for (const char *at = value.data; at < value.data + value.size; at++) {
        if (*at == '\\' || *at == '"' || *at == '\n')
            text_put(labels, "\\");
        text_add(labels, *at == '\n' ? "n" : at, 1);
    }
    text_put(labels, "\"");
}

/* `more` follows the labels. */
static void print_sample(struct text *out, const char *name, const struct text *labels,
                         const char *more, uint64_t value)
{
    out->failed |= labels->failed;
    text_format(out, "muster_%s{", name);
    text_add(out, labels->data, labels->size);
    text_format(out, "%s} %" PRIu64 "\n", more, value);
}

static void print_states(struct text *out, const char *name, const struct text *labels,
                         const muster_tuple *counts)
{
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        muster_value count = muster_tuple_named(counts, states[i]);
        char state[32];
        snprintf(state, sizeof state, "%sstate=\"%s\"", labels->size ? "," : "", states[i]);
        if (count.type == MUSTER_INT)
            print_sample(out, name, labels, state, count.uinteger);
    }
}

static bool has_room(struct depths *depths, size_t *count)
{
    depths->partial |= ++*count > METRICS_MAX_LISTED;
    return *count <= METRICS_MAX_LISTED;
}

bool depths_add_space(struct depths *depths, const muster_tuple *space)
{
    struct text labels = {0};

    if (!has_room(depths, &depths->spaces))
        return false;
    add_label(&labels, "space", string_of(space, "name"));
    print_states(&depths->tuples, "space_tuples", &labels, space);
    text_free(&labels);
    return true;
}

/* A durable subscription and one that is only shared may have the same name. */
static struct slice kind_of(const muster_tuple *destination)
{
    return muster_tuple_named(destination, "durable").boolean ||
                   !slice_equal(string_of(destination, "kind"), slice_of("subscription"))
               ? string_of(destination, "kind")
               : slice_of("shared");
}

/* A temporary one has a new name each time, which would make a series of its own. */
bool depths_add_destination(struct depths *depths, const muster_tuple *destination)
{
    struct slice name = string_of(destination, "name"), space = string_of(destination, "space");
    struct text labels = {0};

    if (muster_tuple_named(destination, "ready").type != MUSTER_INT ||
        (name.size > 0 && name.data[0] == '$'))
        return true;
    if (!has_room(depths, &depths->destinations))
        return false;
    add_label(&labels, "space", space.size > 0 ? space : slice_of("default"));
    add_label(&labels, "kind", kind_of(destination));
    add_label(&labels, "name", name);
    print_states(&depths->messages, "destination_messages", &labels, destination);
    print_sample(&depths->consumers, "destination_consumers", &labels, "",
                 muster_tuple_named(destination, "consumers").uinteger);
    text_free(&labels);
    return true;
}

void depths_free(struct depths *depths)
{
    text_free(&depths->tuples);
    text_free(&depths->messages);
    text_free(&depths->consumers);
    *depths = (struct depths){0};
}

static void print_samples(struct text *out, const char *name, const char *help,
                          const struct text *samples)
{
    out->failed |= samples->failed;
    if (samples->size > 0)
        print_family(out, name, help);
    text_add(out, samples->data, samples->size);
}

static void print_depths(struct text *out, const struct depths *depths)
{
    print_single(out, "serving", "Whether this node answered a request for the depths.",
                 depths != NULL);
    if (!depths)
        return;
    print_single(out, "depths_truncated", "Whether there were too many depths to list.",
                 depths->partial);
    print_samples(out, "space_tuples", "Tuples in a space.", &depths->tuples);
    print_samples(out, "destination_messages", "Messages in a queue or subscription.",
                  &depths->messages);
    print_samples(out, "destination_consumers", "Consumers of a queue or subscription.",
                  &depths->consumers);
}

static void print_identity(struct text *out, const muster_tuple *stats)
{
    static const char *const roles[] = {"single", "leader", "follower", "waiting"};
    struct text labels = {0};

    add_label(&labels, "version", string_of(stats, "version"));
    if (string_of(stats, "cluster").size > 0)
        add_label(&labels, "cluster", string_of(stats, "cluster"));
    print_family(out, "info", "The release, and the cluster if there is one.");
    print_sample(out, "info", &labels, "", 1);
    text_free(&labels);

    print_family(out, "role", "1 for this node's role.");
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        text_format(out, "muster_role{role=\"%s\"} %d\n", roles[i],
                    slice_equal(string_of(stats, "role"), slice_of(roles[i])));
}

void metrics_print(struct text *out, const muster_tuple *stats, size_t conduits,
                   const struct depths *depths)
{
    muster_value members = muster_tuple_named(stats, "members");

    print_identity(out, stats);
    print_family(out, "uptime_seconds", "Time since this node started.");
    text_format(out, "muster_uptime_seconds %.3f\n",
                (double)muster_tuple_named(stats, "uptime_ms").integer / 1000);
    print_single(out, "durable", "Whether this node keeps its data on disk.",
                 muster_tuple_named(stats, "durable").boolean);
    print_family(out, "tuples", "Tuples and messages, in all spaces.");
    print_states(out, "tuples", &(struct text){0}, stats);
    print_single(out, "gateway_connections", "Connections for STOMP and HTTP.", conduits);
    for (size_t i = 0; i < COUNT_OF(plain); i++) {
        muster_value value = muster_tuple_named(stats, plain[i].statistic);
        if (value.type == MUSTER_INT)
            print_single(out, plain[i].name, plain[i].help, value.uinteger);
    }
    if (members.type == MUSTER_ARRAY) {
        print_single(out, "cluster_members",
                     "Nodes that this one is in touch with, itself included.", members.count);
        print_single(out, "cluster_has_leader", "Whether this node knows of a leader.",
                     string_of(stats, "leader").size > 0);
    }
    print_depths(out, depths);
}
