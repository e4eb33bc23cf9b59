#include "space/selector_lex.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/utf8.h"
#include "space/selector_like.h"
#include "space/selector_tree.h"

enum {
    LONGEST_QUOTED = 40, /* bytes of a token that an error repeats */
};

static const char *const keywords[] = {
    [TOKEN_AND] = "AND",     [TOKEN_BETWEEN] = "BETWEEN", [TOKEN_ESCAPE] = "ESCAPE",
    [TOKEN_FALSE] = "FALSE", [TOKEN_IN] = "IN",           [TOKEN_IS] = "IS",
    [TOKEN_LIKE] = "LIKE",   [TOKEN_NOT] = "NOT",         [TOKEN_NULL] = "NULL",
    [TOKEN_OR] = "OR",       [TOKEN_TRUE] = "TRUE",
};

#define QUOTE_MEND "put a string in plain single quotes, as in 'text'"

/* Each comes before those that it starts with. The ones with a mend are habits from elsewhere. */
static const struct symbol {
    const char *text;
    enum token_kind kind;
    unsigned orders;
    const char *mend;
} symbols[] = {
    {"==", .mend = "write ="},
    {"=<", .mend = "write <="},
    {"=>", .mend = "write >="},
    {"=", .kind = TOKEN_COMPARE, .orders = ORDER_SAME},
    {"<>", .kind = TOKEN_COMPARE, .orders = ORDER_UNEQUAL},
    {"<=", .kind = TOKEN_COMPARE, .orders = ORDER_LESS | ORDER_SAME},
    {"<", .kind = TOKEN_COMPARE, .orders = ORDER_LESS},
    {">=", .kind = TOKEN_COMPARE, .orders = ORDER_MORE | ORDER_SAME},
    {">", .kind = TOKEN_COMPARE, .orders = ORDER_MORE},
    {"(", .kind = TOKEN_OPEN},
    {")", .kind = TOKEN_CLOSE},
    {",", .kind = TOKEN_COMMA},
    {"+", .kind = TOKEN_ADD},
    {"-", .kind = TOKEN_ADD},
    {"*", .kind = TOKEN_MULTIPLY},
    {"/", .kind = TOKEN_MULTIPLY},
    {"!=", .mend = "write <>"},
    {"!", .mend = "write NOT"},
    {"&&", .mend = "write AND"},
    {"||", .mend = "write OR"},
    {"[", .mend = "put a list in parentheses, as in IN (1, 2)"},
    {".", .mend = "a name has no dots, and cannot reach inside a field"},
    {"\"", .mend = QUOTE_MEND},
    {"\u2018", .mend = QUOTE_MEND},
    {"\u2019", .mend = QUOTE_MEND},
    {"\u201c", .mend = QUOTE_MEND},
};

/*
 * Beyond ASCII, a name may hold anything outside these blocks of spaces, punctuation and symbols.
 * That takes in every script's letters, and does not change with Unicode's version or the locale.
 */
static const struct {
    uint32_t first, last;
} not_letters[] = {
    {0x80, 0xa1},     {0xa6, 0xa9},     {0xab, 0xb4},     {0xb6, 0xb9},       {0xbb, 0xbf},
    {0xd7, 0xd7},     {0xf7, 0xf7},     {0x2000, 0x206f}, {0x2190, 0x2bff},   {0x2e00, 0x2e7f},
    {0x3000, 0x3004}, {0x3008, 0x3020}, {0xe000, 0xf8ff}, {0xfeff, 0xfeff},   {0xff01, 0xff0f},
    {0xff1a, 0xff20}, {0xffe8, 0xffff}, {0x1680, 0x1680}, {0x1f000, 0x1faff},
};

static void stop(struct lexer *lexer, int status)
{
    lexer->status = status;
    lexer->token =
        (struct lexer_token){TOKEN_END, .text = {lexer->text.data + lexer->text.size, 0}};
}

void lexer_no_memory(struct lexer *lexer)
{
    if (lexer->status == MUSTER_OK)
        stop(lexer, error_no_memory(lexer->error));
}

void lexer_fail(struct lexer *lexer, const char *at, const char *format, ...)
{
    char cause[256], on_line[32] = "";
    size_t line = 1, column = 1;
    va_list args;

    if (lexer->status)
        return;
    for (const char *c = lexer->text.data; c < at; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + !like_continues(*c);
    }
    if (line > 1)
        snprintf(on_line, sizeof on_line, "line %zu, ", line);
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    stop(lexer, error_set(lexer->error, MUSTER_EINVAL, "in the selector at %scolumn %zu: %s",
                          on_line, column, cause));
}

void lexer_expected(struct lexer *lexer, const char *what)
{
    struct slice found = lexer->token.text;
    const char *at = found.data, *mend = "";

    if (lexer->token.kind == TOKEN_END)
        found = slice_of("the end");
    else if (lexer->token.kind == TOKEN_STRING)
        found = slice_of("a string"); /* which may hold anything, so it is not repeated */
    else if (lexer->token.kind == TOKEN_FIELD && at > lexer->text.data && at[-1] == '\'')
        mend = "; write a quote inside a string twice, as in 'it''s'";
    size_t size = utf8_valid_prefix(found.data, MIN(found.size, LONGEST_QUOTED));
    lexer_fail(lexer, at, "expected %s, found %.*s%s%s", what, (int)size, found.data,
               size < found.size ? "..." : "", mend);
}

