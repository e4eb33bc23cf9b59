#include "runtime/program/session.h"

#include <signal.h>

enum {
    GRACE_MS = 3000,   /* from a signal to giving up; a worker's commands get part of it */
    GOODBYE_MS = 1000, /* for closing the connection */
};

void session_wake(struct session *session)
{
    session->woken = true;
    if (session->sleeping)
        uv_stop(&session->loop);
}

static void on_future(muster_future *future, int status, void *session)
{
    (void)future, (void)status;
    session_wake(session);
}

void session_wake_on(struct session *session, muster_future *future)
{
    muster_future_then(future, on_future, session);
}

static void on_alarm(uv_timer_t *timer)
{
    session_wake(timer->data);
}

static void on_grace_over(uv_timer_t *timer)
{
    struct session *session = timer->data;

    session->gave_up = true;
    session_wake(session);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct session *session = handle->data;

    /* Only a second Ctrl-C is impatience: timeout(1) and others send their signal twice. */
    if (!session->signal) {
        session->signal = number;
        uv_timer_start(&session->grace, on_grace_over, GRACE_MS, 0);
    } else if (number == SIGINT && uv_timer_get_due_in(&session->grace) < GRACE_MS - 250) {
        session->gave_up = true;
    }
    session_wake(session);
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void catch_signals(struct session *session)
{
    static const int numbers[COUNT_OF(session->signals)] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t none;

    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(&session->loop, &session->signals[i]);
        session->signals[i].data = session;
        if (numbers[i] != SIGHUP || !is_ignored(SIGHUP)) /* as under nohup */
            uv_signal_start(&session->signals[i], on_signal, numbers[i]);
    }
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int session_open(struct session *session)
{
    *session = (struct session){0};
    int error = uv_loop_init(&session->loop);
    if (error)
        return fail(EXIT_REFUSED, "cannot start: %s", uv_strerror(error));
    uv_timer_init(&session->loop, &session->grace);
    uv_timer_init(&session->loop, &session->alarm);
    session->grace.data = session->alarm.data = session;
    session_catch_ticks();
    catch_signals(session);
    return EXIT_DONE;
}

void session_close(struct session *session)
{
    session_flush_notes(session);
    if (session->space)
        muster_close(session->space);
    for (size_t i = 0; i < COUNT_OF(session->signals); i++)
        uv_close((uv_handle_t *)&session->signals[i], NULL);
    uv_close((uv_handle_t *)&session->alarm, NULL);

    uv_timer_start(&session->grace, on_grace_over, GOODBYE_MS, 0);
    uv_unref((uv_handle_t *)&session->grace);
    session->sleeping = true;
    while (!session->gave_up && uv_run(&session->loop, UV_RUN_DEFAULT))
        continue;
    session->sleeping = false;
    uv_close((uv_handle_t *)&session->grace, NULL);
    session_turn(session);
    uv_loop_close(&session->loop);
    text_free(&session->notes);
}

void session_turn(struct session *session)
{
    uv_run(&session->loop, UV_RUN_NOWAIT);
}

static void on_signal_closed(uv_handle_t *handle)
{
    handle->data = NULL;
}

void session_close_signal(struct session *session, uv_signal_t *handle)
{
    handle->data = session;
    uv_close((uv_handle_t *)handle, on_signal_closed);
    while (handle->data)
        session_turn(session);
}

void session_sleep(struct session *session)
{
    /* Someone may be waiting for room among the notes. */
    session->woken |= session->notes.size > 0;
    session_flush_notes(session);
    if (session->woken) {
        session_turn(session);
    } else {
        session->sleeping = true;
        uv_run(&session->loop, UV_RUN_DEFAULT);
        session->sleeping = false;
    }
    session->woken = false;
}

void session_nap(struct session *session, int64_t ms)
{
    uv_update_time(&session->loop);
    uv_timer_start(&session->alarm, on_alarm, (uint64_t)MAX(ms, 0), 0);
    session_sleep(session);
    uv_timer_stop(&session->alarm);
}

int64_t session_now(struct session *session)
{
    uv_update_time(&session->loop);
    return (int64_t)uv_now(&session->loop);
}

int session_check(struct session *session, int status)
{
    problem_check(&session->cause, status);
    return status;
}

static int await(struct session *session, muster_future *future, bool cancel)
{
    int status;

    session_wake_on(session, future);
    while ((status = muster_future_wait(future, 0)) == MUSTER_EPENDING && !session->gave_up) {
        if (cancel && session->signal) {
            muster_future_cancel(future);
            cancel = false;
        }
        session_sleep(session);
    }
    return session_check(session, status);
}

int session_await_match(struct session *session, int status, muster_future **future)
{
    return status ? session_check(session, status) : await(session, *future, true);
}

int session_count(struct session *session, int status, muster_future **future, size_t *count)
{
    if (status)
        return session_check(session, status);
    status = await(session, *future, false);
    *count = status ? 0 : muster_future_size(*future);
    muster_future_free(*future);
    return status;
}

int session_complete(struct session *session, int status, muster_future **future)
{
    size_t count;
    return session_count(session, status, future, &count);
}

int session_fail(struct session *session, int status)
{
    if (status == MUSTER_OK || status == MUSTER_ETIMEOUT)
        return exit_code_of(status);
    if (status == MUSTER_EPENDING)
        session_note(session, "stopped before the node answered; the outcome is unknown");
    if (session->signal && (status == MUSTER_EPENDING || status == MUSTER_ECANCELED))
        return EXIT_SIGNAL + session->signal;
    session_note(session, "%s", session->cause.text);
    return exit_code_of(status);
}

int session_end_endless(const struct session *session, const struct arguments *arguments, int code)
{
    bool endless = !GIVEN_AMONG(arguments, WITH(COUNT), WITH(DRAIN), WITH(ALL));

    return endless && code == EXIT_SIGNAL + session->signal ? EXIT_DONE : code;
}
