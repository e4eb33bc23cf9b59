#include "base/memory.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool must_fail(struct memory *memory)
{
    return memory && memory->fail_in && --memory->fail_in == 0;
}

void *memory_alloc(struct memory *memory, size_t size)
{
    void *block = must_fail(memory) ? NULL : malloc(size);
    if (memory)
        memory->used += malloc_usable_size(block);
    return block;
}

void *memory_zalloc(struct memory *memory, size_t size)
{
    void *block = memory_alloc(memory, size);
    return block ? memset(block, 0, size) : NULL;
}

void *memory_realloc(struct memory *memory, void *block, size_t size)
{
    size_t before = malloc_usable_size(block);
    void *moved = must_fail(memory) ? NULL : realloc(block, size);
    if (memory && moved)
        memory->used += malloc_usable_size(moved) - before;
    return moved;
}

void memory_free(struct memory *memory, void *block)
{
    if (memory)
        memory->used -= malloc_usable_size(block);
    free(block);
}
