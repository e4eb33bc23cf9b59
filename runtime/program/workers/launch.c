#include "runtime/program/workers/launch.h"

#include <stdlib.h>
#include <unistd.h>

#include "runtime/program/notation/json.h"
#include "runtime/program/notation/placeholder.h"

#define PREFIX "TUPLE_"
#define ATTEMPT "MUSTER_ATTEMPT="

/* What Linux allows one argument or variable, with its NUL. */
enum {
    MAX_STRING_BYTES = 128 * 1024
};

static int check_placeholder(const char *word, struct placeholder placeholder, size_t arity)
{
    if (placeholder.name.size == 0 && placeholder.position == 0)
        return fail(EXIT_USAGE, "%s names no field: they are counted from 1", word);
    if (placeholder.position > arity)
        return fail(EXIT_USAGE, "%s names no field: the template has %zu", word, arity);
    return EXIT_DONE;
}

static int check_literal(const char *word)
{
    struct placeholder placeholder;

    for (const char *end = word + strlen(word), *at = word; at < end; at++) {
        int size = (int)placeholder_parse((struct slice){at, (size_t)(end - at)}, &placeholder);
        int skip = placeholder.name.size ? 2 : 1;
        if (size > 0)
            return fail(EXIT_USAGE,
                        "%.*s must be a whole argument, since inside one a field could run as "
                        "code. In a script use \"$" PREFIX "%.*s\"; for a plain brace write {{",
                        size, at, size - skip - 1, at + skip);
        at += at[0] == '{' && at[1] == '{';
    }
    return EXIT_DONE;
}

int launch_check(struct words command, size_t arity)
{
    struct placeholder placeholder;
    int code = EXIT_DONE;

    for (size_t i = 0; !code && i < command.count; i++) {
        const char *word = command.items[i];
        code = placeholder_is(word, &placeholder) ? check_placeholder(word, placeholder, arity)
                                                  : check_literal(word);
    }
    return code;
}

/* Ends the string that began at `start` with a field. If unfit, takes it back and says why. */
static const char *end_with_field(struct text *strings, size_t start, muster_value field)
{
    bool too_long = field.size >= MAX_STRING_BYTES;

    if (!too_long)
        print_field(strings, field);
    if (strings->failed)
        return NULL;
    struct slice string = {text_slice(strings).data + start, strings->size - start};
    const char *flaw = too_long || string.size >= MAX_STRING_BYTES ? "is over 128 KiB"
                       : text_has_nul(string)                      ? "has a NUL in it"
                                                                   : NULL;
    if (flaw)
        text_resize(strings, start);
    else
        text_add(strings, "", 1);
    return flaw;
}

static int add_argument(struct text *strings, const char *word, const muster_tuple *tuple,
                        struct problem *problem)
{
    struct placeholder placeholder;

    if (!placeholder_is(word, &placeholder)) {
        for (const char *brace; (brace = strstr(word, "{{")); word = brace + 2)
            text_add(strings, word, (size_t)(brace + 1 - word));
        text_add(strings, word, strlen(word) + 1);
        return EXIT_DONE;
    }
    muster_value field = placeholder_get(placeholder, tuple);
    if (field.type == MUSTER_ABSENT)
        return problem_set(problem, "the tuple has no field %s", word);
    const char *flaw = end_with_field(strings, strings->size, field);
    if (flaw)
        return problem_set(problem,
                           "the field %s %s, so it cannot be an argument; it is also on "
                           "standard input",
                           word, flaw);
    return EXIT_DONE;
}

/* The variables that are being added after the arguments. */
struct variables {
    struct launch *launch;
    size_t count;
    size_t room; /* for the launch's strings and a pointer to each variable */
};

static size_t bytes_used(const struct variables *variables)
{
    return variables->launch->strings.size + variables->count * sizeof(char *);
}

static void add_variable(struct variables *variables, struct slice name, muster_value field)
{
    struct text *strings = &variables->launch->strings;
    size_t start = strings->size;

    text_put(strings, PREFIX);
    text_add(strings, name.data, name.size);
    text_put(strings, "=");
    if (end_with_field(strings, start, field) || bytes_used(variables) > variables->room) {
        text_resize(strings, start);
        variables->launch->left_out++;
    } else {
        variables->count++;
    }
}

/* A name such as "2" or "a=b" could pass for another field's. */
static bool suits_a_variable(struct slice name)
{
    return name.size > 0 && (name.data[0] < '0' || name.data[0] > '9') &&
           !memchr(name.data, '=', name.size);
}

static size_t add_variables(struct launch *launch, const muster_tuple *tuple, int attempt)
{
    /* Half of what the kernel takes: the rest is for what we inherit, and for the command's own. */
    struct variables variables = {launch, 1, MIN((size_t)sysconf(_SC_ARG_MAX), 2 << 20) / 2};
    muster_value fields = muster_tuple_fields(tuple), names = muster_tuple_names(tuple), key, field;

    text_format(&launch->strings, ATTEMPT "%d%c", attempt, '\0');
    for (size_t position = 1; muster_array_next(&fields, &field); position++) {
        char digits[24];
        snprintf(digits, sizeof digits, "%zu", position);
        add_variable(&variables, slice_of(digits), field);
    }
    while (muster_map_next(&names, &key, &field)) {
        struct slice name = {key.data, key.size};
        if (suits_a_variable(name))
            add_variable(&variables, name, field);
        else
            launch->left_out++;
    }
    return variables.count;
}

/* Under another worker, its tuple's fields must not pass for ours. */
static bool is_passed_on(const char *variable)
{
    return strncmp(variable, PREFIX, strlen(PREFIX)) != 0 &&
           strncmp(variable, ATTEMPT, strlen(ATTEMPT)) != 0;
}

static bool point_at_strings(struct launch *launch, size_t arguments, size_t variables)
{
    size_t inherited = 0;
    char *string = launch->strings.data;

    while (environ[inherited])
        inherited++;
    launch->argv = calloc(arguments + 1 + variables + inherited + 1, sizeof(char *));
    if (!launch->argv)
        return false;
    launch->envp = launch->argv + arguments + 1;
    for (size_t i = 0; i < arguments; i++, string += strlen(string) + 1)
        launch->argv[i] = string;
    for (size_t i = 0; i < variables; i++, string += strlen(string) + 1)
        launch->envp[i] = string;
    for (size_t i = 0; i < inherited; i++)
        if (is_passed_on(environ[i]))
            launch->envp[variables++] = environ[i];
    return true;
}

int launch_prepare(struct launch *launch, struct words command, const muster_tuple *tuple,
                   int attempt, struct problem *problem)
{
    *launch = (struct launch){0};
    for (size_t i = 0; i < command.count; i++) {
        int code = add_argument(&launch->strings, command.items[i], tuple, problem);
        if (code)
            return code;
    }
    size_t variables = add_variables(launch, tuple, attempt);
    if (launch->strings.failed || !point_at_strings(launch, command.count, variables))
        return problem_no_memory(problem);
    return EXIT_DONE;
}

void launch_free(struct launch *launch)
{
    free(launch->argv);
    text_free(&launch->strings);
}
