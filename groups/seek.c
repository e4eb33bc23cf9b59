/*
 * Finding the group, or founding it.
 *
 * A seeker asks its contacts, and any member answers with its view. The seeker then names that view
 * to all of its members, which shows whoever coordinates that it can hear them.
 *
 * With a roster, one of a majority of seekers seats them all in a provisional view. A seeker takes
 * one seat at a time, so of two rival foundings at most one has the majority to decide a real view.
 */
#include "base/random.h"
#include "groups/member.h"

enum {
    SEEK_MS = 100,
    SIGHTING_MS = 600, /* for which a view that has been seen is trusted to be there */
    LISTEN_MS = 150,   /* for a group that exists, before a majority founds one */
    FOUNDER_TURN_MS = 500,
    ORPHANED_MS = 5000, /* that a joiner with no state waits for a view change to end */
};

void group_add_contact(struct group *group, const struct place *place)
{
    struct group_search *search = &group->search;

    for (size_t i = 0; i < search->contact_count; i++)
        if (place_equal(&search->contacts[i], place))
            return;
    if (place_equal(place, &group->options.self))
        return;
    search->contacts[search->next_contact] = *place;
    search->next_contact = (search->next_contact + 1) % MOST_CONTACTS;
    search->contact_count = MIN(search->contact_count + 1, MOST_CONTACTS);
    search->next_ms = INT64_MIN;
}

static bool has_sighting(const struct group *group)
{
    return group->search.sighted && group->search.sighted_ms > group->now_ms - SIGHTING_MS;
}

bool group_is_seeking(const struct group *group)
{
    return group->phase == GROUP_SEEKING && !has_sighting(group);
}

static void choose_id(struct group *group)
{
    do
        group->id = random_next(&group->random);
    while (group->id == 0);
    group->search.asked_founding = group->search.asked_view = 0;
}

void seek_begin(struct group *group)
{
    choose_id(group);
    group->phase = GROUP_SEEKING;
    group->shown = false;
    group->search.next_ms = INT64_MIN;
    group->search.majority_ms = NEVER;
    roll_release(group->search.sighted);
    group->search.sighted = NULL;
    post_sign(&group->post, 0, 0, group->id);
    group_wake_by(group, group->now_ms);
}

static void send_seek(struct group *group, enum seeker kind, const struct place *to, size_t count)
{
    struct buffer *out = post_draft(&group->post, FRAME_SEEK, 4);

    pack_uint(out, kind);
    pack_str(out, slice_of(group->name));
    pack_bool(out, group->options.keeps_state);
    pack_uint(out, group->last_view);
    for (size_t i = 0; i < count; i++) {
        post_address(&group->post, &to[i], !place_equal(&to[i], &group->options.self));
        post_send_draft(&group->post);
    }
}

static void seek_everywhere(struct group *group, enum seeker kind)
{
    if (group->options.roster_count)
        send_seek(group, kind, group->roster, group->options.roster_count);
    else
        send_seek(group, kind, group->search.contacts, group->search.contact_count);
    if (group->options.multicast)
        send_seek(group, kind, &group->multicast, 1);
}

static struct seat own_seat(const struct group *group)
{
    struct seat seat = {group->id, group->options.self, .keeps_state = group->options.keeps_state};
    memcpy(seat.name, group->name, sizeof seat.name);
    return seat;
}

static void found(struct group *group, struct roll_head *head, const struct seat *seats)
{
    head->flags |= group->options.closed ? ROLL_CLOSED : 0;
    struct roll *roll = propose_roll(group, head, seats, random_next(&group->random) | 1);

    group_need(group, roll);
    if (!roll)
        return;
    group->shouts.count = 0;
    install_first(group, roll);
    roll_release(roll);
}

