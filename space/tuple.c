#include "space/tuple.h"

#include <assert.h>

#include "base/check.h"

int tuple_check(struct slice msgpack, struct error *error)
{
    muster_value array, names = {0};
    const char *at = value_enter(msgpack.data, &array);

    if (msgpack.size > MUSTER_MAX_TUPLE_BYTES)
        return error_set(error, MUSTER_EINVAL, "a tuple of %zu bytes is over the limit of %d MiB",
                         msgpack.size, MUSTER_MAX_TUPLE_BYTES >> 20);
    bool is_array = array.type == MUSTER_ARRAY && array.count > 0;
    for (size_t i = 1; is_array && i < array.count; i++) {
        int status = value_check(&at, MUSTER_MAX_DEPTH, error);
        if (status)
            return status;
    }
    if (is_array)
        value_enter(at, &names);
    if (names.type != MUSTER_MAP)
        return error_set(error, MUSTER_EINVAL, "a tuple is an array that ends with a map of names");
    return value_check_names(names, error);
}

struct tuple tuple_open(const char *msgpack)
{
    muster_value array;
    const char *fields = value_enter(msgpack, &array);
    return (struct tuple){fields, array.count - 1};
}

muster_value tuple_names(struct tuple tuple)
{
    muster_value names;
    value_enter(value_skip(tuple.fields, tuple.arity), &names);
    assert(names.type == MUSTER_MAP);
    return names;
}

static const char *find_named(struct tuple tuple, struct slice name)
{
    muster_value names = tuple_names(tuple), key;
    const char *at = names.data;

    for (size_t i = 0; i < names.count; i++, at = value_skip(at, 1)) {
        at = value_enter(at, &key);
        if (slice_equal(value_bytes(&key), name))
            return at;
    }
    return NULL;
}

muster_value tuple_get(struct tuple tuple, struct field field)
{
    muster_value value = {.type = MUSTER_ABSENT};
    const char *at = NULL;

    if (field.position == 0)
        at = find_named(tuple, field.name);
    else if (field.position <= tuple.arity)
        at = value_skip(tuple.fields, field.position - 1);
    if (at)
        value_decode(at, &value);
    return value;
}
