/*
 * Applies records to a node that is recovering, or following a leader.
 *
 * A snapshot is taken while the node runs, so it may already show an effect or things that came
 * after it. An effect about something that is gone is therefore passed over: what removed it comes
 * later in the log.
 */
#include "base/reader.h"
#include "runtime/node/record.h"
#include "runtime/node/state.h"

static int malformed(struct error *error)
{
    return error_set(error, MUSTER_EDAMAGED,
                     "a record holds an effect that this version of Muster cannot read");
}

/* A client's id or a request's number. A walk over them could not get past the very largest. */
static uint64_t read_serial(struct reader *effect)
{
    uint64_t serial = read_uint(effect);

    effect->bad |= serial > INT64_MAX;
    return serial;
}

static int64_t read_duration(struct reader *items)
{
    int64_t ms = read_int(items);

    items->bad |= ms < 0 || ms > MUSTER_MAX_DURATION_MS;
    return ms;
}

/* A time by the wall clock, far enough from the ends of its type for sums and differences. */
static int64_t read_moment(struct reader *items)
{
    int64_t ms = read_int(items);

    items->bad |= ms < 0 || ms > INT64_MAX / 2;
    return ms;
}

static struct standing read_standing(struct reader *effect)
{
    struct reader items = read_array(effect);
    uint64_t state = read_uint(&items);
    struct standing standing = {(enum entry_state)state, .attempts = (uint32_t)read_uint(&items)};

    if (state == ENTRY_HELD) {
        standing.token = read_uint(&items);
        standing.terms.term_ms = read_duration(&items);
        standing.terms.tries = (uint32_t)read_uint(&items);
        standing.terms.backoff_ms = read_duration(&items);
        standing.terms.attendant.client = read_uint(&items);
        standing.terms.attendant.shift = (uint32_t)read_uint(&items);
        items.bad |= standing.terms.attendant.shift && !standing.terms.attendant.client;
    } else if (state == ENTRY_DELAYED) {
        standing.ready_ms = read_moment(&items);
    } else if (state == ENTRY_DEAD) {
        standing.reason = read_str(&items);
    }
    effect->bad |= items.bad || state >= ENTRY_STATES || standing_is_tied(&standing);
    return standing;
}

/* Reads which entry an effect is about. On success the caller releases the space. */
static int read_identity(struct node *node, struct reader *effect, struct space **space,
                         uint64_t *id, struct error *error)
{
    struct slice name = read_str(effect);

    *id = read_uint(effect);
    if (effect->bad || *id == 0 || *id > RANK_ID_MASK)
        return malformed(error);
    int status = space_open(&node->spaces, name, space, error);
    return status == MUSTER_EINVAL ? malformed(error) : status;
}

/* A repeated parcel has nil for its bytes: an earlier effect has brought them. */
static int open_parcel(struct spaces *all, uint64_t id, bool repeated, struct draft *draft,
                       struct error *error)
{
    if ((draft->parcel = parcel_open(all, id, repeated ? slice_of("") : draft->tuple)))
        return MUSTER_OK;
    return repeated ? malformed(error) : error_no_memory(error);
}

/* The caller releases the draft's parcel. */
static int read_content(struct spaces *all, struct reader *effect, struct draft *draft,
                        struct error *error)
{
    draft->tuple = read_raw(effect);
    uint64_t priority = read_uint(effect);
    draft->priority = (int)priority;
    if (effect->left > 0) { /* most have nothing more */
        draft->expires_ms = read_moment(effect);
        draft->key = read_str(effect);
        draft->standing = read_standing(effect);
        draft->note = read_str(effect);
    }
    uint64_t parcel = read_uint(effect);
    if (effect->bad || priority > MUSTER_MAX_PRIORITY)
        return malformed(error);

    bool repeated = parcel && slice_equal(draft->tuple, slice_of("\xc0"));
    int status = repeated ? MUSTER_OK : tuple_check(draft->tuple, error);
    if (status)
        return status == MUSTER_EINVAL ? malformed(error) : status;
    return parcel ? open_parcel(all, parcel, repeated, draft, error) : MUSTER_OK;
}

static int replay_added(struct node *node, struct reader *effect, struct error *error)
{
    struct space *space;
    struct draft draft = {0};
    int status = read_identity(node, effect, &space, &draft.id, error);

    if (status)
        return status;
    if (!(status = read_content(space->all, effect, &draft, error)) && !space_add(space, &draft))
        status = error_no_memory(error);
    parcel_release(space->all, draft.parcel);
    space_release(space);
    return status;
}

/* `*entry` is NULL if it is gone. */
static int find_entry(struct node *node, struct reader *effect, struct entry **entry,
                      struct error *error)
{
    struct space *space;
    uint64_t id;
    int status = read_identity(node, effect, &space, &id, error);

    if (status)
        return status;
    *entry = sorted_get(&space->entries, id);
    space_release(space);
    return MUSTER_OK;
}

