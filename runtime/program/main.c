/* The muster program: finds the command, checks what all commands share, and runs it. */
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/program/commands.h"
#include "runtime/program/connection.h"
#include "runtime/program/notation/words.h"

/* A closed stream's number would go to a socket. Opened the wrong way round, it still fails. */
static void occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

static int flush_stdout(void)
{
    return fflush(stdout) == 0 ? EXIT_DONE : fail_to_print(errno);
}

static int refuse_command(const char *name)
{
    return fail(EXIT_USAGE, "unknown command '%.200s'; `muster help` lists them", name);
}

static int help(const char *name)
{
    const struct command *command = name ? command_find(name) : NULL;

    if (name && !command)
        return refuse_command(name);
    command_print_help(command);
    return flush_stdout();
}

static bool runs_command(const struct command *command, const struct arguments *arguments)
{
    return command->takes_command || (command->may_take_command && arguments->has_dashes);
}

static int check_subject(const struct command *command, struct words words)
{
    if (words.count == 0)
        return fail(EXIT_USAGE, "%s needs %s, as in: %.*s", command->name, command->subject,
                    (int)strcspn(command->example, "\n"), command->example);
    if (words.count > 1 && !command->takes_fields)
        return fail(EXIT_USAGE, "%s takes %s, but '%.200s' follows it", command->name,
                    command->subject, words.items[1]);
    return EXIT_DONE;
}

static int check_usage(const struct command *command, const struct arguments *arguments)
{
    const char *foreign = options_given_beyond(arguments, command_options(command));

    if (arguments->key_file && !*arguments->key_file)
        return fail(EXIT_USAGE, "--key-file needs the name of a file");
    if (foreign)
        return fail(EXIT_USAGE, "%s does not take --%s; see `muster %s --help`", command->name,
                    foreign, command->name);
    if (runs_command(command, arguments) && arguments->command.count == 0)
        return fail(EXIT_USAGE, "%s needs a command after --; see `muster %s --help`",
                    command->name, command->name);
    if (command->takes_template && arguments->words.count == 0)
        return fail(EXIT_USAGE, "%s needs a template; ... matches every tuple", command->name);
    if (command->takes_no_words && arguments->words.count > 0)
        return fail(EXIT_USAGE, "%s takes no words, but got '%.200s'", command->name,
                    arguments->words.items[0]);
    return command->subject ? check_subject(command, arguments->words) : EXIT_DONE;
}

/* So that a command's own calls of muster reach the same place. No other thread runs yet. */
static int export_address(const struct arguments *arguments)
{
    if ((arguments->url && setenv("MUSTER_URL", arguments->url, 1) < 0) ||
        (arguments->space && setenv("MUSTER_SPACE", arguments->space, 1) < 0) ||
        (arguments->key_file && setenv("MUSTER_KEY_FILE", arguments->key_file, 1) < 0))
        return fail_no_memory();
    return EXIT_DONE;
}

static int run_in_session(const struct command *command, const struct arguments *arguments)
{
    /* Static, since calls that a signal has abandoned point into it until the process ends. */
    static struct session session;

    int code = session_open(&session);
    if (code)
        return code;
    if (!command->no_client)
        code = connection_open(&session, arguments,
                               command->never_gives_up || runs_command(command, arguments));
    if (!code)
        code = command->run(&session, arguments);
    session_close(&session);
    return code;
}

/* Only a warning, since somebody may mean to type the lines. */
static void report_unread_files(struct words words)
{
    struct stat found;

    for (size_t i = 0; i < words.count; i++)
        if (stat(words.items[i], &found) == 0 && !S_ISDIR(found.st_mode))
            report("lines come from the terminal, not the file %s; to read that, put < before its "
                   "name",
                   words.items[i]);
}

static int run(const struct command *command, struct arguments arguments)
{
    arguments.words.items++;
    arguments.words.count -= 1 + (runs_command(command, &arguments) ? arguments.command.count : 0);

    int code = options_settle(&arguments, command_options(command));
    if (!code)
        code = check_usage(command, &arguments);
    if (!code && !command->no_client && runs_command(command, &arguments))
        code = export_address(&arguments);
    if (!code && GIVEN_AMONG(&arguments, WITH(STDIN), WITH(LINES)) && isatty(STDIN_FILENO))
        report_unread_files(arguments.words);
    if (!code && command->takes_template) {
        words_report_misspelt_blanks(arguments.words);
        code = words_to_template(arguments.words, arguments.where, &arguments.pattern);
    }
    if (!code)
        code =
            command->blocks ? command->run(NULL, &arguments) : run_in_session(command, &arguments);
    muster_template_free(arguments.pattern);
    return code;
}

static int dispatch(const struct arguments *arguments)
{
    const char *const *words = arguments->words.items;
    const char *name = arguments->words.count > arguments->command.count ? words[0] : NULL;

    if (GIVEN(arguments, VERSION)) {
        printf("muster %s\n", muster_version());
        return flush_stdout();
    }
    if (name && strcmp(name, "help") == 0)
        return help(words[1]);
    if (GIVEN(arguments, HELP))
        return help(name);
    if (!name)
        return fail(EXIT_USAGE, "usage: muster COMMAND ...; `muster help` lists the commands");
    const struct command *command = command_find(name);
    return command ? run(command, *arguments) : refuse_command(name);
}

int main(int argc, char **argv)
{
    struct arguments arguments;

    occupy_closed_streams();
    setlocale(LC_CTYPE, "C.UTF-8"); /* a word means the same whatever the user's locale */
    /* A failed write must come back as an error, for there may be tuples to put back. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int code = options_parse(&arguments, argc, argv);
    if (!code)
        code = dispatch(&arguments);
    options_free(&arguments);
    if (code >= EXIT_PASSED_ON)
        return code - EXIT_PASSED_ON;
    if (code > EXIT_SIGNAL) {
        /* A shell leaves its loop on Ctrl-C only if the command died of it. */
        signal(code - EXIT_SIGNAL, SIG_DFL);
        raise(code - EXIT_SIGNAL);
    }
    return code;
}
