/*
 * The next view is decided by single-decree Paxos among the members of this one.
 *
 * Two things are added. A promise freezes its member and reports what is ready there, and the cut
 * is the most that any reporter has. And a member accepts only once it holds the whole cut. So if A
 * alone has a packet and dies after reporting it, nobody accepts, and B's next ballot cuts without
 * it.
 */
#include "groups/member.h"

enum {
    RESEND_MS = 20,
    TURN_MS = 300, /* each member waits this much longer than the one before it to take over */
    STRAGGLERS_MS = 100, /* that a quorum waits for the rest to accept */
    PHASE_MS = GROUP_SILENCE_MS + 500,
};

static void replace(struct roll **slot, struct roll *roll)
{
    roll_retain(roll);
    roll_release(*slot);
    *slot = roll;
}

static struct roll *read_roll(struct group *group, struct slice msgpack)
{
    const struct view *view = group->view;
    struct roll *roll = roll_parse(group->options.memory, msgpack, view->roll->founding, group->id);

    if (roll && roll->head.id == view->roll->head.id + 1 && roll->head.cut_count == view->count + 1)
        return roll;
    roll_release(roll);
    return NULL;
}

static size_t coordinator_of(uint64_t number)
{
    return number % MUSTER_MAX_MEMBERS;
}

static void promise(struct group *group, uint64_t number)
{
    struct ballot *ballot = &group->view->ballot;

    view_freeze(group->view, group->now_ms);
    if (number > ballot->promised)
        replace(&ballot->offer, NULL);
    ballot->promised = number;
    ballot->highest = MAX(ballot->highest, number);
    ballot->active_ms = MAX(ballot->active_ms, group->now_ms);
    if (ballot->number < number)
        ballot->phase = BALLOT_NONE;
}

static unsigned promise_flags(const struct group *group)
{
    const struct view *view = group->view;
    return (view->peers[view->self].flags & MEMBER_LEAVING) | (group->donor ? MEMBER_STATELESS : 0);
}

/* To a coordinator whose ballot is lower, this is the refusal. */
static void send_promise(struct group *group, size_t member)
{
    const struct ballot *ballot = &group->view->ballot;
    struct buffer *out = post_draft(&group->post, FRAME_PROMISE, ballot->value ? 5 : 3);

    pack_uint(out, ballot->promised);
    pack_uint(out, promise_flags(group));
    status_pack_vector(out, group->view);
    if (ballot->value) {
        pack_uint(out, ballot->accepted);
        pack_raw(out, ballot->value->msgpack);
    }
    group_address_member(group, member);
    post_send_draft(&group->post);
}

static void count_promise(struct ballot *ballot, size_t member, uint64_t flags, uint64_t accepted,
                          struct roll *value)
{
    ballot->promisers |= crew_of(member);
    ballot->leaving |= flags & MEMBER_LEAVING ? crew_of(member) : 0;
    ballot->stateless |= flags & MEMBER_STATELESS ? crew_of(member) : 0;
    if (accepted > ballot->best_number) {
        ballot->best_number = accepted;
        replace(&ballot->best, value);
    }
}

static void receive_promise(struct group *group, uint64_t number, struct reader *items,
                            size_t member)
{
    struct ballot *ballot = &group->view->ballot;
    uint64_t flags = read_uint(items);

    ballot->highest = MAX(ballot->highest, number);
    if (number > ballot->number)
        ballot->phase = BALLOT_NONE;
    if (ballot->phase != BALLOT_PREPARING || number != ballot->number ||
        !status_read_vector(group->view, items, member, false))
        return;
    uint64_t accepted = read_uint(items);
    struct roll *value = accepted ? read_roll(group, read_raw(items)) : NULL;
    if (!items->bad && (value || !accepted))
        count_promise(ballot, member, flags, accepted, value);
    roll_release(value);
}

static void send_accepted(struct group *group)
{
    struct view *view = group->view;
    size_t coordinator = coordinator_of(view->ballot.accepted);

    if (coordinator == view->self) {
        view->ballot.acceptors |= crew_of(view->self);
        return;
    }
    pack_uint(post_draft(&group->post, FRAME_ACCEPTED, 1), view->ballot.accepted);
    group_address_member(group, coordinator);
    post_send_draft(&group->post);
}

static void accept_if_whole(struct group *group)
{
    struct ballot *ballot = &group->view->ballot;

    if (!ballot->offer || !view_has_cut(group->view, ballot->offer))
        return;
    ballot->accepted = ballot->promised;
    replace(&ballot->value, ballot->offer);
    replace(&ballot->offer, NULL);
    send_accepted(group);
}

static void receive_accept(struct group *group, uint64_t number, struct reader *items)
{
    struct ballot *ballot = &group->view->ballot;

    promise(group, number);
    if (ballot->accepted == number)
        send_accepted(group);
    else if (!ballot->offer)
        ballot->offer = read_roll(group, read_raw(items));
}

void ballot_receive(struct group *group, enum frame_kind kind, struct frame *frame, size_t member)
{
    struct view *view = group->view;
    struct ballot *ballot = &view->ballot;
    uint64_t number = read_uint(&frame->items);

    if (number < MUSTER_MAX_MEMBERS || number > INT64_MAX / 2 || view->next)
        return;
    if (kind == FRAME_PROMISE) {
        receive_promise(group, number, &frame->items, member);
    } else if (kind == FRAME_ACCEPTED) {
        if (ballot->phase == BALLOT_ACCEPTING && number == ballot->number)
            ballot->acceptors |= crew_of(member);
    } else if (coordinator_of(number) != member) {
        return;
    } else if (number < ballot->promised) {
        send_promise(group, member);
    } else if (kind == FRAME_ACCEPT) {
        receive_accept(group, number, &frame->items);
    } else if (crew_has(view->keep, member)) {
        promise(group, number);
        send_promise(group, member);
    }
}

