#include "tests/cluster/faults.h"

#include "tests/cluster/checker.h"
#include "tests/cluster/work.h"
#include "tests/support/test.h"

#define MOST_SKEW_MS INT64_C(3600000)

static struct {
    unsigned kinds, moments; /* that this run uses, and lies in wait for */
    struct host *prey;
    int64_t springs_ms, mends_ms;
    int ambushes; /* left */
    bool forgot[REPLICA_MAX_NODES];
    struct fake_disk *shelved[REPLICA_MAX_NODES];
    int next_address;
} run;

static uint64_t ambushes[MOMENTS];

/* Both sides of the time for which the group waits. */
static int64_t a_while_ms(void)
{
    static const uint64_t most_ms[] = {20, 400, 1500, 6000};
    return (int64_t)sim_below(most_ms[sim_below(COUNT_OF(most_ms))]);
}

static struct host *any_host(void)
{
    return &sim.hosts[sim_below((uint64_t)sim.setup.nodes)];
}

/* Each fault is false if it cannot strike now. */

static bool restart_later(struct host *host)
{
    host->restarts_ms = sim.now_ms + a_while_ms();
    return true;
}

static bool kill_one(struct host *host)
{
    host_kill(host);
    return restart_later(host);
}

static bool stop_one(struct host *host)
{
    host_stop(host);
    return restart_later(host);
}

static bool cut_power(struct host *host)
{
    host_cut_power(host);
    return restart_later(host);
}

static bool black_out(struct host *first)
{
    (void)first;
    EACH_HOST (host)
        cut_power(host);
    return true;
}

static bool pause_one(struct host *host)
{
    host->wakes_ms = sim.now_ms + a_while_ms() + (sim_below(2) ? GROUP_SILENCE_MS : 0);
    trace("n%d is paused until %" PRId64, host->number, host->wakes_ms);
    return host->node != NULL;
}

static bool mend_later(void)
{
    run.mends_ms = sim.now_ms + a_while_ms() + (sim_below(2) ? GROUP_SILENCE_MS : 0);
    return true;
}

static bool split(struct host *host)
{
    struct host *fellow = sim.setup.nodes > 3 ? any_host() : host;

    sim_isolate(host, true);
    sim_isolate(fellow, true);
    sim.network.cut[host->address][fellow->address] = false;
    sim.network.cut[fellow->address][host->address] = false;
    return mend_later();
}

static bool cut_one_way(struct host *host)
{
    bool deaf = sim_below(2);

    EACH_HOST (other) {
        struct host *from = deaf ? other : host, *to = deaf ? host : other;
        if (other == host || sim_below(3) == 0)
            continue;
        trace("n%d cannot reach n%d", from->number, to->number);
        sim.network.cut[from->address][to->address] = true;
    }
    return mend_later();
}

static bool storm(struct host *host)
{
    struct weather *weather = &sim.network.weather;

    (void)host;
    *weather =
        (struct weather){(unsigned)sim_below(30), (unsigned)sim_below(20), (unsigned)sim_below(3),
                         (unsigned)sim_below(40), (unsigned)sim_below(10)};
    trace("the network loses %u%%, and takes up to %u ms", weather->loss_percent,
          weather->delay_ms + weather->jitter_ms);
    return mend_later();
}

static bool slow_disk(struct host *host)
{
    host->disk_ms = 1 << sim_below(9);
    trace("n%d's disk takes up to %d ms", host->number, host->disk_ms);
    return true;
}

static bool stall_disk(struct host *host)
{
    host->disk_wakes_ms = sim.now_ms + a_while_ms();
    trace("n%d's disk stalls until %" PRId64, host->number, host->disk_wakes_ms);
    return true;
}

/* Another program may also have had the spare. */
static bool fill_disk(struct host *host)
{
    uint64_t used = fake_disk_used_bytes(host->disk);

    trace("n%d's disk is full", host->number);
    host->disk->capacity_bytes = sim_below(2) ? used : 0;
    work.may_be_refused = true;
    return mend_later();
}

/* With enough writes for it to notice. */
static bool fill_leader(struct host *host)
{
    if (!sim_leader())
        return false;
    for (int i = 0; i < 4; i++)
        work_write(&guests[(host->number + i) % GUESTS], VENUE_QUEUE, 4000);
    return fill_disk(sim_leader());
}

