/* A shelf keeps entries in order of rank, and knows how many are in each state. */
#ifndef SPACE_SHELF_H
#define SPACE_SHELF_H

#include "base/sorted.h"
#include "space/entry.h"

struct shelf {
    struct sorted entries;
    size_t counts[ENTRY_STATES];
};

/* Moves an entry between ranks, where 0 is off the shelf. If memory runs out it is left off. */
static inline bool shelf_move(struct shelf *shelf, struct entry *entry, uint64_t from, uint64_t to)
{
    if (from) {
        sorted_remove(&shelf->entries, from);
        shelf->counts[rank_state(from)]--;
    }
    if (to) {
        if (!sorted_add(&shelf->entries, to, entry))
            return false;
        shelf->counts[rank_state(to)]++;
    }
    return true;
}

#endif
