/*
 * Growable bytes, appended at the back and consumed from the front. All zeros is an empty buffer.
 *
 * A failed allocation is sticky: later appends do nothing, so a writer checks once, at the end.
 */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include "base/common.h"
#include "base/memory.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity; /* from `data` on */
    size_t consumed; /* bytes of the allocation before `data` */
    struct memory *memory;
    bool failed;
};

bool buffer_grow(struct buffer *buffer, size_t more);

/* Room for `more` bytes at the end, which the caller fills and adds to the size; or NULL. */
static inline char *buffer_reserve(struct buffer *buffer, size_t more)
{
    bool fits = !buffer->failed && buffer->data && buffer->capacity - buffer->size >= more;
    return fits || buffer_grow(buffer, more) ? buffer->data + buffer->size : NULL;
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    char *end = size ? buffer_reserve(buffer, size) : NULL;
    if (end) {
        memcpy(end, data, size);
        buffer->size += size;
    }
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data, buffer->size};
}

/* Drops bytes from the front. A large buffer that this empties gives its memory back. */
void buffer_consume(struct buffer *buffer, size_t size);

/* Cuts the buffer back to `size`, and forgets a failure. */
void buffer_truncate(struct buffer *buffer, size_t size);

/* Leaves the buffer empty and usable. */
void buffer_free(struct buffer *buffer);

#endif
