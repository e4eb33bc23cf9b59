/*
 * A follower applies and stores each record as it comes, and says how far its disk has got.
 *
 * A copy goes into a snapshot, which replaces the whole log in one rename. Until then the disk
 * holds the old log, which may be what an earlier majority counted on.
 */
#include "base/pack.h"
#include "runtime/log/replica_state.h"

enum {
    WINDOW_UNITS = 64,
    /* After a copy for which there was no room. Each try costs a reading of the whole log. */
    FIRST_RETRY_MS = 1000,
    LAST_RETRY_MS = 16000,
};

uint64_t replica_leader(const struct replica *replica)
{
    return replica->role == ROLE_FOLLOWER ? replica->following.member : 0;
}

void follower_begin(struct replica *replica, const struct replica_peer *leader)
{
    struct oath *oath = &replica->ledger.oath;
    const struct replica_report *report = &leader->report;

    if (oath->cluster != report->oath.cluster)
        *oath = (struct oath){.cluster = report->oath.cluster};
    if (oath->promised < report->oath.promised) {
        oath->promised = report->oath.promised;
        oath->backs = report->nonce;
        replica_swear(replica);
    }
    replica->role = ROLE_FOLLOWER;
    replica->following = (struct following){leader->member, .attempt = ++replica->attempts};
}

void follower_end(struct replica *replica)
{
    uint64_t leader = replica->following.member;

    if (replica->state == MACHINE_COPYING) {
        log_snapshot_cancel(replica->log);
        replica->state = MACHINE_SPOILT;
    }
    buffer_free(&replica->following.input);
    replica->following = (struct following){0};
    replica->machine.on_parted(replica->machine.arg, leader);
}

void follower_give_up(struct replica *replica)
{
    replica_resign(replica);
    replica->state = MACHINE_SPOILT;
    replica->retry_ms = MIN(MAX(2 * replica->retry_ms, FIRST_RETRY_MS), LAST_RETRY_MS);
    replica->follow_ms = replica->now_ms + replica->retry_ms;
}

static void take_seat(struct replica *replica, uint64_t seat)
{
    replica->following.ready = true;
    if (seat != replica->nonce)
        return;
    replica->ledger.oath.seat = seat;
    replica_swear(replica);
}

static void receive_stream(struct replica *replica, struct reader *items)
{
    struct following *following = &replica->following;

    following->ticket = read_uint(items);
    following->leader_position = read_uint(items);
    struct slice bytes = read_bytes(items);
    following->leader_live_bytes = read_uint(items);
    buffer_append(&following->input, bytes.data, bytes.size);
    following->received += bytes.size;
    replica_need(replica, !following->input.failed);
}

void follower_receive(struct replica *replica, uint64_t kind, struct reader *items)
{
    struct following *following = &replica->following;

    if (read_uint(items) != following->attempt)
        return;
    if (kind == MESSAGE_START)
        following->phase = read_bool(items) ? FOLLOW_CLEARING : FOLLOW_STARTED;
    else if (kind == MESSAGE_STREAM)
        receive_stream(replica, items);
    else if (kind == MESSAGE_READY)
        take_seat(replica, read_uint(items));
    else if (kind == MESSAGE_DROP)
        replica_resign(replica);
}

static void apply(struct replica *replica, struct slice record)
{
    struct error error;

    if (!replica_owns(record) && replica->machine.apply(replica->machine.arg, record, &error))
        replica->failure = error;
}

/* The leader's mark ends the copy. Its place in the log becomes ours, but its oath does not. */
static void end_copy(struct replica *replica, struct slice mark)
{
    struct ledger *installed = &replica->installed;

    if (!ledger_read_mark(mark, installed)) {
        error_format(&replica->failure, MUSTER_EPROTOCOL, "the leader's copy makes no sense");
        return;
    }
    installed->oath = replica->ledger.oath;
    buffer_truncate(&replica->draft, 0);
    ledger_pack_mark(&replica->draft, installed);
    replica_need(replica, !replica->draft.failed);
    if (replica->draft.failed)
        return;
    log_snapshot_add(replica->log, buffer_slice(&replica->draft));
    log_snapshot_end(replica->log);
    replica->state = MACHINE_INSTALLING;
    replica->due_ms = replica->now_ms;
}

