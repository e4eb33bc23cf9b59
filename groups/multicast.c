/*
 * Each member sends one stream, and the leader a second one of ordering records. A record's marks
 * are runs: "this sender's total messages, up to this packet, come next".
 *
 * A packet is ready once it and all that its marks name are held without gaps. So a record is
 * stable only when every member holds the messages that it orders, which is what makes total order
 * uniform.
 */
#include "groups/member.h"

enum {
    MOST_UNACKNOWLEDGED = 8 /* packets */
};

static bool marks_fit(const struct view *view, const struct packet *packet)
{
    for (size_t i = 0; i < packet->mark_count; i++)
        if (packet->marks[i].stream >= view->count || packet->marks[i].stream == packet->stream)
            return false;
    return packet->stream <= view->count;
}

/* Takes over the packet. False if it was dropped. */
static bool store(struct view *view, struct packet *packet)
{
    if (!stream_add(&view->streams[packet->stream], packet))
        return false;
    for (size_t i = 0; i < packet->mark_count; i++)
        if (packet->marks[i].stream != view->self)
            stream_learn(&view->streams[packet->marks[i].stream], packet->marks[i].number);
    view->undelivered_bytes += packet_weight(packet);
    view->moved = true;
    return true;
}

void multicast_receive(struct group *group, struct frame *frame)
{
    struct view *view = group->view;
    struct packet *packet = packet_parse(group->options.memory, frame->msgpack);

    if (packet && marks_fit(view, packet) && view_origin(view, packet->stream) != view->self)
        store(view, packet);
    else
        packet_release(packet);
}

static bool marks_are_ready(const struct view *view, const struct packet *packet)
{
    for (size_t i = 0; i < packet->mark_count; i++)
        if (view->streams[packet->marks[i].stream].ready < packet->marks[i].number)
            return false;
    return true;
}

/*
 * For the packets after `from`, up to `to`. Deliveries wait for a record's acknowledgement, so that
 * goes at once. Others wait for company: total packets for their record, and the rest for 1 ms.
 */
static void owe_acknowledgement(struct group *group, size_t index, uint64_t from, uint64_t to)
{
    struct view *view = group->view;

    view->unacknowledged += to - from;
    if (index == view->count || view->unacknowledged >= MOST_UNACKNOWLEDGED)
        view->acknowledge_ms = group->now_ms;
    else if (to > view->last_total[index])
        view->acknowledge_ms = MIN(view->acknowledge_ms, group->now_ms + 1);
}

static bool advance_ready(struct group *group, size_t index)
{
    struct view *view = group->view;
    struct stream *stream = &view->streams[index];
    uint64_t before = stream->ready;

    for (; stream->ready < stream->held; stream->ready++) {
        const struct packet *packet = stream_get(stream, stream->ready + 1);
        if (!marks_are_ready(view, packet))
            break;
        if (index < view->count && packet_order(packet) == MUSTER_TOTAL)
            view->last_total[index] = packet->number;
    }
    if (stream->ready > before && view_origin(view, index) != view->self &&
        !view_speaks_for_all(view))
        owe_acknowledgement(group, index, before, stream->ready);
    return stream->ready > before;
}

/* What a stable record orders is stable, so the leader need not acknowledge that. */
static void vouch_for_runs(struct view *view, uint64_t stable)
{
    const struct stream *records = view_records(view);

    for (uint64_t number = records->stable + 1; number <= stable; number++) {
        const struct packet *record = stream_get(records, number);
        for (size_t i = 0; i < record->mark_count; i++)
            stream_vouch(&view->streams[record->marks[i].stream], record->marks[i].number);
    }
}

/* A stream's sender has all of it, and need not say so. */
static void advance_stable(struct group *group, size_t index)
{
    struct view *view = group->view;
    struct stream *stream = &view->streams[index];
    uint64_t stable = stream->ready;

    for (size_t i = 0; i < view->count && stable > stream->stable; i++)
        if (i != view->self && i != view_origin(view, index))
            stable = MIN(stable, view->peers[i].acked[index]);
    stable = MAX(stable, MIN(stream->vouched, stream->ready));
    if (stable <= stream->stable)
        return;
    if (view_speaks_for_all(view))
        owe_acknowledgement(group, index, stream->stable, stable);
    if (index == view->count)
        vouch_for_runs(view, stable);
    stream->stable = stable;
    status_note_progress(group);
    if (index == view->self) {
        window_acknowledged(&view->window, stable, stream->held);
        group->leave_ms = NEVER;
    }
}

