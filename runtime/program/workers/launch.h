/* How a tuple reaches a command: as arguments, and in the environment. No shell is involved. */
#ifndef PROGRAM_LAUNCH_H
#define PROGRAM_LAUNCH_H

#include "muster/tuple.h"
#include "runtime/program/options.h"
#include "runtime/program/report.h"

struct launch {
    char **argv, **envp;
    struct text strings; /* what those point to, apart from the inherited variables */
    size_t left_out;     /* fields that no variable could hold */
};

/* Checks the placeholders before any tuple is taken, and reports a failure. */
int launch_check(struct words command, size_t arity);

/* EXIT_USAGE means that this tuple does not suit the command. Free the launch either way. */
int launch_prepare(struct launch *launch, struct words command, const muster_tuple *tuple,
                   int attempt, struct problem *problem);

void launch_free(struct launch *launch);

#endif
