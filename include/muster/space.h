/*
 * The tuple space, embedded or remote: write, read, take, count.
 *
 * Among matches the highest priority wins, then the oldest. A change is durable before its call
 * completes, and takes effect once however often the connection is lost.
 */
#ifndef MUSTER_SPACE_H
#define MUSTER_SPACE_H

#include "muster/future.h"
#include "muster/template.h"
#include "muster/tuple.h"

struct uv_loop_s;

/* A handle on one named space. */
typedef struct muster_space muster_space;

/*
 * Told of each connection, the first included, with NULL, and of its loss, with the cause. It is
 * also told why a node has refused for 2 s, as with no majority. Must not block.
 */
typedef void muster_connection_cb(const char *lost, void *arg);

/* Zero means the default throughout. */
typedef struct muster_options {
    /*
     * Without a loop the handle has a thread of its own, and any thread may make any call. With
     * one, only that loop's thread may use the handle, and only through asynchronous calls.
     */
    struct uv_loop_s *loop;
    const char *space;    /* "default"; or on a node, $MUSTER_SPACE if that is set */
    int64_t connect_ms;   /* how long the first connection is tried: 2 s, or MUSTER_FOREVER */
    int64_t reconnect_ms; /* and a lost one, before calls fail: 30 s, or MUSTER_FOREVER */
    const char *key_file; /* see key.h: TCP is then always TLS */
    /* As in JMS, it scopes subscriptions' names and says whose messages are local. No colon. */
    const char *client_id;
    muster_connection_cb *on_connection;
    void *arg;
    const char *label; /* for muster_node_connect: the address that muster_clients gives it */
} muster_options;

/*
 * Opens a space. `options` may be NULL, and `url` is one of:
 *
 *     NULL                          $MUSTER_URL, or else this user's default node
 *     unix:PATH, tcp://HOST:PORT    a node; or several addresses, with commas between
 *     memory:                       embedded in this process, and gone with it
 *     dir:PATH                      embedded, and durable in that folder
 *
 * Without a loop it returns once connected. With one, calls queue until it is.
 */
MUSTER_API int muster_open(muster_space **space, const char *url, const muster_options *options);

/* Another handle, on the space called `name`, with the same connection, context and transaction. */
MUSTER_API int muster_named(muster_space *space, const char *name, muster_space **named);

/*
 * Frees a handle. Closing a connection's last one cancels its waits, puts back what has been taken
 * but not yet reported, and lets its other calls complete. That blocks, except in a callback or on
 * the caller's loop, where it goes on as the loop runs.
 */
MUSTER_API void muster_close(muster_space *space);

/* Writes one tuple, given as for muster_tuplef or ready made. */
MUSTER_API int muster_writef(muster_space *space, const char *format, ...) MUSTER_FORMAT(2, 3);
MUSTER_API int muster_write(muster_space *space, const muster_tuple *tuple);

/* Writes all or none. `written`, which may be NULL, leaves out those skipped for their keys. */
MUSTER_API int muster_write_many(muster_space *space, muster_tuple *const *tuples, size_t count,
                                 size_t *written);
MUSTER_API int muster_write_async(muster_space *space, muster_tuple *const *tuples, size_t count,
                                  muster_future **future);

/*
 * Reads or takes one tuple, or returns MUSTER_ETIMEOUT. A timeout of 0 only looks. A take is final:
 * a program that must survive its own death takes under a lease. `tuple` may be NULL.
 */
MUSTER_API int muster_readf(muster_space *space, muster_tuple **tuple, int64_t timeout_ms,
                            const char *format, ...) MUSTER_FORMAT(4, 5);
MUSTER_API int muster_takef(muster_space *space, muster_tuple **tuple, int64_t timeout_ms,
                            const char *format, ...) MUSTER_FORMAT(4, 5);
MUSTER_API int muster_read(muster_space *space, muster_tuple **tuple, int64_t timeout_ms,
                           const muster_template *pattern);
MUSTER_API int muster_take(muster_space *space, muster_tuple **tuple, int64_t timeout_ms,
                           const muster_template *pattern);

/* As `tries`: only a release counts as an attempt, and the tuple is never parked. */
#define MUSTER_UNCOUNTED (-1)
/* As `backoff_ms`: the next attempt comes at once. */
#define MUSTER_NO_BACKOFF INT64_C(-1)

