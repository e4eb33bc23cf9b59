#include "runtime/node/record.h"

#include "base/pack.h"
#include "space/space.h"

void record_begin(struct buffer *out)
{
    static const char array32[5] = {'\xdd'};
    buffer_append(out, array32, sizeof array32);
}

void record_end(struct buffer *out, size_t effects)
{
    if (!out->failed)
        pack_patch32(out, 0, effects);
}

static void begin_effect(struct buffer *out, enum record_effect kind, size_t items)
{
    pack_array(out, 1 + items);
    pack_uint(out, kind);
}

static void pack_identity(struct buffer *out, const struct entry *entry)
{
    pack_str(out, entry->space->name);
    pack_uint(out, entry->id);
}

static void pack_standing(struct buffer *out, const struct standing *standing)
{
    enum entry_state state = standing->state;
    bool attended = standing->terms.attendant.client != 0;

    pack_array(out, state == ENTRY_READY ? 2 : state != ENTRY_HELD ? 3 : attended ? 8 : 6);
    pack_uint(out, state);
    pack_uint(out, standing->attempts);
    if (state == ENTRY_HELD) {
        pack_uint(out, standing->token);
        pack_int(out, standing->terms.term_ms);
        pack_uint(out, standing->terms.tries);
        pack_int(out, standing->terms.backoff_ms);
        if (attended) {
            pack_uint(out, standing->terms.attendant.client);
            pack_uint(out, standing->terms.attendant.shift);
        }
    } else if (state == ENTRY_DELAYED) {
        pack_int(out, standing->ready_ms);
    } else if (state == ENTRY_DEAD) {
        pack_str(out, standing->reason);
    }
}

static size_t content_items(const struct entry *entry)
{
    return entry->shared || entry_note(entry).size ? 7 : entry->detail ? 5 : 2;
}

static void pack_content(struct buffer *out, const struct entry *entry, bool repeated)
{
    if (repeated)
        pack_nil(out);
    else
        pack_raw(out, entry_bytes(entry));
    pack_uint(out, entry->priority);
    if (content_items(entry) == 2)
        return;
    struct draft draft = entry_draft(entry);
    pack_int(out, draft.expires_ms);
    pack_str(out, draft.key);
    pack_standing(out, &draft.standing);
    if (content_items(entry) == 5)
        return;
    pack_str(out, draft.note);
    pack_uint(out, draft.parcel ? draft.parcel->id : 0);
}

void record_added(struct buffer *out, const struct entry *entry, bool repeated)
{
    begin_effect(out, RECORD_ADDED, 2 + content_items(entry));
    pack_identity(out, entry);
    pack_content(out, entry, repeated);
}

void record_changed(struct buffer *out, const struct entry *entry)
{
    begin_effect(out, RECORD_CHANGED, 3);
    pack_identity(out, entry);
    pack_standing(out, &entry->detail->standing);
}

void record_removed(struct buffer *out, const struct entry *entry)
{
    begin_effect(out, RECORD_REMOVED, 2);
    pack_identity(out, entry);
}

void record_opened(struct buffer *out, const struct session *session)
{
    begin_effect(out, RECORD_OPENED, 1);
    pack_uint(out, session->id);
}

void record_closed(struct buffer *out, const struct session *session)
{
    begin_effect(out, RECORD_CLOSED, 1);
    pack_uint(out, session->id);
}

void record_confirmed(struct buffer *out, const struct session *session, uint64_t first,
                      uint64_t last)
{
    begin_effect(out, RECORD_CONFIRMED, 3);
    pack_uint(out, session->id);
    pack_uint(out, first);
    pack_uint(out, last);
}

void record_next_id(struct buffer *out, uint64_t id)
{
    begin_effect(out, RECORD_NEXT_ID, 1);
    pack_uint(out, id);
}

void record_answered(struct buffer *out, const struct session *session, const struct answer *answer,
                     uint64_t snapshot)
{
    size_t lasting = 0;

    for (size_t i = 0; i < answer->count; i++)
        lasting += !answer->items[i].entry->transient;
    begin_effect(out, RECORD_ANSWERED, 5);
    pack_uint(out, session->id);
    pack_uint(out, answer->number);
    pack_uint(out, answer->value);
    pack_bool(out, answer->removed);
    pack_array(out, lasting);
    for (const struct answer_item *item = answer->items; item < answer->items + answer->count;
         item++) {
        if (item->entry->transient)
            continue;
        pack_array(out, 4 + (snapshot ? content_items(item->entry) : 0));
        pack_uint(out, item->attempts);
        pack_uint(out, item->token);
        pack_identity(out, item->entry);
        if (snapshot)
            pack_content(out, item->entry, parcel_save(entry_parcel(item->entry), snapshot));
    }
}
