/*
 * A tuple as it is sent and stored: one msgpack array of its fields, with a map of its named fields
 * as a last item, even when there are none. ["job", 17, {"kind": "c"}] has two fields.
 */
#ifndef SPACE_TUPLE_H
#define SPACE_TUPLE_H

#include "base/error.h"
#include "base/value.h"

/* A view of a checked tuple. */
struct tuple {
    const char *fields; /* the first one's msgpack */
    size_t arity;
};

/* Names a field: by its position, counted from 1, or if that is 0 by its name. */
struct field {
    size_t position;
    struct slice name;
};

/* Checks scanned msgpack against the form above and the limits. */
int tuple_check(struct slice msgpack, struct error *error);

struct tuple tuple_open(const char *msgpack);

/* The map of named fields. As with value_enter, its size is not filled in. */
muster_value tuple_names(struct tuple tuple);

/* MUSTER_ABSENT if there is no such field. Takes time in proportion to the fields before it. */
muster_value tuple_get(struct tuple tuple, struct field field);

static inline bool field_equal(struct field a, struct field b)
{
    return a.position == b.position && slice_equal(a.name, b.name);
}

#endif
