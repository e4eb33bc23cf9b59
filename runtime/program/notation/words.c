#include "runtime/program/notation/words.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <wctype.h>

#include "runtime/program/notation/json.h"

#define DIGITS "0123456789"
#define BLANKS " \t\n"

size_t identifier_size(struct slice text)
{
    size_t size = 0;
    wchar_t c;

    for (int width; (width = mbtowc(&c, text.data + size, text.size - size)) > 0;
         size += (size_t)width)
        if (c != '_' && c != '$' && !(size == 0 ? iswalpha : iswalnum)((wint_t)c))
            break;
    return size;
}

/* As in 1234e56. 1e6 and 5e10 are too short for an id, and 0123e45 is no number to JSON. */
static bool has_doubtful_exponent(const char *word)
{
    size_t before = strspn(word, DIGITS);

    if (before == 0 || (word[0] == '0' && before > 1) ||
        tolower((unsigned char)word[before]) != 'e')
        return false;
    size_t after = strspn(word + before + 1, DIGITS);
    return after > 0 && word[before + 1 + after] == '\0' && (before > 1 || after > 2);
}

static bool has_too_many_digits(const char *word)
{
    const char *digits = word + (word[0] == '-');

    if (digits[0] == '0' || digits[strspn(digits, DIGITS)] != '\0')
        return false;
    errno = 0;
    if (word[0] == '-')
        (void)strtoll(word, NULL, 10);
    else
        (void)strtoull(word, NULL, 10);
    return errno == ERANGE;
}

static int refuse_doubtful_number(const char *word, struct problem *problem)
{
    int before = (int)strspn(word, "-" DIGITS);

    return problem_set(
        problem,
        "%.200s may be an id or a number: write str:%.200s or '\"%.200s\"' for the string, "
        "or %.*s.0%.200s for the float",
        word, word, word, MIN(before, 200), word, word + before);
}

static int read_word(const char *word, struct text *scratch, muster_value *value,
                     struct problem *problem)
{
    struct problem cause;
    enum json_fault fault;

    if (!text_is_utf8(slice_of(word)))
        return problem_set(
            problem, "%.200s is not valid UTF-8; give bytes as {\"$bytes\":\"BASE64\"}", word);
    if (strncmp(word, "str:", 4) == 0) {
        *value = muster_str(word + 4);
        return EXIT_DONE;
    }
    if (has_doubtful_exponent(word) || has_too_many_digits(word))
        return refuse_doubtful_number(word, problem);

    int code = value_from_json(slice_of(word), scratch, value, &fault, &cause);
    if (code && fault != FAULT_CONTENT) {
        *value = muster_str(word);
        return EXIT_DONE;
    }
    if (code)
        problem_format(problem, "%s, in the word %.200s", cause.text, word);
    return code;
}

static int reported(int code, const struct problem *problem)
{
    return code ? fail(code, "%s", problem->text) : EXIT_DONE;
}

int word_to_value(const char *word, struct text *scratch, muster_value *value)
{
    struct problem problem;
    return reported(read_word(word, scratch, value, &problem), &problem);
}

/* The size of the name in name=value, or 0. */
static size_t name_size(const char *word)
{
    size_t size = identifier_size(slice_of(word));
    return word[size] == '=' ? size : 0;
}

/* A word taken apart. */
struct word {
    char *name; /* or NULL */
    const char *rest;
    struct text scratch;
};

static int word_open(struct word *word, const char *text, struct problem *problem)
{
    size_t size = name_size(text);

    *word = (struct word){.rest = size ? text + size + 1 : text};
    if (size == 0)
        return EXIT_DONE;
    word->name = strndup(text, size);
    return word->name ? EXIT_DONE : problem_no_memory(problem);
}

static void word_close(struct word *word)
{
    free(word->name);
    text_free(&word->scratch);
}

static int add_to_tuple(muster_tuple *tuple, struct word *word, struct problem *problem)
{
    muster_value value;

    if (word->name && muster_tuple_named(tuple, word->name).type != MUSTER_ABSENT)
        return problem_set(problem, "the name \"%.200s\" is given twice", word->name);
    int code = read_word(word->rest, &word->scratch, &value, problem);
    return code ? code : problem_check(problem, muster_tuple_add(tuple, word->name, value));
}

int words_to_tuple(struct words words, muster_tuple **tuple)
{
    struct problem problem;

    *tuple = muster_tuple_new();
    int code = *tuple ? EXIT_DONE : problem_no_memory(&problem);
    for (size_t i = 0; !code && i < words.count; i++) {
        struct word word;
        code = word_open(&word, words.items[i], &problem);
        if (!code)
            code = add_to_tuple(*tuple, &word, &problem);
        word_close(&word);
    }
    return reported(code, &problem);
}

static int add_to_template(muster_template *pattern, struct word *word, bool *ended,
                           struct problem *problem)
{
    muster_value value;
    muster_blank blank;
    bool rest = strcmp(word->rest, "...") == 0;

