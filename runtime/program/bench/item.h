/* What a benchmark sends: an item's number and the time it was due, and then filling. */
#ifndef PROGRAM_BENCH_ITEM_H
#define PROGRAM_BENCH_ITEM_H

#include <endian.h>

#include "base/common.h"

struct bench_item {
    uint64_t number, due_ns;
};

enum {
    ITEM_MIN_BYTES = 2 * sizeof(uint64_t),
    ITEM_MAX_BYTES = 8 << 20,
};

/* Words are little-endian, since a group's members may be on different machines. */
static inline uint64_t word_get(const void *words, size_t index)
{
    uint64_t word;

    memcpy(&word, (const char *)words + index * sizeof word, sizeof word);
    return le64toh(word);
}

static inline void word_put(void *words, size_t index, uint64_t word)
{
    word = htole64(word);
    memcpy((char *)words + index * sizeof word, &word, sizeof word);
}

static inline void item_write(struct bench_item item, char *payload, size_t size)
{
    word_put(payload, 0, item.number);
    word_put(payload, 1, item.due_ns);
    memset(payload + ITEM_MIN_BYTES, (uint8_t)item.number, size - ITEM_MIN_BYTES);
}

/* False unless the payload is what item_write makes for that size. */
static inline bool item_read(struct bench_item *item, struct slice payload, size_t size)
{
    if (payload.size != size)
        return false;
    *item = (struct bench_item){word_get(payload.data, 0), word_get(payload.data, 1)};
    const char *filling = payload.data + ITEM_MIN_BYTES;
    size -= ITEM_MIN_BYTES;
    return size == 0 || ((uint8_t)filling[0] == (uint8_t)item->number &&
                         memcmp(filling, filling + 1, size - 1) == 0);
}

#endif
