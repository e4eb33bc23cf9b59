#include "runtime/program/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CHILD_STACK_BYTES = 64 * 1024
};

static void block_signals(sigset_t *before)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, before);
}

static void reap(pid_t pid)
{
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}

/* It has its own session and name, so that what is aimed at the worker does not hit it too. */
static _Noreturn void guard(const struct guardian *guardian, int lifeline)
{
    char byte;

    setsid();
    prctl(PR_SET_NAME, "job-guardian");
    dup2(lifeline, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
        continue;
    for (size_t i = 0; i < guardian->slots; i++)
        if (guardian->groups[i] > 0)
            kill(-guardian->groups[i], SIGKILL);
    if (guardian->errand) {
        sleep(guardian->delay_s);
        execv(OWN_PROGRAM, (char **)guardian->errand);
    }
    _exit(0);
}

static int fork_guardian(struct guardian *guardian)
{
    sigset_t mask;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return errno;
    block_signals(&mask);
    guardian->pid = fork();
    if (guardian->pid == 0)
        guard(guardian, ends[0]);
    int error = guardian->pid < 0 ? errno : 0;
    sigprocmask(SIG_SETMASK, &mask, NULL);
    close(ends[0]);
    if (error)
        close(ends[1]);
    guardian->lifeline = ends[1];
    return error;
}

int guardian_start(struct guardian *guardian, size_t slots)
{
    size_t size = slots * sizeof(pid_t);
    void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (shared == MAP_FAILED)
        return errno;
    *guardian = (struct guardian){.groups = shared, .slots = slots};
    int error = fork_guardian(guardian);
    if (error)
        munmap(shared, size);
    return error;
}

void guardian_stop(struct guardian *guardian)
{
    close(guardian->lifeline);
    reap(guardian->pid);
    munmap(guardian->groups, guardian->slots * sizeof(pid_t));
}

int guardian_start_with_errand(struct guardian *guardian, const char *const *argv, unsigned delay_s)
{
    *guardian = (struct guardian){.errand = argv, delay_s};
    return fork_guardian(guardian);
}

void guardian_dismiss(struct guardian *guardian)
{
    kill(guardian->pid, SIGKILL);
    reap(guardian->pid);
    close(guardian->lifeline);
}

struct child {
    const struct process_spec *spec;
    int error;
};

/* A background group that used its terminal would be stopped, with its lease renewed for ever. */
static void leave_terminal(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK);

    if (terminal < 0)
        return;
    ioctl(terminal, TIOCNOTTY);
    close(terminal);
}

/* Runs in our memory while we are suspended, so it may do little but make system calls. */
static int become_command(void *arg)
{
    static const struct sigaction by_default = {.sa_handler = SIG_DFL};
    static const sigset_t none;
    struct child *child = arg;
    const struct process_spec *spec = child->spec;

    setpgid(0, 0);
    *spec->group = getpid();
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* in case the guardian is killed with us */
    leave_terminal();
    for (int fd = 0; fd < (int)COUNT_OF(spec->streams); fd++)
        if (spec->streams[fd] >= 0)
            dup2(spec->streams[fd], fd);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &by_default, NULL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvpe(spec->argv[0], spec->argv, spec->envp);
    child->error = errno;
    return 127;
}

/* As posix_spawn does it, which cannot note the group in time; fork would copy our page tables. */
int process_spawn(const struct process_spec *spec, bool *exec_failed)
{
    struct child child = {.spec = spec};
    size_t stack_bytes = CHILD_STACK_BYTES;
    sigset_t mask;

    /* For a script with no #! line, execvpe copies the list of arguments to the stack. */
    for (char **argument = spec->argv; *argument; argument++)
        stack_bytes += 16;
    *exec_failed = false;
    char *stack = malloc(stack_bytes);
    if (!stack)
        return ENOMEM;

    block_signals(&mask);
    pid_t pid =
        clone(become_command, stack + stack_bytes, CLONE_VM | CLONE_VFORK | SIGCHLD, &child);
    int error = pid < 0 ? errno : child.error;
    sigprocmask(SIG_SETMASK, &mask, NULL);
    free(stack);
    *exec_failed = child.error != 0;
    if (*exec_failed)
        process_reap(spec->group);
    return error;
}

void process_reap(pid_t *group)
{
    pid_t leader = *group;

    /* Until the leader is reaped, no other process can have been given its number. */
    kill(-leader, SIGKILL);
    *group = 0;
    reap(leader);
}

bool process_allow_descriptors(size_t count)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return false;
    limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, count));
    return setrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur >= count;
}
