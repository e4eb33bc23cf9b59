#include "pubsub/definition.h"

#include "base/pack.h"

static void add_text(struct pairs *names, const char *key, struct slice text)
{
    if (text.size)
        pack_str(pairs_key(names, key), text);
}

static void add_policy(struct pairs *names, const struct policy *policy)
{
    pack_uint(pairs_key(names, "tries"), policy->tries);
    pack_int(pairs_key(names, "backoff_ms"), policy->backoff_ms);
    if (policy->max_size)
        pack_uint(pairs_key(names, "max_size"), policy->max_size);
    else
        pack_nil(pairs_key(names, "max_size"));
}

static void add_subscription(struct pairs *names, const struct subscription *subscription)
{
    add_text(names, "topic", subscription->filter.topic);
    add_text(names, "selector", subscription->filter.selector);
    add_text(names, "type", subscription->filter.type);
    add_text(names, "origin", subscription->filter.origin);
    pack_bool(pairs_key(names, "shared"), subscription->shared);
}

void definition_pack(struct buffer *out, struct slice path, const struct policy *policy,
                     const struct subscription *subscription)
{
    pack_array(out, 2);
    pack_str(out, path);
    struct pairs names = pairs_begin(out);
    add_policy(&names, policy);
    if (subscription)
        add_subscription(&names, subscription);
    pairs_end(&names);
}

static muster_value get(struct tuple tuple, const char *key, muster_type type)
{
    muster_value value = tuple_get(tuple, (struct field){.name = slice_of(key)});
    return value.type == type ? value : (muster_value){0};
}

static struct slice get_text(struct tuple tuple, const char *key)
{
    muster_value value = get(tuple, key, MUSTER_STR);
    return value.data ? value_bytes(&value) : slice_of("");
}

struct definition definition_read(struct tuple tuple)
{
    muster_value path = tuple_get(tuple, (struct field){.position = 1});
    int64_t backoff_ms = get(tuple, "backoff_ms", MUSTER_INT).integer;

    return (struct definition){
        .path = path.type == MUSTER_STR ? value_bytes(&path) : slice_of(""),
        .policy.tries = (uint32_t)get(tuple, "tries", MUSTER_INT).integer,
        .policy.backoff_ms = MIN(MAX(backoff_ms, 0), MUSTER_MAX_DURATION_MS),
        .policy.max_size = get(tuple, "max_size", MUSTER_INT).uinteger,
        .filter.topic = get_text(tuple, "topic"),
        .filter.selector = get_text(tuple, "selector"),
        .filter.type = get_text(tuple, "type"),
        .filter.origin = get_text(tuple, "origin"),
        .shared = get(tuple, "shared", MUSTER_BOOL).boolean,
    };
}

static void add_queue(struct pairs *names, const struct destination *destination)
{
    const size_t *counts = destination->space->counts;

    pack_uint(pairs_key(names, "ready"), counts[ENTRY_READY]);
    pack_uint(pairs_key(names, "held"), counts[ENTRY_HELD]);
    /* The dead are on their way to a dead-letter queue, for which there is no room yet. */
    pack_uint(pairs_key(names, "delayed"), counts[ENTRY_DELAYED] + counts[ENTRY_DEAD]);
    pack_bool(pairs_key(names, "durable"), destination->definition != NULL);
    add_policy(names, &destination->policy);
    if (destination->subscription)
        add_subscription(names, destination->subscription);
}

void definition_describe(struct buffer *out, const struct destination *destination)
{
    static const char *const kinds[PATH_KINDS] = {
        [PATH_QUEUE] = "queue", [PATH_DURABLE] = "subscription", [PATH_SHARED] = "subscription",
        [PATH_TOPIC] = "topic", [PATH_ADVERT] = "advertisement",
    };
    const struct path *path = &destination->path;
    bool maker_attached = path->kind == PATH_QUEUE && path_is_temporary(path);

    pack_array(out, 1);
    struct pairs names = pairs_begin(out);
    add_text(&names, "kind", slice_of(kinds[path->kind]));
    add_text(&names, "name", path->name);
    pack_uint(pairs_key(&names, path->kind == PATH_ADVERT ? "publishers" : "consumers"),
              destination->attached - maker_attached);
    if (destination->space)
        add_queue(&names, destination);
    if (path->kind == PATH_ADVERT) {
        add_text(&names, "type", destination->subscription->filter.type);
        add_text(&names, "about", destination->subscription->filter.about);
    }
    add_text(&names, "space", path->scope);
    pairs_end(&names);
}
