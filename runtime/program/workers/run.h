/*
 * One run of a command: its process group, its three streams, and its time limit.
 *
 * A run is over when the command has exited and its streams have closed. Whatever it left in the
 * background gets a moment to close them, and is then killed.
 */
#ifndef PROGRAM_RUN_H
#define PROGRAM_RUN_H

#include "runtime/program/session.h"
#include "runtime/program/workers/launch.h"

/* Why we stopped a command. */
enum run_stop {
    RUN_NOT_STOPPED,
    RUN_TOO_LONG,
    RUN_TOO_MUCH_OUTPUT,
    RUN_CALLED_OFF,
};

enum {
    RUN_TAIL_BYTES = 2048
};

struct run {
    struct session *session;
    pid_t *group; /* the guardian's slot */
    uv_pipe_t pipes[3];
    bool open[3];
    uv_write_t write;
    uv_timer_t timer;
    struct text input, output;
    char tail[RUN_TAIL_BYTES]; /* the end of its standard error */
    size_t tail_size;
    bool paused; /* until our own standard error has caught up */
    bool exited, lingered;
    int exit_status, exit_signal;
    enum run_stop stop;
};

struct run_spec {
    const struct launch *launch;
    struct text input; /* the run takes it over */
    bool keeps_output; /* or else passes it through */
    int64_t limit_ms;  /* or 0 */
    pid_t *group;
};

/* Returns as process_spawn does. After a failure the run has already ended. */
int run_start(struct run *run, struct session *session, const struct run_spec *spec,
              bool *exec_failed);

/* To be called on SIGCHLD. */
void run_check_exit(struct run *run);

/* To be called when the session's notes may have been written. */
void run_resume(struct run *run);

/* Asks the group to stop, and soon makes it. The first cause stands. */
void run_stop(struct run *run, enum run_stop cause);

bool run_is_over(const struct run *run);

/*
 * Kills what is left and collects the last output, which is the caller's to free. The run's memory
 * is in use until the loop's next turn.
 */
void run_end(struct run *run);

#endif
