/* Everyone keeps packets until they are stable, so anyone can repair for a sender that has died. */
#include "groups/member.h"

static bool can_supply(const struct view *view, size_t member, size_t index)
{
    if (member == view->self || crew_has(view->silent, member))
        return false;
    return member == view_origin(view, index) || crew_has(view->holders, member) ||
           view->peers[member].has[index] > view->streams[index].held;
}

/* The source that last helped is kept. With no known holder, everyone is tried in turn. */
static size_t choose_source(const struct view *view, size_t index, enum asking asking)
{
    size_t source = view->streams[index].source, origin = view_origin(view, index);

    if (asking == ASK_SENDER && can_supply(view, origin, index))
        return origin;
    for (size_t i = asking == ASK_ELSEWHERE; i <= view->count; i++)
        if (can_supply(view, (source + i) % view->count, index))
            return (source + i) % view->count;
    return (source + 1) % view->count;
}

void repair_turn(struct group *group)
{
    struct view *view = group->view;

    for (size_t index = 0; index <= view->count; index++) {
        struct stream *stream = &view->streams[index];
        for (enum asking asking; (asking = stream_asking(stream, group->now_ms));) {
            size_t source = choose_source(view, index, asking);
            if (asking != ASK_SENDER)
                stream->source = source;
            post_address(&group->post, &view->roll->seats[source].place, source != view->self);
            stream_ask(stream, index, asking, &group->post, group->now_ms);
            view->lost_ms = group->now_ms;
        }
        group_wake_by(group, stream->retry_ms);
    }
}

/* The asker may be a view behind, and fetching the cut. */
void repair_receive(struct group *group, struct frame *frame, uint64_t name)
{
    struct view *view = frame->view == group->view->roll->head.id ? group->view : group->past;

    if (!view || frame->view != view->roll->head.id || name > view->count)
        return;
    size_t member = roll_find(view->roll, frame->sender);
    if (member == view->count)
        return;
    post_sign(&group->post, frame->founding, frame->view, group->id);
    post_address(&group->post, &view->roll->seats[member].place, 1);
    uint64_t sent = stream_answer(&view->streams[name], name, &frame->items,
                                  &view->peers[member].answered[name], &group->post);
    post_sign(&group->post, frame->founding, group->view->roll->head.id, group->id);
    view->lost_ms = group->now_ms;
    if (name == view->self)
        window_lost(&view->window, &view->peers[member].losses, sent);
}
