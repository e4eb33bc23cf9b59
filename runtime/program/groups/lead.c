/*
 * muster lead.
 *
 * A leader that is cut off is not told that it has been replaced. So it kills its command once no
 * majority has answered for SILENCE_MS, and its successor waits a little longer than that. A leader
 * that leaves spares the successor the wait, and so must first see that no command runs: neither
 * its own, nor that of a predecessor whom it is itself still waiting out.
 *
 * Callbacks do the killing, so a blocked standard error cannot delay it. All else is in `step`.
 */
#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/program/commands.h"
#include "runtime/program/groups/member.h"
#include "runtime/program/process.h"

#define VIEW_VARIABLE "MUSTER_VIEW="

enum {
    SILENCE_MS = 2000,
    CHECK_MS = 50,
    TAKEOVER_MS = SILENCE_MS + 250, /* the margin is for a late check, and answers in transit */
    TERM_TO_KILL_MS = 2000,
};

enum stage {
    IDLE,
    RUNNING,
    STOPPING, /* it has had SIGTERM */
    KILLED,   /* and some of its process group may be left */
};

struct candidate {
    struct member member;
    struct guardian guardian;
    uv_signal_t child_exits;
    uv_timer_t checks;
    enum stage stage;

    uint64_t view_id;   /* the latest, or 0 */
    uint64_t leader_id; /* 0 while we are in no working view */
    bool first;

    int64_t vacant_ms;  /* from then on, no earlier leader's command runs */
    int64_t trusted_ms; /* from then on, what we hear is newer than our last silence */
    int64_t checked_ms, kill_ms;
};

static void signal_command(struct candidate *candidate, int number)
{
    assert(candidate->guardian.groups[0] > 0);
    kill(-candidate->guardian.groups[0], number);
}

