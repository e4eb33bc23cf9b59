/* What a script does with a lease's token: done, renew and release. */
#include "runtime/program/commands.h"
#include "runtime/program/notation/words.h"

static int make_result(const struct arguments *arguments, muster_tuple **result)
{
    struct words fields = {arguments->words.items + 1, arguments->words.count - 1};
    const char *for_result = options_given_among(arguments, command_done.options);
    struct problem problem;

    if (fields.count == 0 && for_result)
        return fail(EXIT_USAGE, "--%s is for a result, but no fields follow the token", for_result);
    if (fields.count == 0)
        return EXIT_DONE;
    int code = words_to_tuple(fields, result);
    if (code)
        return code;
    code = tuple_set_options(*result, arguments, &problem);
    return code ? fail(code, "%s", problem.text) : EXIT_DONE;
}

static int run_done(struct session *session, const struct arguments *arguments)
{
    muster_tuple *result = NULL;
    muster_future *future;
    int code = make_result(arguments, &result);

    if (!code) {
        int status = muster_finish_async(session->space, arguments->words.items, 1, &result,
                                         result ? 1 : 0, &future);
        code = session_fail(session, session_complete(session, status, &future));
    }
    muster_tuple_free(result);
    return code;
}

const struct command command_done = {
    .name = "done",
    .usage = "TOKEN [FIELD...]",
    .summary = "Finish a leased tuple, and write its result",
    .details = "Removes the tuple and writes the fields as a new one, in one step. Exits 4, and\n"
               "writes nothing, if the lease is no longer yours.",
    .example = "muster done \"$token\" result 17 ok=true",
    .options = {WITH(PRIORITY), WITH(TTL), WITH(DELAY)},
    .subject = "a lease's token",
    .takes_fields = true,
    .run = run_done,
};

static int run_renew(struct session *session, const struct arguments *arguments)
{
    muster_future *future;
    int status = muster_renew_async(session->space, arguments->words.items, 1, &future);

    return session_fail(session, session_complete(session, status, &future));
}

const struct command command_renew = {
    .name = "renew",
    .usage = "TOKEN",
    .summary = "Start a lease's term anew",
    .details = "Exits 4 if the lease is no longer yours.",
    .example = "muster renew \"$token\"",
    .subject = "a lease's token",
    .run = run_renew,
};

static int run_release(struct session *session, const struct arguments *arguments)
{
    int64_t delay_ms = GIVEN(arguments, DELAY) ? arguments->delay_ms : MUSTER_BACKOFF;
    muster_future *future;
    int status = muster_release_async(session->space, arguments->words.items[0], delay_ms,
                                      arguments->reason, &future);

    return session_fail(session, session_complete(session, status, &future));
}

const struct command command_release = {
    .name = "release",
    .usage = "TOKEN [--delay D] [--reason TEXT]",
    .summary = "Give a leased tuple back, as a failed attempt",
    .details =
        "The tuple is ready again after --delay, or else after its back-off. If it is out of\n"
        "tries it is parked as dead. Exits 4 if the lease is no longer yours.",
    .example = "muster release \"$token\" --delay 30s --reason 'the printer is busy'",
    .options = {WITH(DELAY), WITH(REASON)},
    .subject = "a lease's token",
    .run = run_release,
};
