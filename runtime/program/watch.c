/* muster watch. Events cannot wait for a slow reader, so what would pile up becomes a gap. */
#include <inttypes.h>

#include "runtime/program/commands.h"
#include "runtime/program/json.h"

enum {
    MAX_QUEUED_BYTES = 16 << 20
};

struct watch {
    struct session *session;
    struct text lines;
    int64_t wanted; /* events still to print; gaps do not count */
    int64_t missed; /* since the last line, or -1 if that is unknown */
};

static void miss(struct watch *watch, int64_t missed)
{
    watch->missed = missed < 0 || watch->missed < 0 ? -1 : watch->missed + missed;
}

static void print_gap(struct watch *watch)
{
    if (watch->missed > 0)
        text_format(&watch->lines, "{\"event\":\"gap\",\"missed\":%" PRId64 "}\n", watch->missed);
    else if (watch->missed < 0)
        text_put(&watch->lines, "{\"event\":\"gap\",\"missed\":null}\n");
    watch->missed = 0;
}

static void print_event(struct watch *watch, const muster_event *event)
{
    static const char *const starts[] = {
        [MUSTER_EVENT_WRITE] = "{\"event\":\"write\",\"tuple\":",
        [MUSTER_EVENT_TAKE] = "{\"event\":\"take\",\"tuple\":",
        [MUSTER_EVENT_EXPIRE] = "{\"event\":\"expire\",\"tuple\":",
    };

    print_gap(watch);
    text_put(&watch->lines, starts[event->kind]);
    print_tuple(&watch->lines, event->tuple);
    text_put(&watch->lines, "}\n");
    watch->wanted--;
}

static void on_event(const muster_event *event, void *arg)
{
    struct watch *watch = arg;

    if (watch->wanted > 0 && event->kind == MUSTER_EVENT_GAP)
        miss(watch, event->missed);
    else if (watch->wanted > 0 && watch->lines.size > MAX_QUEUED_BYTES)
        miss(watch, 1);
    else if (watch->wanted > 0)
        print_event(watch, event);
    muster_tuple_free(event->tuple);
    session_wake(watch->session);
}

/* A watcher is not told when --reconnect has run out, but a call is. */
static int await_node(struct session *session)
{
    muster_future *future = NULL;
    int status = session_await_match(session, muster_stats_async(session->space, &future), &future);

    muster_future_free(future);
    return session_fail(session, status);
}

static int print_events(struct watch *watch)
{
    struct session *session = watch->session;
    int code = EXIT_DONE;

    while (!code) {
        print_gap(watch);
        if (watch->lines.size > 0 || watch->lines.failed)
            code = session_print(session, &watch->lines);
        else if (watch->wanted == 0)
            break;
        else if (session->disconnected && !session->signal)
            code = await_node(session);
        else if (!session->signal)
            session_sleep(session);
        if (!code && session->signal)
            code = EXIT_SIGNAL + session->signal;
    }
    return code;
}

static int run_watch(struct session *session, const struct arguments *arguments)
{
    bool endless = !GIVEN(arguments, COUNT);
    struct watch watch = {.session = session, .wanted = endless ? INT64_MAX : arguments->count};
    muster_watcher *watcher = NULL;
    muster_future *future = NULL;

    int status =
        muster_watch_async(session->space, arguments->pattern, on_event, &watch, &watcher, &future);
    int code = session_fail(session, session_await_match(session, status, &future));
    muster_future_free(future);
    if (!code) {
        session_note(session, "watching");
        session_flush_notes(session);
        code = print_events(&watch);
    }
    if (watcher)
        muster_watcher_close(watcher);
    text_free(&watch.lines);
    return endless && code == EXIT_SIGNAL + session->signal ? EXIT_DONE : code;
}

const struct command command_watch = {
    .name = "watch",
    .usage = "TEMPLATE... [--where S] [--count N]",
    .summary = "Print what happens to matching tuples",
    .details =
        "Prints {\"event\":\"write\",\"tuple\":[...]}, and likewise take and expire. Where it may\n"
        "have missed some it prints {\"event\":\"gap\",\"missed\":N}, and N may be null. It says\n"
        "\"watching\" on standard error once it has begun.",
    .example = "muster watch job ... --count 10",
    .options = WITH(COUNT),
    .never_gives_up = true,
    .takes_template = true,
    .run = run_watch,
};
