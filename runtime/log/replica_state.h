/*
 * What the parts of a replica share. Its machine sees only replica.h.
 *
 *     replica.c    its life and its log       founding.c   the first start of a cluster
 *     peers.c      who is there, and reports  election.c   choosing a leader
 *     leader.c     commits and seats          feed.c       what a leader sends one follower
 *     follower.c   taking that in             explain.c    words and figures for people
 *     shortage.c   a follower's full disk     handover.c   a leader's full disk
 *
 * Nodes ask each other nothing. Each tells the rest its report whenever that changes, and acts on
 * the latest that it has heard. A report shows only what is on its sender's disk.
 */
#ifndef LOG_REPLICA_STATE_H
#define LOG_REPLICA_STATE_H

#include "runtime/log/ledger.h"
#include "runtime/log/tail.h"

enum replica_message {
    MESSAGE_REPORT,
    MESSAGE_FOLLOW, /* epoch, attempt, and the epoch and position at which the sender's log ends */
    MESSAGE_ACK,    /* attempt, position on disk, ticket, credit */
    /* From a leader. Each starts with the follower's attempt. */
    MESSAGE_START,  /* whether a copy comes first */
    MESSAGE_STREAM, /* ticket, the leader's position, bytes, the size of its live data */
    MESSAGE_READY,  /* the follower's seat */
    MESSAGE_DROP,
};

/* The numbers also travel on the wire. */
enum replica_role {
    ROLE_ABSENT, /* only in reports: not heard yet, or unable to take part for now */
    ROLE_IDLE,
    ROLE_CANDIDATE,
    ROLE_FOLLOWER,
    ROLE_LEADER,
};

/* The spare that a leader wants of a successor, and how this node's disk has answered. */
struct trial {
    uint64_t spare; /* 0 if there is none, or no answer yet */
    bool failed;
};

struct replica_report {
    enum replica_role role;
    struct oath oath;
    uint64_t nonce;           /* what it is backed as, and the id of any new seat that it gets */
    uint64_t epoch, position; /* at which its log ends, if it is idle or a candidate */
    struct place place;
    bool full;        /* its disk has no room for what it is sent */
    bool cramped;     /* or none for the whole spare */
    bool descriptors; /* are what it lacks then, rather than space */
    struct trial trial;
};

/* A leader's stream to one follower. */
struct replica_feed {
    uint64_t attempt; /* 0 if there is none */
    enum {
        FEED_STARTING,
        FEED_COPYING,
        FEED_STREAMING,
        FEED_DROPPING,
    } phase;
    void *copy;
    struct buffer copied; /* records of the copy, which go before the tail's */
    uint64_t offset;      /* in the tail */
    uint64_t sent, credit;
    uint64_t told_ticket;
    uint64_t goal; /* the position at which it has caught up */
    uint64_t told_seat;

    uint64_t durable, ticket; /* as it has acknowledged */
};

struct replica_peer {
    uint64_t member;
    char name[MUSTER_MAX_MEMBER_NAME_BYTES + 1];
    bool heard;
    struct replica_report report;
    uint64_t told; /* which of our reports it has been sent */
    struct replica_feed feed;
};

struct ticket {
    uint64_t position, offset;
};

struct leading {
    uint64_t first;     /* the position of the epoch's first charter */
    uint64_t chartered; /* and of its latest */
    uint64_t committed;
    struct buffer tickets; /* those after `passed` */
    uint64_t passed_offset, ticketed_offset;
    bool cramped;     /* no majority has room for more live data */
    int64_t trial_ms; /* when its trial began */
    bool leaving;     /* a majority has passed that */
};

struct following {
    uint64_t member, attempt;
    enum {
        FOLLOW_ASKING,
        FOLLOW_ASKED,
        FOLLOW_CLEARING, /* a copy is coming, and the log has yet to begin its snapshot */
        FOLLOW_STARTED,
    } phase;
    struct buffer input;
    uint64_t received, ticket, leader_position, leader_live_bytes;
    uint64_t told_durable, told_ticket, told_credit;
    bool ready, wants_copy;
};

/* An ask that the disk has refused. */
struct shortage {
    bool lasts;
    size_t bytes;
    int64_t retry_ms;
};

struct replica {
    struct replica_options options;
    struct replica_machine machine;
    struct log *log;
    uint64_t random, nonce;
    int64_t now_ms, due_ms;
    struct buffer draft;
    struct error failure;

    struct ledger ledger; /* as appended to the log */
    bool marked;          /* the log has a mark, so its records count */
    struct oath sworn;    /* as on disk */
    uint64_t sworn_at;    /* the local log's position at which the two agree */
    uint64_t durable;
    struct tail tail;
    enum {
        MACHINE_SOUND,
        MACHINE_COPYING,    /* it holds part of a copy, while the disk still holds the old log */
        MACHINE_INSTALLING, /* it holds all of one, which is about to replace that log */
        MACHINE_SPOILT,     /* the copy failed, so the log must be read again */
    } state;
    struct ledger installed; /* what the ledger then becomes */
    uint64_t copies;
    int64_t reload_ms; /* before this the log is not read again */
    struct shortage cramped, starved;
    struct trial trial;
    int64_t retrial_ms; /* before this it begins no other */
    uint64_t handovers;

