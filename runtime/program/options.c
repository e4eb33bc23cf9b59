#include "runtime/program/options.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "muster/group.h"
#include "runtime/program/report.h"

enum {
    LONG_OPTION = 256, /* plus an option's id, as getopt_long returns it */
    MAX_JOBS = 1024,
    MAX_CLIENTS = 10000,
    MAX_IN_FLIGHT = 50000,
    MAX_RATE = 1000000000,
};

enum kind {
    FLAG,
    TEXT,
    LIST,
    NUMBER,
    DURATION,
    SIZE
};

#define AT(member) offsetof(struct arguments, member)

static const struct row {
    const char *name, *value, *help;
    enum kind kind;
    size_t offset;
    int64_t least, most; /* a most of 0 means what the kind allows */
} rows[OPTION_END] = {
    [OPTION_MEMORY] = {"memory", .help = "keep nothing on disk"},
    [OPTION_LISTEN] = {"listen", "URL", "default, unix:PATH, or tcp, stomp or http://HOST:PORT",
                       .kind = LIST, AT(listen)},
    [OPTION_SOCKET_MODE] = {"socket-mode", "MODE", "of each unix:PATH; 660 admits its group (600)",
                            .kind = TEXT, AT(socket_mode)},
    [OPTION_MAX_MEMORY] = {"max-memory", "SIZE", "refuse writes past this (half the machine's)",
                           .kind = SIZE, AT(max_memory), 1},
    [OPTION_MAX_CONNECTIONS] = {"max-connections", "N", "refuse clients past this many (10000)",
                                .kind = NUMBER, AT(max_connections), 1, INT32_MAX},
    [OPTION_CERT] = {"cert", "FILE", "the certificate for STOMP and HTTP (the key's)", .kind = TEXT,
                     AT(cert)},
    [OPTION_CERT_KEY] = {"cert-key", "FILE", "the private key of --cert", .kind = TEXT,
                         AT(cert_key)},
    [OPTION_PASSWORD_FILE] = {"password-file", "FILE",
                              "the password for STOMP and HTTP (muster token)", .kind = TEXT,
                              AT(password_file)},
    [OPTION_ALLOW_HOST] = {"allow-host", "NAME", "HTTP answers to this name too; may be repeated",
                           .kind = LIST, AT(allowed_hosts)},
    [OPTION_ALLOW_ORIGIN] = {"allow-origin", "URL",
                             "pages of this site may use /ws; may be repeated", .kind = LIST,
                             AT(allowed_origins)},
    [OPTION_REPLACE] = {"replace", .help = "replace FILE if it exists"},
    [OPTION_FROM] = {"from", "DIR", "read the folder of a node that has stopped", .kind = TEXT,
                     AT(from)},
    [OPTION_STDIN] = {"stdin", .help = "one for each line of JSON on standard input"},
    [OPTION_LINES] = {"lines", .help = "one for each line of text on standard input"},
    [OPTION_ATOMIC] = {"atomic", .help = "write all of the lines or none"},
    [OPTION_PRIORITY] = {"priority", "0-9", "higher goes first (4)", .kind = NUMBER, AT(priority),
                         0, MUSTER_MAX_PRIORITY},
    [OPTION_TTL] = {"ttl", "D", "it expires after this long", .kind = DURATION, AT(ttl_ms)},
    [OPTION_DELAY] = {"delay", "D", "it is ready only after this long", .kind = DURATION,
                      AT(delay_ms)},
    [OPTION_TRANSIENT] = {"transient", .help = "wait for no disk; it is lost if the node restarts"},
    [OPTION_UNIQUE] = {"unique", "KEY",
                       "skip while a tuple has this key; {2} or {.name} is a field", .kind = TEXT,
                       AT(unique)},
    [OPTION_TYPE] = {"type", "TYPE", "a message's type; order includes order.tea", .kind = TEXT,
                     AT(type)},
    [OPTION_CORRELATION_ID] = {"correlation-id", "ID", "ties a reply to its request", .kind = TEXT,
                               AT(correlation_id)},
    [OPTION_REPLY_TO] = {"reply-to", "QUEUE", "where replies should go; or topic:NAME",
                         .kind = TEXT, AT(reply_to)},
    [OPTION_DURABLE] = {"durable", "NAME", "keep messages under this name while nobody is attached",
                        .kind = TEXT, AT(durable)},
    [OPTION_SHARED] = {"shared", "NAME", "take turns with the other subscribers of this name",
                       .kind = TEXT, AT(shared)},
    [OPTION_SUBSCRIPTION] = {"subscription",
                             .help = "the name is a durable subscription's, not a queue's"},
    [OPTION_TO] = {"to", "URL[,URL...]", "the node or cluster to forward to", .kind = TEXT, AT(to)},
    [OPTION_TO_SPACE] = {"to-space", "NAME", "the space there (the same as here)", .kind = TEXT,
                         AT(to_space)},
    [OPTION_TO_KEY_FILE] = {"to-key-file", "FILE",
                            "the key there, or '' for none (the same as here)", .kind = TEXT,
                            AT(to_key_file)},
    [OPTION_QUEUE] = {"queue", .help = "only the queue of that name"},
    [OPTION_TOPIC] = {"topic", .help = "only the topic of that name"},
    [OPTION_WHERE] = {"where", "SELECTOR", "only those that match: \"size < 100 AND kind = 'c'\"",
                      .kind = TEXT, AT(where)},
    [OPTION_TIMEOUT] = {"timeout", "D", "wait at most this long; 0 only looks", .kind = DURATION,
                        AT(timeout_ms)},
    [OPTION_ALL] = {"all", .help = "all that match now"},
    [OPTION_COUNT] = {"count", "N", "end after this many", .kind = NUMBER, AT(count), 1},
    [OPTION_RESULT] = {"result", "NAME", "write a copy that begins with NAME and has the output",
                       .kind = TEXT, AT(result)},
    [OPTION_JOBS] = {"jobs", "N", "run this many commands at once (1)", .kind = NUMBER, AT(jobs), 1,
                     MAX_JOBS},
    [OPTION_LEASE] = {"lease", "D", "hold each under a lease of this term", .kind = DURATION,
                      AT(lease_ms), 1},
    [OPTION_TRIES] = {"tries", "N", "attempts before it is set aside as dead (5)", .kind = NUMBER,
                      AT(tries), 1, INT32_MAX},
    [OPTION_BACKOFF] = {"backoff", "D", "the pause after a first failure, which doubles (1s)",
                        .kind = DURATION, AT(backoff_ms)},
    [OPTION_MAX_SIZE] = {"max-size", "N", "refuse messages past this many; 0 is no limit (0)",
                         .kind = NUMBER, AT(max_size)},
    [OPTION_LIMIT] = {"limit", "D", "stop a command that runs for longer", .kind = DURATION,
                      AT(limit_ms)},
    [OPTION_DRAIN] = {"drain", .help = "end when no match is ready, held or delayed"},
    [OPTION_REASON] = {"reason", "TEXT", "kept with it if this was the last try", .kind = TEXT,
                       AT(reason)},
    [OPTION_PURGE] = {"purge", .help = "remove them too"},
    [OPTION_CLIENTS] = {"clients", "N", "connections that write or send (50; for a topic, 1)",
                        .kind = NUMBER, AT(clients), 1, MAX_CLIENTS},
    [OPTION_CONSUMERS] = {"consumers", "N", "of the queue or the topic (10)", .kind = NUMBER,
                          AT(consumers), 1, MAX_CLIENTS},
    [OPTION_MEMBERS] = {"members", "N", "of the group (3, or all of a roster)", .kind = NUMBER,
                        AT(members), 2, MUSTER_MAX_MEMBERS},
    [OPTION_IN_FLIGHT] = {"in-flight", "N", "from each sender (1; for a topic or group, 4000)",
                          .kind = NUMBER, AT(in_flight), 1, MAX_IN_FLIGHT},
    [OPTION_SIZE] = {"size", "SIZE", "of each item's payload, such as 4K (100)", .kind = SIZE,
                     AT(size)},
    [OPTION_TIME] = {"time", "D", "measure each load this long, after a warm-up (3s)",
                     .kind = DURATION, AT(time_ms), 1},
    [OPTION_RATE] = {"rate", "N", "measure only at this many a second; 0 is the peak",
                     .kind = NUMBER, AT(rate), 0, MAX_RATE},
    [OPTION_QUIET] = {"quiet", .help = "report no progress"},
    [OPTION_NAME] = {"name", "NAME", "what the members call this one (host and process id)",
                     .kind = TEXT, AT(name)},
    [OPTION_ORDER] = {"order", "ORDER", "of what it sends: fifo, causal or total (total)",
                      .kind = TEXT, AT(order)},
    [OPTION_WAIT] = {"wait", "N", "start once a view has had this many members (1)", .kind = NUMBER,
                     AT(wait), 1, MUSTER_MAX_MEMBERS},
    [OPTION_BIND] = {"bind", "HOST:PORT", "its own UDP address; beyond loopback it needs a key",
                     .kind = TEXT, AT(bind)},
    [OPTION_CREATE] = {"create", .help = "found the group: for its first start only"},
    [OPTION_SEED] = {"seed", "HOST:PORT", "reach the group through this member; may be repeated",
                     .kind = LIST, AT(seeds)},
    [OPTION_ROSTER] = {"roster", "HOST:PORT,...", "every member; a majority founds the group",
                       .kind = TEXT, AT(roster)},
    [OPTION_MULTICAST] = {"multicast", "ADDR:PORT", "find members and send by IP multicast",
                          .kind = TEXT, AT(multicast)},
    [OPTION_INTERFACE] = {"interface", "NAME", "the interface to multicast on (that of --bind)",
                          .kind = TEXT, AT(interface)},
    [OPTION_HOPS] = {"ttl", "N", "how many hops multicast may travel (1)", .kind = NUMBER, AT(hops),
                     1, UINT8_MAX},
    [OPTION_CLOSED] = {"closed", .help = "if it founds the group, outsiders cannot shout"},
    [OPTION_SEEK] = {"timeout", "D", "seek the group this long (5s; a roster's member, no limit)",
                     .kind = DURATION, AT(seek_ms), 1},
    [OPTION_URL] = {"url", "URL[,URL...]", "the node: unix:PATH or tcp://HOST:PORT ($MUSTER_URL)",
                    .kind = TEXT, AT(url)},
    [OPTION_SPACE] = {"space", "NAME", "the tuple space ($MUSTER_SPACE, or default)", .kind = TEXT,
                      AT(space)},
    [OPTION_RECONNECT] = {"reconnect", "D", "how long a lost connection is retried",
                          .kind = DURATION, AT(reconnect_ms)},
    [OPTION_KEY_FILE] = {"key-file", "FILE", "the key, from keygen ($MUSTER_KEY_FILE)",
                         .kind = TEXT, AT(key_file)},
    [OPTION_HELP] = {"help", .help = "show this"},
    [OPTION_VERSION] = {"version", .help = "show the version"},
};

