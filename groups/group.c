#include "groups/group.h"

#include "groups/lane.h"
#include "groups/member.h"

enum {
    FULL_BYTES = 4 << 20, /* delivered or deliverable, and not yet read */
    RELIEVED_BYTES = 3 << 20,
    OVERSLEPT_MS = 100,
};

void group_move_roster(struct group *group, const struct place *roster)
{
    for (size_t i = 0; i < group->options.roster_count; i++)
        group->roster[i] = roster[i];
}

struct group *group_new(const struct group_options *options, int64_t now_ms)
{
    struct group *group = memory_zalloc(options->memory, sizeof *group + options->shout.size);
    if (!group)
        return NULL;

    group->options = *options;
    group->options.name = slice_copy(group->name, slice_of(options->name)).data;
    group->options.shout = slice_copy((char *)(group + 1), options->shout);
    group->options.roster = group->roster;
    group->options.roster_count = MIN(options->roster_count, MUSTER_MAX_MEMBERS);
    group_move_roster(group, options->roster);
    if (options->multicast) {
        group->multicast = *options->multicast;
        group->options.multicast = &group->multicast;
    }
    group->random = options->seed;
    group->now_ms = now_ms;
    group->leave_ms = NEVER;
    group->search.give_up_ms = options->join_ms == NEVER ? NEVER : now_ms + options->join_ms;
    group->spool.bytes.memory = options->memory;
    post_init(&group->post, &group->options);
    events_init(&group->events, options->memory);
    seek_begin(group);
    group->due_ms = NEVER;
    return group;
}

void group_free(struct group *group)
{
    view_free(group->view);
    view_free(group->past);
    roll_release(group->parting);
    roll_release(group->search.sighted);
    events_free(&group->events);
    post_free(&group->post);
    buffer_free(&group->spool.bytes);
    memory_free(group->options.memory, group);
}

void group_set_time(struct group *group, int64_t now_ms)
{
    int64_t late_ms = group->due_ms == NEVER ? 0 : now_ms - MAX(group->due_ms, group->now_ms);

    group->now_ms = now_ms;
    if (group->view && late_ms > OVERSLEPT_MS)
        detector_overslept(group, late_ms);
}

static void weigh_backlog(struct group *group)
{
    size_t bytes = group->events.bytes + group->view->undelivered_bytes;
    group->full = bytes > (group->full ? RELIEVED_BYTES : FULL_BYTES);
}

/*
 * Sending comes between two settlings, so that a turn both frees the window and uses it. What the
 * others are waiting for goes first, and not behind a window's worth of packets.
 */
static void exchange(struct group *group)
{
    multicast_settle(group);
    deliver_turn(group);
    weigh_backlog(group);
    status_acknowledge(group);
    repair_turn(group);
    multicast_send(group);
    multicast_settle(group);
    deliver_turn(group);
    weigh_backlog(group);
}

static void keep_in_touch(struct group *group)
{
    status_turn(group);
    repair_turn(group);
    lanes_turn(group);
}

/* Any of these may take the member out of its view. */
static void (*const duties[])(struct group *) = {
    detector_turn, exchange,           leave_turn,    ballot_turn,
    install_turn,  seek_while_blocked, keep_in_touch,
};

int64_t group_turn(struct group *group, int64_t now_ms)
{
    group_set_time(group, now_ms);
    group->due_ms = NEVER;
    for (size_t i = 0; i < COUNT_OF(duties) && group->phase == GROUP_IN_VIEW && !group->end.status;
         i++)
        duties[i](group);
    if (group->phase == GROUP_DEPARTING && !group->end.status)
        leave_linger(group);
    if (group->phase == GROUP_SEEKING && !group->end.status)
        seek_turn(group);
    if (group->phase != GROUP_ENDED && group->end.status)
        group_end(group);
    post_flush(&group->post);
    return group->phase == GROUP_ENDED ? NEVER : group->due_ms;
}

static int queue_message(struct group *group, struct spool *spool, unsigned flags,
                         struct slice message, struct error *error)
{
    if (message.size > MUSTER_MAX_MESSAGE_BYTES)
        return error_set(error, MUSTER_EINVAL, "a message of %zu bytes is over the limit of %d MiB",
                         message.size, MUSTER_MAX_MESSAGE_BYTES >> 20);
    if (group->leaving || group->phase == GROUP_ENDED)
        return error_set(error, MUSTER_ECANCELED, "this member has left the group");
    if (!spool_has_room(spool))
        return error_set(error, MUSTER_EPENDING, "the window is full; try again");
    return spool_add(spool, flags, message, (struct slice){0}) ? MUSTER_OK : error_no_memory(error);
}

int group_send(struct group *group, muster_order order, struct slice message, struct error *error)
{
    if ((unsigned)order > MUSTER_TOTAL)
        return error_set(error, MUSTER_EINVAL, "there is no such order");
    return queue_message(group, &group->spool, order, message, error);
}

int group_send_to(struct group *group, uint64_t member, struct slice message, struct error *error)
{
    size_t index = group->view ? roll_find(group->view->roll, member) : 0;

    if (!group->view || index == group->view->count)
        return error_set(error, MUSTER_EUNREACHABLE, "that member is not in the current view");
    struct lane *lane = lane_to(group, index);
    return lane ? queue_message(group, &lane->spool, MUSTER_FIFO, message, error)
                : error_no_memory(error);
}

bool group_has_room(const struct group *group, uint64_t member)
{
    const struct view *view = group->view;

    if (member == 0)
        return spool_has_room(&group->spool);
    size_t index = view ? roll_find(view->roll, member) : 0;
    const struct lane *lane = view && index < view->count ? view->peers[index].contact.lane : NULL;
    return !lane || spool_has_room(&lane->spool);
}

void group_leave(struct group *group)
{
    group->leaving = true;
}

bool group_is_backed_up(const struct group *group)
{
    return group->full && group->events.queue.size > 0;
}

bool group_has_events(const struct group *group)
{
    const struct events *events = &group->events;
    return events->queue.size > 0 || events->current.pieces.left > 0 ||
           (group->phase == GROUP_ENDED && !group->end_told);
}

bool group_next_event(struct group *group, struct group_event *event)
{
    if (events_next(&group->events, event))
        return true;
    if (group->phase != GROUP_ENDED || group->end_told)
        return false;
    group->end_told = true;
    *event = (struct group_event){
        .event = {MUSTER_GROUP_ENDED, .unknown = group->unknown_at_end,
                  .status = group->end.status},
        .cause = group->end.text,
    };
    return true;
}
