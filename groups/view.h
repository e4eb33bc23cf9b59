/* All that a member knows within one view. Nothing in it outlasts the view but the contacts. */
#ifndef GROUPS_VIEW_H
#define GROUPS_VIEW_H

#include "groups/roll.h"
#include "groups/spool.h"
#include "groups/stream.h"

enum {
    VIEW_LARGE = 5,      /* members */
    VIEW_LOSSY_MS = 100, /* after a packet has been asked for */
};

/* What passes from view to view with another member. */
struct contact {
    uint64_t since_view; /* the first that we have shared */
    int64_t heard_ms;
    int64_t hint_ms; /* when it was said to be unreachable; NEVER once it is heard */
    int64_t probed_ms;
    struct lane *lane; /* NULL until used */
};

struct view_peer {
    struct contact contact;
    uint64_t *has;      /* what it has said is ready, for each stream */
    uint64_t *acked;    /* and said so before it froze */
    uint64_t *answered; /* the number of its latest ask */
    uint64_t status;    /* the number of its latest; 0 if it has not yet been heard in this view */
    int64_t present_ms; /* when it was last heard in this view */
    int64_t moved_ms;   /* when it last acknowledged more of ours, or had it all */
    unsigned flags;
    crew accuses;
    int64_t accuses_ms; /* when it last added to them */
    struct losses losses;
};

/* This member's part in deciding the next view. Ballots are numbered from 1. */
struct ballot {
    /* As an acceptor. */
    uint64_t promised, accepted, highest;
    struct roll *offer; /* proposed under `promised`, and waiting for its cut to arrive */
    struct roll *value; /* accepted under `accepted` */
    int64_t needed_ms;  /* since when a change has been needed, or NEVER */
    int64_t active_ms;  /* when some coordinator was last at work */

    /* As a coordinator. */
    enum {
        BALLOT_NONE,
        BALLOT_PREPARING,
        BALLOT_ACCEPTING
    } phase;
    uint64_t number, best_number;
    struct roll *best; /* the highest-numbered value that anyone has accepted, or else our own */
    crew promisers, acceptors, keep;
    crew leaving, stateless; /* among the promisers */
    int64_t began_ms, resend_ms;
};

struct view {
    struct roll *roll;
    size_t count, self;
    int64_t began_ms;
    struct place others[MUSTER_MAX_MEMBERS];
    struct buffer shouts; /* as they were at its start, for joiners */

    struct stream *streams;  /* one for each member, and then the records */
    struct view_peer *peers; /* our own holds our accusations and flags */
    size_t undelivered_bytes;
    bool moved; /* something has arrived since delivery last ran */

    struct window window;
    uint64_t told[MUSTER_MAX_MEMBERS];       /* what our packets have said that we have delivered */
    uint64_t last_total[MUSTER_MAX_MEMBERS]; /* the latest ready packet that needs a record */
    uint64_t ordered[MUSTER_MAX_MEMBERS];    /* by the leader */
    size_t run;                              /* the next to deliver, in the next record */

    uint64_t statuses, unacknowledged;
    int64_t status_ms, status_due_ms; /* of a status to all */
    int64_t acknowledge_ms;           /* or NEVER */
    int64_t lost_ms;                  /* when a packet was last asked for, by us or of us */
    int64_t probe_ms, probe_gap_ms;
    int64_t waiting_ms;    /* since when it has waited for anything to become stable */
    int64_t usual_wait_ms; /* how long that has lately taken */

    crew silent;                   /* whom we do not hear */
    crew keep;                     /* who, by everyone's accusations, should stay */
    int64_t frozen_ms, blocked_ms; /* or NEVER */
    bool told_blocked;
    struct ballot ballot;
    struct roll *next; /* decided, and waiting for its cut to arrive */
    crew holders;      /* members known to have its whole cut */
    crew installed;    /* and to have installed it */
};

/* NULL if memory ran out. */
struct view *view_new(struct roll *roll, int64_t now_ms);
void view_free(struct view *view);

/* Whether everything up to a roll's cut is ready. If not, it is now known to be missing. */
bool view_has_cut(struct view *view, const struct roll *roll);

/* From now on it sends, delivers and acknowledges nothing more in this view. */
void view_freeze(struct view *view, int64_t now_ms);

static inline bool view_is_frozen(const struct view *view)
{
    return view->frozen_ms != NEVER;
}

static inline crew view_everyone(const struct view *view)
{
    return crew_first(view->count);
}

/* Those who have last said so of themselves. */
static inline crew view_flagged(const struct view *view, enum member_flag flag)
{
    crew flagged = 0;

    for (size_t i = 0; i < view->count; i++)
        flagged |= view->peers[i].flags & flag ? crew_of(i) : 0;
    return flagged;
}

static inline struct stream *view_records(const struct view *view)
{
    return &view->streams[view->count];
}

static inline size_t view_origin(const struct view *view, size_t stream)
{
    return stream == view->count ? 0 : stream;
}

/*
 * In a large group members acknowledge to the leader alone, and it tells them what is stable. That
 * is one step more, but the datagrams grow with the members and not with their square.
 */
static inline bool view_speaks_for_all(const struct view *view)
{
    return view->count >= VIEW_LARGE && view->self == 0;
}

static inline bool view_reports_to_leader(const struct view *view)
{
    return view->count >= VIEW_LARGE && view->self != 0;
}

/* Whether records and acknowledgements are worth sending twice. */
static inline bool view_is_lossy(const struct view *view, int64_t now_ms)
{
    return now_ms - view->lost_ms < VIEW_LOSSY_MS;
}

/* Larger groups do everything that is all-to-all less often. */
static inline int64_t view_pace(const struct view *view)
{
    return 1 + (int64_t)view->count / 8;
}

#endif
