/* Allocation that is counted, so that a node can keep to a limit, and that tests can make fail. */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stddef.h>

struct memory {
    size_t used;    /* bytes */
    size_t fail_in; /* if not 0, that many allocations from now one fails */
};

/* `memory` may be NULL, for what nobody counts. All return NULL on failure. */
void *memory_alloc(struct memory *memory, size_t size);
void *memory_zalloc(struct memory *memory, size_t size);
void *memory_realloc(struct memory *memory, void *block, size_t size);
void memory_free(struct memory *memory, void *block);

#endif
