#include "runtime/program/groups/membership.h"

enum {
    WAITING_MS = 2000
};

static const char *how_to_found_again(const struct arguments *arguments)
{
    if (arguments->roster)
        return "start a majority of the roster, and it founds the group again";
    if (arguments->multicast)
        return "stop the members that remain, and found the group again by starting one with "
               "--create";
    if (arguments->bind || GIVEN(arguments, SEED))
        return "stop the members that remain, and found the group again by starting one with "
               "--create and the rest with --seed";
    return "stop the members that remain; the first to start then founds the group again, with no "
           "need for --create";
}

/* Silence cannot show that no such group runs elsewhere, so only the user can know. */
static void note_view(struct membership *member, const muster_view *view)
{
    const struct arguments *arguments = member->arguments;
    bool may_be_second = GIVEN(arguments, CREATE) && (arguments->bind || arguments->multicast);

    member->gathered |= view->count >= (size_t)arguments->wait;
    if (view->id == 1 && may_be_second && !GIVEN(arguments, QUIET))
        session_note(member->session,
                     "founded a new group; to rejoin one that still runs, %s --create, or give "
                     "every member --roster",
                     arguments->multicast ? "leave out" : "use --seed in place of");
}

static void note_blocked(struct membership *member, const muster_group_event *event)
{
    struct text names = {0};

    for (size_t i = 0; i < event->view->count; i++)
        if (event->missing >> i & 1)
            text_format(&names, "%s%s", names.size ? ", " : "", event->view->members[i].name);
    session_note(member->session, "blocked with no majority; waiting for %s",
                 names.size ? names.data : "the others");
    session_note(member->session, "if they are gone for good, %s",
                 how_to_found_again(member->arguments));
    text_free(&names);
}

/* A roster's member waits without limit, so it cannot leave the cause to its last words. */
static void note_waiting(uv_timer_t *timer)
{
    struct membership *member = CONTAINER_OF(timer, struct membership, waiting);
    const char *discord = muster_group_discord(member->group);

    if (!member->told_waiting)
        session_note(member->session, "waiting for a majority of the roster");
    member->told_waiting = true;
    if (discord) {
        session_note(member->session, "%s", discord);
        uv_timer_stop(timer);
    }
    session_wake(member->session);
}

static void note_excluded(struct membership *member, const muster_group_event *event)
{
    session_note(member->session, "excluded from the group; rejoining as a new member");
    if (member->sent > 0)
        session_note(member->session, "the outcome of %zu line%s is unknown", event->unknown,
                     plural(event->unknown));
}

static void note_end(struct membership *member, const muster_group_event *event)
{
    member->ended = true;
    if (event->status) {
        session_note(member->session, "%s", muster_error());
        membership_stop_for(member, exit_code_of(event->status));
    }
    if (event->unknown > 0) {
        session_note(member->session, "the outcome of the last %zu line%s is unknown",
                     event->unknown, plural(event->unknown));
        membership_stop_for(member, EXIT_UNREACHABLE);
    }
}

static void on_event(muster_group *group, const muster_group_event *event, void *arg)
{
    struct membership *member = arg;

    (void)group;
    uv_timer_stop(&member->waiting);
    if (event->kind == MUSTER_GROUP_BLOCKED)
        note_blocked(member, event);
    else if (event->kind == MUSTER_GROUP_EXCLUDED)
        note_excluded(member, event);
    else if (event->kind == MUSTER_GROUP_ENDED)
        note_end(member, event);
    else if (event->kind == MUSTER_GROUP_VIEW)
        note_view(member, event->view);
    member->on_event(member, event);
    if (event->kind == MUSTER_GROUP_MESSAGE && member->wanted > 0)
        member->wanted--;
    session_wake(member->session);
}

static int start_joining(struct membership *member, muster_group_options *options)
{
    struct session *session = member->session;

    options->loop = &session->loop;
    options->on_event = on_event;
    options->arg = member;
    int status = muster_join(&member->group, member->arguments->words.items[0], options);
    if (!status)
        uv_timer_init(&session->loop, &member->waiting);
    if (!status && member->arguments->roster)
        uv_timer_start(&member->waiting, note_waiting, WAITING_MS, WAITING_MS);
    return session_fail(session, session_check(session, status));
}

int membership_join(struct membership *member)
{
    const struct arguments *arguments = member->arguments;
    muster_group_options options;
    struct text seeds = {0};
    int code = group_options_read(arguments, &options, &seeds);

    member->wanted = GIVEN(arguments, COUNT) ? arguments->count : INT64_MAX;
    if (!code)
        code = group_options_order(arguments, &member->order);
    if (!code)
        code = start_joining(member, &options);
    text_free(&seeds);
    return code;
}

void membership_stop_for(struct membership *member, int code)
{
    if (!member->code)
        member->code = code;
}

bool membership_should_leave(const struct membership *member)
{
    return member->code || member->wanted == 0 || member->session->signal;
}

void membership_leave(struct membership *member)
{
    if (member->leaving)
        return;
    member->leaving = true;
    muster_leave(member->group);
}

bool membership_is_gone(const struct membership *member)
{
    return member->ended || member->session->gave_up;
}

int membership_close(struct membership *member)
{
    struct session *session = member->session;
    int interrupted = EXIT_SIGNAL + session->signal;

    muster_group_close(member->group);
    uv_close((uv_handle_t *)&member->waiting, NULL);
    session_turn(session);
    if (!member->ended)
        session_note(session, "stopped before the group answered%s",
                     member->sent > 0 ? "; the outcome of the last lines is unknown" : "");
    if (member->code && member->code != interrupted)
        return member->code;
    if (!member->ended && member->sent > 0)
        return interrupted;
    /* A signal is the one way to end an endless member, but it leaves a count unfinished. */
    bool finished = member->wanted == 0 && !member->code;
    return GIVEN(member->arguments, COUNT) && !finished ? interrupted : EXIT_DONE;
}
