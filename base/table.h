/*
 * A hash table of pointers that never stalls to grow. All zeros is an empty table.
 *
 * It stores each item's hash and leaves keys to the caller, who probes for the items with a hash
 * and compares them. So one key may have several items.
 */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include "base/common.h"
#include "base/memory.h"

struct table {
    struct memory *memory;
    struct table_page **pages;
    size_t count;
    unsigned depth;
};

/* A position among the items with one hash. Any change to the table ends it. */
struct probe {
    struct table_page *page;
    uint64_t hash;
    size_t next;
};

/* The first item with this hash, then each further one, then NULL. */
void *table_first(const struct table *table, uint64_t hash, struct probe *probe);
void *table_next(struct probe *probe);

/* Starts to bring into the cache what a probe for this hash will read. */
void table_prefetch(const struct table *table, uint64_t hash);

/* Puts `item` in the place of the one that the probe last returned. */
void table_replace(const struct probe *probe, void *item);

/* False if memory ran out, with nothing changed. */
bool table_add(struct table *table, uint64_t hash, void *item);

/* The item must be there. */
void table_remove(struct table *table, uint64_t hash, const void *item);

/* Empties the table, passing each item to `drop` if that is not NULL. */
void table_clear(struct table *table, void (*drop)(void *item, void *arg), void *arg);

/*
 * The same a page at a time, for as long as there are `pages`; meanwhile the table is of no other
 * use. `*place` starts at 0. Returns how many items went.
 */
size_t table_shed(struct table *table, size_t *place, void (*drop)(void *item, void *arg),
                  void *arg);

#endif
