/*
 * Reads the items of a scanned msgpack array, each as the type expected.
 *
 * An item that is nil or left off the end reads as zero or empty, so formats can grow at the end.
 * An item of another type reads the same way and sets `bad`, so a parser checks once, at the end.
 */
#ifndef BASE_READER_H
#define BASE_READER_H

#include "base/utf8.h"
#include "base/value.h"

struct reader {
    const char *at; /* the next item, while there is one */
    size_t left;
    bool bad;
};

/* Starts on the array at `msgpack`. */
static inline struct reader reader_open(const char *msgpack)
{
    muster_value array;
    const char *at = value_enter(msgpack, &array);

    if (array.type != MUSTER_ARRAY)
        return (struct reader){.bad = true};
    return (struct reader){.at = at, .left = array.count};
}

/* Passes over an item that is not of the type expected. */
void reader_reject(struct reader *reader);

/* Whether the next item is there and of this type. An array's items are not yet passed over. */
static inline bool reader_next(struct reader *reader, muster_value *item, muster_type type)
{
    if (reader->left == 0)
        return false;
    const char *next = value_enter(reader->at, item);
    if (item->type != type) {
        reader_reject(reader);
        return false;
    }
    reader->at = next;
    reader->left--;
    return true;
}

static inline bool read_bool(struct reader *reader)
{
    if (reader->left == 0)
        return false;
    if (((uint8_t)*reader->at & ~1U) != MARK_FALSE) {
        reader_reject(reader);
        return false;
    }
    reader->left--;
    return *reader->at++ & 1;
}

int64_t read_long_int(struct reader *reader);
uint64_t read_long_uint(struct reader *reader);

static inline int64_t read_int(struct reader *reader)
{
    if (reader->left == 0)
        return 0;
    if ((int8_t)*reader->at < (int8_t)MARK_NEGATIVE)
        return read_long_int(reader);
    reader->left--;
    return (int8_t)*reader->at++;
}

static inline uint64_t read_uint(struct reader *reader)
{
    if (reader->left == 0)
        return 0;
    if ((uint8_t)*reader->at >= MARK_MAP)
        return read_long_uint(reader);
    reader->left--;
    return (uint8_t)*reader->at++;
}

/* Invalid UTF-8 is bad. */
static inline struct slice read_str(struct reader *reader)
{
    muster_value item;

    if (!reader_next(reader, &item, MUSTER_STR))
        return slice_of("");
    if (utf8_valid(item.data, item.size))
        return value_bytes(&item);
    reader->bad = true;
    return slice_of("");
}

static inline struct slice read_bytes(struct reader *reader)
{
    muster_value item;
    return reader_next(reader, &item, MUSTER_BYTES) ? value_bytes(&item) : slice_of("");
}

/* The next item's msgpack, whatever its type. */
static inline struct slice read_raw(struct reader *reader)
{
    if (reader->left == 0)
        return slice_of("\xc0"); /* nil */
    const char *start = reader->at;
    reader->left--;
    reader->at = value_skip(start, 1);
    return (struct slice){start, (size_t)(reader->at - start)};
}

static inline struct reader read_array(struct reader *reader)
{
    muster_value item;

    if (!reader_next(reader, &item, MUSTER_ARRAY))
        return (struct reader){.bad = reader->bad};
    if (reader->left > 0)
        reader->at = value_skip(item.data, item.count);
    return (struct reader){.at = item.data, .left = item.count};
}

#endif
