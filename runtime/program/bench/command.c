/* muster bench. */
#include <inttypes.h>

#include "runtime/program/bench/bench.h"
#include "runtime/program/commands.h"
#include "runtime/program/groups/group_options.h"

enum {
    USUAL_BYTES_IN_FLIGHT = 8 << 20,
    MAX_BYTES_IN_FLIGHT = 256 << 20,
    MAX_IN_FLIGHT = 1000000,
    MAX_TIME_MS = 24 * 3600 * 1000,
};

#define COMMON_OPTIONS WITH(IN_FLIGHT), WITH(SIZE), WITH(TIME), WITH(RATE), WITH(QUIET)

static const struct work *const works[] = {&work_jobs, &work_tuples, &work_queue, &work_topic,
                                           &work_group};

static int find_work(struct words words, const struct work **work)
{
    const char *name = words.count > 0 ? words.items[0] : works[0]->name;

    if (words.count > 1)
        return fail(EXIT_USAGE, "bench takes one work, but '%.200s' follows it", words.items[1]);
    for (size_t i = 0; i < COUNT_OF(works); i++)
        if (strcmp(name, (*work = works[i])->name) == 0)
            return EXIT_DONE;
    return fail(EXIT_USAGE, "bench takes jobs, tuples, queue, topic or group, not '%.200s'", name);
}

static int check_options(const struct work *work, const struct arguments *arguments)
{
    struct option_set accepted = {COMMON_OPTIONS, WITH(KEY_FILE)};

    for (int id = 0; id < OPTION_END; id++)
        accepted.has[id] |= work->options.has[id];
    const char *foreign = options_given_beyond(arguments, accepted);
    if (foreign)
        return fail(EXIT_USAGE, "bench %s does not take --%s", work->name, foreign);
    if (arguments->size < ITEM_MIN_BYTES || arguments->size > ITEM_MAX_BYTES)
        return fail(EXIT_USAGE, "--size takes from %d bytes to %dM", ITEM_MIN_BYTES,
                    ITEM_MAX_BYTES >> 20);
    if (arguments->time_ms > MAX_TIME_MS)
        return fail(EXIT_USAGE, "--time takes at most 1d");
    return EXIT_DONE;
}

static int64_t count_addresses(const char *list)
{
    int64_t count = 1;

    for (; *list; list++)
        count += *list == ',';
    return count;
}

/* Large items lower the defaults, so that a node is not swamped unless that is asked for. */
static int choose_settings(struct settings *settings, const struct arguments *arguments)
{
    int64_t usual = USUAL_BYTES_IN_FLIGHT / arguments->size;

    settings->size = arguments->size;
    settings->time_ms = arguments->time_ms;
    settings->rate = GIVEN(arguments, RATE) ? arguments->rate : PEAK_THEN_HALF;
    if (GIVEN(arguments, CONSUMERS))
        settings->consumers = arguments->consumers;
    if (GIVEN(arguments, MEMBERS))
        settings->members = arguments->members;
    else if (GIVEN(arguments, ROSTER))
        settings->members = count_addresses(arguments->roster);
    settings->clients =
        GIVEN(arguments, CLIENTS) ? arguments->clients : MIN(settings->clients, usual);

    int64_t senders = settings->clients + settings->members;
    settings->in_flight = GIVEN(arguments, IN_FLIGHT)
                              ? arguments->in_flight
                              : MAX(MIN(settings->in_flight, usual / senders), 1);
    int64_t in_flight = senders * settings->in_flight;
    if (in_flight > MAX_IN_FLIGHT || in_flight * settings->size > MAX_BYTES_IN_FLIGHT)
        return fail(EXIT_USAGE,
                    "that is %" PRId64 " items of %" PRId64 " bytes in flight, and the limit is "
                    "%d items or %d MiB",
                    in_flight, settings->size, MAX_IN_FLIGHT, MAX_BYTES_IN_FLIGHT >> 20);
    return group_options_order(arguments, &settings->order);
}

static void measure(struct bench *bench, int64_t rate, bool first)
{
    memset(&bench->pacer.figures, 0, sizeof bench->pacer.figures);
    bench->work->run(bench, rate);
    if (bench_is_stopping(bench))
        return;
    results_print(bench, rate, first);
    if (bench->pacer.figures.unsent > 0)
        bench_tell(bench,
                   "%" PRId64 " a second was too many: %" PRIu64 " items were never sent, so the "
                   "true latencies are higher",
                   rate, bench->pacer.figures.unsent);
    else if (bench->pacer.figures.latency.count == 0 || bench->pacer.figures.arrivals == 0)
        bench_tell(bench, "too little happened in that time to measure; raise --time");
}

static void measure_all(struct bench *bench)
{
    const char *name = bench->work->name;
    int64_t rate = bench->settings.rate;

    if (rate > PEAK)
        bench_tell(bench, "measuring %s at %" PRId64 " a second", name, rate);
    else
        bench_tell(bench, "measuring %s at the peak%s", name,
                   rate == PEAK ? "" : ", and then at half of it");
    measure(bench, MAX(rate, PEAK), true);
    if (rate == PEAK_THEN_HALF && !bench_is_stopping(bench))
        measure(bench, MAX((int64_t)(results_per_second(bench) / 2), 1), false);
}

static int run_work(struct bench *bench)
{
    int code = pacer_open(&bench->pacer, bench->session);

    if (code)
        return code;
    bench->work->open(bench);
    if (!bench_is_stopping(bench))
        measure_all(bench);
    if (bench->session->signal)
        bench_adopt(bench, EXIT_SIGNAL + bench->session->signal);
    if (bench->rig)
        bench->work->close(bench);
    pacer_close(&bench->pacer);
    return bench->code;
}

static int run_bench(struct session *session, const struct arguments *arguments)
{
    const struct work *work;
    int code = find_work(arguments->words, &work);

    if (code || (code = check_options(work, arguments)))
        return code;
    struct bench bench = {session, arguments, work, .settings = work->defaults};
    code = choose_settings(&bench.settings, arguments);
    return code ? code : run_work(&bench);
}

const struct command command_bench = {
    .name = "bench",
    .usage = "[jobs | tuples | queue | topic | group] [OPTION...]",
    .summary = "Measure the throughput and latency of a node or a group",
    .details =
        "jobs are written, leased and finished, and tuples written and taken. A queue's messages\n"
        "are persistent, and a topic's transient. It finds the peak, and then the latencies at\n"
        "half of it. It uses only the space " BENCH_NAME " and leaves nothing there, but other\n"
        "clients will feel the load unless --rate holds it down.\n"
        "group starts its own members. Given addresses, it is one member: run it on each machine.",
    .example = "muster bench jobs --clients 10 --rate 2000\n"
               "  muster bench group --order causal --members 5",
    .options = {COMMON_OPTIONS, WITH(CLIENTS), WITH(CONSUMERS), WITH(URL), WITH(RECONNECT),
                WITH(MEMBERS), WITH(ORDER), WITH(CREATE), OUTSIDER_OPTIONS},
    .no_client = true, /* the works make their own connections, to a space of their own */
    .run = run_bench,
};
