/* {2} and {.name}, which stand for a field of a tuple. */
#ifndef PROGRAM_PLACEHOLDER_H
#define PROGRAM_PLACEHOLDER_H

#include "base/common.h"
#include "muster/tuple.h"

struct placeholder {
    struct slice name; /* empty for a position */
    size_t position;   /* may be 0, which names no field */
};

/* The size of the placeholder that the text begins with, or 0. It points into the text. */
size_t placeholder_parse(struct slice text, struct placeholder *placeholder);

/* Whether the word is exactly one placeholder. */
bool placeholder_is(const char *word, struct placeholder *placeholder);

/* Whether there is one anywhere in the word. */
bool placeholder_occurs(const char *word);

/* MUSTER_ABSENT if the tuple has no such field. */
muster_value placeholder_get(struct placeholder placeholder, const muster_tuple *tuple);

#endif
