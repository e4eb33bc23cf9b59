/* Gives the system back the memory that a node has freed. All zeros is a heap that has not grown.
 */
#ifndef IO_HEAP_H
#define IO_HEAP_H

#include "base/common.h"

struct heap {
    size_t highest_bytes; /* that were ever in use */
    size_t peak_bytes;    /* since the latest release began */
    size_t wanted_blocks;
    struct block *blocks;
};

/* Does a slice of the work, if use has fallen far enough. True if there is more to do. */
bool heap_release(struct heap *heap, size_t used_bytes);

void heap_close(struct heap *heap);

#endif
