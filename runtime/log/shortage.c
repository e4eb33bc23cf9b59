/*
 * A follower whose disk is filling up. Like a single node it keeps a spare, and it runs short
 * twice.
 *
 * It is cramped once it cannot keep the whole spare. It goes on storing records, in space that the
 * spare gives up. But a leader that has no majority without it refuses writes, so that this space
 * is left for the takes that drain the cluster.
 *
 * It is starved once the spare is down to half of the live data, and then takes no more records.
 * What is left is its way back: when the leader's data has shrunk to fit there, it takes a copy,
 * which frees its whole log.
 */
#include "runtime/log/replica_state.h"

enum {
    RETRY_MS = 100,
    MARGIN_UNITS = 4,
};

/* A refusal is not asked about again at once, since each ask is a job for the disk. */
static bool reserve(struct replica *replica, struct shortage *shortage, size_t bytes,
                    uint64_t spare)
{
    if (shortage->lasts && !replica_is_due(replica, shortage->retry_ms))
        return false;
    int status = log_reserve(replica->log, bytes, spare);

    if (status == MUSTER_EFULL) {
        *shortage = (struct shortage){true, bytes, replica->now_ms + RETRY_MS};
        replica_is_due(replica, shortage->retry_ms);
    } else if (status == MUSTER_OK) {
        shortage->lasts = false;
    }
    return status == MUSTER_OK;
}

uint64_t shortage_pad(const struct replica *replica, uint64_t bytes)
{
    return bytes + MARGIN_UNITS * replica->options.unit_bytes;
}

bool shortage_admits(struct replica *replica, size_t bytes)
{
    uint64_t spare = shortage_pad(replica, replica->machine.live_bytes(replica->machine.arg) / 2);

    return (!replica->starved.lasts && log_has_plenty(replica->log, bytes, spare)) ||
           reserve(replica, &replica->starved, bytes, spare);
}

bool shortage_allows_copy(const struct replica *replica, uint64_t live_bytes)
{
    return replica->starved.lasts && !log_lacks_descriptors(replica->log) &&
           shortage_pad(replica, live_bytes + live_bytes / 8) <= log_snapshot_room(replica->log);
}

void shortage_turn(struct replica *replica)
{
    if (!replica_is_sound(replica))
        return;
    if (replica->starved.lasts)
        shortage_admits(replica, replica->starved.bytes);
    if (replica->role == ROLE_FOLLOWER || replica->cramped.lasts)
        reserve(replica, &replica->cramped, 0, replica->machine.spare_bytes(replica->machine.arg));
}
