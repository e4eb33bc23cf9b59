#include "groups/view.h"

#include "groups/lane.h"

enum {
    WIDEST_WINDOW = 512, /* packets */
    NARROWEST_WINDOW = 32,
    ALL_WINDOWS = 1536,
    PEER_VECTORS = 3,
};

static void seat_peers(struct view *view, uint64_t *vectors, int64_t now_ms)
{
    size_t streams = view->count + 1, others = 0;

    for (size_t i = 0; i < view->count; i++) {
        view->peers[i] = (struct view_peer){
            .contact = {.since_view = view->roll->head.id, .heard_ms = now_ms, .hint_ms = NEVER},
            .has = vectors + PEER_VECTORS * i * streams,
            .acked = vectors + (PEER_VECTORS * i + 1) * streams,
            .answered = vectors + (PEER_VECTORS * i + 2) * streams,
            .present_ms = now_ms,
            .moved_ms = now_ms,
        };
        if (i != view->self)
            view->others[others++] = view->roll->seats[i].place;
    }
}

struct view *view_new(struct roll *roll, int64_t now_ms)
{
    size_t count = roll->head.count, streams = count + 1;
    size_t size = sizeof(struct view) + streams * sizeof(struct stream) +
                  count * (sizeof(struct view_peer) + PEER_VECTORS * streams * sizeof(uint64_t));
    struct view *view = memory_zalloc(roll->memory, size);
    if (!view)
        return NULL;

    view->roll = roll_retain(roll);
    view->count = count;
    view->self = roll->view.self;
    view->began_ms = view->status_due_ms = now_ms;
    view->status_ms = view->lost_ms = view->ballot.active_ms = INT64_MIN / 2;
    view->probe_ms = view->frozen_ms = view->blocked_ms = view->ballot.needed_ms = NEVER;
    view->acknowledge_ms = NEVER;
    view->keep = view_everyone(view);
    view->shouts.memory = roll->memory;
    view->streams = (struct stream *)(view + 1);
    view->peers = (struct view_peer *)(view->streams + streams);
    for (size_t i = 0; i < streams; i++)
        stream_init(&view->streams[i], roll->memory, view_origin(view, i));
    seat_peers(view, (uint64_t *)(view->peers + count), now_ms);
    window_init(&view->window,
                MIN(MAX(ALL_WINDOWS / MAX(count, 1), NARROWEST_WINDOW), WIDEST_WINDOW));
    return view;
}

void view_free(struct view *view)
{
    if (!view)
        return;
    struct roll *roll = view->roll;

    for (size_t i = 0; i <= view->count; i++)
        stream_free(&view->streams[i]);
    for (size_t i = 0; i < view->count; i++)
        lane_free(view->peers[i].contact.lane);
    buffer_free(&view->shouts);
    roll_release(view->ballot.offer);
    roll_release(view->ballot.value);
    roll_release(view->ballot.best);
    roll_release(view->next);
    memory_free(roll->memory, view);
    roll_release(roll);
}

bool view_has_cut(struct view *view, const struct roll *roll)
{
    bool whole = true;

    for (size_t i = 0; i <= view->count; i++) {
        stream_learn(&view->streams[i], roll->head.cut[i]);
        whole &= view->streams[i].ready >= roll->head.cut[i];
    }
    return whole;
}

void view_freeze(struct view *view, int64_t now_ms)
{
    if (!view_is_frozen(view))
        view->frozen_ms = now_ms;
}
