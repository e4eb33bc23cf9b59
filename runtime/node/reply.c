#include "runtime/node/reply.h"

#include "base/pack.h"
#include "runtime/node/wire.h"

static void finish(struct connection *connection, size_t start, bool transient)
{
    frame_end(&connection->outbox.bytes, start);
    connection_wrote(connection, transient);
}

/* An answer's frame, up to its first item. */
static size_t begin_answer(struct buffer *out, uint64_t number, uint64_t value, size_t items)
{
    size_t start = frame_begin(out, WIRE_ANSWER, number, items ? 2 : 1);
    pack_uint(out, value);
    if (items)
        pack_array(out, items);
    return start;
}

/* A held tuple outlasts its lifetime, which must still show that it has one. */
static int64_t lifetime_left_ms(const struct entry *held)
{
    int64_t expires_ms = held->detail->expires_ms;
    return expires_ms ? MAX(expires_ms - held->space->all->now.wall_ms, 1) : 0;
}

static void pack_item(struct buffer *out, const struct answer_item *item)
{
    const struct entry *entry = item->entry;
    bool dead = entry->state == ENTRY_DEAD;
    struct slice reason = dead ? entry->detail->standing.reason : entry_note(entry);
    int64_t lifetime_ms = item->token && entry->state == ENTRY_HELD ? lifetime_left_ms(entry) : 0;
    size_t count = lifetime_ms                     ? 7
                   : dead || reason.size           ? 6
                   : item->token || item->attempts ? 5
                                                   : 3;

    pack_array(out, count);
    pack_raw(out, entry_bytes(entry));
    pack_uint(out, entry->priority);
    pack_uint(out, entry_rank(entry) - rank_start(entry->state));
    if (count >= 5) {
        pack_uint(out, item->attempts);
        pack_uint(out, item->token);
    }
    if (count >= 6)
        pack_str(out, reason);
    if (count == 7)
        pack_int(out, lifetime_ms);
}

struct answer_item item_of_entry(struct entry *entry)
{
    const struct detail *detail = entry->detail;
    return (struct answer_item){entry, detail ? detail->standing.attempts : 0,
                                detail ? detail->standing.token : 0};
}

void reply_value(struct connection *connection, uint64_t number, uint64_t value)
{
    finish(connection, begin_answer(&connection->outbox.bytes, number, value, 0), false);
}

void reply_hello(struct connection *connection)
{
    struct buffer *out = &connection->outbox.bytes;
    size_t start = frame_begin(out, WIRE_ANSWER, 0, 2);

    pack_uint(out, connection->session->id);
    pack_uint(out, connection->node->start);
    finish(connection, start, false);
}

void reply_counts(struct connection *connection, uint64_t number, const size_t counts[ENTRY_STATES])
{
    struct buffer *out = &connection->outbox.bytes;
    size_t start = frame_begin(out, WIRE_ANSWER, number, 1);

    pack_array(out, ENTRY_STATES);
    for (size_t state = 0; state < ENTRY_STATES; state++)
        pack_uint(out, counts[state]);
    finish(connection, start, false);
}

void reply_answer(struct connection *connection, const struct answer *answer)
{
    struct buffer *out = &connection->outbox.bytes;
    size_t start = begin_answer(out, answer->number, answer->value, answer->count);

    for (size_t i = 0; i < answer->count; i++)
        pack_item(out, &answer->items[i]);
    finish(connection, start, answer->transient);
}

void reply_entries(struct connection *connection, uint64_t number, uint64_t value,
                   struct entry *const *entries, size_t count)
{
    struct buffer *out = &connection->outbox.bytes;
    size_t start = begin_answer(out, number, value, count);

    for (size_t i = 0; i < count; i++) {
        struct answer_item item = item_of_entry(entries[i]);
        pack_item(out, &item);
    }
    finish(connection, start, entries_are_transient(entries, count));
}

void reply_items(struct connection *connection, uint64_t number, uint64_t value, struct slice items,
                 size_t count)
{
    struct buffer *out = &connection->outbox.bytes;
    size_t start = begin_answer(out, number, value, count);

    pack_raw(out, items);
    finish(connection, start, false);
}

void reply_refusal(struct connection *connection, uint64_t number, const struct error *error)
{
    pack_refusal(&connection->outbox.bytes, number, error);
    connection_wrote(connection, false);
}

void reply_event(struct connection *connection, uint64_t number, muster_event_kind kind,
                 const struct entry *entry)
{
    struct buffer *out = &connection->outbox.bytes;
    size_t start = frame_begin(out, WIRE_EVENT, number, 2);

    pack_uint(out, kind);
    pack_array(out, 2);
    pack_raw(out, entry_bytes(entry));
    pack_uint(out, entry->priority);
    finish(connection, start, entry->transient);
}

void reply_gap(struct connection *connection, uint64_t number, uint64_t missed)
{
    struct buffer *out = &connection->outbox.bytes;
    size_t start = frame_begin(out, WIRE_EVENT, number, 2);

    pack_uint(out, MUSTER_EVENT_GAP);
    pack_uint(out, missed);
    finish(connection, start, false);
}

void pack_greeting(struct buffer *out)
{
    size_t start = frame_begin(out, WIRE_GREETING, 0, 1);
    pack_uint(out, WIRE_VERSION);
    frame_end(out, start);
}

void pack_refusal(struct buffer *out, uint64_t number, const struct error *error)
{
    size_t start = frame_begin(out, WIRE_REFUSAL, number, 2);
    pack_int(out, error->status);
    pack_str(out, slice_of(error->text));
    frame_end(out, start);
}
