/*
 * What a selector needs of a tuple, in terms that an index can look up: a choice of ways, each a
 * few needs. A tuple that matches meets all the needs of some way. One that meets them may still
 * fail.
 */
#ifndef SPACE_SELECTOR_NEEDS_H
#define SPACE_SELECTOR_NEEDS_H

#include "base/buffer.h"
#include "space/selector.h"

enum {
    WAY_MAX_NEEDS = 32,
    NEED_MAX_PREFIX_BYTES = 256,
};

/* In the order that an index should try them. */
enum need_kind {
    NEED_EQUAL,   /* to `value`, in the sense of value_equal */
    NEED_PRESENT, /* with any value */
    NEED_PREFIX,  /* a string that starts with `prefix` */
    NEED_RANGE,   /* a number that, as a double, is from `low` to `high` */
    NEED_END,     /* closes a way, inside struct ways */
};

struct need {
    enum need_kind kind;
    const struct field *field;
    union {
        muster_value value;
        struct slice prefix;
        struct {
            double low, high;
        };
    };
};

/* Points into the selector. */
struct ways {
    struct buffer needs;
    size_t count;
};

/* False if memory ran out. The ways must be freed in either case. */
bool ways_find(struct ways *ways, const struct selector *selector, struct memory *memory);

/* Moves out the next of the `count` ways, with its best needs first. Returns how many it has. */
size_t ways_next(struct ways *ways, struct need way[WAY_MAX_NEEDS]);

void ways_free(struct ways *ways);

#endif
