/*
 * The works `jobs` and `tuples`. A lane writes a tuple and then takes one, so there is always one
 * to take. Each has a lifetime, in case we are killed.
 */
#include <stdlib.h>

#include "runtime/program/bench/clients.h"

struct rig {
    struct clients clients;
    muster_template *pattern;
    muster_fetch how;
};

static struct rig *rig_of(const struct client_lane *lane)
{
    return CONTAINER_OF(lane->clients, struct rig, clients);
}

static void on_finished(muster_future *future, int status, void *arg)
{
    struct client_lane *lane = arg;

    (void)future;
    if (!lane_check(lane, status))
        return;
    pacer_note_arrival(&lane->clients->bench->pacer, lane->due_ns);
    lane->clients->finished++;
    lane_free(lane);
}

static void on_taken(muster_future *future, int status, void *arg)
{
    struct client_lane *lane = arg;
    muster_tuple *tuple = status ? NULL : muster_future_claim(future, 0);

    if (status == MUSTER_ETIMEOUT)
        bench_fail(lane->clients->bench, EXIT_REFUSED, "an item that was written never arrived");
    if (!tuple) {
        lane_check(lane, status ? status : MUSTER_ENOMEM);
        return;
    }
    clients_receive(lane->clients, muster_tuple_field(tuple, 2));
    const char *token = muster_tuple_lease(tuple);
    if (!token) {
        on_finished(future, status, lane);
    } else {
        lane_check(lane, status);
        status = muster_finish_async(lane->space, &token, 1, NULL, 0, &lane->future);
        lane_follow(lane, status, on_finished);
    }
    muster_tuple_free(tuple);
}

static void on_written(muster_future *future, int status, void *arg)
{
    struct client_lane *lane = arg;
    const struct rig *rig = rig_of(lane);

    (void)future;
    if (!lane_check(lane, status))
        return;
    status = muster_take_async(lane->space, rig->pattern, &rig->how, &lane->future);
    lane_follow(lane, status, on_taken);
}

static void write_item(struct client_lane *lane, muster_value payload)
{
    muster_tuple *tuple = muster_tuple_new();
    int status =
        tuple ? muster_tuple_add(tuple, NULL, muster_str(lane->clients->name)) : MUSTER_ENOMEM;

    if (!status)
        status = muster_tuple_add(tuple, NULL, payload);
    if (!status)
        status = muster_tuple_set_ttl(tuple, lane->clients->patience_ms);
    if (!status)
        status = muster_write_async(lane->space, &tuple, 1, &lane->future);
    lane_follow(lane, status, on_written);
    muster_tuple_free(tuple);
}

static void open_rig(struct bench *bench)
{
    struct rig *rig = bench->rig = bench_allocate(bench, 1, sizeof *rig);

    if (!rig)
        return;
    rig->clients = (struct clients){.bench = bench, .start = write_item, .copies = 1};
    clients_open(&rig->clients);
    rig->how.lease_ms = bench->work == &work_jobs ? rig->clients.patience_ms : 0;
    rig->pattern = muster_templatef("%s :bytes", rig->clients.name);
    if (!rig->pattern)
        bench_check(bench, MUSTER_ENOMEM);
}

static void run(struct bench *bench, int64_t rate)
{
    struct rig *rig = bench->rig;
    clients_run(&rig->clients, rate);
}

/* Only a run that has failed leaves any. */
static void take_leftovers(struct rig *rig)
{
    static const muster_fetch all = {.limit = MUSTER_MAX_FETCH};
    muster_space *space = rig->clients.bench->session->space;

    for (int status = MUSTER_OK; !status;) {
        muster_future *future = NULL;
        status = muster_take_async(space, rig->pattern, &all, &future);
        status = clients_await(&rig->clients, status, &future);
        muster_future_free(future);
    }
}

static void close_rig(struct bench *bench)
{
    struct rig *rig = bench->rig;

    if (rig->clients.finished < bench->pacer.started && !rig->clients.cut_off)
        take_leftovers(rig);
    clients_close(&rig->clients);
    muster_template_free(rig->pattern);
    free(rig);
}

const struct work work_jobs = {
    .name = "jobs",
    .defaults = {.clients = 50, .in_flight = 1},
    .options = {CLIENT_OPTIONS},
    .open = open_rig,
    .run = run,
    .close = close_rig,
};

const struct work work_tuples = {
    .name = "tuples",
    .defaults = {.clients = 50, .in_flight = 1},
    .options = {CLIENT_OPTIONS},
    .open = open_rig,
    .run = run,
    .close = close_rig,
};
