/* The leader: it decides what is committed, which tickets have passed, and who has a seat. */
#include <assert.h>

#include "runtime/log/replica_state.h"

enum {
    STALLED_UNITS = 2048 /* that its own disk may fall behind the others' before it makes way */
};

bool leader_is_established(const struct replica *replica)
{
    return replica->role == ROLE_LEADER && replica->leading.committed >= replica->leading.first;
}

void replica_append(struct replica *replica, struct slice record)
{
    assert(replica->role == ROLE_LEADER);
    replica_store(replica, record);
}

static void append_charter(struct replica *replica, const struct charter *charter)
{
    buffer_truncate(&replica->draft, 0);
    ledger_pack_charter(&replica->draft, charter);
    replica_need(replica, !replica->draft.failed);
    if (!replica->draft.failed)
        replica_append(replica, buffer_slice(&replica->draft));
    replica->leading.chartered = replica->ledger.position;
}

void leader_begin(struct replica *replica)
{
    struct charter charter = replica->ledger.charter;
    uint64_t offset = replica->tail.end.offset;
    struct error error;

    replica->role = ROLE_LEADER;
    replica->leading = (struct leading){.passed_offset = offset, .ticketed_offset = offset};
    replica->passed = replica->tickets;
    replica->trial = (struct trial){0};
    charter.epoch = replica->ledger.oath.promised;
    append_charter(replica, &charter);
    replica->leading.first = replica->leading.chartered;
    if (replica->machine.lead(replica->machine.arg, &error))
        replica->failure = error;
}

void leader_end(struct replica *replica)
{
    EACH_PEER (peer, replica)
        feed_end(replica, &peer->feed);
    replica->machine.stand_down(replica->machine.arg);
    buffer_free(&replica->leading.tickets);
}

uint64_t replica_backlog(const struct replica *replica)
{
    return replica->tail.end.offset - replica->leading.passed_offset;
}

uint64_t replica_ticket(struct replica *replica)
{
    struct leading *leading = &replica->leading;
    struct ticket ticket = {replica->ledger.position, replica->tail.end.offset};

    assert(replica->role == ROLE_LEADER);
    buffer_append(&leading->tickets, &ticket, sizeof ticket);
    replica_need(replica, !leading->tickets.failed);
    leading->ticketed_offset = ticket.offset;
    return ++replica->tickets;
}

uint64_t replica_passed(const struct replica *replica)
{
    return replica->passed;
}

/* The most that a majority of the seats has reached. */
static uint64_t reached_by_most(const struct replica *replica, const uint64_t *by_seat)
{
    uint64_t most = 0;

    for (size_t i = 0; i < replica->options.nodes; i++) {
        size_t count = 0;
        for (size_t j = 0; j < replica->options.nodes; j++)
            count += by_seat[j] >= by_seat[i];
        if (replica_is_majority(replica, count))
            most = MAX(most, by_seat[i]);
    }
    return most;
}

static void pass_tickets(struct replica *replica, uint64_t heard)
{
    struct leading *leading = &replica->leading;
    struct ticket ticket;

    while (replica->passed < heard && leading->tickets.size > 0) {
        memcpy(&ticket, leading->tickets.data, sizeof ticket);
        if (ticket.position > leading->committed)
            return;
        leading->passed_offset = ticket.offset;
        buffer_consume(&leading->tickets, sizeof ticket);
        replica->passed++;
    }
}

/*
 * An earlier epoch's record is not safe just because a majority has it: a node with a later epoch
 * could still win without it. It is committed along with this epoch's first.
 */
static void commit(struct replica *replica)
{
    uint64_t durable[REPLICA_MAX_NODES] = {0}, heard[REPLICA_MAX_NODES] = {0};

    EACH_PEER (peer, replica) {
        int seat = peer_seat(replica, peer);
        if (seat < 0)
            continue;
        durable[seat] = peer == replica->peers ? replica->durable : peer->feed.durable;
        heard[seat] = peer == replica->peers ? replica->tickets : peer->feed.ticket;
    }
    uint64_t position = reached_by_most(replica, durable);
    if (position >= replica->leading.first)
        replica->leading.committed = MAX(replica->leading.committed, position);
    pass_tickets(replica, reached_by_most(replica, heard));
}

