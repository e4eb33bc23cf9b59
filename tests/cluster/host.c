/* One machine: drives a node, its group and its log as the real driver does. */
#include <stdio.h>

#include "base/random.h"
#include "tests/cluster/checker.h"
#include "tests/cluster/guest.h"
#include "tests/support/test.h"

#define EPOCH_MS INT64_C(1700000000000)

enum {
    INBOX_DATAGRAMS = 2000,
    SPIN_TURNS = 5000,
    REGROUP_MS = 250,
    RESTART_MS = 300,
};

int __real_log_reserve(struct log *log, size_t bytes, uint64_t spare);
int __wrap_log_reserve(struct log *log, size_t bytes, uint64_t spare);

/* The spare is scaled down. Else no run would last until a full disk had used it up. */
int __wrap_log_reserve(struct log *log, size_t bytes, uint64_t spare)
{
    return __real_log_reserve(log, bytes, sim.setup.whole_spare ? spare : spare / 64);
}

static bool must_fail(void)
{
    return sim.running && sim.running->fail_in && --sim.running->fail_in == 0;
}

void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size);
void *__real_realloc(void *block, size_t size);
void *__wrap_realloc(void *block, size_t size);

void *__wrap_malloc(size_t size)
{
    return must_fail() ? NULL : __real_malloc(size);
}

void *__wrap_realloc(void *block, size_t size)
{
    return must_fail() ? NULL : __real_realloc(block, size);
}

static void emit(void *arg, const struct place *to, size_t count, struct slice datagram)
{
    const struct host *host = arg;

    for (size_t i = 0; i < count; i++) {
        demand(host_at(&to[i]) >= 0, "n%d sends to a place that nobody named", host->number);
        ALLOCATING(
            NULL, network_send(&sim.network, host->address, host_at(&to[i]), datagram, sim.now_ms));
    }
}

static void join(struct host *host)
{
    char name[16];
    struct group_options options = {
        .seed = random_next(&sim.random),
        .name = name,
        .self = place_of(host->address),
        .closed = true,
        .join_ms = NEVER,
        .roster = host->roster,
        .roster_count = (size_t)sim.setup.nodes,
        .emit = emit,
        .arg = host,
    };

    snprintf(name, sizeof name, "n%d", host->number);
    require((host->group = group_new(&options, sim.now_ms)));
    node_join(host->node, host->group, host->roster, &options.self);
    host->regroups_ms = NEVER;
}

static void free_group(struct host *host)
{
    if (host->group)
        group_free(host->group);
    host->group = NULL;
}

static void end_process(struct host *host, bool refuses)
{
    lines_drop(host, refuses);
    node_free(host->node);
    if (host->log)
        log_close(host->log);
    free_group(host);
    inbox_clear(&host->inbox);
    memset(host->chores, 0, sizeof host->chores);
    host->node = NULL;
    host->log = NULL;
    host->refuses = refuses;
    host->restarts_ms = NEVER;
    host->may_fail = false;
    host->fail_in = 0;
    fake_disk_restart(host->disk);
}

bool host_start(struct host *host)
{
    struct node_options options = {
        .seed = random_next(&sim.random),
        .max_memory = 1 << 30,
        .max_connections = 1000,
        .slice = sim.setup.slice,
        .cluster = {host->alone ? 0 : (size_t)sim.setup.nodes, host->wary,
                    sim.setup.replica_unit_bytes},
    };

    require(!host->node && (host->node = node_new(&options)));
    struct log_options store = {&host->disk->disk,        NULL,        options.seed,
                                sim.setup.log_unit_bytes, node_replay, host->node};

    trace("n%d starts at address %d", host->number, host->address);
    if (log_open(&host->log, &store, &host->error) ||
        node_start(host->node, host->log, &host->error)) {
        trace("n%d cannot start: %s", host->number, host->error.text);
        end_process(host, true);
        return false;
    }
    EACH_HOST (each)
        host->roster[each->number] = place_of(each->address);
    host->started_ms = host->due_ms = sim.now_ms;
    host->regroups_ms = host->alone ? NEVER : sim.now_ms;
    host->idles_ms = NEVER;
    host->wakes_ms = 0;
    host->wary = false;
    checker_started(host);
    return true;
}

/* The jobs that are out get part of the way. */
static void die(struct host *host, bool refuses)
{
    for (int lane = 0; lane < LOG_LANES; lane++) {
        if (!host->chores[lane].job || host->chores[lane].ran)
            continue;
        host->disk->stopped = false;
        host->disk->stop_in = 1 + sim_below(lane == LOG_LANE_COMMIT ? 2 : 7);
        log_job_run(host->chores[lane].job);
    }
    end_process(host, refuses);
}

void host_kill(struct host *host)
{
    if (!host->node)
        return;
    trace("n%d is killed", host->number);
    die(host, true);
}

void host_cut_power(struct host *host)
{
    trace("n%d loses power", host->number);
    if (host->node)
        die(host, false);
    fake_disk_power_cut(host->disk);
}

struct fake_disk *host_swap_disk(struct host *host, struct fake_disk *disk)
{
    struct fake_disk *old = host->disk;

    host_kill(host);
    host->disk = disk ? disk : fake_disk_new(random_next(&sim.random));
    checker_disk_changed(host);
    return old;
}

