/* Sorts what arrives by who sent it, and from which view. */
#include "groups/lane.h"
#include "groups/member.h"

/* A member of our own view. */
static void receive_in_view(struct group *group, enum frame_kind kind, struct frame *frame,
                            size_t member)
{
    group->view->peers[member].present_ms = group->now_ms;
    if (kind == FRAME_DATA)
        multicast_receive(group, frame);
    else if (kind == FRAME_STATUS)
        status_receive(group, frame, member);
    else if (kind >= FRAME_PREPARE && kind <= FRAME_ACCEPTED)
        ballot_receive(group, kind, frame, member);
}

static void receive_in_founding(struct group *group, enum frame_kind kind, struct frame *frame)
{
    const struct view *view = group->view;
    uint64_t id = view->roll->head.id;
    bool has_stream = kind == FRAME_DATA || kind == FRAME_ASK || kind == FRAME_RECEIPT;
    uint64_t stream = has_stream ? read_uint(&frame->items) : 0;
    size_t member = roll_find(view->roll, frame->sender);
    bool departing = group->phase == GROUP_DEPARTING, known = member < view->count && !departing;

    if (kind == FRAME_LANE || stream == STREAM_LANE) {
        if (known && frame->view <= id && frame->view >= view->peers[member].contact.since_view)
            lane_receive(group, kind, frame, member);
    } else if (kind == FRAME_ASK) {
        repair_receive(group, frame, stream);
    } else if (kind == FRAME_RECEIPT) {
        if (known && frame->view == id && stream <= view->count)
            stream_take_receipt(&view->streams[stream], &frame->items, group->now_ms);
    } else if (kind == FRAME_SHOUT) {
        if (!departing)
            shout_receive(group, frame);
    } else if (frame->view < id + departing) {
        if (kind == FRAME_STATUS || kind == FRAME_PREPARE || kind == FRAME_ACCEPT)
            admit_send_roll(group, frame->from, frame->sender);
    } else if (frame->view == id && known) {
        receive_in_view(group, kind, frame, member);
    } else if (frame->view > id && kind == FRAME_STATUS && !known && !departing) {
        post_address(&group->post, frame->from, 1); /* a joiner, which will answer with its view */
        status_send(group, 0);
    }
}

static void receive_frame(struct group *group, struct frame *frame, struct slice msgpack,
                          bool is_part);

static void receive_part(struct group *group, struct frame *frame)
{
    struct buffer whole;

    if (!post_receive_part(&group->post, &frame->items, group->now_ms, &whole))
        return;
    if (value_scan(buffer_slice(&whole)))
        receive_frame(group, frame, buffer_slice(&whole), true);
    buffer_free(&whole);
}

static void receive_frame(struct group *group, struct frame *frame, struct slice msgpack,
                          bool is_part)
{
    frame->msgpack = msgpack;
    frame->items = reader_open(msgpack.data);
    uint64_t kind = read_uint(&frame->items);

    if (frame->items.bad || kind >= FRAME_KINDS || group->phase == GROUP_ENDED || group->end.status)
        return;
    if (kind == FRAME_PART && !is_part)
        receive_part(group, frame);
    else if (kind == FRAME_ROLL)
        install_receive_roll(group, frame);
    else if (kind == FRAME_SEEK)
        admit_receive(group, frame);
    else if (kind == FRAME_VERDICT)
        seek_receive_verdict(group, frame);
    else if (kind == FRAME_STATUS && !group->view)
        admit_send_parting(group, frame);
    else if (group->view && frame->founding == group->view->roll->founding)
        receive_in_founding(group, (enum frame_kind)kind, frame);
}

/* Somebody new at a member's place suggests that the member has restarted. */
static void note_sender(struct group *group, const struct frame *frame)
{
    struct view *view = group->view;
    size_t member = roll_find(view->roll, frame->sender);

    if (member == view->count) {
        if (frame->founding != view->roll->founding || frame->view == view->roll->head.id)
            detector_hint(group, frame->from);
    } else if (frame->founding == view->roll->founding) {
        detector_heard(group, member);
        if (frame->view > view->roll->head.id)
            view->installed |= crew_of(member);
    }
}

void group_receive(struct group *group, const struct place *from, struct slice datagram,
                   int64_t now_ms)
{
    if (datagram.size > GROUP_DATAGRAM_BYTES || !value_scan(datagram))
        return;
    struct reader items = reader_open(datagram.data);
    uint64_t version = read_uint(&items);
    struct frame frame = {.from = from, .founding = read_uint(&items)};

    frame.view = read_uint(&items);
    frame.sender = read_uint(&items);
    if (items.bad || version != FRAME_VERSION || frame.sender == 0 || frame.sender == group->id ||
        place_equal(from, &group->options.self))
        return;
    group_set_time(group, now_ms);
    if (group->view)
        note_sender(group, &frame);
    while (items.left > 0)
        receive_frame(group, &frame, read_raw(&items), false);
}

void group_unreachable(struct group *group, const struct place *place, int64_t now_ms)
{
    group_set_time(group, now_ms);
    if (group->view)
        detector_hint(group, place);
}
