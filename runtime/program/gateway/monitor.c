#include "runtime/program/gateway/monitor.h"

#include <stdlib.h>

#include "runtime/program/gateway/edge.h"
#include "runtime/program/gateway/metrics.h"

enum {
    PATIENCE_MS = 1000
};

/* One question to the node, for all the requests that come while it is open. */
struct inquiry {
    struct monitor *monitor;
    void (*ask)(struct monitor *monitor);
    void (*answer)(struct monitor *monitor, struct exchange *exchange, int status);
    uv_timer_t timer;
    muster_future *future;
    struct list askers;
    bool overdue;
};

struct asker {
    struct exchange *exchange;
    struct list link;
};

struct monitor {
    struct edge *edge;
    muster_space *space, *all_spaces;
    struct inquiry probe, survey;
    int open_timers;

    /* How far the survey has come. */
    size_t listing;
    struct depths depths;
};

static void answer_askers(struct inquiry *inquiry, int status)
{
    for (struct list *link; (link = list_shift(&inquiry->askers));) {
        struct asker *asker = CONTAINER_OF(link, struct asker, link);
        inquiry->answer(inquiry->monitor, asker->exchange, status);
        free(asker);
    }
}

static void conclude(struct inquiry *inquiry, int status)
{
    muster_future_free(inquiry->future);
    inquiry->future = NULL;
    inquiry->overdue = false;
    uv_timer_stop(&inquiry->timer);
    answer_askers(inquiry, status);
}

/* The question stays open, so that a node that is stuck is not asked again and again. */
static void on_overdue(uv_timer_t *timer)
{
    struct inquiry *inquiry = CONTAINER_OF(timer, struct inquiry, timer);

    inquiry->overdue = true;
    answer_askers(inquiry, MUSTER_EPENDING);
}

/* Goes on from a call that returned `status` and made `*future`. */
static void pursue(struct inquiry *inquiry, int status, muster_future **future,
                   muster_future_cb *callback)
{
    if (status) {
        conclude(inquiry, status);
        return;
    }
    muster_future_free(inquiry->future);
    inquiry->future = *future;
    muster_future_then(*future, callback, inquiry->monitor);
}

static void on_gone(void *arg)
{
    struct asker *asker = arg;

    list_remove(&asker->link);
    free(asker);
}

static void inquire(struct inquiry *inquiry, struct exchange *exchange)
{
    struct asker *asker = inquiry->overdue ? NULL : malloc(sizeof *asker);

    if (!asker) {
        inquiry->answer(inquiry->monitor, exchange,
                        inquiry->overdue ? MUSTER_EPENDING : MUSTER_ENOMEM);
        return;
    }
    asker->exchange = exchange;
    list_append(&inquiry->askers, &asker->link);
    exchange->on_gone = on_gone;
    exchange->arg = asker;
    if (inquiry->future)
        return;
    uv_update_time(inquiry->timer.loop);
    uv_timer_start(&inquiry->timer, on_overdue, PATIENCE_MS, 0);
    inquiry->ask(inquiry->monitor);
}

static void on_probed(muster_future *future, int status, void *monitor)
{
    (void)future;
    conclude(&((struct monitor *)monitor)->probe, status);
}

/* Even a count waits for the leader, for its disk and for a majority. */
static void probe(struct monitor *monitor)
{
    muster_template *pattern = muster_template_new();
    muster_future *future;
    int status = pattern ? muster_count_async(monitor->space, pattern, &future) : MUSTER_ENOMEM;

    muster_template_free(pattern);
    pursue(&monitor->probe, status, &future, on_probed);
}

/* Anybody may ask, and the node's own words would name its peers and its files. */
static void answer_health(struct monitor *monitor, struct exchange *exchange, int status)
{
    const char *reason = status == MUSTER_EUNREACHABLE ? "this node has no leader with a majority"
                         : status == MUSTER_EPENDING   ? "this node has not answered for a second"
                         : status == MUSTER_ELIMIT     ? "this node is at a limit"
                                                       : "this node has failed";
    (void)monitor;
    if (status)
        exchange_refuse(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, "%s", reason);
    else
        exchange_answer(exchange, HTTP_STATUS_OK, "text/plain; charset=utf-8", slice_of("ok\n"));
}

static const struct depth_source {
    int (*fetch)(muster_space *space, const muster_tuple *after, muster_future **future);
    bool (*add)(struct depths *depths, const muster_tuple *listed);
} listings[] = {
    {muster_spaces_async, depths_add_space},
    {muster_destinations_async, depths_add_destination},
};

