/*
 * What the parts of a member share. Its driver sees only group.h.
 *
 *     seek.c, admit.c     finding the group, and being let in
 *     multicast.c         sending and receiving packets; what is ready and what is stable
 *     status.c, repair.c  acknowledgements and heartbeats; asking for what is missing
 *     deliver.c           the three orders
 *     detector.c          who is silent, and who should stay
 *     ballot.c, propose.c deciding the next view
 *     install.c, leave.c  passing into it, or out of the group
 *     lane.c, state.c     one member to one; a donor's state to a joiner
 *     shout.c             outsiders' messages
 *
 * Each part's turn lowers the group's deadline to whenever it next has something to do.
 */
#ifndef GROUPS_MEMBER_H
#define GROUPS_MEMBER_H

#include "groups/events.h"
#include "groups/view.h"

enum {
    MOST_CONTACTS = 128,
    SHOUTS_REMEMBERED = 1024,
    STRANDED_MS = 1000, /* of being blocked, after which a member looks for a better view */
};

/* In a seek. */
enum seeker {
    SEEKER_JOINS,
    SEEKER_LOOKS,    /* an outsider */
    SEEKER_STRANDED, /* a blocked member, which would give up its view for a better one */
};

/* Somebody who has lately sought the group. */
struct candidate {
    struct seat seat;
    enum seeker kind;
    uint64_t last_view;
    int64_t heard_ms;
    int64_t asked_ms; /* when it last showed that it hears us, by naming our view */
};

struct group_search {
    struct place contacts[MOST_CONTACTS];
    size_t contact_count, next_contact;
    int64_t next_ms, give_up_ms;
    struct roll *sighted; /* the latest view of a group that is not blocked */
    int64_t sighted_ms;
    uint64_t asked_founding, asked_view; /* the one that this id has asked to join, if any */
    bool saw_blocked;
    int64_t majority_ms; /* since when a majority of the roster has been seeking, or NEVER */

    /* A shouter's. */
    uint64_t shout_founding, shout_since;
    size_t shout_tries;
};

/* The ids of the latest shouts that the group has delivered. All members agree on them. */
struct shouts {
    uint64_t count;
    uint64_t ids[SHOUTS_REMEMBERED];
};

struct group {
    struct group_options options;
    char name[MUSTER_MAX_MEMBER_NAME_BYTES + 1];
    struct place roster[MUSTER_MAX_MEMBERS], multicast;
    uint64_t random, id;
    int64_t now_ms, due_ms;

    enum {
        GROUP_SEEKING,
        GROUP_IN_VIEW,
        GROUP_DEPARTING,
        GROUP_ENDED
    } phase;
    bool shown; /* the program has been given a view of this membership */
    struct view *view;
    struct view *past;    /* kept until all have installed the next */
    struct roll *parting; /* the latest decision that put it out, or NULL */
    uint64_t last_view;

    struct post post;
    struct spool spool;
    struct events events;
    struct group_search search;
    struct candidate candidates[MUSTER_MAX_MEMBERS];
    size_t candidate_count;
    struct shouts shouts;

    uint64_t donor, state_view; /* while it waits for its state */
    size_t saves_owed;
    bool full;

    bool leaving;
    struct error leave_cause; /* if it is a joiner that cannot have the state */
    int64_t leave_ms;         /* when it goes regardless, or NEVER */
    struct error end;         /* why it must end, or has */
    size_t unknown_at_end;
    bool end_told;
};

static inline void group_wake_by(struct group *group, int64_t due_ms)
{
    group->due_ms = MIN(group->due_ms, due_ms);
}

/* After a failed allocation: a member that is alone has no heartbeat to wake it. */
static inline void group_retry_soon(struct group *group)
{
    group_wake_by(group, group->now_ms + 1);
}

/* Whether that time has come. If not, a turn is due then. */
static inline bool group_is_due(struct group *group, int64_t due_ms)
{
    if (due_ms > group->now_ms)
        group_wake_by(group, due_ms);
    return due_ms <= group->now_ms;
}

