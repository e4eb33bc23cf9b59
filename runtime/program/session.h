/*
 * What a command runs in: one loop, its connection, and the signals that end it.
 *
 * Commands are written as plain sequences. Whatever would block (a call, a full pipe, an empty one)
 * runs the loop meanwhile, so leases are renewed and signals are seen. Callbacks only note what has
 * happened and wake the sequence; they never block, and never call what runs the loop.
 *
 * A signal does not end the process. The command cancels, puts back what it holds, and returns. If
 * the node keeps it from that for some seconds, or a second signal comes, every wait gives up.
 */
#ifndef PROGRAM_SESSION_H
#define PROGRAM_SESSION_H

#include <uv.h>

#include "muster/muster.h"
#include "runtime/program/options.h"
#include "runtime/program/report.h"

/* What has become of a connection. */
struct connection_state {
    bool has_been_made, is_lacking;
};

struct session {
    uv_loop_t loop;
    muster_space *space;
    uv_signal_t signals[3];
    uv_timer_t grace, alarm;
    int signal; /* the first that asked us to stop, or 0 */
    bool gave_up;
    struct connection_state contact;
    uint64_t losses; /* of the connection, so far */
    bool sleeping, woken;
    struct text notes;    /* for standard error, when the sequence next waits */
    struct problem cause; /* of the latest failed call */
};

int session_open(struct session *session);
void session_close(struct session *session);

/* Runs the loop once, without waiting. This also completes the closing of handles. */
void session_turn(struct session *session);

/* Closes a signal's handle, which may take libuv more than one turn. */
void session_close_signal(struct session *session, uv_signal_t *handle);

/* Writes the notes, and runs the loop until woken. A caller checks its condition again. */
void session_sleep(struct session *session);

/* The same, but for no longer than this. */
void session_nap(struct session *session, int64_t ms);

void session_wake(struct session *session);
void session_wake_on(struct session *session, muster_future *future);

/* Milliseconds on a clock that only rises. */
int64_t session_now(struct session *session);

/* Returns a library call's status, and keeps the cause of a failure. */
int session_check(struct session *session, int status);

/*
 * Sees through a call that returned `status` and made `*future`, and returns the library's status:
 * MUSTER_EPENDING if the session gave up. A signal cancels the call. The caller frees the future.
 */
int session_await_match(struct session *session, int status, muster_future **future);

/* The same for a change, which goes ahead and yields only its status. It frees the future. */
int session_complete(struct session *session, int status, muster_future **future);

/* And for one that yields a number. */
int session_count(struct session *session, int status, muster_future **future, size_t *count);

/* Reports a failed call, and returns the code to exit with. A timeout needs no words. */
int session_fail(struct session *session, int status);

/* A signal is the normal end of a command that no --count, --drain or --all would end. */
int session_end_endless(const struct session *session, const struct arguments *arguments, int code);

/* The rest is in session_streams.c. */

/* Lets a timer interrupt a blocked write. session_open calls it. */
void session_catch_ticks(void);

/* Queues a message. Unlike report, it cannot block. */
void session_note(struct session *session, const char *format, ...) MUSTER_FORMAT(2, 3);
void session_flush_notes(struct session *session);

/*
 * Writes until all is written (0), the descriptor fails (its errno), or it blocks after a signal
 * (EINTR). Adds to `*written`.
 */
int session_write(struct session *session, int fd, struct slice bytes, size_t *written);

/* Writes and empties the text, which callbacks may refill meanwhile. Reports a failure. */
int session_print(struct session *session, struct text *text);

/* Returns once the descriptor can be read, when woken, or after a signal. */
void session_await_input(struct session *session, int fd);

#endif
