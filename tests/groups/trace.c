#include "tests/groups/trace.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/value.h"
#include "tests/support/test.h"

#define KEPT_LINES 120
#define LINE_BYTES 400

static struct {
    bool open;
    uint64_t seed;
    const int64_t *clock_ms;
    long level;
    size_t count;
    struct line {
        int64_t at_ms;
        char text[LINE_BYTES];
    } lines[KEPT_LINES];
} story;

static void print_line(const struct line *line)
{
    fprintf(stderr, "%7" PRId64 " ms  %s\n", line->at_ms, line->text);
}

int trace_tell(__attribute__((unused)) void **state)
{
    if (!story.open)
        return 0;
    story.open = false;
    for (size_t i = story.count - MIN(story.count, KEPT_LINES); i < story.count && !story.level;)
        print_line(&story.lines[i++ % KEPT_LINES]);
    fprintf(stderr, "To repeat this run: MUSTER_SEED=%" PRIu64 " MUSTER_TRACE=1\n", story.seed);
    return 0;
}

/* A failed assertion in the core deserves its story too. */
static void on_abort(__attribute__((unused)) int number)
{
    trace_tell(NULL);
}

void trace_open(uint64_t seed, const int64_t *clock_ms)
{
    const char *level = getenv("MUSTER_TRACE");

    story.open = true;
    story.seed = seed;
    story.clock_ms = clock_ms;
    story.level = level ? strtol(level, NULL, 10) : 0;
    story.count = 0;
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, NULL);
}

void trace_close(void)
{
    story.open = false;
}

static const char *add_line(const char *format, va_list args)
{
    struct line *line = &story.lines[story.count++ % KEPT_LINES];

    line->at_ms = *story.clock_ms;
    vsnprintf(line->text, sizeof line->text, format, args);
    if (story.level)
        print_line(line);
    return line->text;
}

void trace(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    add_line(format, args);
    va_end(args);
}

void trace_fail(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    const char *text = add_line(format, args);
    va_end(args);
    fail_msg("seed %" PRIu64 ": %s", story.seed, text);
    abort();
}

/* Ids are cut short and bytes are only counted, so that a datagram fits a line. */
static const char *print_value(const char *at)
{
    muster_value value;

    at = value_enter(at, &value);
    if (value.type == MUSTER_ARRAY || value.type == MUSTER_MAP) {
        fputc('[', stderr);
        for (size_t i = 0; i < value_items(&value); i++) {
            fputs(i ? " " : "", stderr);
            at = print_value(at);
        }
        fputc(']', stderr);
    } else if (value.type == MUSTER_STR) {
        fprintf(stderr, "%.*s", (int)value.size, value.data);
    } else if (value.type == MUSTER_BYTES) {
        fprintf(stderr, "<%zu>", value.size);
    } else if (value.type == MUSTER_BOOL) {
        fputs(value.boolean ? "true" : "false", stderr);
    } else if ((uint64_t)value.integer > UINT32_MAX) {
        fprintf(stderr, "#%04x", (unsigned)(value.integer & 0xffff));
    } else {
        fprintf(stderr, "%" PRId64, value.integer);
    }
    return at;
}

void trace_datagram(int from, int to, const char *fate, struct slice datagram)
{
    if (story.level < 2 || !value_scan(datagram))
        return;
    fprintf(stderr, "%7" PRId64 " ms      %d>%d %s ", *story.clock_ms, from, to, fate);
    print_value(datagram.data);
    fputc('\n', stderr);
}