static int replay_changed(struct node *node, struct reader *effect, struct error *error)
{
    struct entry *entry;
    int status = find_entry(node, effect, &entry, error);
    struct standing standing = read_standing(effect);

    if (status || effect->bad || !entry)
        return status;
    return space_change(entry, &standing) ? MUSTER_OK : error_no_memory(error);
}

static int replay_removed(struct node *node, struct reader *effect, struct error *error)
{
    struct entry *entry;
    int status = find_entry(node, effect, &entry, error);

    if (!status && entry)
        space_remove(entry, MUSTER_EVENT_TAKE);
    return status;
}

/* NULL if memory ran out. */
static struct session *need_session(struct node *node, uint64_t id)
{
    struct session *session = sorted_get(&node->sessions.by_id, id);

    if (!session && (session = session_new(&node->sessions, id)))
        session->logged = true;
    return session;
}

static int replay_opened(struct node *node, struct reader *effect, struct error *error)
{
    return need_session(node, read_serial(effect)) ? MUSTER_OK : error_no_memory(error);
}

static int replay_closed(struct node *node, struct reader *effect, struct error *error)
{
    struct session *session = sorted_get(&node->sessions.by_id, read_uint(effect));

    (void)error;
    if (session)
        session_free(&node->sessions, session);
    return MUSTER_OK;
}

static int replay_confirmed(struct node *node, struct reader *effect, struct error *error)
{
    struct session *session = sorted_get(&node->sessions.by_id, read_uint(effect));
    uint64_t first = read_uint(effect), last = read_uint(effect);

    (void)error;
    if (session)
        session_forget(&node->sessions, session, first, last);
    return MUSTER_OK;
}

/* A reference to an answer's tuple: its own copy if the item is whole, or NULL if it is gone. */
static int read_item_entry(struct node *node, struct reader *item, struct entry **entry,
                           struct error *error)
{
    struct space *space;
    struct draft draft = {0};
    int status = read_identity(node, item, &space, &draft.id, error);

    if (status)
        return status;
    if (item->left == 0) {
        if ((*entry = sorted_get(&space->entries, draft.id)))
            entry_retain(*entry);
    } else if (!(status = read_content(space->all, item, &draft, error))) {
        if ((*entry = entry_new(space, &draft)))
            entry_set_standing(*entry, &draft.standing);
        else
            status = error_no_memory(error);
    }
    parcel_release(space->all, draft.parcel);
    space_release(space);
    return status;
}

static int read_items(struct node *node, struct reader *items, struct answer *answer,
                      struct error *error)
{
    while (items->left > 0) {
        struct reader fields = read_array(items);
        struct answer_item item = {.attempts = (uint32_t)read_uint(&fields)};
        item.token = read_uint(&fields);
        int status = read_item_entry(node, &fields, &item.entry, error);
        if (status)
            return status;
        if (item.entry) {
            answer_add(answer, item);
            entry_release(item.entry);
        }
    }
    return MUSTER_OK;
}

/*
 * A snapshot lists answers after tuples. So if a tuple was gone before the snapshot reached it, the
 * answer that took it is either in the snapshot, whole, or confirmed further on in the log.
 */
static int replay_answered(struct node *node, struct reader *effect, struct error *error)
{
    struct session *session = need_session(node, read_serial(effect));
    uint64_t number = read_serial(effect), value = read_uint(effect);
    bool removed = read_bool(effect);
    struct reader items = read_array(effect);

    if (session && sorted_get(&session->answers, number))
        return MUSTER_OK;
    struct answer *answer =
        session ? answer_new(&node->sessions, session, number, items.left, false) : NULL;
    if (!answer)
        return error_no_memory(error);
    answer->value = value;
    answer->removed = removed;
    return read_items(node, &items, answer, error);
}

static int replay_next_id(struct node *node, struct reader *effect, struct error *error)
{
    uint64_t id = read_uint(effect);

    if (id > RANK_ID_MASK + 1)
        return malformed(error);
    node->spaces.next_id = MAX(node->spaces.next_id, id);
    return MUSTER_OK;
}

static int (*const replayers[RECORD_EFFECTS])(struct node *, struct reader *, struct error *) = {
    [RECORD_ADDED] = replay_added,         [RECORD_CHANGED] = replay_changed,
    [RECORD_REMOVED] = replay_removed,     [RECORD_OPENED] = replay_opened,
    [RECORD_CLOSED] = replay_closed,       [RECORD_ANSWERED] = replay_answered,
    [RECORD_CONFIRMED] = replay_confirmed, [RECORD_NEXT_ID] = replay_next_id,
};

int record_replay(void *node, struct slice record, struct error *error)
{
    if (!value_scan(record))
        return malformed(error);
    struct reader effects = reader_open(record.data);

    while (effects.left > 0) {
        struct reader effect = read_array(&effects);
        uint64_t kind = read_uint(&effect);
        if (effect.bad || kind >= RECORD_EFFECTS)
            return malformed(error);
        int status = replayers[kind](node, &effect, error);
        if (status || effect.bad)
            return status ? status : malformed(error);
    }
    return effects.bad ? malformed(error) : MUSTER_OK;
}
