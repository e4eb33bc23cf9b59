#include "runtime/program/gateway/spool.h"

#include <stdlib.h>

enum {
    LARGE_BYTES = 256 << 10,
    SPARE_BYTES = 16, /* for a WebSocket's header */
};

struct spool_piece {
    struct list link;
    struct text text;
};

void spool_init(struct spool *spool)
{
    *spool = (struct spool){0};
    list_init(&spool->full);
}

void spool_free(struct spool *spool)
{
    while (!list_empty(&spool->full)) {
        struct text piece = spool_shift(spool);
        text_free(&piece);
    }
    text_free(&spool->last);
}

static struct text take_last(struct spool *spool)
{
    struct text last = spool->last;

    spool->last = (struct text){0};
    return last;
}

void spool_expect(struct spool *spool, size_t size)
{
    const struct text *last = &spool->last;

    if (last->size < LARGE_BYTES || last->capacity - last->size > size + SPARE_BYTES ||
        last->failed)
        return;
    struct spool_piece *piece = malloc(sizeof *piece);
    if (!piece)
        return;
    spool->full_bytes += last->size;
    piece->text = take_last(spool);
    list_append(&spool->full, &piece->link);
}

struct text spool_shift(struct spool *spool)
{
    struct list *link = list_shift(&spool->full);

    if (!link)
        return take_last(spool);
    struct spool_piece *piece = CONTAINER_OF(link, struct spool_piece, link);
    struct text text = piece->text;

    spool->full_bytes -= text.size;
    free(piece);
    return text;
}
