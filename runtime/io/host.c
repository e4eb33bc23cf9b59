#include "runtime/io/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "runtime/io/folder.h"
#include "runtime/io/heap.h"
#include "runtime/io/peering.h"
#include "runtime/io/store.h"
#include "runtime/io/ticker.h"

enum {
    DEFAULT_CONNECTIONS = 10000,
    OWN_DESCRIPTORS = 64, /* left for the store, the listeners and refusing one more */
    REMINDER_MS = 60000,
};

struct host {
    struct ticker ticker;
    struct heap heap;
    struct node *node;
    struct store *store;     /* NULL in memory */
    struct peering *peering; /* NULL outside a cluster */
    bool replayed, misread;  /* any record of the store's, and the latest */
    uint64_t arrivals;
    int64_t started_ms;
    int64_t remind_ms[HOST_REFUSALS];
    muster_failure_cb *on_failure;
    muster_notice_cb *on_notice;
    void *arg;
};

static size_t default_memory(void)
{
    uint64_t total = uv_get_total_memory(), allowed = uv_get_constrained_memory();
    return (size_t)MIN((allowed && allowed < total ? allowed : total) / 2, SIZE_MAX / 2);
}

static size_t possible_connections(size_t wanted)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files))
        return wanted;
    return (size_t)MIN(wanted, files.rlim_cur - MIN(OWN_DESCRIPTORS, files.rlim_cur / 2));
}

static void tell_time(struct host *host)
{
    uv_timeval64_t wall;

    uv_gettimeofday(&wall);
    node_set_time(host->node, (struct instant){steady_ms() - host->started_ms,
                                               wall.tv_sec * 1000 + wall.tv_usec / 1000});
}

/* The disk and the other nodes get their work before the clients get their replies. */
static void work(struct host *host)
{
    if (host->peering)
        peering_receive(host->peering, host->node);
    tell_time(host);
    node_turn(host->node);
    if (host->store && store_gather(host->store, host->arrivals))
        ticker_hurry(&host->ticker);
    if (host->peering)
        peering_send(host->peering, host->node);
}

void host_warn(struct host *host, enum host_refusal refusal, const char *cause)
{
    static const char *const consequences[HOST_REFUSALS] = {
        [HOST_REFUSES_WRITES] = "refusing writes",
        [HOST_REFUSES_CLIENTS] = "keeping new clients waiting",
    };
    char text[64 + sizeof(struct error)];

    if (!host->on_notice || steady_ms() < host->remind_ms[refusal])
        return;
    host->remind_ms[refusal] = steady_ms() + REMINDER_MS;
    snprintf(text, sizeof text, "%s: %s", consequences[refusal], cause);
    host->on_notice(text, host->arg);
}

void host_turn(struct host *host)
{
    work(host);
    for (struct port *port; (port = node_next_changed(host->node));)
        port->on_change(port);
    int64_t idle_ms = node_idle_ms(host->node);
    const struct error *failure = host_failure(host);
    const char *shortage = node_shortage(host->node);

    if (shortage)
        host_warn(host, HOST_REFUSES_WRITES, shortage);
    if (host->peering && !failure) {
        peering_report(host->peering, host->node);
        idle_ms = MIN(idle_ms, peering_idle_ms(host->peering));
    }
    int64_t release_ms = heap_release(&host->heap, node_memory_bytes(host->node));
    ticker_sleep(&host->ticker, MIN(idle_ms, release_ms));

    muster_failure_cb *on_failure = host->on_failure;
    if (failure && on_failure) {
        host->on_failure = NULL;
        on_failure(failure->status, failure->text, host->arg);
    }
}

static void on_turn(struct ticker *ticker)
{
    host_turn(CONTAINER_OF(ticker, struct host, ticker));
}

void host_hurry(struct host *host)
{
    ticker_hurry(&host->ticker);
}

static void on_progress(void *host)
{
    host_hurry(host);
}

static int replay(void *arg, struct slice record, struct error *error)
{
    struct host *host = arg;
    int status = node_replay(host->node, record, error);

    host->replayed = true;
    host->misread = status != MUSTER_OK;
    return status;
}

