/* The commands. A new one is defined in the file that does its job, and listed in commands.c. */
#ifndef PROGRAM_COMMANDS_H
#define PROGRAM_COMMANDS_H

#include "runtime/program/options.h"
#include "runtime/program/session.h"

struct command {
    const char *name;
    const char *usage, *summary, *details, *example;
    struct option_set options; /* beside those that every client takes */
    bool no_client;            /* so it is not connected to a node, and takes no --url */
    bool blocks;           /* in the library, so it has no session, and a signal simply ends it */
    bool never_gives_up;   /* on a lost connection, unless told to */
    bool takes_template;   /* its words are one, and end up in `arguments->pattern` */
    bool takes_command;    /* what follows "--" is a command, not further words */
    bool may_take_command; /* the same, but it can do without one */
    bool takes_no_words;
    const char *subject; /* what its first word names, if it needs one */
    bool takes_fields;   /* further words may follow that one */
    int (*run)(struct session *session, const struct arguments *arguments);
};

extern const struct command command_serve, command_stats, command_write, command_read, command_take,
    command_count, command_watch, command_done, command_renew, command_release, command_work,
    command_wait, command_dead, command_retry, command_spaces, command_clients;
extern const struct command command_send, command_receive, command_browse, command_pub, command_sub,
    command_unsubscribe, command_subscribers, command_configure, command_destinations,
    command_purge, command_delete, command_send_back, command_forward;
extern const struct command command_join, command_shout, command_members, command_lead,
    command_keygen, command_token, command_certificate;
extern const struct command command_backup, command_restore, command_bench;

const struct command *command_find(const char *name);

/* All that it accepts. */
struct option_set command_options(const struct command *command);

/* For NULL, prints the list of commands. */
void command_print_help(const struct command *command);

#endif
