#include "pubsub/destination.h"

#include <assert.h>

#include "base/equal.h"
#include "pubsub/attachment.h"
#include "pubsub/definition.h"
#include "space/chores.h"

static const struct policy usual = {MUSTER_DEFAULT_TRIES, MUSTER_DEFAULT_BACKOFF_MS, 0};
static const struct path defined = {.kind = PATH_DEFINED};

void pubsub_init(struct pubsub *all, struct transaction *step,
                 void (*on_missed)(struct attachment *attachment, uint64_t count))
{
    struct memory *memory = step->all->memory;

    *all = (struct pubsub){step->all, step, on_missed, .by_path.memory = memory,
                           .by_serial.memory = memory};
    list_init(&all->touched);
}

int pubsub_space(struct pubsub *all, const struct path *path, struct space **space,
                 struct error *error)
{
    char text[PATH_MAX_BYTES];
    return space_open(all->spaces, path_format(text, path), space, error);
}

size_t pubsub_count_definitions(const struct pubsub *all)
{
    char text[PATH_MAX_BYTES];
    const struct space *space = spaces_find(all->spaces, path_format(text, &defined));

    return space ? space->entries.count : 0;
}

struct policy pubsub_policy(const struct space *space)
{
    const struct destination *destination = space->owner;
    return destination ? destination->policy : usual;
}

/* Any number of advertisements may share a path. */
static uint64_t identity_hash(const struct pubsub *all, enum path_kind kind, struct slice text,
                              const struct filter *filter)
{
    uint64_t hash = hash_bytes(text, all->spaces->seed);
    return kind == PATH_ADVERT ? hash_bytes(filter->about, hash_bytes(filter->type, hash)) : hash;
}

struct destination *destination_find(const struct pubsub *all, const struct path *path,
                                     const struct filter *filter)
{
    char bytes[PATH_MAX_BYTES];
    struct slice text = path_format(bytes, path);
    struct probe probe;
    struct destination *found =
        table_first(&all->by_path, identity_hash(all, path->kind, text, filter), &probe);

    for (; found; found = table_next(&probe))
        if (slice_equal(found->text, text) &&
            (path->kind != PATH_ADVERT || filter_equal(&found->subscription->filter, filter)))
            break;
    return found;
}

int destination_require(const struct pubsub *all, const struct path *path,
                        struct destination **destination, struct error *error)
{
    if (!path_has_queue(path))
        return error_set(error, MUSTER_EINVAL, "only a queue or a subscription holds messages");
    if ((*destination = destination_find(all, path, NULL)))
        return MUSTER_OK;
    return error_set(error, MUSTER_ENOTFOUND, "there is no %s \"%.*s\"%s",
                     path->kind == PATH_QUEUE ? "queue" : "subscription", (int)path->name.size,
                     path->name.data,
                     path_is_temporary(path) ? ": its maker has deleted it, or is gone" : "");
}

static void touch(struct destination *destination)
{
    if (list_empty(&destination->touched))
        list_append(&destination->all->touched, &destination->touched);
}

void destination_miss(struct destination *destination)
{
    destination->missed++;
    touch(destination);
}

static void subscribe(struct destination *destination, struct subscription *subscription)
{
    subscription_free(destination->subscription);
    if ((destination->subscription = subscription))
        subscription->destination = destination;
}

/* Leaves the tuples as they are. */
static void forget(struct destination *destination)
{
    struct pubsub *all = destination->all;

    assert(destination->attached == 0);
    subscribe(destination, NULL);
    list_remove(&destination->touched);
    if (destination->space) {
        destination->space->owner = NULL;
        space_release(destination->space);
    }
    if (sorted_remove(&all->by_serial, destination->serial))
        table_remove(&all->by_path, destination->hash, destination);
    memory_free(all->spaces->memory, destination);
}

void destination_free(struct destination *destination)
{
    if (destination->space)
        space_empty(destination->space);
    forget(destination);
}

static int enlist(struct destination *destination, struct error *error)
{
    struct pubsub *all = destination->all;
    const struct subscription *subscription = destination->subscription;
    uint64_t hash = identity_hash(all, destination->path.kind, destination->text,
                                  subscription ? &subscription->filter : &(struct filter){0});

    destination->hash = hash;
    if (!table_add(&all->by_path, hash, destination))
        return error_no_memory(error);
    if (!sorted_add(&all->by_serial, destination->serial, destination)) {
        table_remove(&all->by_path, hash, destination);
        return error_no_memory(error);
    }
    if (!path_has_queue(&destination->path))
        return MUSTER_OK;
    int status = space_open(all->spaces, destination->text, &destination->space, error);
    if (!status) {
        destination->space->owner = destination;
        destination->space->parks_expired = true;
    }
    return status;
}

int destination_new(struct pubsub *all, const struct path *path, struct subscription *subscription,
                    struct destination **destination, struct error *error)
{
    char bytes[PATH_MAX_BYTES];
    struct slice text = path_format(bytes, path);
    struct destination *made = memory_alloc(all->spaces->memory, sizeof *made + text.size);

