#include "runtime/io/runner.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "muster/common.h"
#include "runtime/io/ticker.h"

struct sleeper {
    struct list link;
    pthread_cond_t woken;
    const int *wake_fd; /* in its place, while a stand-in sleeps */
};

static uint64_t loop_due_ms(const struct runner *runner)
{
    int timeout_ms = uv_backend_timeout(runner->loop);
    if (timeout_ms == 0)
        return 0;
    return timeout_ms < 0 ? UINT64_MAX : uv_now(runner->loop) + (uint64_t)timeout_ms;
}

/* Before the lock is let go: the thread must not sleep past what the loop now wants. */
static void prompt_thread(struct runner *runner)
{
    uint64_t due_ms = runner->wakes_at_ms ? loop_due_ms(runner) : 0;

    if (due_ms < runner->wakes_at_ms) {
        runner->wakes_at_ms = 0;
        eventfd_write(runner->wake_fd, 1);
    }
}

static void release_own_loop(struct runner *runner)
{
    const int fds[] = {runner->sleep_fd, runner->wake_fd, runner->stand_in_fd};

    uv_loop_close(&runner->own_loop);
    uv_mutex_destroy(&runner->mutex);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
}

void runner_lock(struct runner *runner)
{
    if (runner_has_thread(runner))
        uv_mutex_lock(&runner->mutex);
    runner->depth++;
}

void runner_unlock(struct runner *runner)
{
    bool outermost = --runner->depth == 0, unused = outermost && runner->refs == 0;

    if (runner_has_thread(runner)) {
        if (outermost)
            prompt_thread(runner);
        uv_mutex_unlock(&runner->mutex);
    }
    if (!unused)
        return;
    if (runner_has_thread(runner))
        release_own_loop(runner);
    runner->on_free(runner);
}

static void *run(void *arg)
{
    struct runner *runner = arg;
    struct epoll_event event;

    runner_lock(runner);
    while (uv_run(runner->loop, UV_RUN_NOWAIT)) {
        int timeout_ms = uv_backend_timeout(runner->loop);
        runner->wakes_at_ms = loop_due_ms(runner);
        runner_unlock(runner);
        if (epoll_wait(runner->sleep_fd, &event, 1, timeout_ms) > 0 &&
            event.data.fd == runner->wake_fd)
            eventfd_read(runner->wake_fd, &(eventfd_t){0});
        runner_lock(runner);
    }
    runner->wakes_at_ms = 0;
    runner->refs--;
    runner_unlock(runner);
    return NULL;
}

int runner_spawn(pthread_t *thread, void *(*body)(void *arg), void *arg, struct error *error)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failed = pthread_create(thread, NULL, body, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failed == EAGAIN)
        return error_set(error, MUSTER_ELIMIT,
                         "cannot start a thread: the process has reached its limit of threads, or "
                         "has no memory for another stack");
    return failed ? error_set(error, MUSTER_EIO, "cannot start a thread: %s", strerror(failed))
                  : MUSTER_OK;
}

static int thread_watch(struct runner *runner, int change, int fd, uint32_t events)
{
    return epoll_ctl(runner->sleep_fd, change, fd, &(struct epoll_event){events, .data.fd = fd});
}

static int cannot_make_loop(int cause, struct error *error)
{
    return error_set(error, MUSTER_EIO, "cannot make a loop: %s", strerror(cause));
}

