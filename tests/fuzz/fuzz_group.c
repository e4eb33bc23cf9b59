/* Datagrams into a group's members, joiners and outsiders. None may crash, spin or leak. */
#include "tests/fuzz/forger.h"
#include "tests/groups/stage.h"
#include "tests/support/json.h"

struct route {
    int from, to;
};

static int filter(int from, int to, struct slice datagram);

static void send_forgery(struct slice forgery, void *arg)
{
    const struct route *route = arg;

    sim.network.filter = NULL;
    network_send(&sim.network, route->from, route->to, forgery, sim.now_ms);
    sim.network.filter = filter;
}

static int filter(int from, int to, struct slice datagram)
{
    struct reader items = reader_open(datagram.data);
    uint64_t kinds = 0;

    for (int header = 0; header < 4; header++)
        read_uint(&items);
    while (items.left > 0) {
        struct reader frame = read_array(&items);
        kinds |= 1U << read_uint(&frame);
    }
    return forger_pass(datagram, kinds, send_forgery, &(struct route){from, to}) ? 0 : DROP;
}

/* A forgery may have ended any of them. */
static void say(int host, muster_order order, size_t size)
{
    if (sim.hosts[host].group)
        sim_send(host, order, size);
}

static void chat(void)
{
    sim.network.cut[A][C] = true;
    say(A, MUSTER_CAUSAL, 10);
    sim_run(2);
    sim.network.cut[A][C] = false;
    say(B, MUSTER_CAUSAL, 10);
    say(C, MUSTER_TOTAL, 10);
    say(A, MUSTER_FIFO, 1500);
    if (sim.hosts[B].group && at(C)->member)
        sim_send_to(B, at(C)->member, 10);
    sim_run(60);
}

/* A frame too large for a datagram needs more members than a quick run can have. */
static void send_in_parts(void)
{
    struct buffer out = {0};

    json_pack_text(&out, "[1,0,0,5,[%d,1,2,0]]", FRAME_PART);
    out.data[out.size - 5]++;
    pack_bytes(&out, slice_of("\x91\x09"));
    network_send(&sim.network, E, A, buffer_slice(&out), sim.now_ms);
    buffer_free(&out);
}

static void scene(void)
{
    sim_open(1, (struct setup){.state_bytes = 16});
    forger_reclaim_aborts();
    sim.unchecked = true;
    sim.network.filter = filter;
    sim_start(A, GROUP_MEMBER, -1);
    sim_found(A);
    for (int host = B; host <= C; host++, sim_run(60))
        sim_start(host, GROUP_MEMBER, A);
    for (int host = A; host <= C; host++)
        sim.hosts[host].may_fail = true;
    chat();
    sim_start(D, GROUP_SHOUTER, B);
    sim_start(E, GROUP_ONLOOKER, B);
    send_in_parts();
    sim_run(30);
    say(A, MUSTER_TOTAL, 10);
    sim_run(1);
    if (sim.hosts[A].group)
        sim_kill(A);
    sim_run(700);
    if (sim.hosts[B].group)
        sim_leave(B);
    sim_run(100);
    sim_close();
}

void fuzz_try(struct slice input)
{
    forger_try(scene, input);
}

void fuzz_sow(void)
{
    forger_sow(scene);
}
