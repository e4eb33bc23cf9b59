/*
 * A leader whose disk is full makes way, if that helps.
 *
 * It sets the followers a trial: to reserve what it could not, and an eighth more. If those that
 * pass are a majority without it, it lets all that it has logged commit, so that it will need no
 * copy, and resigns. Whoever failed the trial stands last in the election.
 *
 * A successor has thus shown that it has more room. So disks that are equally full keep their
 * leader, which refuses writes and can be drained.
 */
#include "runtime/log/replica_state.h"

enum {
    MARGIN_SHARE = 8,
    PATIENCE_MS = 1000, /* for which changes wait for the followers' answers */
    TRIAL_MS = 5000,    /* the most that one lasts, and the least between two */
};

static bool has_answered(const struct replica *replica, const struct replica_peer *peer)
{
    return peer->report.trial.spare == replica->trial.spare;
}

static bool may_pass(const struct replica *replica, const struct replica_peer *peer)
{
    return peer != replica->peers && !peer_is_short(peer) &&
           !(has_answered(replica, peer) && peer->report.trial.failed);
}

static bool has_passed(const struct replica *replica, const struct replica_peer *peer)
{
    return may_pass(replica, peer) && has_answered(replica, peer) && peer->feed.told_seat;
}

static bool is_awaited(const struct replica *replica, const struct replica_peer *peer)
{
    return peer->feed.told_seat && !has_answered(replica, peer);
}

static bool is_hopeful(const struct replica *replica)
{
    return replica_is_majority(replica, peers_count_seats(replica, may_pass));
}

bool replica_hand_over(struct replica *replica, uint64_t bytes)
{
    if (replica->role != ROLE_LEADER || replica->trial.spare ||
        replica->now_ms < replica->retrial_ms)
        return false;
    replica->trial = (struct trial){shortage_pad(replica, bytes + bytes / MARGIN_SHARE), true};
    if (!is_hopeful(replica)) {
        replica->trial = (struct trial){0};
        return false;
    }
    replica->leading.trial_ms = replica->due_ms = replica->now_ms;
    /* A slow disk, if asked anew after the trial, might refuse only in time for the next one. */
    log_keep_refusal(replica->log, true);
    return true;
}

bool replica_is_handing_over(const struct replica *replica)
{
    const struct leading *leading = &replica->leading;
    return replica->role == ROLE_LEADER && replica->trial.spare &&
           (leading->leaving || replica->now_ms < leading->trial_ms + PATIENCE_MS);
}

static void judge_trial(struct replica *replica)
{
    struct leading *leading = &replica->leading;
    /* One that has yet to find out that it has no room could win the election. */
    bool decided = replica_is_due(replica, leading->trial_ms + PATIENCE_MS) ||
                   peers_count_seats(replica, is_awaited) == 0;

    leading->leaving =
        decided && replica_is_majority(replica, peers_count_seats(replica, has_passed));
    replica->retrial_ms = replica->now_ms + TRIAL_MS;
    if (leading->leaving && leading->committed == replica->ledger.position) {
        replica->handovers++;
        replica_resign(replica);
    } else if (!leading->leaving &&
               (!is_hopeful(replica) || replica_is_due(replica, leading->trial_ms + TRIAL_MS))) {
        replica->trial = (struct trial){0};
    }
}

/* One that has just been a full leader is no successor: it could not hand over again yet. */
static int reserve(struct replica *replica, uint64_t spare)
{
    if (replica->now_ms < replica->retrial_ms)
        return MUSTER_EFULL;
    return replica_is_sound(replica) ? log_reserve(replica->log, 0, spare) : MUSTER_EPENDING;
}

/* The answer outlasts the leader, for the sake of the election. */
static void sit_trial(struct replica *replica)
{
    uint64_t spare = peer_find(replica, replica_leader(replica))->report.trial.spare;

    if (spare == replica->trial.spare)
        return;
    int status = spare ? reserve(replica, spare) : MUSTER_EPENDING;

    replica->trial = (struct trial){0};
    if (status != MUSTER_EPENDING)
        replica->trial = (struct trial){spare, status != MUSTER_OK};
}

void handover_turn(struct replica *replica)
{
    if (replica->role == ROLE_FOLLOWER)
        sit_trial(replica);
    else if (replica->role == ROLE_LEADER && replica->trial.spare)
        judge_trial(replica);
    log_keep_refusal(replica->log, replica_is_handing_over(replica));
}
