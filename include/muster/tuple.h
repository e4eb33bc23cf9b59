/*
 * Tuples: a sequence of fields, counted from 1, and any number of named fields.
 *
 * Whoever makes or receives a tuple frees it. Calls copy the tuples and values that they are given.
 */
#ifndef MUSTER_TUPLE_H
#define MUSTER_TUPLE_H

#include "muster/value.h"

typedef struct muster_tuple muster_tuple;

/* A tuple with no fields yet, or NULL. */
MUSTER_API muster_tuple *muster_tuple_new(void);

/*
 * A tuple from words, as in muster_tuplef("job %d kind=%s", 17, "c"), or NULL.
 *
 * Each word is a field, and `name=word` a named one. A word is a number as JSON spells them, true,
 * false, null, a conversion, or else a string. The conversions are %d, %i and %u (also with l, ll
 * or z), %f and %g (also with l), %s, %.*s, and %p for a pointer to a muster_value. An argument is
 * one whole field and is never parsed. NULL makes a nil.
 */
MUSTER_API muster_tuple *muster_tuplef(const char *format, ...) MUSTER_FORMAT(1, 2);

MUSTER_API void muster_tuple_free(muster_tuple *tuple);

/* Appends a field: a named one if `name` is not NULL. A name used twice is refused on writing. */
MUSTER_API int muster_tuple_add(muster_tuple *tuple, const char *name, muster_value value);

/* How the tuple is to be written. Its lifetime and its delay both run from the write. */
MUSTER_API int muster_tuple_set_priority(muster_tuple *tuple, int priority);
MUSTER_API int muster_tuple_set_ttl(muster_tuple *tuple, int64_t ttl_ms);
MUSTER_API int muster_tuple_set_delay(muster_tuple *tuple, int64_t delay_ms);
/* Writing is skipped while the space has a tuple with this key, be it held, delayed or dead. */
MUSTER_API int muster_tuple_set_unique(muster_tuple *tuple, const char *key);
/* A transient tuple waits for no disk, and is lost if the node restarts. It cannot have a key. */
MUSTER_API void muster_tuple_set_transient(muster_tuple *tuple, bool transient);

/* Values point into the tuple, and last until it is changed or freed. */
MUSTER_API muster_value muster_tuple_field(const muster_tuple *tuple, size_t position);
MUSTER_API muster_value muster_tuple_named(const muster_tuple *tuple, const char *name);
MUSTER_API muster_value muster_tuple_fields(const muster_tuple *tuple); /* all, as an array */
MUSTER_API muster_value muster_tuple_names(const muster_tuple *tuple);  /* the named, as a map */

/* A field of a known type: 0 or NULL if it has another. The string ends with a NUL. */
MUSTER_API int64_t muster_tuple_int(const muster_tuple *tuple, size_t position);
MUSTER_API double muster_tuple_float(const muster_tuple *tuple, size_t position);
MUSTER_API const char *muster_tuple_str(muster_tuple *tuple, size_t position);

MUSTER_API int muster_tuple_priority(const muster_tuple *tuple);

/* Of a tuple that came from a space: its lease's token, or NULL. */
MUSTER_API const char *muster_tuple_lease(const muster_tuple *tuple);
/* The attempts made at it, this lease included. */
MUSTER_API int muster_tuple_attempts(const muster_tuple *tuple);
/* Under a lease or in a transaction: the milliseconds that it had left to live, or 0 for no end. */
MUSTER_API int64_t muster_tuple_lifetime(const muster_tuple *tuple);
/* Why it is dead or in a dead-letter queue, or NULL. */
MUSTER_API const char *muster_tuple_reason(const muster_tuple *tuple);

#endif
