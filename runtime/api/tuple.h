/* A program's tuple. */
#ifndef API_TUPLE_H
#define API_TUPLE_H

#include <stdarg.h>

#include "muster/tuple.h"
#include "runtime/api/fields.h"
#include "runtime/api/token.h"

struct muster_tuple {
    struct fields fields;
    int priority;
    int64_t ttl_ms, delay_ms;
    char *key;
    bool transient;

    /* Of one that came from a space. */
    bool fetched;
    uint64_t place, end_id; /* where a listing goes on from */
    uint64_t token;
    char lease[TOKEN_SIZE]; /* empty unless the token is a lease's */
    int attempts;
    char *reason;
    int64_t lifetime_ms;

    char *strings; /* a copy of the positional fields, in which strings get their final NULs */
};

muster_tuple *tuple_from_format(const char *format, va_list *args);

#endif
