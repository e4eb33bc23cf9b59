/*
 * Groups of 1 to 64 under faults drawn from a seed. Then all heals, and progress is demanded.
 *
 * Each seed first draws which kinds of step it uses at all, since a run with every fault at once
 * spends its time blocked. MUSTER_SEEDS=N runs N seeds, and MUSTER_SEED=S starts at S.
 */
#include <inttypes.h>
#include <stdio.h>

#include "tests/groups/sim.h"
#include "tests/support/test.h"

#ifdef __SANITIZE_ADDRESS__
#define DEFAULT_SEEDS 500
#else
#define DEFAULT_SEEDS 3000
#endif
#define OUTSIDERS 2 /* hosts, after the members' */
#define SETTLE_MS 60000

static struct {
    int size;    /* hosts for members */
    int order;   /* of every message, or -1 */
    int replies; /* that programs may still make */
    int floods;  /* that may still come */
} run;

/* Chance alone seldom strikes within the few milliseconds of a view change. */
static struct snare {
    enum frame_kind kind; /* these frames... */
    crew from, to;        /* ...are lost between these hosts, */
    bool isolates;        /* and the first to send one is then cut off */
} snare;

static struct {
    uint64_t settled, views, exclusions, messages;
} tally;

static int below(int bound)
{
    return (int)sim_below((uint64_t)bound);
}

static int any_host(void)
{
    return below(run.size);
}

/* Mostly short, sometimes around each of the protocol's timeouts. */
static int any_duration_ms(void)
{
    static const int longest_ms[] = {3, 3, 10, 10, 30, 100, 400, 400, 1500, 3500};
    return below(below(60) ? longest_ms[below(COUNT_OF(longest_ms))] : 12000);
}

static size_t any_size(void)
{
    static const int largest[] = {1, 8, 8, 100, 100, 100, 100, 100, 1300, 1300, 5000};
    return (size_t)below(below(200) ? largest[below(COUNT_OF(largest))] : 100000);
}

static bool is_active(int host)
{
    return sim.hosts[host].group && sim.hosts[host].wakes_ms <= sim.now_ms &&
           !sim.hosts[host].leaving;
}

/* Steps. Each is given a host on which a member is running. */

static void send_one(int host)
{
    sim_send(host, (muster_order)(run.order < 0 ? below(3) : run.order), any_size());
}

static void send_burst(int host)
{
    for (int count = below(run.size > 8 ? 4 : 20); count > 0; count--)
        send_one(host);
}

static void reply(int host)
{
    if (run.replies > 0 && is_active(host) && below(2 * run.size) == 0) {
        run.replies--;
        send_one(host);
    }
}

static void send_direct(int host)
{
    const struct seen_view *view = sim.hosts[host].process->view;

    for (int count = 1 + below(3); view && count > 0; count--)
        sim_send_to(host, view->members[sim_below(view->count)], any_size());
}

static void visit(int host)
{
    int outside = run.size + below(OUTSIDERS);

    if (!sim.hosts[outside].group)
        sim_start(outside, below(4) ? GROUP_SHOUTER : GROUP_ONLOOKER, host);
}

static void start_another(int host)
{
    int first = any_host();

    for (int i = 0; i < run.size; i++) {
        int vacant = (first + i) % run.size;
        if (!sim.hosts[vacant].group) {
            sim_start(vacant, GROUP_MEMBER, sim.setup.multicast || sim.setup.roster ? -1 : host);
            return;
        }
    }
}

/* A group that has lost its quorum has little more to show, so that is kept rare. */
static bool can_spare(int host)
{
    struct process *process = sim.hosts[host].process;

    process->gone = true;
    bool fatal = !sim.setup.roster && checker_quorum_is_lost(&sim.history);
    process->gone = false;
    return !fatal || below(30) == 0;
}

static void die(int host)
{
    if (!can_spare(host))
        return;
    (below(2) ? sim_kill : sim_crash)(host);
    if (below(3) == 0)
        sim_start(host, GROUP_MEMBER, any_host());
}

static void leave(int host)
{
    if (can_spare(host) || below(4) == 0)
        sim_leave(host);
}

static void fall_asleep(int host)
{
    sim_pause(host, below(2) ? any_duration_ms() : below(6000));
}

static void read_slowly(int host)
{
    sim.hosts[host].pace_ms = below(2) ? below(20) : 0;
    sim_stall(host, below(2) ? any_duration_ms() : below(6000));
}

