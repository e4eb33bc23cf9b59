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

/* One bit of 64, which is the same for equal strings. */
static uint64_t signature(const muster_value *text)
{
    size_t last = text->size ? (uint8_t)text->data[text->size - 1] : 0;
    return UINT64_C(1) << (text->size * 3 + last) % 64;
}

static int check_container(muster_value *container, const char **at, int depth, bool named,
                           struct error *error);

static inline int check_next(muster_value *value, const char **at, int depth, struct error *error)
{
    *at = value_enter(*at, value);
    if (value->type == MUSTER_STR && !utf8_valid(value->data, value->size))
        return error_set(error, MUSTER_EINVAL, "a string is not valid UTF-8; send it as bytes");
    if (value->type != MUSTER_ARRAY && value->type != MUSTER_MAP)
        return MUSTER_OK;
    return check_container(value, at, depth, false, error);
}

/* Keys are compared only if two of them could be equal, which in a few names is rare. */
static int check_container(muster_value *container, const char **at, int depth, bool named,
                           struct error *error)
{
    uint64_t signatures = 0;
    bool alike = false;

    if (depth == 0)
        return error_set(error, MUSTER_EINVAL, "a field nests more than %d deep", MUSTER_MAX_DEPTH);
    for (size_t i = 0, items = value_items(container); i < items; i++) {
        muster_value item;
        int status = check_next(&item, at, depth - 1, error);
        if (status)
            return status;
        if (container->type != MUSTER_MAP || i % 2)
            continue;
        if (named && item.type != MUSTER_STR)
            return error_set(error, MUSTER_EINVAL, "a field's name must be a string");
        uint64_t bits = item.type == MUSTER_STR ? signature(&item) : UINT64_MAX;
        alike |= (signatures & bits) != 0;
        signatures |= bits;
    }
    container->size = (size_t)(*at - container->data);
    return alike ? check_keys(container, error) : MUSTER_OK;
}

int value_check(const char **at, int depth, struct error *error)
{
    muster_value value;
    return check_next(&value, at, depth, error);
}

int value_check_names(muster_value names, struct error *error)
{
    const char *at = names.data;
    return check_container(&names, &at, MUSTER_MAX_DEPTH + 1, true, error);
}