/* Two options may have one name, if no command takes both. getopt_long knows only the first. */
static const enum option_id namesakes[OPTION_END] = {
    [OPTION_TTL] = OPTION_HOPS,
    [OPTION_TIMEOUT] = OPTION_SEEK,
};

static const char letters[OPTION_END] = {[OPTION_JOBS] = 'j', [OPTION_HELP] = 'h'};
#define SHORT_OPTIONS "+:j:h"

struct unit {
    const char *name;
    int64_t factor;
};

static const struct unit no_units[] = {{"", 1}, {0}};
static const struct unit time_units[] = {{"ms", 1},      {"s", 1000},     {"m", 60000},
                                         {"h", 3600000}, {"d", 86400000}, {0}};
static const struct unit size_units[] = {
    {"", 1},          {"K", 1 << 10}, {"KiB", 1 << 10}, {"M", 1 << 20},
    {"MiB", 1 << 20}, {"G", 1 << 30}, {"GiB", 1 << 30}, {0},
};

/* A whole number and its unit; or -1. One that is too large comes out as INT64_MAX. */
static int64_t parse_amount(const char *text, const struct unit *units)
{
    char *unit;

    if (!isdigit((unsigned char)text[0]))
        return -1;
    int64_t number = strtoll(text, &unit, 10);
    if (number == 0 && *unit == '\0')
        return 0;
    for (; units->name; units++)
        if (strcmp(unit, units->name) == 0)
            return number > INT64_MAX / units->factor ? INT64_MAX : number * units->factor;
    return -1;
}

