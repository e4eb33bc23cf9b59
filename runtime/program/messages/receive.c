/*
 * muster receive and muster sub. Where messages wait in a queue they are tuples to hand over or to
 * work on. A subscriber with no name and no command has none, and prints them as they come.
 */
#include <inttypes.h>

#include "runtime/program/commands.h"
#include "runtime/program/notation/message.h"
#include "runtime/program/tuples/handover.h"
#include "runtime/program/workers/launch.h"
#include "runtime/program/workers/worker.h"

#define FOR_COMMANDS WITH(JOBS), WITH(LIMIT), WITH(DRAIN)
#define CONSUMER_OPTIONS                                                                           \
    WITH(WHERE), WITH(TYPE), WITH(TIMEOUT), WITH(COUNT), WITH(LEASE), WITH(TRIES), WITH(BACKOFF),  \
        FOR_COMMANDS

enum {
    ABSENCE_MS = 2000 /* for which what a consumer holds is kept, once its connection is lost */
};

static void on_message(muster_message *message, void *arg)
{
    struct feed *feed = arg;

    if (!feed_admit(feed))
        return;
    print_message(&feed->lines, message);
    text_put(&feed->lines, "\n");
}

static void on_gap(int64_t missed, void *feed)
{
    feed_miss(feed, missed);
}

/* A durable subscription has a gap only where it was replaced. */
static void on_replaced(int64_t moved, void *arg)
{
    struct feed *feed = arg;

    session_note(feed->session,
                 "the subscription had another topic, selector or type, so its %" PRId64
                 " message%s moved to the queue DLQ.%s; `muster send-back` returns them",
                 moved, plural((uint64_t)moved), feed->arguments->durable);
}

static void on_end(int status, const char *cause, void *feed)
{
    feed_end(feed, status, cause);
}

static int take_messages(struct session *session, const struct arguments *arguments,
                         enum source_kind kind, muster_consumer *consumer, struct feed *feed)
{
    struct source source = source_of_tuples(session, arguments);

    if (!muster_consumer_tuples(consumer, &source.space, &source.pattern))
        return feed_follow(feed, arguments->timeout_ms);
    source.kind = kind;
    source.feed = feed;
    source.print = print_received;
    if (!GIVEN(arguments, LEASE)) {
        source.terms.attended = true;
        source.terms.lease_ms = ABSENCE_MS;
    }
    if (arguments->command.count > 0)
        return worker_run(session, arguments, &source, (muster_value){.type = MUSTER_ABSENT});

    /* If we are killed while printing, the message is marked, but is not to blame. */
    if (GIVEN(arguments, LEASE))
        source.print = print_received_leased;
    else
        source.terms.tries = INT32_MAX;
    return handover(session, arguments, &source);
}

static void announce(struct session *session, const struct arguments *arguments)
{
    text_put(&session->notes, "subscribed\n");
    if (arguments->durable && arguments->shared &&
        strcmp(arguments->durable, arguments->shared) != 0)
        session_note(session, "this is one shared durable subscription, named '%s'; '%s' is unused",
                     arguments->durable, arguments->shared);
    session_flush_notes(session);
}

static int consume(struct session *session, const struct arguments *arguments,
                   muster_destination from, muster_consumer_options options)
{
    enum source_kind kind = from.kind == MUSTER_TOPIC ? SOURCE_SUBSCRIPTION : SOURCE_QUEUE;
    struct feed feed = feed_of(session, arguments);
    muster_consumer *consumer = NULL;
    muster_future *future = NULL;
    muster_space *context;

    options.selector = arguments->where;
    options.type = arguments->type;
    options.on_end = on_end;
    options.arg = &feed;
    if (muster_context(session->space, options.notify ? MUSTER_AUTO_ACK : MUSTER_CLIENT_ACK,
                       &context))
        return fail_no_memory();
    int status = muster_consume_async(context, from, &options, &consumer, &future);
    int code = session_fail(session, session_await_match(session, status, &future));
    muster_future_free(future);
    if (!code && kind == SOURCE_SUBSCRIPTION)
        announce(session, arguments);
    if (!code)
        code = take_messages(session, arguments, kind, consumer, &feed);
    if (consumer)
        muster_consumer_close(consumer);
    muster_close(context);
    feed_free(&feed);
    return code;
}

