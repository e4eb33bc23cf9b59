/* Numeric literals, in Java's syntax, and the plain decimals that text may spell. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "space/selector.h"
#include "space/selector_lex.h"

enum {
    NO_DIGIT = 16,
    HUGE_EXPONENT = 100 * 1000 * 1000, /* more than the digits of any selector can make up for */
    EXPONENT_BYTES = 24,
    MAX_SPELLING_BYTES = 64,
};

static unsigned digit_value(char c)
{
    c = lexer_upper(c);
    if (lexer_is_digit(c))
        return (unsigned)(c - '0');
    return c >= 'A' && c <= 'F' ? (unsigned)(c - 'A' + 10) : NO_DIGIT;
}

static char upper_at(const struct lexer *lexer, const char *at)
{
    return lexer_upper(lexer_peek(lexer, at));
}

static char exponent_mark(unsigned base)
{
    return base == 16 ? 'P' : 'E';
}

/* Underscores may stand between digits. */
static const char *skip_digits(const struct lexer *lexer, const char *at, unsigned base)
{
    for (const char *next = at; digit_value(lexer_peek(lexer, next)) < base;) {
        at = ++next;
        while (lexer_peek(lexer, next) == '_')
            next++;
    }
    return at;
}

static const char *skip_exponent(struct lexer *lexer, const char *at)
{
    at += lexer_peek(lexer, at) == '+' || lexer_peek(lexer, at) == '-';
    const char *end = skip_digits(lexer, at, 10);
    if (end == at)
        lexer_fail(lexer, at, "expected the digits of an exponent");
    return end;
}

/* Passes over a fraction and an exponent, if there are any. */
static const char *skip_real_part(struct lexer *lexer, const char *start, unsigned base)
{
    const char *at = start;

    if (lexer_peek(lexer, at) == '.')
        at = skip_digits(lexer, at + 1, base);
    if (upper_at(lexer, at) == exponent_mark(base))
        return skip_exponent(lexer, at + 1);
    if (base == 16 && at > start)
        lexer_fail(lexer, at, "expected an exponent after a hexadecimal fraction, as in 0x1.8p3");
    return at;
}

static void read_exact(struct lexer *lexer, const char *at, const char *end, unsigned base)
{
    uint64_t number = 0;

    for (; at < end; at++) {
        if (*at == '_')
            continue;
        unsigned digit = digit_value(*at);
        if (digit >= base) {
            lexer_fail(lexer, at, "expected an octal digit; drop the leading 0 for a decimal");
            return;
        }
        number = number > (UINT64_MAX - digit) / base ? UINT64_MAX : number * base + digit;
    }
    lexer->token.number =
        (muster_value){number > INT64_MAX ? MUSTER_UINT : MUSTER_INT, .uinteger = number};
}

static long read_exponent(const char *at, const char *end)
{
    bool negative = *at == '-';
    long exponent = 0;

    for (; at < end; at++)
        if (lexer_is_digit(*at))
            exponent = MIN(exponent * 10 + (*at - '0'), HUGE_EXPONENT);
    return negative ? -exponent : exponent;
}

/* Spells 1_0.25e1 as 1025e-1, since the decimal mark that strtod wants depends on the locale. */
static void spell_without_point(char *to, const char *at, const char *end, unsigned base)
{
    long exponent = 0, digit_weight = 0;

    for (; at < end && lexer_upper(*at) != exponent_mark(base); at++) {
        if (*at == '.') {
            digit_weight = base == 16 ? 4 : 1;
        } else if (*at != '_') {
            *to++ = *at;
            exponent -= digit_weight;
        }
    }
    if (at < end)
        exponent += read_exponent(at + 1, end);
    snprintf(to, EXPONENT_BYTES, "%c%ld", exponent_mark(base), exponent);
}