static int start_thread(struct runner *runner, struct error *error)
{
    runner->wake_fd = runner->stand_in_fd = -1;
    if ((runner->sleep_fd = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        (runner->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
        (runner->stand_in_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
        thread_watch(runner, EPOLL_CTL_ADD, runner->wake_fd, EPOLLIN) ||
        thread_watch(runner, EPOLL_CTL_ADD, uv_backend_fd(runner->loop), EPOLLIN))
        return cannot_make_loop(errno, error);
    return runner_spawn(&runner->thread, run, runner, error);
}

int runner_start(struct runner *runner, uv_loop_t *loop, void (*on_free)(struct runner *runner),
                 struct error *error)
{
    *runner = (struct runner){.loop = loop ? loop : &runner->own_loop, .on_free = on_free};
    if (loop) {
        runner_lock(runner);
        return MUSTER_OK;
    }
    int failed = uv_loop_init(&runner->own_loop);
    if (failed)
        return cannot_make_loop(-failed, error);
    uv_mutex_init_recursive(&runner->mutex);
    runner_lock(runner);
    runner->refs++;
    int status = start_thread(runner, error);
    if (status) {
        uv_mutex_unlock(&runner->mutex);
        release_own_loop(runner);
    }
    return status;
}

/* The holder is about to wait without the lock. */
static void step_aside(struct runner *runner)
{
    runner->depth = 0;
    prompt_thread(runner);
}

void runner_stop(struct runner *runner)
{
    if (!runner_has_thread(runner))
        return;
    if (!runner_may_block(runner)) {
        pthread_detach(runner->thread);
        return;
    }
    runner->refs++;
    runner_unlock(runner);
    pthread_join(runner->thread, NULL);
    runner_lock(runner);
    runner->refs--;
}

bool runner_may_block(const struct runner *runner)
{
    return runner_has_thread(runner) && runner->depth == 1;
}

static struct timespec deadline_after(int64_t timeout_ms)
{
    struct timespec at;

    clock_gettime(CLOCK_MONOTONIC, &at);
    int64_t ns = at.tv_nsec + timeout_ms % 1000 * 1000000;
    return (struct timespec){at.tv_sec + timeout_ms / 1000 + ns / 1000000000, ns % 1000000000};
}

static void sleep_until(struct runner *runner, struct sleeper *sleeper, const bool *done,
                        int64_t timeout_ms)
{
    struct timespec deadline = deadline_after(MAX(timeout_ms, 0));
    int timed_out = 0;

    while (!*done && !timed_out) {
        step_aside(runner);
        timed_out = timeout_ms == MUSTER_FOREVER
                        ? pthread_cond_wait(&sleeper->woken, &runner->mutex)
                        : pthread_cond_clockwait(&sleeper->woken, &runner->mutex, CLOCK_MONOTONIC,
                                                 &deadline);
        runner->depth = 1;
    }
}

static void set_stand_in(struct runner *runner, bool present)
{
    runner->has_stand_in = present;
    thread_watch(runner, EPOLL_CTL_MOD, uv_backend_fd(runner->loop), present ? 0 : EPOLLIN);
}

/* Timers stay with the thread. Whoever runs the loop meanwhile may finish the wait, and says so. */
static void watch_loop(struct runner *runner, struct sleeper *sleeper, int timeout_ms)
{
    struct pollfd fds[] = {{uv_backend_fd(runner->loop), POLLIN, 0},
                           {runner->stand_in_fd, POLLIN, 0}};

    sleeper->wake_fd = &runner->stand_in_fd;
    runner_unlock(runner);
    poll(fds, COUNT_OF(fds), timeout_ms);
    runner_lock(runner);
    sleeper->wake_fd = NULL;
    if (fds[1].revents)
        eventfd_read(runner->stand_in_fd, &(eventfd_t){0});
    if (fds[0].revents)
        uv_run(runner->loop, UV_RUN_NOWAIT);
}

static void stand_in(struct runner *runner, struct sleeper *sleeper, const bool *done,
                     int64_t timeout_ms)
{
    int64_t end_ms = timeout_ms == MUSTER_FOREVER ? NEVER : steady_ms() + timeout_ms + 1;

    for (int64_t left_ms; !*done && (left_ms = end_ms - steady_ms()) > 0;)
        watch_loop(runner, sleeper, (int)MIN(left_ms, INT_MAX));
}

bool runner_await(struct runner *runner, struct list *sleepers, const bool *done,
                  int64_t timeout_ms)
{
    if (*done || !runner_may_block(runner))
        return *done;
    bool stands_in = runner->slept && !runner->has_stand_in && timeout_ms != 0;

    if (stands_in) /* before sending, or a quick answer would wake the thread */
        set_stand_in(runner, true);
    uv_run(runner->loop, UV_RUN_NOWAIT);
    runner->slept = !*done;
    if (!*done && timeout_ms != 0) {
        struct sleeper sleeper = {.woken = PTHREAD_COND_INITIALIZER};

        list_append(sleepers, &sleeper.link);
        (stands_in ? stand_in : sleep_until)(runner, &sleeper, done, timeout_ms);
        list_remove(&sleeper.link);
        pthread_cond_destroy(&sleeper.woken);
    }
    if (stands_in)
        set_stand_in(runner, false);
    return *done;
}

void runner_wake(struct list *sleepers)
{
    LIST_EACH (link, sleepers) {
        struct sleeper *sleeper = CONTAINER_OF(link, struct sleeper, link);
        if (sleeper->wake_fd)
            eventfd_write(*sleeper->wake_fd, 1);
        else
            pthread_cond_signal(&sleeper->woken);
    }
}
