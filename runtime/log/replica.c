/* A replica's life, its turns, and what it writes to its log and reads back. */
#include "base/equal.h"
#include "base/random.h"
#include "runtime/log/replica_state.h"

enum {
    DEFAULT_UNIT_BYTES = 64 << 10,
    CHUNK_UNITS = 4,
    /* The records kept for a follower that is away, unless a copy would cost much more. */
    KEPT_UNITS = 256,
    KEPT_SHARE = 4,
    /* And for one that is being sent them. */
    AWAITED_UNITS = 4096,
    RELOAD_MS = 500,
};

struct replica *replica_new(const struct replica_options *options,
                            const struct replica_machine *machine, uint64_t seed)
{
    struct replica *replica = memory_zalloc(NULL, sizeof *replica);

    if (!replica)
        return NULL;
    replica->options = *options;
    replica->options.unit_bytes = options->unit_bytes ? options->unit_bytes : DEFAULT_UNIT_BYTES;
    replica->machine = *machine;
    replica->random = seed;
    replica->nonce = random_next(&replica->random) | 1;
    replica->role = ROLE_IDLE;
    replica->peer_count = 1;
    tail_init(&replica->tail, CHUNK_UNITS * replica->options.unit_bytes);
    election_reset(replica);
    return replica;
}

void replica_free(struct replica *replica)
{
    EACH_PEER (peer, replica)
        feed_end(replica, &peer->feed);
    tail_restart(&replica->tail, 0, 0);
    buffer_free(&replica->draft);
    buffer_free(&replica->report);
    buffer_free(&replica->leading.tickets);
    buffer_free(&replica->following.input);
    memory_free(NULL, replica);
}

const struct error *replica_failure(const struct replica *replica)
{
    return replica->failure.status ? &replica->failure : NULL;
}

void replica_need(struct replica *replica, bool had_memory)
{
    if (!had_memory && !replica->failure.status)
        error_format(&replica->failure, MUSTER_ENOMEM, "out of memory for replication");
}

static void trim_tail(struct replica *replica)
{
    uint64_t end = replica->tail.end.offset, unit = replica->options.unit_bytes;
    uint64_t live = replica->machine.live_bytes(replica->machine.arg);
    uint64_t kept = MAX(KEPT_UNITS * unit, live / KEPT_SHARE);

    EACH_PEER (peer, replica)
        if (peer->feed.phase == FEED_STREAMING)
            kept = MAX(kept, MIN(end - peer->feed.offset, AWAITED_UNITS * unit + live));
    if (replica->role == ROLE_LEADER)
        kept = MAX(kept, replica_backlog(replica));
    if (end - replica->tail.first_offset > kept)
        tail_trim(&replica->tail, end - kept);
}

/* Counts a replicated record. False if it is a malformed charter. */
static bool count_record(struct replica *replica, struct slice record)
{
    struct ledger *ledger = &replica->ledger;

    if (replica_owns(record) && !ledger_read_charter(record, &ledger->charter))
        return false;
    ledger->position++;
    replica_need(replica, tail_add(&replica->tail, record, ledger->charter.epoch));
    return true;
}

static int malformed(struct error *error)
{
    return error_set(error, MUSTER_EDAMAGED,
                     "a record about the cluster is not one that this version of Muster can read");
}

void replica_store(struct replica *replica, struct slice record)
{
    if (!count_record(replica, record))
        malformed(&replica->failure);
    if (!replica->failure.status)
        log_append(replica->log, record);
}

void replica_adopt(struct replica *replica, const struct ledger *ledger)
{
    const struct tail_point *end = &replica->tail.end;

    if (end->epoch != ledger->charter.epoch || end->position != ledger->position)
        tail_restart(&replica->tail, ledger->charter.epoch, ledger->position);
    replica->ledger = *ledger;
    replica->marked = true;
}

/* Records before the first mark are a snapshot's, or those of a node that was in no cluster. */
int replica_replay(void *arg, struct slice record, struct error *error)
{
    struct replica *replica = arg;
    enum ledger_kind kind = ledger_kind_of(record);
    struct ledger mark;

    if (kind == LEDGER_MARK) {
        if (!ledger_read_mark(record, &mark))
            return malformed(error);
        replica_adopt(replica, &mark);
        return MUSTER_OK;
    }
    if (!replica->marked)
        replica->ledger.oath.lineage = hash_bytes(record, replica->ledger.oath.lineage) | 1;
    else if (!count_record(replica, record))
        return malformed(error);
    if (replica->failure.status)
        return error_no_memory(error);
    trim_tail(replica);
    return kind == LEDGER_NONE ? replica->machine.apply(replica->machine.arg, record, error)
                               : MUSTER_OK;
}

void replica_pack_mark(const struct replica *replica, struct buffer *out)
{
    ledger_pack_mark(out, &replica->ledger);
}

void replica_swear(struct replica *replica)
{
    buffer_truncate(&replica->draft, 0);
    replica_pack_mark(replica, &replica->draft);
    replica_need(replica, !replica->draft.failed);
    if (replica->failure.status)
        return;
    log_append(replica->log, buffer_slice(&replica->draft));
    replica->marked = true;
    replica->sworn_at = log_appended(replica->log);
}

