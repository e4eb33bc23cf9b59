/* muster backup and muster restore. */
#include <unistd.h>

#include "runtime/program/commands.h"
#include "runtime/program/connection.h"

/* "-" is the stream. */
static int choose_file(const char *word, int stream, muster_backup_file *file)
{
    *file = (muster_backup_file){.path = strcmp(word, "-") == 0 ? NULL : word, .fd = stream};
    if (word[0] == '\0')
        return fail(EXIT_USAGE, "the file's name is empty");
    if (!file->path && isatty(stream))
        return fail(EXIT_USAGE,
                    "a backup is not text, so - needs a pipe or a file, not a terminal");
    return EXIT_DONE;
}

static void on_connection(const char *lost, void *arg)
{
    bool *connected = arg;

    if (lost && *connected)
        report("lost the node (%s); reconnecting to start again", lost);
    else if (lost)
        report("still trying the node (%s)", lost);
    *connected = !lost;
}

static int back_up_node(const struct arguments *arguments, const muster_backup_file *file)
{
    muster_options options = connection_options(NULL, arguments, false);
    muster_space *space;
    const char *url;
    bool connected = false;
    int code = connection_find_url(arguments, &url);

    options.on_connection = on_connection;
    options.arg = &connected;
    if (code || (code = report_call(muster_open(&space, url, &options))))
        return code;
    code = report_call(muster_backup(space, file));
    muster_close(space);
    return code;
}

static int run_backup(struct session *session, const struct arguments *arguments)
{
    muster_backup_file file;

    (void)session;
    if (arguments->words.count != 1)
        return fail(EXIT_USAGE, "backup takes the name of one file, or - for standard output");
    if (GIVEN(arguments, SPACE))
        return fail(EXIT_USAGE, "a backup has every space, so it does not take --space");
    if (GIVEN(arguments, FROM) && GIVEN(arguments, URL))
        return fail(EXIT_USAGE, "give only one of --from and --url");
    int code = choose_file(arguments->words.items[0], STDOUT_FILENO, &file);
    if (code)
        return code;
    file.replace = GIVEN(arguments, REPLACE);
    return arguments->from ? report_call(muster_backup_folder(arguments->from, &file))
                           : back_up_node(arguments, &file);
}

static int run_restore(struct session *session, const struct arguments *arguments)
{
    struct words words = arguments->words;
    muster_backup_file file;

    (void)session;
    if (words.count != 2)
        return fail(EXIT_USAGE, "restore takes a backup, or - for standard input, and a folder");
    int code = choose_file(words.items[0], STDIN_FILENO, &file);
    return code ? code : report_call(muster_restore(&file, words.items[1]));
}

const struct command command_backup = {
    .name = "backup",
    .usage = "FILE [--replace] [--from DIR]",
    .summary = "Save all that a node or a cluster holds",
    .details = "The node goes on serving, and the backup shows one moment. FILE appears only once\n"
               "it is whole, and only this user can read it. A FILE of - is standard output.",
    .example = "muster backup monday.backup",
    .options = {WITH(REPLACE), WITH(FROM)},
    .blocks = true,
    .run = run_backup,
};

const struct command command_restore = {
    .name = "restore",
    .usage = "FILE DIR",
    .summary = "Make a node's folder from a backup",
    .details = "DIR must be new or empty. It can then be served alone, or found a new cluster.\n"
               "A FILE of - is standard input.",
    .example = "muster restore monday.backup ./data",
    .no_client = true,
    .blocks = true,
    .run = run_restore,
};
