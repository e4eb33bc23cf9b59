/*
 * Hash indexes over a space's entries, one for each shape of template in use.
 *
 * A shape is a template without its values: the arity, the blanks and the set of bound fields. Its
 * index has a bucket for each combination of values, which holds exactly that template's matches.
 * Indexes are only caches, so one that runs out of memory is dropped and built again when wanted.
 */
#ifndef SPACE_INDEX_H
#define SPACE_INDEX_H

#include "space/pattern.h"
#include "space/shelf.h"

#define INDEXES_PER_SPACE 16

/* Entries in order of rank: none, one, or a shelf of them. Lasts until the space changes. */
struct bucket {
    struct entry *one;
    struct shelf *many;
    bool exact; /* they are the pattern's matches; otherwise they include them */
};

/* Builds the index first if need be: MUSTER_EPENDING when that has used up the budget. */
int index_lookup(struct space *space, const struct pattern *pattern, struct bucket *bucket);

/* Tells every index that an entry has changed rank. Rank 0 is outside the space. */
void indexes_move(struct space *space, struct entry *entry, uint64_t from, uint64_t to);

void indexes_clear(struct space *space);

/* The first entry at or after a rank, or NULL. */
static inline struct entry *bucket_seek(const struct bucket *bucket, uint64_t rank)
{
    if (bucket->many)
        return sorted_seek(&bucket->many->entries, rank);
    return bucket->one && entry_rank(bucket->one) >= rank ? bucket->one : NULL;
}

static inline size_t bucket_count(const struct bucket *bucket, enum entry_state state)
{
    return bucket->many ? bucket->many->counts[state] : bucket->one && bucket->one->state == state;
}

#endif