static void enter_phase(struct group *group, int phase)
{
    struct ballot *ballot = &group->view->ballot;

    ballot->phase = phase;
    ballot->began_ms = ballot->resend_ms = group->now_ms;
}

static void begin(struct group *group)
{
    struct view *view = group->view;
    struct ballot *ballot = &view->ballot;

    ballot->number = (ballot->highest / MUSTER_MAX_MEMBERS + 1) * MUSTER_MAX_MEMBERS + view->self;
    ballot->promisers = ballot->acceptors = ballot->leaving = ballot->stateless = 0;
    ballot->best_number = 0;
    replace(&ballot->best, NULL);
    promise(group, ballot->number);
    count_promise(ballot, view->self, promise_flags(group), ballot->accepted, ballot->value);
    enter_phase(group, BALLOT_PREPARING);
}

/* It stands back for long enough that the next in line gets a turn. */
static void abandon(struct group *group, int64_t pause_ms)
{
    group->view->ballot.phase = BALLOT_NONE;
    group->view->ballot.active_ms = group->now_ms + pause_ms;
    group_wake_by(group, group->now_ms + 1);
}

/* The oldest that stays goes first, and leavers last. */
static int64_t place_in_line(const struct view *view)
{
    crew leaving = view_flagged(view, MEMBER_LEAVING), older = crew_first(view->self);

    return (int64_t)crew_size(
        view->keep & (crew_has(leaving, view->self) ? older | ~leaving : older & ~leaving));
}

static void begin_if_due(struct group *group, bool able)
{
    struct view *view = group->view;
    struct ballot *ballot = &view->ballot;

    if (!able || !propose_is_needed(group)) {
        ballot->needed_ms = NEVER;
        return;
    }
    if (ballot->needed_ms == NEVER)
        ballot->needed_ms = group->now_ms;
    int64_t due_ms =
        MAX(ballot->needed_ms, ballot->active_ms + TURN_MS) + place_in_line(view) * TURN_MS;
    if (group_is_due(group, due_ms))
        begin(group);
}

static void resend(struct group *group, crew answered)
{
    struct view *view = group->view;
    struct ballot *ballot = &view->ballot;
    bool accepting = ballot->phase == BALLOT_ACCEPTING;

    if (!group_is_due(group, ballot->resend_ms))
        return;
    for (size_t i = 0; i < view->count; i++) {
        if (i == view->self || !crew_has(view->keep, i))
            continue;
        /* Those that have answered hear only that we are still at work. */
        bool brief = !accepting || crew_has(answered, i);
        if (crew_has(answered, i) && (group->now_ms - ballot->began_ms) / RESEND_MS % 4)
            continue;
        struct buffer *out =
            post_draft(&group->post, accepting ? FRAME_ACCEPT : FRAME_PREPARE, 2 - brief);
        pack_uint(out, ballot->number);
        if (!brief)
            pack_raw(out, ballot->best->msgpack);
        group_address_member(group, i);
        post_send_draft(&group->post);
    }
    group_wake_by(group, ballot->resend_ms = group->now_ms + RESEND_MS);
}

static void prepare(struct group *group)
{
    struct view *view = group->view;
    struct ballot *ballot = &view->ballot;
    crew reporters = ballot->promisers & view->keep;

    if (reporters != view->keep && !group_is_due(group, ballot->began_ms + PHASE_MS)) {
        resend(group, ballot->promisers);
        return;
    }
    if (!group_is_quorum(group, reporters) ||
        !(ballot->best || (ballot->best = propose_next(group, reporters)))) {
        abandon(group, 2 * TURN_MS);
        return;
    }
    ballot->keep = reporters;
    replace(&ballot->offer, ballot->best);
    enter_phase(group, BALLOT_ACCEPTING);
}

static void collect(struct group *group)
{
    struct view *view = group->view;
    struct ballot *ballot = &view->ballot;
    bool enough =
        crew_has(ballot->acceptors, view->self) && group_is_quorum(group, ballot->acceptors);

    if (enough && (!(ballot->keep & view->keep & ~ballot->acceptors) ||
                   group_is_due(group, ballot->began_ms + STRAGGLERS_MS)))
        view->next = roll_retain(ballot->best);
    else if (!enough && ballot->keep & ~view->keep)
        abandon(group, -TURN_MS); /* whoever has gone may have been a packet's only holder */
    else if (group_is_due(group, ballot->began_ms + PHASE_MS))
        abandon(group, 2 * TURN_MS);
    else
        resend(group, ballot->acceptors);
}

void ballot_turn(struct group *group)
{
    struct view *view = group->view;
    struct ballot *ballot = &view->ballot;
    bool able = view->blocked_ms == NEVER && crew_has(view->keep, view->self) &&
                group_is_quorum(group, view->keep);

    if (view->next)
        return;
    if (!able)
        ballot->phase = BALLOT_NONE;
    if (ballot->phase == BALLOT_NONE)
        begin_if_due(group, able);
    if (ballot->phase == BALLOT_PREPARING)
        prepare(group);
    accept_if_whole(group);
    if (ballot->phase == BALLOT_ACCEPTING)
        collect(group);
}
