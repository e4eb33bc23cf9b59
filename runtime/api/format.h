/* Reads the words of muster_tuplef and muster_templatef. */
#ifndef API_FORMAT_H
#define API_FORMAT_H

#include <stdarg.h>

#include "base/common.h"
#include "muster/template.h"

struct format_word {
    enum {
        FORMAT_VALUE,
        FORMAT_BLANK,
        FORMAT_REST
    } kind;
    struct slice name; /* its data is NULL if it has none */
    muster_value value;
    muster_blank blank;
};

typedef int format_word_cb(void *made, const struct format_word *word);

/* Adds each word to what is being made, which is NULL if memory ran out, until one fails. */
int format_read(const char *format, va_list *args, format_word_cb *add, void *made);

#endif
