/*
 * A sorted map from 64-bit keys to pointers. All zeros is an empty map.
 *
 * It has no iterators: a walk seeks the key after the last one it saw, so it can pause for as long
 * as it likes while the map changes.
 */
#ifndef BASE_SORTED_H
#define BASE_SORTED_H

#include "base/common.h"
#include "base/memory.h"

struct sorted {
    struct memory *memory;
    struct sorted_node *root;
    size_t count;
};

/* The key must be new. False if memory ran out, with nothing changed. */
bool sorted_add(struct sorted *map, uint64_t key, void *item);

/* These return the item, or NULL if there is none. */
void *sorted_get(const struct sorted *map, uint64_t key);
void *sorted_remove(struct sorted *map, uint64_t key);
void *sorted_seek(const struct sorted *map, uint64_t key); /* the first at or after `key` */

/* Removes the keys from `first` to `last`, passing each item to `drop`. */
void sorted_remove_range(struct sorted *map, uint64_t first, uint64_t last,
                         void (*drop)(void *item, void *arg), void *arg);

/* Empties the map, passing each item to `drop` if that is not NULL. */
void sorted_clear(struct sorted *map, void (*drop)(void *item, void *arg), void *arg);

/* The same a leaf at a time, for as long as there is a `root`. */
void sorted_shed(struct sorted *map);

#endif
