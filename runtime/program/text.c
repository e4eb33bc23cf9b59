#include "runtime/program/text.h"

#include <assert.h>
#include <openssl/asn1.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

char *text_reserve(struct text *text, size_t more)
{
    if (text->failed)
        return NULL;
    if (text->capacity - text->size > more)
        return text->data + text->size;

    size_t capacity = text->size + MAX(more, text->size) + 64;
    char *data = realloc(text->data, capacity);
    if (!data) {
        text->failed = true;
        return NULL;
    }
    text->data = data;
    text->capacity = capacity;
    return data + text->size;
}

void text_resize(struct text *text, size_t size)
{
    assert(size == 0 || size < text->capacity);
    text->size = size;
    if (text->data)
        text->data[size] = '\0';
}

void text_add(struct text *text, const char *data, size_t size)
{
    char *end = text_reserve(text, size);
    if (!end)
        return;
    slice_copy(end, (struct slice){data, size});
    text_resize(text, text->size + size);
}

void text_insert(struct text *text, size_t at, struct slice bytes)
{
    if (!text_reserve(text, bytes.size))
        return;
    memmove(text->data + at + bytes.size, text->data + at, text->size - at);
    slice_copy(text->data + at, bytes);
    text_resize(text, text->size + bytes.size);
}

void text_put(struct text *text, const char *string)
{
    text_add(text, string, strlen(string));
}

void text_format(struct text *text, const char *format, ...)
{
    va_list arguments;
    char *formatted;

    va_start(arguments, format);
    int size = vasprintf(&formatted, format, arguments);
    va_end(arguments);
    if (size < 0) {
        text->failed = true;
        return;
    }
    text_add(text, formatted, (size_t)size);
    free(formatted);
}

static int add_packed(void *text, const char *data, size_t size)
{
    text_add(text, data, size);
    return 0;
}

msgpack_packer text_packer(struct text *text)
{
    return (msgpack_packer){text, add_packed};
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

/* The size of the character that the bytes begin with, or 0 if it is broken. */
static size_t character_size(const char *at, size_t left)
{
    unsigned long code;

    if ((unsigned char)*at < 0x80)
        return 1;
    int size = UTF8_getc((const unsigned char *)at, (int)MIN(left, 4), &code);
    return size > 0 && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? (size_t)size : 0;
}

bool text_is_utf8(struct slice bytes)
{
    size_t at = 0;

    for (size_t size; at < bytes.size && (size = character_size(bytes.data + at, bytes.size - at));)
        at += size;
    return at == bytes.size;
}

static bool starts_with(struct slice bytes, const char *start)
{
    return bytes.size >= strlen(start) && memcmp(bytes.data, start, strlen(start)) == 0;
}

struct slice text_unmarked(struct slice bytes)
{
    return starts_with(bytes, "\xef\xbb\xbf") ? (struct slice){bytes.data + 3, bytes.size - 3}
                                              : bytes;
}

/* With no byte-order mark, ASCII as UTF-16 is also valid UTF-8. */
static bool is_half_nuls(struct slice bytes)
{
    size_t nuls = 0;

    if (bytes.size < 2 || !text_has_nul(bytes))
        return false;
    for (size_t i = 0; i < bytes.size; i++)
        nuls += bytes.data[i] == '\0';
    return 2 * nuls >= bytes.size;
}

const char *text_encoding_fault(struct slice bytes)
{
    if (starts_with(bytes, "\xff\xfe") || starts_with(bytes, "\xfe\xff"))
        return "UTF-16, not UTF-8; convert it with iconv -f UTF-16 -t UTF-8";
    if (is_half_nuls(bytes))
        return "half NULs, like UTF-16; convert that with iconv -f UTF-16LE (or BE) -t UTF-8";
    return text_is_utf8(bytes) ? NULL : "not valid UTF-8; iconv converts from other encodings";
}

void text_add_printable(struct text *text, struct slice bytes)
{
    for (size_t at = 0; at < bytes.size;) {
        const char *next = bytes.data + at;
        size_t left = bytes.size - at;
        size_t size = text_control_size(next, left) ? 0 : character_size(next, left);
        if (size)
            text_add(text, next, size);
        else
            text_format(text, "\\x%02x", (unsigned char)*next);
        at += MAX(size, 1);
    }
}

void text_repair(char *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        size_t good = bytes[at] ? character_size(bytes + at, size - at) : 0;
        if (!good)
            bytes[at] = '?';
        at += MAX(good, 1);
    }
}

size_t text_character_start(struct slice utf8, size_t at)
{
    if (at >= utf8.size)
        return utf8.size;
    while (at > 0 && (utf8.data[at] & 0xc0) == 0x80)
        at--;
    return at;
}

void text_abridge(struct text *text, size_t most)
{
    if (text->size <= most)
        return;
    text_resize(text, text_character_start(text_slice(text), most));
    text_put(text, "...");
}