/* False if the record must wait. */
static bool take_copied(struct replica *replica, struct slice record)
{
    int status = log_snapshot_ready(replica->log);

    if (status == MUSTER_EPENDING)
        return false;
    if (status) {
        follower_give_up(replica);
        return false;
    }
    if (replica_owns(record)) {
        end_copy(replica, record);
    } else {
        apply(replica, record);
        log_snapshot_add(replica->log, record);
    }
    return true;
}

static bool take(struct replica *replica, struct slice record)
{
    if (replica->state == MACHINE_COPYING)
        return take_copied(replica, record);
    if (replica->state != MACHINE_SOUND || !shortage_admits(replica, record.size))
        return false;
    apply(replica, record);
    replica_store(replica, record);
    return true;
}

/* A new attempt, so that what is still on its way is ignored. Clients keep their tunnels. */
static void ask_for_copy(struct replica *replica)
{
    struct following *following = &replica->following;

    buffer_free(&following->input);
    *following = (struct following){following->member, ++replica->attempts, .wants_copy = true};
}

void follower_turn(struct replica *replica)
{
    struct following *following = &replica->following;
    struct slice record;
    size_t size;

    if (following->phase == FOLLOW_CLEARING && log_snapshot_force(replica->log)) {
        replica->machine.clear(replica->machine.arg);
        replica->state = MACHINE_COPYING;
        following->phase = FOLLOW_STARTED;
    }
    while (following->phase == FOLLOW_STARTED && !replica->failure.status &&
           (size = records_peek(buffer_slice(&following->input), &record)) && take(replica, record))
        buffer_consume(&following->input, size);
    if (replica_is_sound(replica) && following->input.size > 0 &&
        shortage_allows_copy(replica, following->leader_live_bytes))
        ask_for_copy(replica);
}

static void send_follow(struct replica *replica)
{
    struct following *following = &replica->following;
    struct buffer *out = peers_draft(replica, MESSAGE_FOLLOW, 4);

    pack_uint(out, replica->ledger.oath.promised);
    pack_uint(out, following->attempt);
    pack_uint(out, following->wants_copy ? 0 : replica->ledger.charter.epoch);
    pack_uint(out, replica->ledger.position);
    if (replica_tell(replica, following->member, out))
        following->phase = FOLLOW_ASKED;
}

/* A ticket that came with records is acknowledged with them, which saves a message. */
static void send_ack(struct replica *replica)
{
    struct following *following = &replica->following;
    uint64_t window = WINDOW_UNITS * replica->options.unit_bytes;
    struct slice record;
    bool matches = replica->state == MACHINE_SOUND && replica_is_sworn(replica);
    bool behind = log_backlog(replica->log) > window ||
                  records_peek(buffer_slice(&following->input), &record);
    uint64_t durable = matches ? replica->durable : following->told_durable;
    uint64_t ticket = matches ? following->ticket : following->told_ticket;
    uint64_t credit = behind ? following->told_credit : following->received + window;

    if (durable == following->told_durable && credit < following->told_credit + window / 4 &&
        (ticket == following->told_ticket || durable < replica->ledger.position))
        return;
    struct buffer *out = peers_draft(replica, MESSAGE_ACK, 4);
    pack_uint(out, following->attempt);
    pack_uint(out, durable);
    pack_uint(out, ticket);
    pack_uint(out, credit);
    if (replica_tell(replica, following->member, out)) {
        following->told_durable = durable;
        following->told_ticket = ticket;
        following->told_credit = credit;
    }
}

void follower_send(struct replica *replica)
{
    const struct replica_peer *leader = peer_find(replica, replica->following.member);

    if (!leader || leader->told != replica->reports)
        return;
    if (replica->following.phase == FOLLOW_ASKING)
        send_follow(replica);
    else if (replica->following.phase == FOLLOW_STARTED)
        send_ack(replica);
}
