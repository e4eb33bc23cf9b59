/* The other nodes: who is in the view, what they report, and the messages to and from them. */
#include <stdio.h>

#include "base/pack.h"
#include "groups/frame.h"
#include "runtime/log/replica_state.h"

struct replica_peer *peer_find(const struct replica *replica, uint64_t member)
{
    EACH_PEER (peer, replica)
        if (peer->member == member)
            return peer;
    return NULL;
}

bool peer_is_kin(const struct replica *replica, const struct replica_peer *peer)
{
    uint64_t cluster = replica->ledger.oath.cluster;
    return peer->heard && cluster && peer->report.oath.cluster == cluster;
}

int peer_compare_log(const struct replica *replica, const struct replica_peer *peer)
{
    const struct ledger *own = &replica->ledger;
    const struct replica_report *report = &peer->report;

    if (report->epoch != own->charter.epoch)
        return report->epoch > own->charter.epoch ? 1 : -1;
    return (report->position > own->position) - (report->position < own->position);
}

/* A folder that was copied to a second node does not bring its seat along. */
static bool is_usurped(const struct replica *replica, const struct replica_peer *peer,
                       const struct chair *seat)
{
    EACH_PEER (other, replica)
        if (other != peer && peer_is_kin(replica, other) && other->report.oath.seat == seat->id &&
            place_equal(&other->report.place, &seat->place))
            return true;
    return false;
}

int peer_seat(const struct replica *replica, const struct replica_peer *peer)
{
    const struct charter *charter = &replica->ledger.charter;
    int seat = peer_is_kin(replica, peer) ? charter_find(charter, peer->report.oath.seat) : -1;

    return seat >= 0 && is_usurped(replica, peer, &charter->seats[seat]) ? -1 : seat;
}

size_t peers_count_seats(const struct replica *replica,
                         bool (*test)(const struct replica *replica,
                                      const struct replica_peer *peer))
{
    unsigned seats = 0;

    EACH_PEER (peer, replica) {
        int seat = peer_seat(replica, peer);
        if (seat >= 0 && test(replica, peer))
            seats |= 1U << seat;
    }
    return (size_t)__builtin_popcount(seats);
}

struct buffer *peers_draft(struct replica *replica, enum replica_message kind, size_t items)
{
    buffer_truncate(&replica->draft, 0);
    pack_array(&replica->draft, 1 + items);
    pack_uint(&replica->draft, kind);
    return &replica->draft;
}

bool replica_has_room(const struct replica *replica, uint64_t member)
{
    return !replica->group || group_has_room(replica->group, member);
}

/*
 * The group can be a view ahead of the events that have been taken from it, and a member that is
 * not in that view is about to be parted from in any case.
 */
bool replica_tell(struct replica *replica, uint64_t member, const struct buffer *message)
{
    struct error error;
    int status = message->failed ? MUSTER_ENOMEM : MUSTER_OK;

    if (!status && replica->group && peer_find(replica, member))
        status = group_send_to(replica->group, member, buffer_slice(message), &error);
    replica_need(replica, status != MUSTER_ENOMEM);
    return status != MUSTER_EPENDING && status != MUSTER_ENOMEM;
}

static enum replica_role role_to_show(const struct replica *replica)
{
    bool settled =
        replica->state == MACHINE_SOUND && log_durable(replica->log) == log_appended(replica->log);

    if (replica->role >= ROLE_FOLLOWER)
        return replica->role;
    return settled && !replica->blocked && !replica->retired ? replica->role : ROLE_ABSENT;
}

void peers_update_own(struct replica *replica)
{
    struct replica_peer *self = &replica->peers[0];
    enum replica_role role = role_to_show(replica);
    bool electing = role == ROLE_IDLE || role == ROLE_CANDIDATE;

    self->heard = true;
    self->report = (struct replica_report){
        .role = role,
        .oath = replica->sworn,
        .nonce = replica->nonce,
        .epoch = electing ? replica->ledger.charter.epoch : 0,
        .position = electing ? replica->ledger.position : 0,
        .place = replica->place,
        .full = replica_is_full(replica),
        .cramped = replica->cramped.lasts,
        .descriptors = log_lacks_descriptors(replica->log),
        .trial = replica->trial,
    };
}

void peers_report(struct replica *replica)
{
    const struct replica_report *report = &replica->peers[0].report;
    struct buffer *out = peers_draft(replica, MESSAGE_REPORT, OATH_ITEMS + 10);

    pack_uint(out, report->role);
    oath_pack(out, &report->oath);
    pack_uint(out, report->nonce);
    pack_uint(out, report->epoch);
    pack_uint(out, report->position);
    pack_bytes(out, place_bytes(&report->place));
    pack_bool(out, report->full);
    pack_bool(out, report->cramped);
    pack_bool(out, report->descriptors);
    pack_uint(out, report->trial.spare);
    pack_bool(out, report->trial.failed);
    if (!slice_equal(buffer_slice(out), buffer_slice(&replica->report))) {
        buffer_truncate(&replica->report, 0);
        pack_raw(&replica->report, buffer_slice(out));
        replica->reports++;
    }
    EACH_PEER (peer, replica)
        if (peer != replica->peers && peer->told != replica->reports &&
            replica_tell(replica, peer->member, out))
            peer->told = replica->reports;
}

