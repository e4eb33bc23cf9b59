#include "runtime/program/workers/run.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/program/process.h"

enum {
    TERM_TO_KILL_MS = 2000,
    LINGER_MS = 1000,
    READ_BYTES = 64 * 1024,
    MAX_NOTES_BYTES = 256 * 1024,
};

static void close_pipe(struct run *run, int fd)
{
    if (run->open[fd])
        uv_close((uv_handle_t *)&run->pipes[fd], NULL);
    run->open[fd] = false;
}

static void on_kill_time(uv_timer_t *timer)
{
    const struct run *run = timer->data;
    kill(-*run->group, SIGKILL);
}

void run_stop(struct run *run, enum run_stop cause)
{
    if (run->stop)
        return;
    /* A command that has exited keeps its outcome, unless that is its output. */
    if (!run->exited || cause == RUN_TOO_MUCH_OUTPUT)
        run->stop = cause;
    if (run->exited)
        return;
    kill(-*run->group, SIGTERM);
    kill(-*run->group, SIGCONT);
    uv_timer_start(&run->timer, on_kill_time, TERM_TO_KILL_MS, 0);
}

static void on_limit(uv_timer_t *timer)
{
    run_check_exit(timer->data);
    run_stop(timer->data, RUN_TOO_LONG);
}

static void on_lingered(uv_timer_t *timer)
{
    struct run *run = timer->data;

    run->lingered = true;
    session_wake(run->session);
}

void run_check_exit(struct run *run)
{
    siginfo_t info = {0};

    /* The leader stays a zombie to the end of the run, which keeps its group's number ours. */
    if (run->exited || waitid(P_PID, (id_t)*run->group, &info, WEXITED | WNOHANG | WNOWAIT) < 0 ||
        info.si_pid == 0)
        return;
    run->exited = true;
    *(info.si_code == CLD_EXITED ? &run->exit_status : &run->exit_signal) = info.si_status;
    uv_timer_start(&run->timer, on_lingered, LINGER_MS, 0);
    session_wake(run->session);
}

static void keep_output(struct run *run, const char *data, size_t size)
{
    if (run->output.size + size > MUSTER_MAX_TUPLE_BYTES)
        run_stop(run, RUN_TOO_MUCH_OUTPUT);
    if (!run->stop)
        text_add(&run->output, data, size);
}

static void pass_on_errors(struct run *run, const char *data, size_t size)
{
    size_t added = MIN(size, sizeof run->tail);
    size_t kept = MIN(run->tail_size, sizeof run->tail - added);

    memmove(run->tail, run->tail + run->tail_size - kept, kept);
    memcpy(run->tail + kept, data + size - added, added);
    run->tail_size = kept + added;
    text_add(&run->session->notes, data, size);
    session_wake(run->session);
}

static void receive(struct run *run, int fd, const char *data, size_t size)
{
    (fd == STDOUT_FILENO ? keep_output : pass_on_errors)(run, data, size);
}

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    static char bytes[READ_BYTES];

    (void)handle, (void)suggested;
    *buffer = uv_buf_init(bytes, sizeof bytes);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    struct run *run = stream->data;
    int fd = (int)((uv_pipe_t *)stream - run->pipes);

    if (size < 0) {
        close_pipe(run, fd);
        session_wake(run->session);
        return;
    }
    receive(run, fd, buffer->base, (size_t)size);
    if (fd == STDERR_FILENO && run->session->notes.size > MAX_NOTES_BYTES) {
        run->paused = true;
        uv_read_stop(stream);
    }
}

void run_resume(struct run *run)
{
    if (!run->paused || run->session->notes.size > MAX_NOTES_BYTES)
        return;
    run->paused = false;
    uv_read_start((uv_stream_t *)&run->pipes[STDERR_FILENO], lend_buffer, on_read);
}

/* A command need not read its input, so a failure is none. */
static void on_input_written(uv_write_t *request, int status)
{
    (void)status;
    close_pipe(request->handle->data, STDIN_FILENO);
}

/* Returns an errno, and the child's end. */
static int open_pipe(struct run *run, int fd, int *theirs)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return errno;
    int ours = ends[fd == STDIN_FILENO];
    *theirs = ends[fd != STDIN_FILENO];
    uv_pipe_init(&run->session->loop, &run->pipes[fd], 0);
    run->pipes[fd].data = run;
    run->open[fd] = true;

    int error = uv_pipe_open(&run->pipes[fd], ours);
    if (error)
        close(ours);
    else if (fd != STDIN_FILENO)
        error = uv_read_start((uv_stream_t *)&run->pipes[fd], lend_buffer, on_read);
    return -error;
}

/* Most tuples fit in the pipe, and the command then finds all of its input there. */
static int send_input(struct run *run)
{
    uv_stream_t *stream = (uv_stream_t *)&run->pipes[STDIN_FILENO];
    uv_buf_t rest = uv_buf_init(run->input.data, (unsigned)run->input.size);
    int sent = uv_try_write(stream, &rest, 1);

    rest.base += MAX(sent, 0);
    rest.len -= (size_t)MAX(sent, 0);
    if (rest.len > 0)
        return -uv_write(&run->write, stream, &rest, 1, on_input_written);
    close_pipe(run, STDIN_FILENO);
    return 0;
}

static void close_handles(struct run *run)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close_pipe(run, fd);
    uv_close((uv_handle_t *)&run->timer, NULL);
    text_free(&run->input);
}

int run_start(struct run *run, struct session *session, const struct run_spec *spec,
              bool *exec_failed)
{
    struct process_spec process = {
        spec->launch->argv, spec->launch->envp, {-1, -1, -1}, spec->group};
    int error = spec->input.failed ? ENOMEM : 0;

    *exec_failed = false;
    *run = (struct run){.session = session, .group = spec->group, .input = spec->input};
    uv_timer_init(&session->loop, &run->timer);
    run->timer.data = run;
    for (int fd = STDIN_FILENO; !error && fd <= STDERR_FILENO; fd++)
        if (fd != STDOUT_FILENO || spec->keeps_output)
            error = open_pipe(run, fd, &process.streams[fd]);
    if (!error)
        error = send_input(run);
    if (!error)
        error = process_spawn(&process, exec_failed);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (process.streams[fd] >= 0)
            close(process.streams[fd]);

    uv_update_time(&session->loop);
    if (error)
        close_handles(run);
    else if (spec->limit_ms > 0)
        uv_timer_start(&run->timer, on_limit, (uint64_t)spec->limit_ms, 0);
    return error;
}

bool run_is_over(const struct run *run)
{
    return run->exited &&
           (run->lingered || (!run->open[STDOUT_FILENO] && !run->open[STDERR_FILENO]));
}

/* Reads only what is there now: a process that has left the group could go on for ever. */
static void drain(struct run *run, int fd)
{
    char bytes[4096];
    int ours, left = 0;

    if (!run->open[fd] || uv_fileno((uv_handle_t *)&run->pipes[fd], &ours) < 0)
        return;
    ioctl(ours, FIONREAD, &left);
    for (ssize_t size; left > 0 && (size = read(ours, bytes, sizeof bytes)) > 0; left -= (int)size)
        receive(run, fd, bytes, (size_t)size);
}

void run_end(struct run *run)
{
    process_reap(run->group);
    run->exited = true;
    drain(run, STDOUT_FILENO);
    drain(run, STDERR_FILENO);
    close_handles(run);
}
