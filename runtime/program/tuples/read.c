/* The commands that hold no tuple: read, count, stats, dead and retry. */
#include <inttypes.h>

#include "runtime/program/commands.h"
#include "runtime/program/tuples/listing.h"

static int run_read(struct session *session, const struct arguments *arguments)
{
    struct listing listing = {.fetch = muster_read_async, .print = print_tuple};

    if (GIVEN(arguments, TIMEOUT) || !GIVEN(arguments, ALL))
        listing.how.timeout_ms = arguments->timeout_ms;
    return (GIVEN(arguments, ALL) ? list_all : list_first)(session, arguments->pattern, &listing);
}

const struct command command_read = {
    .name = "read",
    .usage = "TEMPLATE... [--where S] [--timeout D] [--all]",
    .summary = "Print a matching tuple, and leave it there",
    .details = "Waits for a ready match, and exits 1 if --timeout passes first. --all prints what\n"
               "matches now, in order, and exits 0 even if nothing does.",
    .example = "muster read job :int ... --where \"kind = 'c'\" --timeout 5s",
    .options = {WITH(TIMEOUT), WITH(ALL)},
    .takes_template = true,
    .run = run_read,
};

static int run_count(struct session *session, const struct arguments *arguments)
{
    muster_future *future = NULL;
    struct text line = {0};
    int status = muster_count_async(session->space, arguments->pattern, &future);

    status = session_await_match(session, status, &future);
    if (!status)
        text_format(&line, "%" PRIu64 "\n", muster_future_counts(future).ready);
    muster_future_free(future);
    return status ? session_fail(session, status) : session_print(session, &line);
}

const struct command command_count = {
    .name = "count",
    .usage = "TEMPLATE... [--where S]",
    .summary = "Print how many tuples match",
    .details = "Counts ready tuples only: not held, delayed or dead ones.",
    .example = "muster count job ...",
    .takes_template = true,
    .run = run_count,
};

static int run_stats(struct session *session, const struct arguments *arguments)
{
    muster_future *future = NULL;
    struct text line = {0};

    (void)arguments;
    int status = session_await_match(session, muster_stats_async(session->space, &future), &future);
    muster_tuple *stats = status ? NULL : muster_future_claim(future, 0);
    muster_future_free(future);
    if (!stats)
        return status ? session_fail(session, status) : fail_no_memory();
    print_value(&line, muster_tuple_names(stats));
    text_put(&line, "\n");
    muster_tuple_free(stats);
    return session_print(session, &line);
}

const struct command command_stats = {
    .name = "stats",
    .usage = "[OPTION...]",
    .summary = "Print the node's statistics",
    .details = "Prints one JSON object about the node that it reached.",
    .example = "muster stats --url tcp://127.0.0.1:7400",
    .takes_no_words = true,
    .run = run_stats,
};

static void print_dead(struct text *out, const muster_tuple *tuple)
{
    text_put(out, "{\"tuple\":");
    print_tuple(out, tuple);
    text_format(out, ",\"attempts\":%d,\"reason\":", muster_tuple_attempts(tuple));
    print_string(out, slice_of(muster_tuple_reason(tuple)));
    text_put(out, "}");
}

static int run_dead(struct session *session, const struct arguments *arguments)
{
    struct listing listing = {
        .fetch = GIVEN(arguments, PURGE) ? muster_take_async : muster_read_async,
        .print = print_dead,
        .how.dead = true,
    };
    return list_all(session, arguments->pattern, &listing);
}

const struct command command_dead = {
    .name = "dead",
    .usage = "TEMPLATE... [--where S] [--purge]",
    .summary = "Print the matches that ran out of tries",
    .details =
        "Prints {\"tuple\":[...],\"attempts\":5,\"reason\":\"...\"} for each. They stay parked\n"
        "until `muster retry` or --purge.",
    .example = "muster dead job ...",
    .options = {WITH(PURGE)},
    .takes_template = true,
    .run = run_dead,
};

static int run_retry(struct session *session, const struct arguments *arguments)
{
    struct listing listing = {.fetch = muster_retry_async, .how.dead = true};
    int code = list_all(session, arguments->pattern, &listing);

    if (!code || listing.count > 0)
        session_note(session, "%" PRIu64 " dead tuple%s made ready", listing.count,
                     plural(listing.count));
    return code;
}

const struct command command_retry = {
    .name = "retry",
    .usage = "TEMPLATE... [--where S]",
    .summary = "Make dead matches ready again",
    .details = "Each starts over with no attempts counted.",
    .example = "muster retry job ... --where \"kind = 'c'\"",
    .takes_template = true,
    .run = run_retry,
};
