/* The check that keeps every string in a tuple readable from every language. */
#ifndef BASE_UTF8_H
#define BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>

/* How many leading bytes are whole, well-formed characters. */
size_t utf8_valid_prefix(const char *text, size_t size);

static inline bool utf8_valid(const char *text, size_t size)
{
    size_t plain = 0; /* most strings are short names, and not worth a call */

    while (size <= 16 && plain < size && !(text[plain] & 0x80))
        plain++;
    return plain == size || utf8_valid_prefix(text, size) == size;
}

#endif
