#include "runtime/api/group.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/utf8.h"
#include "runtime/api/environment.h"
#include "runtime/api/status.h"

enum {
    DEFAULT_JOIN_MS = 5000
};

static void release(muster_group *group)
{
    if (--group->refs > 0)
        return;
    group->runner->refs--;
    member_free(&group->member);
    free(group);
}

void api_group_lock(muster_group *group)
{
    runner_lock(group->runner);
    group->refs++;
}

int api_group_unlock(muster_group *group, int status)
{
    struct runner *runner = group->runner;

    release(group);
    runner_unlock(runner);
    return status;
}

const char *muster_group_discord(muster_group *group)
{
    api_group_lock(group);
    const char *discord = group->member.envelope.discord;
    api_group_unlock(group, MUSTER_OK);
    return discord;
}

int64_t muster_group_silence_ms(muster_group *group)
{
    api_group_lock(group);
    bool running = group->member.core && !group->ended;
    int64_t heard_ms = running ? group_quorum_heard_ms(group->member.core) : INT64_MIN;
    api_group_unlock(group, MUSTER_OK);
    return heard_ms == INT64_MIN ? INT64_MAX : MAX(steady_ms() - heard_ms, 0);
}

/* Leaving */

static void on_stopped(struct member *member)
{
    muster_group *group = CONTAINER_OF(member, muster_group, member);

    group->stopped = true;
    runner_wake(&group->closers);
    release(group);
}

void muster_leave(muster_group *group)
{
    api_group_lock(group);
    api_group_leave(group);
    api_group_unlock(group, MUSTER_OK);
}

/* It lets go of the lock. */
static void close_locked(muster_group *group)
{
    struct station *station = group->member.station;
    struct runner *runner = group->runner;

    group->closed = true;
    api_group_leave(group);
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

/* Joining */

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
    muster_group_options addresses = *options;
    struct member_options wanted = {
        .group = name,
        .addresses = &addresses,
        .core = {.role = role,
                 .name = options->name ? options->name : default_name(own_name),
                 .closed = options->closed,
                 .keeps_state = options->save || options->load,
                 .join_ms = join_ms_of(options, role),
                 .shout = shout},
        .on_turn = api_group_on_turn,
        .on_stopped = on_stopped,
    };
    struct station *station;
    struct error error;
    int status;

    *group = NULL;
    addresses.key_file = environment_key_file(options->key_file);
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
    api_group_stop(*group);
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
