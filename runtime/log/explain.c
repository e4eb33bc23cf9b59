/* What a replica tells people: how it stands, and why it cannot serve. */
#include "runtime/log/replica_state.h"

/* As far as this node can tell. Only a log that is no better than ours is judged by our charter. */
static bool has_vote(const struct replica *replica, const struct replica_peer *peer)
{
    const struct oath *oath = &peer->report.oath;

    if (!oath->seat || (replica->ledger.oath.cluster && !peer_is_kin(replica, peer)))
        return false;
    for (const struct replica_peer *earlier = replica->peers; earlier < peer; earlier++)
        if (earlier->report.oath.seat == oath->seat)
            return false;
    return !peer_is_electing(peer) || peer_compare_log(replica, peer) > 0 ||
           charter_find(&replica->ledger.charter, oath->seat) >= 0;
}

static size_t count_votes(const struct replica *replica, bool even_full)
{
    size_t count = 0;

    EACH_PEER (peer, replica)
        count += has_vote(replica, peer) && (even_full || !peer->report.full);
    return count;
}

static const struct replica_peer *find_full(const struct replica *replica)
{
    EACH_PEER (peer, replica)
        if (peer->report.full && has_vote(replica, peer))
            return peer;
    return NULL;
}

static int blame(const struct replica_peer *peer, struct error *cause)
{
    return peer->report.descriptors
               ? error_set(cause, MUSTER_ELIMIT, "too many files are open on %s", peer->name)
               : error_set(cause, MUSTER_EFULL, "the disk of %s is full", peer->name);
}

int replica_check_room(const struct replica *replica, struct error *cause)
{
    if (replica->leading.cramped)
        EACH_PEER (peer, replica)
            if (peer != replica->peers && peer_is_short(peer) && peer_seat(replica, peer) >= 0)
                return blame(peer, cause);
    return MUSTER_OK;
}

static void explain_full(const struct replica_peer *peer, struct error *why)
{
    struct error cause;

    blame(peer, &cause);
    error_format(why, MUSTER_EUNREACHABLE, "no majority: %s", cause.text);
}

static size_t count_heard(const struct replica *replica)
{
    size_t count = 0;

    EACH_PEER (peer, replica)
        count += peer->heard;
    return count;
}

bool replica_explain(const struct replica *replica, struct error *why)
{
    size_t nodes = replica->options.nodes;
    bool promised = founding_is_over(replica);
    const char *obstacle = promised ? NULL : founding_obstacle(replica);
    const struct replica_peer *full = find_full(replica);
    bool all_heard = count_heard(replica) == replica->peer_count, lasting = true;

    if (replica_is_full(replica) && log_lacks_descriptors(replica->log))
        error_format(why, MUSTER_EUNREACHABLE,
                     "this node cannot keep up with the cluster: too many files are open");
    else if (replica_is_full(replica))
        error_format(why, MUSTER_EUNREACHABLE,
                     "this node's disk is too full to keep up with the cluster; free some space");
    else if (replica->ended.status)
        error_format(why, MUSTER_EUNREACHABLE, "no majority: %s", replica->ended.text);
    else if (replica->blocked || !replica_is_majority(replica, replica->peer_count))
        error_format(why, MUSTER_EUNREACHABLE,
                     "no majority: this node reaches fewer than %zu of the cluster's %zu nodes",
                     nodes / 2 + 1, nodes);
    else if (all_heard && obstacle)
        error_format(why, MUSTER_EUNREACHABLE, "no majority yet: %s", obstacle);
    else if (all_heard && promised && !replica_is_majority(replica, count_votes(replica, true)))
        error_format(
            why, MUSTER_EUNREACHABLE,
            "no majority: fewer than %zu of the nodes that are up hold this cluster's data",
            nodes / 2 + 1);
    else if (all_heard && full && !replica_is_majority(replica, count_votes(replica, false)))
        explain_full(full, why);
    else
        lasting = false;
    if (!lasting)
        error_format(why, MUSTER_EUNREACHABLE, "the cluster is choosing a leader");
    return lasting;
}

/* A leader counts from what is committed, or the asker's own hello would always show. */
static uint64_t lag_of(const struct replica *replica)
{
    uint64_t position = replica->role == ROLE_LEADER
                            ? replica->leading.committed
                            : MAX(replica->ledger.position, replica->following.leader_position);
    uint64_t least = replica->state == MACHINE_SOUND ? replica->durable : 0;

    EACH_PEER (peer, replica)
        if (replica->role == ROLE_LEADER && peer != replica->peers)
            least = MIN(least, peer->feed.durable);
    return position - MIN(least, position);
}

const char *replica_name(const struct replica *replica, uint64_t member)
{
    const struct replica_peer *peer = member ? peer_find(replica, member) : replica->peers;
    return peer ? peer->name : NULL;
}

static void add_member(struct replica_stats *stats, const struct replica *replica,
                       const struct replica_peer *peer)
{
    uint64_t committed = replica->leading.committed;
    const char *role = peer->report.role == ROLE_LEADER     ? "leader"
                       : peer->report.role == ROLE_FOLLOWER ? "follower"
                                                            : "waiting";
    int64_t lag = -1;

    if (peer == replica->peers) {
        role = stats->role;
        lag = replica->role == ROLE_LEADER ? 0 : (int64_t)stats->lag;
    } else if (replica->role == ROLE_LEADER) {
        role = peer->feed.told_seat ? role : "waiting";
        lag = (int64_t)(committed - MIN(peer->feed.durable, committed));
    }
    if (peer != replica->peers && peer->heard &&
        !replica_is_on_roster(replica, &peer->report.place))
        stats->unlisted = peer->name;
    stats->members[stats->count] = peer->name;
    stats->roles[stats->count] = role;
    stats->lags[stats->count++] = lag;
}

struct replica_stats replica_stats(const struct replica *replica)
{
    const struct replica_peer *leader = replica->role == ROLE_LEADER ? replica->peers
                                        : replica_leader(replica)
                                            ? peer_find(replica, replica_leader(replica))
                                            : NULL;
    bool follows =
        replica->following.ready && replica_is_sworn(replica) && !replica_is_full(replica);
    struct replica_stats stats = {
        .role = leader_is_established(replica) ? "leader"
                : follows                      ? "follower"
                                               : "waiting",
        .cluster = replica->sworn.cluster,
        .epoch = replica->sworn.promised,
        .log_epoch = replica->ledger.charter.epoch,
        .position = replica->ledger.position,
        .full = replica_is_full(replica),
        .lag = lag_of(replica),
        .copies = replica->copies,
        .handovers = replica->handovers,
        .shortage = log_shortage(replica->log),
        .leader = leader ? leader->name : NULL,
    };

    EACH_PEER (peer, replica)
        if (peer->member && !(replica->blocked && peer != replica->peers))
            add_member(&stats, replica, peer);
    return stats;
}
