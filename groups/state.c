#include "groups/state.h"

#include <endian.h>

#include "groups/lane.h"
#include "groups/member.h"

enum {
    STATE_PIECE_BYTES = 64 << 10
};

/* Before each piece, little-endian. */
struct state_label {
    uint64_t view;
    uint64_t size; /* of the whole state; or a status, which refuses it */
};

struct saved_state {
    struct memory *memory;
    size_t refs;
    struct state_label label;
    struct buffer bytes;
};

static void release(struct saved_state *saved)
{
    if (!saved || --saved->refs > 0)
        return;
    buffer_free(&saved->bytes);
    memory_free(saved->memory, saved);
}

void state_transfer_free(struct state_transfer *transfer)
{
    release(transfer->saved);
    buffer_free(&transfer->arrived);
}

/* Giving */

static bool is_owed_state(const struct roll *roll, const struct seat *seat)
{
    return seat->donor == roll->seats[roll->view.self].id && seat->state_view == roll->head.id;
}

/* This follows the view in the stream of events, so the program saves its state at the boundary. */
void state_ask(struct group *group)
{
    struct roll *roll = group->view->roll;

    for (size_t i = 0; i < roll->head.count; i++) {
        if (is_owed_state(roll, &roll->seats[i])) {
            struct notice notice = {.told.step = GROUP_SAVE, .roll = roll_retain(roll)};
            group_need(group, events_add(&group->events, &notice));
            group->saves_owed++;
            return;
        }
    }
}

/* The view for which the program has answered; NULL if that membership has ended since. */
static const struct roll *settle_save(struct group *group)
{
    const struct roll *roll = group->events.current.roll;

    if (group->phase != GROUP_IN_VIEW || roll->seats[roll->view.self].id != group->id)
        return NULL;
    group->saves_owed--;
    return roll;
}

void state_spool(struct state_transfer *transfer, struct spool *spool)
{
    while (transfer->saved && spool_has_room(spool)) {
        struct saved_state *saved = transfer->saved;
        size_t left = saved->bytes.size - transfer->spooled;
        struct slice label = {(const char *)&saved->label, sizeof saved->label};
        struct slice piece = {left ? saved->bytes.data + transfer->spooled : "",
                              MIN(left, STATE_PIECE_BYTES)};

        if (!spool_add(spool, PACKET_SPECIAL, label, piece))
            return;
        transfer->spooled += piece.size;
        if (piece.size == left) {
            release(saved);
            transfer->saved = NULL;
        }
    }
}

static void start_transfer(struct group *group, size_t member, struct saved_state *saved)
{
    struct lane *lane = lane_to(group, member);

    group_need(group, lane);
    if (!lane)
        return;
    saved->refs++;
    release(lane->state.saved);
    lane->state.saved = saved;
    lane->state.spooled = 0;
    state_spool(&lane->state, &lane->spool);
}

static void answer_joiners(struct group *group, struct buffer bytes, int64_t size)
{
    const struct roll *roll = settle_save(group);
    struct memory *memory = group->options.memory;
    struct saved_state *saved = roll ? memory_alloc(memory, sizeof *saved) : NULL;

    if (!saved) {
        group_need(group, !roll);
        buffer_free(&bytes);
        return;
    }
    *saved =
        (struct saved_state){memory, 1, {htole64(roll->head.id), htole64((uint64_t)size)}, bytes};
    for (const struct seat *seat = roll->seats; seat < roll->seats + roll->head.count; seat++) {
        size_t member = roll_find(group->view->roll, seat->id);
        if (is_owed_state(roll, seat) && member < group->view->count)
            start_transfer(group, member, saved);
    }
    release(saved);
}

void group_give_state(struct group *group, struct buffer *state)
{
    answer_joiners(group, *state, (int64_t)state->size);
    *state = (struct buffer){.memory = state->memory};
}

void group_refuse_state(struct group *group, int status)
{
    answer_joiners(group, (struct buffer){0}, status);
}

void group_decline_state(struct group *group)
{
    settle_save(group);
    group_leave(group);
}

/* Receiving */

/* It leaves in due form, since a donor that loses two joiners at once would have no majority. */
static bool make_room(struct group *group, struct buffer *state, int64_t size)
{
    struct error *cause = &group->leave_cause;

    state->memory = group->options.memory;
    if (size == MUSTER_ENOMEM)
        error_format(cause, MUSTER_ENOMEM, "the donor has no memory to save the group's state");
    else if (size < 0 || size > MUSTER_MAX_STATE_BYTES)
        error_format(cause, MUSTER_ELIMIT, "the group's state is over the limit of %d GiB",
                     MUSTER_MAX_STATE_BYTES >> 30);
    else if (!buffer_reserve(state, (size_t)size))
        error_format(cause, MUSTER_ENOMEM, "out of memory for the group's state of %zu bytes",
                     (size_t)size);
    else
        return true;
    group_leave(group);
    return false;
}

static void load(struct group *group, struct buffer *state)
{
    struct notice notice = {
        .told = {GROUP_LOAD,
                 {.data = state->data, .size = state->size},
                 .founding = group->view->roll->founding},
        .owned = *state,
    };

    *state = (struct buffer){0};
    group_need(group, events_tell(&group->events, &notice) && events_release(&group->events));
    group->donor = 0;
    install_show(group);
}

static void add_piece(struct group *group, struct buffer *state, struct slice piece)
{
    struct state_label label;

    memcpy(&label, piece.data, sizeof label);
    int64_t size = (int64_t)le64toh(label.size);
    size_t more = piece.size - sizeof label;

    if (le64toh(label.view) != group->state_view ||
        (!state->data && !make_room(group, state, size)) || more > state->capacity - state->size)
        return;
    buffer_append(state, piece.data + sizeof label, more);
    if ((int64_t)state->size == size)
        load(group, state);
}

void state_receive(struct group *group, size_t member, struct buffer *piece)
{
    bool awaited =
        group->donor == group->view->roll->seats[member].id && !group->leave_cause.status;

    if (awaited && piece->size >= sizeof(struct state_label))
        add_piece(group, &group->view->peers[member].contact.lane->state.arrived,
                  buffer_slice(piece));
    buffer_free(piece);
}