static inline void group_address_member(struct group *group, size_t member)
{
    post_address(&group->post, &group->view->roll->seats[member].place, 1);
}

static inline void group_address_all(struct group *group)
{
    if (group->options.multicast && group->view->count > 1)
        post_address(&group->post, &group->multicast, 1);
    else
        post_address(&group->post, group->view->others, group->view->count - 1);
}

/* A member that has lost an event for want of memory cannot go on. It ends at its next turn. */
static inline void group_need(struct group *group, bool had_memory)
{
    if (!had_memory && !group->end.status)
        (void)error_no_memory(&group->end);
}

/* Also notices if the driver has been away for longer than it should. */
void group_set_time(struct group *group, int64_t now_ms);

/* seek.c */
void seek_begin(struct group *group);
void seek_turn(struct group *group);
void seek_while_blocked(struct group *group);
void seek_sighted(struct group *group, struct roll *roll, bool blocked, uint64_t shout_count);
void seek_receive_verdict(struct group *group, struct frame *frame);

/* admit.c */
void admit_receive(struct group *group, struct frame *frame);
void admit_send_roll(struct group *group, const struct place *to, uint64_t id);
void admit_send_parting(struct group *group, const struct frame *status);
void admit_send_verdict(struct group *group, const struct place *to, uint64_t id, int status,
                        const char *cause);
bool admit_is_fresh(const struct group *group, const struct candidate *candidate);
bool admit_is_eligible(const struct group *group, const struct candidate *candidate, crew staying);

/* multicast.c */
void multicast_receive(struct group *group, struct frame *frame);
void multicast_settle(struct group *group);
void multicast_send(struct group *group);
size_t multicast_unknown(const struct group *group);

/* status.c */
void status_receive(struct group *group, struct frame *frame, size_t member);
void status_turn(struct group *group);
void status_acknowledge(struct group *group);
void status_note_progress(struct group *group);
void status_send(struct group *group, unsigned flags);
void status_pack_vector(struct buffer *out, const struct view *view);
bool status_read_vector(struct view *view, struct reader *items, size_t member, bool acknowledges);

/* repair.c */
void repair_turn(struct group *group);
void repair_receive(struct group *group, struct frame *frame, uint64_t name);

/* deliver.c */
void deliver_turn(struct group *group);
void deliver_cut(struct group *group, const struct roll *next);
void deliver_packet(struct group *group, struct stream *stream, struct packet *packet,
                    size_t member);

/* detector.c */
void detector_heard(struct group *group, size_t member);
void detector_hint(struct group *group, const struct place *place);
void detector_overslept(struct group *group, int64_t by_ms);
void detector_turn(struct group *group);
bool group_is_quorum(const struct group *group, crew set);

/* ballot.c */
void ballot_receive(struct group *group, enum frame_kind kind, struct frame *frame, size_t member);
void ballot_turn(struct group *group);

/* propose.c */
bool propose_is_needed(const struct group *group);
crew propose_leavers(const struct group *group, crew leaving);
struct roll *propose_next(struct group *group, crew reporters);
struct roll *propose_roll(struct group *group, const struct roll_head *head,
                          const struct seat *seats, uint64_t founding);

/* install.c */
void install_receive_roll(struct group *group, struct frame *frame);
void install_first(struct group *group, struct roll *roll);
void install_turn(struct group *group);
void install_restart(struct group *group);
void install_show(struct group *group);
void group_end(struct group *group);

/* leave.c */
void leave_turn(struct group *group);
void leave_linger(struct group *group);

/* shout.c */
void shout_turn(struct group *group);
void shout_receive(struct group *group, struct frame *frame);
void shout_deliver(struct group *group, size_t member, struct buffer *message);
void shouts_pack(struct buffer *out, const struct shouts *shouts);
bool shouts_read(struct shouts *shouts, struct slice msgpack);

#endif
