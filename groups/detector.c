/*
 * Who should be in the next view.
 *
 * Members tell each other whom they accuse, and an accusation means that those two cannot both
 * stay. Everyone drops the member in the most such quarrels until none is left. So if A has gone
 * deaf and accuses B and C, who accuse nobody, it is A that goes.
 */
#include "groups/member.h"

enum {
    RIPE_MS = 300,  /* an accusation that nobody shares must stand for this long */
    GRACE_MS = 600, /* once a partition starts to heal, the rest of it gets this long */
};

bool group_is_quorum(const struct group *group, crew set)
{
    size_t size = crew_size(set), count = group->view->count;

    if (group->options.roster_count)
        return 2 * size > group->options.roster_count;
    return 2 * size > count || (2 * size == count && crew_has(set, 0));
}

void detector_heard(struct group *group, size_t member)
{
    struct contact *contact = &group->view->peers[member].contact;

    contact->heard_ms = group->now_ms;
    contact->hint_ms = NEVER;
}

void detector_hint(struct group *group, const struct place *place)
{
    struct view *view = group->view;

    for (size_t i = 0; i < view->count; i++) {
        struct contact *contact = &view->peers[i].contact;
        if (i != view->self && contact->hint_ms == NEVER &&
            place_equal(place, &view->roll->seats[i].place))
            contact->hint_ms = group->now_ms;
    }
}

/* Time for which we were not listening is not the others' silence. */
void detector_overslept(struct group *group, int64_t by_ms)
{
    struct view *view = group->view;

    view->began_ms += by_ms;
    view->ballot.began_ms += by_ms;
    for (struct view_peer *peer = view->peers; peer < view->peers + view->count; peer++) {
        peer->contact.heard_ms = MIN(peer->contact.heard_ms + by_ms, group->now_ms);
        peer->moved_ms = MIN(peer->moved_ms + by_ms, group->now_ms);
        peer->accuses_ms = group->now_ms;
        if (peer->contact.hint_ms != NEVER)
            peer->contact.hint_ms = MIN(peer->contact.hint_ms + by_ms, group->now_ms);
    }
}

static crew find_silent(struct group *group)
{
    const struct view *view = group->view;
    crew silent = 0;

    for (size_t i = 0; i < view->count; i++) {
        const struct contact *contact = &view->peers[i].contact;
        int64_t hinted_ms = contact->hint_ms == NEVER ? NEVER : contact->hint_ms + GROUP_PROBE_MS;
        if (i != view->self &&
            group_is_due(group, MIN(contact->heard_ms + GROUP_SILENCE_MS, hinted_ms)))
            silent |= crew_of(i);
    }
    return silent;
}

static bool lags(const struct view *view, const struct view_peer *peer)
{
    return peer->status == 0 || peer->has[view->self] < view->streams[view->self].held ||
           (view->self == 0 && peer->has[view->count] < view_records(view)->held);
}

/* Members that we hear, but that our packets do not reach. */
static crew find_stuck(struct group *group)
{
    struct view *view = group->view;
    crew stuck = 0;

    for (size_t i = 0; i < view->count; i++) {
        struct view_peer *peer = &view->peers[i];
        if (i == view->self || !lags(view, peer) || crew_has(view->silent, i))
            peer->moved_ms = group->now_ms;
        else if (group_is_due(group, peer->moved_ms + GROUP_STUCK_MS))
            stuck |= crew_of(i);
    }
    return stuck;
}

/* Fills in whom each member accuses in earnest. A silent member's accusations are out of date. */
static void weigh(struct group *group, crew *accuses)
{
    const struct view *view = group->view;
    crew once = 0, twice = 0;

    for (size_t i = 0; i < view->count; i++) {
        accuses[i] = crew_has(view->silent, i) ? 0 : view->peers[i].accuses;
        twice |= once & accuses[i];
        once |= accuses[i];
    }
    for (size_t i = 0; i < view->count; i++)
        if (accuses[i] & ~twice && !group_is_due(group, view->peers[i].accuses_ms + RIPE_MS))
            accuses[i] &= twice;
}

