/*
 * muster join.
 *
 * Nothing piles up in either direction. Input is read only while the window has room, and events
 * are paused while standard output lags, so a slow reader slows the senders and stays a member.
 */
#include <inttypes.h>
#include <unistd.h>

#include "runtime/program/commands.h"
#include "runtime/program/groups/group_print.h"
#include "runtime/program/groups/membership.h"
#include "runtime/program/input.h"

enum {
    MAX_QUEUED_BYTES = 256 * 1024,
    LINE_TRIMMINGS_BYTES = 4, /* a byte-order mark and a CR */
};

struct joiner {
    struct membership member;
    struct input input;
    struct slice unsent; /* the line that found the window full */
    struct text lines;
    bool paused;
    bool mute; /* standard output has failed */
};

static void set_paused(struct joiner *joiner, bool paused)
{
    if (joiner->paused == paused)
        return;
    joiner->paused = paused;
    muster_group_pause(joiner->member.group, paused);
}

static void on_event(struct membership *member, const muster_group_event *event)
{
    struct joiner *joiner = CONTAINER_OF(member, struct joiner, member);

    if (joiner->mute || member->wanted == 0)
        return;
    group_print_event(&joiner->lines, event);
    if (joiner->lines.size > MAX_QUEUED_BYTES)
        set_paused(joiner, true);
}

static bool has_lines(const struct joiner *joiner)
{
    return joiner->lines.size > 0 || joiner->lines.failed;
}

static void print_lines(struct joiner *joiner)
{
    int code = session_print(joiner->member.session, &joiner->lines);

    if (code) {
        joiner->mute = true;
        text_free(&joiner->lines);
        membership_stop_for(&joiner->member, code);
    }
    set_paused(joiner, false);
}

static int read_line(struct joiner *joiner, struct problem *problem)
{
    int code = input_next(&joiner->input, &joiner->unsent, problem);

    if (!code && joiner->unsent.size > MUSTER_MAX_MESSAGE_BYTES)
        return problem_set(problem, "too long for a message, whose limit is %d MiB",
                           MUSTER_MAX_MESSAGE_BYTES >> 20);
    return code;
}

/* Sends until the window is full, or no more lines have arrived. */
static int send_lines(struct joiner *joiner, struct problem *problem)
{
    struct membership *member = &joiner->member;
    struct slice *line = &joiner->unsent;

    for (;; line->size = 0, member->sent++) {
        int code = line->size > 0 ? EXIT_DONE : read_line(joiner, problem);
        if (code || line->size == 0)
            return code;
        int status = muster_group_send(member->group, member->order, line->data, line->size);
        if (status)
            return status == MUSTER_EPENDING ? EXIT_DONE : problem_check(problem, status);
    }
}

static bool is_sending(const struct joiner *joiner)
{
    const struct membership *member = &joiner->member;

    return member->gathered && !member->leaving && !member->code && !member->session->signal &&
           !joiner->input.ended;
}

static void send_input(struct joiner *joiner)
{
    struct membership *member = &joiner->member;
    struct problem problem;
    int code = send_lines(joiner, &problem);

    if (!code)
        return;
    session_note(member->session, "line %" PRIu64 ": %s; %" PRIu64 " sent before it",
                 joiner->input.line_number, problem.text, member->sent);
    joiner->unsent.size = 0;
    membership_stop_for(member, code);
}

static void step(struct joiner *joiner)
{
    struct membership *member = &joiner->member;

    if (is_sending(joiner))
        send_input(joiner);
    if (membership_should_leave(member))
        membership_leave(member);
    if (has_lines(joiner))
        print_lines(joiner);
    else if (is_sending(joiner) && joiner->unsent.size == 0)
        session_await_input(member->session, STDIN_FILENO);
    else
        session_sleep(member->session);
}

static int run_join(struct session *session, const struct arguments *arguments)
{
    struct joiner joiner = {
        .member = {.session = session, .arguments = arguments, .on_event = on_event},
        .input.max_line_bytes = MUSTER_MAX_MESSAGE_BYTES + LINE_TRIMMINGS_BYTES,
    };
    int code = membership_join(&joiner.member);

    if (code)
        return code;
    while (!membership_is_gone(&joiner.member))
        step(&joiner);
    if (has_lines(&joiner))
        print_lines(&joiner);
    if (joiner.unsent.size > 0)
        session_note(session, "the input from line %" PRIu64 " on was not sent",
                     joiner.input.line_number);
    code = membership_close(&joiner.member);
    text_free(&joiner.lines);
    input_free(&joiner.input);
    return code;
}

const struct command command_join = {
    .name = "join",
    .usage = "GROUP [--create | --seed HOST:PORT... | --roster HOST:PORT,...] [OPTION...]",
    .summary = "Join a group, send it lines, and print what happens in it",
    .details =
        "Sends each line of standard input, and prints views and messages, its own included.\n"
        "It stays after its input ends, until a signal or --count messages. With no addresses,\n"
        "members on this machine find each other, and the first founds the group.\n"
        "--create always founds a new one, so restart that member with --seed, or use --roster.",
    .example = "muster join chat --name ann\n"
               "  muster join chat --bind 10.0.0.2:7400 --seed 10.0.0.1:7400 --key-file chat.key",
    .options = {MEMBER_OPTIONS},
    .no_client = true,
    .subject = "a group",
    .run = run_join,
};