/* Decodes the character at `*at`, and moves past it. */
static uint32_t read_character(const struct lexer *lexer, const char **at)
{
    uint32_t first = (uint8_t)(*at)[0], rest = 0;
    unsigned more = 0;

    for (++*at; like_continues(lexer_peek(lexer, *at)); ++*at, more++)
        rest = rest << 6 | (**at & 0x3fU);
    return more ? (first & 0x3fU >> more) << 6 * more | rest : first;
}

static bool fits_in_name(uint32_t code)
{
    if (code < 0x80) {
        char c = lexer_upper((char)code);
        return (c >= 'A' && c <= 'Z') || lexer_is_digit(c) || c == '_' || c == '$';
    }
    for (size_t i = 0; i < COUNT_OF(not_letters); i++)
        if (code >= not_letters[i].first && code <= not_letters[i].last)
            return false;
    return true;
}

static const char *word_end(const struct lexer *lexer, const char *at)
{
    for (const char *next = at;
         lexer_peek(lexer, at) && fits_in_name(read_character(lexer, &next));)
        at = next;
    return at;
}

/* Whether the word is $ and digits. A position that no tuple reaches need not be exact. */
static bool read_position(struct slice word, size_t *position)
{
    *position = 0;
    if (word.data[0] != '$' || word.size == 1)
        return false;
    for (size_t i = 1; i < word.size; i++) {
        if (!lexer_is_digit(word.data[i]))
            return false;
        *position = MIN(*position * 10 + (size_t)(word.data[i] - '0'), MUSTER_MAX_TUPLE_BYTES);
    }
    return true;
}

static void read_word(struct lexer *lexer, struct slice word)
{
    size_t position;

    for (enum token_kind kind = TOKEN_AND; kind <= TOKEN_TRUE; kind++) {
        if (lexer_spells(word, keywords[kind])) {
            lexer->token.kind = kind;
            return;
        }
    }
    lexer->token.kind = TOKEN_FIELD;
    if (!read_position(word, &position))
        lexer->token.field = (struct field){.name = word};
    else if (position > 0)
        lexer->token.field = (struct field){.position = position};
    else
        lexer_fail(lexer, word.data, "expected a position; the first field is $1");
}

static const char *read_string(struct lexer *lexer, const char *start)
{
    const char *end = lexer->text.data + lexer->text.size;

    lexer->token.kind = TOKEN_STRING;
    for (const char *at = start + 1; (at = memchr(at, '\'', (size_t)(end - at))); at += 2)
        if (lexer_peek(lexer, at + 1) != '\'')
            return at + 1;
    lexer_fail(lexer, start, "expected a ' to close this string; write a quote inside it as ''");
    return end;
}

static void refuse_character(struct lexer *lexer, const char *at)
{
    const char *next = at;
    uint32_t code = read_character(lexer, &next);

    if (code > ' ' && code < 0x7f)
        lexer_fail(lexer, at, "expected a name, a value or an operator, found %c", *at);
    else
        lexer_fail(lexer, at, "expected a name, a value or an operator, found U+%04X", code);
}

static const char *read_symbol(struct lexer *lexer, const char *at)
{
    size_t left = (size_t)(lexer->text.data + lexer->text.size - at);

    for (const struct symbol *symbol = symbols; symbol < symbols + COUNT_OF(symbols); symbol++) {
        size_t size = symbol->text[0] == *at ? strlen(symbol->text) : 0;
        if (size == 0 || size > left || memcmp(at, symbol->text, size) != 0)
            continue;
        lexer->token.kind = symbol->kind;
        lexer->token.orders = symbol->orders;
        if (symbol->mend)
            lexer_fail(lexer, at, "found %s; %s", symbol->text, symbol->mend);
        return at + size;
    }
    refuse_character(lexer, at);
    return at;
}

static const char *read_token(struct lexer *lexer, const char *at)
{
    if (*at == '\'')
        return read_string(lexer, at);
    if (lexer_is_digit(*at) || (*at == '.' && lexer_is_digit(lexer_peek(lexer, at + 1))))
        return lexer_number(lexer, at);
    const char *end = word_end(lexer, at);
    if (end == at)
        return read_symbol(lexer, at);
    read_word(lexer, (struct slice){at, (size_t)(end - at)});
    return end;
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\f' || c == '\r' || c == '\n';
}

void lexer_advance(struct lexer *lexer)
{
    const char *at = lexer->token.text.data + lexer->token.text.size;

    while (is_space(lexer_peek(lexer, at)))
        at++;
    lexer->token = (struct lexer_token){TOKEN_END, .text = {at, 0}};
    if (at == lexer->text.data + lexer->text.size)
        return;
    const char *end = read_token(lexer, at);
    if (lexer->status == MUSTER_OK)
        lexer->token.text.size = (size_t)(end - at);
}

void lexer_start(struct lexer *lexer, struct slice text, struct memory *memory, struct error *error)
{
    size_t valid = utf8_valid_prefix(text.data, text.size);

    *lexer = (struct lexer){text, .token.text.data = text.data, .memory = memory, .error = error};
    if (valid < text.size)
        lexer_fail(lexer, text.data + valid, "expected UTF-8");
    lexer_advance(lexer);
}
