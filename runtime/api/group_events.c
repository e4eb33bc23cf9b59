/*
 * A member's one stream of events, with the state's callbacks in their places.
 *
 * Taking an event from the core is what frees the senders' windows, so events stay there until the
 * program is ready for one. For a caller who sleeps in muster_group_next, the turn takes one on its
 * behalf, and leaves it in `next`.
 */
#include "runtime/api/group.h"
#include "runtime/api/status.h"

enum {
    CALLBACKS_MS = 2 /* of one turn, so that slow ones do not silence the member */
};

struct muster_state {
    struct buffer bytes;
    struct error failure;
};

static void wake(struct list *sleepers, bool *flag)
{
    *flag = true;
    runner_wake(sleepers);
}

void api_group_stop(muster_group *group)
{
    group->ended = true;
    member_stop(&group->member);
    wake(&group->readers, &group->readable);
    wake(&group->senders, &group->turned);
}

void api_group_leave(muster_group *group)
{
    if (group->member.core && !group->ended)
        group_leave(group->member.core);
    group->leaving = true;
    member_stir(&group->member);
}

/* Ends the member without a word to the others, who see it as dead. */
static void abandon(muster_group *group, const struct error *cause)
{
    group->cause = *cause;
    group->next = (struct group_event){.event = {MUSTER_GROUP_ENDED, .status = cause->status}};
    group->has_next = true;
    api_group_stop(group);
}

static bool take_from_core(muster_group *group)
{
    struct group_event *next = &group->next;

    while (group->member.core && group_next_event(group->member.core, next)) {
        if (!group->member.stirred)
            member_stir(&group->member);
        if (next->step == GROUP_EVENT && next->event.kind == MUSTER_GROUP_ENDED) {
            if (next->event.status && !group->cause.status)
                member_explain(&group->member, next->event.status, next->cause, &group->cause);
            next->event.status = group->cause.status;
            api_group_stop(group);
            return true;
        }
        if (!group->closed && !group->cause.status)
            return true;
        if (next->step == GROUP_SAVE) /* a program that has missed events has no true state */
            group_decline_state(group->member.core);
    }
    return false;
}

static bool has_made_room(muster_group *group)
{
    for (size_t i = 0; i < group->refused_count && group->member.core && !group->leaving; i++) {
        if (group_has_room(group->member.core, group->refused[i])) {
            group->refused[i] = group->refused[--group->refused_count];
            return true;
        }
    }
    return false;
}

/* Sees to it that `next` is an event, if there is one. */
static bool fetch(muster_group *group)
{
    if (group->has_next || group->ended)
        return group->has_next;
    if (group->member.failure.status || (group->leaving && !group->member.core)) {
        abandon(group, &group->member.failure);
    } else if (has_made_room(group)) {
        group->next = (struct group_event){.event.kind = MUSTER_GROUP_ROOM};
        group->has_next = true;
    } else {
        group->has_next = take_from_core(group);
    }
    return group->has_next;
}

int muster_state_write(muster_state *state, const void *data, size_t size)
{
    if (!state->failure.status && size > MUSTER_MAX_STATE_BYTES - state->bytes.size)
        error_format(&state->failure, MUSTER_ELIMIT,
                     "the group's state is over the limit of %d GiB", MUSTER_MAX_STATE_BYTES >> 30);
    if (!state->failure.status)
        buffer_append(&state->bytes, data, size);
    if (state->bytes.failed)
        (void)error_no_memory(&state->failure);
    if (state->failure.status)
        *api_error() = state->failure;
    return state->failure.status;
}

/* The status is the callback's. */
static void finish_transfer(muster_group *group, bool saving, muster_state *state, int status)
{
    struct group *core = group->member.core;

    if (state->failure.status) {
        group_refuse_state(core, state->failure.status);
    } else if (status) {
        error_format(&group->cause, status < 0 ? status : MUSTER_EIO,
                     "the program could not %s the group's state", saving ? "save" : "load");
        if (saving)
            group_decline_state(core);
        api_group_leave(group);
    } else if (saving) {
        group_give_state(core, &state->bytes);
    }
    member_stir(&group->member);
}

