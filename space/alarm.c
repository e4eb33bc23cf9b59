#include "space/alarm.h"

static void rewind_alarm(struct space *space)
{
    list_remove(&space->overdue);
    timer_set(&space->all->alarms, &space->alarm, timers_next(&space->wall_timers));
}

void alarm_set(struct space *space, struct timer *timer, int64_t wall_ms)
{
    const struct timer *first = space->wall_timers.first;

    timer_set(&space->wall_timers, timer, wall_ms);
    if (timer == first || timer == space->wall_timers.first)
        rewind_alarm(space);
}

struct space *alarm_first_overdue(struct spaces *all)
{
    for (struct timer *alarm; (alarm = timers_due(&all->alarms, all->now.wall_ms));) {
        timer_set(&all->alarms, alarm, NEVER);
        list_append(&all->overdue, &CONTAINER_OF(alarm, struct space, alarm)->overdue);
    }
    while (!list_empty(&all->overdue)) {
        struct space *space = CONTAINER_OF(all->overdue.next, struct space, overdue);
        if (space_is_overdue(space))
            return space;
        rewind_alarm(space); /* the clock has been set back */
    }
    return NULL;
}

int64_t alarm_next_ms(const struct spaces *all)
{
    return list_empty(&all->overdue) ? timers_next(&all->alarms) : all->now.wall_ms;
}
