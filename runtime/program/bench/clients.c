#include "runtime/program/bench/clients.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "runtime/program/connection.h"
#include "runtime/program/process.h"

enum {
    OWN_DESCRIPTORS = 32,
    CONNECTING_AT_ONCE = 32,
    DEFAULT_RECONNECT_MS = 30000,
    MAX_RECONNECT_MS = 3600 * 1000,
    SLACK_MS = 3000, /* longer than a first connection is tried */
    TICK_MS = 200,
};

static uint64_t hash_of(struct bench_item item)
{
    return XXH3_64bits(&item, sizeof item);
}

static bool check(struct clients *clients, int status)
{
    clients->cut_off |= exit_code_of(status) == EXIT_UNREACHABLE;
    return bench_check(clients->bench, status);
}

static void give_up_on_node(struct clients *clients)
{
    clients->cut_off = true;
    bench_fail(clients->bench, EXIT_UNREACHABLE, "the node has not answered for %" PRId64 " s",
               clients->patience_ms / 1000);
}

int clients_await(struct clients *clients, int status, muster_future **future)
{
    struct session *session = clients->bench->session;
    int64_t deadline_ms = session_now(session) + clients->patience_ms;

    if (status)
        return status;
    session_wake_on(session, *future);
    while ((status = muster_future_wait(*future, 0)) == MUSTER_EPENDING) {
        if (session->gave_up)
            bench_adopt(clients->bench, EXIT_SIGNAL + session->signal);
        if (session->gave_up || session_now(session) > deadline_ms) {
            give_up_on_node(clients);
            break;
        }
        session_nap(session, TICK_MS);
    }
    return status;
}

bool clients_complete(struct clients *clients, int status, muster_future **future)
{
    bool succeeded = check(clients, clients_await(clients, status, future));

    if (!status)
        muster_future_free(*future);
    return succeeded;
}

/* Waits for an answer on each, so that no run has a handshake in it. */
static void connect_some(struct clients *clients, const char *url, const muster_options *options,
                         muster_space **spaces, size_t count)
{
    muster_future *future;

    for (size_t i = 0; i < count && !bench_is_stopping(clients->bench); i++)
        check(clients, muster_open(&spaces[i], url, options));
    for (size_t i = 0; i < count && !bench_is_stopping(clients->bench); i++)
        clients_complete(clients, muster_stats_async(spaces[i], &future), &future);
}

static void connect_all(struct clients *clients)
{
    struct bench *bench = clients->bench;
    muster_options options = connection_options(bench->session, bench->arguments, false);
    const char *url;

    options.space = BENCH_NAME;
    bench_adopt(bench, connection_find_url(bench->arguments, &url));
    connect_some(clients, url, &options, &bench->session->space, 1);
    options.on_connection = NULL; /* one may speak for all */
    for (size_t i = 0; i < clients->connection_count; i += CONNECTING_AT_ONCE)
        connect_some(clients, url, &options, &clients->connections[i],
                     MIN(clients->connection_count - i, CONNECTING_AT_ONCE));
}

void clients_open(struct clients *clients)
{
    struct bench *bench = clients->bench;
    const struct settings *settings = &bench->settings;
    const struct arguments *arguments = bench->arguments;
    uint64_t random = now_ns();

    uv_random(NULL, NULL, &random, sizeof random, 0, NULL);
    snprintf(clients->name, sizeof clients->name, "%016" PRIx64, random);
    clients->patience_ms =
        SLACK_MS + (GIVEN(arguments, RECONNECT) ? MIN(arguments->reconnect_ms, MAX_RECONNECT_MS)
                                                : DEFAULT_RECONNECT_MS);
    clients->connection_count = (size_t)(settings->clients + settings->consumers);
    clients->lane_count = (size_t)(settings->clients * settings->in_flight);
    clients->backlog = MAX(clients->backlog, clients->lane_count);
    clients->connections = bench_allocate(bench, clients->connection_count, sizeof(muster_space *));
    clients->lanes = bench_allocate(bench, clients->lane_count, sizeof(struct client_lane));
    clients->payload = bench_allocate(bench, (size_t)settings->size, 1);
    if (!process_allow_descriptors(OWN_DESCRIPTORS + clients->connection_count))
        bench_fail(bench, EXIT_REFUSED,
                   "%zu connections need more open files than `ulimit -n` allows",
                   clients->connection_count);
    if (bench->code)
        return;

    connect_all(clients);
    list_init(&clients->free_lanes);
    for (size_t i = 0; i < clients->lane_count; i++) {
        struct client_lane *lane = &clients->lanes[i];
        lane->clients = clients;
        lane->space = clients->connections[i % (size_t)settings->clients];
        list_append(&clients->free_lanes, &lane->link);
    }
}

