#include "base/utf8.h"

/* The length of the character at `s`, or 0 if it is cut short, overlong or not a scalar value. */
static size_t character_size(const unsigned char *s, size_t left)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};

    if (s[0] < 0x80)
        return 1;
    size_t size = s[0] >= 0xf0 ? 4 : s[0] >= 0xe0 ? 3 : 2;
    if (s[0] < 0xc0 || s[0] > 0xf4 || size > left)
        return 0;
    uint32_t code = s[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((s[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (s[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[size] || code > 0x10ffff || surrogate ? 0 : size;
}

size_t utf8_valid_prefix(const char *text, size_t size)
{
    size_t at = 0;
    while (at < size) {
        size_t step = size - at >= 8 && utf8_ascii(text + at, 8)
                          ? 8
                          : character_size((const unsigned char *)text + at, size - at);
        if (step == 0)
            break;
        at += step;
    }
    return at;
}
