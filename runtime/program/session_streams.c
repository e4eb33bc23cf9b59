/* The standard streams, used so that the loop runs while they block. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "runtime/program/session.h"

enum {
    TICK_MS = 20
}; /* how often a blocked write lets the loop run */

static void on_tick(int number)
{
    (void)number;
}

void session_catch_ticks(void)
{
    /* With no SA_RESTART, so that it interrupts a write. */
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
}

/*
 * O_NONBLOCK would be shared with every process that has the descriptor, and libuv sets it on
 * whatever it polls. So the write blocks, and a timer interrupts it.
 */
static ssize_t write_for_a_tick(int fd, const char *data, size_t size)
{
    static const struct itimerval on = {{0, TICK_MS * 1000L}, {0, TICK_MS * 1000L}}, off;

    setitimer(ITIMER_REAL, &on, NULL);
    ssize_t written = write(fd, data, size);
    int error = errno;
    setitimer(ITIMER_REAL, &off, NULL);
    if (written >= 0)
        return written;
    if (error == EAGAIN)
        poll(&(struct pollfd){fd, POLLOUT, 0}, 1, TICK_MS);
    return error == EAGAIN || error == EINTR ? 0 : -error;
}

int session_write(struct session *session, int fd, struct slice bytes, size_t *written)
{
    for (size_t at = 0; at < bytes.size;) {
        ssize_t size = write_for_a_tick(fd, bytes.data + at, bytes.size - at);
        if (size < 0)
            return (int)-size;
        at += (size_t)size;
        *written += (size_t)size;
        session_turn(session);
        if (at < bytes.size && session->signal && (size == 0 || session->gave_up))
            return EINTR;
    }
    return 0;
}

void session_note(struct session *session, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report_format(&session->notes, format, arguments);
    va_end(arguments);
    session_wake(session);
}

static int write_and_empty(struct session *session, int fd, struct text *text)
{
    struct text taken = *text;
    size_t written = 0;

    *text = (struct text){0};
    int error = taken.failed ? ENOMEM : session_write(session, fd, text_slice(&taken), &written);
    text_free(&taken);
    return error;
}

void session_flush_notes(struct session *session)
{
    write_and_empty(session, STDERR_FILENO, &session->notes);
}

int session_print(struct session *session, struct text *text)
{
    int error = write_and_empty(session, STDOUT_FILENO, text);

    if (error == EINTR)
        return EXIT_SIGNAL + session->signal;
    return error ? fail_to_print(error) : EXIT_DONE;
}

void session_await_input(struct session *session, int fd)
{
    struct pollfd fds[] = {{fd, POLLIN, 0}, {uv_backend_fd(&session->loop), POLLIN, 0}};

    while (!fds[0].revents) {
        session_turn(session);
        session_flush_notes(session);
        if (session->signal || session->woken)
            break;
        poll(fds, COUNT_OF(fds), uv_backend_timeout(&session->loop));
    }
    session->woken = false;
}