    struct group *group;
    struct error ended; /* why the last one did */
    struct place roster[REPLICA_MAX_NODES], place;
    struct replica_peer peers[REPLICA_MAX_NODES]; /* the view; the first is this node */
    size_t peer_count;
    bool blocked, retired;
    struct buffer report; /* the latest, packed */
    uint64_t reports;

    enum replica_role role;
    int64_t calm_ms;     /* before this it does not stand for election */
    int64_t patience_ms; /* that the next candidate is given */
    uint64_t latest_bid; /* the highest epoch that it has seen anyone stand for */
    int64_t follow_ms;   /* before this it follows nobody, having had no room for a copy */
    int64_t retry_ms;    /* the latest such wait, until a copy succeeds */
    uint64_t attempts;
    uint64_t tickets, passed;
    struct leading leading;
    struct following following;
};

#define EACH_PEER(each, replica)                                                                   \
    for (struct replica_peer * (each) = (struct replica_peer *)(replica)->peers;                   \
         (each) < (replica)->peers + (replica)->peer_count; (each)++)

/* Whether that time has come. If not, a turn is due then. */
static inline bool replica_is_due(struct replica *replica, int64_t due_ms)
{
    if (due_ms > replica->now_ms)
        replica->due_ms = MIN(replica->due_ms, due_ms);
    return due_ms <= replica->now_ms;
}

static inline bool replica_is_majority(const struct replica *replica, size_t count)
{
    return 2 * count > replica->options.nodes;
}

static inline bool replica_is_on_roster(const struct replica *replica, const struct place *place)
{
    for (size_t i = 0; i < replica->options.nodes; i++)
        if (place_equal(&replica->roster[i], place))
            return true;
    return false;
}

static inline bool replica_is_sworn(const struct replica *replica)
{
    return log_durable(replica->log) >= replica->sworn_at;
}

static inline bool peer_is_electing(const struct replica_peer *peer)
{
    return peer->report.role == ROLE_IDLE || peer->report.role == ROLE_CANDIDATE;
}

static inline bool replica_is_full(const struct replica *replica)
{
    return replica->starved.lasts || log_is_stuck(replica->log) ||
           replica->now_ms < replica->follow_ms;
}

static inline bool peer_is_short(const struct replica_peer *peer)
{
    return peer->report.full || peer->report.cramped;
}

/* replica.c */
void replica_need(struct replica *replica, bool had_memory);
void replica_swear(struct replica *replica);
void replica_store(struct replica *replica, struct slice record);
void replica_adopt(struct replica *replica, const struct ledger *ledger);
/* Ends whatever role it has. */
void replica_resign(struct replica *replica);

/* peers.c */
void peers_receive(struct replica *replica);
void peers_update_own(struct replica *replica);
void peers_report(struct replica *replica);
void peers_clear(struct replica *replica);
struct replica_peer *peer_find(const struct replica *replica, uint64_t member);
bool peer_is_kin(const struct replica *replica, const struct replica_peer *peer);
/* Above 0 if the log that it reports is better than ours, and below if it is worse. */
int peer_compare_log(const struct replica *replica, const struct replica_peer *peer);
/* Its place in the charter, or -1. */
int peer_seat(const struct replica *replica, const struct replica_peer *peer);
/* How many different seats are held by peers that pass the test. */
size_t peers_count_seats(const struct replica *replica,
                         bool (*test)(const struct replica *replica,
                                      const struct replica_peer *peer));
/* The draft, begun as a message with this many items after its kind. */
struct buffer *peers_draft(struct replica *replica, enum replica_message kind, size_t items);

/* founding.c */
void founding_turn(struct replica *replica);
/* Whether any node that it hears has ever made a promise. */
bool founding_is_over(const struct replica *replica);
/* NULL, or why a cluster that has never had a leader cannot have one yet. */
const char *founding_obstacle(const struct replica *replica);

/* election.c */
void election_turn(struct replica *replica);
void election_reset(struct replica *replica);

/* leader.c */
void leader_begin(struct replica *replica);
void leader_end(struct replica *replica);
void leader_turn(struct replica *replica);
void leader_send(struct replica *replica);
bool leader_is_established(const struct replica *replica);
/* The id of the peer's seat, if a committed charter gives it one; or 0. */
uint64_t leader_seat_for(const struct replica *replica, const struct replica_peer *peer);

/* feed.c */
void feed_receive(struct replica *replica, struct replica_peer *peer, uint64_t kind,
                  struct reader *items);
void feed_send(struct replica *replica, struct replica_peer *peer);
void feed_end(struct replica *replica, struct replica_feed *feed);

/* follower.c */
void follower_begin(struct replica *replica, const struct replica_peer *leader);
void follower_end(struct replica *replica);
/* The disk has no room for the copy. */
void follower_give_up(struct replica *replica);
void follower_receive(struct replica *replica, uint64_t kind, struct reader *items);
void follower_turn(struct replica *replica);
void follower_send(struct replica *replica);

/* shortage.c */
void shortage_turn(struct replica *replica);
/* Whether a follower may store a record now. */
bool shortage_admits(struct replica *replica, size_t bytes);
/* Whether it has no room for records, but has for a copy of so much. */
bool shortage_allows_copy(const struct replica *replica, uint64_t live_bytes);
/* So many bytes, and a few units more. */
uint64_t shortage_pad(const struct replica *replica, uint64_t bytes);

/* handover.c */
void handover_turn(struct replica *replica);

#endif
