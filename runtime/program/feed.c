#include "runtime/program/feed.h"

#include <inttypes.h>

enum {
    MAX_QUEUED_BYTES = 16 << 20
};

struct feed feed_of(struct session *session, const struct arguments *arguments)
{
    return (struct feed){session, arguments,
                         .wanted = GIVEN(arguments, COUNT) ? arguments->count : INT64_MAX};
}

void feed_free(struct feed *feed)
{
    text_free(&feed->lines);
}

void feed_miss(struct feed *feed, int64_t missed)
{
    if (feed->wanted > 0)
        feed->missed = missed < 0 || feed->missed < 0 ? -1 : feed->missed + missed;
    session_wake(feed->session);
}

static void print_gap(struct feed *feed)
{
    if (feed->missed > 0)
        text_format(&feed->lines, "{\"event\":\"gap\",\"missed\":%" PRId64 "}\n", feed->missed);
    else if (feed->missed < 0)
        text_put(&feed->lines, "{\"event\":\"gap\",\"missed\":null}\n");
    feed->missed = 0;
}

bool feed_admit(struct feed *feed)
{
    if (feed->wanted == 0 || feed->lines.size > MAX_QUEUED_BYTES) {
        feed_miss(feed, 1);
        return false;
    }
    print_gap(feed);
    feed->wanted--;
    session_wake(feed->session);
    return true;
}

void feed_end(struct feed *feed, int status, const char *cause)
{
    session_note(feed->session, "%s", cause);
    feed->code = exit_code_of(status);
}

static bool has_news(const struct feed *feed)
{
    return feed->lines.size > 0 || feed->lines.failed || feed->missed != 0;
}

int feed_flush(struct feed *feed)
{
    if (!has_news(feed))
        return feed->code;
    print_gap(feed);
    return session_print(feed->session, &feed->lines);
}

/* A watcher is not told when --reconnect has run out, but a call is. */
static int await_node(struct session *session)
{
    muster_future *future = NULL;
    int status = session_await_match(session, muster_stats_async(session->space, &future), &future);

    muster_future_free(future);
    return session_fail(session, status);
}

static int await_news(struct feed *feed, int64_t silence_ms)
{
    struct session *session = feed->session;
    int64_t start_ms = session_now(session);
    bool last_look = false;

    while (!has_news(feed) && !feed->code && !session->signal) {
        if (session->contact.is_lacking)
            return await_node(session);
        if (last_look)
            return EXIT_NO_MATCH;
        if (silence_ms == MUSTER_FOREVER) {
            session_sleep(session);
            continue;
        }
        /* Time may have passed while this process was paused, and news lie unread. */
        int64_t left_ms = silence_ms - (session_now(session) - start_ms);
        last_look = left_ms <= 0;
        if (last_look)
            session_turn(session);
        else
            session_nap(session, left_ms);
    }
    return EXIT_DONE;
}

int feed_follow(struct feed *feed, int64_t silence_ms)
{
    struct session *session = feed->session;
    int code = EXIT_DONE;

    while (!code && (feed->wanted > 0 || has_news(feed))) {
        code = await_news(feed, silence_ms);
        if (!code)
            code = feed_flush(feed);
        if (!code && session->signal)
            code = EXIT_SIGNAL + session->signal;
    }
    return code;
}
