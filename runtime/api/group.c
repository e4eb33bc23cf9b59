/*
 * A handle on a member, and its one stream of events.
 *
 * Taking an event from the core is what frees the senders' windows, so events stay there until the
 * program is ready for one. For a caller who sleeps in muster_group_next, the turn takes one on its
 * behalf, and leaves it in `next`.
 */
#include "runtime/api/group.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/utf8.h"
#include "runtime/api/status.h"
#include "runtime/io/member.h"

enum {
    DEFAULT_JOIN_MS = 5000,
    CALLBACKS_MS = 2, /* of one turn, so that slow ones do not silence the member */
};

struct muster_group {
    struct member member;
    struct runner *runner;
    muster_group_cb *on_event;
    muster_save_cb *save;
    muster_load_cb *load;
    void *arg;

    size_t refs; /* the program's, the member's, and one for each call that lets go of the lock */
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

struct muster_state {
    struct buffer bytes;
    struct error failure;
};

static void release(muster_group *group)
{
    if (--group->refs > 0)
        return;
    group->runner->refs--;
    member_free(&group->member);
    free(group);
}

static void enter(muster_group *group)
{
    runner_lock(group->runner);
    group->refs++;
}

static int leave(muster_group *group, int status)
{
    struct runner *runner = group->runner;

    release(group);
    runner_unlock(runner);
    return status;
}

/* Events */

static void wake(struct list *sleepers, bool *flag)
{
    *flag = true;
    runner_wake(sleepers);
}

static void stop(muster_group *group)
{
    group->ended = true;
    member_stop(&group->member);
    wake(&group->readers, &group->readable);
    wake(&group->senders, &group->turned);
}

static void begin_leaving(muster_group *group)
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
    stop(group);
}

