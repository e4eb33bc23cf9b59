/* What `join` and `lead` share: a place in a group, and word of trouble with it. */
#ifndef PROGRAM_MEMBERSHIP_H
#define PROGRAM_MEMBERSHIP_H

#include "runtime/program/groups/group_options.h"
#include "runtime/program/session.h"

struct membership {
    struct session *session;
    const struct arguments *arguments;
    /* A callback. `wanted` still includes the message that it is given. */
    void (*on_event)(struct membership *member, const muster_group_event *event);

    muster_group *group;
    uv_timer_t waiting; /* until the first view */
    bool told_waiting;
    muster_order order;
    int64_t wanted; /* messages still to deliver */
    uint64_t sent;  /* lines, counted by the owner */
    bool gathered;  /* a view has had --wait members */
    bool leaving, ended;
    int code; /* the first reason to stop, or 0 */
};

/* The caller has set the first three fields, and zeroed the rest. */
int membership_join(struct membership *member);

void membership_stop_for(struct membership *member, int code);

/* Whether a signal, --count or a failure says that it is time to leave. */
bool membership_should_leave(const struct membership *member);

/* Events go on until it is gone. */
void membership_leave(struct membership *member);
bool membership_is_gone(const struct membership *member);

/* Returns the code to exit with. */
int membership_close(struct membership *member);

#endif
