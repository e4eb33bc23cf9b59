/*
 * The allocator keeps what is freed, and malloc_trim returns it only in one long call. So the free
 * memory is allocated again, a few blocks each turn, and the system is told that their pages are
 * not needed. Once all of it has been through that, the blocks are freed.
 */
#include "runtime/io/heap.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LEAST_FALL_BYTES = 32 << 20,
    BLOCK_BYTES = 96 << 10, /* a larger one would be mapped afresh, and each keeps a page */
    BLOCKS_PER_TURN = 32,
};

struct block {
    struct block *next;
};

static void drop_pages(struct block *block)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t kept = sizeof *block + -(uintptr_t)(block + 1) % page;

    madvise((char *)block + kept, (BLOCK_BYTES - kept) / page * page, MADV_DONTNEED);
}

/* If the heap has to grow for a block, the rest of what is free is in smaller pieces. */
static void take_block(struct heap *heap)
{
    const void *end = sbrk(0);
    struct block *block = malloc(BLOCK_BYTES);

    heap->wanted_blocks = block && sbrk(0) == end ? heap->wanted_blocks - 1 : 0;
    if (!block)
        return;
    block->next = heap->blocks;
    heap->blocks = block;
    drop_pages(block);
}

static void free_block(struct heap *heap)
{
    struct block *block = heap->blocks;

    heap->blocks = block->next;
    free(block);
}

static bool is_releasing(const struct heap *heap)
{
    return heap->wanted_blocks > 0 || heap->blocks;
}

bool heap_release(struct heap *heap, size_t used_bytes)
{
    heap->highest_bytes = MAX(heap->highest_bytes, used_bytes);
    heap->peak_bytes = MAX(heap->peak_bytes, used_bytes);
    /* Another thread has a heap of its own, whose growth take_block would not see. */
    if (heap->wanted_blocks > 0 && gettid() != getpid())
        heap->wanted_blocks = 0;
    for (int i = 0; i < BLOCKS_PER_TURN && is_releasing(heap); i++)
        (heap->wanted_blocks > 0 ? take_block : free_block)(heap);
    if (!is_releasing(heap) &&
        heap->peak_bytes - used_bytes >= MAX(LEAST_FALL_BYTES, heap->peak_bytes / 4)) {
        heap->wanted_blocks = (heap->highest_bytes - used_bytes) / BLOCK_BYTES;
        heap->peak_bytes = used_bytes;
    }
    return is_releasing(heap);
}

void heap_close(struct heap *heap)
{
    while (heap->blocks)
        free_block(heap);
}
