#include "groups/lane.h"

#include "groups/member.h"

enum {
    LANE_WINDOW = 512,
    FIRST_PROBE_MS = 3,
    LAST_PROBE_MS = 200,
};

struct lane *lane_to(struct group *group, size_t member)
{
    struct lane **lane = &group->view->peers[member].contact.lane;
    struct memory *memory = group->options.memory;

    if (*lane || !(*lane = memory_zalloc(memory, sizeof **lane)))
        return *lane;
    (*lane)->spool.bytes.memory = memory;
    (*lane)->probe_ms = NEVER;
    stream_init(&(*lane)->out, memory, member);
    stream_init(&(*lane)->in, memory, member);
    window_init(&(*lane)->window, LANE_WINDOW);
    return *lane;
}

void lane_free(struct lane *lane)
{
    if (!lane)
        return;
    buffer_free(&lane->spool.bytes);
    state_transfer_free(&lane->state);
    stream_free(&lane->out);
    stream_free(&lane->in);
    memory_free(lane->spool.bytes.memory, lane);
}

bool lane_is_drained(const struct lane *lane)
{
    return !lane ||
           (lane->spool.count == 0 && !lane->state.saved && lane->out.stable == lane->out.held);
}

static void acknowledge(struct group *group, struct lane *lane, uint64_t number)
{
    if (number <= lane->out.stable || number > lane->out.held)
        return;
    stream_trim(&lane->out, lane->out.stable = number);
    window_acknowledged(&lane->window, number, lane->out.held);
    lane->probe_ms = group->leave_ms = NEVER;
}

static void receive_status(struct group *group, struct lane *lane, struct reader *items)
{
    uint64_t status = read_uint(items), flags = read_uint(items);
    uint64_t sent = read_uint(items), held = read_uint(items);

    if (items->bad || status <= lane->their_status)
        return;
    lane->their_status = status;
    lane->they_are_full = flags & MEMBER_FULL;
    lane->owes_status |= (flags & MEMBER_ASKING) != 0;
    stream_expect(&lane->in, sent);
    acknowledge(group, lane, held);
}

static void take_packet(struct group *group, struct lane *lane, struct packet *packet,
                        size_t member)
{
    struct stream *in = &lane->in;

    if (!stream_add(in, packet))
        return;
    lane->owes_status |= in->delivered < in->held;
    while (in->delivered < in->held)
        deliver_packet(group, in, stream_get(in, in->delivered + 1), member);
    stream_trim(in, in->delivered);
}

void lane_receive(struct group *group, enum frame_kind kind, struct frame *frame, size_t member)
{
    struct lane *lane = lane_to(group, member);
    struct packet *packet;

    if (!lane)
        return;
    if (kind == FRAME_LANE) {
        receive_status(group, lane, &frame->items);
    } else if (kind == FRAME_ASK) {
        group_address_member(group, member);
        window_lost(
            &lane->window, &lane->losses,
            stream_answer(&lane->out, STREAM_LANE, &frame->items, &lane->answered, &group->post));
    } else if (kind == FRAME_RECEIPT) {
        stream_take_receipt(&lane->in, &frame->items, group->now_ms);
    } else if ((packet = packet_parse(group->options.memory, frame->msgpack))) {
        take_packet(group, lane, packet, member);
    }
}

/* A lane to ourselves needs no network. */
static void send_packets(struct group *group, struct lane *lane, size_t member)
{
    struct stream *out = &lane->out;
    bool loops = member == group->view->self;

    while (lane->spool.count > 0 && out->held - out->stable < lane->window.size &&
           !(loops ? group->full : lane->they_are_full)) {
        struct packet *packet =
            spool_peek(&lane->spool, &group->post.draft, STREAM_LANE, out->held + 1, NULL, 0);
        if (!packet || !stream_add(out, packet)) {
            group_retry_soon(group);
            return;
        }
        spool_pop(&lane->spool, packet);
        if (loops) {
            deliver_packet(group, out, packet, member);
            acknowledge(group, lane, out->held);
        } else {
            group_address_member(group, member);
            post_send(&group->post, packet->frame);
        }
    }
}

/* Asks for a status, ever less often, while anything waits on one. */
static bool must_probe(struct group *group, struct lane *lane)
{
    if (lane_is_drained(lane))
        return false;
    bool due = lane->probe_ms != NEVER && group_is_due(group, lane->probe_ms);
    if (due || lane->probe_ms == NEVER) {
        lane->probe_gap_ms = due ? MIN(2 * lane->probe_gap_ms, LAST_PROBE_MS) : FIRST_PROBE_MS;
        group_wake_by(group, lane->probe_ms = group->now_ms + lane->probe_gap_ms);
    }
    return due;
}

static void send_status(struct group *group, struct lane *lane, size_t member)
{
    /* A joiner is full of what it withholds, and only the state can relieve it. */
    bool full = group->full && group->donor != group->view->roll->seats[member].id;
    bool probing = must_probe(group, lane);

    if (!probing && !lane->owes_status && full == lane->told_full)
        return;
    struct buffer *out = post_draft(&group->post, FRAME_LANE, 4);
    pack_uint(out, ++lane->statuses);
    pack_uint(out, (full ? MEMBER_FULL : 0) | (probing ? MEMBER_ASKING : 0));
    pack_uint(out, lane->out.held);
    pack_uint(out, lane->in.held);
    group_address_member(group, member);
    post_send_draft(&group->post);
    lane->owes_status = false;
    lane->told_full = full;
}

void lanes_turn(struct group *group)
{
    for (size_t member = 0; member < group->view->count; member++) {
        struct lane *lane = group->view->peers[member].contact.lane;
        if (!lane)
            continue;
        send_packets(group, lane, member);
        state_spool(&lane->state, &lane->spool);
        if (member == group->view->self)
            continue;
        for (enum asking asking; (asking = stream_asking(&lane->in, group->now_ms));) {
            group_address_member(group, member);
            stream_ask(&lane->in, STREAM_LANE, asking, &group->post, group->now_ms);
        }
        group_wake_by(group, lane->in.retry_ms);
        send_status(group, lane, member);
    }
}
