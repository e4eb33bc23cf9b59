/* Passing from one view to the next, into the group, and out of it. */
#include "groups/lane.h"
#include "groups/member.h"

/* A program that has once been in the group waits for it for ever. */
void install_show(struct group *group)
{
    group->shown = true;
    group->search.give_up_ms = NEVER;
}

static void tell_view(struct group *group)
{
    struct roll *roll = group->view->roll;
    const struct seat *own = &roll->seats[roll->view.self];
    struct notice notice = {.told.event.kind = MUSTER_GROUP_VIEW, .roll = roll_retain(roll)};

    if (group->donor && own->state_view == roll->head.id) {
        group->donor = own->donor;
        group->state_view = own->state_view;
        group_need(group, events_withhold(&group->events, &notice));
    } else {
        if (!group->donor)
            install_show(group);
        group_need(group, events_add(&group->events, &notice));
    }
}

static void inherit_contacts(struct view *view, struct view *old)
{
    for (size_t i = 0; i < view->count; i++) {
        size_t was = roll_find(old->roll, view->roll->seats[i].id);
        /* Learning of a decision late is no sign that anyone is still there. */
        view->peers[i].present_ms = MIN(view->peers[i].present_ms, old->frozen_ms);
        if (was < old->count) {
            view->peers[i].contact = old->peers[was].contact;
            view->peers[i].present_ms = old->peers[was].present_ms;
            view->peers[i].flags = old->peers[was].flags & MEMBER_FULL;
            old->peers[was].contact.lane = NULL;
        }
    }
    for (size_t i = 0; i < old->count; i++) {
        lane_free(old->peers[i].contact.lane);
        old->peers[i].contact.lane = NULL;
    }
}

static void enter(struct group *group, struct roll *roll)
{
    struct view *view = view_new(roll, group->now_ms);

    group_need(group, view);
    if (!view)
        return;
    if (group->view)
        inherit_contacts(view, group->view);
    view_free(group->past);
    group->past = group->view;
    group->view = view;
    group->phase = GROUP_IN_VIEW;
    group->last_view = roll->head.id;
    group->spool.offset = 0;
    shouts_pack(&view->shouts, &group->shouts);
    group_need(group, !view->shouts.failed);
    for (size_t i = 0; i < view->count - 1; i++)
        group_add_contact(group, &view->others[i]);
    group->candidate_count = 0; /* each has to ask this view afresh */
    post_sign(&group->post, roll->founding, roll->head.id, group->id);
    group_wake_by(group, group->now_ms);

    if (roll->head.flags & ROLL_PROVISIONAL) {
        view_freeze(view, group->now_ms);
        return;
    }
    tell_view(group);
    state_ask(group);
}

void install_first(struct group *group, struct roll *roll)
{
    group->donor = roll->seats[roll->view.self].donor;
    enter(group, roll);
}

/* Only the coordinator announces. Those that miss a decision get it in answer to a status. */
static void announce(struct group *group, const struct roll *old, const struct roll *next)
{
    for (size_t i = 0; i < old->head.count; i++)
        if (i != old->view.self)
            admit_send_roll(group, &old->seats[i].place, old->seats[i].id);
    for (size_t i = 0; group->phase == GROUP_IN_VIEW && i < next->head.count; i++)
        if (roll_find(old, next->seats[i].id) == old->head.count)
            admit_send_roll(group, &next->seats[i].place, next->seats[i].id);
}

