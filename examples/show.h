/* What others send must not steer our terminal, so control characters, in UTF-8, become '?'. */
#ifndef EXAMPLES_SHOW_H
#define EXAMPLES_SHOW_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static inline void show(const char *before, const void *data, size_t size)
{
    const unsigned char *text = data;

    fputs(before, stdout);
    for (size_t i = 0; i < size; i++) {
        bool high_control = text[i] == 0xc2 && i + 1 < size && text[i + 1] < 0xa0;
        putchar(high_control || text[i] < ' ' || text[i] == 0x7f ? '?' : text[i]);
        i += high_control;
    }
}

static inline void show_text(const char *before, const char *text)
{
    show(before, text, strlen(text));
}

#endif
