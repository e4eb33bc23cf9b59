/* muster send and muster pub. */
#include "runtime/program/commands.h"
#include "runtime/program/notation/words.h"
#include "runtime/program/tuples/writer.h"

#define SEND_OPTIONS WRITER_OPTIONS, WITH(TYPE), WITH(CORRELATION_ID), WITH(REPLY_TO)

static int send_to(struct session *session, const struct arguments *arguments,
                   muster_destination to)
{
    struct words fields = {arguments->words.items + 1, arguments->words.count - 1};
    size_t bodies = 0;

    for (size_t i = 0; i < fields.count; i++) {
        bodies += words_arity((struct words){fields.items + i, 1}) > 0;
        if (bodies > 1)
            return fail(EXIT_USAGE,
                        "a message has one field, its body, but '%.200s' is a second. Quote "
                        "text that has spaces, and give properties as name=value",
                        fields.items[i]);
    }
    if (bodies > 0 && GIVEN(arguments, LINES))
        return fail(EXIT_USAGE, "a message has one field, its body, and with --lines that is the "
                                "line. Give properties as name=value");
    return writer_run(session, arguments, fields, &to);
}

static int run_send(struct session *session, const struct arguments *arguments)
{
    return send_to(session, arguments, muster_queue(arguments->words.items[0]));
}

const struct command command_send = {
    .name = "send",
    .usage = "QUEUE [BODY] [name=value]... [--stdin | --lines] [OPTION...]",
    .summary = "Send messages to a queue",
    .details =
        "Exits 0 once everything is durable, and 6 if the queue is full. With --lines each line\n"
        "is a body. With --stdin a line is a body such as \"tea\", properties such as "
        "{\"qty\":2},\n"
        "or both: [\"tea\",{\"qty\":2}]. A body that is a map is [{\"a\":1},{}].",
    .example = "muster send orders tea qty=2\n"
               "  ls | muster send files --lines",
    .options = {SEND_OPTIONS},
    .subject = "a queue",
    .takes_fields = true,
    .run = run_send,
};

static int run_pub(struct session *session, const struct arguments *arguments)
{
    return send_to(session, arguments, muster_topic(arguments->words.items[0]));
}

const struct command command_pub = {
    .name = "pub",
    .usage = "TOPIC [BODY] [name=value]... [--stdin | --lines] [OPTION...]",
    .summary = "Publish messages on a topic",
    .details =
        "Each subscription that wants a message gets it. They are given as for `muster send`.\n"
        "Exits 6, and nobody gets the message, if a durable subscription is full.",
    .example = "muster pub prices.tea 3.5 currency=EUR",
    .options = {SEND_OPTIONS},
    .subject = "a topic",
    .takes_fields = true,
    .run = run_pub,
};