static void pass_on(struct group *group)
{
    struct view *view = group->view;
    struct roll *old = roll_retain(view->roll), *next = roll_retain(view->next);
    bool decided_here = view->ballot.phase == BALLOT_ACCEPTING && view->ballot.best == next;
    bool left = crew_has(next->head.leavers, view->self);

    if ((roll_has_self(next) || left) && view_has_cut(view, next)) {
        deliver_cut(group, next);
        view->streams[view->self].stable = view->streams[view->self].held;
    }
    if (roll_has_self(next)) {
        enter(group, next);
    } else {
        group->phase = GROUP_DEPARTING;
        group->leave_ms = group->now_ms + GROUP_SILENCE_MS;
        view->status_due_ms = group->now_ms;
    }
    if (decided_here && !group->end.status)
        announce(group, old, next);
    if (!roll_has_self(next) && !left) {
        roll_release(group->parting);
        group->parting = roll_retain(next);
        install_restart(group);
    }
    roll_release(old);
    roll_release(next);
}

static bool all_have_installed(const struct view *view)
{
    for (size_t i = 0; i < view->count; i++)
        if (i != view->self && view->peers[i].status == 0)
            return false;
    return true;
}

void install_turn(struct group *group)
{
    struct view *view = group->view;

    if (group->past && all_have_installed(view)) {
        view_free(group->past);
        group->past = NULL;
    }
    if (view->next && (!roll_has_self(view->next) || view_has_cut(view, view->next)))
        pass_on(group);
}

static size_t drop_views(struct group *group)
{
    size_t unknown = group->view ? multicast_unknown(group) : 0;

    view_free(group->view);
    view_free(group->past);
    group->view = group->past = NULL;
    group->donor = group->saves_owed = group->spool.offset = 0;
    events_discard(&group->events);
    return unknown;
}

/* Gives up this membership for good, and seeks the group as somebody new. */
void install_restart(struct group *group)
{
    if (group->leaving) {
        group_end(group);
        return;
    }
    struct notice notice = {.told.event.kind = MUSTER_GROUP_EXCLUDED,
                            .roll = roll_retain(group->view->roll)};

    notice.told.event.unknown = drop_views(group);
    if (group->shown)
        group_need(group, events_tell(&group->events, &notice));
    else
        roll_release(notice.roll);
    seek_begin(group);
}

void group_end(struct group *group)
{
    group->unknown_at_end = drop_views(group) + group->spool.count - group->spool.specials;
    group->phase = GROUP_ENDED;
    if (!group->end.status)
        group->end = group->leave_cause;
}

static void join(struct group *group, struct roll *roll, struct reader *items)
{
    if (group->options.role == GROUP_MEMBER && shouts_read(&group->shouts, read_raw(items)))
        install_first(group, roll);
}

static void learn(struct group *group, const struct frame *frame, struct roll *roll, bool blocked)
{
    struct view *view = group->view;
    uint64_t id = view->roll->head.id;

    if (roll->founding != view->roll->founding) {
        /* The group has been founded again, and this view will never have its majority back. */
        if (!blocked && group->phase == GROUP_IN_VIEW &&
            view->blocked_ms <= group->now_ms - STRANDED_MS)
            install_restart(group);
    } else if (roll->head.id == id + 1 && roll->head.cut_count == view->count + 1) {
        view_freeze(view, group->now_ms);
        if (!view->next)
            view->next = roll_retain(roll);
        size_t member = roll_find(view->roll, frame->sender);
        view->holders |= member < view->count ? crew_of(member) : 0;
    } else if (roll->head.id > id) {
        install_restart(group);
    } else if (roll->head.id == id && frame->view < id) {
        post_address(&group->post, frame->from, 1); /* a leaver waits to hear that we know */
        status_send(group, 0);
    }
}

void install_receive_roll(struct group *group, struct frame *frame)
{
    struct roll *roll =
        roll_parse(group->options.memory, read_raw(&frame->items), frame->founding, group->id);
    bool blocked = read_bool(&frame->items);
    uint64_t shout_count = read_uint(&frame->items);

    if (!roll)
        return;
    if (group->view)
        learn(group, frame, roll, blocked);
    else if (roll_has_self(roll))
        join(group, roll, &frame->items);
    else
        seek_sighted(group, roll, blocked, shout_count);
    roll_release(roll);
}
