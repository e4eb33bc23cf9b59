/* muster shout and muster members, which reach a group without joining it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/program/commands.h"
#include "runtime/program/groups/group_options.h"
#include "runtime/program/groups/group_print.h"

static int check_shout(struct words words)
{
    if (words.count < 2)
        return fail(EXIT_USAGE, "shout needs a group's name and a text");
    if (words.count > 2)
        return fail(EXIT_USAGE, "shout takes one text, but '%.200s' follows it; quote them as one",
                    words.items[2]);
    return EXIT_DONE;
}

static int run_shout(struct session *session, const struct arguments *arguments)
{
    const char *const *words = arguments->words.items;
    muster_group_options options;
    struct text seeds = {0};
    int code = check_shout(arguments->words);

    (void)session;
    if (!code)
        code = group_options_read(arguments, &options, &seeds);
    if (!code)
        code = report_call(muster_shout(words[0], &options, words[1], strlen(words[1])));
    text_free(&seeds);
    return code;
}

static int print_view(const muster_view *view)
{
    struct text line = {0};
    int code = EXIT_DONE;

    group_print_view(&line, view);
    if (line.failed)
        code = fail_no_memory();
    else if (fputs(line.data, stdout) == EOF || fflush(stdout) == EOF)
        code = fail_to_print(errno);
    text_free(&line);
    return code;
}

static int run_members(struct session *session, const struct arguments *arguments)
{
    muster_group_options options;
    muster_view *view = NULL;
    struct text seeds = {0};
    int code = group_options_read(arguments, &options, &seeds);

    (void)session;
    if (!code)
        code = report_call(muster_members(arguments->words.items[0], &options, &view));
    if (!code)
        code = print_view(view);
    free(view);
    text_free(&seeds);
    return code;
}

const struct command command_shout = {
    .name = "shout",
    .usage = "GROUP TEXT [--seed HOST:PORT]... [OPTION...]",
    .summary = "Send a message to a group from outside",
    .details = "Exits 0 once the group has delivered TEXT, once and in total order. A group that\n"
               "was founded with --closed refuses it.",
    .example = "muster shout chat 'lunch is here' --name kitchen",
    .options = {OUTSIDER_OPTIONS, WITH(NAME)},
    .no_client = true,
    .blocks = true,
    .run = run_shout,
};

const struct command command_members = {
    .name = "members",
    .usage = "GROUP [--seed HOST:PORT]... [OPTION...]",
    .summary = "Print who is in a group",
    .details =
        "Prints {\"event\":\"view\",\"id\":3,\"members\":[\"a\",\"b\"]}, without joining. The\n"
        "oldest member, who leads, comes first.",
    .example = "muster members chat",
    .options = {OUTSIDER_OPTIONS},
    .no_client = true,
    .blocks = true,
    .subject = "a group",
    .run = run_members,
};
