/* A handle on a member of a group. */
#ifndef API_GROUP_H
#define API_GROUP_H

#include "runtime/io/member.h"

struct muster_group {
    struct member member;
    struct runner *runner;
    muster_group_cb *on_event;
    muster_save_cb *save;
    muster_load_cb *load;
    void *arg;

    size_t refs; /* the program's, the member's, and one for each call under way */
    struct group_event next;
    uint64_t refused[MUSTER_MAX_MEMBERS + 1]; /* the members, or 0 for all, that sends wait for */
    size_t refused_count;
    bool has_next, paused, leaving, closed;
    bool ended;         /* the last event has been taken from the core, or made */
    struct error cause; /* of the end; once it is set, no other event is for the program */

    size_t awaiting;     /* callers who want an event: they run a turn before they sleep */
    struct list readers; /* asleep until `readable` */
    struct list senders; /* until `turned` */
    struct list closers; /* until `stopped` */
    bool readable, turned, stopped;
};

/* muster_join, in any role. An outsider's call fails where it could not go on to block. */
int api_group_open(muster_group **group, const char *name, const muster_group_options *options,
                   enum group_role role, struct slice shout);

/* The handle lasts from one to the other, even if a callback closes it. Returns `status`. */
void api_group_lock(muster_group *group);
int api_group_unlock(muster_group *group, int status);

/* These three are for the holder of the lock. */
void api_group_leave(muster_group *group);
void api_group_stop(muster_group *group);
void api_group_on_turn(struct member *member);

#endif
