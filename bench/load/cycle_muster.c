/* Muster's requests: asynchronous calls on the generator's loop, one tuple each. */
#include "bench/load/cycle.h"
#include "bench/load/muster.h"

enum {
    LEASE_MS = 30000
};

struct client {
    muster_space *space;
    muster_template *items;
    muster_fetch how;
};

struct client *client_open(uv_loop_t *loop, const char *socket_path, size_t lanes, bool jobs)
{
    (void)lanes;
    struct client *client = must_have(malloc(sizeof *client));
    *client = (struct client){
        .space = open_on_loop(loop, socket_path),
        .items = must_have(muster_templatef("job :bytes")),
        .how = {.lease_ms = jobs ? LEASE_MS : 0},
    };
    return client;
}

void client_close(struct client *client)
{
    muster_close(client->space);
    muster_template_free(client->items);
    free(client);
}

static void on_written(muster_future *future, int status, void *lane)
{
    check(status);
    muster_future_free(future);
    lane_written(lane);
}

void client_write(struct lane *lane, const char *payload, size_t size)
{
    muster_tuple *tuple = must_have(muster_tuple_new());
    check(muster_tuple_add(tuple, NULL, muster_str("job")));
    check(muster_tuple_add(tuple, NULL, muster_bytes(payload, size)));
    muster_future *future;
    check(muster_write_async(lane->client->space, &tuple, 1, &future));
    muster_future_then(future, on_written, lane);
    muster_tuple_free(tuple);
}

static void on_taken(muster_future *future, int status, void *arg)
{
    check(status);
    struct lane *lane = arg;
    muster_tuple *tuple = muster_future_claim(future, 0);
    muster_future_free(future);
    if (lane->client->how.lease_ms)
        snprintf(lane->receipt, sizeof lane->receipt, "%s", muster_tuple_lease(tuple));
    muster_value payload = muster_tuple_field(tuple, 2);
    lane_taken(lane, payload.data, payload.size);
    muster_tuple_free(tuple);
}

void client_take(struct lane *lane)
{
    const struct client *client = lane->client;
    muster_future *future;
    check(muster_take_async(client->space, client->items, &client->how, &future));
    muster_future_then(future, on_taken, lane);
}

static void on_finished(muster_future *future, int status, void *lane)
{
    check(status);
    muster_future_free(future);
    lane_finished(lane);
}

void client_finish(struct lane *lane)
{
    const char *token = lane->receipt;
    muster_future *future;
    check(muster_finish_async(lane->client->space, &token, 1, NULL, 0, &future));
    muster_future_then(future, on_finished, lane);
}
