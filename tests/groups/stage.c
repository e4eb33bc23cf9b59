#include "tests/groups/stage.h"

static size_t views_at_first;

void stage_open(uint64_t seed, int count, struct setup setup)
{
    const char *asked = getenv("MUSTER_SEED");

    sim_open(asked ? strtoull(asked, NULL, 10) : seed, setup);
    for (int host = 0; host < count; host++) {
        sim_start(host, GROUP_MEMBER, host == A || setup.roster || setup.multicast ? -1 : A);
        if (host == A && !setup.roster)
            sim_found(A);
        if (!setup.roster)
            sim_await(view_size(host), 20000);
    }
    sim_settle(5000);
    sim_run(500 + (int64_t)sim_below(500));
    views_at_first = sim.history.views.count;
}

void stage_close(void)
{
    sim_heal();
    sim_settle(15000);
    sim_close();
}

void stage_cut(int host, int other)
{
    trace("hosts %d and %d cannot reach each other", host, other);
    sim.network.cut[host][other] = sim.network.cut[other][host] = true;
}

void stage_isolate(int host)
{
    for (int other = 0; other < sim.host_count; other++)
        if (other != host)
            stage_cut(host, other);
}

size_t stage_fill(int host, muster_order order, size_t size)
{
    size_t count = 0;

    while (sim_send(host, order, size))
        demand(++count * size < 64 << 20, "the window never fills");
    return count;
}

void stage_chatter(int64_t for_ms)
{
    for (int64_t until_ms = sim.now_ms + for_ms; sim.now_ms < until_ms; sim_run(20))
        for (int host = 0; host < sim.host_count; host++)
            if (sim.hosts[host].group && sim.hosts[host].wakes_ms <= sim.now_ms)
                sim_send(host, (muster_order)(sim.history.sent.count / 2 % 3), 40);
}

static bool all_have_delivered(size_t messages)
{
    for (int host = 0; host < sim.host_count; host++)
        if (at(host)->messages < messages)
            return false;
    return true;
}

struct cost stage_cost(int senders, int burst, int rounds)
{
    enum {
        IDLE_MS = 2000,
        REST_MS = 5 /* for what follows the last delivery */
    };
    size_t messages = at(A)->messages;
    uint64_t before = sim.network.datagrams;

    sim_run(IDLE_MS);
    double heartbeats_per_ms = (double)(sim.network.datagrams - before) / IDLE_MS;
    int64_t start_ms = sim.now_ms;

    before = sim.network.datagrams;
    for (int round = 0; round < rounds; round++, sim_run(REST_MS)) {
        for (int i = 0; i < senders * burst; i++, messages++)
            require(sim_send(sim.host_count - 1 - i % senders, MUSTER_TOTAL, 100));
        sim_await(all_have_delivered(messages), 10000);
    }
    double elapsed_ms = (double)(sim.now_ms - start_ms);
    double datagrams = (double)(sim.network.datagrams - before) - heartbeats_per_ms * elapsed_ms;

    return (struct cost){datagrams / (senders * burst * rounds), elapsed_ms / rounds - REST_MS,
                         1000 * heartbeats_per_ms};
}

void stage_expect_calm(void)
{
    demand(sim.history.views.count == views_at_first, "the view has changed");
    for (int host = 0; host < sim.host_count; host++)
        demand(!at(host)->exclusions && !at(host)->blocked, "%s is out of action", at(host)->name);
}
