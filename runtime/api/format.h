/* Reads the words of muster_tuplef and muster_templatef. */
#ifndef API_FORMAT_H
#define API_FORMAT_H

#include <stdarg.h>

#include "base/common.h"
#include "muster/template.h"

struct word {
    enum {
        WORD_END,
        WORD_VALUE,
        WORD_BLANK,
        WORD_REST
    } kind;
    struct slice name; /* its data is NULL if it has none */
    muster_value value;
    muster_blank blank;
};

/* Reads a word, and moves `*format` past it. */
int format_next(const char **format, va_list *args, struct word *word);

#endif
