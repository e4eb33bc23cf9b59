#include "groups/roll.h"

#include "base/pack.h"

void roll_pack(struct buffer *out, const struct roll_head *head, const struct seat *seats)
{
    pack_array(out, 5);
    pack_uint(out, head->id);
    pack_uint(out, head->flags);
    pack_uint(out, head->leavers);
    pack_array(out, head->cut_count);
    for (size_t i = 0; i < head->cut_count; i++)
        pack_uint(out, head->cut[i]);
    pack_array(out, head->count);
    for (const struct seat *seat = seats; seat < seats + head->count; seat++) {
        pack_array(out, 6);
        pack_uint(out, seat->id);
        pack_bytes(out, place_bytes(&seat->place));
        pack_str(out, slice_of(seat->name));
        pack_bool(out, seat->keeps_state);
        pack_uint(out, seat->donor);
        pack_uint(out, seat->state_view);
    }
}

static bool read_head(struct reader *items, struct roll_head *head, struct reader *seats)
{
    head->id = read_uint(items);
    head->flags = (unsigned)read_uint(items);
    head->leavers = read_uint(items);
    struct reader cut = read_array(items);
    *seats = read_array(items);
    head->count = seats->left;
    head->cut_count = cut.left;
    if (head->cut_count > MOST_STREAMS || head->count > MUSTER_MAX_MEMBERS)
        return false;
    for (size_t i = 0; i < head->cut_count; i++)
        head->cut[i] = read_uint(&cut);
    return !items->bad && !cut.bad && head->id > 0 && head->id < INT64_MAX;
}

static bool read_seat(struct reader *seats, struct seat *seat)
{
    struct reader items = read_array(seats);

    seat->id = read_uint(&items);
    seat->place = read_place(&items);
    struct slice name = read_name(&items);
    seat->keeps_state = read_bool(&items);
    seat->donor = read_uint(&items);
    seat->state_view = read_uint(&items);
    if (items.bad || seat->id == 0)
        return false;
    slice_copy(seat->name, name);
    return true;
}

struct roll *roll_parse(struct memory *memory, struct slice msgpack, uint64_t founding,
                        uint64_t self)
{
    struct reader items = reader_open(msgpack.data), seats;
    struct roll_head head = {0};

    if (!read_head(&items, &head, &seats))
        return NULL;
    size_t each = sizeof(struct seat) + sizeof(muster_member);
    struct roll *roll = memory_zalloc(memory, sizeof *roll + head.count * each + msgpack.size);
    if (!roll)
        return NULL;
    muster_member *members = (muster_member *)&roll->seats[head.count];
    *roll = (struct roll){memory, 1, founding, head,
                          .msgpack = slice_copy((char *)&members[head.count], msgpack)};

    for (size_t i = 0; i < head.count; i++) {
        if (!read_seat(&seats, &roll->seats[i]) || roll_find(roll, roll->seats[i].id) != i) {
            roll_release(roll);
            return NULL;
        }
        members[i] = (muster_member){roll->seats[i].id, roll->seats[i].name};
    }
    roll->view = (muster_view){head.id, head.count, members, roll_find(roll, self),
                               crew_has(head.leavers, 0)};
    return roll;
}

size_t roll_find(const struct roll *roll, uint64_t id)
{
    size_t i = 0;
    while (i < roll->head.count && roll->seats[i].id != id)
        i++;
    return i;
}

struct roll *roll_retain(struct roll *roll)
{
    if (roll)
        roll->refs++;
    return roll;
}

void roll_release(struct roll *roll)
{
    if (roll && --roll->refs == 0)
        memory_free(roll->memory, roll);
}
