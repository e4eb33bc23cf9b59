/* A group's events as lines of JSON. */
#ifndef PROGRAM_GROUP_PRINT_H
#define PROGRAM_GROUP_PRINT_H

#include "muster/group.h"
#include "runtime/program/text.h"

void group_print_view(struct text *out, const muster_view *view);

/* MUSTER_GROUP_ROOM and MUSTER_GROUP_ENDED have no line. */
void group_print_event(struct text *out, const muster_group_event *event);

#endif
