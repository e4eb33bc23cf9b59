#include "tests/groups/sim.h"

#include <inttypes.h>

#include "base/random.h"
#include "tests/support/test.h"

#define INBOX_DATAGRAMS 200
#define SPIN_TURNS 100
#define BYTES_PER_SENDER (8 << 20) /* that a member may hold, beyond the largest message */

struct sim sim;

uint64_t sim_below(uint64_t bound)
{
    return random_below(&sim.random, bound);
}

static int number_of(const struct host *host)
{
    return (int)(host - sim.hosts);
}

/* It gets a turn as soon as it can take one. */
static struct host *touch(int number)
{
    struct host *host = &sim.hosts[number];

    require(host->group);
    host->due_ms = sim.now_ms;
    return host;
}

/* Starting and stopping */

static void emit(void *arg, const struct place *to, size_t count, struct slice datagram)
{
    int from = number_of(arg);

    demand(datagram.size <= GROUP_DATAGRAM_BYTES, "a datagram has %zu bytes", datagram.size);
    for (size_t i = 0; i < count; i++) {
        int target = host_at(&to[i]);
        demand(target >= 0 || sim.unchecked, "host %d sends to a place that nobody named", from);
        if (target == EVERY_HOST) {
            /* The sender hears itself too, as it does on a real socket. */
            for (int each = 0; each < sim.host_count; each++)
                if (sim.hosts[each].group)
                    network_send(&sim.network, from, each, datagram, sim.now_ms);
        } else if (target >= 0) {
            network_send(&sim.network, from, target, datagram, sim.now_ms);
        }
    }
}

static struct slice draft_shout(struct process *process)
{
    size_t size = sim_below(4) ? sim_below(100) : sim_below(MUSTER_MAX_SHOUT_BYTES + 1);
    struct slice shout = history_draft(&sim.history, process, SENT_SHOUT, size);

    struct sent *sent =
        history_add_sent(&sim.history, process, SENT_SHOUT, MUSTER_TOTAL, 0, shout.size);
    trace("%s shouts m%u (%zu bytes)", process->name, sent->number, shout.size);
    return shout;
}

void sim_start(int number, enum group_role role, int contact)
{
    struct host *host = &sim.hosts[number];
    struct process *process = history_add_process(&sim.history);
    struct place roster[HOSTS], everyone = place_of(EVERY_HOST);
    int64_t join_ms = sim.setup.join_ms ? sim.setup.join_ms : NEVER;

    require(!host->group);
    trace("%s starts on host %d%s", process->name, number, role ? ", outside" : "");
    for (int i = 0; i < sim.setup.roster; i++)
        roster[i] = place_of(i);
    *host = (struct host){
        .process = process,
        .role = role,
        .memory.fail_in = host->memory.fail_in,
        .may_fail = role != GROUP_MEMBER || join_ms != NEVER || host->memory.fail_in,
        .due_ms = sim.now_ms,
    };
    struct group_options options = {
        .role = role,
        .memory = &host->memory,
        .seed = random_next(&sim.random),
        .name = process->name,
        .self = place_of(number),
        .closed = sim.setup.closed,
        .keeps_state = role == GROUP_MEMBER && sim.setup.state_bytes,
        .join_ms = role == GROUP_MEMBER ? join_ms : 5000,
        .shout = role == GROUP_SHOUTER ? draft_shout(process) : slice_of(""),
        .roster = sim.setup.roster ? roster : NULL,
        .roster_count = (size_t)sim.setup.roster,
        .multicast = sim.setup.multicast ? &everyone : NULL,
        .emit = emit,
        .arg = host,
    };
    sim.host_count = MAX(sim.host_count, number + 1);
    host->group = group_new(&options, sim.now_ms);
    process->gone = !host->group;
    demand(host->group || (host->may_fail && !host->memory.used), "%s cannot start", process->name);
    if (host->group && contact >= 0)
        sim_introduce(number, contact);
}

void sim_found(int host)
{
    trace("%s founds the group", sim.hosts[host].process->name);
    group_found(touch(host)->group, sim.now_ms);
}

void sim_introduce(int host, int contact)
{
    struct place place = place_of(contact);
    group_add_contact(touch(host)->group, &place);
}

void sim_leave(int number)
{
    struct host *host = touch(number);

    trace("%s leaves", host->process->name);
    host->leaving = true;
    group_leave(host->group);
}

static void stop(struct host *host, bool refuses)
{
    group_free(host->group);
    host->group = NULL;
    host->refuses = refuses;
    host->process->gone = true;
    sim.history.unread_lost |= sim.setup.roster && host->reads_ms >= sim.now_ms;
    inbox_clear(&host->inbox);
    demand(host->memory.used == 0, "%s leaks %zu bytes", host->process->name, host->memory.used);
}

