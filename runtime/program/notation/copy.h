/* Copies fields into a tuple that is being made. */
#ifndef PROGRAM_COPY_H
#define PROGRAM_COPY_H

#include "muster/tuple.h"
#include "runtime/program/report.h"

/* Adds the pairs of a map but `except`, if any, as named fields. */
int tuple_copy_names(muster_tuple *to, muster_value names, const char *except,
                     struct problem *problem);

/* Copies the fields from position `first` on, and the named fields but `except`, if any. */
int tuple_copy_fields(muster_tuple *to, const muster_tuple *from, size_t first, const char *except,
                      struct problem *problem);

#endif
