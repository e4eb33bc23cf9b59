/*
 * The latest replicated records, kept in memory for followers to catch up from. They form one
 * stream, as in records.h, and an offset counts from its start.
 */
#ifndef LOG_TAIL_H
#define LOG_TAIL_H

#include "base/list.h"
#include "runtime/log/records.h"

/* A place between two records. */
struct tail_point {
    uint64_t epoch;    /* of the record before it */
    uint64_t position; /* how many are before it */
    uint64_t offset;
};

struct tail {
    struct list chunks;
    size_t chunk_bytes;
    uint64_t first_offset;
    struct tail_point end;
};

void tail_init(struct tail *tail, size_t chunk_bytes);

/* Forgets all, and goes on from there. */
void tail_restart(struct tail *tail, uint64_t epoch, uint64_t position);

/* False if memory ran out. */
bool tail_add(struct tail *tail, struct slice record, uint64_t epoch);

/* Forgets about as much as lies before the offset. */
void tail_trim(struct tail *tail, uint64_t offset);

/* Where a log that ends so goes on. False if it is no part of this one, or ends too early. */
bool tail_find(const struct tail *tail, uint64_t epoch, uint64_t position, uint64_t *offset);

/* Some of the bytes from an offset that is still kept. */
struct slice tail_read(const struct tail *tail, uint64_t offset);

#endif
