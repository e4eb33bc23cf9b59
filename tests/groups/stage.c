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

void stage_expect_calm(void)
{
    demand(sim.history.views.count == views_at_first, "the view has changed");
    for (int host = 0; host < sim.host_count; host++)
        demand(!at(host)->exclusions && !at(host)->blocked, "%s is out of action", at(host)->name);
}
