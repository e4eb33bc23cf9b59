/*
 * Child processes that cannot outlive this one.
 *
 * Each leads a process group, and notes it in memory that is shared with a guardian: a small
 * process that waits on a pipe, whose only writer we are. However we die, the pipe closes and the
 * guardian kills the groups. A child holds that pipe too until it has noted its group, so there is
 * no moment at which it could be missed.
 */
#ifndef PROGRAM_PROCESS_H
#define PROGRAM_PROCESS_H

#include <sys/types.h>

#include "base/common.h"

#define OWN_PROGRAM "/proc/self/exe"

struct guardian {
    pid_t pid;
    int lifeline;
    pid_t *groups; /* a slot for each child that may run at once; 0 if it is free */
    size_t slots;
    const char *const *errand;
    unsigned delay_s;
};

/* This and process_spawn return an errno. */
int guardian_start(struct guardian *guardian, size_t slots);

/* Kills whatever groups are left. */
void guardian_stop(struct guardian *guardian);

/* One that has no groups. So long after our death it runs this program, with these arguments. */
int guardian_start_with_errand(struct guardian *guardian, const char *const *argv,
                               unsigned delay_s);
void guardian_dismiss(struct guardian *guardian);

struct process_spec {
    char **argv, **envp;
    int streams[3]; /* standard input, output and error; -1 passes on our own */
    pid_t *group;   /* a guardian's slot, which gets the child's id */
};

/* `*exec_failed` tells a command that cannot start from a machine that is short of something. */
int process_spawn(const struct process_spec *spec, bool *exec_failed);

/* Kills what is left of the group, reaps its leader, and frees the slot. */
void process_reap(pid_t *group);

/* Raises the limit on open files as far toward `count` as allowed. False if it falls short. */
bool process_allow_descriptors(size_t count);

#endif