static void read_real(struct lexer *lexer, const char *start, const char *end, unsigned base)
{
    char *plain = memory_alloc(lexer->memory, (size_t)(end - start) + EXPONENT_BYTES);

    if (!plain) {
        lexer_no_memory(lexer);
        return;
    }
    spell_without_point(plain, start, end, base);
    errno = 0;
    double real = strtod(plain, NULL);
    if (errno == ERANGE && (real == 0 || isinf(real)))
        lexer_fail(lexer, start, "expected a number in a double's range, 5e-324 to 1.79e308");
    else
        lexer->token.number = (muster_value){MUSTER_FLOAT, .real = real};
    memory_free(lexer->memory, plain);
}

static unsigned prefix_base(const struct lexer *lexer, const char *at)
{
    if (*at != '0')
        return 10;
    return upper_at(lexer, at + 1) == 'X' ? 16 : upper_at(lexer, at + 1) == 'B' ? 2 : 10;
}

const char *lexer_number(struct lexer *lexer, const char *at)
{
    unsigned base = prefix_base(lexer, at);
    const char *digits = base == 10 ? at : at + 2;
    const char *whole_end = skip_digits(lexer, digits, base);

    lexer->token.kind = TOKEN_NUMBER;
    if (digit_value(lexer_peek(lexer, digits + (lexer_peek(lexer, digits) == '.'))) >= base ||
        (base == 2 && whole_end == digits)) {
        lexer_fail(lexer, digits, "expected a digit after %.2s", at);
        return at;
    }
    const char *end = base == 2 ? whole_end : skip_real_part(lexer, whole_end, base);
    if (lexer->status)
        return end;
    char suffix = upper_at(lexer, end);
    bool real_suffix = base != 2 && (suffix == 'F' || suffix == 'D');
    if (end > whole_end || real_suffix) {
        read_real(lexer, at, end, base);
        return end + real_suffix;
    }
    read_exact(lexer, digits, end, base == 10 && *at == '0' ? 8 : base);
    return end + (suffix == 'L');
}

static const char *skip_sign(const char *at, const char *end)
{
    return at + (at < end && (*at == '+' || *at == '-'));
}

static const char *skip_plain_digits(const char *at, const char *end)
{
    while (at < end && lexer_is_digit(*at))
        at++;
    return at;
}

/* As in -12, 010, 1.50, .5 and 2e-3. */
static bool is_decimal(const char *at, const char *end, bool *whole)
{
    const char *digits = skip_sign(at, end);

    at = skip_plain_digits(digits, end);
    *whole = at == end;
    bool point = at < end && *at == '.';
    if (point)
        at = skip_plain_digits(at + 1, end);
    if (at == digits + point)
        return false;
    if (at == end || lexer_upper(*at) != 'E')
        return at == end;
    digits = skip_sign(at + 1, end);
    return digits < end && skip_plain_digits(digits, end) == end;
}

static muster_value read_decimal(struct slice text, bool whole)
{
    char plain[MAX_SPELLING_BYTES + EXPONENT_BYTES];

    if (whole) {
        plain[slice_copy(plain, text).size] = '\0';
        errno = 0;
        int64_t integer = strtoll(plain, NULL, 10);
        if (errno == 0)
            return (muster_value){MUSTER_INT, .integer = integer};
    }
    spell_without_point(plain, text.data, text.data + text.size, 10);
    return (muster_value){MUSTER_FLOAT, .real = strtod(plain, NULL)};
}

muster_value selector_reading(const muster_value *value)
{
    if (value->type != MUSTER_STR || value->size == 0 || value->size > MAX_SPELLING_BYTES)
        return *value;
    struct slice text = value_bytes(value);
    bool whole;

    if (is_decimal(text.data, text.data + text.size, &whole))
        return read_decimal(text, whole);
    if (lexer_spells(text, "TRUE") || lexer_spells(text, "FALSE"))
        return (muster_value){MUSTER_BOOL, .boolean = lexer_spells(text, "TRUE")};
    return *value;
}
