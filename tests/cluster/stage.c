#include "tests/cluster/stage.h"

#include "tests/support/json.h"

void stage_open(uint64_t seed, struct setup setup)
{
    sim_open(seed, setup);
    work_open();
}

struct host *stage_start(void)
{
    EACH_HOST (host)
        demand(host->node || host_start(host), "%s", host->error.text);
    sim_await(sim_is_settled(), SETTLE_MS);
    return sim_leader();
}

struct host *stage_begin_small(uint64_t seed, int nodes)
{
    stage_open(seed, (struct setup){nodes, 4096, 64, .slice = 2});
    return stage_start();
}

void stage_serve_alone(struct host *host)
{
    struct guest *guest = stage_guest(0, host);

    host->alone = host->brings_data = true;
    require(host_start(host));
    work_write(guest, VENUE_SPACE, 100);
    work_write(guest, VENUE_QUEUE, 100);
    stage_mark(guest);
    host_kill(host);
    host->alone = guest->loyal = false;
}

struct host *stage_after(const struct host *host, int nth)
{
    return &sim.hosts[(host->number + nth) % sim.setup.nodes];
}

struct guest *stage_guest(int number, const struct host *host)
{
    struct guest *guest = &guests[number];

    guest->loyal = true;
    if (guest->host != host->number)
        guest_hang_up(guest, 0);
    guest->host = host->number;
    return guest;
}

int64_t stage_mark(struct guest *guest)
{
    int64_t began_ms = sim.now_ms;
    uint64_t before = work.marks_acknowledged;

    work_mark(guest);
    sim_await(work.marks_acknowledged > before, SETTLE_MS);
    return sim.now_ms - began_ms;
}

void stage_load(int64_t for_ms)
{
    for (int64_t until_ms = sim.now_ms + for_ms; sim.now_ms < until_ms; sim_run(5))
        work_play(&guests[sim_below(GUESTS)]);
}

void stage_expect_refusal(const struct host *host, const char *words)
{
    struct guest *guest = stage_guest(GUESTS - 1, host);
    uint64_t answers = work.answers;

    work_count(guest);
    sim_run(20000);
    guest->refusal.status = MUSTER_OK;
    sim_await(guest->refusal.status, 200);
    demand(strstr(guest->refusal.text, words), "the refusal says: %s", guest->refusal.text);
    demand(work.answers == answers && !sim_leader(), "a minority serves");
}

static const char *stats_text;

static void on_stats(struct call *call, enum wire_reply kind, struct reader *reply)
{
    (void)call;
    require(kind == WIRE_ANSWER);
    read_uint(reply);
    stats_text = json_show(read_raw(reply).data);
}

void stage_expect_stats(const struct host *host, const char *words)
{
    struct guest *guest = stage_guest(0, host);
    struct call call = {WIRE_STATS, CALL_LOOKS, .on_reply = on_stats};

    guest_submit(guest, &call);
    sim_await(call.answered, 100);
    client_retire(&guest->client, &call);
    demand(strstr(stats_text, words), "no %s in %s", words, stats_text);
}

const char *stage_naming(const char *words, const struct host *host)
{
    static char text[64];

    slice_copy(text, (struct slice){words, strlen(words) + 1});
    *strchr(text, '#') = (char)('0' + host->number);
    return text;
}

void stage_audit(void)
{
    sim_await(sim_is_settled(), SETTLE_MS);
    checker_compare();
    work_audit();
    sim_await(sim_is_settled(), SETTLE_MS);
    checker_compare();
}

void stage_close(void)
{
    stage_start();
    stage_audit();
    work_close();
    sim_close();
}
