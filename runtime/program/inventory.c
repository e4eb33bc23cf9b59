/* The commands that list destinations, spaces and clients: as JSON, or on a terminal as a table. */
#include <unistd.h>

#include "runtime/program/commands.h"
#include "runtime/program/tuples/listing.h"

/* The last has no width, so that a row can be printed before the longest is known. */
struct column {
    const char *heading, *field;
    int width; /* negative to align on the left */
};

static void print_plainly(struct text *out, muster_value value)
{
    if (value.type == MUSTER_STR)
        text_add_printable(out, (struct slice){value.data, value.size});
    else if (value.type == MUSTER_INT)
        print_value(out, value);
    else
        text_put(out, "-");
}

static void print_cells(struct text *out, const muster_tuple *tuple, const struct column *column)
{
    for (; column->width; column++) {
        struct text cell = {0};
        print_plainly(&cell, muster_tuple_named(tuple, column->field));
        text_format(out, "%*s  ", column->width, text_slice(&cell).data);
        text_free(&cell);
    }
    print_plainly(out, muster_tuple_named(tuple, column->field));
}

static void print_if_set(struct text *out, const char *lead, muster_value value)
{
    if (value.type == MUSTER_STR) {
        text_put(out, lead);
        print_plainly(out, value);
    }
}

static int print_headings(struct session *session, const struct column *column)
{
    struct text line = {0};

    for (; column->width; column++)
        text_format(&line, "%*s  ", column->width, column->heading);
    text_format(&line, "%s\n", column->heading);
    return session_print(session, &line);
}

static void print_names(struct text *out, const muster_tuple *tuple)
{
    print_value(out, muster_tuple_names(tuple));
}

static int list(struct session *session, const struct column *columns, struct listing listing)
{
    bool as_table = isatty(STDOUT_FILENO);

    if (!as_table)
        listing.print = print_names;
    int code = as_table ? print_headings(session, columns) : EXIT_DONE;
    return code ? code : list_all(session, NULL, &listing);
}

static const struct column destination_columns[] = {
    {"KIND", "kind", -13},     {"READY", "ready", 9},         {"HELD", "held", 7},
    {"DELAYED", "delayed", 8}, {"CONSUMERS", "consumers", 9}, {"NAME", "name", 0},
};

static void print_destination(struct text *out, const muster_tuple *tuple)
{
    print_cells(out, tuple, destination_columns);
    print_if_set(out, " on ", muster_tuple_named(tuple, "topic"));
}

static int run_destinations(struct session *session, const struct arguments *arguments)
{
    (void)arguments;
    return list(session, destination_columns,
                (struct listing){fetch_destinations, .print = print_destination});
}

const struct command command_destinations = {
    .name = "destinations",
    .usage = "[OPTION...]",
    .summary = "List queues and subscriptions, with their depths and consumers",
    .details = "Prints a JSON object for each, which also has its settings. On a terminal it\n"
               "prints a table.",
    .example = "muster destinations | jq 'select(.ready > 0)'",
    .takes_no_words = true,
    .run = run_destinations,
};

static const struct column space_columns[] = {
    {"READY", "ready", 9}, {"HELD", "held", 7},    {"DELAYED", "delayed", 8},
    {"DEAD", "dead", 7},   {"BYTES", "bytes", 12}, {"NAME", "name", 0},
};

static void print_space(struct text *out, const muster_tuple *tuple)
{
    print_cells(out, tuple, space_columns);
}

static int run_spaces(struct session *session, const struct arguments *arguments)
{
    (void)arguments;
    return list(session, space_columns, (struct listing){fetch_spaces, .print = print_space});
}

const struct command command_spaces = {
    .name = "spaces",
    .usage = "[OPTION...]",
    .summary = "List the spaces that have tuples, and count those in each state",
    .details = "Prints a JSON object for each, or on a terminal a table. Messages are not\n"
               "counted: `muster destinations` has those.",
    .example = "muster spaces | jq 'select(.dead > 0)'",
    .takes_no_words = true,
    .run = run_spaces,
};

static const struct column client_columns[] = {
    {"ID", "id", 6},           {"AGE_MS", "age_ms", 11}, {"REQUESTS", "requests", 10},
    {"WAITS", "waits", 6},     {"HOLDS", "holds", 6},    {"UNREAD", "unread_bytes", 9},
    {"ADDRESS", "address", 0},
};

static void print_client(struct text *out, const muster_tuple *tuple)
{
    print_cells(out, tuple, client_columns);
    print_if_set(out, " at ", muster_tuple_named(tuple, "node"));
}

static int run_clients(struct session *session, const struct arguments *arguments)
{
    (void)arguments;
    return list(session, client_columns, (struct listing){fetch_clients, .print = print_client});
}

const struct command command_clients = {
    .name = "clients",
    .usage = "[OPTION...]",
    .summary = "List the clients that are connected, with what they wait for and hold",
    .details = "Prints a JSON object for each, or on a terminal a table. In a cluster it lists\n"
               "those of every node.",
    .example = "muster clients | jq 'select(.holds > 0)'",
    .takes_no_words = true,
    .run = run_clients,
};
