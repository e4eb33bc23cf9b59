#include "runtime/program/commands.h"

#include <stdio.h>

static const struct command *const commands[] = {
    &command_serve,        &command_stats,       &command_spaces,      &command_clients,
    &command_write,        &command_read,        &command_take,        &command_count,
    &command_watch,        &command_work,        &command_wait,        &command_done,
    &command_renew,        &command_release,     &command_dead,        &command_retry,
    &command_send,         &command_receive,     &command_browse,      &command_pub,
    &command_sub,          &command_unsubscribe, &command_subscribers, &command_configure,
    &command_destinations, &command_purge,       &command_delete,      &command_send_back,
    &command_forward,      &command_join,        &command_shout,       &command_members,
    &command_lead,         &command_keygen,      &command_token,       &command_certificate,
    &command_backup,       &command_restore,     &command_bench,
};

static const char conventions[] =
    "Each word is a field: a JSON value, or else a string. name=value is a named field, and\n"
    "str:TEXT is always a string. A template also takes _ for any value, :int :float :str :bool\n"
    ":bytes :array :map for any of that type, and a final ... for any further fields.\n"
    "A duration D is like 250ms, 10s, 5m, 1h, 7d or 0.\n"
    "\n"
    "Exit: 0 done, 1 no match in time, 2 bad usage or input, 3 node or group unreachable,\n"
    "      4 lease lost, 5 some tuples are dead, 6 refused or failed.\n"
    "\n"
    "Example:\n"
    "  muster serve &\n"
    "  find . -type f | muster write file --lines\n"
    "  muster work file :str --result sum -j 4 --drain -- sha256sum {2}\n"
    "  muster take sum _ --all\n"
    "\n"
    "`muster COMMAND --help` describes a command.\n";

const struct command *command_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
    return NULL;
}

struct option_set command_options(const struct command *command)
{
    struct option_set options = command->options;

    options.has[OPTION_KEY_FILE] = options.has[OPTION_HELP] = true;
    if (!command->no_client)
        options.has[OPTION_URL] = options.has[OPTION_SPACE] = options.has[OPTION_RECONNECT] = true;
    if (command->takes_template)
        options.has[OPTION_WHERE] = true;
    return options;
}

static void print_overview(void)
{
    puts("Usage: muster COMMAND [WORD...] [OPTION...]\n       muster --version\n");
    puts("Processes coordinate through a durable tuple space, queues, topics and "
         "groups.\n\nCommands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-14s%s\n", commands[i]->name, commands[i]->summary);
    printf("\n%s", conventions);
}

void command_print_help(const struct command *command)
{
    if (!command) {
        print_overview();
        return;
    }
    printf("Usage: muster %s %s\n\n", command->name, command->usage);
    printf("%s.\n\n%s\n\nOptions:\n", command->summary, command->details);
    options_print_help(command_options(command));
    printf("\nExample:\n  %s\n", command->example);
}
