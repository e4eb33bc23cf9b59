/* Litter is what remains of a large index or view, whose memory is freed a slice at a time. */
#ifndef SPACE_LITTER_H
#define SPACE_LITTER_H

#include "space/shelf.h"
#include "space/space.h"

/* Both leave their container empty. `drop` is passed each item, and `all`. */
void litter_shelf(struct spaces *all, struct shelf *shelf);
void litter_table(struct spaces *all, struct table *table, void (*drop)(void *item, void *all));

/* Frees what the budget allows. False if some is left. */
bool litter_sweep(struct spaces *all);

#endif
