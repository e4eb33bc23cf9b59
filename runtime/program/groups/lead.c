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
#include "runtime/program/groups/membership.h"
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

struct contender {
    struct membership member;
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

static void signal_command(struct contender *contender, int number)
{
    assert(contender->guardian.groups[0] > 0);
    kill(-contender->guardian.groups[0], number);
}

/* We adopt the command's orphans, so its group is gone when none of our children is in it. */
static bool has_children_in(pid_t group)
{
    siginfo_t info;
    return waitid(P_PGID, (id_t)group, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static void end_with_command(struct contender *contender, int status)
{
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL + WTERMSIG(status);

    membership_stop_for(&contender->member, EXIT_PASSED_ON + code);
    contender->stage = KILLED;
}

static void reap_children(struct contender *contender)
{
    pid_t *group = contender->guardian.groups, child;
    int status;

    while ((child = waitpid(-1, &status, WNOHANG)) > 0)
        if (child == *group && contender->stage == RUNNING)
            end_with_command(contender, status);
    if (contender->stage != IDLE && !has_children_in(*group)) {
        *group = 0;
        contender->stage = IDLE;
        session_wake(contender->member.session);
    } else if (contender->stage == KILLED) {
        signal_command(contender, SIGKILL);
    }
}

static void on_child_exit(uv_signal_t *handle, int number)
{
    (void)number;
    reap_children(CONTAINER_OF(handle, struct contender, child_exits));
}

static void kill_command(struct contender *contender, const char *cause)
{
    reap_children(contender);
    if (contender->stage == IDLE || contender->stage == KILLED)
        return;
    signal_command(contender, SIGKILL);
    contender->stage = KILLED;
    session_note(contender->member.session, "killed the command: %s", cause);
}

/* After we were frozen, old answers arrive as if they were new. So a gap in the checks counts. */
static void check_silence(struct contender *contender, int64_t now_ms)
{
    int64_t silence_ms = now_ms - contender->checked_ms;

    contender->checked_ms = now_ms;
    if (contender->first)
        silence_ms = MAX(silence_ms, muster_group_silence_ms(contender->member.group));
    if (silence_ms < SILENCE_MS)
        return;
    contender->trusted_ms = now_ms + TAKEOVER_MS;
    kill_command(contender, "no majority has answered for 2 s");
}

static void on_check(uv_timer_t *timer)
{
    struct contender *contender = CONTAINER_OF(timer, struct contender, checks);
    int64_t now_ms = session_now(contender->member.session);

    check_silence(contender, now_ms);
    if (contender->stage == STOPPING && now_ms >= contender->kill_ms)
        kill_command(contender, "it did not stop within 2 s of SIGTERM");
    session_wake(contender->member.session);
}

/* Whether the command of a leader other than this view's may still be running. */
static bool may_have_rival(const struct contender *contender, const muster_view *view)
{
    if (view->members[0].id == contender->leader_id || view->leader_left)
        return false;
    /* Only a roster's majority can found the group while an old leader lives. */
    if (view->id == 1)
        return contender->member.arguments->roster != NULL;
    /* A newcomer cannot tell whether the leader is new, and leaves the waiting to it. */
    return contender->view_id != 0 || view->self == 0;
}

static void enter_view(struct contender *contender, const muster_view *view)
{
    struct session *session = contender->member.session;

    if (may_have_rival(contender, view)) {
        contender->vacant_ms = session_now(session) + TAKEOVER_MS;
        if (view->self == 0)
            session_note(session, "waiting 2 s for any earlier leader's command to be killed");
    }
    contender->view_id = view->id;
    contender->leader_id = view->members[0].id;
    contender->first = view->self == 0;
    if (!contender->first)
        kill_command(contender, "another member leads");
}

static void lose_view(struct contender *contender, const char *cause)
{
    contender->leader_id = 0;
    contender->first = false;
    kill_command(contender, cause);
}

static void on_event(struct membership *member, const muster_group_event *event)
{
    struct contender *contender = CONTAINER_OF(member, struct contender, member);

    if (event->kind == MUSTER_GROUP_VIEW)
        enter_view(contender, event->view);
    else if (event->kind == MUSTER_GROUP_BLOCKED)
        lose_view(contender, "this member is blocked");
    else if (event->kind == MUSTER_GROUP_EXCLUDED)
        lose_view(contender, "this member is excluded");
    else if (event->kind == MUSTER_GROUP_ENDED)
        lose_view(contender, "this member has ended");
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

static void start_command(struct contender *contender)
{
    struct membership *member = &contender->member;
    char view[sizeof VIEW_VARIABLE + 20];
    bool exec_failed = false;

    snprintf(view, sizeof view, VIEW_VARIABLE "%" PRIu64, contender->view_id);
    struct process_spec spec = {
        .argv = (char **)member->arguments->command.items,
        .envp = environment_with(view),
        .streams = {-1, -1, -1},
        .group = contender->guardian.groups,
    };
    int error = spec.envp ? process_spawn(&spec, &exec_failed) : ENOMEM;
    free(spec.envp);
    if (error) {
        session_note(member->session, "cannot start '%.200s': %s", spec.argv[0], strerror(error));
        membership_stop_for(member, exec_failed ? EXIT_USAGE : EXIT_REFUSED);
    } else {
        contender->stage = RUNNING;
    }
}

static bool may_start(const struct contender *contender, int64_t now_ms)
{
    return contender->stage == IDLE && contender->first && contender->member.gathered &&
           now_ms >= contender->vacant_ms && now_ms >= contender->trusted_ms;
}

/* The notice must come before the command's own output, and much may happen while it is written. */
static void take_office(struct contender *contender)
{
    struct session *session = contender->member.session;
    uint64_t view_id = contender->view_id;

    session_note(session, "leading in view %" PRIu64, view_id);
    session_flush_notes(session);
    int64_t now_ms = session_now(session);

    check_silence(contender, now_ms);
    if (contender->view_id == view_id && may_start(contender, now_ms) &&
        !membership_should_leave(&contender->member))
        start_command(contender);
}

static void resign(struct contender *contender, int64_t now_ms)
{
    if (contender->stage == RUNNING) {
        signal_command(contender, SIGTERM);
        signal_command(contender, SIGCONT);
        contender->stage = STOPPING;
        contender->kill_ms = now_ms + TERM_TO_KILL_MS;
    } else if (contender->stage == IDLE && (!contender->first || now_ms >= contender->vacant_ms)) {
        membership_leave(&contender->member);
    }
}

static void step(struct contender *contender)
{
    int64_t now_ms = session_now(contender->member.session);

    check_silence(contender, now_ms);
    if (membership_should_leave(&contender->member))
        resign(contender, now_ms);
    else if (may_start(contender, now_ms))
        take_office(contender);
    session_sleep(contender->member.session);
}

static int stand(struct contender *contender)
{
    struct session *session = contender->member.session;

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    uv_signal_init(&session->loop, &contender->child_exits);
    uv_signal_start(&contender->child_exits, on_child_exit, SIGCHLD);
    uv_timer_init(&session->loop, &contender->checks);
    uv_timer_start(&contender->checks, on_check, CHECK_MS, CHECK_MS);
    contender->checked_ms = session_now(session);

    while (!membership_is_gone(&contender->member))
        step(contender);

    if (contender->stage != IDLE)
        process_reap(contender->guardian.groups);
    int code = membership_close(&contender->member);
    uv_close((uv_handle_t *)&contender->checks, NULL);
    session_close_signal(session, &contender->child_exits);
    return code;
}

static int run_lead(struct session *session, const struct arguments *arguments)
{
    struct contender contender = {
        .member = {.session = session, .arguments = arguments, .on_event = on_event},
    };
    int error = guardian_start(&contender.guardian, 1);

    if (error)
        return fail(EXIT_REFUSED, "cannot start a process: %s", strerror(error));
    int code = membership_join(&contender.member);
    if (!code)
        code = stand(&contender);
    guardian_stop(&contender.guardian);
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