/* Where a fetched tuple stands in its listing. Unlike the tuple, it is cheap to keep or pass on. */
typedef struct muster_bookmark {
    uint64_t place, end;
} muster_bookmark;

/* All zeros for a tuple that was not fetched. */
MUSTER_API muster_bookmark muster_tuple_bookmark(const muster_tuple *tuple);

/* How to read or take. All zeros, or a NULL pointer, look for one ready tuple. */
typedef struct muster_fetch {
    int64_t timeout_ms; /* how long to wait for the first match */
    size_t limit;       /* at most this many; an answer stops at MUSTER_MAX_FETCH or past 1 MiB */
    bool dead;          /* dead tuples instead of ready ones; they cannot be waited for or leased */
    /*
     * The last tuple of the previous page, to go on from there. Pages leave out what was written
     * after the first, so a listing ends, with MUSTER_ETIMEOUT. They cannot be waited for.
     */
    const muster_tuple *after;
    muster_bookmark from; /* or that tuple's bookmark */
    int64_t lease_ms;     /* take under a lease of this term: see lease.h */
    bool attended;        /* the term runs only while this client is disconnected */
    /* A queue's own settings stand in for the defaults of these two. */
    int tries;          /* park the tuple once this many attempts have failed: 5 */
    int64_t backoff_ms; /* the pause after the first failure, doubling up to an hour: 1 s */
} muster_fetch;

/* `tuples` has room for the limit. On success `*count` is at least 1. */
MUSTER_API int muster_read_many(muster_space *space, const muster_template *pattern,
                                const muster_fetch *how, muster_tuple **tuples, size_t *count);
MUSTER_API int muster_take_many(muster_space *space, const muster_template *pattern,
                                const muster_fetch *how, muster_tuple **tuples, size_t *count);
MUSTER_API int muster_read_async(muster_space *space, const muster_template *pattern,
                                 const muster_fetch *how, muster_future **future);
MUSTER_API int muster_take_async(muster_space *space, const muster_template *pattern,
                                 const muster_fetch *how, muster_future **future);

/* Counts the matches in each state. */
MUSTER_API int muster_count(muster_space *space, const muster_template *pattern,
                            muster_counts *counts);
MUSTER_API int muster_count_async(muster_space *space, const muster_template *pattern,
                                  muster_future **future);

/* Waits until no match is ready, held or delayed. `counts`, which may be NULL, has the dead. */
MUSTER_API int muster_wait(muster_space *space, const muster_template *pattern, int64_t timeout_ms,
                           muster_counts *counts);
MUSTER_API int muster_wait_async(muster_space *space, const muster_template *pattern,
                                 int64_t timeout_ms, muster_future **future);

/* Of the first 100 ready matches, counts those that no connected client lately tried to take. */
MUSTER_API int muster_unwanted(muster_space *space, const muster_template *pattern, size_t *count);
MUSTER_API int muster_unwanted_async(muster_space *space, const muster_template *pattern,
                                     muster_future **future);

/* The node's statistics, as the named fields of one tuple. */
MUSTER_API int muster_stats(muster_space *space, muster_tuple **stats);
MUSTER_API int muster_stats_async(muster_space *space, muster_future **future);

/* The same of the node that runs the requests, which in a cluster is the leader. */
MUSTER_API int muster_leader_stats(muster_space *space, muster_tuple **stats);
MUSTER_API int muster_leader_stats_async(muster_space *space, muster_future **future);

/* Borrows one line of a listing, as named fields. docs/operating/monitoring.md has the names. */
typedef void muster_listing_cb(const muster_tuple *listed, void *arg);

/* List the spaces that have tuples, and the clients that are connected to any node. */
MUSTER_API int muster_spaces(muster_space *space, muster_listing_cb *callback, void *arg);
MUSTER_API int muster_clients(muster_space *space, muster_listing_cb *callback, void *arg);

/* One page of the same, after the last tuple of the one before or NULL; or MUSTER_ETIMEOUT. */
MUSTER_API int muster_spaces_async(muster_space *space, const muster_tuple *after,
                                   muster_future **future);
MUSTER_API int muster_clients_async(muster_space *space, const muster_tuple *after,
                                    muster_future **future);

#endif
