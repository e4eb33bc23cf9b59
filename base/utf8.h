/* The check that keeps every string in a tuple readable from every language. */
#ifndef BASE_UTF8_H
#define BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>

/* How many leading bytes are whole, well-formed characters. */
size_t utf8_valid_prefix(const char *text, size_t size);

static inline bool utf8_valid(const char *text, size_t size)
{
    return utf8_valid_prefix(text, size) == size;
}

#endif