static int parse_duration(const struct row *row, const char *text, int64_t *ms)
{
    *ms = parse_amount(text, time_units);
    if (*ms < 0)
        return fail(EXIT_USAGE, "--%s takes a duration such as 250ms, 10s, 5m, 1h or 7d, not '%s'",
                    row->name, text);
    if (*ms < row->least || *ms > MUSTER_MAX_DURATION_MS)
        return fail(EXIT_USAGE, "--%s takes from %" PRId64 "ms to %" PRId64 "d, not '%s'",
                    row->name, row->least, MUSTER_MAX_DURATION_MS / 86400000, text);
    return EXIT_DONE;
}

static int parse_size(const struct row *row, const char *text, int64_t *bytes)
{
    *bytes = parse_amount(text, size_units);
    if (*bytes < row->least)
        return fail(EXIT_USAGE, "--%s takes a size such as 512M or 4G, not '%s'", row->name, text);
    return EXIT_DONE;
}

static int parse_number(const struct row *row, const char *text, int64_t *number)
{
    *number = parse_amount(text, no_units);
    if (*number >= row->least && (row->most == 0 || *number <= row->most))
        return EXIT_DONE;
    if (row->most == 0)
        return fail(EXIT_USAGE, "--%s takes a whole number from %" PRId64 " up, not '%s'",
                    row->name, row->least, text);
    return fail(EXIT_USAGE, "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                row->name, row->least, row->most, text);
}

static void words_add(struct words *words, const char *word)
{
    words->items[words->count++] = word;
}

static int store(struct arguments *arguments, enum option_id id, const char *text)
{
    const struct row *row = &rows[id];
    void *member = (char *)arguments + row->offset;

    /* Elsewhere the last one wins, but a dropped selector would take the wrong tuples. */
    if (id == OPTION_WHERE && GIVEN(arguments, WHERE))
        return fail(EXIT_USAGE, "--where is given twice; join the selectors with AND");
    arguments->given.has[id] = true;
    switch (row->kind) {
    case TEXT:
        *(const char **)member = text;
        break;
    case LIST:
        words_add(member, text);
        break;
    case NUMBER:
        return parse_number(row, text, member);
    case DURATION:
        return parse_duration(row, text, member);
    case SIZE:
        return parse_size(row, text, member);
    case FLAG:
        break;
    }
    return EXIT_DONE;
}

static int store_or_defer(struct arguments *arguments, enum option_id id, const char *text)
{
    if (!namesakes[id])
        return store(arguments, id, text);
    arguments->unsettled[id] = text;
    return EXIT_DONE;
}

int options_settle(struct arguments *arguments, struct option_set accepted)
{
    int code = EXIT_DONE;

    for (enum option_id id = 0; !code && id < OPTION_END; id++)
        if (arguments->unsettled[id])
            code = store(arguments, accepted.has[namesakes[id]] ? namesakes[id] : id,
                         arguments->unsettled[id]);
    return code;
}

/* getopt_long would take an abbreviation, which the next new option could make ambiguous. */
static bool is_spelled_out(const char *word)
{
    struct slice name = {word + 2, strcspn(word + 2, "=")};

    for (int id = 0; id < OPTION_END; id++)
        if (slice_equal(name, slice_of(rows[id].name)))
            return true;
    return false;
}

static int parse_option(struct arguments *arguments, int argc, char **argv,
                        const struct option *long_options)
{
    const char *word = argv[optind];
    int found = word[1] != '-' || is_spelled_out(word)
                    ? getopt_long(argc, argv, SHORT_OPTIONS, long_options, NULL)
                    : EOF;

    if (found == ':')
        return fail(EXIT_USAGE, "%s needs a value", word);
    if (found == '?' && optopt >= LONG_OPTION)
        return fail(EXIT_USAGE, "--%s takes no value", rows[optopt - LONG_OPTION].name);
    for (int id = 0; id < OPTION_END; id++)
        if (found == LONG_OPTION + id || found == letters[id])
            return store_or_defer(arguments, (enum option_id)id, optarg);
    return fail(EXIT_USAGE, "unknown option %.200s; as a field it is str:%.200s", word, word);
}

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0' && !isdigit((unsigned char)word[1]);
}

