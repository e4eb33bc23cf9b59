/* What has been delivered, and waits for the program to ask for it. */
#ifndef GROUPS_EVENTS_H
#define GROUPS_EVENTS_H

#include "groups/packet.h"
#include "groups/roll.h"

/* One event, or a packet's worth of messages. It owns its references. */
struct notice {
    struct group_event told; /* apart from what the rest fills in */
    struct roll *roll;
    struct roll *origin; /* that holds the sender's name, if it is an earlier one */
    struct packet *packet;
    struct reader pieces; /* those of the packet's that are still to be told */
    struct buffer owned;  /* what `told` points into, if there is no packet */
};

struct events {
    struct buffer queue;
    struct buffer withheld; /* from a joiner's program, until the state has come */
    bool withholding;
    size_t bytes; /* in both */
    struct notice current;
};

void events_init(struct events *events, struct memory *memory);
void events_free(struct events *events);

/* These take over the notice. False if memory ran out. The second is never withheld. */
bool events_add(struct events *events, struct notice *notice);
bool events_tell(struct events *events, struct notice *notice);

/* Stops withholding, and passes on what was withheld. */
bool events_release(struct events *events);

/* Withholds from this view on. Of what was withheld before, only direct messages are kept. */
bool events_withhold(struct events *events, struct notice *view);

/* Stops withholding, and drops what was withheld. */
void events_discard(struct events *events);

bool events_next(struct events *events, struct group_event *event);

#endif
