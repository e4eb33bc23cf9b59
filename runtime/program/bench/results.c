/* A run's figures: a line of JSON or, on a terminal, a row of a table. */
#include <inttypes.h>
#include <unistd.h>

#include "runtime/program/bench/bench.h"
#include "runtime/program/groups/group_options.h"

static const struct {
    const char *key, *heading;
    unsigned permille;
} ranks[] = {
    {"p50", "P50", 500}, {"p99", "P99", 990}, {"p999", "P99.9", 999}, {"max", "MAX", 1000}};

double results_per_second(const struct bench *bench)
{
    return (double)bench->pacer.figures.arrivals * 1000 / (double)bench->settings.time_ms;
}

static const char *load_name(const struct bench *bench, int64_t rate)
{
    return rate == PEAK ? "peak" : bench->settings.rate == PEAK_THEN_HALF ? "half" : "fixed";
}

static void add_count(struct text *line, const char *key, int64_t count)
{
    if (count)
        text_format(line, ",\"%s\":%" PRId64, key, count);
}

static void add_ranks(struct text *line, const char *prefix, const struct histogram *histogram)
{
    for (size_t i = 0; i < COUNT_OF(ranks); i++) {
        double us = (double)histogram_permille(histogram, ranks[i].permille) / 1e3;
        text_format(line, ",\"%s%s_us\":", prefix, ranks[i].key);
        text_format(line, histogram->count ? "%.1f" : "null", us);
    }
}

static void add_json(struct text *line, const struct bench *bench, int64_t rate)
{
    const struct settings *settings = &bench->settings;
    const struct figures *figures = &bench->pacer.figures;

    text_format(line, "{\"work\":\"%s\",\"load\":\"%s\"", bench->work->name,
                load_name(bench, rate));
    if (settings->members)
        text_format(line, ",\"order\":\"%s\"", group_order_name(settings->order));
    add_count(line, "members", settings->members);
    add_count(line, "clients", settings->clients);
    add_count(line, "consumers", settings->consumers);
    add_count(line, "in_flight", settings->in_flight);
    add_count(line, "size", settings->size);
    add_count(line, "time_ms", settings->time_ms);
    add_count(line, "rate", rate);
    text_format(line, ",\"per_second\":%.1f,\"timed\":%" PRIu64, results_per_second(bench),
                figures->latency.count);
    add_ranks(line, "", &figures->latency);
    if (rate != PEAK) {
        add_ranks(line, "late_", &figures->lateness);
        text_format(line, ",\"unsent\":%" PRIu64, figures->unsent);
    }
    if (settings->members)
        text_format(line, ",\"clock_error_us\":%.1f", (double)figures->clock_error_ns / 1e3);
    text_put(line, "}\n");
}

static void add_heading(struct text *line)
{
    text_format(line, "%-6s%12s", "LOAD", "PER SECOND");
    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        text_format(line, "%13s", ranks[i].heading);
    text_put(line, "\n");
}

static void add_row(struct text *line, const struct bench *bench, int64_t rate)
{
    const struct histogram *latency = &bench->pacer.figures.latency;

    text_format(line, "%-6s%12.0f", load_name(bench, rate), results_per_second(bench));
    for (size_t i = 0; latency->count > 0 && i < COUNT_OF(ranks); i++)
        text_format(line, "%10.3f ms",
                    (double)histogram_permille(latency, ranks[i].permille) / 1e6);
    text_put(line, "\n");
}

void results_print(struct bench *bench, int64_t rate, bool first)
{
    struct text line = {0};
    bool as_table = isatty(STDOUT_FILENO);

    if (as_table && first)
        add_heading(&line);
    (as_table ? add_row : add_json)(&line, bench, rate);
    bench_adopt(bench, session_print(bench->session, &line));
}
