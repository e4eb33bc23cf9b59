/*
 * Drives one group's core: finds it an address and contacts, carries its datagrams in envelopes,
 * and gives it turns. Its owner sends and takes events through `core`, and then stirs it.
 */
#ifndef IO_MEMBER_H
#define IO_MEMBER_H

#include "groups/group.h"
#include "runtime/io/envelope.h"
#include "runtime/io/plan.h"
#include "runtime/io/registry.h"
#include "runtime/io/station.h"
#include "runtime/io/ticker.h"

struct member;

struct member_options {
    const char *group;
    const muster_group_options *addresses; /* and the key file */
    /* The role, name, `closed`, `keeps_state`, `join_ms` and the shout. The rest is filled in. */
    struct group_options core;
    /* A minority of the roster's names may have no answer, and any may come to lead elsewhere. */
    bool follows_names;

    /* Either it gives itself turns, and calls these two; */
    void (*on_turn)(struct member *member); /* after the core's, under the runner's lock */
    void (*on_stopped)(struct member *member);
    /* or its owner does, by `due_ms` and after this call. Such a member stops at once. */
    void (*on_stir)(struct member *member);
};

struct member {
    struct group *core;   /* NULL until the addresses are settled */
    struct error failure; /* of the driver's: the owner is to stop it */
    bool lacks_members;   /* set by an owner that follows names, while some are out of sight */

    struct station *station;
    struct member_options options;
    char group[MUSTER_MAX_NAME_BYTES + 1], name[MUSTER_MAX_MEMBER_NAME_BYTES + 1];
    struct plan plan;
    struct secret secret; /* the key file's, until the envelope has it */
    struct envelope envelope;
    struct tenant tenant;
    struct udp *multicast;
    struct registry registry;
    struct ticker ticker;
    bool stirred, stopped;
    int64_t started_ms, due_ms, seek_due_ms, lookup_due_ms;
    int64_t arrival_ns; /* of the datagram that is being opened */
};

/*
 * It starts in zeroed memory, and keeps nothing that the options point to but the shout. Even if
 * this fails, it is to be stopped.
 */
int member_start(struct member *member, struct station *station,
                 const struct member_options *options, struct error *error);

/* Makes sure of a turn. */
void member_stir(struct member *member);

/* For an owner that gives it turns. What they emit leaves when it is flushed. */
void member_turn(struct member *member);
void member_flush(struct member *member);

/* Replaces a core that has ended by a new one, at the same address. */
void member_renew(struct member *member);

/* Words for an end that the core has reported, with what the driver knows about it. */
void member_explain(const struct member *member, int status, const char *cause,
                    struct error *error);

/* Leaves the network at once, and calls `on_stopped` later. The core stays, for its last event. */
void member_stop(struct member *member);

/* Once it has stopped. */
void member_free(struct member *member);

#endif
