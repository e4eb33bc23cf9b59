#include "runtime/log/tail.h"

#include <endian.h>

#include "runtime/log/ledger.h"

/* Holds whole records. */
struct chunk {
    struct list link;
    struct tail_point start;
    size_t size, capacity;
    char bytes[];
};

static struct chunk *chunk_at(struct list *link)
{
    return CONTAINER_OF(link, struct chunk, link);
}

void tail_init(struct tail *tail, size_t chunk_bytes)
{
    *tail = (struct tail){.chunk_bytes = chunk_bytes};
    list_init(&tail->chunks);
}

void tail_trim(struct tail *tail, uint64_t offset)
{
    LIST_EACH (link, &tail->chunks) {
        struct chunk *chunk = chunk_at(link);
        if (chunk->start.offset + chunk->size > offset)
            break;
        tail->first_offset += chunk->size;
        memory_free(NULL, chunk_at(list_shift(&tail->chunks)));
    }
}

void tail_restart(struct tail *tail, uint64_t epoch, uint64_t position)
{
    tail_trim(tail, UINT64_MAX);
    tail->end.epoch = epoch;
    tail->end.position = position;
}

static struct chunk *chunk_with_room(struct tail *tail, size_t size)
{
    struct chunk *chunk = chunk_at(tail->chunks.prev);
    size_t capacity = MAX(size, tail->chunk_bytes);

    if (!list_empty(&tail->chunks) && chunk->capacity - chunk->size >= size)
        return chunk;
    if ((chunk = memory_alloc(NULL, sizeof *chunk + capacity))) {
        *chunk = (struct chunk){.start = tail->end, .capacity = capacity};
        list_append(&tail->chunks, &chunk->link);
    }
    return chunk;
}

bool tail_add(struct tail *tail, struct slice record, uint64_t epoch)
{
    uint32_t length = htole32((uint32_t)record.size);
    size_t size = sizeof length + record.size;
    struct chunk *chunk = chunk_with_room(tail, size);

    if (!chunk)
        return false;
    memcpy(chunk->bytes + chunk->size, &length, sizeof length);
    slice_copy(chunk->bytes + chunk->size + sizeof length, record);
    chunk->size += size;
    tail->end = (struct tail_point){epoch, tail->end.position + 1, tail->end.offset + size};
    return true;
}

static struct tail_point walk_to(const struct chunk *chunk, uint64_t position)
{
    struct tail_point point = chunk->start;
    struct charter charter;
    struct slice record;

    for (; point.position < position; point.position++) {
        size_t at = point.offset - chunk->start.offset;
        point.offset += records_peek((struct slice){chunk->bytes + at, chunk->size - at}, &record);
        if (ledger_read_charter(record, &charter))
            point.epoch = charter.epoch;
    }
    return point;
}

/* One leader makes all of an epoch's records, so logs that share one share all before it too. */
bool tail_find(const struct tail *tail, uint64_t epoch, uint64_t position, uint64_t *offset)
{
    struct tail_point point = tail->end;

    for (struct list *link = tail->chunks.prev; link != &tail->chunks && position < point.position;
         link = link->prev)
        if (chunk_at(link)->start.position <= position)
            point = walk_to(chunk_at(link), position);
    *offset = point.offset;
    return point.position == position && point.epoch == epoch;
}

struct slice tail_read(const struct tail *tail, uint64_t offset)
{
    for (struct list *link = tail->chunks.prev; link != &tail->chunks; link = link->prev) {
        const struct chunk *chunk = chunk_at(link);
        if (chunk->start.offset <= offset) {
            size_t at = offset - chunk->start.offset;
            return (struct slice){chunk->bytes + at, chunk->size - at};
        }
    }
    return slice_of("");
}
