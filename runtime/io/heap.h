/* Gives the system back the memory that a node has freed. All zeros is a new heap. */
#ifndef IO_HEAP_H
#define IO_HEAP_H

#include <pthread.h>

#include "base/common.h"

struct heap {
    size_t highest_bytes; /* that were ever in use */
    size_t peak_bytes;    /* since the latest release began */
    pthread_t first_thread;
    bool shared; /* another thread has had a turn too */

    /* Of the release that is under way. */
    struct heap_block *blocks;
    size_t count, wanted; /* of blocks */
    uint64_t began_ns;
    int64_t progress_ms;
};

/* Does a slice of the work, if use has fallen enough. Returns how long it can wait, or NEVER. */
int64_t heap_release(struct heap *heap, size_t used_bytes);

void heap_close(struct heap *heap);

#endif
