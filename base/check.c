#include "base/check.h"

#include "base/equal.h"
#include "base/utf8.h"

static int check_keys(const muster_value *map, struct error *error)
{
    muster_value key;
    int status = map_find_repeat(map, &key);

    if (status == MUSTER_OK)
        return MUSTER_OK;
    if (status == MUSTER_ENOMEM)
        return error_no_memory(error);
    if (key.type != MUSTER_STR)
        return error_set(error, MUSTER_EINVAL, "a map has the same key twice");
    return error_set(error, MUSTER_EINVAL, "the name \"%.*s\" is given twice",
                     (int)MIN(key.size, 64), key.data);
}

int value_check(const char **at, int depth, struct error *error)
{
    muster_value value;

    *at = value_enter(*at, &value);
    if (value.type == MUSTER_STR && !utf8_valid(value.data, value.size))
        return error_set(error, MUSTER_EINVAL, "a string is not valid UTF-8; send it as bytes");
    if (value.type != MUSTER_ARRAY && value.type != MUSTER_MAP)
        return MUSTER_OK;
    if (depth == 0)
        return error_set(error, MUSTER_EINVAL, "a field nests more than %d deep", MUSTER_MAX_DEPTH);
    for (size_t i = value_items(&value); i > 0; i--) {
        int status = value_check(at, depth - 1, error);
        if (status)
            return status;
    }
    value.size = (size_t)(*at - value.data);
    return value.type == MUSTER_MAP && value.count > 1 ? check_keys(&value, error) : MUSTER_OK;
}
