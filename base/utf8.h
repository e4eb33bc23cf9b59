/* The check that keeps every string in a tuple readable from every language. */
#ifndef BASE_UTF8_H
#define BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* How many leading bytes are whole, well-formed characters. */
size_t utf8_valid_prefix(const char *text, size_t size);

/* Whether `size` bytes, up to 8, are all ASCII. */
static inline bool utf8_ascii(const char *text, size_t size)
{
    uint64_t word = 0;

    memcpy(&word, text, size);
    return !(word & UINT64_C(0x8080808080808080));
}

/* Most strings are short names, which two overlapping loads cover with no loop and no call. */
static inline bool utf8_valid(const char *text, size_t size)
{
    bool plain = size >= 8   ? size <= 16 && utf8_ascii(text, 8) && utf8_ascii(text + size - 8, 8)
                 : size >= 4 ? utf8_ascii(text, 4) && utf8_ascii(text + size - 4, 4)
                             : size == 0 || !((text[0] | text[size / 2] | text[size - 1]) & 0x80);

    return plain || utf8_valid_prefix(text, size) == size;
}

#endif
