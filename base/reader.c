#include "base/reader.h"

#include "base/utf8.h"

struct reader reader_open(const char *msgpack)
{
    muster_value array;
    const char *at = value_enter(msgpack, &array);

    if (array.type != MUSTER_ARRAY)
        return (struct reader){.bad = true};
    return (struct reader){.at = at, .left = array.count};
}

/* Whether the next item is there and of either type. */
static inline bool next(struct reader *reader, muster_value *item, muster_type a, muster_type b)
{
    if (reader->left == 0)
        return false;
    reader->left--;
    reader->at = value_decode(reader->at, item);
    if (item->type == a || item->type == b)
        return true;
    reader->bad |= item->type != MUSTER_NIL;
    return false;
}

bool read_bool(struct reader *reader)
{
    muster_value item;
    return next(reader, &item, MUSTER_BOOL, MUSTER_BOOL) && item.boolean;
}

int64_t read_int(struct reader *reader)
{
    muster_value item;
    return next(reader, &item, MUSTER_INT, MUSTER_INT) ? item.integer : 0;
}

uint64_t read_uint(struct reader *reader)
{
    muster_value item;
    if (!next(reader, &item, MUSTER_INT, MUSTER_UINT))
        return 0;
    if (item.type == MUSTER_UINT || item.integer >= 0)
        return item.uinteger;
    reader->bad = true;
    return 0;
}

struct slice read_str(struct reader *reader)
{
    muster_value item;
    if (!next(reader, &item, MUSTER_STR, MUSTER_STR))
        return slice_of("");
    if (utf8_valid(item.data, item.size))
        return value_bytes(&item);
    reader->bad = true;
    return slice_of("");
}

struct slice read_bytes(struct reader *reader)
{
    muster_value item;
    return next(reader, &item, MUSTER_BYTES, MUSTER_BYTES) ? value_bytes(&item) : slice_of("");
}

struct slice read_raw(struct reader *reader)
{
    if (reader->left == 0)
        return slice_of("\xc0"); /* nil */
    const char *start = reader->at;
    reader->left--;
    reader->at = value_skip(start, 1);
    return (struct slice){start, (size_t)(reader->at - start)};
}

struct reader read_array(struct reader *reader)
{
    muster_value item;
    if (!next(reader, &item, MUSTER_ARRAY, MUSTER_ARRAY))
        return (struct reader){.bad = reader->bad};
    return (struct reader){.at = item.data, .left = item.count};
}
