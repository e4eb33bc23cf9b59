/*
 * An outsider's message goes through any member, as a total message of that member's.
 *
 * The outsider may try several members, so every member drops the shouts that it has delivered
 * before. A shout says how many there had been when it started, which shows whether it is too old
 * for that memory to be trusted.
 */
#include "groups/member.h"

enum {
    RESERVED_SHOUTS = 8 /* in a full spool, or a program that keeps it full would shut them out */
};

struct shout {
    uint64_t id, since;
    struct place place;
    struct slice name, text;
};

void shouts_pack(struct buffer *out, const struct shouts *shouts)
{
    size_t kept = MIN(shouts->count, SHOUTS_REMEMBERED);

    pack_array(out, 1 + kept);
    pack_uint(out, shouts->count);
    for (size_t i = 0; i < kept; i++)
        pack_uint(out, shouts->ids[i]);
}

bool shouts_read(struct shouts *shouts, struct slice msgpack)
{
    struct reader items = reader_open(msgpack.data);

    shouts->count = read_uint(&items);
    for (size_t i = 0; i < MIN(shouts->count, SHOUTS_REMEMBERED); i++)
        shouts->ids[i] = read_uint(&items);
    return !items.bad;
}

static bool was_delivered(const struct shouts *shouts, uint64_t id)
{
    for (size_t i = 0; i < MIN(shouts->count, SHOUTS_REMEMBERED); i++)
        if (shouts->ids[i] == id)
            return true;
    return false;
}

static bool is_too_old(const struct shouts *shouts, uint64_t since)
{
    return shouts->count > SHOUTS_REMEMBERED && since < shouts->count - SHOUTS_REMEMBERED;
}

void shout_turn(struct group *group)
{
    struct group_search *search = &group->search;
    const struct roll *roll = search->sighted;

    if (roll->founding != search->shout_founding) {
        error_format(&group->end, MUSTER_EUNKNOWN,
                     "the group was founded again; the outcome is unknown");
        return;
    }
    struct buffer *out = post_draft(&group->post, FRAME_SHOUT, 3);
    pack_uint(out, search->shout_since);
    pack_str(out, slice_of(group->name));
    pack_bytes(out, group->options.shout);
    /* Twice in a row to each, so that parts that were lost can add up. */
    post_address(&group->post, &roll->seats[search->shout_tries++ / 2 % roll->head.count].place, 1);
    post_send_draft(&group->post);
}

static bool read_shout(struct reader *items, struct shout *shout)
{
    shout->since = read_uint(items);
    shout->name = read_name(items);
    shout->text = read_bytes(items);
    return !items->bad && shout->text.size <= MUSTER_MAX_SHOUT_BYTES;
}

static void relay(struct group *group, const struct shout *shout)
{
    struct buffer *out = &group->post.draft;
    bool has_room = spool_has_room(&group->spool) || group->spool.specials < RESERVED_SHOUTS;

    if (!has_room || group->leaving || view_is_frozen(group->view))
        return;
    buffer_truncate(out, 0);
    pack_array(out, 5);
    pack_uint(out, shout->id);
    pack_bytes(out, place_bytes(&shout->place));
    pack_uint(out, shout->since);
    pack_str(out, shout->name);
    pack_bytes(out, shout->text);
    if (!out->failed)
        spool_add(&group->spool, MUSTER_TOTAL | PACKET_SPECIAL, buffer_slice(out),
                  (struct slice){0});
}

void shout_receive(struct group *group, struct frame *frame)
{
    struct shout shout = {.id = frame->sender, .place = *frame->from};

    /* What a joiner has delivered may never reach its program, so it cannot vouch for a shout. */
    if (!read_shout(&frame->items, &shout) || group->donor)
        return;
    if (group->view->roll->head.flags & ROLL_CLOSED)
        admit_send_verdict(group, &shout.place, shout.id, MUSTER_EDENIED,
                           "the group is closed to outsiders");
    else if (was_delivered(&group->shouts, shout.id))
        admit_send_verdict(group, &shout.place, shout.id, MUSTER_OK, "");
    else if (is_too_old(&group->shouts, shout.since))
        admit_send_verdict(group, &shout.place, shout.id, MUSTER_EUNKNOWN,
                           "too many others shouted meanwhile; the outcome is unknown");
    else
        relay(group, &shout);
}

/* Takes over the message. */
void shout_deliver(struct group *group, size_t member, struct buffer *message)
{
    struct shouts *shouts = &group->shouts;
    struct reader items = value_scan(buffer_slice(message)) ? reader_open(message->data)
                                                            : (struct reader){.bad = true};
    struct shout shout = {.id = read_uint(&items)};

    shout.place = read_place(&items);
    if (!read_shout(&items, &shout) || was_delivered(shouts, shout.id) ||
        is_too_old(shouts, shout.since)) {
        buffer_free(message);
        return;
    }
    shouts->ids[shouts->count++ % SHOUTS_REMEMBERED] = shout.id;
    /* The name's terminator goes over the text's header. */
    message->data[shout.name.data + shout.name.size - message->data] = '\0';
    struct notice notice = {
        .told.event = {MUSTER_GROUP_MESSAGE, .from = {0, shout.name.data}, MUSTER_TOTAL,
                       shout.text.data, shout.text.size},
        .roll = roll_retain(group->view->roll),
        .owned = *message,
    };
    group_need(group, events_add(&group->events, &notice));
    if (member == group->view->self)
        admit_send_verdict(group, &shout.place, shout.id, MUSTER_OK, "");
}
