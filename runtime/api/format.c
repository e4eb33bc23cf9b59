#include "runtime/api/format.h"

#include <errno.h>
#include <locale.h>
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
    if (spells(text, "%zd"))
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
    } else if (spells(text, "%f") || spells(text, "%g")) {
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

/* Leaves `value` alone unless the whole word is a number. */
static int read_number(struct slice text, muster_value *value)
{
    size_t sign = text.data[0] == '-', digits = strspn(text.data + sign, DIGITS);
    char *end = NULL;
    muster_value number;

    if (digits == 0 || strspn(text.data, DIGITS "+-.eE") != text.size)
        return MUSTER_OK;
    errno = 0;
    if (sign + digits == text.size) {
        number = sign ? muster_int(strtoll(text.data, &end, 10))
                      : muster_uint(strtoull(text.data, &end, 10));
    } else {
        locale_t plain = newlocale(LC_ALL_MASK, "C", NULL); /* the program's may want a comma */
        if (!plain)
            return api_no_memory();
        number = muster_float(strtod_l(text.data, &end, plain));
        freelocale(plain);
    }
    if (end != text.data + text.size)
        return MUSTER_OK;
    *value = number;
    return errno == ERANGE ? api_fail(MUSTER_EINVAL, "the number %.*s is out of range",
                                      (int)text.size, text.data)
                           : MUSTER_OK;
}

static int read_value(struct slice text, va_list *args, muster_value *value)
{
    if (memchr(text.data, '%', text.size))
        return convert(text, args, value);
    if (spells(text, "true") || spells(text, "false"))
        *value = muster_bool(text.data[0] == 't');
    else
        *value = spells(text, "null") ? muster_nil() : muster_strn(text.data, text.size);
    return read_number(text, value);
}

int format_next(const char **format, va_list *args, struct word *word)
{
    const char *start = *format + strspn(*format, SPACES);
    struct slice text = {start, strcspn(start, SPACES)};
    size_t name_size = strspn(start, LETTERS) ? strspn(start, LETTERS DIGITS) : 0;

    *format = start + text.size;
    *word = (struct word){.kind = text.size ? WORD_VALUE : WORD_END};
    if (name_size && start[name_size] == '=') {
        word->name = (struct slice){start, name_size};
        text = (struct slice){start + name_size + 1, text.size - name_size - 1};
    }
    if (!word->name.data && spells(text, "..."))
        word->kind = WORD_REST;
    else if (muster_blank_parse(text.data, text.size, &word->blank))
        word->kind = WORD_BLANK;
    return word->kind == WORD_VALUE ? read_value(text, args, &word->value) : MUSTER_OK;
}