static int call_back(muster_group *group, const struct group_event *step, muster_state *state)
{
    if (step->step == GROUP_SAVE)
        return group->save ? group->save(state, group->arg) : MUSTER_OK;
    return group->load ? group->load(step->event.data, step->event.size, group->arg) : MUSTER_OK;
}

/* Inside muster_group_next the lock is let go, so the member is heard however long it takes. */
static void transfer_state(muster_group *group)
{
    struct group_event step = group->next;
    muster_state state = {0};

    if (!group->on_event)
        runner_unlock(group->runner);
    int status = call_back(group, &step, &state);
    if (!group->on_event)
        runner_lock(group->runner);

    group->has_next = false;
    if (!group->ended)
        finish_transfer(group, step.step == GROUP_SAVE, &state, status);
    buffer_free(&state.bytes);
}

/* False if there is none yet. */
static bool take_event(muster_group *group, muster_group_event *event)
{
    while (!group->closed && fetch(group) && group->next.step != GROUP_EVENT)
        transfer_state(group);
    if (group->closed || !group->has_next)
        return false;
    group->has_next = false;
    *event = group->next.event;
    if (event->kind == MUSTER_GROUP_ENDED && event->status)
        *api_error() = group->cause;
    return true;
}

/* Good to a few milliseconds, and cheap enough to read after every event. */
static int64_t coarse_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void run_callbacks(muster_group *group)
{
    int64_t until_ms = coarse_ms() + CALLBACKS_MS;
    muster_group_event event;

    while (!group->paused && take_event(group, &event)) {
        group->on_event(group, &event, group->arg);
        if (coarse_ms() >= until_ms) {
            member_stir(&group->member);
            return;
        }
    }
}

static void discard_events(muster_group *group)
{
    while (fetch(group)) {
        if (group->next.step == GROUP_SAVE)
            group_decline_state(group->member.core);
        group->has_next = false;
    }
}

void api_group_on_turn(struct member *member)
{
    muster_group *group = CONTAINER_OF(member, muster_group, member);

    if (group->on_event)
        run_callbacks(group);
    if (group->closed)
        discard_events(group);
    else if (group->awaiting > 0 && fetch(group))
        wake(&group->readers, &group->readable);
    wake(&group->senders, &group->turned);
}

static int await_event(muster_group *group, int64_t timeout_ms, muster_group_event *event)
{
    int64_t until_ms = NEVER, left_ms = timeout_ms;

    while (!take_event(group, event)) {
        if (group->ended || group->closed)
            return api_fail(MUSTER_EINVAL, "this member has ended, and has no more events");
        if (timeout_ms != MUSTER_FOREVER) {
            bool first = until_ms == NEVER;
            if (first)
                until_ms = steady_ms() + timeout_ms;
            else if ((left_ms = until_ms - steady_ms()) <= 0)
                return api_fail(MUSTER_ETIMEOUT, "no event came before the timeout");
        }
        group->readable = false;
        group->awaiting++;
        runner_await(group->runner, &group->readers, &group->readable, left_ms);
        group->awaiting--;
    }
    return MUSTER_OK;
}

int muster_group_next(muster_group *group, muster_group_event *event, int64_t timeout_ms)
{
    int status = api_check_timeout(timeout_ms);

    if (status)
        return status;
    if (group->on_event)
        return api_fail(MUSTER_EINVAL, "this member's events go to its callback");
    api_group_lock(group);
    if (timeout_ms != 0 && !runner_may_block(group->runner))
        status =
            api_fail(MUSTER_EINVAL, "a call cannot block in a callback, or on the caller's loop");
    else
        status = await_event(group, timeout_ms, event);
    return api_group_unlock(group, status);
}

void muster_group_pause(muster_group *group, bool paused)
{
    api_group_lock(group);
    group->paused = paused;
    member_stir(&group->member);
    api_group_unlock(group, MUSTER_OK);
}
