/* One frame serves as heartbeat, acknowledgement, accusation, and news of a lost tail. */
#include "groups/member.h"

enum {
    HEARTBEAT_MS = 80,
    HEARTBEAT_MS_PER_PACE = 20,
    FIRST_PROBE_MS = 3,
    HINT_PROBE_MS = 20,
};

void status_pack_vector(struct buffer *out, const struct view *view)
{
    pack_array(out, view->count + 1);
    for (size_t i = 0; i <= view->count; i++)
        pack_uint(out, view->streams[i].ready);
}

static bool is_well_formed(const struct view *view, struct reader vector)
{
    if (vector.left != view->count + 1)
        return false;
    for (size_t i = 0; i <= view->count; i++)
        if (read_uint(&vector) > view->streams[i].held && view_origin(view, i) == view->self)
            return false;
    return !vector.bad;
}

bool status_read_vector(struct view *view, struct reader *items, size_t member, bool acknowledges)
{
    struct reader vector = read_array(items);
    struct view_peer *peer = &view->peers[member];

    if (items->bad || !is_well_formed(view, vector))
        return false;
    for (size_t i = 0; i <= view->count; i++) {
        uint64_t ready = read_uint(&vector);
        peer->has[i] = MAX(peer->has[i], ready);
        (view_origin(view, i) == member ? stream_expect : stream_learn)(&view->streams[i], ready);
        if (!acknowledges || ready <= peer->acked[i])
            continue;
        peer->acked[i] = ready;
        view->moved = true;
        if (view_origin(view, i) == view->self)
            peer->moved_ms = peer->present_ms;
    }
    return true;
}

static unsigned own_flags(const struct group *group)
{
    const struct view *view = group->view;

    return (view->peers[view->self].flags & MEMBER_LEAVING) |
           (view_is_frozen(view) ? MEMBER_FROZEN : 0) | (group->full ? MEMBER_FULL : 0) |
           (group->donor ? MEMBER_STATELESS : 0);
}

static void draft_status(struct group *group, unsigned flags)
{
    struct view *view = group->view;
    struct buffer *out = post_draft(&group->post, FRAME_STATUS, 5);
    size_t vouched = view_speaks_for_all(view) ? view->count + 1 : 0;

    pack_uint(out, ++view->statuses);
    pack_uint(out, own_flags(group) | flags);
    pack_uint(out, view->peers[view->self].accuses);
    status_pack_vector(out, view);
    pack_array(out, vouched);
    for (size_t i = 0; i < vouched; i++)
        pack_uint(out, view->streams[i].stable);
}

/* The caller has addressed the post. */
void status_send(struct group *group, unsigned flags)
{
    draft_status(group, flags);
    post_send_draft(&group->post);
}

static void read_vouched(struct view *view, struct reader stable)
{
    for (size_t i = 0; i <= view->count && stable.left > 0; i++) {
        uint64_t number = read_uint(&stable);
        view->moved |= number > view->streams[i].vouched;
        stream_vouch(&view->streams[i], number);
    }
}

void status_receive(struct group *group, struct frame *frame, size_t member)
{
    struct view *view = group->view;
    struct view_peer *peer = &view->peers[member];
    uint64_t status = read_uint(&frame->items), flags = read_uint(&frame->items);
    crew accuses = read_uint(&frame->items) & view_everyone(view) & ~crew_of(member);

    if (status <= peer->status ||
        !status_read_vector(view, &frame->items, member, !(flags & MEMBER_FROZEN)))
        return;
    if (member == 0)
        read_vouched(view, read_array(&frame->items));
    if (accuses & ~peer->accuses)
        peer->accuses_ms = group->now_ms;
    peer->accuses = accuses;
    peer->status = status;
    peer->flags = (unsigned)flags;
    if (flags & MEMBER_ASKING) {
        group_address_member(group, member);
        status_send(group, 0);
    }
}

static int64_t heartbeat_ms(const struct view *view)
{
    return HEARTBEAT_MS + HEARTBEAT_MS_PER_PACE * view_pace(view);
}

static void probe(struct group *group, size_t member)
{
    group->view->peers[member].contact.probed_ms = group->now_ms;
    group_address_member(group, member);
    status_send(group, MEMBER_ASKING);
}

