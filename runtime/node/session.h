/*
 * What a node remembers of a client across connections and restarts: the answers to its changes,
 * until it confirms them. A request that is sent again gets the same answer instead of running.
 */
#ifndef NODE_SESSION_H
#define NODE_SESSION_H

#include "base/sorted.h"
#include "space/entry.h"

/* An absent client is forgotten after this long, or sooner if there are this many. */
#define SESSION_KEPT_MS (3600 * 1000)
#define SESSIONS_KEPT 65536

/* A tuple as it was handed over. */
struct answer_item {
    struct entry *entry;
    uint32_t attempts;
    uint64_t token;
};

/* It shares its tuples with the space, so remembering a take copies nothing. */
struct answer {
    uint64_t number;
    uint64_t value;
    bool removed;   /* the request took its tuples out of the space */
    bool transient; /* it is only about transient tuples, and is not logged */
    size_t count;
    struct answer_item items[];
};

struct session {
    uint64_t id;
    struct sorted answers;         /* by number */
    uint64_t highest;              /* that it has ever had an answer for */
    struct connection *connection; /* NULL while it is absent */
    struct list leases;            /* that it has taken from this node, by their ties */
    struct list absent;
    int64_t absent_since_ms;
    uint32_t shift; /* as its latest hello gave it: see struct attendant */
    bool logged;    /* one that began on a full disk is not, until its first change */
};

struct sessions {
    struct sorted by_id;
    struct list absent; /* the longest absent comes first */
    size_t absent_count, answer_count, transient_count;
};

void sessions_init(struct sessions *all, struct memory *memory);
void sessions_free(struct sessions *all);

/* A session whose client is absent since time 0, or NULL. */
struct session *session_new(struct sessions *all, uint64_t id);
void session_free(struct sessions *all, struct session *session);

/* Forgets the sessions and the answers that are not logged. Every client must be absent. */
void sessions_drop_unlogged(struct sessions *all);

void session_attach(struct sessions *all, struct session *session, struct connection *connection);
void session_detach(struct sessions *all, struct session *session, int64_t now_ms);

/* When the longest absent client is to be forgotten, or NEVER. Absence counts from `since_ms`. */
int64_t sessions_next_ms(const struct sessions *all, int64_t since_ms);

static inline struct session *sessions_oldest(const struct sessions *all)
{
    return CONTAINER_OF(all->absent.next, struct session, absent);
}

/* Remembers an answer with no items yet and room for `room`, or returns NULL. */
struct answer *answer_new(struct sessions *all, struct session *session, uint64_t number,
                          size_t room, bool transient);

/* The item's entry gains a reference. */
void answer_add(struct answer *answer, struct answer_item item);

/* Forgets the answers numbered `first` to `last`. False if none of them was logged. */
bool session_forget(struct sessions *all, struct session *session, uint64_t first, uint64_t last);

#endif
