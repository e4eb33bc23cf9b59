/*
 * When delays and lifetimes end. Each space has its own timers, and one alarm for the first of
 * them. Spaces that are overdue take turns, so a great many timers in one do not hold up another's.
 */
#ifndef SPACE_ALARM_H
#define SPACE_ALARM_H

#include "space/space.h"

/* Starts an entry's timer by the wall clock, or with NEVER stops it. */
void alarm_set(struct space *space, struct timer *timer, int64_t wall_ms);

/* The overdue space whose turn it is, or NULL. Its turn ends when its first timer is stopped. */
struct space *alarm_first_overdue(struct spaces *all);

/* By the wall clock; or NEVER. */
int64_t alarm_next_ms(const struct spaces *all);

/* Whether a delay or a lifetime there was over at that time, but has yet to be ended. */
static inline bool space_was_overdue(const struct space *space, int64_t wall_ms)
{
    return timers_due(&space->wall_timers, wall_ms) != NULL;
}

static inline bool space_is_overdue(const struct space *space)
{
    return space_was_overdue(space, space->all->now.wall_ms);
}

#endif
