#include "runtime/program/forward/store.h"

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
void store_choose_name(struct store *store, const char *url, const char *space)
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
struct standing {
    bool exists, same_selector;
    int64_t backlog;
    char selector[200];
};

static void read_standing(struct standing *standing, const muster_tuple *line, const char *where)
{
    muster_value selector = muster_tuple_named(line, "selector");

    standing->exists = true;
    standing->same_selector = has_text(selector, where);
    standing->backlog = muster_tuple_named(line, "ready").integer +
                        muster_tuple_named(line, "held").integer +
                        muster_tuple_named(line, "delayed").integer;
    if (selector.type == MUSTER_STR)
        snprintf(standing->selector, sizeof standing->selector, "%.*s", (int)selector.size,
                 selector.data);
}

static int look_at(const struct store *store, const char *name, struct standing *standing)
{
    muster_tuple *line = NULL;
    int status = MUSTER_OK;

    *standing = (struct standing){0};
    while (!status && !standing->exists) {
        muster_future *page = NULL;
        status = muster_destinations_async(store->source->space, line, &page);
        status = session_await_match(store->session, status, &page);
        for (size_t i = 0; !status && i < muster_future_size(page); i++) {
            muster_tuple_free(line);
            if (!(line = muster_future_claim(page, i)))
                status = session_check(store->session, MUSTER_ENOMEM);
            else if (has_text(muster_tuple_named(line, "name"), name) &&
                     has_text(muster_tuple_named(line, "kind"), "subscription"))
                read_standing(standing, line, store->where);
        }
        muster_future_free(page);
    }
    muster_tuple_free(line);
    return status == MUSTER_ETIMEOUT ? MUSTER_OK : status;
}

static void on_end(int status, const char *cause, void *arg)
{
    struct session *session = arg;

    (void)status, (void)cause; /* attaching again meets them again */
    session->losses++;
    session_wake(session);
}

int consumer_attach(struct session *session, muster_destination from,
                    muster_consumer_options options, muster_consumer **consumer)
{
    muster_future *future = NULL;

    options.on_end = on_end;
    options.arg = session;
    int status = muster_consume_async(session->space, from, &options, consumer, &future);
    status = session_await_match(session, status, &future);
    muster_future_free(future);
    return status;
}

static int refuse_selector(const struct store *store, const struct standing *standing)
{
    problem_format(&store->session->cause,
                   "%" PRId64 " message%s stored for this target under --where \"%s\"; forward "
                   "with that until none is left, or drop them with `muster unsubscribe %s`",
                   standing->backlog, standing->backlog == 1 ? " is" : "s are", standing->selector,
                   store->name);
    return MUSTER_EBUSY;
}

/* It is shared, so that a second relay can stand by. */
int store_open(struct store *store)
{
    muster_consumer_options options = {store->where, .name = store->name, true, true};
    struct standing standing;
    int status = look_at(store, store->name, &standing);
    bool replaces = standing.exists && !standing.same_selector;

    if (status)
        return status;
    if (replaces && standing.backlog > 0)
        return refuse_selector(store, &standing);
    status = consumer_attach(store->session, muster_topic(store->topic), options, &store->consumer);
    store->is_storing |= !status;
    store->is_new |= !status && !standing.exists;
    if (!status && replaces)
        session_note(store->session,
                     "the selector has changed; what the old one stored in the last moment is in "
                     "the queue DLQ.%s",
                     store->name);
    return status;
}

void store_close(struct store *store)
{
    muster_consumer_close(store->consumer);
    store->consumer = NULL;
}

int store_discard(struct store *store)
{
    muster_future *future;

    store_close(store);
    int status =
        muster_delete_async(store->source->space, muster_subscription(store->name), &future);
    status = session_complete(store->session, status, &future);
    store->is_storing &= status != MUSTER_OK;
    return status;
}

static int record_binding(const struct store *store, const struct site *target)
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
static int find_older(const struct store *store, const struct site *target, char *older,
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
static int adopt(struct store *store, const char *older)
{
    int status = store_discard(store);

    /* Another relay that was started like this one does the same, and the last one deletes it. */
    if (status && status != MUSTER_EBUSY && status != MUSTER_ENOTFOUND)
        return status;
    session_note(store->session, "this target has the subscription %s already, so that replaces %s",
                 older, store->name);
    snprintf(store->name, sizeof store->name, "%s", older);
    store->is_new = false;
    return store_open(store);
}

int store_bind(struct store *store, const struct site *target)
{
    char older[sizeof store->name] = "";
    struct standing standing = {0};
    bool has_served = false;
    int status = find_older(store, target, older, &has_served);

    if (status || (older[0] && (status = look_at(store, older, &standing))))
        return status;
    if (standing.exists && standing.same_selector && !has_served)
        return adopt(store, older);
    if (standing.exists)
        session_note(store->session,
                     "the subscription %s also stores this topic for this target, and has %" PRId64
                     " message%s that this relay will not forward",
                     older, standing.backlog, plural((uint64_t)standing.backlog));
    return record_binding(store, target);
}
