/*
 * Lets any thread use a loop, by passing it round like a baton.
 *
 * Whoever holds the lock may touch the loop and run it, though never to sleep. A thread of the
 * runner's own sleeps on the loop's descriptor without the lock, and runs it when something
 * happens. So the code on the loop is single-threaded, and a caller who is about to block can first
 * do its own work: an embedded space answers it with no switch of threads at all. One such caller
 * at a time then stands in for the thread at that descriptor, so that its answer wakes it directly.
 *
 * On a loop that the caller runs there is no thread and no lock, and nobody may block.
 */
#ifndef IO_RUNNER_H
#define IO_RUNNER_H

#include <uv.h>

#include "base/error.h"
#include "base/list.h"

struct runner {
    uv_loop_t *loop;
    size_t refs;    /* under the lock; once there are none, the last unlock frees the runner */
    unsigned depth; /* of the lock, which callbacks take again */
    void (*on_free)(struct runner *runner);

    uv_loop_t own_loop;
    uv_mutex_t mutex;
    pthread_t thread;
    int sleep_fd; /* the thread's epoll set: `wake_fd` and, with no stand-in, the loop */
    int wake_fd, stand_in_fd;
    bool has_stand_in;
    bool slept;           /* in the latest wait, so the next will probably have to as well */
    uint64_t wakes_at_ms; /* when the thread will look at the loop unprompted */
};

/* With a NULL loop it starts its own. On success the caller has the lock. */
int runner_start(struct runner *runner, uv_loop_t *loop, void (*on_free)(struct runner *runner),
                 struct error *error);

/* Once everything on the loop is closing: waits for the thread to end, if it may block. */
void runner_stop(struct runner *runner);

static inline bool runner_has_thread(const struct runner *runner)
{
    return runner->loop == &runner->own_loop;
}

/* As pthread_create. Signals are the host program's business, so the thread blocks them all. */
int runner_spawn(pthread_t *thread, void *(*body)(void *arg), void *arg, struct error *error);

void runner_lock(struct runner *runner);
void runner_unlock(struct runner *runner);

/* The rest are for the holder of the lock. */

bool runner_may_block(const struct runner *runner);

/* Runs the loop, and then sleeps in `sleepers`, until `*done`. False if the timeout came first. */
bool runner_await(struct runner *runner, struct list *sleepers, const bool *done,
                  int64_t timeout_ms);

void runner_wake(struct list *sleepers);

#endif
