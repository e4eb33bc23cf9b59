/*
 * LIKE. A compiled pattern is its literal text, with each wildcard as a byte that UTF-8 never uses.
 */
#ifndef SPACE_SELECTOR_LIKE_H
#define SPACE_SELECTOR_LIKE_H

#include "base/common.h"

/*
 * Compiles a pattern in place, and updates its size. `escape` is one character, or empty. False if
 * it stands before anything but a wildcard or itself.
 */
bool like_compile(char *pattern, size_t *size, struct slice escape);

/* How much scratch memory like_matches needs for this pattern. Most need none. */
size_t like_scratch_bytes(struct slice pattern);

bool like_matches(struct slice pattern, struct slice text, uint64_t *scratch);

/* What comes before the first wildcard. */
struct slice like_prefix(struct slice pattern);

/* Whether a byte of UTF-8 is one of a character's later ones. */
static inline bool like_continues(char byte)
{
    return (byte & 0xc0) == 0x80;
}

#endif
