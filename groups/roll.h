/* A roll is what a view change decides: the next view's members, and where the old view ends. */
#ifndef GROUPS_ROLL_H
#define GROUPS_ROLL_H

#include "base/buffer.h"
#include "groups/frame.h"

/* One for each member, and then the leader's ordering records. */
#define MOST_STREAMS (MUSTER_MAX_MEMBERS + 1)

struct seat {
    uint64_t id;
    struct place place;
    char name[MUSTER_MAX_MEMBER_NAME_BYTES + 1];
    bool keeps_state;
    uint64_t donor;      /* if not 0, the member that owes it the state... */
    uint64_t state_view; /* ...as it was when this view began */
};

enum roll_flag {
    ROLL_CLOSED = 1,      /* to outsiders' messages */
    ROLL_PROVISIONAL = 2, /* the first of a roster's founding: it only serves to decide the next */
};

/* All of a roll but its seats. */
struct roll_head {
    uint64_t id;
    unsigned flags;
    crew leavers; /* of the old view */
    size_t count, cut_count;
    uint64_t cut[MOST_STREAMS]; /* the last packet of each of the old view's streams */
};

/* Shared by views, ballots and events, and never changed. */
struct roll {
    struct memory *memory;
    size_t refs;
    uint64_t founding;
    struct roll_head head;
    muster_view view; /* as the program sees it */
    struct slice msgpack;
    struct seat seats[];
};

void roll_pack(struct buffer *out, const struct roll_head *head, const struct seat *seats);

/* From scanned msgpack, as the member `self` sees it. NULL if it is malformed or memory ran out. */
struct roll *roll_parse(struct memory *memory, struct slice msgpack, uint64_t founding,
                        uint64_t self);

/* The place of the member with that id, or the count. */
size_t roll_find(const struct roll *roll, uint64_t id);

/* Both accept NULL. */
struct roll *roll_retain(struct roll *roll);
void roll_release(struct roll *roll);

static inline bool roll_has_self(const struct roll *roll)
{
    return roll->view.self < roll->head.count;
}

#endif
