/*
 * What people type: a command line, whose words have NULs between them. Each word is also tried as
 * a format, as the console's template, as a placeholder, as a lease's token and as an address.
 * Nothing is looked up or dialled.
 *
 * A template that is accepted here must be one that a node can read.
 */
#include <getopt.h>

#include "runtime/api/template.h"
#include "runtime/api/token.h"
#include "runtime/io/address.h"
#include "runtime/io/plan.h"
#include "runtime/program/notation/placeholder.h"
#include "runtime/program/notation/words.h"
#include "space/pattern.h"
#include "tests/fuzz/fuzz.h"

enum {
    MOST_WORDS = 32
};

static void check_and_free(muster_template *pattern)
{
    struct term terms[MUSTER_MAX_TEMPLATE_FIELDS];
    struct buffer packed = {0};
    struct pattern parsed;
    struct error error;

    if (!pattern)
        return;
    must(template_pack(&packed, pattern) == MUSTER_OK && value_scan(buffer_slice(&packed)));
    must(!pattern_parse(&parsed, terms, buffer_slice(&packed), &error) ||
         strstr(error.text, "is given twice"));
    buffer_free(&packed);
    muster_template_free(pattern);
}

/* Here only %d has arguments. tests/api/test_format.c tries the other conversions. */
static void try_format(const char *format)
{
    int count = 0;

    for (const char *at = format; (at = strchr(at, '%')); at++)
        if (++count > 2 || (at[1] && strchr("ilzusfgp.", at[1])))
            return;
    muster_tuple_free(muster_tuplef(format, 1, 2));
    check_and_free(muster_templatef(format, 1, 2));
}

static void try_line(const char *line)
{
    muster_template *pattern;
    struct problem problem;

    if (line_to_template(line, NULL, &pattern, &problem) == EXIT_DONE)
        check_and_free(pattern);
    else
        muster_template_free(pattern);
}

static void try_plan(const muster_group_options *options)
{
    struct error error;
    struct plan plan;

    plan_parse(&plan, options, false, &error);
    plan_free(&plan);
}

static void try_addresses(const char *word)
{
    struct address address;
    struct error error;

    address_parse(&address, slice_of(word), &error);
    try_plan(&(muster_group_options){.seeds = word});
    try_plan(&(muster_group_options){.bind = word, .multicast = word});
}

static void try_word(const char *word)
{
    struct placeholder placeholder;
    char spelt[TOKEN_SIZE];
    uint64_t token;

    try_format(word);
    try_line(word);
    try_addresses(word);
    must(!placeholder_is(word, &placeholder) || placeholder_occurs(word));
    if (token_parse(word, &token) == MUSTER_OK) {
        token_format(spelt, token);
        must(strcmp(spelt, word) == 0);
    }
}

static void try_command(int argc, char **argv)
{
    struct arguments arguments;
    muster_template *pattern = NULL;
    muster_tuple *tuple = NULL;

    optind = 0; /* which has getopt forget the last command line */
    must(getopt(1, argv, "+") == -1);
    if (!options_parse(&arguments, argc, argv) &&
        !options_settle(&arguments, (struct option_set){0})) {
        words_to_tuple(arguments.words, &tuple);
        if (words_to_template(arguments.words, arguments.where, &pattern) == EXIT_DONE)
            check_and_free(pattern);
        else
            muster_template_free(pattern);
    }
    muster_tuple_free(tuple);
    options_free(&arguments);
}

void fuzz_try(struct slice input)
{
    char *argv[MOST_WORDS + 1] = {"muster"};
    int argc = 1;

    for (struct slice word; argc < MOST_WORDS && next_piece(&input, '\0', &word); argc++) {
        must((argv[argc] = strndup(word.data, word.size)));
        try_word(argv[argc]);
    }
    try_command(argc, argv);
    while (--argc > 0)
        free(argv[argc]);
}

void fuzz_sow(void)
{
    sow_text("job\0-17\0k=str:5\0é=[1,{\"a\":2.5}]\0--where\0k > 1\0--ttl=1.5s\0--\0{2}\0x{.k}");
    sow_text(
        "--max-memory\0001.5G\0--priority=9\0-j4\0--timeout\0forever\0--all\0L0123456789abcdef");
    sow_text("job :int %d 1e3 true k=_ ... l=null\0'a b' \"c\\\"\" d\\ e 12e345");
    sow_text("tcp://[::1]:7400\0unix:/s\000127.0.0.1:1, [::1]:2,host:3\000239.255.0.1:7400");
    sow_words(
        "-- ... _ :int :float :str :bool :bytes :array :map str: true null %d {. tcp:// unix: "
        "ms KiB --lease --size --limit --rate --listen --tries --backoff 1e999");
}
