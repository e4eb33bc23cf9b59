/* The guarantees of a group, held against each event as a program takes it. */
#ifndef TESTS_GROUPS_CHECKER_H
#define TESTS_GROUPS_CHECKER_H

#include "groups/group.h"
#include "tests/groups/history.h"

/* Fails the test if the event breaks a guarantee, and otherwise adds it to the history. */
void checker_event(struct history *history, struct process *process,
                   const struct group_event *event);

/* The same for the view that an outsider is shown. */
void checker_onlooker(struct history *history, const struct group_event *event);

/* What these processes, all that still run, are yet to do; NULL if they have settled. */
const char *checker_owed(const struct history *history, struct process *const *live, size_t count);

/* Whether deaths have left a group with no roster unable ever to agree on another view. */
bool checker_quorum_is_lost(const struct history *history);

#endif
