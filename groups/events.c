#include "groups/events.h"

void events_init(struct events *events, struct memory *memory)
{
    *events = (struct events){.queue.memory = memory, .withheld.memory = memory};
}

static size_t weight(const struct notice *notice)
{
    return sizeof *notice + notice->owned.size +
           (notice->packet ? packet_weight(notice->packet) : 0);
}

static void notice_free(struct notice *notice)
{
    roll_release(notice->roll);
    roll_release(notice->origin);
    packet_release(notice->packet);
    buffer_free(&notice->owned);
    *notice = (struct notice){0};
}

static bool push(struct events *events, struct buffer *queue, struct notice *notice)
{
    buffer_append(queue, notice, sizeof *notice);
    if (queue->failed) {
        buffer_truncate(queue, queue->size);
        notice_free(notice);
        return false;
    }
    events->bytes += weight(notice);
    return true;
}

static bool pop(struct events *events, struct buffer *queue, struct notice *notice)
{
    if (queue->size == 0)
        return false;
    memcpy(notice, queue->data, sizeof *notice);
    buffer_consume(queue, sizeof *notice);
    events->bytes -= weight(notice);
    return true;
}

static void drain(struct events *events, struct buffer *queue)
{
    for (struct notice notice; pop(events, queue, &notice);)
        notice_free(&notice);
    buffer_free(queue);
}

void events_free(struct events *events)
{
    drain(events, &events->queue);
    drain(events, &events->withheld);
    notice_free(&events->current);
}

bool events_add(struct events *events, struct notice *notice)
{
    return push(events, events->withholding ? &events->withheld : &events->queue, notice);
}

bool events_tell(struct events *events, struct notice *notice)
{
    return push(events, &events->queue, notice);
}

bool events_release(struct events *events)
{
    bool whole = true;

    for (struct notice notice; whole && pop(events, &events->withheld, &notice);)
        whole = events_tell(events, &notice);
    events_discard(events);
    return whole;
}

static bool carry_over(struct events *events, struct notice *direct, struct roll *roll)
{
    if (direct->origin)
        roll_release(direct->roll);
    else
        direct->origin = direct->roll;
    direct->roll = roll_retain(roll);
    return events_add(events, direct);
}

bool events_withhold(struct events *events, struct notice *view)
{
    struct roll *roll = view->roll;
    struct buffer earlier = events->withheld;

    events->withheld = (struct buffer){.memory = earlier.memory};
    events->withholding = true;
    bool whole = events_add(events, view);
    for (struct notice notice; whole && pop(events, &earlier, &notice);) {
        if (notice.told.event.kind == MUSTER_GROUP_DIRECT)
            whole = carry_over(events, &notice, roll);
        else
            notice_free(&notice);
    }
    drain(events, &earlier);
    return whole;
}

void events_discard(struct events *events)
{
    drain(events, &events->withheld);
    events->withholding = false;
}

bool events_next(struct events *events, struct group_event *event)
{
    struct notice *current = &events->current;

    if (current->pieces.left == 0) {
        notice_free(current);
        if (!pop(events, &events->queue, current))
            return false;
        if (current->roll) {
            current->told.event.view = &current->roll->view;
            current->told.founding = current->roll->founding;
        }
    }
    *event = current->told;
    if (current->packet) {
        struct slice message = packet_read_piece(&current->pieces);
        event->event.data = message.data;
        event->event.size = message.size;
    }
    return true;
}
