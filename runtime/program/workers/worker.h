/* Runs a command for each tuple or message that it takes. */
#ifndef PROGRAM_WORKER_H
#define PROGRAM_WORKER_H

#include "runtime/program/tuples/source.h"

/*
 * Goes on until a signal, --drain, --count runs, or --timeout with nothing to do. `result_name` is
 * MUSTER_ABSENT if finishing writes no result.
 */
int worker_run(struct session *session, const struct arguments *arguments,
               const struct source *source, muster_value result_name);

#endif