static void list_long_options(struct option *next)
{
    struct option_set hidden = {0};

    for (int id = 0; id < OPTION_END; id++) {
        if (!hidden.has[id])
            *next++ = (struct option){rows[id].name, rows[id].kind != FLAG, NULL, LONG_OPTION + id};
        if (namesakes[id])
            hidden.has[namesakes[id]] = true;
    }
}

int options_parse(struct arguments *arguments, int argc, char **argv)
{
    struct option long_options[OPTION_END + 1] = {0};
    int code = EXIT_DONE;

    *arguments = (struct arguments){
        .words.items = calloc((size_t)argc + 1, sizeof(char *)),
        .listen.items = calloc((size_t)argc + 1, sizeof(char *)),
        .allowed_hosts.items = calloc((size_t)argc + 1, sizeof(char *)),
        .allowed_origins.items = calloc((size_t)argc + 1, sizeof(char *)),
        .seeds.items = calloc((size_t)argc + 1, sizeof(char *)),
        .timeout_ms = MUSTER_FOREVER,
        .lease_ms = 10000,
        .priority = MUSTER_DEFAULT_PRIORITY,
        .jobs = 1,
        .tries = MUSTER_DEFAULT_TRIES,
        .size = 100,
        .time_ms = 3000,
    };
    if (!arguments->words.items || !arguments->listen.items || !arguments->seeds.items ||
        !arguments->allowed_hosts.items || !arguments->allowed_origins.items)
        return fail_no_memory();
    list_long_options(long_options);

    /* getopt_long sees only the options, or it would take -5 for one. */
    while (!code && optind < argc && strcmp(argv[optind], "--") != 0) {
        if (is_option(argv[optind]))
            code = parse_option(arguments, argc, argv, long_options);
        else
            words_add(&arguments->words, argv[optind++]);
    }
    arguments->has_dashes = optind < argc;
    arguments->command.items = arguments->words.items + arguments->words.count;
    for (int i = optind + 1; i < argc; i++, arguments->command.count++)
        words_add(&arguments->words, argv[i]);
    return code;
}