/* Data from before the cluster counts as one record, so that its holder has the best log. */
static void end_replay(struct replica *replica)
{
    struct ledger *ledger = &replica->ledger;

    if (!replica->marked && replica->machine.is_empty(replica->machine.arg))
        ledger->oath.lineage = 0;
    if (!replica->marked)
        tail_restart(&replica->tail, 0, ledger->position = ledger->oath.lineage != 0);
    replica->sworn = ledger->oath;
    replica->durable = ledger->position;
}

int replica_start(struct replica *replica, struct log *log, struct error *error)
{
    size_t seats = replica->ledger.charter.count;

    if (seats && seats != replica->options.nodes)
        return error_set(error, MUSTER_EDENIED,
                         "this folder is from a cluster of %zu nodes, and the roster has %zu; to "
                         "change the number, restore a backup to a new cluster",
                         seats, replica->options.nodes);
    replica->log = log;
    end_replay(replica);
    if (replica->options.wary) {
        replica->ledger.oath.wary = true;
        replica_swear(replica);
    }
    return MUSTER_OK;
}

static int reread(struct replica *replica, struct error *error)
{
    replica->machine.clear(replica->machine.arg);
    replica->ledger = (struct ledger){0};
    replica->marked = false;
    tail_restart(&replica->tail, 0, 0);
    return log_reread(replica->log, replica_replay, replica, error);
}

/* While it has no descriptor to read with, it still shows its oath, and counts as full. */
static void reload(struct replica *replica)
{
    struct ledger ledger = replica->ledger;
    struct error error;

    if (!log_is_still(replica->log) || !replica_is_due(replica, replica->reload_ms))
        return;
    int status = reread(replica, &error);
    if (status == MUSTER_EPENDING) {
        replica_adopt(replica, &ledger);
        replica->reload_ms = replica->now_ms + RELOAD_MS;
        replica->follow_ms = MAX(replica->follow_ms, replica->reload_ms);
        replica_is_due(replica, replica->reload_ms);
        return;
    }
    if (status)
        replica->failure = error;
    end_replay(replica);
    replica->state = MACHINE_SOUND;
}

static void finish_installing(struct replica *replica)
{
    int status = log_snapshot_outcome(replica->log);

    if (status == MUSTER_EPENDING)
        return;
    if (status) {
        follower_give_up(replica);
        return;
    }
    replica_adopt(replica, &replica->installed);
    replica->state = MACHINE_SOUND;
    replica->copies++;
    replica->retry_ms = 0;
    replica->starved.lasts = false;
}

static void look_at_disk(struct replica *replica)
{
    if (replica->state == MACHINE_INSTALLING)
        finish_installing(replica);
    if (replica->state == MACHINE_SPOILT)
        reload(replica);
    if (!replica_is_sworn(replica))
        return;
    /* All that follows the latest mark is replicated records. */
    uint64_t unsynced = log_appended(replica->log) - log_durable(replica->log);
    replica->sworn = replica->ledger.oath;
    replica->durable = replica->ledger.position - unsynced;
    /* That seat may be lost, and must not be given again. Until now the nonce was its claim. */
    if (replica->sworn.seat == replica->nonce)
        replica->nonce = random_next(&replica->random) | 1;
}

bool replica_is_sound(const struct replica *replica)
{
    return replica->marked && replica->state == MACHINE_SOUND &&
           replica->following.phase != FOLLOW_CLEARING;
}

void replica_resign(struct replica *replica)
{
    if (replica->role == ROLE_LEADER)
        leader_end(replica);
    else if (replica->role == ROLE_FOLLOWER)
        follower_end(replica);
    if (replica->role >= ROLE_FOLLOWER)
        election_reset(replica);
    replica->role = ROLE_IDLE;
}

void replica_join(struct replica *replica, struct group *group, const struct place *roster,
                  const struct place *self)
{
    replica->group = group;
    replica->place = *self;
    memcpy(replica->roster, roster, replica->options.nodes * sizeof *roster);
}

bool replica_has_group(const struct replica *replica)
{
    return replica->group != NULL;
}

void replica_retire(struct replica *replica)
{
    replica->retired = true;
    replica_resign(replica);
}

void replica_receive(struct replica *replica, int64_t now_ms)
{
    replica->now_ms = now_ms;
    replica->due_ms = NEVER;
    look_at_disk(replica);
    peers_receive(replica);
    peers_update_own(replica);
    if (replica->role == ROLE_FOLLOWER)
        follower_turn(replica);
    shortage_turn(replica);
    if (replica->role == ROLE_LEADER)
        leader_turn(replica);
    handover_turn(replica);
    if (replica->state == MACHINE_SPOILT)
        reload(replica);
    if (replica->failure.status || replica->blocked || replica->retired)
        return;
    peers_update_own(replica);
    founding_turn(replica);
    if (!replica->failure.status)
        election_turn(replica);
}

void replica_send(struct replica *replica)
{
    if (replica->failure.status)
        return;
    peers_update_own(replica);
    peers_report(replica);
    if (replica->role == ROLE_LEADER)
        leader_send(replica);
    else if (replica->role == ROLE_FOLLOWER)
        follower_send(replica);
    trim_tail(replica);
}

int64_t replica_due_ms(const struct replica *replica)
{
    return replica->group && group_has_events(replica->group) ? replica->now_ms : replica->due_ms;
}
