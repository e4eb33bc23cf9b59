/* Makes one tuple to write, from the words, a line of input and the options. */
#ifndef PROGRAM_COMPOSE_H
#define PROGRAM_COMPOSE_H

#include "muster/tuple.h"
#include "runtime/program/options.h"
#include "runtime/program/report.h"

/* Adds the words' fields and then the line's, and checks that a node would take the result. */
int compose_line(muster_tuple *tuple, const muster_tuple *words, struct slice line, bool as_json,
                 struct text *scratch, struct problem *problem);

/* Applies the options, --unique among them. */
int compose_options(muster_tuple *tuple, const struct arguments *arguments, struct text *scratch,
                    struct problem *problem);

/* As the limit on a tuple counts it. */
size_t composed_size(const muster_tuple *tuple);

#endif
