/*
 * Reads msgpack in place, allocating nothing.
 *
 * Tuples stay in the bytes they arrived in, so they are matched and sent on without being unpacked.
 * Untrusted bytes pass value_scan first; every other function here trusts them.
 *
 * This is most of what a request costs, so the one-byte forms are read inline.
 */
#ifndef BASE_VALUE_H
#define BASE_VALUE_H

#include <endian.h>

#include "base/common.h"
#include "muster/value.h"

/* Where each range of first bytes starts. */
enum value_mark {
    MARK_MAP = 0x80,
    MARK_ARRAY = 0x90,
    MARK_STR = 0xa0,
    MARK_LONG = 0xc0, /* forms whose number follows the first byte */
    MARK_FALSE = 0xc2,
    MARK_UINT8 = 0xcc, /* and then those of 2, 4 and 8 bytes */
    MARK_UINT32 = 0xce,
    MARK_NEGATIVE = 0xe0,
};

/* A big-endian number of 0, 1, 2, 4 or 8 bytes. */
static inline uint64_t value_load(const char *at, size_t width)
{
    uint16_t two;
    uint32_t four;
    uint64_t eight;

    if (width <= 1)
        return width ? (uint8_t)*at : 0;
    if (width == 2) {
        memcpy(&two, at, sizeof two);
        return be16toh(two);
    }
    if (width == 4) {
        memcpy(&four, at, sizeof four);
        return be32toh(four);
    }
    memcpy(&eight, at, sizeof eight);
    return be64toh(eight);
}

/* Whether the bytes are exactly one whole value. Strings and nesting are left to value_check. */
bool value_scan(struct slice msgpack);

/* Passes over `count` values. */
const char *value_skip(const char *at, size_t count);

const char *value_enter_long(const char *at, muster_value *value);

/*
 * Decodes the value at `at`, and returns what follows it. But it stops at an array's or a map's
 * first item, and leaves its size 0.
 */
static inline const char *value_enter(const char *at, muster_value *value)
{
    uint8_t first = (uint8_t)*at;

    if (first < MARK_MAP) {
        *value = (muster_value){MUSTER_INT, .integer = first};
    } else if (first < MARK_STR) {
        muster_type type = first < MARK_ARRAY ? MUSTER_MAP : MUSTER_ARRAY;
        *value = (muster_value){type, .count = first & 0xfU, .data = at + 1};
    } else if (first < MARK_LONG) {
        *value = (muster_value){MUSTER_STR, .data = at + 1, .size = first & 0x1fU};
        return at + 1 + (first & 0x1f);
    } else {
        return value_enter_long(at, value);
    }
    return at + 1;
}

/* The values directly inside an array or a map, keys included; 0 for any other type. */
static inline size_t value_items(const muster_value *value)
{
    return value->type == MUSTER_ARRAY ? value->count
           : value->type == MUSTER_MAP ? value->count * 2
                                       : 0;
}

/* Decodes the whole value at `at`, and returns what follows it. */
static inline const char *value_decode(const char *at, muster_value *value)
{
    at = value_enter(at, value);
    if (value_items(value) == 0)
        return at;
    at = value_skip(at, value_items(value));
    value->size = (size_t)(at - value->data);
    return at;
}

static inline struct slice value_bytes(const muster_value *value)
{
    return (struct slice){value->data, value->size};
}

#endif
