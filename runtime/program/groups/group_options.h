/* The library's options for a group, from the command line. Failures are reported. */
#ifndef PROGRAM_GROUP_OPTIONS_H
#define PROGRAM_GROUP_OPTIONS_H

#include "muster/group.h"
#include "runtime/program/options.h"
#include "runtime/program/report.h"

/* How anyone reaches a group, and what a member takes besides. */
#define OUTSIDER_OPTIONS                                                                           \
    WITH(BIND), WITH(SEED), WITH(ROSTER), WITH(MULTICAST), WITH(INTERFACE), WITH(HOPS), WITH(SEEK)
#define MEMBER_OPTIONS                                                                             \
    OUTSIDER_OPTIONS, WITH(NAME), WITH(ORDER), WITH(WAIT), WITH(COUNT), WITH(CREATE), WITH(CLOSED)

/* The options point into `seeds`, which the caller frees either way. */
int group_options_read(const struct arguments *arguments, muster_group_options *options,
                       struct text *seeds);

int group_options_order(const struct arguments *arguments, muster_order *order);
const char *group_order_name(muster_order order);

#endif
