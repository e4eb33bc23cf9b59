/* The commands that look at queues and subscriptions, and after them. */
#include "runtime/program/commands.h"
#include "runtime/program/notation/message.h"
#include "runtime/program/tuples/listing.h"
#include "runtime/program/tuples/source.h"

static muster_destination destination_of(const struct arguments *arguments)
{
    const char *name = arguments->words.items[0];
    return GIVEN(arguments, SUBSCRIPTION) ? muster_subscription(name) : muster_queue(name);
}

static int run_browse(struct session *session, const struct arguments *arguments)
{
    struct listing listing = {.fetch = muster_read_async, .print = print_received};
    const muster_template *pattern;
    muster_consumer *browser;
    int status =
        muster_browse(session->space, destination_of(arguments), arguments->where, &browser);

    if (status)
        return session_fail(session, session_check(session, status));
    muster_consumer_tuples(browser, &listing.space, &pattern);
    int code = list_all(session, pattern, &listing);
    muster_consumer_close(browser);
    return code;
}

const struct command command_browse = {
    .name = "browse",
    .usage = "QUEUE [--where S] [--subscription]",
    .summary = "Print a queue's messages, and leave them there",
    .details = "Prints the ready ones, in the order in which they would be received.",
    .example = "muster browse DLQ.orders --where 'qty > 1'",
    .options = {WITH(WHERE), WITH(SUBSCRIPTION)},
    .subject = "a queue",
    .run = run_browse,
};

static int run_configure(struct session *session, const struct arguments *arguments)
{
    muster_policy policy = {given_tries(arguments), given_backoff_ms(arguments), 0};
    muster_future *future;

    if (GIVEN(arguments, MAX_SIZE))
        policy.max_size = arguments->max_size ? arguments->max_size : MUSTER_UNLIMITED;
    int status =
        muster_configure_async(session->space, destination_of(arguments), &policy, &future);
    return session_fail(session, session_complete(session, status, &future));
}

const struct command command_configure = {
    .name = "configure",
    .usage = "QUEUE [--tries N] [--backoff D] [--max-size N] [--subscription]",
    .summary = "Set a queue's tries, back-off and size",
    .details = "Makes the queue if it is new. What is not given stays as it is, and\n"
               "`muster destinations` shows it. The size includes held and delayed messages.",
    .example = "muster configure orders --tries 3 --backoff 10s --max-size 10000",
    .options = {WITH(TRIES), WITH(BACKOFF), WITH(MAX_SIZE), WITH(SUBSCRIPTION)},
    .subject = "a queue",
    .run = run_configure,
};

/* Sees a call through, and says how many messages it has dealt with. */
static int tell_count(struct session *session, int status, muster_future **future, const char *fate)
{
    size_t count = 0;

    status = session_count(session, status, future, &count);
    if (!status)
        session_note(session, "%zu message%s %s", count, plural(count), fate);
    return session_fail(session, status);
}

static int run_purge(struct session *session, const struct arguments *arguments)
{
    muster_future *future;
    int status = muster_purge_async(session->space, destination_of(arguments), &future);

    return tell_count(session, status, &future, "removed");
}

const struct command command_purge = {
    .name = "purge",
    .usage = "QUEUE [--subscription]",
    .summary = "Remove a queue's messages",
    .details = "Those that a consumer holds stay, and so do the queue's settings.",
    .example = "muster purge DLQ.orders",
    .options = {WITH(SUBSCRIPTION)},
    .subject = "a queue",
    .run = run_purge,
};

static int remove_destination(struct session *session, muster_destination destination)
{
    muster_future *future;
    int status = muster_delete_async(session->space, destination, &future);

    return session_fail(session, session_complete(session, status, &future));
}

static int run_delete(struct session *session, const struct arguments *arguments)
{
    return remove_destination(session, muster_queue(arguments->words.items[0]));
}

const struct command command_delete = {
    .name = "delete",
    .usage = "QUEUE",
    .summary = "Remove a queue, with its messages and settings",
    .details = "Exits 6 if it has a consumer or a held message, or does not exist.",
    .example = "muster delete orders",
    .subject = "a queue",
    .run = run_delete,
};

static int run_unsubscribe(struct session *session, const struct arguments *arguments)
{
    return remove_destination(session, muster_subscription(arguments->words.items[0]));
}

const struct command command_unsubscribe = {
    .name = "unsubscribe",
    .usage = "NAME",
    .summary = "Remove a durable subscription, with its messages",
    .details = "Exits 6 if it has a consumer or a held message, or does not exist.",
    .example = "muster unsubscribe audit",
    .subject = "a subscription's name",
    .run = run_unsubscribe,
};

static int run_send_back(struct session *session, const struct arguments *arguments)
{
    muster_future *future;
    int status = muster_send_back_async(session->space, arguments->words.items[0], arguments->where,
                                        &future);

    return tell_count(session, status, &future, "sent back");
}

const struct command command_send_back = {
    .name = "send-back",
    .usage = "DLQ.NAME [--where S]",
    .summary = "Move dead letters back to where they came from",
    .details =
        "They go to the back of the queue or subscription, with all their tries and no --ttl.",
    .example = "muster send-back DLQ.orders --where 'qty > 1'",
    .options = {WITH(WHERE)},
    .subject = "a dead-letter queue",
    .run = run_send_back,
};

static int run_subscribers(struct session *session, const struct arguments *arguments)
{
    muster_future *future;
    struct text line = {0};
    size_t count = 0;
    int status = muster_subscribers_async(session->space, arguments->words.items[0], &future);

    status = session_count(session, status, &future, &count);
    if (status)
        return session_fail(session, status);
    text_format(&line, "%zu\n", count);
    return session_print(session, &line);
}

const struct command command_subscribers = {
    .name = "subscribers",
    .usage = "TOPIC",
    .summary = "Print how many subscriptions cover a topic",
    .details = "Selectors and types are left aside. A shared subscription counts once, and a\n"
               "durable one even while nobody is attached.",
    .example = "muster subscribers prices.tea",
    .subject = "a topic",
    .run = run_subscribers,
};
