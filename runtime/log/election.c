/*
 * Choosing a leader. A node stands by promising a new epoch to itself, and the others back it by
 * promising the same, each epoch once, if its log is no worse than theirs. So the winner holds
 * whatever a majority held.
 *
 * Timing decides only who stands, and is no part of safety. The node with the best log goes first,
 * since anyone whose log is longer than the winner's has to take a whole copy. After a handover,
 * those with room go before those without.
 */
#include "runtime/log/replica_state.h"

enum {
    FIRST_PATIENCE_MS = 500,
    LAST_PATIENCE_MS = 16000,
    DEFERENCE_MS = 200, /* to each node with a better claim */
    DOUBT_MS = 40,      /* to each that may yet turn out to have one */
};

void election_reset(struct replica *replica)
{
    replica->calm_ms = replica->now_ms;
    replica->patience_ms = FIRST_PATIENCE_MS;
}

static bool could_back_us(const struct replica *replica, const struct replica_peer *peer)
{
    return peer_is_electing(peer) && !peer->report.full && peer_compare_log(replica, peer) <= 0;
}

static bool backs_us(const struct replica *replica, const struct replica_peer *peer)
{
    const struct oath *oath = &peer->report.oath;
    return oath->promised == replica->ledger.oath.promised && oath->backs == replica->nonce;
}

static void promise(struct replica *replica, uint64_t epoch, uint64_t to)
{
    replica->ledger.oath.promised = epoch;
    replica->ledger.oath.backs = to;
    replica_swear(replica);
}

/* A candidate gets time to win, and more each time, in case the disks are slow. */
static void note_bid(struct replica *replica, uint64_t epoch)
{
    if (epoch <= replica->latest_bid)
        return;
    replica->latest_bid = epoch;
    replica->calm_ms = replica->now_ms + replica->patience_ms;
    replica->patience_ms = MIN(2 * replica->patience_ms, LAST_PATIENCE_MS);
}

static bool may_follow(const struct replica *replica, const struct replica_peer *peer)
{
    const struct oath *own = &replica->ledger.oath;
    bool blank = !own->promised && !own->lineage;

    return peer != replica->peers && peer->report.role == ROLE_LEADER &&
           (blank || peer_is_kin(replica, peer)) && peer->report.oath.promised >= own->promised;
}

/* The leader of the latest epoch that we may follow, or NULL. */
static const struct replica_peer *find_leader(const struct replica *replica)
{
    const struct replica_peer *found = NULL;

    EACH_PEER (peer, replica)
        if (may_follow(replica, peer) &&
            (!found || peer->report.oath.promised > found->report.oath.promised))
            found = peer;
    return found;
}

static void back_a_candidate(struct replica *replica)
{
    EACH_PEER (peer, replica) {
        const struct replica_report *report = &peer->report;
        if (report->role != ROLE_CANDIDATE || !peer_is_kin(replica, peer))
            continue;
        note_bid(replica, report->oath.promised);
        if (report->oath.promised > replica->ledger.oath.promised &&
            peer_compare_log(replica, peer) >= 0) {
            replica->role = ROLE_IDLE;
            promise(replica, report->oath.promised, report->nonce);
        }
    }
}

/* A log with no epoch may lack the data that another node brought, so every node must be heard. */
static bool may_be_first(const struct replica *replica)
{
    EACH_PEER (peer, replica) {
        bool forgot = !peer->report.oath.promised && replica->ledger.oath.promised;
        if (!could_back_us(replica, peer) || !(forgot || peer_is_kin(replica, peer)))
            return false;
    }
    return !founding_obstacle(replica);
}

static int64_t deference_ms(const struct replica *replica)
{
    int64_t ms = 0;

    EACH_PEER (peer, replica) {
        int order = peer_compare_log(replica, peer);
        if (peer->report.trial.failed != replica->trial.failed)
            ms += replica->trial.failed ? DEFERENCE_MS : 0;
        else if (!peer_is_electing(peer))
            ms += DOUBT_MS;
        else if (peer_seat(replica, peer) >= 0 &&
                 (order > 0 || (order == 0 && peer->member < replica->peers[0].member)))
            ms += DEFERENCE_MS;
    }
    return ms;
}

static void consider_standing(struct replica *replica)
{
    const struct replica_peer *self = replica->peers;
    uint64_t epoch = replica->ledger.oath.promised;

    if (!replica_is_sworn(replica) || !peer_is_electing(self) || peer_seat(replica, self) < 0 ||
        !replica_is_majority(replica, peers_count_seats(replica, could_back_us)) ||
        (replica->ledger.charter.epoch == 0 && !may_be_first(replica)) ||
        !replica_is_due(replica, replica->calm_ms + deference_ms(replica)))
        return;
    EACH_PEER (peer, replica)
        if (peer_is_kin(replica, peer))
            epoch = MAX(epoch, peer->report.oath.promised);
    replica->role = ROLE_CANDIDATE;
    promise(replica, epoch + 1, replica->nonce);
    note_bid(replica, epoch + 1);
}

void election_turn(struct replica *replica)
{
    const struct replica_peer *leader = find_leader(replica);

    if (leader && leader->member != replica_leader(replica))
        replica_resign(replica);
    if (replica->role >= ROLE_FOLLOWER || replica->state != MACHINE_SOUND ||
        !replica_is_due(replica, replica->follow_ms))
        return;
    if (leader) {
        follower_begin(replica, leader);
    } else if (replica->role == ROLE_CANDIDATE && replica_is_sworn(replica) &&
               replica_is_majority(replica, peers_count_seats(replica, backs_us))) {
        leader_begin(replica);
    } else {
        back_a_candidate(replica);
        consider_standing(replica);
    }
}
