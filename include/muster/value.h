/* A field's value: any msgpack value, seen in place. A value never owns the bytes it points to. */
#ifndef MUSTER_VALUE_H
#define MUSTER_VALUE_H

#include "muster/common.h"

typedef enum muster_type {
    MUSTER_ABSENT, /* there is no such field */
    MUSTER_NIL,
    MUSTER_BOOL,
    MUSTER_INT,
    MUSTER_UINT, /* only integers above INT64_MAX */
    MUSTER_FLOAT,
    MUSTER_STR,
    MUSTER_BYTES,
    MUSTER_ARRAY,
    MUSTER_MAP,
    MUSTER_EXT, /* a msgpack extension; type -1 is a timestamp */
} muster_type;

typedef struct muster_value {
    muster_type type;
    union {
        bool boolean;
        int64_t integer;
        uint64_t uinteger;
        double real;
        size_t count; /* an array's items, or a map's pairs */
        int8_t ext_type;
    };
    /* STR (UTF-8, no final NUL), BYTES and EXT: the bytes. ARRAY and MAP: the items' msgpack. */
    const char *data;
    size_t size;
} muster_value;

MUSTER_API muster_value muster_nil(void);
MUSTER_API muster_value muster_bool(bool boolean);
MUSTER_API muster_value muster_int(int64_t integer);
MUSTER_API muster_value muster_uint(uint64_t uinteger);
MUSTER_API muster_value muster_float(double real);
MUSTER_API muster_value muster_str(const char *text);
MUSTER_API muster_value muster_strn(const char *text, size_t size);
MUSTER_API muster_value muster_bytes(const void *data, size_t size);

/* Checks and reads one value of msgpack, which is how arrays, maps and extensions are made. */
MUSTER_API int muster_unpack(const void *msgpack, size_t size, muster_value *value);

/* Moves the first item out of an array, or the first pair out of a map. False at the end. */
MUSTER_API bool muster_array_next(muster_value *array, muster_value *item);
MUSTER_API bool muster_map_next(muster_value *map, muster_value *key, muster_value *item);

#endif
