/*
 * What a leader sends one follower: its records from where that follower's log ends, or else a copy
 * of its machine, a mark, and its records from there. Each follower gives its own credit, so a slow
 * one holds up nobody.
 */
#include "base/pack.h"
#include "runtime/log/replica_state.h"

void feed_end(struct replica *replica, struct replica_feed *feed)
{
    if (feed->copy)
        replica->machine.copy_free(feed->copy);
    buffer_free(&feed->copied);
    *feed = (struct replica_feed){0};
}

static void drop(struct replica *replica, struct replica_feed *feed)
{
    uint64_t attempt = feed->attempt;

    feed_end(replica, feed);
    *feed = (struct replica_feed){attempt, .phase = FEED_DROPPING};
}

static void receive_follow(struct replica *replica, struct replica_feed *feed, struct reader *items)
{
    uint64_t asked = read_uint(items), attempt = read_uint(items);
    uint64_t epoch = read_uint(items), position = read_uint(items);

    if (items->bad || asked != replica->ledger.oath.promised)
        return;
    feed_end(replica, feed);
    feed->attempt = attempt;
    feed->goal = replica->ledger.position;
    /* Logs that have no epoch have nothing to show that they agree. */
    if (epoch > 0 && tail_find(&replica->tail, epoch, position, &feed->offset))
        return;
    if (!(feed->copy = replica->machine.copy_begin(replica->machine.arg)))
        drop(replica, feed);
}

void feed_receive(struct replica *replica, struct replica_peer *peer, uint64_t kind,
                  struct reader *items)
{
    struct replica_feed *feed = &peer->feed;

    if (kind == MESSAGE_FOLLOW) {
        receive_follow(replica, feed, items);
        return;
    }
    uint64_t attempt = read_uint(items), durable = read_uint(items);
    uint64_t ticket = read_uint(items), credit = read_uint(items);

    if (items->bad || attempt != feed->attempt || feed->phase == FEED_DROPPING)
        return;
    feed->durable = durable;
    feed->ticket = ticket;
    feed->credit = credit;
}

static struct buffer *draft_for(struct replica *replica, const struct replica_feed *feed,
                                enum replica_message kind, size_t items)
{
    struct buffer *out = peers_draft(replica, kind, 1 + items);

    pack_uint(out, feed->attempt);
    return out;
}

static void end_copy(struct replica *replica, struct replica_feed *feed)
{
    buffer_truncate(&replica->draft, 0);
    replica_pack_mark(replica, &replica->draft);
    records_add(&feed->copied, buffer_slice(&replica->draft));
    feed->copied.failed |= replica->draft.failed;
    replica->machine.copy_free(feed->copy);
    feed->copy = NULL;
    feed->offset = replica->tail.end.offset;
    feed->goal = replica->ledger.position;
    feed->phase = FEED_STREAMING;
}

/* Takes about a message's worth of the copy. */
static void continue_copy(struct replica *replica, struct replica_feed *feed)
{
    struct slice record;
    struct error error;
    int status = MUSTER_OK;

    while (feed->copy && !feed->copied.failed && feed->copied.size < replica->options.unit_bytes &&
           !(status = replica->machine.copy_next(feed->copy, &record, &error))) {
        if (record.size)
            records_add(&feed->copied, record);
        else
            end_copy(replica, feed);
    }
    if (status == MUSTER_EPENDING)
        replica->due_ms = replica->now_ms;
    else if (status || feed->copied.failed)
        drop(replica, feed);
}

/* False if there is nothing to send, or no room for it. */
static bool send_piece(struct replica *replica, struct replica_peer *peer)
{
    struct replica_feed *feed = &peer->feed;
    struct slice bytes = buffer_slice(&feed->copied);
    bool from_tail = bytes.size == 0 && feed->phase == FEED_STREAMING;

    if (from_tail)
        bytes = tail_read(&replica->tail, feed->offset);
    bool probe = from_tail && feed->told_ticket < replica->tickets;
    bytes.size = MIN(bytes.size, feed->sent < feed->credit ? replica->options.unit_bytes : 0);
    if (bytes.size == 0 && !probe)
        return false;

    struct buffer *out = draft_for(replica, feed, MESSAGE_STREAM, 4);
    pack_uint(out, replica->tickets);
    pack_uint(out, replica->ledger.position);
    pack_bytes(out, bytes);
    pack_uint(out, replica->machine.live_bytes(replica->machine.arg));
    if (!replica_tell(replica, peer->member, out))
        return false;
    feed->told_ticket = replica->tickets;
    feed->sent += bytes.size;
    if (from_tail)
        feed->offset += bytes.size;
    else
        buffer_consume(&feed->copied, bytes.size);
    return true;
}

static void send_stream(struct replica *replica, struct replica_peer *peer)
{
    struct replica_feed *feed = &peer->feed;

    if (feed->phase == FEED_STREAMING && feed->offset < replica->tail.first_offset)
        drop(replica, feed);
    while (feed->phase != FEED_DROPPING && replica_has_room(replica, peer->member)) {
        if (feed->sent < feed->credit)
            continue_copy(replica, feed);
        if (!send_piece(replica, peer))
            break;
    }
}

static void send_ready(struct replica *replica, struct replica_peer *peer)
{
    struct replica_feed *feed = &peer->feed;
    uint64_t seat = leader_seat_for(replica, peer);

    if (!seat || seat == feed->told_seat ||
        feed->durable < MAX(feed->goal, replica->leading.chartered))
        return;
    struct buffer *out = draft_for(replica, feed, MESSAGE_READY, 1);
    pack_uint(out, seat);
    if (replica_tell(replica, peer->member, out))
        feed->told_seat = seat;
}

void feed_send(struct replica *replica, struct replica_peer *peer)
{
    struct replica_feed *feed = &peer->feed;

    if (feed->phase == FEED_STARTING) {
        struct buffer *out = draft_for(replica, feed, MESSAGE_START, 1);
        pack_bool(out, feed->copy != NULL);
        if (!replica_tell(replica, peer->member, out))
            return;
        feed->phase = feed->copy ? FEED_COPYING : FEED_STREAMING;
    }
    if (feed->phase == FEED_STREAMING)
        send_ready(replica, peer);
    send_stream(replica, peer);
    if (feed->phase == FEED_DROPPING &&
        replica_tell(replica, peer->member, draft_for(replica, feed, MESSAGE_DROP, 0)))
        feed_end(replica, feed);
}
