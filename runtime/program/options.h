/*
 * The command line, parsed. One table serves every command, since options may come before the
 * command's name. A new option is a name here, a member of `arguments`, and a row in options.c.
 */
#ifndef PROGRAM_OPTIONS_H
#define PROGRAM_OPTIONS_H

#include "base/common.h"
#include "muster/template.h"

/* In the order that --help lists them. */
enum option_id {
    OPTION_MEMORY,
    OPTION_LISTEN,
    OPTION_SOCKET_MODE,
    OPTION_MAX_MEMORY,
    OPTION_MAX_CONNECTIONS,
    OPTION_CERT,
    OPTION_CERT_KEY,
    OPTION_PASSWORD_FILE,
    OPTION_ALLOW_HOST,
    OPTION_ALLOW_ORIGIN,
    OPTION_REPLACE,
    OPTION_FROM,
    OPTION_STDIN,
    OPTION_LINES,
    OPTION_ATOMIC,
    OPTION_PRIORITY,
    OPTION_TTL,
    OPTION_DELAY,
    OPTION_TRANSIENT,
    OPTION_UNIQUE,
    OPTION_TYPE,
    OPTION_CORRELATION_ID,
    OPTION_REPLY_TO,
    OPTION_DURABLE,
    OPTION_SHARED,
    OPTION_SUBSCRIPTION,
    OPTION_TO,
    OPTION_TO_SPACE,
    OPTION_TO_KEY_FILE,
    OPTION_QUEUE,
    OPTION_TOPIC,
    OPTION_WHERE,
    OPTION_TIMEOUT,
    OPTION_ALL,
    OPTION_COUNT,
    OPTION_RESULT,
    OPTION_JOBS,
    OPTION_LEASE,
    OPTION_TRIES,
    OPTION_BACKOFF,
    OPTION_MAX_SIZE,
    OPTION_LIMIT,
    OPTION_DRAIN,
    OPTION_REASON,
    OPTION_PURGE,
    OPTION_CLIENTS,
    OPTION_CONSUMERS,
    OPTION_MEMBERS,
    OPTION_IN_FLIGHT,
    OPTION_SIZE,
    OPTION_TIME,
    OPTION_RATE,
    OPTION_QUIET,
    OPTION_NAME,
    OPTION_ORDER,
    OPTION_WAIT,
    OPTION_BIND,
    OPTION_CREATE,
    OPTION_SEED,
    OPTION_ROSTER,
    OPTION_MULTICAST,
    OPTION_INTERFACE,
    OPTION_HOPS,
    OPTION_CLOSED,
    OPTION_SEEK,
    OPTION_URL,
    OPTION_SPACE,
    OPTION_RECONNECT,
    OPTION_KEY_FILE,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_END,
};

/* Written as {WITH(TRIES), WITH(BACKOFF)}. */
struct option_set {
    bool has[OPTION_END];
};

#define WITH(name) .has[OPTION_##name] = true

struct words {
    const char **items;
    size_t count;
};

struct arguments {
    struct option_set given;
    struct words words;       /* all that is not an option */
    struct words command;     /* those of them that follow "--" */
    bool has_dashes;          /* there is a "--", even if nothing follows it */
    muster_template *pattern; /* the words, for a command that takes a template */

    const char *url, *space, *key_file, *where, *unique, *result, *reason;
    const char *from;
    const char *socket_mode, *cert, *cert_key, *password_file;
    struct words listen, allowed_hosts, allowed_origins;
    int64_t reconnect_ms, timeout_ms, ttl_ms, delay_ms, lease_ms, backoff_ms, limit_ms;
    int64_t priority, count, jobs, tries, max_memory, max_connections;

    const char *type, *correlation_id, *reply_to, *durable, *shared;
    int64_t max_size;
    const char *to, *to_space, *to_key_file;

    const char *name, *order, *bind, *roster, *multicast, *interface;
    struct words seeds;
    int64_t wait, hops, seek_ms;

    int64_t clients, consumers, members, in_flight, size, time_ms, rate;

    const char *unsettled[OPTION_END]; /* values whose meaning depends on the command */
};

#define GIVEN(arguments, name) ((arguments)->given.has[OPTION_##name])
#define GIVEN_AMONG(arguments, ...) options_given_among(arguments, (struct option_set){__VA_ARGS__})

/* Reports any failure. The caller frees the arguments either way. */
int options_parse(struct arguments *arguments, int argc, char **argv);
void options_free(struct arguments *arguments);

/* Once the command is known: parses the options whose names have two meanings. */
int options_settle(struct arguments *arguments, struct option_set accepted);

/* The long name of the first option given that is in the set, or that is not; or NULL. */
const char *options_given_among(const struct arguments *arguments, struct option_set set);
const char *options_given_beyond(const struct arguments *arguments, struct option_set set);

void options_print_help(struct option_set set);

/* An option's value, or else that of a variable of the environment; or NULL. */
const char *given_or_inherited(const char *given, const char *variable);

/* From --key-file or MUSTER_KEY_FILE; or NULL. */
const char *options_key_file(const struct arguments *arguments);

#endif