static bool use_up_descriptors(struct host *host)
{
    if (!host->node)
        return false;
    trace("n%d has no descriptors left", host->number);
    host->disk->no_descriptors = work.may_be_refused = true;
    return mend_later();
}

static bool break_disk(struct host *host)
{
    if (!host->node)
        return false;
    trace("n%d's disk is about to fail", host->number);
    *(sim_below(2) ? &host->disk->fail_sync_in : &host->disk->fail_write_in) = 1 + sim_below(4);
    return host->may_fail = true;
}

static bool deny_memory(struct host *host)
{
    if (!host->node)
        return false;
    host->fail_in = 1 + sim_below(sim_below(2) ? 8 : 100);
    trace("n%d's allocation %zu from now will fail", host->number, host->fail_in);
    return host->may_fail = work.may_be_refused = true;
}

/* Whether it has a seat that no charter still to commit can take away. */
static bool is_seated(const struct host *host)
{
    const struct replica *leading = sim_leader() ? replica_of(sim_leader()) : NULL;
    const struct replica *replica = replica_of(host);

    if (!leading || !replica || leading->leading.committed < leading->leading.chartered ||
        leading->sworn.promised != checker_latest_epoch() ||
        !(replica == leading || replica->following.ready) ||
        replica->sworn.promised != leading->sworn.promised)
        return false;
    return charter_find(&leading->ledger.charter, replica->sworn.seat) >= 0;
}

/* A majority must remember. */
static bool may_forget(struct host *host)
{
    int forgetful = 1;

    if (host->brings_data && !checker.moments[MOMENT_COMMITS])
        return false;
    EACH_HOST (other) {
        run.forgot[other->number] &= !is_seated(other);
        forgetful += other != host && run.forgot[other->number];
    }
    return 2 * forgetful < sim.setup.nodes && (run.forgot[host->number] = true);
}

static void shelve_disk(struct host *host)
{
    if (run.shelved[host->number])
        fake_disk_free(run.shelved[host->number]);
    run.shelved[host->number] = host_swap_disk(host, NULL);
    run.shelved[host->number]->capacity_bytes = UINT64_MAX;
}

static bool wipe(struct host *host)
{
    if (!may_forget(host))
        return false;
    (sim_below(2) ? kill_one : cut_power)(host);
    trace("n%d gets an empty disk", host->number);
    shelve_disk(host);
    return true;
}

/* The driver sets a store that is refused aside. Before the first commit that needs an operator. */
static bool damage(struct host *host)
{
    if (!checker.moments[MOMENT_COMMITS] || !fake_disk_peek(host->disk, "snapshot").data ||
        !may_forget(host))
        return false;
    host_kill(host);
    trace("n%d's store is damaged", host->number);
    fake_disk_flip(host->disk, "snapshot", 8 + sim_below(8), (int)sim_below(8));
    demand(!host_start(host) && host->error.status == MUSTER_EDAMAGED, "damage goes unnoticed");
    fake_disk_free(host_swap_disk(host, NULL));
    host->wary = true;
    return restart_later(host);
}

static bool bring_back(struct host *host)
{
    struct fake_disk *old = run.shelved[host->number];

    if (!old || !may_forget(host))
        return false;
    kill_one(host);
    trace("n%d gets an old disk back", host->number);
    host->disk->capacity_bytes = UINT64_MAX;
    run.shelved[host->number] = host_swap_disk(host, old);
    return true;
}

static bool has_old_roster(const struct host *host)
{
    EACH_HOST (other)
        if (host->node && host_at(&host->roster[other->number]) != other->address)
            return true;
    return false;
}

/* Or if that is under way, restarts one more node with the new roster. */
static bool replace(struct host *host)
{
    EACH_HOST (other)
        if (has_old_roster(other))
            return stop_one(other);
    if (!checker.moments[MOMENT_COMMITS] || !(sim_below(3) ? wipe : kill_one)(host))
        return false;
    host->address = run.next_address++;
    trace("n%d moves to address %d", host->number, host->address);
    return true;
}

static bool step_clock(struct host *host)
{
    host->skew_ms = (int64_t)sim_below(2 * MOST_SKEW_MS) - MOST_SKEW_MS;
    trace("n%d's wall clock is off by %" PRId64 " ms", host->number, host->skew_ms);
    return true;
}

