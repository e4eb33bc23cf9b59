/*
 * Work that is too large for the step that caused it, and goes on a slice each turn: emptying a
 * space, freeing litter, and extending the views that lag.
 */
#ifndef SPACE_CHORES_H
#define SPACE_CHORES_H

#include "space/space.h"

/* Removes every entry, as expired. Until it has, the space cannot be opened. */
void space_empty(struct space *space);

/* Does what the budget allows. The caller then collects the woken, with a new budget. */
void spaces_do_chores(struct spaces *all);

static inline bool spaces_have_chores(const struct spaces *all)
{
    return !list_empty(&all->emptying) || !list_empty(&all->litter) || !list_empty(&all->lagging);
}

#endif