void sim_kill(int host)
{
    trace("%s is killed", sim.hosts[host].process->name);
    stop(touch(host), true);
}

void sim_crash(int host)
{
    trace("%s crashes in silence", sim.hosts[host].process->name);
    stop(touch(host), false);
}

void sim_open(uint64_t seed, struct setup setup)
{
    sim = (struct sim){.setup = setup, .random = seed, .history.keeps_state = setup.state_bytes};
    sim.network.random = random_next(&sim.random);
    trace_open(seed, &sim.now_ms);
    trace("roster %d, multicast %d, state of %zu bytes", setup.roster, setup.multicast,
          setup.state_bytes);
}

void sim_close(void)
{
    for (int i = 0; i < sim.host_count; i++)
        if (sim.hosts[i].group)
            stop(&sim.hosts[i], false);
    network_free(&sim.network);
    history_free(&sim.history);
    trace_close();
}

/* Faults */

void sim_pause(int host, int64_t for_ms)
{
    trace("%s is paused for %" PRId64 " ms", sim.hosts[host].process->name, for_ms);
    touch(host)->wakes_ms = sim.now_ms + for_ms;
}

void sim_stall(int host, int64_t for_ms)
{
    trace("%s takes no events for %" PRId64 " ms", sim.hosts[host].process->name, for_ms);
    touch(host)->reads_ms = sim.now_ms + for_ms;
}

void sim_hint(int host, int unreachable)
{
    struct place place = place_of(unreachable);

    if (sim.hosts[host].group && sim.hosts[host].wakes_ms <= sim.now_ms)
        group_unreachable(touch(host)->group, &place, sim.now_ms);
}

void sim_heal(void)
{
    trace("all heals");
    network_heal(&sim.network);
    for (int i = 0; i < sim.host_count; i++) {
        struct host *host = &sim.hosts[i];
        host->due_ms = sim.now_ms;
        host->wakes_ms = host->reads_ms = host->pace_ms = 0;
    }
}

/* Sending */

static bool submit(struct host *host, muster_order order, uint64_t to, size_t size)
{
    static const char *const ways[] = {"fifo", "causal", "total"};
    enum sent_kind kind = to ? SENT_DIRECT : SENT_MULTICAST;
    struct slice bytes = history_draft(&sim.history, host->process, kind, size);
    struct error error;

    int status = to ? group_send_to(host->group, to, bytes, &error)
                    : group_send(host->group, order, bytes, &error);
    if (status != MUSTER_OK) {
        /* A direct message's target may have gone, in a view that the program has yet to see. */
        demand(status == MUSTER_EPENDING || to || host->leaving || host->may_fail,
               "%s cannot send: %s", host->process->name, error.text);
        return false;
    }
    struct sent *sent = history_add_sent(&sim.history, host->process, kind, order, to, bytes.size);
    trace("%s sends m%u (%s, %zu bytes)", host->process->name, sent->number,
          to ? "direct" : ways[order], bytes.size);
    sim.largest_bytes = MAX(sim.largest_bytes, bytes.size);
    return true;
}

bool sim_send(int host, muster_order order, size_t size)
{
    return submit(touch(host), order, 0, size);
}

bool sim_send_to(int host, uint64_t member, size_t size)
{
    return submit(touch(host), MUSTER_FIFO, member, size);
}

/* Running */

/* The program's own allocation is counted, but is not one to fail. */
static void save_state(struct host *host)
{
    struct slice bytes = history_save(&sim.history, host->process, sim.setup.state_bytes);
    struct buffer state = {.memory = &host->memory};
    size_t fail_in = host->memory.fail_in;

    host->memory.fail_in = 0;
    buffer_append(&state, bytes.data, bytes.size);
    host->memory.fail_in = fail_in;
    group_give_state(host->group, &state);
}

static void handle(struct host *host, const struct group_event *event)
{
    struct process *process = host->process;
    struct slice data = {event->event.data, event->event.size};

    if (event->step == GROUP_SAVE && sim.state_refusal) {
        trace("%s refuses its state", process->name);
        group_refuse_state(host->group, sim.state_refusal);
    } else if (event->step == GROUP_SAVE) {
        trace("%s saves its state", process->name);
        save_state(host);
    } else if (sim.unchecked) {
        process->ended = event->step == GROUP_EVENT && event->event.kind == MUSTER_GROUP_ENDED;
    } else if (event->step == GROUP_LOAD) {
        trace("%s loads a state", process->name);
        demand(data.size == sim.setup.state_bytes && history_load(&sim.history, process, data),
               "state: nobody saved these %zu bytes", data.size);
        process->loaded = true;
    } else if (host->role != GROUP_MEMBER && event->event.kind == MUSTER_GROUP_VIEW) {
        checker_onlooker(&sim.history, event);
        process->views++;
    } else {
        checker_event(&sim.history, process, event);
        if (event->event.kind == MUSTER_GROUP_MESSAGE && sim.on_message)
            sim.on_message(number_of(host));
    }
}