static void on_page(muster_future *future, int status, void *arg);

static void fetch_page(struct monitor *monitor, const muster_tuple *after)
{
    muster_future *future;
    int status = listings[monitor->listing].fetch(monitor->all_spaces, after, &future);

    pursue(&monitor->survey, status, &future, on_page);
}

static void on_page(muster_future *future, int status, void *arg)
{
    struct monitor *monitor = arg;
    muster_tuple *last = NULL;
    bool more = status == MUSTER_OK;

    for (size_t i = 0; more && i < muster_future_size(future); i++) {
        muster_tuple_free(last);
        last = muster_future_claim(future, i);
        more = listings[monitor->listing].add(&monitor->depths, last);
    }
    if (status && status != MUSTER_ETIMEOUT)
        conclude(&monitor->survey, status);
    else if (more || ++monitor->listing < COUNT_OF(listings))
        fetch_page(monitor, more ? last : NULL);
    else
        conclude(&monitor->survey, MUSTER_OK);
    muster_tuple_free(last);
}

static void survey(struct monitor *monitor)
{
    depths_free(&monitor->depths);
    monitor->listing = 0;
    fetch_page(monitor, NULL);
}

static void answer_metrics(struct monitor *monitor, struct exchange *exchange, int status)
{
    struct text out = {0};
    muster_tuple *stats;

    if (muster_node_stats(monitor->edge->gateway.node, &stats) == MUSTER_OK)
        metrics_print(&out, stats, monitor->edge->conduits.count, status ? NULL : &monitor->depths);
    if (!stats || out.failed)
        exchange_refuse(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, "out of memory");
    else
        exchange_answer(exchange, HTTP_STATUS_OK, "text/plain; version=0.0.4; charset=utf-8",
                        text_slice(&out));
    muster_tuple_free(stats);
    text_free(&out);
}

static void start_inquiry(struct inquiry *inquiry, struct monitor *monitor)
{
    inquiry->monitor = monitor;
    list_init(&inquiry->askers);
    uv_timer_init(monitor->edge->gateway.loop, &inquiry->timer);
    inquiry->timer.data = monitor;
    monitor->open_timers++;
}

/* NULL if the request has been refused. Its client gives up as soon as the node refuses it. */
static struct monitor *monitor_for(struct gateway *gateway, struct exchange *exchange)
{
    static const muster_options impatient = {
        .connect_ms = 1, .reconnect_ms = 1, .label = "metrics"};
    struct edge *edge = edge_of(gateway);

    if (edge->monitor)
        return edge->monitor;
    struct monitor *monitor = malloc(sizeof *monitor);
    if (monitor)
        *monitor = (struct monitor){edge, .probe = {.ask = probe, .answer = answer_health},
                                    .survey = {.ask = survey, .answer = answer_metrics}};
    if (!monitor || muster_node_connect(gateway->node, &impatient, &monitor->space) ||
        muster_named(monitor->space, MUSTER_ALL_SPACES, &monitor->all_spaces)) {
        muster_close(monitor ? monitor->space : NULL);
        free(monitor);
        exchange_refuse(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, "out of memory");
        return NULL;
    }
    start_inquiry(&monitor->probe, monitor);
    start_inquiry(&monitor->survey, monitor);
    return edge->monitor = monitor;
}

void monitor_serve_health(struct gateway *gateway, struct exchange *exchange)
{
    struct monitor *monitor = monitor_for(gateway, exchange);

    if (monitor)
        inquire(&monitor->probe, exchange);
}

void monitor_serve_metrics(struct gateway *gateway, struct exchange *exchange)
{
    struct monitor *monitor = monitor_for(gateway, exchange);

    if (monitor)
        inquire(&monitor->survey, exchange);
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct monitor *monitor = timer->data;

    if (--monitor->open_timers == 0)
        free(monitor);
}

static void close_inquiry(struct inquiry *inquiry)
{
    muster_future_free(inquiry->future);
    uv_close((uv_handle_t *)&inquiry->timer, on_timer_closed);
}

void monitor_close(struct monitor *monitor)
{
    if (!monitor)
        return;
    close_inquiry(&monitor->probe);
    close_inquiry(&monitor->survey);
    depths_free(&monitor->depths);
    muster_close(monitor->all_spaces);
    muster_close(monitor->space);
}
