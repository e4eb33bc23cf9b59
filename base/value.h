/*
 * Reads msgpack in place, allocating nothing.
 *
 * Tuples stay in the bytes they arrived in, so they are matched and sent on without being unpacked.
 * Untrusted bytes pass value_scan first; every other function here trusts them.
 */
#ifndef BASE_VALUE_H
#define BASE_VALUE_H

#include "base/common.h"
#include "muster/value.h"

/* Whether the bytes are exactly one whole value. Strings and nesting are left to value_check. */
bool value_scan(struct slice msgpack);

/* Decodes the value at `at`, and returns what follows it. */
const char *value_decode(const char *at, muster_value *value);

/* The same, but stops at an array's or a map's first item, and leaves its size 0. */
const char *value_enter(const char *at, muster_value *value);

/* Passes over `count` values. */
const char *value_skip(const char *at, size_t count);

static inline struct slice value_bytes(const muster_value *value)
{
    return (struct slice){value->data, value->size};
}

/* The values directly inside an array or a map, keys included; 0 for any other type. */
static inline size_t value_items(const muster_value *value)
{
    return value->type == MUSTER_ARRAY ? value->count
           : value->type == MUSTER_MAP ? value->count * 2
                                       : 0;
}

#endif
