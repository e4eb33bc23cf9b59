#include "space/chores.h"

#include "space/litter.h"

enum {
    EMPTIED_AT_ONCE = 256 /* entries */
};

static void expire_oldest(struct space *space)
{
    space_remove(sorted_seek(&space->entries, 0), MUSTER_EVENT_EXPIRE);
}

void space_empty(struct space *space)
{
    if (space->entries.count > EMPTIED_AT_ONCE)
        list_append(&space->all->emptying, &space_retain(space)->emptying);
    else
        while (space->entries.count > 0)
            expire_oldest(space);
}

static void go_on_emptying(struct spaces *all)
{
    while (!list_empty(&all->emptying)) {
        struct space *space = CONTAINER_OF(all->emptying.next, struct space, emptying);

        while (space->entries.count > 0 && spaces_spend(all, 0))
            expire_oldest(space);
        if (space->entries.count > 0)
            return;
        list_remove(&space->emptying);
        space_release(space);
    }
}

void spaces_do_chores(struct spaces *all)
{
    litter_sweep(all);
    go_on_emptying(all);
    for (struct list *link; (link = list_shift(&all->lagging));)
        list_append(&all->stirred, link);
}
