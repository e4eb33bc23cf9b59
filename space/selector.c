/* A selector's life. Its parts are cut from a few chunks of memory, and freed all at once. */
#include "space/selector.h"

#include <stdalign.h>

#include "space/selector_tree.h"

enum {
    FIRST_CHUNK_BYTES = 384, /* enough for one or two comparisons */
    LARGEST_CHUNK_BYTES = 64 * 1024,
};

struct selector_chunk {
    struct selector_chunk *older;
    size_t size, used;
    alignas(uint64_t) char bytes[];
};

void *selector_alloc(struct selector *selector, size_t size)
{
    struct selector_chunk *chunk = selector->chunks;

    size += -size % alignof(uint64_t);
    if (!chunk || chunk->size - chunk->used < size) {
        size_t usual = chunk ? MIN(chunk->size * 2, LARGEST_CHUNK_BYTES) : FIRST_CHUNK_BYTES;
        chunk = memory_alloc(selector->memory, sizeof *chunk + MAX(size, usual));
        if (!chunk)
            return NULL;
        *chunk = (struct selector_chunk){.older = selector->chunks, .size = MAX(size, usual)};
        selector->chunks = chunk;
    }
    chunk->used += size;
    return chunk->bytes + chunk->used - size;
}

int selector_compile(struct selector **selector, struct memory *memory, struct slice text,
                     struct error *error)
{
    *selector = NULL;
    if (text.size == 0)
        return MUSTER_OK;
    if (text.size > MUSTER_MAX_SELECTOR_BYTES)
        return error_set(error, MUSTER_EINVAL,
                         "a selector of %zu bytes is over the limit of %d MiB", text.size,
                         MUSTER_MAX_SELECTOR_BYTES >> 20);

    struct selector *made = memory_alloc(memory, sizeof *made);
    if (!made)
        return error_no_memory(error);
    *made = (struct selector){.memory = memory};
    int status = selector_parse(made, text, error);
    if (status == MUSTER_OK && made->root)
        *selector = made;
    else
        selector_free(made);
    return status;
}

void selector_prefetch(const struct selector *selector)
{
    if (selector)
        prefetch(selector->chunks, FIRST_CHUNK_BYTES);
}

void selector_free(struct selector *selector)
{
    if (!selector)
        return;
    for (struct selector_chunk *chunk = selector->chunks, *older; chunk; chunk = older) {
        older = chunk->older;
        memory_free(selector->memory, chunk);
    }
    memory_free(selector->memory, selector);
}