void clients_close(struct clients *clients)
{
    for (size_t i = 0; clients->lanes && i < clients->lane_count; i++)
        muster_future_free(clients->lanes[i].future);
    for (size_t i = 0; clients->connections && i < clients->connection_count; i++)
        if (clients->connections[i])
            muster_close(clients->connections[i]);
    free(clients->connections);
    free(clients->lanes);
    free(clients->payload);
}

void lane_free(struct client_lane *lane)
{
    list_append(&lane->clients->free_lanes, &lane->link);
    lane->clients->busy_lanes--;
    session_wake(lane->clients->bench->session);
}

bool lane_check(struct client_lane *lane, int status)
{
    if (!check(lane->clients, status))
        lane_free(lane);
    muster_future_free(lane->future);
    lane->future = NULL;
    return !status;
}

void lane_follow(struct client_lane *lane, int status, muster_future_cb *callback)
{
    if (status)
        lane_check(lane, status);
    else
        muster_future_then(lane->future, callback, lane);
}

static uint64_t unfinished(const struct clients *clients)
{
    return clients->bench->pacer.started - clients->finished;
}

static bool start_item(struct bench_item item, void *arg)
{
    struct clients *clients = arg;
    size_t size = (size_t)clients->bench->settings.size;

    if (list_empty(&clients->free_lanes) || unfinished(clients) >= clients->backlog)
        return false;
    struct client_lane *lane =
        CONTAINER_OF(list_shift(&clients->free_lanes), struct client_lane, link);
    clients->busy_lanes++;
    clients->balance += hash_of(item) * clients->copies;
    lane->due_ns = item.due_ns;
    item_write(item, clients->payload, size);
    clients->start(lane, muster_bytes(clients->payload, size));
    return true;
}

uint64_t clients_receive(struct clients *clients, muster_value payload)
{
    struct bench *bench = clients->bench;
    struct slice bytes = {payload.data, payload.type == MUSTER_BYTES ? payload.size : 0};
    struct bench_item item;

    if (!item_read(&item, bytes, (size_t)bench->settings.size) ||
        item.number >= bench->pacer.started) {
        bench_fail(bench, EXIT_REFUSED, "an item has arrived that was damaged, or never sent");
        return UNTIMED;
    }
    clients->balance -= hash_of(item);
    return item.due_ns;
}

/* Once something has failed, items may never come. But tidying up must follow every request. */
static bool is_waiting(const struct clients *clients)
{
    return clients->busy_lanes > 0 || (clients->finished < clients->bench->pacer.started &&
                                       !bench_is_stopping(clients->bench));
}

static void note_stall(struct clients *clients)
{
    if (clients->busy_lanes > 0)
        give_up_on_node(clients);
    else
        bench_fail(clients->bench, EXIT_REFUSED, "%" PRIu64 " item%s never arrived",
                   unfinished(clients), plural(unfinished(clients)));
}

void clients_run(struct clients *clients, int64_t rate)
{
    struct bench *bench = clients->bench;
    struct session *session = bench->session;
    int64_t progress_ms = session_now(session);
    bool starting = true;

    pacer_begin(&bench->pacer, (double)rate, bench->settings.time_ms);
    while (!session->gave_up && !clients->cut_off) {
        starting =
            starting && !bench_is_stopping(bench) &&
            pacer_advance(&bench->pacer, (size_t)bench->settings.clients, start_item, clients);
        if (!starting)
            pacer_end(&bench->pacer);
        if (!starting && !is_waiting(clients))
            break;
        uint64_t finished = clients->finished;
        session_nap(session, TICK_MS);
        if (clients->finished != finished || !is_waiting(clients))
            progress_ms = session_now(session);
        else if (session_now(session) - progress_ms > clients->patience_ms)
            note_stall(clients);
    }
    pacer_end(&bench->pacer);
    clients->cut_off |= session->gave_up;
    bench->pacer.figures.arrivals /= clients->copies;
    if (clients->balance != 0 && !bench_is_stopping(bench))
        bench_fail(bench, EXIT_REFUSED, "some items arrived twice, or in place of others");
}
