/*
 * Reads the items of a scanned msgpack array, each as the type expected.
 *
 * An item that is nil or left off the end reads as zero or empty, so formats can grow at the end.
 * An item of another type reads the same way and sets `bad`, so a parser checks once, at the end.
 */
#ifndef BASE_READER_H
#define BASE_READER_H

#include "base/value.h"

struct reader {
    const char *at;
    size_t left; /* items */
    bool bad;
};

/* Starts on the array at `msgpack`. */
struct reader reader_open(const char *msgpack);

bool read_bool(struct reader *reader);
int64_t read_int(struct reader *reader);
uint64_t read_uint(struct reader *reader);
struct slice read_str(struct reader *reader); /* invalid UTF-8 is bad */
struct slice read_bytes(struct reader *reader);
struct slice read_raw(struct reader *reader); /* the next item's msgpack, whatever its type */
struct reader read_array(struct reader *reader);

#endif