/* Enough to fill a member that is not reading, and so to stop the senders. */
static void flood(int host)
{
    int reader = any_host();

    if (run.floods == 0 || !is_active(reader))
        return;
    run.floods--;
    sim_stall(reader, below(8000));
    for (int count = 0; count < 20 && is_active(host); count++, sim_run(5))
        sim_send(host, (muster_order)below(3), 250000);
}

static void hint_falsely(int host)
{
    int accused = any_host();

    trace("host %d is told that host %d is unreachable", host, accused);
    sim_hint(host, accused);
}

static void cut_link(int host)
{
    int other = any_host();

    trace("host %d cannot reach host %d", host, other);
    sim.network.cut[host][other] = true;
}

static void partition(int host)
{
    static const char *const ways[] = {"", "cannot send", "cannot hear", "are cut off"};
    uint64_t side = UINT64_C(1) << host | (below(2) ? sim_below(UINT64_MAX) : 0);
    int way = below(2) ? 3 : 1 + below(2);

    side &= UINT64_MAX >> (64 - run.size);
    trace("hosts %#" PRIx64 " %s", side, ways[way]);
    for (int in = 0; in < run.size; in++) {
        for (int out = 0; side >> in & 1 && out < run.size; out++) {
            if (side >> out & 1)
                continue;
            sim.network.cut[in][out] |= way & 1;
            sim.network.cut[out][in] |= way >> 1;
        }
    }
}

static int spring_snare(int from, int to, struct slice datagram)
{
    if (!crew_has(snare.from, (size_t)from) || !crew_has(snare.to, (size_t)to) ||
        !network_carries(datagram, snare.kind))
        return 0;
    if (snare.isolates) {
        trace("host %d is snared", from);
        for (int other = 0; other < run.size; other++)
            sim.network.cut[from][other] = sim.network.cut[other][from] = true;
        snare.from = 0;
    }
    return DROP;
}

static void set_snare(int host)
{
    static const enum frame_kind kinds[] = {
        FRAME_DATA,   FRAME_DATA,   FRAME_STATUS,   FRAME_ASK,  FRAME_PREPARE, FRAME_PROMISE,
        FRAME_ACCEPT, FRAME_ACCEPT, FRAME_ACCEPTED, FRAME_ROLL, FRAME_ROLL,    FRAME_ROLL};

    snare.kind = kinds[below(COUNT_OF(kinds))];
    snare.from = below(2) ? UINT64_MAX : crew_of((size_t)host);
    snare.to = below(3) ? sim_below(UINT64_MAX) : UINT64_MAX;
    snare.isolates = below(2);
    trace("frames of kind %d are lost from hosts %#" PRIx64 " to %#" PRIx64, snare.kind,
          snare.from & crew_first((size_t)run.size), snare.to & crew_first((size_t)run.size));
    sim.network.filter = spring_snare;
}

static void mend_links(__attribute__((unused)) int host)
{
    trace("all links are mended");
    memset(sim.network.cut, 0, sizeof sim.network.cut);
    if (below(2))
        sim.network.filter = NULL;
}

static void change_weather(__attribute__((unused)) int host)
{
    static const unsigned losses[] = {0, 0, 2, 10, 10, 25, 50}, jitters_ms[] = {0, 2, 10, 80};
    struct weather *weather = &sim.network.weather;

    weather->loss_percent = losses[below(COUNT_OF(losses))];
    weather->jitter_ms = jitters_ms[below(COUNT_OF(jitters_ms))];
    weather->duplicate_percent = below(3) ? 0 : 15;
    weather->straggler_percent = below(4) ? 0 : 4;
    weather->delay_ms = below(5) ? 0 : (unsigned)below(60);
    trace("%u%% lost, %u%% doubled, %u%% straggle; delay %u ms, jitter %u ms",
          weather->loss_percent, weather->duplicate_percent, weather->straggler_percent,
          weather->delay_ms, weather->jitter_ms);
}

static const struct {
    void (*take)(int host);
    int weight;
    bool always;
} steps[] = {
    {send_one, 12, true},    {start_another, 4, true},   {mend_links, 3, true},
    {send_burst, 4, false},  {send_direct, 3, false},    {visit, 2, false},
    {die, 3, false},         {leave, 2, false},          {fall_asleep, 2, false},
    {read_slowly, 2, false}, {hint_falsely, 2, false},   {cut_link, 4, false},
    {partition, 3, false},   {change_weather, 2, false}, {set_snare, 5, false},
    {flood, 2, true},
};

