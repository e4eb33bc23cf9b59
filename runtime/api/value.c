#include "muster/value.h"

#include "base/check.h"
#include "runtime/api/status.h"

muster_value muster_nil(void)
{
    return (muster_value){.type = MUSTER_NIL};
}

muster_value muster_bool(bool boolean)
{
    return (muster_value){MUSTER_BOOL, .boolean = boolean};
}

muster_value muster_int(int64_t integer)
{
    return (muster_value){MUSTER_INT, .integer = integer};
}

muster_value muster_uint(uint64_t uinteger)
{
    return (muster_value){uinteger > INT64_MAX ? MUSTER_UINT : MUSTER_INT, .uinteger = uinteger};
}

muster_value muster_float(double real)
{
    return (muster_value){MUSTER_FLOAT, .real = real};
}

muster_value muster_str(const char *text)
{
    return text ? muster_strn(text, strlen(text)) : muster_nil();
}

muster_value muster_strn(const char *text, size_t size)
{
    return (muster_value){MUSTER_STR, .data = text, .size = size};
}

muster_value muster_bytes(const void *data, size_t size)
{
    return (muster_value){MUSTER_BYTES, .data = data, .size = size};
}

int muster_unpack(const void *msgpack, size_t size, muster_value *value)
{
    const char *at = msgpack;

    if (!value_scan((struct slice){at, size}))
        return api_fail(MUSTER_EINVAL, "the bytes are not one well-formed msgpack value");
    int status = value_check(&at, MUSTER_MAX_DEPTH, api_error());
    if (!status)
        value_decode(msgpack, value);
    return status;
}

static void shift(muster_value *container, muster_value *item)
{
    const char *rest = value_decode(container->data, item);

    container->size -= (size_t)(rest - container->data);
    container->data = rest;
}

bool muster_array_next(muster_value *array, muster_value *item)
{
    if (array->type != MUSTER_ARRAY || array->count == 0)
        return false;
    shift(array, item);
    array->count--;
    return true;
}

bool muster_map_next(muster_value *map, muster_value *key, muster_value *item)
{
    if (map->type != MUSTER_MAP || map->count == 0)
        return false;
    shift(map, key);
    shift(map, item);
    map->count--;
    return true;
}
