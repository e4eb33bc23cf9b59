/*
 * Takes tuples and prints them, so that none is lost on the way: each is held under a lease, then
 * printed, then finished. What was not printed goes back with no attempt counted.
 */
#ifndef PROGRAM_HANDOVER_H
#define PROGRAM_HANDOVER_H

#include "runtime/program/tuples/source.h"

/* Reports options that do not go together. */
int handover_check(const struct arguments *arguments);

/* Follows --timeout, --all and --count. With --lease, finishing is left to the reader. */
int handover(struct session *session, const struct arguments *arguments,
             const struct source *source);

#endif
