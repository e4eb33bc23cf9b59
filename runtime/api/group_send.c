/* Sending to a group or to one member, and waiting for room. */
#include "runtime/api/group.h"
#include "runtime/api/status.h"

struct outgoing {
    uint64_t member; /* 0 for all */
    muster_order order;
    struct slice message;
};

static int try_sending(muster_group *group, const struct outgoing *outgoing)
{
    struct group *core = group->member.core;

    if (group->ended || group->leaving || group->member.failure.status)
        return api_fail(MUSTER_ECANCELED, "this member has left the group");
    if (!core)
        return MUSTER_EPENDING;
    int status = outgoing->member
                     ? group_send_to(core, outgoing->member, outgoing->message, api_error())
                     : group_send(core, outgoing->order, outgoing->message, api_error());

    if (!status) /* a turn after a refusal would wake the sender, to be refused again */
        member_stir(&group->member);
    return status;
}

/* Waiting would never end if it is the sender itself that must read. */
static bool may_await_room(const muster_group *group)
{
    const struct group *core = group->member.core;
    bool reads_alone = group->on_event && !group->paused;

    return runner_may_block(group->runner) && (reads_alone || !core || !group_is_backed_up(core));
}

/* If the list is full, some on it have gone, and the event due for those serves for this. */
static void note_refusal(muster_group *group, uint64_t member)
{
    for (size_t i = 0; i < group->refused_count; i++)
        if (group->refused[i] == member)
            return;
    if (group->refused_count < COUNT_OF(group->refused))
        group->refused[group->refused_count++] = member;
}

static int send_message(muster_group *group, const struct outgoing *outgoing)
{
    int status;

    api_group_lock(group);
    while ((status = try_sending(group, outgoing)) == MUSTER_EPENDING && may_await_room(group)) {
        group->turned = false;
        runner_await(group->runner, &group->senders, &group->turned, MUSTER_FOREVER);
    }
    if (status == MUSTER_EPENDING) {
        note_refusal(group, outgoing->member);
        status = api_fail(MUSTER_EPENDING, "the window is full: take events until there is room");
    }
    return api_group_unlock(group, status);
}

int muster_group_send(muster_group *group, muster_order order, const void *data, size_t size)
{
    return send_message(group, &(struct outgoing){0, order, {data, size}});
}

int muster_group_send_to(muster_group *group, uint64_t member, const void *data, size_t size)
{
    if (member == 0)
        return api_fail(MUSTER_EINVAL, "an outsider cannot be sent to");
    return send_message(group, &(struct outgoing){member, MUSTER_FIFO, {data, size}});
}