/* A run */

static void begin(uint64_t seed)
{
    uint64_t shape = seed * UINT64_C(0x9e3779b97f4a7c15) >> 32;

    run.size = (int)(seed % 500 == 0  ? 64 - shape % 2 * (shape % 48)
                     : seed % 25 == 0 ? 1 + shape % 12
                                      : 2 + shape % 5);
    sim_open(seed, (struct setup){
                       .roster = shape / 64 % 3 ? 0 : run.size,
                       .multicast = shape / 256 % 4 == 0,
                       .state_bytes = shape / 1024 % 2 ? 0 : 8 + shape / 2048 % 3 * 4000,
                   });
    run.order = below(3) ? -1 : below(3);
    run.replies = below(2) * 40;
    run.floods = run.size <= 4 && below(50) == 0 ? 2 : 0;
    sim.on_message = reply;
    sim_start(0, GROUP_MEMBER, -1);
    if (!sim.setup.roster)
        sim_found(0);
    for (int count = below(3) ? run.size : any_host(); count > 1; count--)
        start_another(0);
    if (below(4))
        sim_run(1000);
    if (below(4))
        change_weather(0);
}

static void misbehave(void)
{
    size_t deck[64], count = 0;

    for (size_t i = 0; i < COUNT_OF(steps); i++)
        for (int copies = steps[i].always || below(2) ? steps[i].weight : 0; copies > 0; copies--)
            deck[count++] = i;
    for (int left = 10 + below(run.size > 12 ? 20 : 70); left > 0; left--) {
        int host = any_host();
        if (is_active(host))
            steps[deck[sim_below(count)]].take(host);
        else if (!sim.hosts[host].group && below(3) == 0)
            sim_start(host, GROUP_MEMBER, any_host());
        if (below(3))
            sim_run(any_duration_ms());
    }
}

/* Those who seek the group are told where all the others are, and a roster regains a majority. */
static void heal(void)
{
    int running = 0;

    sim_heal();
    for (int host = 0; host < run.size; host++)
        running += is_active(host);
    for (int host = 0; host < sim.setup.roster && 2 * running <= sim.setup.roster; host++) {
        if (is_active(host))
            continue;
        sim_await(!sim.hosts[host].group, SETTLE_MS);
        sim_start(host, GROUP_MEMBER, -1);
        running++;
    }
    for (int host = 0; host < run.size && !sim.setup.multicast && !sim.setup.roster; host++)
        for (int other = 0; other < run.size && sim.hosts[host].group; other++)
            if (other != host)
                sim_introduce(host, other);
}

static bool settles(void)
{
    const char *owed = sim_try_settle(SETTLE_MS);

    demand(!owed || (!sim.setup.roster && checker_quorum_is_lost(&sim.history)), "progress: %s",
           owed);
    return !owed;
}

static void run_seed(uint64_t seed)
{
    begin(seed);
    misbehave();
    heal();
    if (settles()) {
        for (int host = 0; host < MIN(run.size, 6); host++)
            if (is_active(host))
                sim_send(host, MUSTER_TOTAL, 10);
        tally.settled += settles();
    }
    tally.views += sim.history.views.count;
    for (size_t i = 0; i < sim.history.processes.count; i++) {
        const struct process *process = sim.history.processes.at[i];
        tally.exclusions += process->exclusions;
        tally.messages += process->messages;
    }
    sim_close();
}

TEST(guarantees_hold_under_faults)
{
    const char *one = getenv("MUSTER_SEED"), *many = getenv("MUSTER_SEEDS");
    uint64_t first = one ? strtoull(one, NULL, 10) : 1;
    uint64_t count = many ? strtoull(many, NULL, 10) : one ? 1 : DEFAULT_SEEDS;

    for (uint64_t seed = first; seed < first + count; seed++)
        run_seed(seed);
    print_message("%" PRIu64 " seeds, of which %" PRIu64 " kept a quorum: %" PRIu64
                  " views, %" PRIu64 " exclusions, %" PRIu64 " deliveries\n",
                  count, tally.settled, tally.views, tally.exclusions, tally.messages);

    /* Else the runs have become too harsh or too gentle to show much. */
    if (count >= 100) {
        assert_true(tally.settled > count * 8 / 10);
        assert_true(tally.exclusions > count / 10);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(guarantees_hold_under_faults, trace_tell),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
