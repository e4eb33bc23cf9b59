/*
 * One member of one group, as its driver sees it: datagrams, the time and the program's messages go
 * in; datagrams, events and a deadline come out.
 *
 * The driver feeds it what has arrived, and then calls group_turn, as it also does after sending or
 * taking events, and by the deadline. Times are milliseconds on a clock that only rises.
 */
#ifndef GROUPS_GROUP_H
#define GROUPS_GROUP_H

#include "base/buffer.h"
#include "base/error.h"
#include "groups/place.h"
#include "muster/group.h"

/* With 48 bytes for sealing, this crosses any IPv6 link whole. */
#define GROUP_DATAGRAM_BYTES 1184

#define GROUP_SILENCE_MS 2500 /* evicts a member */
#define GROUP_PROBE_MS 300    /* evicts one that group_unreachable has named */
#define GROUP_STUCK_MS 10000  /* evicts one whose heartbeats pass while its data does not */
#define GROUP_LEAVE_MS 5000   /* of no progress, after which a leaver just goes */

struct group;

enum group_role {
    GROUP_MEMBER,
    GROUP_SHOUTER,  /* an outsider: it sends `shout`, and ends */
    GROUP_ONLOOKER, /* an outsider: it reports one view, and ends */
};

struct group_options {
    enum group_role role;
    struct memory *memory; /* may be NULL */
    uint64_t seed;         /* different at every start */
    const char *name;      /* checked by the caller: 1 to MUSTER_MAX_MEMBER_NAME_BYTES of UTF-8 */
    struct place self;     /* where the others reach it */
    bool closed;
    bool keeps_state;
    int64_t join_ms; /* how long to look before ending with MUSTER_EUNREACHABLE, or NEVER */
    struct slice shout;

    const struct place *roster; /* `self` is among a member's; the list is copied */
    size_t roster_count;
    const struct place *multicast; /* if not NULL, what is for everyone goes here; it is copied */

    /* Sends one datagram to each place. It must not call the group. */
    void (*emit)(void *arg, const struct place *to, size_t count, struct slice datagram);
    void *arg;
};

/* It starts by seeking the group at its contacts, its roster and its multicast place. NULL if
 * memory ran out. */
struct group *group_new(const struct group_options *options, int64_t now_ms);
void group_free(struct group *group);

/* Adds a place to seek the group at. The latest 128 are kept, members' among them. */
void group_add_contact(struct group *group, const struct place *place);

/* Some of the roster's other members have moved. It has as many as before. */
void group_move_roster(struct group *group, const struct place *roster);

/* Whether it is looking for the group, and has not lately heard from a member. */
bool group_is_seeking(const struct group *group);

/* While it is seeking: founds the group. The caller knows that nobody else will. */
void group_found(struct group *group, int64_t now_ms);

/* Any bytes at all. `from` is the sender's own place, even if it was multicast. */
void group_receive(struct group *group, const struct place *from, struct slice datagram,
                   int64_t now_ms);

/* A hint that nobody listens there any more. */
void group_unreachable(struct group *group, const struct place *place, int64_t now_ms);

/* Delivers, repairs, runs the timers and emits. Returns when the next turn is due, or NEVER. */
int64_t group_turn(struct group *group, int64_t now_ms);

/*
 * MUSTER_EPENDING if the window is full: ask again after a later turn. Messages wait for a view,
 * and those that had not left when a member was excluded are sent once it has rejoined.
 */
int group_send(struct group *group, muster_order order, struct slice message, struct error *error);
int group_send_to(struct group *group, uint64_t member, struct slice message, struct error *error);

/* Whether a send to this member, or with 0 to all, would now get some other answer than that. */
bool group_has_room(const struct group *group, uint64_t member);

void group_leave(struct group *group);

/*
 * The latest time by which a quorum had been heard in this view; INT64_MIN outside one. INT64_MAX
 * for a member that is a quorum by itself, since that may go without turns.
 */
int64_t group_quorum_heard_ms(const struct group *group);

/* Whether unread events are making the senders wait. */
bool group_is_backed_up(const struct group *group);

struct group_event {
    enum {
        GROUP_EVENT, /* for the program: any kind but MUSTER_GROUP_ROOM */
        GROUP_SAVE,  /* give, refuse or decline the state before taking the next event */
        GROUP_LOAD,  /* `data` and `size` are the state; a view follows */
    } step;
    muster_group_event event;
    uint64_t founding; /* of the event's view: no guarantee spans two */
    const char *cause; /* of an end that is a failure */
};

bool group_has_events(const struct group *group);

/* False if there is none. What the event points to lasts until the next call of this function. */
bool group_next_event(struct group *group, struct group_event *event);

/* Takes over the bytes, and leaves the buffer empty. */
void group_give_state(struct group *group, struct buffer *state);

/* For MUSTER_ELIMIT or MUSTER_ENOMEM, which would befall any donor: the joiners end with it. */
void group_refuse_state(struct group *group, int status);

/* Leaves, so that the joiners turn to another member. */
void group_decline_state(struct group *group);

#endif