static void send_record(struct group *group)
{
    struct view *view = group->view;
    struct buffer *draft = &group->post.draft;
    struct mark runs[MUSTER_MAX_MEMBERS];
    size_t count = 0;

    for (size_t i = 0; i < view->count; i++)
        if (view->last_total[i] > view->ordered[i])
            runs[count++] = (struct mark){i, view->last_total[i]};
    if (count == 0)
        return;
    packet_begin(draft, view->count, view_records(view)->held + 1, 0, runs, count);
    pack_array(draft, 0);
    struct packet *record = draft->failed ? NULL : packet_parse(draft->memory, buffer_slice(draft));
    if (!record || !store(view, record)) {
        group_retry_soon(group);
        return;
    }
    memcpy(view->ordered, view->last_total, sizeof view->ordered);
    advance_ready(group, view->count);
    group_address_all(group);
    (view_is_lossy(view, group->now_ms) ? post_send_twice : post_send)(&group->post, record->frame);
}

void multicast_settle(struct group *group)
{
    struct view *view = group->view;

    for (bool again = view->moved; again;) {
        again = false;
        for (size_t i = 0; i <= view->count; i++)
            again |= advance_ready(group, i);
    }
    if (view_is_frozen(view))
        return;
    if (view->self == 0)
        send_record(group);
    if (!view->moved)
        return;
    advance_stable(group, view->count);
    for (size_t i = 0; i < view->count; i++)
        advance_stable(group, i);
}

static bool may_send(const struct group *group)
{
    const struct view *view = group->view;

    return !(view_flagged(view, MEMBER_FULL) & ~crew_of(view->self)) && !view_is_frozen(view) &&
           !group->full && !group->donor;
}

/* What we have delivered since our packets last said. */
static size_t find_marks(const struct view *view, struct mark *marks)
{
    size_t count = 0;

    for (size_t i = 0; i < view->count; i++)
        if (i != view->self && view->streams[i].delivered > view->told[i])
            marks[count++] = (struct mark){i, view->streams[i].delivered};
    return count;
}

static bool send_packet(struct group *group)
{
    struct view *view = group->view;
    struct mark marks[MUSTER_MAX_MEMBERS];
    size_t count =
        (spool_flags(&group->spool) & PACKET_ORDER) == MUSTER_FIFO ? 0 : find_marks(view, marks);
    struct packet *packet = spool_peek(&group->spool, &group->post.draft, view->self,
                                       view->streams[view->self].held + 1, marks, count);

    if (!packet || !store(view, packet))
        return false;
    spool_pop(&group->spool, packet);
    for (size_t i = 0; i < count; i++)
        view->told[marks[i].stream] = marks[i].number;
    post_send(&group->post, packet->frame);
    return true;
}

void multicast_send(struct group *group)
{
    struct view *view = group->view;
    const struct stream *own = &view->streams[view->self];
    uint64_t before = own->held;

    if (group->spool.count == 0 || !may_send(group))
        return;
    group_address_all(group);
    while (group->spool.count > 0 && own->held - own->stable < view->window.size &&
           send_packet(group)) {
    }
    if (own->held > before && view_is_lossy(view, group->now_ms))
        view->acknowledge_ms = group->now_ms; /* which shows up a lost tail */
    if (view->count == 1 && group->spool.count > 0)
        group_wake_by(group, group->now_ms); /* no acknowledgement will come to prompt it */
}

/* A total message that everyone holds is still lost if the group ends before ordering it. */
size_t multicast_unknown(const struct group *group)
{
    const struct stream *own = &group->view->streams[group->view->self];
    size_t count = 0;

    for (uint64_t number = MIN(own->stable, own->delivered) + 1; number <= own->held; number++) {
        const struct packet *packet = stream_get(own, number);
        if (!(packet->flags & (PACKET_MORE | PACKET_SPECIAL)))
            count += packet->pieces.left;
    }
    return count;
}
