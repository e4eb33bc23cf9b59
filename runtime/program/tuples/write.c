/* muster write. */
#include "runtime/program/commands.h"
#include "runtime/program/notation/placeholder.h"
#include "runtime/program/tuples/writer.h"

static int check_usage(const struct arguments *arguments, bool reads_input)
{
    struct placeholder placeholder;

    if (!reads_input && arguments->words.count == 0)
        return fail(EXIT_USAGE, "write needs fields, --stdin or --lines");
    if (!arguments->unique || placeholder_is(arguments->unique, &placeholder))
        return EXIT_DONE;
    if (placeholder_occurs(arguments->unique))
        return fail(EXIT_USAGE,
                    "a field must be the whole key: '%.200s' would be the same for every tuple",
                    arguments->unique);
    if (reads_input)
        return fail(EXIT_USAGE, "with --stdin or --lines, --unique must name a field, as {2} or "
                                "{.name}; one key for all would skip every line but the first");
    return EXIT_DONE;
}

static int run_write(struct session *session, const struct arguments *arguments)
{
    bool reads_input = GIVEN(arguments, STDIN) || GIVEN(arguments, LINES);
    int code = check_usage(arguments, reads_input);

    return code ? code : writer_run(session, arguments, arguments->words, NULL);
}

const struct command command_write = {
    .name = "write",
    .usage = "FIELD... [--stdin | --lines] [OPTION...]",
    .summary = "Write tuples",
    .details = "Exits 0 once everything is durable. With --stdin or --lines, each line makes one\n"
               "tuple after the fields given: a JSON array adds fields, an object adds named\n"
               "fields, and any other value or a line of text adds one field.",
    .example = "muster write job 17 kind=c\n"
               "  find . -name '*.c' | muster write file --lines --unique {2}",
    .options = {WRITER_OPTIONS, WITH(UNIQUE)},
    .run = run_write,
};
