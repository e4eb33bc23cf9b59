/*
 * Takes tuples and prints them, so that none is lost on the way: each is held under a lease, then
 * printed, then finished. What was not printed goes back with no attempt counted.
 */
#ifndef PROGRAM_HANDOVER_H
#define PROGRAM_HANDOVER_H

#include "runtime/program/session.h"

/* Appends a tuple's line, without the newline. */
typedef void handover_print_fn(struct text *out, const muster_tuple *tuple);

/* Follows --timeout, --all and --count. With --lease, finishing is left to the reader. */
int handover(struct session *session, const struct arguments *arguments,
             const muster_template *pattern, handover_print_fn *print);

#endif
