#include "space/litter.h"

enum {
    FREED_AT_ONCE = 256 /* items */
};

/* One of the two is empty. */
struct litter {
    struct list link;
    struct sorted map;
    struct table table;
    size_t place; /* in the table */
    void (*drop)(void *item, void *all);
};

/* NULL if the container is to be freed at once: it is small, or memory is wanted now. */
static struct litter *litter_new(struct spaces *all, size_t items)
{
    struct litter *litter =
        items > FREED_AT_ONCE ? memory_zalloc(all->memory, sizeof *litter) : NULL;

    if (litter)
        list_append(&all->litter, &litter->link);
    return litter;
}

void litter_shelf(struct spaces *all, struct shelf *shelf)
{
    struct litter *litter = litter_new(all, shelf->entries.count);

    if (litter)
        litter->map = shelf->entries;
    else
        sorted_clear(&shelf->entries, NULL, NULL);
    *shelf = (struct shelf){.entries.memory = all->memory};
}

void litter_table(struct spaces *all, struct table *table, void (*drop)(void *item, void *all))
{
    struct litter *litter = litter_new(all, table->count);

    if (litter) {
        litter->table = *table;
        litter->drop = drop;
    } else {
        table_clear(table, drop, all);
    }
    *table = (struct table){.memory = all->memory};
}

bool litter_sweep(struct spaces *all)
{
    while (!list_empty(&all->litter) && all->budget > 0) {
        struct litter *litter = CONTAINER_OF(all->litter.next, struct litter, link);

        all->budget--;
        if (litter->map.root)
            sorted_shed(&litter->map);
        else if (litter->table.pages)
            all->budget -= (int64_t)table_shed(&litter->table, &litter->place, litter->drop, all);
        else
            memory_free(all->memory, CONTAINER_OF(list_shift(&all->litter), struct litter, link));
    }
    return list_empty(&all->litter);
}