    if (!made) {
        subscription_free(subscription);
        return error_no_memory(error);
    }
    *made = (struct destination){all, ++all->next_serial, slice_copy((char *)(made + 1), text),
                                 .policy = usual};
    list_init(&made->attachments);
    list_init(&made->touched);
    subscribe(made, subscription);
    int status = path_parse(&made->path, made->text, error);
    if (status || (status = enlist(made, error))) {
        forget(made);
        return status;
    }
    touch(made);
    *destination = made;
    return MUSTER_OK;
}

int destination_undefine(struct destination *destination, struct error *error)
{
    touch(destination);
    return transaction_remove(destination->all->step, destination->definition, error);
}

static int write_definition(struct destination *destination, struct slice tuple,
                            struct error *error)
{
    struct pubsub *all = destination->all;
    struct draft draft = {.tuple = tuple, .priority = MUSTER_DEFAULT_PRIORITY};
    struct space *space;
    int status = pubsub_space(all, &defined, &space, error);

    if (status)
        return status;
    if (!(status = transaction_add(all->step, space, draft, error)))
        destination->next_definition = transaction_latest(all->step);
    space_release(space);
    return status;
}

int destination_define(struct destination *destination, const struct policy *policy,
                       struct subscription *subscription, struct error *error)
{
    struct buffer tuple = {0};
    int status = destination->definition ? destination_undefine(destination, error) : MUSTER_OK;

    touch(destination);
    destination->next_subscription = subscription;
    definition_pack(&tuple, destination->text, policy,
                    subscription ? subscription : destination->subscription);
    if (!status)
        status = tuple.failed ? error_no_memory(error)
                              : write_definition(destination, buffer_slice(&tuple), error);
    buffer_free(&tuple);
    return status;
}

int destination_need_queue(struct pubsub *all, const struct path *path,
                           struct destination **destination, struct error *error)
{
    if (path->kind != PATH_QUEUE || path_is_temporary(path))
        return destination_require(all, path, destination, error);
    if ((*destination = destination_find(all, path, NULL)))
        return MUSTER_OK;
    int status = destination_new(all, path, NULL, destination, error);
    return status ? status : destination_define(*destination, &usual, NULL, error);
}

static void apply(struct destination *destination)
{
    if (destination->definition && destination->definition->finishing)
        destination->definition = NULL;
    if (destination->next_definition) {
        destination->definition = destination->next_definition;
        destination->policy = definition_read(entry_tuple(destination->definition)).policy;
    }
    if (destination->next_subscription)
        subscribe(destination, destination->next_subscription);
    destination->next_subscription = NULL;
    if (destination->missed && destination->attached)
        destination->all->on_missed(
            CONTAINER_OF(destination->attachments.next, struct attachment, link),
            destination->missed);
}

static void end_step(struct pubsub *all)
{
    for (struct list *link; (link = list_shift(&all->touched));) {
        struct destination *destination = CONTAINER_OF(link, struct destination, touched);

        subscription_free(destination->next_subscription);
        destination->next_subscription = NULL;
        destination->next_definition = NULL;
        destination->missed = 0;
        if (!destination->definition && !destination->attached)
            destination_free(destination);
    }
}

void pubsub_commit(struct pubsub *all)
{
    LIST_EACH (link, &all->touched)
        apply(CONTAINER_OF(link, struct destination, touched));
    transaction_commit(all->step);
    end_step(all);
}

void pubsub_abort(struct pubsub *all)
{
    transaction_abort(all->step);
    end_step(all);
}

/* A destination points to its definition, so that has no lifetime, delay or lease. */
static bool is_sound(const struct pubsub *all, const struct entry *entry, const struct path *path)
{
    return (path->kind == PATH_QUEUE || path->kind == PATH_DURABLE) && !entry->detail &&
           !destination_find(all, path, NULL);
}

static int load(struct pubsub *all, struct entry *entry, struct error *error)
{
    struct definition definition = definition_read(entry_tuple(entry));
    struct subscription *subscription = NULL;
    struct destination *destination;
    struct path path;
    int status = path_parse(&path, definition.path, error);

    if (status || !is_sound(all, entry, &path))
        return error_set(error, MUSTER_EDAMAGED,
                         "the store defines a destination that this version of Muster cannot read");
    if (path.kind == PATH_DURABLE)
        status = subscription_new(&subscription, all->spaces, &path, &definition.filter,
                                  definition.shared, error);
    if (status || (status = destination_new(all, &path, subscription, &destination, error)))
        return status;
    destination->definition = entry;
    destination->policy = definition.policy;
    list_remove(&destination->touched);
    return MUSTER_OK;
}

int pubsub_load(struct pubsub *all, struct error *error)
{
    struct space *space;
    int status = pubsub_space(all, &defined, &space, error);

    if (status)
        return status;
    struct entry *entry = sorted_seek(&space->entries, 0);
    for (; entry && !status; entry = sorted_seek(&space->entries, entry->id + 1))
        status = load(all, entry, error);
    space_release(space);
    return status;
}

void pubsub_free(struct pubsub *all)
{
    for (struct destination *destination; (destination = sorted_seek(&all->by_serial, 0));)
        forget(destination);
    table_clear(&all->by_path, NULL, NULL);
}