/* Those whose acknowledgement we lack for something that is ready here. */
static crew find_laggards(const struct view *view)
{
    crew laggards = 0;

    if (view_reports_to_leader(view))
        return crew_of(0);
    for (size_t s = 0; s <= view->count; s++)
        for (size_t i = 0; view->streams[s].stable < view->streams[s].ready && i < view->count; i++)
            if (i != view_origin(view, s) && view->peers[i].acked[s] < view->streams[s].ready)
                laggards |= crew_of(i);
    return laggards & ~crew_of(view->self);
}

static bool is_all_stable(const struct view *view)
{
    for (size_t s = 0; s <= view->count; s++)
        if (view->streams[s].stable < view->streams[s].ready)
            return false;
    return true;
}

/* A repair may have drawn one wait out, or a heartbeat cut it short, so it counts for little. */
void status_note_progress(struct group *group)
{
    struct view *view = group->view;
    int64_t wait_ms = group->now_ms - view->waiting_ms, usual_ms = view->usual_wait_ms;

    if (view->probe_ms != NEVER)
        view->usual_wait_ms = MIN(MAX(wait_ms, usual_ms * 3 / 4), usual_ms * 3 / 2 + 1);
    view->probe_ms = NEVER;
}

/* A lost tail or a lost acknowledgement should not cost a whole heartbeat. */
static void probe_laggards(struct group *group)
{
    struct view *view = group->view;

    if (view_is_frozen(view) || is_all_stable(view))
        return;
    if (view->probe_ms == NEVER) {
        view->waiting_ms = group->now_ms;
        view->probe_gap_ms =
            MIN(FIRST_PROBE_MS * view_pace(view) + view->usual_wait_ms * 3 / 2, heartbeat_ms(view));
    } else if (group_is_due(group, view->probe_ms)) {
        crew laggards = find_laggards(view) & ~view->silent;
        for (size_t i = 0; i < view->count; i++)
            if (crew_has(laggards, i))
                probe(group, i);
        view->probe_gap_ms = MIN(2 * view->probe_gap_ms, 4 * heartbeat_ms(view));
    } else {
        return;
    }
    group_wake_by(group, view->probe_ms = group->now_ms + view->probe_gap_ms);
}

/* A probe is unicast, so it draws "port unreachable" where multicast would not. */
static void probe_quiet(struct group *group)
{
    struct view *view = group->view;
    int64_t beat_ms = heartbeat_ms(view);

    for (size_t i = 0; i < view->count; i++) {
        const struct contact *contact = &view->peers[i].contact;
        bool hinted = contact->hint_ms != NEVER && !crew_has(view->silent, i);
        int64_t due_ms =
            hinted ? contact->probed_ms + HINT_PROBE_MS
                   : MAX(contact->heard_ms + beat_ms * 3 / 2, contact->probed_ms + beat_ms);
        bool needless = !hinted && !group->options.multicast;
        if (i != view->self && !needless && group_is_due(group, due_ms)) {
            probe(group, i);
            group_wake_by(group, group->now_ms + (hinted ? HINT_PROBE_MS : beat_ms));
        }
    }
}

void status_acknowledge(struct group *group)
{
    struct view *view = group->view;

    if (view->count == 1 || view->acknowledge_ms > group->now_ms)
        return;
    if (view_reports_to_leader(view))
        group_address_member(group, 0);
    else
        group_address_all(group);
    draft_status(group, 0);
    (view_is_lossy(view, group->now_ms) ? post_send_draft_twice : post_send_draft)(&group->post);
    view->unacknowledged = 0;
    view->acknowledge_ms = NEVER;
}

void status_turn(struct group *group)
{
    struct view *view = group->view;
    struct view_peer *self = &view->peers[view->self];
    unsigned flags = own_flags(group);

    if (flags != self->flags)
        view->status_due_ms = group->now_ms;
    self->flags = flags;
    if (view->count == 1)
        return;
    if (group_is_due(group, MAX(view->status_due_ms, view->status_ms + view_pace(view) - 1))) {
        group_address_all(group);
        status_send(group, 0);
        view->unacknowledged = 0;
        view->acknowledge_ms = NEVER;
        view->status_ms = group->now_ms;
        group_wake_by(group, view->status_due_ms = group->now_ms + heartbeat_ms(view));
    }
    status_acknowledge(group);
    group_wake_by(group, view->acknowledge_ms);
    probe_laggards(group);
    probe_quiet(group);
}
