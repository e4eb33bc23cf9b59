/* muster watch. */
#include "runtime/program/commands.h"
#include "runtime/program/feed.h"
#include "runtime/program/notation/json.h"

static void print_event(struct text *out, const muster_event *event)
{
    static const char *const starts[] = {
        [MUSTER_EVENT_WRITE] = "{\"event\":\"write\",\"tuple\":",
        [MUSTER_EVENT_TAKE] = "{\"event\":\"take\",\"tuple\":",
        [MUSTER_EVENT_EXPIRE] = "{\"event\":\"expire\",\"tuple\":",
    };

    text_put(out, starts[event->kind]);
    print_tuple(out, event->tuple);
    text_put(out, "}\n");
}

static void on_event(const muster_event *event, void *arg)
{
    struct feed *feed = arg;

    if (event->kind == MUSTER_EVENT_GAP)
        feed_miss(feed, event->missed);
    else if (feed_admit(feed))
        print_event(&feed->lines, event);
    muster_tuple_free(event->tuple);
}

static int run_watch(struct session *session, const struct arguments *arguments)
{
    struct feed feed = feed_of(session, arguments);
    muster_watcher *watcher = NULL;
    muster_future *future = NULL;

    int status =
        muster_watch_async(session->space, arguments->pattern, on_event, &feed, &watcher, &future);
    int code = session_fail(session, session_await_match(session, status, &future));
    muster_future_free(future);
    if (!code) {
        session_note(session, "watching");
        session_flush_notes(session);
        code = feed_follow(&feed, MUSTER_FOREVER);
    }
    if (watcher)
        muster_watcher_close(watcher);
    feed_free(&feed);
    return session_end_endless(session, arguments, code);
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
    .options = {WITH(COUNT)},
    .never_gives_up = true,
    .takes_template = true,
    .run = run_watch,
};