static bool take_events(struct host *host)
{
    struct group_event event;
    bool took = false;

    while (host->reads_ms <= sim.now_ms && group_next_event(host->group, &event)) {
        handle(host, &event);
        host->reads_ms = MAX(host->reads_ms, sim.now_ms + host->pace_ms);
        took = true;
    }
    return took;
}

static void check_memory(struct host *host)
{
    size_t senders = (size_t)sim.host_count;
    size_t limit = senders * (BYTES_PER_SENDER + 4 * sim.largest_bytes + 2 * sim.setup.state_bytes);

    host->peak_bytes = MAX(host->peak_bytes, host->memory.used);
    demand(host->memory.used <= limit || sim.unchecked, "%s holds %zu bytes", host->process->name,
           host->memory.used);
}

static void take_turns(struct host *host)
{
    const struct process *process = host->process;

    for (int idle = 0;; idle++) {
        demand(idle < SPIN_TURNS, "%s spins: its deadline is always now", process->name);
        host->due_ms = group_turn(host->group, sim.now_ms);
        sim.turns++;
        check_memory(host);
        if (take_events(host))
            idle = 0;
        else if (host->due_ms > sim.now_ms)
            break;
    }
    if (host->reads_ms > sim.now_ms)
        host->due_ms = MIN(host->due_ms, host->reads_ms);
    if (process->ended) {
        demand(host->leaving || host->may_fail || sim.unchecked, "%s ends unasked", process->name);
        stop(host, true);
    }
}

static void receive(struct host *host, struct datagram *datagram)
{
    struct place from = place_of(datagram->from);

    group_receive(host->group, &from, (struct slice){datagram->data, datagram->size}, sim.now_ms);
    host->due_ms = sim.now_ms;
    free(datagram);
}

static void arrive(struct datagram *datagram)
{
    struct host *host = &sim.hosts[datagram->to];

    if (!host->group) {
        if (host->refuses && !sim.network.cut[datagram->to][datagram->from])
            sim_hint(datagram->from, datagram->to);
        free(datagram);
    } else if (host->wakes_ms < sim.now_ms && !host->inbox.first) {
        receive(host, datagram);
    } else if (inbox_add(&host->inbox, datagram, INBOX_DATAGRAMS)) {
        host->due_ms = sim.now_ms;
    }
}

static void run_host(struct host *host)
{
    /* A sleeper's timers may fire before it reads its socket. */
    if (host->inbox.first && sim_below(2))
        take_turns(host);
    while (host->inbox.first)
        receive(host, inbox_shift(&host->inbox));
    if (host->group)
        take_turns(host);
}

static int64_t due_ms(const struct host *host)
{
    return host->group ? MAX(host->due_ms, host->wakes_ms) : NEVER;
}

bool sim_step(int64_t until_ms)
{
    int64_t next_ms = timers_next(&sim.network.flying);

    for (int i = 0; i < sim.host_count; i++)
        next_ms = MIN(next_ms, due_ms(&sim.hosts[i]));
    sim.now_ms = MAX(sim.now_ms, MIN(next_ms, until_ms));
    if (next_ms > until_ms)
        return false;
    for (struct datagram *datagram; (datagram = network_take(&sim.network, sim.now_ms));)
        arrive(datagram);
    for (int i = 0; i < sim.host_count; i++)
        if (due_ms(&sim.hosts[i]) <= sim.now_ms)
            run_host(&sim.hosts[i]);
    return true;
}

void sim_run(int64_t for_ms)
{
    for (int64_t until_ms = sim.now_ms + for_ms; sim_step(until_ms);)
        continue;
}

static const char *owed(void)
{
    struct process *live[HOSTS];
    size_t count = 0;

    for (int i = 0; i < sim.host_count; i++) {
        const struct host *host = &sim.hosts[i];
        if (host->group && (host->leaving || host->role != GROUP_MEMBER))
            return "a leaver or an outsider has not ended";
        if (host->group)
            live[count++] = host->process;
    }
    return checker_owed(&sim.history, live, count);
}

const char *sim_try_settle(int64_t within_ms)
{
    for (int64_t until_ms = sim.now_ms + within_ms; owed() && sim.now_ms < until_ms;)
        sim_run(MIN(20, until_ms - sim.now_ms));
    return owed();
}

void sim_settle(int64_t within_ms)
{
    const char *still_owed = sim_try_settle(within_ms);
    demand(!still_owed, "progress: after %" PRId64 " ms, %s", within_ms, still_owed);
}
