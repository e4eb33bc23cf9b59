/*
 * A call that stays open and has events: a watch or an attachment. The client sends it again after
 * each reconnection, so it outlasts any outage. All that is here is under the runner's lock.
 */
#ifndef API_STREAM_H
#define API_STREAM_H

#include "muster/watch.h"
#include "pubsub/filter.h"
#include "runtime/api/handle.h"
#include "runtime/api/item.h"

/* Any of them may be NULL, and any may close the stream. */
struct stream_events {
    void (*on_item)(void *owner, muster_event_kind kind, const struct item *item);
    void (*on_gap)(void *owner, int64_t missed);
    void (*on_restart)(void *owner);
    /* `news` unless it was cancelled, or the future of its start is about to say the same. */
    void (*on_end)(void *owner, const struct error *cause, bool news);
};

struct call_stream {
    struct call call;
    struct engine *engine;
    bool in_client, with_owner; /* it is freed once it is neither */
    bool started;
    muster_future *start; /* until the node has first answered */
    const struct stream_events *events;
    void *owner;
    struct list link; /* for its owner's use */
    char args[];
};

/* These make a stream that has no events until they are given. `start` may be NULL. */

/* Its arguments are in the engine's buffer. */
int stream_watch(struct engine *engine, struct call_stream **stream, muster_future **start);
int stream_attach(struct engine *engine, struct slice path, const struct filter *filter,
                  bool shared, struct call_stream **stream, muster_future **start);

void stream_listen(struct call_stream *stream, const struct stream_events *events, void *owner);

/* No event follows. The stream may be NULL. */
void stream_close(struct call_stream *stream);

#endif