void host_deliver(struct host *host, struct datagram *datagram)
{
    if (inbox_add(&host->inbox, datagram, INBOX_DATAGRAMS))
        host->due_ms = sim.now_ms;
}

static void read_datagrams(struct host *host)
{
    for (struct datagram *datagram; (datagram = inbox_shift(&host->inbox));) {
        struct place from = place_of(datagram->from);
        struct slice bytes = {datagram->data, datagram->size};
        if (host->group)
            ALLOCATING(host, group_receive(host->group, &from, bytes, sim.now_ms));
        free(datagram);
    }
}

static int64_t chore_due_ms(const struct host *host, const struct chore *chore)
{
    return chore->job ? MAX(chore->due_ms, host->disk_wakes_ms) : NEVER;
}

static void collect_jobs(struct host *host)
{
    for (struct chore *chore = host->chores; chore < host->chores + LOG_LANES; chore++) {
        if (!chore->ran && chore_due_ms(host, chore) <= sim.now_ms) {
            log_job_run(chore->job);
            chore->ran = true;
            chore->due_ms = sim.now_ms + (sim_below(8) ? 0 : (int64_t)sim_below(host->disk_ms + 1));
        }
        if (chore_due_ms(host, chore) <= sim.now_ms) {
            log_job_done(host->log, chore->job);
            *chore = (struct chore){0};
        }
    }
    if (host->idles_ms <= sim.now_ms) {
        log_idle(host->log);
        host->idles_ms = NEVER;
    }
}

static void hand_out_jobs(struct host *host)
{
    for (int lane = 0; lane < LOG_LANES; lane++) {
        struct chore *chore = &host->chores[lane];
        if (!chore->job && (chore->job = log_job_next(host->log, (enum log_lane)lane)))
            chore->due_ms = sim.now_ms + (int64_t)sim_below(host->disk_ms + 1);
    }
    if (host->chores[LOG_LANE_COMMIT].job || !log_awaits_idle(host->log))
        host->idles_ms = NEVER;
    else
        host->idles_ms = MIN(host->idles_ms, sim.now_ms + LOG_IDLE_MS);
}

static int64_t turn_group(struct host *host)
{
    if (host->group && !node_has_group(host->node)) {
        free_group(host);
        host->regroups_ms = sim.now_ms + REGROUP_MS;
    }
    if (host->regroups_ms <= sim.now_ms)
        join(host);
    int64_t due_ms = host->regroups_ms;

    if (host->group)
        ALLOCATING(host, due_ms = group_turn(host->group, sim.now_ms));
    return due_ms;
}

static void turn(struct host *host)
{
    sim.turns++;
    node_set_time(host->node, (struct instant){.steady_ms = sim.now_ms - host->started_ms,
                                               .wall_ms = EPOCH_MS + sim.now_ms + host->skew_ms});
    collect_jobs(host);
    lines_read(host);
    turn_group(host);
    ALLOCATING(host, node_turn(host->node));
    checker_turned(host);
    ALLOCATING(host, hand_out_jobs(host));
    host->due_ms = turn_group(host);
    lines_write(host);

    int64_t idle_ms = node_idle_ms(host->node);
    host->due_ms = MIN(host->due_ms, MIN(host->idles_ms, lines_due_ms(host)));
    if (idle_ms != NEVER)
        host->due_ms = MIN(host->due_ms, sim.now_ms + idle_ms);
}

void host_stop(struct host *host)
{
    if (!host->node)
        return;
    trace("n%d is stopped", host->number);
    node_retire(host->node);
    turn(host);
    die(host, true);
}

int64_t host_due_ms(const struct host *host)
{
    int64_t due_ms = host->due_ms;

    if (!host->node)
        return host->restarts_ms;
    for (int lane = 0; lane < LOG_LANES; lane++)
        due_ms = MIN(due_ms, chore_due_ms(host, &host->chores[lane]));
    return MAX(due_ms, host->wakes_ms);
}

static void give_out(struct host *host)
{
    host->error = *node_failure(host->node);
    trace("n%d fails: %s", host->number, host->error.text);
    demand(host->may_fail, "n%d fails: %s", host->number, host->error.text);
    die(host, true);
    if (host->error.status == MUSTER_EIO || host->error.status == MUSTER_ENOMEM)
        host->restarts_ms = sim.now_ms + RESTART_MS;
}

/* A new store may not fit on a full disk. */
static void restart(struct host *host)
{
    if (host_start(host))
        return;
    demand(host->error.status == MUSTER_EFULL, "n%d cannot start: %s", host->number,
           host->error.text);
    host->restarts_ms = sim.now_ms + RESTART_MS;
}

void host_run(struct host *host)
{
    if (!host->node) {
        restart(host);
        return;
    }
    /* A sleeper may serve its clients and its timers before it hears what it has missed. */
    if (host->wakes_ms == sim.now_ms && sim_below(2))
        turn(host);
    read_datagrams(host);
    for (int turns = 0; !node_failure(host->node); turns++) {
        demand(turns < SPIN_TURNS, "n%d spins: its deadline is always now", host->number);
        turn(host);
        if (sim.setup.sluggish && host->due_ms <= sim.now_ms && sim_below(2))
            host->due_ms = sim.now_ms + 1;
        if (host_due_ms(host) > sim.now_ms)
            break;
    }
    if (node_failure(host->node))
        give_out(host);
}