static void receive_report(struct replica *replica, struct replica_peer *peer, struct reader *items)
{
    uint64_t role = read_uint(items);
    struct replica_report report = {(enum replica_role)role, .oath = oath_read(items)};

    report.nonce = read_uint(items);
    report.epoch = read_uint(items);
    report.position = read_uint(items);
    report.place = read_place(items);
    report.full = read_bool(items);
    report.cramped = read_bool(items);
    report.descriptors = read_bool(items);
    report.trial.spare = read_uint(items);
    report.trial.failed = read_bool(items);
    if (items->bad || role > ROLE_LEADER || report.trial.spare > LOG_MAX_SPARE_BYTES)
        return;
    peer->report = report;
    peer->heard = true;
    if (role != ROLE_FOLLOWER)
        feed_end(replica, &peer->feed);
    if (peer->member == replica_leader(replica) &&
        (role != ROLE_LEADER || report.oath.promised != replica->ledger.oath.promised))
        replica_resign(replica);
}

static void receive_message(struct replica *replica, uint64_t from, struct slice message)
{
    struct replica_peer *peer = peer_find(replica, from);

    if (!peer || !value_scan(message))
        return;
    struct reader items = reader_open(message.data);
    uint64_t kind = read_uint(&items);

    if (kind >= REPLICA_MACHINE_KINDS)
        replica->machine.on_message(replica->machine.arg, from, kind, &items);
    else if (kind == MESSAGE_REPORT)
        receive_report(replica, peer, &items);
    else if (kind <= MESSAGE_ACK && replica->role == ROLE_LEADER)
        feed_receive(replica, peer, kind, &items);
    else if (kind > MESSAGE_ACK && from == replica_leader(replica))
        follower_receive(replica, kind, &items);
}

static void part(struct replica *replica, struct replica_peer *peer)
{
    uint64_t member = peer->member;

    if (member == replica_leader(replica))
        replica_resign(replica);
    feed_end(replica, &peer->feed);
    *peer = replica->peers[--replica->peer_count];
    replica->machine.on_parted(replica->machine.arg, member);
}

void peers_clear(struct replica *replica)
{
    replica_resign(replica);
    while (replica->peer_count > 1)
        part(replica, &replica->peers[1]);
    replica->peers[0].member = 0;
}

static bool is_in(const muster_view *view, uint64_t member)
{
    for (size_t i = 0; i < view->count; i++)
        if (view->members[i].id == member)
            return true;
    return false;
}

static void enter_view(struct replica *replica, const muster_view *view)
{
    if (view->members[view->self].id != replica->peers[0].member)
        peers_clear(replica);
    replica->peers[0].member = view->members[view->self].id;
    for (size_t i = replica->peer_count; i-- > 1;)
        if (!is_in(view, replica->peers[i].member))
            part(replica, &replica->peers[i]);

    for (const muster_member *member = view->members; member < view->members + view->count;
         member++) {
        struct replica_peer *peer = peer_find(replica, member->id);
        if (!peer && replica->peer_count < replica->options.nodes)
            *(peer = &replica->peers[replica->peer_count++]) =
                (struct replica_peer){.member = member->id};
        if (peer)
            snprintf(peer->name, sizeof peer->name, "%s", member->name);
    }
    replica->blocked = false;
    replica->ended.status = MUSTER_OK;
    replica->calm_ms = replica->now_ms;
}

static void receive_event(struct replica *replica, const struct group_event *told)
{
    const muster_group_event *event = &told->event;

    switch (event->kind) {
    case MUSTER_GROUP_DIRECT:
        receive_message(replica, event->from.id, (struct slice){event->data, event->size});
        break;
    case MUSTER_GROUP_VIEW:
        enter_view(replica, event->view);
        break;
    case MUSTER_GROUP_BLOCKED:
        replica->blocked = true;
        replica_resign(replica);
        break;
    case MUSTER_GROUP_ENDED:
        error_format(&replica->ended, event->status, "%s", told->cause);
        replica->group = NULL;
        peers_clear(replica);
        break;
    case MUSTER_GROUP_EXCLUDED:
        peers_clear(replica);
        break;
    default:
        break;
    }
}

void peers_receive(struct replica *replica)
{
    struct group_event told;

    while (replica->group && !replica->failure.status && group_next_event(replica->group, &told))
        receive_event(replica, &told);
}
