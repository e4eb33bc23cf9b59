/* muster take. */
#include "runtime/program/commands.h"
#include "runtime/program/tuples/handover.h"

static void print_leased(struct text *out, const muster_tuple *tuple)
{
    text_put(out, "{\"lease\":");
    print_string(out, slice_of(muster_tuple_lease(tuple)));
    text_format(out, ",\"attempt\":%d,\"tuple\":", muster_tuple_attempts(tuple));
    print_tuple(out, tuple);
    text_put(out, "}");
}

static int run_take(struct session *session, const struct arguments *arguments)
{
    struct source source = source_of_tuples(session, arguments);
    int code = handover_check(arguments);

    if (GIVEN(arguments, LEASE))
        source.print = print_leased;
    else
        source.terms.tries = MUSTER_UNCOUNTED;
    return code ? code : handover(session, arguments, &source);
}

const struct command command_take = {
    .name = "take",
    .usage = "TEMPLATE... [--where S] [--timeout D] [--all | --count N] [--lease D]",
    .summary = "Print a matching tuple, and remove it",
    .details =
        "Waits for a ready match, and exits 1 if --timeout passes first. A tuple is removed\n"
        "only once it has been printed. With --lease it is held instead, until `muster done`\n"
        "or `muster release`, and prints as {\"lease\":\"TOKEN\",\"attempt\":1,\"tuple\":[...]}.",
    .example = "muster take job :int --lease 30s",
    .options = {WITH(TIMEOUT), WITH(ALL), WITH(COUNT), WITH(LEASE), WITH(TRIES), WITH(BACKOFF)},
    .takes_template = true,
    .run = run_take,
};
