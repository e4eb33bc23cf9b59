/*
 * Process groups: members agree on a sequence of views, and multicast within them. No daemon.
 *
 * Two members that pass from one view to the next have delivered the same messages in it. A member
 * delivers its own messages too. No order holds across groups.
 */
#ifndef MUSTER_GROUP_H
#define MUSTER_GROUP_H

#include "muster/common.h"

#define MUSTER_MAX_MEMBERS 64
#define MUSTER_MAX_MEMBER_NAME_BYTES 64
#define MUSTER_MAX_MESSAGE_BYTES (16 << 20)
#define MUSTER_MAX_SHOUT_BYTES (32 << 10)
#define MUSTER_MAX_STATE_BYTES (1 << 30)

struct uv_loop_s;

typedef struct muster_group muster_group;
typedef struct muster_state muster_state;

/* The numbers also travel on the wire. */
typedef enum muster_order {
    MUSTER_FIFO,   /* a sender's messages arrive in the order sent, once each */
    MUSTER_CAUSAL, /* and after all that the sender had delivered before sending */
    MUSTER_TOTAL,  /* and in one order everywhere; if anyone delivers one, all survivors do */
} muster_order;

typedef struct muster_member {
    uint64_t id; /* random, and new each time that it joins; 0 for an outsider */
    const char *name;
} muster_member;

typedef struct muster_view {
    uint64_t id; /* they rise */
    size_t count;
    const muster_member *members; /* the oldest, who leads, comes first */
    size_t self;                  /* our place among them; `count` for an outsider */
    bool leader_left;             /* the previous view's leader left of its own accord */
} muster_view;

typedef enum muster_group_event_kind {
    MUSTER_GROUP_VIEW,
    MUSTER_GROUP_MESSAGE,
    MUSTER_GROUP_DIRECT,   /* a message for this member alone */
    MUSTER_GROUP_BLOCKED,  /* no majority: nothing is delivered until the next view */
    MUSTER_GROUP_EXCLUDED, /* the group went on without us; we rejoin as a new member */
    MUSTER_GROUP_ROOM,     /* a send that was told to try again now can */
    MUSTER_GROUP_ENDED,    /* the last event: we have left, or `status` says what failed */
} muster_group_event_kind;

/* What it points to lasts until the callback returns, or until the next event is asked for. */
typedef struct muster_group_event {
    muster_group_event_kind kind;
    const muster_view *view; /* the new one, or the one it happened in; NULL for ROOM, ENDED */
    muster_member from;
    muster_order order;
    const void *data;
    size_t size;
    uint64_t missing; /* BLOCKED: bit i is set if we wait for the view's member i */
    size_t unknown; /* EXCLUDED, ENDED: how many of our last messages may or may not have arrived */
    int status;     /* ENDED; muster_error has the cause */
} muster_group_event;

/* Callbacks run as a future's do, and must not block. */
typedef void muster_group_cb(muster_group *group, const muster_group_event *event, void *arg);

/*
 * These two run in their place in the stream of events: inside muster_group_next, or where the
 * event callback does. `save` writes the state as it is now, for a joiner. `load` replaces the
 * state, before a joiner's first view. A failure of either ends this member.
 */
typedef int muster_save_cb(muster_state *state, void *arg);
typedef int muster_load_cb(const void *data, size_t size, void *arg);

/*
 * Past the limit it is MUSTER_ELIMIT. That, or MUSTER_ENOMEM, ends the joiners and not this member,
 * whatever `save` then returns.
 */
MUSTER_API int muster_state_write(muster_state *state, const void *data, size_t size);

/*
 * Zero means the default throughout. Addresses are HOST:PORT, with IPv6 in brackets, and lists have
 * commas. With no addresses, members on this machine find each other and the first founds the
 * group.
 */
typedef struct muster_group_options {
    struct uv_loop_s *loop; /* as in muster_options */
    const char *name;       /* this member's: the host's name and the process's id */
    const char *bind;       /* beyond loopback, it needs a key */
    bool create;            /* found the group */
    const char *seeds;      /* or join through any of these members */
    const char *roster;     /* or be one of exactly these, a majority of whom found the group */
    const char *multicast;  /* an IP multicast address, for discovery and for messages */
    const char *interface;  /* to multicast on, by name: that of `bind` */
    int ttl;                /* of multicast: 1 */
    const char *key_file;   /* see key.h: encrypts and authenticates every datagram */
    bool closed;            /* a founder's choice: outsiders cannot send */
    int64_t join_ms;        /* how long to look at first: 5 s, or with a roster MUSTER_FOREVER */

    muster_group_cb *on_event; /* without it, events wait for muster_group_next */
    muster_save_cb *save;
    muster_load_cb *load;
    void *arg;
} muster_group_options;

/*
 * Starts joining. `options` may be NULL. It does not wait: the first event is a view, or the end
 * with the reason. Groups that have the same loop and `bind` share a socket.
 */
MUSTER_API int muster_join(muster_group **group, const char *name,
                           const muster_group_options *options);

/*
 * Copies a message in. When the window is full it waits or, where it may not block, returns
 * MUSTER_EPENDING, and MUSTER_GROUP_ROOM follows. Windows are freed by consumption, our own
 * included, so it also returns MUSTER_EPENDING if this member's unread events are what holds it up.
 * MUSTER_ECANCELED once the member is leaving or has ended.
 */
MUSTER_API int muster_group_send(muster_group *group, muster_order order, const void *data,
                                 size_t size);

/* The same to one member: in order, and reliably for as long as both are in the group. */
MUSTER_API int muster_group_send_to(muster_group *group, uint64_t member, const void *data,
                                    size_t size);

/* The next event, or MUSTER_ETIMEOUT. A member that does not ask slows the senders. */
MUSTER_API int muster_group_next(muster_group *group, muster_group_event *event,
                                 int64_t timeout_ms);

/* Holds back the event callback, or lets it go on. The member stays, and the senders slow. */
MUSTER_API void muster_group_pause(muster_group *group, bool paused);

/* NULL, or words for a sign that another member has a different key or none. It can be forged. */
MUSTER_API const char *muster_group_discord(muster_group *group);

/* For how long no majority has been heard from in this view; INT64_MAX outside one. */
MUSTER_API int64_t muster_group_silence_ms(muster_group *group);

/* Sends what is queued, and leaves. Events go on until MUSTER_GROUP_ENDED. Never blocks. */
MUSTER_API void muster_leave(muster_group *group);

/* Leaves if it has not, with no more events, and frees the handle. Blocks as muster_close does. */
MUSTER_API void muster_group_close(muster_group *group);

/*
 * From outside: these block, and use only the options' name, addresses, key and `join_ms`. A shout
 * is delivered once, in total order, before the call returns. The caller frees the view with
 * free().
 */
MUSTER_API int muster_shout(const char *name, const muster_group_options *options, const void *data,
                            size_t size);
MUSTER_API int muster_members(const char *name, const muster_group_options *options,
                              muster_view **view);

#endif
