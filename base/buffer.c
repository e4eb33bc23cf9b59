#include "base/buffer.h"

#include <assert.h>

enum {
    SMALLEST = 192,
    LARGEST_KEPT = 256 * 1024,
};

static char *allocation(const struct buffer *buffer)
{
    return buffer->consumed ? buffer->data - buffer->consumed : buffer->data;
}

static void reclaim_front(struct buffer *buffer)
{
    if (buffer->consumed == 0)
        return;
    buffer->data = memmove(allocation(buffer), buffer->data, buffer->size);
    buffer->capacity += buffer->consumed;
    buffer->consumed = 0;
}

bool buffer_grow(struct buffer *buffer, size_t more)
{
    if (buffer->failed || more > SIZE_MAX / 4) {
        buffer->failed = true;
        return false;
    }
    /* Moving alone must win as much room as it copies, or a steady queue would move every time. */
    bool worth_moving = buffer->consumed && buffer->consumed >= buffer->size;
    reclaim_front(buffer);
    if (worth_moving && buffer->capacity - buffer->size >= more)
        return true;

    size_t capacity = MAX(buffer->size + MAX(more, buffer->size), SMALLEST);
    if (capacity <= buffer->capacity)
        return true;
    char *data = memory_realloc(buffer->memory, buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    assert(size <= buffer->size);
    if (size == 0)
        return;
    buffer->data += size;
    buffer->size -= size;
    buffer->capacity -= size;
    buffer->consumed += size;
    if (buffer->size > 0)
        return;
    reclaim_front(buffer);
    if (buffer->capacity > LARGEST_KEPT && !buffer->failed)
        buffer_free(buffer);
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    assert(size <= buffer->size);
    buffer->size = size;
    buffer->failed = false;
}

void buffer_free(struct buffer *buffer)
{
    if (buffer->data)
        memory_free(buffer->memory, allocation(buffer));
    *buffer = (struct buffer){.memory = buffer->memory};
}
