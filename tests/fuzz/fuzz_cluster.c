/*
 * What a cluster's nodes say to each other: reports, records, copies and clients' tunnels. A node
 * that is lied to may stop with a reason, but it may not crash, spin or leak.
 */
#include "tests/cluster/checker.h"
#include "tests/cluster/guest.h"
#include "tests/fuzz/forger.h"
#include "tests/support/json.h"

struct route {
    struct group *group;
    uint64_t member;
};

int __real_group_send_to(struct group *group, uint64_t member, struct slice message,
                         struct error *error);
int __wrap_group_send_to(struct group *group, uint64_t member, struct slice message,
                         struct error *error);

static void send_forgery(struct slice forgery, void *arg)
{
    const struct route *route = arg;
    struct error error;

    __real_group_send_to(route->group, route->member, forgery, &error);
}

int __wrap_group_send_to(struct group *group, uint64_t member, struct slice message,
                         struct error *error)
{
    struct reader items = reader_open(message.data);
    uint64_t kind = 8 * read_uint(&items) + MIN(message.size / 24, 7);

    if (!forger_pass(message, kind, send_forgery, &(struct route){group, member}))
        return MUSTER_OK;
    return __real_group_send_to(group, member, message, error);
}

int __real_client_receive(struct client *client, struct slice bytes, struct error *error);
int __wrap_client_receive(struct client *client, struct slice bytes, struct error *error);

/* A guest that is told nonsense dials again. */
int __wrap_client_receive(struct client *client, struct slice bytes, struct error *error)
{
    return __real_client_receive(client, bytes, error) ? MUSTER_EUNREACHABLE : MUSTER_OK;
}

static void on_failure(struct call *call, const struct error *error)
{
    (void)error;
    client_retire(&guests[0].client, call);
    free(call);
}

static void on_reply(struct call *call, enum wire_reply kind, struct reader *reply)
{
    (void)kind, (void)reply;
    on_failure(call, NULL);
}

#define run_until(condition, within_ms)                                                            \
    for (int64_t until_ms = sim.now_ms + (within_ms); !(condition) && sim_step(until_ms);)

static void write_through(const struct host *host, struct slice writes)
{
    struct call *call = malloc(sizeof *call);

    must(call);
    *call = (struct call){WIRE_WRITE, CALL_ONCE, 0, writes, 1, on_reply, on_failure, .number = 0};
    guest_hang_up(&guests[0], 0);
    guests[0].host = host->number;
    guest_submit(&guests[0], call);
    run_until(guests[0].client.open == 0, 200);
}

static void start(struct host *host)
{
    host->disk->capacity_bytes = 8 << 20; /* a forged trial may ask for all that there is */
    host->may_fail = host_start(host);
}

/* Any but the leader. */
static struct host *follower(void)
{
    return &sim.hosts[sim_leader() == sim.hosts];
}

static void scene(void)
{
    struct buffer writes = {0};

    json_pack_text(&writes, "[['s',['job',{}],4],['$queue:q',['tea',{}],4]]");
    sim_open(1, (struct setup){.nodes = 3, .log_unit_bytes = 4096, .replica_unit_bytes = 1024});
    forger_reclaim_aborts();
    checker.off = true;
    EACH_HOST (host)
        start(host);
    run_until(sim_is_settled(), 3000);
    write_through(follower(), buffer_slice(&writes));

    struct host *newcomer = follower();
    host_stop(newcomer);
    fake_disk_free(host_swap_disk(newcomer, NULL));
    start(newcomer);
    run_until(sim_is_settled(), 3000);
    write_through(newcomer, buffer_slice(&writes));
    if (sim_leader())
        host_stop(sim_leader());
    run_until(sim_leader(), 1000);

    guest_hang_up(&guests[0], 0);
    client_give_up(&guests[0].client, &(struct error){MUSTER_ECANCELED, "the scene is over"});
    sim_close();
    buffer_free(&writes);
}

void fuzz_try(struct slice input)
{
    forger_try(scene, input);
}

void fuzz_sow(void)
{
    forger_sow(scene);
}