static size_t count_accusers(const struct view *view, const crew *accuses, crew among,
                             size_t member, crew *quarrels)
{
    crew accusers = 0;

    for (size_t i = 0; i < view->count; i++)
        if (crew_has(among, i) && crew_has(accuses[i], member))
            accusers |= crew_of(i);
    *quarrels = accusers | (accuses[member] & among);
    return crew_size(accusers);
}

/* Between equals the accused goes, if `believe` is set, and otherwise the younger. */
static crew settle_quarrels(const struct view *view, const crew *accuses, bool believe)
{
    for (crew keep = view_everyone(view);;) {
        size_t worst = 0, worst_score = 0;
        for (size_t i = 0; i < view->count; i++) {
            crew quarrels;
            size_t accusers = count_accusers(view, accuses, keep, i, &quarrels);
            size_t score = crew_size(quarrels) * MOST_STREAMS + (believe ? accusers : 0);
            if (crew_has(keep, i) && score > 0 && score >= worst_score) {
                worst = i;
                worst_score = score;
            }
        }
        if (worst_score == 0)
            return keep;
        keep &= ~crew_of(worst);
    }
}

static crew choose_keep(struct group *group)
{
    const struct view *view = group->view;
    crew accuses[MUSTER_MAX_MEMBERS], any = 0;

    weigh(group, accuses);
    for (size_t i = 0; i < view->count; i++)
        any |= accuses[i];
    if (!any)
        return view_everyone(view);
    crew keep = settle_quarrels(view, accuses, true);
    return group_is_quorum(group, keep) ? keep : settle_quarrels(view, accuses, false);
}

static void block(struct group *group)
{
    struct view *view = group->view;

    view->blocked_ms = group->now_ms;
    view_freeze(view, group->now_ms);
    if (view->told_blocked || view->roll->head.flags & ROLL_PROVISIONAL)
        return;
    struct notice notice = {
        .told.event = {.kind = MUSTER_GROUP_BLOCKED, .missing = view->silent},
        .roll = roll_retain(view->roll),
    };
    view->told_blocked = true;
    group_need(group, events_add(&group->events, &notice));
}

/* Accusations made in a partition say nothing of the network that has come back. */
static void unblock(struct group *group)
{
    struct view *view = group->view;

    view->blocked_ms = NEVER;
    view->ballot.active_ms = group->now_ms + GRACE_MS;
    for (struct view_peer *peer = view->peers; peer < view->peers + view->count; peer++)
        peer->accuses_ms = group->now_ms;
}

void detector_turn(struct group *group)
{
    struct view *view = group->view;
    struct view_peer *self = &view->peers[view->self];

    view->silent = find_silent(group);
    crew accuses = view->silent | find_stuck(group);
    if (accuses & ~self->accuses)
        self->accuses_ms = group->now_ms;
    if (accuses != self->accuses)
        view->status_due_ms = group->now_ms;
    self->accuses = accuses;

    bool blocked = !group_is_quorum(group, view_everyone(view) & ~view->silent);
    if (blocked != (view->blocked_ms != NEVER))
        (blocked ? block : unblock)(group);
    view->keep = choose_keep(group);
}

int64_t group_quorum_heard_ms(const struct group *group)
{
    const struct view *view = group->view;
    int64_t best_ms = INT64_MIN;

    for (size_t i = 0; group->phase == GROUP_IN_VIEW && i < view->count; i++) {
        int64_t at_ms = i == view->self ? INT64_MAX : view->peers[i].present_ms;
        crew heard = crew_of(view->self);
        for (size_t j = 0; j < view->count; j++)
            heard |= view->peers[j].present_ms >= at_ms ? crew_of(j) : 0;
        if (group_is_quorum(group, heard))
            best_ms = MAX(best_ms, at_ms);
    }
    return best_ms;
}
