/* A lane is a pair of streams between two members, for as long as both are in the group. */
#ifndef GROUPS_LANE_H
#define GROUPS_LANE_H

#include "groups/state.h"
#include "groups/stream.h"

struct lane {
    struct spool spool;
    struct state_transfer state;
    struct stream out, in;
    struct window window;
    struct losses losses;
    uint64_t statuses, their_status, answered;
    bool they_are_full, told_full, owes_status;
    int64_t probe_ms, probe_gap_ms;
};

/* The lane to a member of the current view, made on first use. NULL if memory ran out. */
struct lane *lane_to(struct group *group, size_t member);
void lane_free(struct lane *lane);

/* Whether all that was given to it has arrived. It may be NULL. */
bool lane_is_drained(const struct lane *lane);

/* A data frame, an ask or a receipt after its stream's name, or a lane's status. */
void lane_receive(struct group *group, enum frame_kind kind, struct frame *frame, size_t member);

void lanes_turn(struct group *group);

#endif