static int check_usage(const struct arguments *arguments)
{
    const char *for_commands = GIVEN_AMONG(arguments, FOR_COMMANDS);

    if (for_commands && arguments->command.count == 0)
        return fail(EXIT_USAGE, "--%s needs a command after --", for_commands);
    int code = handover_check(arguments);
    return code ? code : launch_check(arguments->command, 1);
}

static int run_receive(struct session *session, const struct arguments *arguments)
{
    muster_destination queue = muster_queue(arguments->words.items[0]);
    int code = check_usage(arguments);

    if (!code)
        code = consume(session, arguments, queue, (muster_consumer_options){0});
    return arguments->command.count > 0 ? session_end_endless(session, arguments, code) : code;
}

const struct command command_receive = {
    .name = "receive",
    .usage = "QUEUE [--where S] [--timeout D] [--all | --count N] [--lease D]\n"
             "                      [OPTION...] [-- COMMAND [ARG...]]",
    .summary = "Print a queue's next message, or run a command for each",
    .details =
        "Waits for a message, and exits 1 if --timeout passes first. It is acknowledged only once\n"
        "it has been printed. With --lease it is held instead, for `muster done` or `release`.\n"
        "\n"
        "COMMAND runs as under `muster work`, with the message on its standard input, the body in\n"
        "{1} and TUPLE_1, and the properties by name. Exit 0 acknowledges. That goes on until\n"
        "--count runs, --timeout with nothing to do, or --drain.",
    .example = "muster receive orders --where 'qty > 1' --timeout 5s\n"
               "  muster receive files -j 4 -- gzip {1}",
    .options = {CONSUMER_OPTIONS, WITH(ALL)},
    .may_take_command = true,
    .subject = "a queue",
    .run = run_receive,
};

static int run_sub(struct session *session, const struct arguments *arguments)
{
    muster_consumer_options options = {
        .name = arguments->durable ? arguments->durable : arguments->shared,
        .durable = GIVEN(arguments, DURABLE),
        .shared = GIVEN(arguments, SHARED),
        .on_gap = GIVEN(arguments, DURABLE) ? on_replaced : on_gap,
    };
    int code = check_usage(arguments);

    if (code)
        return code;
    if (!options.name && arguments->command.count == 0)
        options.notify = on_message;
    if (options.notify && GIVEN(arguments, LEASE))
        return fail(EXIT_USAGE, "--lease needs --durable, --shared or a command");
    if (!options.name && GIVEN(arguments, DRAIN))
        return fail(EXIT_USAGE, "--drain needs --durable or --shared; a new subscription is empty");
    code = consume(session, arguments, muster_topic(arguments->words.items[0]), options);
    if (code == EXIT_NO_MATCH && !GIVEN(arguments, COUNT))
        return EXIT_DONE;
    return session_end_endless(session, arguments, code);
}

const struct command command_sub = {
    .name = "sub",
    .usage = "TOPIC [--where S] [--durable NAME] [--shared NAME] [--timeout D] [--count N]\n"
             "                  [OPTION...] [-- COMMAND [ARG...]]",
    .summary = "Print what is published on a topic, or run a command for each",
    .details =
        "In TOPIC, * stands for one dotted part, and a final > or # for one or more. It says\n"
        "\"subscribed\" on standard error once it is. Unless it is durable it may miss messages,\n"
        "and then prints {\"event\":\"gap\",\"missed\":N}. --timeout is the longest silence, and\n"
        "exits 1 only if --count was not reached. COMMAND runs as under `muster receive`.",
    .example = "muster sub 'prices.*' --where \"currency = 'EUR'\"\n"
               "  muster sub orders.# --durable audit -- logger {1}",
    .options = {CONSUMER_OPTIONS, WITH(DURABLE), WITH(SHARED)},
    .never_gives_up = true,
    .may_take_command = true,
    .subject = "a topic",
    .run = run_sub,
};
