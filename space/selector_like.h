/*
 * LIKE. A compiled pattern is its literal text, with each wildcard as a byte that UTF-8 never uses.
 */
#ifndef SPACE_SELECTOR_LIKE_H
#define SPACE_SELECTOR_LIKE_H

#include "base/common.h"

/* A match can cost a pass over the string for each 64 bytes of like_stretch_bytes. */
#define LIKE_MAX_STRETCH_BYTES 1024

/*
 * Compiles a pattern in place, and updates its size. `escape` is one character, or empty. False if
 * it stands before anything but a wildcard or itself.
 */
bool like_compile(char *pattern, size_t *size, struct slice escape);

/* The size of the longest stretch between two % that holds a _. Most patterns have none. */
size_t like_stretch_bytes(struct slice pattern);

/* How much scratch memory like_matches needs for such a stretch. */
size_t like_scratch_bytes(size_t stretch_bytes);

bool like_matches(struct slice pattern, struct slice text, uint64_t *scratch);

/* What comes before the first wildcard. */
struct slice like_prefix(struct slice pattern);

/* Whether a byte of UTF-8 is one of a character's later ones. */
static inline bool like_continues(char byte)
{
    return (byte & 0xc0) == 0x80;
}

#endif
