/*
 * All that the programs of one run have sent and seen. It knows nothing of the protocol.
 *
 * A process is one start of a program, and is a new member each time that it joins. Whoever first
 * reports a view or a delivery writes it here, and the checker holds everyone else to that.
 */
#ifndef TESTS_GROUPS_HISTORY_H
#define TESTS_GROUPS_HISTORY_H

#include "base/buffer.h"
#include "muster/group.h"

#define MAX_PROCESSES 2048
#define OUTSIDE MUSTER_MAX_MEMBERS /* the rank that shouts come from */
#define RANKS (OUTSIDE + 1)
#define TAG_BYTES 4 /* a message starts with its number, if it has the room */

struct pointers {
    void **at;
    size_t count, capacity;
};

struct seen_view {
    uint64_t founding, id;
    size_t count;
    uint64_t members[MUSTER_MAX_MEMBERS];
    struct process *processes[MUSTER_MAX_MEMBERS];
    bool has_state;
    uint64_t state;                 /* the programs', as it began */
    struct pointers streams[RANKS]; /* each sender's messages, as far as anyone has delivered */
    struct pointers total;          /* the same for the total order */
    struct seen_view *next;         /* once a member has passed to it */
    uint32_t cut[RANKS];            /* and what that member had delivered */
};

struct sent {
    uint32_t number;
    enum sent_kind {
        SENT_MULTICAST,
        SENT_DIRECT,
        SENT_SHOUT,
    } kind;
    muster_order order;
    size_t size;
    struct process *sender;
    uint64_t from, to;     /* members: the sender as far as it knew, and a direct one's target */
    struct sent *previous; /* the sender's last with the same `to` */
    struct seen_view *sent_in; /* as far as the sender knew */
    struct seen_view *delivered_in;
    uint32_t position; /* in its stream there */
    uint32_t past[];   /* by rank, what the sender had delivered in `sent_in` */
};

struct process {
    char name[8];
    bool gone, ended, blocked, loaded;
    int status;                                  /* of its end */
    size_t unknown;                              /* messages that it has reported so */
    size_t views, exclusions, messages, directs; /* events so far */
    struct pointers sent;
    struct sent *untagged; /* its latest message that is too short for a tag */

    struct seen_view *view, *last_view; /* the first is NULL outside one */
    uint64_t member;
    uint32_t delivered[RANKS], totals; /* in this view */
    struct sent *latest[RANKS];        /* from each of its members, in any view */

    /* Its state: a sum of hashes, of each message and of its place in the total order. */
    uint64_t state;
};

struct history {
    bool keeps_state;
    bool unread_lost; /* a founding may have ended with deliveries that no program took */
    struct pointers processes, views, sent;
    struct buffer scratch;
};

void pointers_add(struct pointers *pointers, void *item);

struct process *history_add_process(struct history *history);
struct process *history_process(const struct history *history, const char *name);

/* The bytes of the next message, which last until the next call. It may grow to fit a tag. */
struct slice history_draft(struct history *history, const struct process *sender,
                           enum sent_kind kind, size_t size);

/* The group has taken the draft. */
struct sent *history_add_sent(struct history *history, struct process *sender, enum sent_kind kind,
                              muster_order order, uint64_t to, size_t size);

/* The message that has exactly these bytes, or NULL. A short one must be `likely`. */
struct sent *history_identify(struct history *history, struct slice bytes, struct sent *likely);

struct slice history_save(struct history *history, const struct process *process, size_t size);
bool history_load(struct history *history, struct process *process, struct slice state);

void history_free(struct history *history);

#endif
