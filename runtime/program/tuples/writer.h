/* Writes one tuple or message, or one for each line of standard input. */
#ifndef PROGRAM_WRITER_H
#define PROGRAM_WRITER_H

#include "runtime/program/session.h"

#define WRITER_OPTIONS                                                                             \
    WITH(STDIN), WITH(LINES), WITH(ATOMIC), WITH(PRIORITY), WITH(TTL), WITH(DELAY), WITH(TRANSIENT)

/* Each begins with `fields`. They are messages to `to`, or tuples if that is NULL. */
int writer_run(struct session *session, const struct arguments *arguments, struct words fields,
               const muster_destination *to);

#endif
