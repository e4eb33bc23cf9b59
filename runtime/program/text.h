/*
 * Growable bytes with a NUL after them. All zeros is empty.
 *
 * A failed allocation is sticky: later appends do nothing, so a writer checks once, at the end.
 */
#ifndef PROGRAM_TEXT_H
#define PROGRAM_TEXT_H

#include <msgpack.h>

#include "base/common.h"
#include "muster/common.h"

struct text {
    char *data;
    size_t size, capacity;
    bool failed;
};

/* Room for `more` bytes at the end, or NULL. The caller fills some, then calls text_resize. */
char *text_reserve(struct text *text, size_t more);
void text_resize(struct text *text, size_t size);

void text_add(struct text *text, const char *data, size_t size);
void text_insert(struct text *text, size_t at, struct slice bytes);
void text_put(struct text *text, const char *string);
void text_format(struct text *text, const char *format, ...) MUSTER_FORMAT(2, 3);

/* Appends with control characters and broken UTF-8 spelled out, for a terminal only to show. */
void text_add_printable(struct text *text, struct slice bytes);

/* A packer that appends msgpack. */
msgpack_packer text_packer(struct text *text);

/* Leaves the text empty and usable. */
void text_free(struct text *text);

static inline struct slice text_slice(const struct text *text)
{
    return (struct slice){text->data ? text->data : "", text->size};
}

bool text_is_utf8(struct slice bytes);

/* Passes over the byte-order mark that some editors put before UTF-8. */
struct slice text_unmarked(struct slice bytes);

/* Why bytes from a user's file are not UTF-8 text, and what to do about it; or NULL if they are. */
const char *text_encoding_fault(struct slice bytes);

/* The size of the control character (C0, DEL or C1) that the bytes begin with, or 0. */
static inline size_t text_control_size(const char *at, size_t left)
{
    const unsigned char *bytes = (const unsigned char *)at;
    if (bytes[0] < 0x20 || bytes[0] == 0x7f)
        return 1;
    return bytes[0] == 0xc2 && left > 1 && (bytes[1] & 0xe0) == 0x80 ? 2 : 0;
}

static inline bool text_has_nul(struct slice bytes)
{
    return bytes.size > 0 && memchr(bytes.data, '\0', bytes.size);
}

/* Makes a UTF-8 C string of the bytes, with '?' for each one that is in the way. */
void text_repair(char *bytes, size_t size);

/* Where the character that has this byte starts, or the size if there is no such byte. */
size_t text_character_start(struct slice utf8, size_t at);

/* Makes UTF-8 fit a message: cuts it after about `most` bytes, and marks the cut. */
void text_abridge(struct text *text, size_t most);

#endif
