/*
 * The allocator keeps what is freed, and malloc_trim returns it only in one long call. So the free
 * memory is allocated again, a few blocks each turn, and the system is told that their pages are
 * not needed. Once all of it has been through that, the blocks are freed.
 *
 * Each thread allocates from an arena of its own, and an embedded space runs on its callers'
 * threads as well as on the library's. So each thread that has a turn goes through its own arena.
 * That never holds up the program's other threads for longer than one malloc does.
 */
#include "runtime/io/heap.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/io/ticker.h"

enum {
    LEAST_FALL_BYTES = 32 << 20,
    BLOCK_BYTES = 96 << 10, /* a larger one would be mapped afresh, and each keeps a page */
    BLOCKS_PER_TURN = 32,
    PATIENCE_MS = 200, /* for a turn from another thread */
};

struct heap_block {
    struct heap_block *next;
};

/* When this thread last found no free block in its arena. */
static _Thread_local uint64_t exhausted_ns;

static void drop_pages(struct heap_block *block)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t kept = sizeof *block + -(uintptr_t)(block + 1) % page;

    madvise((char *)block + kept, (BLOCK_BYTES - kept) / page * page, MADV_DONTNEED);
}

/* The pages that the process may write to, or 0 if that is unknown. */
static size_t count_data_pages(void)
{
    char figures[160] = "", *next = figures;
    int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    size_t pages = 0;

    if (fd < 0)
        return 0;
    if (read(fd, figures, sizeof figures - 1) > 0)
        for (int i = 0; i < 6; i++)
            pages = strtoul(next, &next, 10);
    close(fd);
    return pages;
}

/* Rises if this thread's arena grows. Only the main thread's has an end that is cheap to see. */
static size_t arena_extent(void)
{
    return gettid() == getpid() ? (uintptr_t)sbrk(0) : count_data_pages();
}

/* False once the arena has to grow for a block: the rest of what is free is in smaller pieces. */
static bool take_blocks(struct heap *heap)
{
    size_t extent = arena_extent();

    for (int i = 0; extent && i < BLOCKS_PER_TURN && heap->count < heap->wanted; i++) {
        struct heap_block *block = malloc(BLOCK_BYTES);
        if (!block)
            return false;
        block->next = heap->blocks;
        heap->blocks = block;
        heap->count++;
        drop_pages(block);
        if (arena_extent() > extent)
            return false;
    }
    return extent != 0;
}

static void free_block(struct heap *heap)
{
    struct heap_block *block = heap->blocks;

    heap->blocks = block->next;
    heap->count--;
    free(block);
}

static void note_use(struct heap *heap, size_t used_bytes)
{
    if (heap->highest_bytes == 0)
        heap->first_thread = pthread_self();
    heap->shared |= !pthread_equal(heap->first_thread, pthread_self());
    heap->highest_bytes = MAX(heap->highest_bytes, used_bytes);
    heap->peak_bytes = MAX(heap->peak_bytes, used_bytes);
    if (heap->peak_bytes - used_bytes < MAX(LEAST_FALL_BYTES, heap->peak_bytes / 4))
        return;
    heap->wanted = (heap->highest_bytes - used_bytes) / BLOCK_BYTES;
    heap->peak_bytes = used_bytes;
    heap->began_ns = uv_hrtime();
}

int64_t heap_release(struct heap *heap, size_t used_bytes)
{
    note_use(heap, used_bytes);
    if (heap->count < heap->wanted && exhausted_ns < heap->began_ns) {
        if (!take_blocks(heap))
            exhausted_ns = uv_hrtime();
        heap->progress_ms = steady_ms();
        return 0;
    }
    if (heap->count < heap->wanted && heap->shared) {
        int64_t left_ms = heap->progress_ms + PATIENCE_MS - steady_ms();
        if (left_ms > 0)
            return left_ms;
    }
    heap->wanted = 0;
    for (int i = 0; i < BLOCKS_PER_TURN && heap->blocks; i++)
        free_block(heap);
    return heap->blocks ? 0 : NEVER;
}

void heap_close(struct heap *heap)
{
    while (heap->blocks)
        free_block(heap);
}