/* In place of any that it has. */
static int make_node(struct host *host, const muster_node_options *options, bool wary,
                     struct error *error)
{
    struct node_options own = {
        .max_memory = options->max_memory ? options->max_memory : default_memory(),
        .max_connections = possible_connections(options->max_connections ? options->max_connections
                                                                         : DEFAULT_CONNECTIONS),
        .cluster = {.nodes = host->peering ? peering_count_nodes(host->peering) : 0, .wary = wary},
    };
    int failed = uv_random(NULL, NULL, &own.seed, sizeof own.seed, 0, NULL);

    if (failed)
        return error_set(error, MUSTER_EIO, "no random numbers: %s", uv_strerror(failed));
    if (host->node)
        node_free(host->node);
    return (host->node = node_new(&own)) ? MUSTER_OK : error_no_memory(error);
}

/*
 * A cluster's node sets a damaged store aside. A record that passed its checksum and yet cannot be
 * read is no damage, but a later release's. That the node must then be wary is found from its
 * folder, since it may crash before its new log says so.
 */
static int open_store(struct host *host, uv_loop_t *loop, const muster_node_options *options,
                      struct error *error)
{
    struct store_options store = {options->folder, replay, on_progress, host};
    int status = store_open(&host->store, loop, &store, error);
    bool set_aside = false;

    if (status == MUSTER_EDAMAGED && host->peering && !host->misread &&
        !(status = folder_set_aside(options->folder, error))) {
        if (options->on_notice)
            options->on_notice(error->text, options->arg);
        set_aside = true;
        status = store_open(&host->store, loop, &store, error);
    }
    if (!status && host->peering &&
        (set_aside || (!host->replayed && folder_has_set_aside(options->folder))))
        status = make_node(host, options, true, error);
    return status;
}

static int start_node(struct host *host, uv_loop_t *loop, const muster_node_options *options,
                      struct error *error)
{
    int status = make_node(host, options, false, error);

    if (!status && options->folder)
        status = open_store(host, loop, options, error);
    if (!status)
        status = node_start(host->node, host->store ? store_log(host->store) : NULL, error);
    if (status && host->store)
        store_close(host->store);
    if (status && host->node)
        node_free(host->node);
    return status;
}

int host_open(struct host **host, uv_loop_t *loop, const muster_node_options *options,
              struct error *error)
{
    struct host *made = calloc(1, sizeof *made);
    int status = made ? MUSTER_OK : error_no_memory(error);

    if (!status && (options->roster || options->bind))
        status = peering_open(&made->peering, loop, &made->ticker, options, error);
    if (!status && (status = start_node(made, loop, options, error)) && made->peering)
        peering_close(made->peering);
    if (status) {
        free(made);
        return status;
    }
    made->started_ms = steady_ms();
    made->on_failure = options->on_failure;
    made->on_notice = options->on_notice;
    made->arg = options->arg;
    ticker_start(&made->ticker, loop, on_turn);
    *host = made;
    return MUSTER_OK;
}

static void on_closed(struct ticker *ticker)
{
    struct host *host = CONTAINER_OF(ticker, struct host, ticker);

    node_free(host->node);
    heap_close(&host->heap);
    free(host);
}

void host_close(struct host *host)
{
    if (host->peering) {
        node_retire(host->node);
        work(host);
        peering_close(host->peering);
    }
    if (host->store)
        store_close(host->store);
    ticker_close(&host->ticker, on_closed);
}

bool host_connect(struct host *host, struct port *port)
{
    ticker_hurry(&host->ticker);
    return (port->connection = connection_open(host->node, port));
}

void host_disconnect(struct host *host, struct port *port)
{
    tell_time(host);
    connection_close(port->connection);
    port->connection = NULL;
    ticker_hurry(&host->ticker);
}

void host_feed(struct host *host, struct port *port, struct slice bytes)
{
    tell_time(host);
    host->arrivals++;
    connection_receive(port->connection, bytes);
}

void host_pack_stats(struct host *host, struct buffer *item)
{
    tell_time(host);
    node_pack_stats(host->node, item);
}

const struct error *host_failure(const struct host *host)
{
    if (host->peering && peering_failure(host->peering))
        return peering_failure(host->peering);
    return node_failure(host->node);
}
