/*
 * A packet is delivered after its sender's earlier ones, and after all that its marks name. A total
 * packet also waits for its run, in a stable record.
 *
 * Runs cannot deadlock with marks. What a sender had delivered was by then in a stable record, if
 * it needed one, and so comes before any record that orders what it sent afterwards. For the same
 * reason the total packets that no record has reached at a view's end cannot depend on one another
 * across senders, and may follow sender by sender.
 */
#include "groups/member.h"
#include "groups/state.h"

static struct notice message_from(const struct group *group, const struct packet *packet,
                                  size_t member)
{
    struct roll *roll = group->view->roll;
    muster_group_event event = {
        .kind = packet->stream == STREAM_LANE ? MUSTER_GROUP_DIRECT : MUSTER_GROUP_MESSAGE,
        .from = roll->view.members[member],
        .order = packet_order(packet),
    };
    return (struct notice){.told.event = event, .roll = roll_retain(roll)};
}

/* Takes over the message. */
static void deliver_whole(struct group *group, const struct packet *last, size_t member,
                          struct buffer *message)
{
    if (last->flags & PACKET_SPECIAL) {
        (last->stream == STREAM_LANE ? state_receive : shout_deliver)(group, member, message);
        return;
    }
    struct notice notice = message_from(group, last, member);
    notice.owned = *message;
    notice.told.event.data = message->data;
    notice.told.event.size = message->size;
    group_need(group, events_add(&group->events, &notice));
}

static void deliver_fragment(struct group *group, struct stream *stream,
                             const struct packet *packet, size_t member)
{
    struct reader pieces = packet->pieces;
    struct slice piece = read_bytes(&pieces);

    if (stream->partial.size + piece.size <= MUSTER_MAX_MESSAGE_BYTES)
        buffer_append(&stream->partial, piece.data, piece.size);
    group_need(group, !stream->partial.failed);
    if (packet->flags & PACKET_MORE || stream->partial.failed)
        return;
    struct buffer message = stream->partial;
    stream->partial = (struct buffer){.memory = message.memory};
    deliver_whole(group, packet, member, &message);
}

void deliver_packet(struct group *group, struct stream *stream, struct packet *packet,
                    size_t member)
{
    stream->delivered++;
    if (group->end.status || packet->pieces.left == 0)
        return;
    if (packet->flags & (PACKET_MORE | PACKET_SPECIAL) || stream->partial.size > 0) {
        deliver_fragment(group, stream, packet, member);
        return;
    }
    struct notice notice = message_from(group, packet, member);
    packet->refs++;
    notice.packet = packet;
    notice.pieces = packet->pieces;
    group_need(group, events_add(&group->events, &notice));
}

static bool marks_are_delivered(const struct view *view, const struct packet *packet)
{
    for (size_t i = 0; i < packet->mark_count; i++)
        if (view->streams[packet->marks[i].stream].delivered < packet->marks[i].number)
            return false;
    return true;
}

/* Delivers a sender's packets up to `end`, of which total ones only up to `total_end`. */
static bool deliver_from(struct group *group, size_t member, uint64_t end, uint64_t total_end)
{
    struct view *view = group->view;
    struct stream *stream = &view->streams[member];
    uint64_t before = stream->delivered;

    while (stream->delivered < end) {
        struct packet *packet = stream_get(stream, stream->delivered + 1);
        if ((packet_order(packet) == MUSTER_TOTAL && packet->number > total_end) ||
            !marks_are_delivered(view, packet))
            break;
        view->undelivered_bytes -= packet_weight(packet);
        deliver_packet(group, stream, packet, member);
    }
    return stream->delivered > before;
}

static bool deliver_runs(struct group *group, const uint64_t *ends)
{
    struct view *view = group->view;
    struct stream *records = view_records(view);
    bool moved = false;

    for (; records->delivered < ends[view->count]; records->delivered++, view->run = 0) {
        const struct packet *record = stream_get(records, records->delivered + 1);
        for (; view->run < record->mark_count; view->run++) {
            const struct mark *run = &record->marks[view->run];
            moved |= deliver_from(group, run->stream, ends[run->stream], run->number);
            if (view->streams[run->stream].delivered < run->number)
                return moved;
        }
        view->undelivered_bytes -= packet_weight(record);
    }
    return moved;
}

/* `ends` has the last packet that may be delivered from each stream. */
static void deliver_up_to(struct group *group, const uint64_t *ends)
{
    for (bool moved = true; moved;) {
        moved = deliver_runs(group, ends);
        for (size_t i = 0; i < group->view->count; i++)
            moved |= deliver_from(group, i, ends[i], 0);
    }
}

void deliver_turn(struct group *group)
{
    struct view *view = group->view;
    uint64_t ends[MOST_STREAMS] = {0};

    if (view->moved && !view_is_frozen(view)) {
        for (size_t i = 0; i < view->count; i++)
            ends[i] = view->streams[i].ready;
        ends[view->count] = view_records(view)->stable;
        deliver_up_to(group, ends);
        for (struct stream *stream = view->streams; stream <= view_records(view); stream++)
            stream_trim(stream, MIN(stream->stable, stream->delivered));
    }
    view->moved = false;
}

/* A message that the cut splits is dropped by all, and its sender sends it again. */
void deliver_cut(struct group *group, const struct roll *next)
{
    const uint64_t *cut = next->head.cut;

    deliver_up_to(group, cut);
    for (size_t i = 0; i < group->view->count; i++)
        deliver_from(group, i, cut[i], cut[i]);
    for (size_t i = 0; i < group->view->count; i++)
        buffer_free(&group->view->streams[i].partial);
}
