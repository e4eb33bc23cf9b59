/* Bytes that wait to be sent. They are in pieces, since one buffer would litter the heap as it
 * grew. */
#ifndef GATEWAY_SPOOL_H
#define GATEWAY_SPOOL_H

#include "base/list.h"
#include "runtime/program/text.h"

struct spool {
    struct list full;
    size_t full_bytes;
    struct text last; /* for its owner to append to */
};

void spool_init(struct spool *spool);

/* Leaves it empty and usable. */
void spool_free(struct spool *spool);

static inline size_t spool_size(const struct spool *spool)
{
    return spool->full_bytes + spool->last.size;
}

/* Starts a new `last`, if that is large and has no room for so many bytes. */
void spool_expect(struct spool *spool, size_t size);

/* Hands over the first piece, which may be empty. */
struct text spool_shift(struct spool *spool);

#endif
