/* What a coordinator proposes when nothing has been accepted before. */
#include "groups/member.h"

struct proposal {
    struct roll_head head;
    struct seat seats[MUSTER_MAX_MEMBERS];
    uint64_t donor;  /* the oldest that stays and has the state, or 0 */
    bool has_keeper; /* some member of the old view keeps state */
};

/* A roster's view needs a majority of it, so those who would take that away cannot leave. */
crew propose_leavers(const struct group *group, crew leaving)
{
    crew staying = group->view->keep & ~leaving;
    return !group->options.roster_count || group_is_quorum(group, staying) ? leaving : 0;
}

bool propose_is_needed(const struct group *group)
{
    const struct view *view = group->view;

    if (view->keep != view_everyone(view) || view_is_frozen(view) ||
        view_flagged(view, MEMBER_FROZEN))
        return true;
    for (size_t i = 0; i < group->candidate_count && view->count < MUSTER_MAX_MEMBERS; i++)
        if (admit_is_eligible(group, &group->candidates[i], view->keep))
            return true;
    return propose_leavers(group, view_flagged(view, MEMBER_LEAVING)) != 0;
}

static void make_cut(const struct view *view, crew reporters, struct roll_head *head)
{
    head->cut_count = view->count + 1;
    for (size_t s = 0; s <= view->count; s++) {
        head->cut[s] = view->streams[s].ready;
        for (size_t i = 0; i < view->count; i++)
            if (crew_has(reporters, i))
                head->cut[s] = MAX(head->cut[s], view->peers[i].has[s]);
    }
}

static void choose_donor(const struct view *view, crew staying, struct proposal *next)
{
    for (size_t i = view->count; i-- > 0;) {
        const struct seat *seat = &view->roll->seats[i];
        next->has_keeper |= seat->keeps_state;
        if (seat->keeps_state && crew_has(staying & ~view->ballot.stateless, i))
            next->donor = seat->id;
    }
}

/* One that needs the state when nobody is left to give it must not carry on as if it had it. */
static void add_seat(struct proposal *next, struct seat seat, bool needs_donor)
{
    if (needs_donor) {
        seat.donor = next->donor;
        seat.state_view = next->head.id;
    }
    if ((seat.donor || !needs_donor) && next->head.count < MUSTER_MAX_MEMBERS)
        next->seats[next->head.count++] = seat;
}

static void keep_members(const struct view *view, crew staying, struct proposal *next)
{
    bool provisional = view->roll->head.flags & ROLL_PROVISIONAL;

    for (size_t i = 0; i < view->count; i++) {
        struct seat seat = view->roll->seats[i];
        bool stateless = crew_has(view->ballot.stateless, i);
        size_t donor = roll_find(view->roll, seat.donor);
        if (!stateless)
            seat.donor = seat.state_view = 0;
        if (crew_has(staying, i))
            add_seat(next, seat, stateless && (provisional || !crew_has(staying, donor)));
    }
}

struct roll *propose_roll(struct group *group, const struct roll_head *head,
                          const struct seat *seats, uint64_t founding)
{
    struct buffer *draft = &group->post.draft;

    buffer_truncate(draft, 0);
    roll_pack(draft, head, seats);
    return draft->failed
               ? NULL
               : roll_parse(group->options.memory, buffer_slice(draft), founding, group->id);
}

/* NULL if there is no view to be had. */
struct roll *propose_next(struct group *group, crew reporters)
{
    const struct view *view = group->view;
    const struct roll_head *old = &view->roll->head;
    struct proposal next = {
        .head = {old->id + 1, old->flags & ROLL_CLOSED,
                 .leavers = propose_leavers(group, view->ballot.leaving) & reporters}};
    crew staying = reporters & ~next.head.leavers;

    make_cut(view, reporters, &next.head);
    choose_donor(view, staying, &next);
    keep_members(view, staying, &next);
    for (const struct candidate *c = group->candidates;
         c < group->candidates + group->candidate_count; c++)
        if (admit_is_eligible(group, c, staying))
            add_seat(&next, c->seat, c->seat.keeps_state && next.has_keeper);
    if (group->options.roster_count && 2 * next.head.count <= group->options.roster_count)
        return NULL;
    if (next.head.count == 0 && staying && reporters != view_everyone(view))
        return NULL; /* joiners must not end the group while one who has its state may come back */
    return propose_roll(group, &next.head, next.seats, view->roll->founding);
}
