#include "runtime/api/format.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <sys/types.h>

#include "runtime/api/status.h"

#define SPACES " \t\n"
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static bool spells(struct slice text, const char *word)
{
    return slice_equal(text, slice_of(word));
}

bool muster_blank_parse(const char *word, size_t size, muster_blank *blank)
{
    static const char *const spellings[] = {
        [MUSTER_ANY] = "_",
        [MUSTER_ANY_INT] = ":int",
        [MUSTER_ANY_FLOAT] = ":float",
        [MUSTER_ANY_STR] = ":str",
        [MUSTER_ANY_BOOL] = ":bool",
        [MUSTER_ANY_BYTES] = ":bytes",
        [MUSTER_ANY_ARRAY] = ":array",
        [MUSTER_ANY_MAP] = ":map",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (spells((struct slice){word, size}, spellings[i])) {
            *blank = (muster_blank)i;
            return true;
        }
    }
    return false;
}

/* NOLINTBEGIN(bugprone-branch-clone): the types differ, if not on every machine */
static muster_value convert_integer(struct slice text, va_list *args)
{
    if (spells(text, "%d") || spells(text, "%i"))
        return muster_int(va_arg(*args, int));
    if (spells(text, "%ld") || spells(text, "%li"))
        return muster_int(va_arg(*args, long));
    if (spells(text, "%lld") || spells(text, "%lli"))
        return muster_int(va_arg(*args, long long));
    if (spells(text, "%zd") || spells(text, "%zi"))
        return muster_int(va_arg(*args, ssize_t));
    if (spells(text, "%u"))
        return muster_uint(va_arg(*args, unsigned));
    if (spells(text, "%lu"))
        return muster_uint(va_arg(*args, unsigned long));
    if (spells(text, "%llu"))
        return muster_uint(va_arg(*args, unsigned long long));
    if (spells(text, "%zu"))
        return muster_uint(va_arg(*args, size_t));
    return (muster_value){.type = MUSTER_ABSENT};
}
/* NOLINTEND(bugprone-branch-clone) */

static int convert(struct slice text, va_list *args, muster_value *value)
{
    if (spells(text, "%s")) {
        *value = muster_str(va_arg(*args, const char *));
    } else if (spells(text, "%.*s")) {
        int size = va_arg(*args, int);
        const char *start = va_arg(*args, const char *);
        *value = size < 0 || !start ? muster_str(start)
                                    : muster_strn(start, strnlen(start, (size_t)size));
    } else if (spells(text, "%f") || spells(text, "%g") || spells(text, "%lf") ||
               spells(text, "%lg")) {
        *value = muster_float(va_arg(*args, double));
    } else if (spells(text, "%p")) {
        const muster_value *given = va_arg(*args, const muster_value *);
        *value = given ? *given : muster_nil();
    } else if ((*value = convert_integer(text, args)).type == MUSTER_ABSENT) {
        return api_fail(MUSTER_EINVAL,
                        "\"%.*s\": a conversion is a whole word, and one of %%d %%u %%f %%g %%s "
                        "%%.*s %%p",
                        (int)text.size, text.data);
    }
    return MUSTER_OK;
}

/* Moves past the digits that `*at` has after a mark of this size. False if there are none. */
static bool skip_digits(const char **at, size_t mark_size)
{
    size_t count = strspn(*at + mark_size, DIGITS);

    *at += mark_size + count;
    return count > 0;
}

/* As in JSON, so that "007" and "1." are strings here as they are on the command line. */
static bool is_number(struct slice text)
{
    const char *at = text.data + (text.data[0] == '-');

    if (*at == '0')
        at++;
    else if (!skip_digits(&at, 0))
        return false;
    if (*at == '.' && !skip_digits(&at, 1))
        return false;
    if ((*at == 'e' || *at == 'E') && !skip_digits(&at, at[1] == '+' || at[1] == '-' ? 2 : 1))
        return false;
    return at == text.data + text.size;
}

static int read_number(struct slice text, muster_value *value)
{
    bool fits;

    if (strspn(text.data, "-" DIGITS) == text.size) {
        errno = 0;
        *value = text.data[0] == '-' ? muster_int(strtoll(text.data, NULL, 10))
                                     : muster_uint(strtoull(text.data, NULL, 10));
        fits = errno != ERANGE;
    } else {
        locale_t plain = newlocale(LC_ALL_MASK, "C", NULL); /* the program's may want a comma */
        if (!plain)
            return api_no_memory();
        *value = muster_float(strtod_l(text.data, NULL, plain));
        freelocale(plain);
        fits = isfinite(value->real);
    }
    return fits ? MUSTER_OK
                : api_fail(MUSTER_EINVAL, "the number %.*s is out of range", (int)text.size,
                           text.data);
}

static int read_value(struct slice text, va_list *args, muster_value *value)
{
    if (memchr(text.data, '%', text.size))
        return convert(text, args, value);
    if (is_number(text))
        return read_number(text, value);
    if (spells(text, "true") || spells(text, "false"))
        *value = muster_bool(text.data[0] == 't');
    else
        *value = spells(text, "null") ? muster_nil() : muster_strn(text.data, text.size);
    return MUSTER_OK;
}

static int read_word(struct slice text, va_list *args, struct format_word *word)
{
    size_t name_size = strspn(text.data, LETTERS) ? strspn(text.data, LETTERS DIGITS) : 0;

    *word = (struct format_word){.kind = FORMAT_VALUE};
    if (name_size && text.data[name_size] == '=') {
        word->name = (struct slice){text.data, name_size};
        text = (struct slice){text.data + name_size + 1, text.size - name_size - 1};
    }
    if (!word->name.data && spells(text, "..."))
        word->kind = FORMAT_REST;
    else if (muster_blank_parse(text.data, text.size, &word->blank))
        word->kind = FORMAT_BLANK;
    return word->kind == FORMAT_VALUE ? read_value(text, args, &word->value) : MUSTER_OK;
}

int format_read(const char *format, va_list *args, format_word_cb *add, void *made)
{
    int status = made ? MUSTER_OK : MUSTER_ENOMEM;

    while (!status && *(format += strspn(format, SPACES))) {
        struct slice text = {format, strcspn(format, SPACES)};
        struct format_word word;

        format += text.size;
        if (!(status = read_word(text, args, &word)))
            status = add(made, &word);
    }
    return status;
}
