#include "pubsub/dead_letter.h"

#include "pubsub/send.h"
#include "space/alarm.h"

bool dead_letter_queue(const struct space *space)
{
    const struct destination *destination = space->owner;
    return destination && path_is_dead_letters(&destination->path);
}

struct entry *dead_letter_next(struct pubsub *all)
{
    struct list *parked = &all->spaces->parked;

    for (; !list_empty(parked); list_shift(parked)) {
        struct entry *entry = CONTAINER_OF(parked->next, struct detail, tie)->entry;
        if (entry->space->owner)
            return entry;
    }
    return NULL;
}

/* The message as a newcomer, with no past and no lifetime. */
static struct draft afresh(const struct entry *entry)
{
    return (struct draft){
        .tuple = entry_bytes(entry),
        .priority = entry->priority,
        .parcel = entry_parcel(entry),
        .transient = entry->transient,
    };
}

int dead_letter_bury(struct entry *entry, struct error *error)
{
    struct destination *origin = entry->space->owner, *grave;
    struct pubsub *all = origin->all;
    char name[PATH_MAX_BYTES] = DEAD_LETTER_PREFIX;
    size_t size = strlen(name);
    int status = transaction_remove(all->step, entry, error);

    if (status)
        return status;
    if (path_is_temporary(&origin->path)) { /* nobody would ever look for it */
        destination_miss(origin);
        return MUSTER_OK;
    }
    size += slice_copy(name + size, origin->path.name).size;
    struct path path = {PATH_QUEUE, {name, size}, origin->path.scope};
    if ((status = destination_need_queue(all, &path, &grave, error)))
        return status;
    struct draft draft = afresh(entry);
    draft.note = entry->detail->standing.reason;
    return transaction_add(all->step, grave->space, draft, error); /* however full it is */
}

/* Of the queue whose dead letters go to `grave`. Those of subscriptions by its name do too. */
static struct path origin_path(const struct path *grave)
{
    size_t skipped = strlen(DEAD_LETTER_PREFIX);
    struct slice name = {grave->name.data + skipped, grave->name.size - skipped};

    return (struct path){PATH_QUEUE, name, grave->scope};
}

bool dead_letters_are_due(const struct pubsub *all, const struct path *grave, int64_t wall_ms)
{
    for (struct path path = origin_path(grave); path_has_queue(&path); path.kind++) {
        const struct destination *origin = destination_find(all, &path, NULL);
        if (origin && space_was_overdue(origin->space, wall_ms))
            return true;
    }
    return false;
}

/* A queue and a subscription may have one name, but only a published message has a topic. */
static int find_origin(const struct entry *entry, struct destination **origin, struct error *error)
{
    const struct destination *grave = entry->space->owner;
    struct path path = origin_path(&grave->path);

    if (entry_tuple(entry).arity > 1) {
        path.kind = PATH_DURABLE;
        if (!destination_find(grave->all, &path, NULL))
            path.kind = PATH_SHARED;
    }
    int status = path_check(&path, error);
    return status ? status : destination_need_queue(grave->all, &path, origin, error);
}

int dead_letter_send_back(struct entry *entry, struct error *error)
{
    struct destination *grave = entry->space->owner, *origin;
    int status = transaction_remove(grave->all->step, entry, error);

    if (status || (status = find_origin(entry, &origin, error)))
        return status;
    return send_to_queue(origin, afresh(entry), error);
}
