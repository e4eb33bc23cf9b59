/*
 * The work `group`. Every member sends, and times the others' messages from when they were due to
 * their delivery. An item has that time by the oldest member's clock.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "runtime/program/bench/team.h"

union report {
    struct {
        uint64_t sent, order;
        struct figures figures;
    };
    uint64_t words[2 + sizeof(struct figures) / sizeof(uint64_t)];
};

struct rig {
    struct team team;
    char *payload;
    uint64_t delivered[MUSTER_MAX_MEMBERS]; /* from each */
    uint64_t order;                         /* a hash of the sequence of their senders */
    union report own, heard, combined;
    size_t reports; /* that have been combined */
};

static uint64_t shifted(uint64_t due_ns, int64_t by_ns)
{
    return due_ns == UNTIMED ? UNTIMED : due_ns + (uint64_t)by_ns;
}

static void on_item(struct team *team, size_t sender, struct slice payload)
{
    struct rig *rig = CONTAINER_OF(team, struct rig, team);
    struct bench *bench = team->bench;
    struct bench_item item;

    if (!item_read(&item, payload, (size_t)bench->settings.size) ||
        item.number != rig->delivered[sender]++) {
        bench_fail(bench, EXIT_REFUSED, "a message has arrived damaged, or out of turn");
        return;
    }
    rig->order = XXH3_64bits_withSeed(&(uint8_t){(uint8_t)sender}, 1, rig->order);
    pacer_note_arrival(&bench->pacer,
                       sender == team->self ? UNTIMED : shifted(item.due_ns, -team->ahead_ns));
}

/* The group is as fast as its slowest member. */
static void combine(struct figures *all, const struct figures *one)
{
    all->arrivals = MIN(all->arrivals, one->arrivals);
    all->unsent += one->unsent;
    all->clock_error_ns = MAX(all->clock_error_ns, one->clock_error_ns);
    histogram_merge(&all->latency, &one->latency);
    histogram_merge(&all->lateness, &one->lateness);
}

static bool on_report(struct team *team, size_t sender, struct slice words)
{
    struct rig *rig = CONTAINER_OF(team, struct rig, team);

    if (words.size != sizeof rig->heard)
        return false;
    for (size_t i = 0; i < COUNT_OF(rig->heard.words); i++)
        rig->heard.words[i] = word_get(words.data, i);
    if (rig->reports++ % team->size == 0)
        rig->combined = rig->heard;
    else
        combine(&rig->combined.figures, &rig->heard.figures);
    if (rig->heard.sent != rig->delivered[sender])
        bench_fail(team->bench, EXIT_REFUSED,
                   "a member sent %" PRIu64 " messages, but %" PRIu64 " arrived", rig->heard.sent,
                   rig->delivered[sender]);
    if (team->bench->settings.order == MUSTER_TOTAL && rig->heard.order != rig->combined.order)
        bench_fail(team->bench, EXIT_REFUSED, "the members did not deliver in the same order");
    return true;
}

static bool send_item(struct bench_item item, void *arg)
{
    struct rig *rig = arg;
    struct team *team = &rig->team;
    const struct settings *settings = &team->bench->settings;
    size_t size = (size_t)settings->size;

    if (item.number - rig->delivered[team->self] >= (uint64_t)settings->in_flight)
        return false;
    item.due_ns = shifted(item.due_ns, team->ahead_ns);
    item_write(item, rig->payload, size);
    return team_send(team, settings->order, (struct slice){rig->payload, size});
}

static void run(struct bench *bench, int64_t rate)
{
    struct rig *rig = bench->rig;
    struct team *team = &rig->team;
    struct pacer *pacer = &bench->pacer;
    uint64_t clock_error_ns = team_compare_clocks(team);

    if (bench_is_stopping(bench) || !team_exchange(team, NOTICE_READY, NULL, 0))
        return;
    pacer_begin(pacer, (double)rate / (double)team->size, bench->settings.time_ms);
    while (pacer_advance(pacer, 1, send_item, rig) && team_sleep(team))
        continue;
    pacer_end(pacer);
    if (bench_is_stopping(bench) || !team_exchange(team, NOTICE_DONE, NULL, 0))
        return;

    rig->own.sent = pacer->started;
    rig->own.order = rig->order;
    rig->own.figures = pacer->figures;
    rig->own.figures.clock_error_ns = clock_error_ns;
    if (team_exchange(team, NOTICE_REPORT, rig->own.words, COUNT_OF(rig->own.words)))
        pacer->figures = rig->combined.figures;
}

static void open_rig(struct bench *bench)
{
    struct rig *rig = bench->rig = bench_allocate(bench, 1, sizeof *rig);

    if (!rig)
        return;
    rig->team = (struct team){.bench = bench, .on_item = on_item, .on_report = on_report};
    team_open(&rig->team);
    rig->payload = bench_allocate(bench, (size_t)bench->settings.size, 1);
}

static void close_rig(struct bench *bench)
{
    struct rig *rig = bench->rig;

    team_close(&rig->team);
    free(rig->payload);
    free(rig);
}

const struct work work_group = {
    .name = "group",
    .defaults = {.members = 3, .in_flight = 4000},
    .options = {WITH(MEMBERS), WITH(ORDER), WITH(CREATE), OUTSIDER_OPTIONS},
    .open = open_rig,
    .run = run,
    .close = close_rig,
};