static bool hang_up(struct host *host)
{
    struct guest *guest = &guests[sim_below(GUESTS)];
    bool connected = guest->line != NULL;

    guest_hang_up(guest, a_while_ms());
    guest->host = host->number;
    return connected;
}

static struct {
    const char *name;
    bool (*strike)(struct host *host);
    uint64_t count;
} kinds[] = {
    {"kills", kill_one, 0},
    {"power cuts", cut_power, 0},
    {"stops", stop_one, 0},
    {"total outages", black_out, 0},
    {"pauses", pause_one, 0},
    {"partitions", split, 0},
    {"one-way partitions", cut_one_way, 0},
    {"spells of loss, duplication and delay", storm, 0},
    {"slow disks", slow_disk, 0},
    {"stalled disks", stall_disk, 0},
    {"full disks", fill_disk, 0},
    {"leaders' disks filled by writes", fill_leader, 0},
    {"spells with no descriptors", use_up_descriptors, 0},
    {"failed writes or syncs", break_disk, 0},
    {"wiped disks", wipe, 0},
    {"damaged stores", damage, 0},
    {"old disks brought back", bring_back, 0},
    {"steps to a new address", replace, 0},
    {"stepped clocks", step_clock, 0},
    {"cut connections", hang_up, 0},
    {"failed allocations", deny_memory, 0},
};

static void strike(struct host *host)
{
    for (int tries = 0; tries < 20; tries++) {
        size_t kind = sim_below(COUNT_OF(kinds));
        if (run.kinds >> kind & 1 && kinds[kind].strike(host)) {
            kinds[kind].count++;
            return;
        }
    }
}

void faults_strike(void)
{
    strike(sim_leader() && sim_below(3) == 0 ? sim_leader() : any_host());
}

static void lie_in_wait(struct host *host, enum moment moment)
{
    if (run.prey || !run.ambushes || !(run.moments >> moment & 1) || sim_below(2))
        return;
    run.prey = sim_below(4) ? host : any_host();
    run.springs_ms = sim.now_ms + (int64_t)sim_below(5);
    run.ambushes--;
    ambushes[moment]++;
}

void faults_open(void)
{
    memset(&run, 0, sizeof run);
    run.kinds = (unsigned)sim_below(UINT32_MAX);
    run.kinds &= sim_below(2) ? (unsigned)sim_below(UINT32_MAX) : UINT32_MAX;
    run.moments = (unsigned)sim_below(UINT32_MAX);
    run.moments &= (unsigned)sim_below(UINT32_MAX);
    run.ambushes = (int)sim_below(sim_below(4) ? 6 : 30);
    run.mends_ms = NEVER;
    run.next_address = sim.setup.nodes;
    checker.on_moment = lie_in_wait;
}

void faults_close(void)
{
    EACH_HOST (host)
        if (run.shelved[host->number])
            fake_disk_free(run.shelved[host->number]);
}

static void mend(void)
{
    trace("the network is mended, and disks have room");
    network_heal(&sim.network);
    EACH_HOST (host) {
        host->disk->capacity_bytes = UINT64_MAX;
        host->disk->no_descriptors = false;
    }
    run.mends_ms = NEVER;
}

void faults_run(int64_t for_ms)
{
    for (int64_t until_ms = sim.now_ms + for_ms; sim.now_ms < until_ms;) {
        sim_step(MIN(until_ms, MIN(run.mends_ms, run.prey ? run.springs_ms : NEVER)));
        if (run.mends_ms <= sim.now_ms)
            mend();
        if (run.prey && run.springs_ms <= sim.now_ms) {
            strike(run.prey);
            run.prey = NULL;
        }
    }
}

void faults_heal(void)
{
    mend();
    checker.on_moment = NULL;
    EACH_HOST (host) {
        if (has_old_roster(host))
            host_stop(host);
        host->disk->fail_sync_in = host->disk->fail_write_in = host->fail_in = 0;
        host->wakes_ms = host->disk_wakes_ms = host->due_ms = host->restarts_ms = sim.now_ms;
        host->disk_ms = 2;
        host->skew_ms = MOST_SKEW_MS;
    }
}

void faults_report(void)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        print_message("%10" PRIu64 " %s\n", kinds[i].count, kinds[i].name);
    for (int i = 0; i < MOMENTS; i++)
        print_message("%10" PRIu64 " faults as a node %s\n", ambushes[i], moment_names[i]);
}
