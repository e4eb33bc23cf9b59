/* What can be done without joining a group. */
#include <stdlib.h>

#include "runtime/api/group.h"
#include "runtime/api/status.h"

static int open_outsider(muster_group **group, const char *name, const muster_group_options *given,
                         enum group_role role, struct slice shout)
{
    muster_group_options options = given ? *given : (muster_group_options){0};

    options.loop = NULL;
    options.on_event = NULL;
    options.save = NULL;
    options.load = NULL;
    return api_group_open(group, name, &options, role, shout);
}

/* Waits for an event of this kind, or for an end that is a failure. */
static int await_kind(muster_group *group, muster_group_event_kind kind, muster_group_event *event)
{
    int status;

    while (!(status = muster_group_next(group, event, MUSTER_FOREVER)))
        if (event->kind == kind || event->kind == MUSTER_GROUP_ENDED)
            return event->status;
    return status;
}

/* Closing may run other groups' callbacks on this thread, and their failures are not ours. */
static int close_outsider(muster_group *group, int status)
{
    struct error error = *api_error();

    muster_group_close(group);
    *api_error() = error;
    return status;
}

int muster_shout(const char *name, const muster_group_options *options, const void *data,
                 size_t size)
{
    muster_group_event event;
    muster_group *group;

    if (size > MUSTER_MAX_SHOUT_BYTES)
        return api_fail(MUSTER_EINVAL, "a shout takes at most %d KiB; a member can send more",
                        MUSTER_MAX_SHOUT_BYTES >> 10);
    int status = open_outsider(&group, name, options, GROUP_SHOUTER, (struct slice){data, size});
    return status ? status : close_outsider(group, await_kind(group, MUSTER_GROUP_ENDED, &event));
}

/* In one allocation. */
static int copy_view(muster_view **copy, const muster_view *view)
{
    struct {
        muster_view view;
        muster_member members[MUSTER_MAX_MEMBERS];
        char names[MUSTER_MAX_MEMBERS][MUSTER_MAX_MEMBER_NAME_BYTES + 1];
    } *made = calloc(1, sizeof *made);

    if (!made)
        return api_no_memory();
    made->view = *view;
    made->view.members = made->members;
    for (size_t i = 0; i < view->count; i++) {
        made->members[i] = (muster_member){view->members[i].id, made->names[i]};
        slice_copy(made->names[i], slice_of(view->members[i].name));
    }
    *copy = &made->view;
    return MUSTER_OK;
}

int muster_members(const char *name, const muster_group_options *options, muster_view **view)
{
    muster_group_event event;
    muster_group *group;
    int status = open_outsider(&group, name, options, GROUP_ONLOOKER, slice_of(""));

    *view = NULL;
    if (status)
        return status;
    if (!(status = await_kind(group, MUSTER_GROUP_VIEW, &event)))
        status = copy_view(view, event.view);
    return close_outsider(group, status);
}