/* We adopt the command's orphans, so its group is gone when none of our children is in it. */
static bool has_children_in(pid_t group)
{
    siginfo_t info;
    return waitid(P_PGID, (id_t)group, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static void end_with_command(struct candidate *candidate, int status)
{
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL + WTERMSIG(status);

    member_stop_for(&candidate->member, EXIT_PASSED_ON + code);
    candidate->stage = KILLED;
}

static void reap_children(struct candidate *candidate)
{
    pid_t *group = candidate->guardian.groups, child;
    int status;

    while ((child = waitpid(-1, &status, WNOHANG)) > 0)
        if (child == *group && candidate->stage == RUNNING)
            end_with_command(candidate, status);
    if (candidate->stage != IDLE && !has_children_in(*group)) {
        *group = 0;
        candidate->stage = IDLE;
        session_wake(candidate->member.session);
    } else if (candidate->stage == KILLED) {
        signal_command(candidate, SIGKILL);
    }
}

static void on_child_exit(uv_signal_t *handle, int number)
{
    (void)number;
    reap_children(CONTAINER_OF(handle, struct candidate, child_exits));
}

static void kill_command(struct candidate *candidate, const char *cause)
{
    reap_children(candidate);
    if (candidate->stage == IDLE || candidate->stage == KILLED)
        return;
    signal_command(candidate, SIGKILL);
    candidate->stage = KILLED;
    session_note(candidate->member.session, "killed the command: %s", cause);
}

/* After we were frozen, old answers arrive as if they were new. So a gap in the checks counts. */
static void check_silence(struct candidate *candidate, int64_t now_ms)
{
    int64_t silence_ms = now_ms - candidate->checked_ms;

    candidate->checked_ms = now_ms;
    if (candidate->first)
        silence_ms = MAX(silence_ms, muster_group_silence_ms(candidate->member.group));
    if (silence_ms < SILENCE_MS)
        return;
    candidate->trusted_ms = now_ms + TAKEOVER_MS;
    kill_command(candidate, "no majority has answered for 2 s");
}

static void on_check(uv_timer_t *timer)
{
    struct candidate *candidate = CONTAINER_OF(timer, struct candidate, checks);
    int64_t now_ms = session_now(candidate->member.session);

    check_silence(candidate, now_ms);
    if (candidate->stage == STOPPING && now_ms >= candidate->kill_ms)
        kill_command(candidate, "it did not stop within 2 s of SIGTERM");
    session_wake(candidate->member.session);
}

/* Whether the command of a leader other than this view's may still be running. */
static bool may_have_rival(const struct candidate *candidate, const muster_view *view)
{
    if (view->members[0].id == candidate->leader_id || view->leader_left)
        return false;
    /* A majority of a roster may found the group while an old leader lives. No other founder can.
     */
    if (view->id == 1)
        return candidate->member.arguments->roster != NULL;
    /* A newcomer cannot tell whether the leader is new, and leaves the waiting to it. */
    return candidate->view_id != 0 || view->self == 0;
}

static void enter_view(struct candidate *candidate, const muster_view *view)
{
    struct session *session = candidate->member.session;

    if (may_have_rival(candidate, view)) {
        candidate->vacant_ms = session_now(session) + TAKEOVER_MS;
        if (view->self == 0)
            session_note(session, "waiting 2 s for any earlier leader's command to be killed");
    }
    candidate->view_id = view->id;
    candidate->leader_id = view->members[0].id;
    candidate->first = view->self == 0;
    if (!candidate->first)
        kill_command(candidate, "another member leads");
}

static void lose_view(struct candidate *candidate, const char *cause)
{
    candidate->leader_id = 0;
    candidate->first = false;
    kill_command(candidate, cause);
}

static void on_event(struct member *member, const muster_group_event *event)
{
    struct candidate *candidate = CONTAINER_OF(member, struct candidate, member);

    if (event->kind == MUSTER_GROUP_VIEW)
        enter_view(candidate, event->view);
    else if (event->kind == MUSTER_GROUP_BLOCKED)
        lose_view(candidate, "this member is blocked");
    else if (event->kind == MUSTER_GROUP_EXCLUDED)
        lose_view(candidate, "this member is excluded");
    else if (event->kind == MUSTER_GROUP_ENDED)
        lose_view(candidate, "this member has ended");
}

/* Ours, with this for the view's variable. Not setenv: the library may be looking up a host. */
static char **environment_with(char *view)
{
    size_t inherited = 0, count = 0;

    while (environ[inherited])
        inherited++;
    char **variables = calloc(inherited + 2, sizeof *variables);
    if (!variables)
        return NULL;
    for (size_t i = 0; i < inherited; i++)
        if (strncmp(environ[i], VIEW_VARIABLE, strlen(VIEW_VARIABLE)) != 0)
            variables[count++] = environ[i];
    variables[count] = view;
    return variables;
}

static void start_command(struct candidate *candidate)
{
    struct member *member = &candidate->member;
    char view[sizeof VIEW_VARIABLE + 20];
    bool exec_failed = false;

    snprintf(view, sizeof view, VIEW_VARIABLE "%" PRIu64, candidate->view_id);
    struct process_spec spec = {
        .argv = (char **)member->arguments->command.items,
        .envp = environment_with(view),
        .streams = {-1, -1, -1},
        .group = candidate->guardian.groups,
    };
    int error = spec.envp ? process_spawn(&spec, &exec_failed) : ENOMEM;
    free(spec.envp);
    if (error) {
        session_note(member->session, "cannot start '%.200s': %s", spec.argv[0], strerror(error));
        member_stop_for(member, exec_failed ? EXIT_USAGE : EXIT_REFUSED);
    } else {
        session_note(member->session, "leading in view %" PRIu64, candidate->view_id);
        candidate->stage = RUNNING;
    }
}

static bool may_start(const struct candidate *candidate, int64_t now_ms)
{
    return candidate->stage == IDLE && candidate->first && candidate->member.gathered &&
           now_ms >= candidate->vacant_ms && now_ms >= candidate->trusted_ms;
}

static void resign(struct candidate *candidate, int64_t now_ms)
{
    if (candidate->stage == RUNNING) {
        signal_command(candidate, SIGTERM);
        signal_command(candidate, SIGCONT);
        candidate->stage = STOPPING;
        candidate->kill_ms = now_ms + TERM_TO_KILL_MS;
    } else if (candidate->stage == IDLE && (!candidate->first || now_ms >= candidate->vacant_ms)) {
        member_leave(&candidate->member);
    }
}

static void step(struct candidate *candidate)
{
    int64_t now_ms = session_now(candidate->member.session);

    check_silence(candidate, now_ms);
    if (member_should_leave(&candidate->member))
        resign(candidate, now_ms);
    else if (may_start(candidate, now_ms))
        start_command(candidate);
    session_sleep(candidate->member.session);
}

static int stand(struct candidate *candidate)
{
    struct session *session = candidate->member.session;

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    uv_signal_init(&session->loop, &candidate->child_exits);
    uv_signal_start(&candidate->child_exits, on_child_exit, SIGCHLD);
    uv_timer_init(&session->loop, &candidate->checks);
    uv_timer_start(&candidate->checks, on_check, CHECK_MS, CHECK_MS);
    candidate->checked_ms = session_now(session);

    while (!member_is_gone(&candidate->member))
        step(candidate);

    if (candidate->stage != IDLE)
        process_reap(candidate->guardian.groups);
    int code = member_close(&candidate->member);
    uv_close((uv_handle_t *)&candidate->checks, NULL);
    session_close_signal(session, &candidate->child_exits);
    return code;
}

static int run_lead(struct session *session, const struct arguments *arguments)
{
    struct candidate candidate = {
        .member = {.session = session, .arguments = arguments, .on_event = on_event},
    };
    int error = guardian_start(&candidate.guardian, 1);

    if (error)
        return fail(EXIT_REFUSED, "cannot start a process: %s", strerror(error));
    int code = member_join(&candidate.member);
    if (!code)
        code = stand(&candidate);
    guardian_stop(&candidate.guardian);
    return code;
}

const struct command command_lead = {
    .name = "lead",
    .usage = "GROUP [OPTION...] -- COMMAND [ARG...]",
    .summary = "Run a command only while this member leads a group",
    .details =
        "The oldest member leads. Its COMMAND is killed when it dies, or when no majority has\n"
        "answered for 2 s, and the next member waits that out unless the leader left cleanly.\n"
        "A frozen leader can still overlap, so COMMAND gets the view's id in MUSTER_VIEW. When\n"
        "COMMAND ends by itself, lead leaves and exits with its status.",
    .example = "muster lead scheduler -- ./schedule-jobs",
    .options = {MEMBER_OPTIONS},
    .no_client = true,
    .takes_command = true,
    .subject = "a group",
    .run = run_lead,
};
