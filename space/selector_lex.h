/* Cuts a selector's text into tokens, and words the errors in it. */
#ifndef SPACE_SELECTOR_LEX_H
#define SPACE_SELECTOR_LEX_H

#include "base/memory.h"
#include "space/tuple.h"

enum token_kind {
    TOKEN_END,
    TOKEN_FIELD,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_COMPARE,
    TOKEN_ADD,      /* + or - */
    TOKEN_MULTIPLY, /* * or / */
    TOKEN_OPEN,
    TOKEN_CLOSE,
    TOKEN_COMMA,
    /* The keywords. */
    TOKEN_AND,
    TOKEN_BETWEEN,
    TOKEN_ESCAPE,
    TOKEN_FALSE,
    TOKEN_IN,
    TOKEN_IS,
    TOKEN_LIKE,
    TOKEN_NOT,
    TOKEN_NULL,
    TOKEN_OR,
    TOKEN_TRUE,
};

struct lexer_token {
    enum token_kind kind;
    struct slice text; /* as it was written, quotes and all */
    union {
        struct field field;
        muster_value number; /* MUSTER_UINT if it is too large, as 2^63 is without its sign */
        unsigned orders;     /* of a comparison */
    };
};

/* The first failure is the one reported, and every token after it is TOKEN_END. */
struct lexer {
    struct slice text;
    struct lexer_token token;
    struct memory *memory;
    struct error *error;
    int status;
};

/* Reads the first token. */
void lexer_start(struct lexer *lexer, struct slice text, struct memory *memory,
                 struct error *error);
void lexer_advance(struct lexer *lexer);

/* These record a failure. `at` points into the text. */
void lexer_fail(struct lexer *lexer, const char *at, const char *format, ...) MUSTER_FORMAT(3, 4);
void lexer_expected(struct lexer *lexer, const char *what); /* in place of the current token */
void lexer_no_memory(struct lexer *lexer);

/* Reads the number that starts at `at` into the token, and returns its end. */
const char *lexer_number(struct lexer *lexer, const char *at);

/* The byte at `at`, or NUL past the end. */
static inline char lexer_peek(const struct lexer *lexer, const char *at)
{
    return (char)(at < lexer->text.data + lexer->text.size ? *at : 0);
}

/* Unlike those of ctype.h, these two do not depend on the locale. */
static inline bool lexer_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline char lexer_upper(char c)
{
    return (char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
}

/* Whether the text is this word, in any case. */
static inline bool lexer_spells(struct slice text, const char *upper)
{
    size_t same = 0;

    while (same < text.size && upper[same] && lexer_upper(text.data[same]) == upper[same])
        same++;
    return same == text.size && !upper[same];
}

#endif