static bool take_from_core(muster_group *group)
{
    struct group_event *next = &group->next;

    while (group->member.core && group_next_event(group->member.core, next)) {
        member_stir(&group->member);
        if (next->step == GROUP_EVENT && next->event.kind == MUSTER_GROUP_ENDED) {
            if (next->event.status && !group->cause.status)
                member_explain(&group->member, next->event.status, next->cause, &group->cause);
            next->event.status = group->cause.status;
            stop(group);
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
        group->next = (struct group_event){.event = {MUSTER_GROUP_ROOM}};
        group->has_next = true;
    } else {
        group->has_next = take_from_core(group);
    }
    return group->has_next;
}

int muster_state_write(muster_state *state, const void *data, size_t size)
{
    if (!state->failure.status && size > MUSTER_MAX_STATE_BYTES - state->bytes.size)
        error_format(&state->failure, MUSTER_ELIMIT, "a group's state takes at most %d bytes",
                     MUSTER_MAX_STATE_BYTES);
    if (!state->failure.status)
        buffer_append(&state->bytes, data, size);
    if (state->bytes.failed)
        (void)error_no_memory(&state->failure);
    if (state->failure.status)
        *api_error() = state->failure;
    return state->failure.status;
}

static void finish_transfer(muster_group *group, const struct group_event *step,
                            const muster_state *state)
{
    if (step->step == GROUP_SAVE && state->failure.status)
        group_decline_state(group->member.core);
    else if (step->step == GROUP_SAVE)
        group_give_state(group->member.core, buffer_slice(&state->bytes));
    if (state->failure.status) {
        group->cause = state->failure;
        begin_leaving(group);
    }
    member_stir(&group->member);
}

static int call_back(muster_group *group, const struct group_event *step, muster_state *state)
{
    if (step->step == GROUP_SAVE)
        return group->save ? group->save(state, group->arg) : MUSTER_OK;
    return group->load ? group->load(step->event.data, step->event.size, group->arg) : MUSTER_OK;
}

/* Inside muster_group_next the lock is let go, so that the member is heard however long it takes.
 */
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
    if (status && !state.failure.status)
        error_format(&state.failure, status < 0 ? status : MUSTER_EIO,
                     "the program could not %s the group's state",
                     step.step == GROUP_SAVE ? "save" : "load");
    if (!group->ended)
        finish_transfer(group, &step, &state);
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

static void run_callbacks(muster_group *group)
{
    int64_t until_ms = steady_ms() + CALLBACKS_MS;
    muster_group_event event;

    while (!group->paused && take_event(group, &event)) {
        group->on_event(group, &event, group->arg);
        if (steady_ms() >= until_ms) {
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

static void on_turn(struct member *member)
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

static void on_stopped(struct member *member)
{
    muster_group *group = CONTAINER_OF(member, muster_group, member);

    wake(&group->closers, &group->stopped);
    release(group);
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

int muster_group_next(muster_group *group, int64_t timeout_ms, muster_group_event *event)
{
    int status = api_check_timeout(timeout_ms);

    if (status)
        return status;
    if (group->on_event)
        return api_fail(MUSTER_EINVAL, "this member's events go to its callback");
    runner_lock(group->runner);
    if (timeout_ms != 0 && !runner_may_block(group->runner)) {
        runner_unlock(group->runner);
        return api_fail(MUSTER_EINVAL,
                        "a call cannot block in a callback, or on the caller's loop");
    }
    group->refs++;
    return leave(group, await_event(group, timeout_ms, event));
}

void muster_group_pause(muster_group *group, bool paused)
{
    enter(group);
    group->paused = paused;
    member_stir(&group->member);
    leave(group, MUSTER_OK);
}

/* Sending */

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

/* If the list is full, some on it have gone, and the event that is due for those serves for this.
 */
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

    enter(group);
    while ((status = try_sending(group, outgoing)) == MUSTER_EPENDING && may_await_room(group)) {
        group->turned = false;
        runner_await(group->runner, &group->senders, &group->turned, MUSTER_FOREVER);
    }
    if (status == MUSTER_EPENDING) {
        note_refusal(group, outgoing->member);
        status = api_fail(MUSTER_EPENDING, "the window is full: take events until there is room");
    }
    return leave(group, status);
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

int64_t muster_group_silence_ms(muster_group *group)
{
    enter(group);
    bool running = group->member.core && !group->ended;
    int64_t heard_ms = running ? group_quorum_heard_ms(group->member.core) : INT64_MIN;
    leave(group, MUSTER_OK);
    return heard_ms == INT64_MIN ? INT64_MAX : steady_ms() - heard_ms;
}

/* Joining and leaving */

void muster_leave(muster_group *group)
{
    enter(group);
    begin_leaving(group);
    leave(group, MUSTER_OK);
}

/* It lets go of the lock. */
static void close_locked(muster_group *group)
{
    struct station *station = group->member.station;
    struct runner *runner = group->runner;

    group->closed = true;
    begin_leaving(group);
    wake(&group->readers, &group->readable);
    runner_await(runner, &group->closers, &group->stopped, MUSTER_FOREVER);
    release(group);
    station_leave(station);
    runner_unlock(runner);
}

void muster_group_close(muster_group *group)
{
    if (!group)
        return;
    runner_lock(group->runner);
    close_locked(group);
}

static int check_name(const char *name, const char *whose, size_t most_bytes)
{
    struct slice text = slice_of(name);

    if (text.size > 0 && text.size <= most_bytes && utf8_valid(text.data, text.size))
        return MUSTER_OK;
    return api_fail(MUSTER_EINVAL, "the name of a %s takes 1 to %zu bytes of UTF-8", whose,
                    most_bytes);
}

static const char *default_name(char name[MUSTER_MAX_MEMBER_NAME_BYTES + 1])
{
    char host[256] = "";

    gethostname(host, sizeof host - 1);
    int size = (int)utf8_valid_prefix(host, MIN(strlen(host), MUSTER_MAX_MEMBER_NAME_BYTES - 12));
    snprintf(name, MUSTER_MAX_MEMBER_NAME_BYTES + 1, "%.*s-%d", size, host, (int)getpid());
    return name;
}

static int64_t join_ms_of(const muster_group_options *options, enum group_role role)
{
    if (options->join_ms == 0)
        return options->roster && role == GROUP_MEMBER ? NEVER : DEFAULT_JOIN_MS;
    return options->join_ms == MUSTER_FOREVER ? NEVER : options->join_ms;
}

/* On success the caller has the lock, and must start the member. */
static int new_handle(muster_group **group, struct station **station,
                      const muster_group_options *options)
{
    muster_group *made = calloc(1, sizeof *made);
    int status = made ? station_enter(station, options->loop, api_error()) : api_no_memory();

    if (status) {
        free(made);
        return status;
    }
    made->runner = station_runner(*station);
    made->runner->refs++;
    made->refs = 2;
    made->on_event = options->on_event;
    made->save = options->save;
    made->load = options->load;
    made->arg = options->arg;
    list_init(&made->readers);
    list_init(&made->senders);
    list_init(&made->closers);
    *group = made;
    return MUSTER_OK;
}

int api_group_open(muster_group **group, const char *name, const muster_group_options *options,
                   enum group_role role, struct slice shout)
{
    char own_name[MUSTER_MAX_MEMBER_NAME_BYTES + 1];
    struct member_options wanted = {
        .group = name,
        .addresses = options,
        .core = {.role = role,
                 .name = options->name ? options->name : default_name(own_name),
                 .closed = options->closed,
                 .keeps_state = options->save || options->load,
                 .join_ms = join_ms_of(options, role),
                 .shout = shout},
        .on_turn = on_turn,
        .on_stopped = on_stopped,
    };
    struct station *station;
    struct error error;
    int status;

    *group = NULL;
    if ((status = check_name(name, "group", MUSTER_MAX_NAME_BYTES)) ||
        (status = check_name(wanted.core.name, "member", MUSTER_MAX_MEMBER_NAME_BYTES)) ||
        (status = api_check_timeout(options->join_ms)) ||
        (status = new_handle(group, &station, options)))
        return status;
    status = member_start(&(*group)->member, station, &wanted, &error);
    if (!status && role != GROUP_MEMBER && !runner_may_block((*group)->runner))
        status = error_set(&error, MUSTER_EINVAL, "a call cannot block in a callback");
    if (!status) {
        runner_unlock((*group)->runner);
        return MUSTER_OK;
    }
    stop(*group);
    close_locked(*group);
    *group = NULL;
    *api_error() = error;
    return status;
}

int muster_join(muster_group **group, const char *name, const muster_group_options *options)
{
    static const muster_group_options defaults;
    return api_group_open(group, name, options ? options : &defaults, GROUP_MEMBER, slice_of(""));
}
