#include "runtime/program/forward/topic_store.h"

#include <inttypes.h>
#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

static uint64_t hash(struct slice text, uint64_t seed)
{
    return XXH64(text.data, text.size, seed);
}

static bool is_local(const char *address)
{
    static const char *const prefixes[] = {"unix:", "tcp://localhost:", "tcp://127.",
                                           "tcp://[::1]"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(address, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* A local address means another node on each machine. The order of addresses means nothing. */
void topic_store_choose_name(struct topic_store *store, const char *url, const char *space)
{
    char host[UV_MAXHOSTNAMESIZE] = "";
    uint64_t sum = 0;

    uv_os_gethostname(host, &(size_t){sizeof host});
    for (const char *at = url; *at; at += strspn(at, ",")) {
        struct slice address = {at, strcspn(at, ",")};
        sum += hash(address, is_local(at) ? hash(slice_of(host), 0) : 0);
        at += address.size;
    }
    snprintf(store->name, sizeof store->name, "forward-%016" PRIx64,
             hash(slice_of(store->topic), hash(slice_of(space), sum)));
}

static bool has_text(muster_value value, const char *text)
{
    struct slice own = {value.data, value.type == MUSTER_STR ? value.size : 0};
    return slice_equal(own, slice_of(text));
}

/* What the source's listing says of a subscription. */
struct listed {
    bool exists, same_selector;
    int64_t backlog;
    char selector[200];
};

static void read_listed(struct listed *listed, const muster_tuple *line, const char *where)
{
    muster_value selector = muster_tuple_named(line, "selector");

    listed->exists = true;
    listed->same_selector = has_text(selector, where);
    listed->backlog = muster_tuple_named(line, "ready").integer +
                      muster_tuple_named(line, "held").integer +
                      muster_tuple_named(line, "delayed").integer;
    if (selector.type == MUSTER_STR)
        snprintf(listed->selector, sizeof listed->selector, "%.*s", (int)selector.size,
                 selector.data);
}

static int look_at(const struct topic_store *store, const char *name, struct listed *listed)
{
    muster_tuple *line = NULL;
    int status = MUSTER_OK;

    *listed = (struct listed){0};
    while (!status && !listed->exists) {
        muster_future *page = NULL;
        status = muster_destinations_async(store->source->space, line, &page);
        status = session_await_match(store->session, status, &page);
        for (size_t i = 0; !status && i < muster_future_size(page); i++) {
            muster_tuple_free(line);
            if (!(line = muster_future_claim(page, i)))
                status = session_check(store->session, MUSTER_ENOMEM);
            else if (has_text(muster_tuple_named(line, "name"), name) &&
                     has_text(muster_tuple_named(line, "kind"), "subscription"))
                read_listed(listed, line, store->where);
        }
        muster_future_free(page);
    }
    muster_tuple_free(line);
    return status == MUSTER_ETIMEOUT ? MUSTER_OK : status;
}

static int refuse_selector(const struct topic_store *store, const struct listed *listed)
{
    problem_format(&store->session->cause,
                   "%" PRId64 " message%s stored for this target under --where \"%s\"; forward "
                   "with that until none is left, or drop them with `muster unsubscribe %s`",
                   listed->backlog, listed->backlog == 1 ? " is" : "s are", listed->selector,
                   store->name);
    return MUSTER_EBUSY;
}

/* It is shared, so that a second relay can stand by. */
int topic_store_open(struct topic_store *store)
{
    muster_consumer_options options = {store->where, .name = store->name, true, true};
    struct listed listed;
    int status = look_at(store, store->name, &listed);
    bool replaces = listed.exists && !listed.same_selector;

    if (status)
        return status;
    if (replaces && listed.backlog > 0)
        return refuse_selector(store, &listed);
    status = site_attach(store->session, muster_topic(store->topic), options, &store->consumer);
    store->is_storing |= !status;
    store->is_new |= !status && !listed.exists;
    if (!status && replaces)
        session_note(store->session,
                     "the selector has changed; what the old one stored in the last moment is in "
                     "the queue DLQ.%s",
                     store->name);
    return status;
}

void topic_store_close(struct topic_store *store)
{
    muster_consumer_close(store->consumer);
    store->consumer = NULL;
}

int topic_store_discard(struct topic_store *store)
{
    muster_future *future;

    topic_store_close(store);
    int status =
        muster_delete_async(store->source->space, muster_subscription(store->name), &future);
    status = session_complete(store->session, status, &future);
    store->is_storing &= status != MUSTER_OK;
    return status;
}

static int record_binding(const struct topic_store *store, const struct site *target)
{
    char key[sizeof "store " + sizeof store->name + sizeof target->id];
    muster_tuple *record = muster_tuplef("store %s %s %s %s", store->source->id, store->topic,
                                         store->name, target->id);
    muster_future *future;

    snprintf(key, sizeof key, "store %s %s", store->name, target->id);
    return session_complete(store->session, site_record_async(store->source, record, key, &future),
                            &future);
}

/* Leaves in `older` the latest other subscription that has served the target, or "". */
static int find_older(const struct topic_store *store, const struct site *target, char *older,
                      bool *has_served)
{
    muster_template *pattern =
        muster_templatef("store %s %s :str :str", store->source->id, store->topic);
    muster_future *future = NULL;
    int status = site_look_up(store->source, store->session, pattern, &future);

    for (size_t i = 0; !status && i < muster_future_size(future); i++) {
        muster_tuple *record = muster_future_claim(future, i);
        const char *name = record ? muster_tuple_str(record, 4) : NULL;
        if (!name)
            status = session_check(store->session, MUSTER_ENOMEM);
        else if (strcmp(name, store->name) == 0)
            *has_served = true;
        else if (has_text(muster_tuple_field(record, 5), target->id))
            snprintf(older, sizeof store->name, "%s", name);
        else if (strcmp(name, older) == 0) /* its address leads to another site now */
            older[0] = '\0';
        muster_tuple_free(record);
    }
    muster_future_free(future);
    return status == MUSTER_ETIMEOUT ? MUSTER_OK : status;
}

/* The older one has all that ours has, unless it has delivered it. */
static int adopt(struct topic_store *store, const char *older)
{
    int status = topic_store_discard(store);

    /* Another relay that was started like this one does the same, and the last one deletes it. */
    if (status && status != MUSTER_EBUSY && status != MUSTER_ENOTFOUND)
        return status;
    session_note(store->session, "this target has the subscription %s already, so that replaces %s",
                 older, store->name);
    snprintf(store->name, sizeof store->name, "%s", older);
    store->is_new = false;
    return topic_store_open(store);
}

int topic_store_bind(struct topic_store *store, const struct site *target)
{
    char older[sizeof store->name] = "";
    struct listed listed = {0};
    bool has_served = false;
    int status = find_older(store, target, older, &has_served);

    if (status || (older[0] && (status = look_at(store, older, &listed))))
        return status;
    if (listed.exists && listed.same_selector && !has_served)
        return adopt(store, older);
    if (listed.exists)
        session_note(store->session,
                     "the subscription %s also stores this topic for this target, and has %" PRId64
                     " message%s that this relay will not forward",
                     older, listed.backlog, plural((uint64_t)listed.backlog));
    return record_binding(store, target);
}
