/* Watchers: a stream of what happens to the tuples that match a template. */
#ifndef MUSTER_WATCH_H
#define MUSTER_WATCH_H

#include "muster/space.h"

typedef struct muster_watcher muster_watcher;

/* The numbers also travel on the wire. */
typedef enum muster_event_kind {
    MUSTER_EVENT_WRITE,  /* written, or for a delayed tuple, first ready */
    MUSTER_EVENT_TAKE,   /* gone for good: taken, or its lease finished */
    MUSTER_EVENT_EXPIRE, /* its lifetime ended */
    MUSTER_EVENT_GAP,    /* events were missed: the watcher fell behind, or was disconnected */
} muster_event_kind;

typedef struct muster_event {
    muster_event_kind kind;
    muster_tuple *tuple; /* the receiver frees it; NULL in a gap */
    int64_t missed;      /* a gap's size, or -1 if that is unknown */
    /* If not 0, the gap is a callback's last event: the node has refused, as muster_error says. */
    int status;
} muster_event;

/* Runs as a future's callback does. It may close the watcher. */
typedef void muster_event_cb(const muster_event *event, void *arg);

/* Starts watching, and returns once the node has begun. Events queue for muster_watcher_next. */
MUSTER_API int muster_watch(muster_space *space, const muster_template *pattern,
                            muster_watcher **watcher);

/* Starts watching with a callback. The future completes once the node has begun, or has refused. */
MUSTER_API int muster_watch_async(muster_space *space, const muster_template *pattern,
                                  muster_event_cb *callback, void *arg, muster_watcher **watcher,
                                  muster_future **future);

/* The next event, or MUSTER_ETIMEOUT. Up to 32 MiB are queued; what comes beyond that is a gap. */
MUSTER_API int muster_watcher_next(muster_watcher *watcher, muster_event *event,
                                   int64_t timeout_ms);

/*
 * Stops and frees the watcher, before or after its space is closed. A muster_watcher_next in
 * another thread ends with MUSTER_ECANCELED.
 */
MUSTER_API void muster_watcher_close(muster_watcher *watcher);

#endif
