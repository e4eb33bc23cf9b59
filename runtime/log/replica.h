/*
 * One node's part in a replicated log. docs/internals/replication.md explains it and its safety.
 *
 * It stands between a machine, whose state the records describe, and the local log. The leader's
 * machine makes records; a follower's applies each as it arrives. The group only says who is there
 * and carries messages, so safety rests on disks and majorities alone.
 *
 * A log is never cut short. One that has strayed from the leader's, or is too far behind it, is
 * replaced whole by a copy of the leader's machine.
 */
#ifndef LOG_REPLICA_H
#define LOG_REPLICA_H

#include "base/buffer.h"
#include "base/reader.h"
#include "groups/group.h"
#include "runtime/log/log.h"

#define REPLICA_MAX_NODES 5

/* A message is a msgpack array. Those that start with this number or more are the machine's own. */
#define REPLICA_MACHINE_KINDS 16

struct replica;

/* The machine's records are msgpack arrays. */
struct replica_machine {
    log_replay_fn *apply;
    void (*clear)(void *arg);
    bool (*is_empty)(void *arg);
    uint64_t (*live_bytes)(void *arg);
    uint64_t (*spare_bytes)(void *arg); /* that a disk must keep while the live data grows */

    /* It may append from the start of the first until the end of the second. */
    int (*lead)(void *arg, struct error *error);
    void (*stand_down)(void *arg);

    /*
     * Records that, applied to a clear machine, give the state as it is when the last is taken: the
     * one after that is empty. NULL if memory ran out. MUSTER_EPENDING asks for another turn.
     */
    void *(*copy_begin)(void *arg);
    int (*copy_next)(void *copy, struct slice *record, struct error *error);
    void (*copy_free)(void *copy);

    void (*on_message)(void *arg, uint64_t from, uint64_t kind, struct reader *items);
    /* Messages to and from this member may have been lost, or it is no longer our leader. */
    void (*on_parted)(void *arg, uint64_t member);
    void *arg;
};

struct replica_options {
    size_t nodes; /* 3 or 5 */
    bool wary; /* its damaged store has just been set aside, so it must not help found a cluster */
    /* Sizes follow from this: of messages, windows, and the records kept. 0 for the default. */
    size_t unit_bytes;
};

/* NULL if memory ran out. */
struct replica *replica_new(const struct replica_options *options,
                            const struct replica_machine *machine, uint64_t seed);
void replica_free(struct replica *replica);

/* Recovery: a log_replay_fn whose argument is the replica, and then its end. */
int replica_replay(void *arg, struct slice record, struct error *error);
int replica_start(struct replica *replica, struct log *log, struct error *error);

/* Whether a record is one that only a replica writes. */
bool replica_owns(struct slice record);

/* Gives it a group, whose roster this is. It lets go of one that ends, and then needs another. */
void replica_join(struct replica *replica, struct group *group, const struct place *roster,
                  const struct place *self);
bool replica_has_group(const struct replica *replica);

/* It is about to stop, so the others need not wait to find that out. */
void replica_retire(struct replica *replica);

/* A turn has two halves, and the machine works between them. The group's own turn follows. */
void replica_receive(struct replica *replica, int64_t now_ms);
void replica_send(struct replica *replica);
int64_t replica_due_ms(const struct replica *replica);

/* NULL, or why it has stopped for good. */
const struct error *replica_failure(const struct replica *replica);

/* The leader's machine. */

void replica_append(struct replica *replica, struct slice record);

/* Bytes appended and not yet committed. */
uint64_t replica_backlog(const struct replica *replica);

/*
 * Fails if no majority has room for more live data, and names a member that has none: with
 * MUSTER_EFULL if it lacks space, and MUSTER_ELIMIT if descriptors.
 */
int replica_check_room(const struct replica *replica, struct error *cause);

/*
 * Says that its own log has refused a change, which needed so much of the disk. True if a member
 * with room may take over, so that the change should wait, as all should while the next is true.
 */
bool replica_hand_over(struct replica *replica, uint64_t bytes);
bool replica_is_handing_over(const struct replica *replica);

/*
 * A ticket has passed once all that was appended before it is committed, and a majority has since
 * heard from this leader. Tickets rise from 1, and pass in order.
 */
uint64_t replica_ticket(struct replica *replica);
uint64_t replica_passed(const struct replica *replica);

/* Any machine. */

/* The member that leads, if that is another; or 0. */
uint64_t replica_leader(const struct replica *replica);

/* False if there is no room: try again in a later turn. A member that has gone takes anything. */
bool replica_tell(struct replica *replica, uint64_t member, const struct buffer *message);
bool replica_has_room(const struct replica *replica, uint64_t member);

/* Whether the log is a cluster's and the machine agrees with it, so that a snapshot may begin. */
bool replica_is_sound(const struct replica *replica);

/* Appends what must be the last record of a snapshot that begins now. */
void replica_pack_mark(const struct replica *replica, struct buffer *out);

/* Says why it has no leader. Returns whether that will last until something else changes. */
bool replica_explain(const struct replica *replica, struct error *why);

struct replica_stats {
    const char *role; /* "leader", "follower" or "waiting" */
    uint64_t cluster, epoch;
    uint64_t log_epoch, position; /* at which its log ends */
    bool full;                    /* its disk has no room for what it is sent */
    uint64_t lag;         /* records that this disk lacks; or on a leader, that the slowest does */
    uint64_t copies;      /* taken from a leader */
    uint64_t handovers;   /* times that it has stopped leading for want of room */
    const char *shortage; /* what its log last lacked */
    const char *leader;   /* or NULL */
    const char *unlisted; /* a member that is not on this node's roster, or NULL */
    size_t count;
    const char *members[REPLICA_MAX_NODES];
    const char *roles[REPLICA_MAX_NODES]; /* as the members report them */
    int64_t lags[REPLICA_MAX_NODES];      /* -1 where this node cannot know */
};

/* The name of a member, or for 0 of this node. NULL if it has gone. */
const char *replica_name(const struct replica *replica, uint64_t member);

struct replica_stats replica_stats(const struct replica *replica);

#endif