void group_found(struct group *group, int64_t now_ms)
{
    struct seat seat = own_seat(group);

    group->now_ms = now_ms;
    if (group->phase == GROUP_SEEKING && group->options.role == GROUP_MEMBER)
        found(group, &(struct roll_head){.id = group->last_view + 1, .count = 1}, &seat);
}

/* The founder gives the others its state, so it should be whoever has seen the latest view. */
static bool outranks(const struct group *group, const struct candidate *other)
{
    if (other->last_view != group->last_view)
        return other->last_view > group->last_view;
    return memcmp(&other->seat.place, &group->options.self, sizeof(struct place)) < 0;
}

static void found_with_roster(struct group *group)
{
    struct group_search *search = &group->search;
    struct roll_head head = {group->last_view + 1, ROLL_PROVISIONAL, .count = 1};
    struct seat seats[MUSTER_MAX_MEMBERS] = {own_seat(group)};
    int64_t rank = 0;

    for (const struct candidate *c = group->candidates;
         c < group->candidates + group->candidate_count; c++) {
        if (c->kind != SEEKER_JOINS || !admit_is_fresh(group, c) ||
            head.count == MUSTER_MAX_MEMBERS)
            continue;
        seats[head.count] = c->seat;
        seats[head.count++].donor =
            c->seat.keeps_state && group->options.keeps_state ? group->id : 0;
        head.id = MAX(head.id, c->last_view + 1);
        rank += outranks(group, c);
    }
    if (has_sighting(group) || 2 * head.count <= group->options.roster_count) {
        search->majority_ms = NEVER;
        return;
    }
    search->majority_ms = MIN(search->majority_ms, group->now_ms);
    if (group_is_due(group, search->majority_ms + LISTEN_MS + rank * FOUNDER_TURN_MS))
        found(group, &head, seats);
}

static void give_up(struct group *group)
{
    const struct group_search *search = &group->search;

    if (search->shout_tries > 0)
        error_format(&group->end, MUSTER_EUNKNOWN,
                     "the group did not confirm the message; the outcome is unknown");
    else
        error_format(&group->end, MUSTER_EUNREACHABLE, "%s",
                     search->sighted ? "the group answered, but did not admit this member in time"
                     : search->saw_blocked ? "the group is blocked: it has lost its majority"
                                           : "no member of the group answered");
}

static void ask(struct group *group)
{
    const struct roll *sighted = has_sighting(group) ? group->search.sighted : NULL;
    bool joins = group->options.role == GROUP_MEMBER;

    post_sign(&group->post, sighted ? sighted->founding : 0, sighted ? sighted->head.id : 0,
              group->id);
    if (!sighted)
        seek_everywhere(group, joins ? SEEKER_JOINS : SEEKER_LOOKS);
    else if (!joins)
        shout_turn(group);
    for (size_t i = 0; sighted && joins && i < sighted->head.count; i++)
        send_seek(group, SEEKER_JOINS, &sighted->seats[i].place, 1);
}

void seek_turn(struct group *group)
{
    struct group_search *search = &group->search;

    if (group->leaving) {
        group_end(group);
        return;
    }
    if (group_is_due(group, search->give_up_ms)) {
        give_up(group);
        return;
    }
    if (group_is_due(group, search->next_ms)) {
        ask(group);
        group_wake_by(group, search->next_ms = group->now_ms + SEEK_MS);
    }
    if (group->options.roster_count && group->options.role == GROUP_MEMBER)
        found_with_roster(group);
}

/*
 * An id asks to join one view only. Else A could be seated unawares, evicted, and seated again, and
 * the others would see a member come back from the dead. False if the view is too old to ask.
 */
static bool apply_to(struct group *group, const struct roll *roll)
{
    struct group_search *search = &group->search;
    bool same_founding = roll->founding == search->asked_founding;

    if (same_founding && roll->head.id <= search->asked_view)
        return roll->head.id == search->asked_view;
    if (search->asked_view)
        choose_id(group);
    search->asked_founding = roll->founding;
    search->asked_view = roll->head.id;
    return true;
}