void options_free(struct arguments *arguments)
{
    free(arguments->words.items);
    free(arguments->listen.items);
    free(arguments->allowed_hosts.items);
    free(arguments->allowed_origins.items);
    free(arguments->seeds.items);
}

static const char *first_given(const struct arguments *arguments, struct option_set set,
                               bool in_set)
{
    for (int id = 0; id < OPTION_END; id++)
        if (arguments->given.has[id] && set.has[id] == in_set)
            return rows[id].name;
    return NULL;
}

const char *options_given_among(const struct arguments *arguments, struct option_set set)
{
    return first_given(arguments, set, true);
}

const char *options_given_beyond(const struct arguments *arguments, struct option_set set)
{
    return first_given(arguments, set, false);
}

void options_print_help(struct option_set set)
{
    for (int id = 0; id < OPTION_END; id++) {
        const struct row *row = &rows[id];
        if (!set.has[id])
            continue;
        int width = letters[id] ? printf("  -%c, ", letters[id]) : printf("      ");
        width += printf("--%s %s", row->name, row->value ? row->value : "");
        printf("%*s%s\n", MAX(27 - width, 1), "", row->help);
    }
}

const char *given_or_inherited(const char *given, const char *variable)
{
    const char *inherited = getenv(variable);
    return given ? given : inherited && *inherited ? inherited : NULL;
}

const char *options_key_file(const struct arguments *arguments)
{
    return given_or_inherited(arguments->key_file, "MUSTER_KEY_FILE");
}