/* The place in the charter that the peer has, or is about to be told of; or -1. */
static int claim_of(const struct replica *replica, const struct replica_peer *peer)
{
    int seat = charter_find(&replica->ledger.charter, peer->report.nonce);
    return seat >= 0 ? seat : peer_seat(replica, peer);
}

uint64_t leader_seat_for(const struct replica *replica, const struct replica_peer *peer)
{
    int seat = claim_of(replica, peer);
    bool sure = replica->leading.committed >= replica->leading.chartered;

    return sure && seat >= 0 ? replica->ledger.charter.seats[seat].id : 0;
}

/* Whether the disk that was at this address cannot come back to it. */
static bool is_abandoned(const struct replica *replica, const struct place *place)
{
    EACH_PEER (peer, replica)
        if (place_equal(&peer->report.place, place))
            return claim_of(replica, peer) >= 0;
    return !replica_is_on_roster(replica, place);
}

/* The seat of a disk that was at the newcomer's address, or else at one that is abandoned. */
static int find_vacancy(const struct replica *replica, const struct replica_peer *newcomer)
{
    const struct charter *charter = &replica->ledger.charter;
    unsigned claimed = 0;
    int found = -1;

    EACH_PEER (peer, replica) {
        int seat = claim_of(replica, peer);
        if (!peer->heard)
            return -1;
        claimed |= seat >= 0 ? 1U << seat : 0;
    }
    for (size_t i = 0; i < charter->count; i++) {
        if (claimed >> i & 1)
            continue;
        if (place_equal(&charter->seats[i].place, &newcomer->report.place))
            return (int)i;
        if (is_abandoned(replica, &charter->seats[i].place))
            found = (int)i;
    }
    return found;
}

/*
 * The newcomer does not count until it has been told of its seat, which is after this charter has
 * committed. So that takes a majority of the seats that stay, which is one before and after alike.
 */
static void review_seats(struct replica *replica)
{
    struct charter charter = replica->ledger.charter;

    EACH_PEER (peer, replica) {
        int seat = claim_of(replica, peer);
        if (seat >= 0 && place_equal(&charter.seats[seat].place, &peer->report.place))
            continue;
        if (seat < 0 && peer->feed.attempt && (seat = find_vacancy(replica, peer)) >= 0)
            charter.seats[seat].id = peer->report.nonce;
        if (seat >= 0) {
            charter.seats[seat].place = peer->report.place;
            append_charter(replica, &charter);
            return;
        }
    }
}

static bool has_room(const struct replica *replica, const struct replica_peer *peer)
{
    (void)replica;
    return !peer->report.full;
}

/* The leader's machine finds out about its own disk. */
static bool has_spare(const struct replica *replica, const struct replica_peer *peer)
{
    return peer == replica->peers || !peer_is_short(peer);
}

/* One that cannot commit is better gone, so that its clients are told why. */
static bool must_make_way(const struct replica *replica)
{
    EACH_PEER (peer, replica)
        if (peer_is_kin(replica, peer) &&
            peer->report.oath.promised > replica->ledger.oath.promised)
            return true;
    bool stalled = log_backlog(replica->log) >
                   replica_backlog(replica) + STALLED_UNITS * replica->options.unit_bytes;
    return stalled || !replica_is_majority(replica, peers_count_seats(replica, has_room));
}

void leader_turn(struct replica *replica)
{
    if (must_make_way(replica)) {
        replica_resign(replica);
        return;
    }
    commit(replica);
    replica->leading.cramped = !replica_is_majority(replica, peers_count_seats(replica, has_spare));
    if (replica->leading.committed >= replica->leading.chartered)
        review_seats(replica);
}

/*
 * A newcomer waits for a commit. Else it could be left with the only log that has an epoch: it
 * cannot stand, and while there is a better log than theirs, nor can the founders.
 */
static bool may_feed(const struct replica *replica, const struct replica_peer *peer)
{
    return peer->feed.attempt && peer->told == replica->reports &&
           (leader_is_established(replica) || peer_seat(replica, peer) >= 0);
}

void leader_send(struct replica *replica)
{
    if (replica->leading.ticketed_offset < replica->tail.end.offset)
        replica_ticket(replica); /* tickets also measure the backlog */
    EACH_PEER (peer, replica)
        if (may_feed(replica, peer))
            feed_send(replica, peer);
}