void seek_sighted(struct group *group, struct roll *roll, bool blocked, uint64_t shout_count)
{
    struct group_search *search = &group->search;
    const struct roll *before = has_sighting(group) ? search->sighted : NULL;
    bool provisional = roll->head.flags & ROLL_PROVISIONAL;

    search->saw_blocked |= blocked;
    if (blocked || roll->head.count == 0 || (provisional && group->options.role != GROUP_MEMBER) ||
        (before && (before->founding != roll->founding || before->head.id > roll->head.id)))
        return;
    if (group->options.role == GROUP_MEMBER && !apply_to(group, roll))
        return;
    if (group->options.role == GROUP_ONLOOKER) {
        struct notice notice = {.told.event.kind = MUSTER_GROUP_VIEW, .roll = roll_retain(roll)};
        group_need(group, events_tell(&group->events, &notice));
        group_end(group);
        return;
    }
    if (!before || before->head.id < roll->head.id)
        search->next_ms = INT64_MIN;
    if (search->shout_tries == 0) {
        search->shout_founding = roll->founding;
        search->shout_since = shout_count;
    }
    for (size_t i = 0; i < roll->head.count; i++)
        group_add_contact(group, &roll->seats[i].place);
    roll_release(search->sighted);
    search->sighted = roll_retain(roll);
    search->sighted_ms = group->now_ms;
}

void seek_receive_verdict(struct group *group, struct frame *frame)
{
    uint64_t id = read_uint(&frame->items);
    int64_t status = read_int(&frame->items);
    struct slice cause = read_str(&frame->items);

    if (frame->items.bad || group->phase != GROUP_SEEKING || id != group->id)
        return;
    if (status == MUSTER_EDENIED || status == MUSTER_EUNKNOWN)
        error_format(&group->end, (int)status, "%.*s", (int)cause.size, cause.data);
    else if (status == MUSTER_OK && group->search.shout_tries > 0)
        group_end(group);
}

/* Whether those we hear in our view, with those outside it, would make a majority of the roster. */
static bool could_found_anew(const struct group *group)
{
    const struct view *view = group->view;
    size_t outside = 0;

    for (const struct candidate *c = group->candidates;
         c < group->candidates + group->candidate_count; c++) {
        bool counted = false;
        for (size_t i = 0; i < view->count; i++)
            counted |= !crew_has(view->silent, i) &&
                       place_equal(&view->roll->seats[i].place, &c->seat.place);
        outside += admit_is_fresh(group, c) && !counted;
    }
    return outside > 0 &&
           2 * (outside + view->count - crew_size(view->silent)) > group->options.roster_count;
}

/* The group may have gone on, or been founded again, among members that are not in our view. */
void seek_while_blocked(struct group *group)
{
    const struct view *view = group->view;
    bool roster = group->options.roster_count > 0, blocked = view->blocked_ms != NEVER;
    bool hopeless = roster && !blocked && view_is_frozen(view) &&
                    group_is_due(group, MAX(view->frozen_ms, view->began_ms) + 3 * GROUP_STUCK_MS);
    bool orphaned =
        group->donor && view_is_frozen(view) && group_is_due(group, view->frozen_ms + ORPHANED_MS);

    if (orphaned && group_is_due(group, group->search.give_up_ms)) {
        give_up(group);
    } else if (hopeless || (orphaned && roster) ||
               (blocked && view->roll->head.flags & ROLL_PROVISIONAL)) {
        install_restart(group);
    } else if (blocked && group_is_due(group, view->blocked_ms + STRANDED_MS)) {
        if (roster && could_found_anew(group)) {
            install_restart(group);
        } else if (group_is_due(group, group->search.next_ms)) {
            seek_everywhere(group, SEEKER_STRANDED);
            group_wake_by(group, group->search.next_ms = group->now_ms + 2 * SEEK_MS);
        }
    }
}
