#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

void error_format(struct error *error, int status, const char *format, ...)
{
    char text[sizeof error->text]; /* an argument may be the old text */
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    /* The text travels as a msgpack string, and may quote anything or be cut anywhere. */
    size_t size = strlen(text);
    for (size_t at = 0; (at += utf8_valid_prefix(text + at, size - at)) < size;)
        text[at] = '?';
    memcpy(error->text, text, size + 1);
    error->status = status;
}
