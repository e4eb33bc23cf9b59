/* muster work. */
#include "runtime/program/commands.h"
#include "runtime/program/notation/words.h"
#include "runtime/program/tuples/wait.h"
#include "runtime/program/workers/launch.h"
#include "runtime/program/workers/verdict.h"
#include "runtime/program/workers/worker.h"

/* A result differs from its job only in its first field and its output. */
static bool may_tell_results_apart(const struct arguments *arguments)
{
    const char *where = arguments->where ? arguments->where : "";

    for (size_t i = 0; i < arguments->words.count; i++) {
        const char *word = arguments->words.items[i];
        if (strncmp(word, "output=", strlen("output=")) == 0 && strcmp(word, "output=_") != 0 &&
            strcmp(word, "output=:str") != 0)
            return true;
    }
    return strstr(where, "output") || strstr(where, "$1");
}

/* Refuses what is plain before any job has run. The rest shows when a result is made. */
static int check_result(const struct arguments *arguments, muster_value name)
{
    const char *first = words_first_field(arguments->words);
    muster_template *pattern = NULL;
    bool matches = false;

    if (!first || may_tell_results_apart(arguments))
        return EXIT_DONE;
    muster_tuple *start = muster_tuplef("%p", (void *)&name);
    int code = start ? words_to_template((struct words){&first, 1}, NULL, &pattern)
                     : report_call(MUSTER_ENOMEM);
    if (!code)
        code = report_call(muster_template_test(pattern, start, &matches));
    muster_template_free(pattern);
    muster_tuple_free(start);
    return matches ? fail(EXIT_USAGE, "each result " VERDICT_ENDLESS) : code;
}

static int run_work(struct session *session, const struct arguments *arguments)
{
    struct source source = source_of_tuples(session, arguments);
    muster_value result_name = {.type = MUSTER_ABSENT};
    struct text scratch = {0};
    int code = launch_check(arguments->command, words_arity(arguments->words));

    if (!code && arguments->result)
        code = word_to_value(arguments->result, &scratch, &result_name);
    if (!code && arguments->result)
        code = check_result(arguments, result_name);
    if (!code && GIVEN(arguments, DRAIN))
        code = wait_check_template(session, arguments);
    if (!code)
        code = worker_run(session, arguments, &source, result_name);
    text_free(&scratch);
    return code;
}

const struct command command_work = {
    .name = "work",
    .usage = "TEMPLATE... [OPTION...] -- COMMAND [ARG...]",
    .summary = "Run a command for each matching tuple",
    .details =
        "COMMAND runs with no shell, under a lease (10s) that is renewed meanwhile. The tuple\n"
        "is on its standard input as JSON, and the fields are in TUPLE_2, TUPLE_name and so\n"
        "on. An argument that is exactly {2} or {.name} becomes that field; {{ is a brace.\n"
        "Exit 0 finishes the tuple. Anything else is a failed attempt, which is tried again.",
    .example = "muster work file :str --result sum -j 4 -- sha256sum {2}",
    .options = {WITH(RESULT), WITH(JOBS), WITH(LEASE), WITH(TRIES), WITH(BACKOFF), WITH(LIMIT),
                WITH(DRAIN)},
    .never_gives_up = true,
    .takes_template = true,
    .takes_command = true,
    .run = run_work,
};