    if (word->name ? rest : *ended)
        return problem_set(problem, "... can only end a template's fields; the string is str:...");
    if (rest) {
        *ended = true;
        muster_template_rest(pattern);
        return EXIT_DONE;
    }
    if (muster_blank_parse(word->rest, strlen(word->rest), &blank))
        return problem_check(problem, muster_template_blank(pattern, word->name, blank));
    int code = read_word(word->rest, &word->scratch, &value, problem);
    return code ? code : problem_check(problem, muster_template_add(pattern, word->name, value));
}

static int read_template(struct words words, const char *selector, muster_template **pattern,
                         struct problem *problem)
{
    bool ended = false;

    *pattern = muster_template_new();
    int code = *pattern ? EXIT_DONE : problem_no_memory(problem);
    for (size_t i = 0; !code && i < words.count; i++) {
        struct word word;
        code = word_open(&word, words.items[i], problem);
        if (!code)
            code = add_to_template(*pattern, &word, &ended, problem);
        word_close(&word);
    }
    return code || !selector ? code
                             : problem_check(problem, muster_template_where(*pattern, selector));
}

int words_to_template(struct words words, const char *selector, muster_template **pattern)
{
    struct problem problem;
    return reported(read_template(words, selector, pattern, &problem), &problem);
}

/* The blank that a type's name in some other language stands for, going by how it begins. */
static const char *likely_blank(const char *type)
{
    static const char *const guesses[][2] = {
        {"any", "_"},      {"int", ":int"},   {"num", ":int or :float"}, {"flo", ":float"},
        {"dou", ":float"}, {"str", ":str"},   {"tex", ":str"},           {"boo", ":bool"},
        {"byt", ":bytes"}, {"arr", ":array"}, {"lis", ":array"},         {"map", ":map"},
        {"dic", ":map"},   {"obj", ":map"},
    };
    for (size_t i = 0; i < COUNT_OF(guesses); i++)
        if (strncasecmp(type, guesses[i][0], strlen(guesses[i][0])) == 0)
            return guesses[i][1];
    return "_, :int, :float, :str, :bool, :bytes, :array or :map";
}

void words_report_misspelt_blanks(struct words words)
{
    for (size_t i = 0; i < words.count; i++) {
        size_t name = name_size(words.items[i]);
        const char *word = words.items[i] + (name ? name + 1 : 0);
        size_t type = word[0] == ':' ? identifier_size(slice_of(word + 1)) : 0;
        muster_blank blank;

        if (type > 0 && !word[1 + type] && !muster_blank_parse(word, 1 + type, &blank))
            report(
                "%.200s is taken as a string; write %s for a blank, or str:%.200s for the string",
                word, likely_blank(word + 1), word);
    }
}

/* Copies a word without its quoting, and returns what follows; or NULL if a quote is left open. */
static const char *unquote(const char *line, char **to)
{
    char quote = '\0';

    for (; *line && (quote || !strchr(BLANKS, *line)); line++) {
        bool escapes =
            *line == '\\' && line[1] && (!quote || (quote == '"' && strchr("\"\\$`", line[1])));
        if (escapes)
            *(*to)++ = *++line;
        else if (*line == quote)
            quote = '\0';
        else if (!quote && strchr("'\"", *line))
            quote = *line;
        else
            *(*to)++ = *line;
    }
    *(*to)++ = '\0';
    return quote ? NULL : line;
}

int line_to_template(const char *line, const char *selector, muster_template **pattern,
                     struct problem *problem)
{
    char *unquoted = malloc(strlen(line) + 1), *to = unquoted;
    const char **items = calloc(strlen(line) / 2 + 1, sizeof *items);
    struct words words = {items, 0};
    int code = unquoted && items ? EXIT_DONE : problem_no_memory(problem);

    *pattern = NULL;
    while (!code && *(line += strspn(line, BLANKS))) {
        items[words.count++] = to;
        if (!(line = unquote(line, &to)))
            code = problem_set(problem, "the template has a quote that is not closed");
    }
    if (!code)
        code = read_template(words, selector, pattern, problem);
    free(items);
    free(unquoted);
    return code;
}

size_t words_arity(struct words words)
{
    size_t arity = 0;

    for (size_t i = 0; i < words.count; i++) {
        if (strcmp(words.items[i], "...") == 0)
            return SIZE_MAX;
        arity += name_size(words.items[i]) == 0;
    }
    return arity;
}

const char *words_first_field(struct words words)
{
    for (size_t i = 0; i < words.count; i++)
        if (name_size(words.items[i]) == 0)
            return words.items[i];
    return NULL;
}

int tuple_set_options(muster_tuple *tuple, const struct arguments *arguments,
                      struct problem *problem)
{
    int status = muster_tuple_set_priority(tuple, (int)arguments->priority);

    muster_tuple_set_transient(tuple, GIVEN(arguments, TRANSIENT));
    if (!status && arguments->ttl_ms)
        status = muster_tuple_set_ttl(tuple, arguments->ttl_ms);
    if (!status && arguments->delay_ms)
        status = muster_tuple_set_delay(tuple, arguments->delay_ms);
    return problem_check(problem, status);
}
