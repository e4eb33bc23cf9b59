/* Leaving: what is queued must arrive, then the view changes, and then the others must know. */
#include "groups/lane.h"
#include "groups/member.h"

enum {
    REMIND_MS = 20,
    UNVOTED_MS = 300, /* that a leaver whom the roster cannot spare stays to answer */
};

/* A leaver may miss the decision, so its messages' fate must not depend on hearing it. */
static bool has_sent_everything(const struct group *group)
{
    const struct view *view = group->view;
    const struct stream *own = &view->streams[view->self];

    for (size_t i = 0; i < view->count; i++)
        if (!lane_is_drained(view->peers[i].contact.lane))
            return false;
    /* Without the state it can never send. */
    return (group->spool.count == 0 || group->leave_cause.status) && group->saves_owed == 0 &&
           MIN(own->stable, own->delivered) == own->held;
}

/* A slow member is no reason to drop what is meant for it. */
static bool waits_for_a_reader(const struct view *view)
{
    return view_flagged(view, MEMBER_FULL) & ~view->silent;
}

static bool cannot_be_voted_out(const struct group *group)
{
    return !propose_leavers(group, view_flagged(group->view, MEMBER_LEAVING));
}

void leave_turn(struct group *group)
{
    struct view *view = group->view;
    struct view_peer *self = &view->peers[view->self];

    if (!group->leaving)
        return;
    if (!(self->flags & MEMBER_LEAVING) && has_sent_everything(group)) {
        self->flags |= MEMBER_LEAVING;
        view->status_due_ms = group->now_ms;
    }
    bool announced = self->flags & MEMBER_LEAVING;
    if (group->leave_ms == NEVER || (!announced && waits_for_a_reader(view)))
        group->leave_ms = group->now_ms + GROUP_LEAVE_MS;
    if (announced && cannot_be_voted_out(group))
        group->leave_ms = MIN(group->leave_ms, group->now_ms + UNVOTED_MS);
    if (view->blocked_ms != NEVER || group_is_due(group, group->leave_ms))
        group_end(group);
}

/* It may have left in its turn, and then will never answer. Each reminder is a probe. */
static bool has_gone(struct group *group, size_t member)
{
    int64_t hint_ms = group->view->peers[member].contact.hint_ms;
    return hint_ms != NEVER && group_is_due(group, hint_ms + GROUP_PROBE_MS);
}

/* If A decides its own removal and goes before B hears of it, B is left with no majority. */
void leave_linger(struct group *group)
{
    struct view *view = group->view;
    bool remind = group_is_due(group, view->status_due_ms), waiting = false;

    for (size_t i = 0; i < view->count; i++) {
        const struct seat *seat = &view->roll->seats[i];
        if (roll_find(view->next, seat->id) == view->next->head.count ||
            crew_has(view->installed, i) || has_gone(group, i))
            continue;
        waiting = true;
        if (remind)
            admit_send_roll(group, &seat->place, seat->id);
    }
    if (remind)
        group_wake_by(group, view->status_due_ms = group->now_ms + REMIND_MS);
    if (!waiting || group_is_due(group, group->leave_ms))
        group_end(group);
}
