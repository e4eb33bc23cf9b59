/* A program's tuple, and its way to and from the wire. */
#ifndef API_TUPLE_H
#define API_TUPLE_H

#include <stdarg.h>

#include "base/error.h"
#include "base/reader.h"
#include "muster/tuple.h"
#include "runtime/api/fields.h"

enum {
    TOKEN_SIZE = sizeof "L0123456789abcdef"
};

struct muster_tuple {
    struct fields fields;
    int priority;
    int64_t ttl_ms, delay_ms;
    char *key;

    /* Of one that came from a space. */
    uint64_t place, end_id; /* where a listing goes on from */
    uint64_t token;
    char lease[TOKEN_SIZE]; /* empty unless the token is a lease's */
    int attempts;
    char *reason;

    char *strings; /* a copy of the positional fields, in which strings get their final NULs */
};

muster_tuple *tuple_from_format(const char *format, va_list *args);

/* From an item of an answer or an event. */
int tuple_from_item(muster_tuple **tuple, struct reader *item, struct error *error);

/* Appends an item of a write request. */
int tuple_pack_write(struct buffer *out, struct slice space, const muster_tuple *tuple);

void token_format(char text[TOKEN_SIZE], uint64_t token);

/* Appends the numbers that the tokens spell. */
int tokens_pack(struct buffer *out, const char *const *tokens, size_t count);

#endif
