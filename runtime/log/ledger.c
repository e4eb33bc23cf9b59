#include "runtime/log/ledger.h"

#include "base/pack.h"
#include "groups/frame.h"

enum {
    KIND_AT = 1,
    ITEMS_AT = 2,
};

bool replica_owns(struct slice record)
{
    return record.size > ITEMS_AT && (uint8_t)record.data[0] == (MARK_MAP | 1);
}

enum ledger_kind ledger_kind_of(struct slice record)
{
    if (!replica_owns(record))
        return LEDGER_NONE;
    return record.data[KIND_AT] == LEDGER_CHARTER ? LEDGER_CHARTER : LEDGER_MARK;
}

int charter_find(const struct charter *charter, uint64_t id)
{
    for (size_t i = 0; id && i < charter->count; i++)
        if (charter->seats[i].id == id)
            return (int)i;
    return -1;
}

static void begin(struct buffer *out, enum ledger_kind kind, size_t items)
{
    pack_map(out, 1);
    pack_uint(out, kind);
    pack_array(out, items);
}

static struct reader items_of(struct slice record, enum ledger_kind kind)
{
    bool fits = replica_owns(record) && record.data[KIND_AT] == (char)kind && value_scan(record);
    return fits ? reader_open(record.data + ITEMS_AT) : (struct reader){.bad = true};
}

void oath_pack(struct buffer *out, const struct oath *oath)
{
    pack_uint(out, oath->cluster);
    pack_uint(out, oath->promised);
    pack_uint(out, oath->backs);
    pack_uint(out, oath->seat);
    pack_uint(out, oath->lineage);
    pack_bool(out, oath->wary);
}

struct oath oath_read(struct reader *items)
{
    struct oath oath = {.cluster = read_uint(items)};

    oath.promised = read_uint(items);
    oath.backs = read_uint(items);
    oath.seat = read_uint(items);
    oath.lineage = read_uint(items);
    oath.wary = read_bool(items);
    return oath;
}

static void pack_charter(struct buffer *out, const struct charter *charter)
{
    pack_uint(out, charter->epoch);
    pack_array(out, 2 * charter->count);
    for (size_t i = 0; i < charter->count; i++) {
        pack_uint(out, charter->seats[i].id);
        pack_bytes(out, place_bytes(&charter->seats[i].place));
    }
}

static bool read_charter(struct reader *items, struct charter *charter)
{
    *charter = (struct charter){.epoch = read_uint(items)};
    struct reader seats = read_array(items);

    for (; seats.left > 0 && charter->count < REPLICA_MAX_NODES; charter->count++) {
        charter->seats[charter->count].id = read_uint(&seats);
        charter->seats[charter->count].place = read_place(&seats);
    }
    return !items->bad && !seats.bad && seats.left == 0;
}

void ledger_pack_charter(struct buffer *out, const struct charter *charter)
{
    begin(out, LEDGER_CHARTER, 2);
    pack_charter(out, charter);
}

bool ledger_read_charter(struct slice record, struct charter *charter)
{
    struct reader items = items_of(record, LEDGER_CHARTER);
    return read_charter(&items, charter);
}

void ledger_pack_mark(struct buffer *out, const struct ledger *ledger)
{
    begin(out, LEDGER_MARK, OATH_ITEMS + 3);
    oath_pack(out, &ledger->oath);
    pack_uint(out, ledger->position);
    pack_charter(out, &ledger->charter);
}

bool ledger_read_mark(struct slice record, struct ledger *ledger)
{
    struct reader items = items_of(record, LEDGER_MARK);

    ledger->oath = oath_read(&items);
    ledger->position = read_uint(&items);
    return read_charter(&items, &ledger->charter);
}
