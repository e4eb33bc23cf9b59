/* What `join` and `lead` share: a place in a group, from joining to leaving, and word of trouble.
 */
#ifndef PROGRAM_MEMBER_H
#define PROGRAM_MEMBER_H

#include "runtime/program/groups/group_options.h"
#include "runtime/program/session.h"

struct member {
    struct session *session;
    const struct arguments *arguments;
    /* A callback. `wanted` still includes the message that it is given. The session is then woken.
     */
    void (*on_event)(struct member *member, const muster_group_event *event);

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
int member_join(struct member *member);

void member_stop_for(struct member *member, int code);

/* Whether a signal, --count or a failure says that it is time to leave. */
bool member_should_leave(const struct member *member);

/* Events go on until it is gone. */
void member_leave(struct member *member);
bool member_is_gone(const struct member *member);

/* Returns the code to exit with. */
int member_close(struct member *member);

#endif
