#include "pubsub/send.h"

#include "base/pack.h"
#include "space/alarm.h"

enum {
    /* How far behind a subscription that is not durable may fall, and at most what share of the
     * node's free memory that may take. So however many are slow, they leave room for writes. */
    BACKLOG_BYTES = 32 << 20,
    BACKLOG_SHARE = 16,
    BACKLOG_BYTES_PER_ENTRY = 64,
};

static bool is_far_behind(const struct space *space)
{
    const struct spaces *all = space->all;
    size_t used = all->memory->used + spaces_population(all) * SPACE_RESERVE_BYTES;
    size_t room = all->roomy_memory - MIN(used, all->roomy_memory);
    size_t bytes = space->bytes + space->entries.count * BACKLOG_BYTES_PER_ENTRY;

    return bytes > MIN(BACKLOG_BYTES, room / BACKLOG_SHARE);
}

int send_to_queue(struct destination *destination, struct draft draft, struct error *error)
{
    const struct path *path = &destination->path;
    struct space *queue = destination->space;
    uint64_t max_size = destination->policy.max_size;

    if (space_is_overdue(queue))
        return MUSTER_EPENDING;
    if (max_size && queue->entries.count - queue->finishing >= max_size)
        return error_set(error, MUSTER_ELIMIT, "the %s \"%.*s\" is full: its limit is %llu",
                         path->kind == PATH_QUEUE ? "queue" : "subscription", (int)path->name.size,
                         path->name.data, (unsigned long long)max_size);
    draft.transient |= !destination->definition && !destination->next_definition;
    if (path_is_dead_letters(path))
        draft.expires_ms = 0;
    return transaction_add(destination->all->step, queue, draft, error);
}

static int send_to(struct pubsub *all, const struct path *path, const struct draft *draft,
                   struct error *error)
{
    struct destination *destination;

    if (tuple_open(draft->tuple.data).arity != 1)
        return error_set(error, MUSTER_EINVAL, "a message to a queue has one field, its body");
    int status = destination_need_queue(all, path, &destination, error);
    /* A reply whose asker has left must not undo the work on the request. Had the asker left a
     * moment later, it would have been lost all the same. */
    if (status == MUSTER_ENOTFOUND && all->step->finished > 0)
        return MUSTER_OK;
    return status ? status : send_to_queue(destination, *draft, error);
}

static bool is_part(const muster_value *part)
{
    if (part->type != MUSTER_STR || part->size == 0 || memchr(part->data, '.', part->size))
        return false;
    return part->size > 1 || (part->data[0] != '*' && part->data[0] != '>' && part->data[0] != '#');
}

static int check_published(const struct draft *draft, struct error *error)
{
    struct tuple tuple = tuple_open(draft->tuple.data);
    bool fits = tuple.arity >= 2 && tuple.arity <= 1 + TOPIC_MAX_PARTS;
    const char *at = value_skip(tuple.fields, 1);
    muster_value part;

    for (size_t i = 1; fits && i < tuple.arity; i++) {
        at = value_enter(at, &part);
        fits = is_part(&part);
    }
    if (!fits)
        return error_set(error, MUSTER_EINVAL,
                         "a published tuple is a body and then 1 to %d parts of a topic",
                         TOPIC_MAX_PARTS);
    if (draft->key.size)
        return error_set(error, MUSTER_EINVAL, "a published message cannot have a unique key");
    return MUSTER_OK;
}

static void gather(struct waiter *route, void *keepers)
{
    struct destination *destination = CONTAINER_OF(route, struct subscription, keeper)->destination;

    if (!destination->definition && !space_is_overdue(destination->space) &&
        is_far_behind(destination->space))
        destination_miss(destination);
    else
        buffer_append(keepers, &destination, sizeof destination);
}

static int give_copies(struct pubsub *all, struct destination *const *keepers, size_t count,
                       struct draft draft, struct error *error)
{
    int status = MUSTER_OK;

    if (count > 1 && !(draft.parcel = parcel_open(all->spaces, all->spaces->next_id, draft.tuple)))
        return error_no_memory(error);
    for (size_t i = 0; !status && i < count; i++)
        status = send_to_queue(keepers[i], draft, error);
    parcel_release(all->spaces, draft.parcel);
    return status;
}

/* Gives the message to the subscriptions that have queues. */
static int keep(struct pubsub *all, struct slice scope, const struct draft *draft,
                struct error *error)
{
    char name[PATH_MAX_BYTES];
    struct space *hub =
        spaces_find(all->spaces, path_format(name, &(struct path){PATH_KEPT, .scope = scope}));

    if (!hub)
        return MUSTER_OK;
    struct buffer keepers = {0};
    queries_route(hub, tuple_open(draft->tuple.data), gather, &keepers);
    int status = keepers.failed ? error_no_memory(error)
                                : give_copies(all, (struct destination **)keepers.data,
                                              keepers.size / sizeof(void *), *draft, error);
    buffer_free(&keepers);
    return status;
}

static int publish(struct pubsub *all, const struct path *path, struct draft draft,
                   struct error *error)
{
    struct space *hub;
    int status = check_published(&draft, error);

    if (status || (status = keep(all, path->scope, &draft, error)) ||
        (status = pubsub_space(all, path, &hub, error)))
        return status;
    draft.fleeting = true;
    if (space_is_overdue(hub))
        status = MUSTER_EPENDING;
    else if (hub->queries.count > 0)
        status = transaction_add(all->step, hub, draft, error);
    space_release(hub);
    return status;
}

int send_write(struct pubsub *all, const struct write *write, struct error *error)
{
    struct draft draft;
    struct path path;
    int status = path_parse(&path, write->space, error);

    if (status || (status = transaction_draft(all->step, write, &draft, error)))
        return status;
    if (path.kind == PATH_QUEUE)
        return send_to(all, &path, &draft, error);
    if (path.kind == PATH_PUBLISHED)
        return publish(all, &path, draft, error);
    return error_set(error, MUSTER_EINVAL, "messages are sent to a queue, or published to a topic");
}

static void count_audience(struct waiter *route, void *count)
{
    const struct destination *destination =
        CONTAINER_OF(route, struct subscription, audience)->destination;

    *(uint64_t *)count += destination->space ? 1 : destination->attached;
}

int send_audience(struct pubsub *all, struct slice scope, struct slice topic, uint64_t *count,
                  struct error *error)
{
    struct path path = {PATH_AUDIENCE, .scope = scope};
    struct buffer tuple = {0};
    struct topic parsed;
    struct space *hub;
    int status = path_check(&path, error);

    if (status || (status = topic_parse(&parsed, topic, false, error)) ||
        (status = pubsub_space(all, &path, &hub, error)))
        return status;
    pack_array(&tuple, parsed.count + 2);
    pack_nil(&tuple);
    for (size_t i = 0; i < parsed.count; i++)
        pack_str(&tuple, parsed.parts[i]);
    pack_map(&tuple, 0);

    *count = 0;
    if (tuple.failed)
        status = error_no_memory(error);
    else
        queries_route(hub, tuple_open(tuple.data), count_audience, count);
    buffer_free(&tuple);
    space_release(hub);
    return status;
}
