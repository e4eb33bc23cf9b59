/*
 * Subscriptions. One to a topic, under ack:auto and not durable, is sent each message as it is
 * published. Every other takes its messages from a queue, while its client has room for them.
 */
#include <stdlib.h>

#include "runtime/program/gateway/stomp_client.h"

#define DURABLE_HEADER "activemq.subscriptionName"

enum {
    QUEUE_PREFETCH = 100,
    TOPIC_PREFETCH = 1000,
    MAX_PREFETCH = 65535,
    MAX_APPETITE = 256,
    LEASE_MS = 2000,
    /* With so many bytes unsent, what has been taken is put back, or what is published is lost. */
    CROWDED_BYTES = 4 << 20,
    HOPELESS_BYTES = 32 << 20,
};

static bool is_same(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

struct stomp_subscription *subscription_find(struct stomp_client *client, const char *id)
{
    LIST_EACH (link, &client->subscriptions) {
        struct stomp_subscription *subscription =
            CONTAINER_OF(link, struct stomp_subscription, link);
        if (is_same(subscription->id, id))
            return subscription;
    }
    return NULL;
}

static void on_published(muster_message *message, void *arg)
{
    struct stomp_subscription *subscription = arg;
    struct stomp_client *client = subscription->client;

    if (client->ending || !stomp_is_heard(client))
        return;
    int status = conduit_unsent(client->conduit) < HOPELESS_BYTES
                     ? stomp_deliver(subscription, message)
                     : stomp_refuse(client, "the client is %d MiB behind, and has missed messages",
                                    HOPELESS_BYTES >> 20);
    if (status)
        stomp_fail(client, status);
}

static void on_gap(int64_t missed, void *arg)
{
    struct stomp_subscription *subscription = arg;

    subscription->missed =
        missed < 0 || subscription->missed < 0 ? -1 : subscription->missed + missed;
}

static void on_refused(int status, const char *cause, void *arg)
{
    struct stomp_subscription *subscription = arg;

    stomp_refuse(subscription->client, "the subscription to %s has ended: %s",
                 subscription->destination, cause);
    stomp_fail(subscription->client, status);
}

/* Puts back what the take has got, from `first` on. */
static void end_take(struct stomp_subscription *subscription, size_t first)
{
    muster_future *take = subscription->take;
    size_t size = take && muster_future_wait(take, 0) == MUSTER_OK ? muster_future_size(take) : 0;

    for (size_t i = first; i < size; i++) {
        muster_tuple *tuple = muster_future_claim(take, i);
        const char *token = muster_tuple_lease(tuple);
        muster_put_back_async(subscription->client->space, &token, 1, NULL);
        muster_tuple_free(tuple);
    }
    muster_future_free(take);
    subscription->take = NULL;
}

static void subscription_close(struct stomp_subscription *subscription)
{
    end_take(subscription, 0);
    muster_consumer_close(subscription->consumer);
    deliveries_orphan(subscription);
    muster_close(subscription->context);
    list_remove(&subscription->link);
    subscription->client->subscription_count--;
    free(subscription->id);
    free(subscription->destination);
    free(subscription->durable_name);
    free(subscription);
}

void subscriptions_stop(struct stomp_client *client)
{
    LIST_EACH (link, &client->subscriptions)
        end_take(CONTAINER_OF(link, struct stomp_subscription, link), 0);
}

/* All stop first, or one would take what another gives up. */
void subscriptions_close(struct stomp_client *client)
{
    subscriptions_stop(client);
    LIST_EACH (link, &client->subscriptions)
        subscription_close(CONTAINER_OF(link, struct stomp_subscription, link));
}

static int deliver_tuple(struct stomp_subscription *subscription, muster_tuple *tuple)
{
    struct stomp_client *client = subscription->client;
    const char *token = muster_tuple_lease(tuple);
    muster_message *message = muster_message_of(tuple);
    int status = message ? delivery_make(subscription, message) : MUSTER_ENOMEM;

    if (status == MUSTER_ELIMIT) { /* if it went back, it would hold up those behind it for ever */
        status =
            muster_release_async(client->space, token, MUSTER_BACKOFF, client->cause.data, NULL);
        text_free(&client->cause);
    } else if (status) {
        muster_put_back_async(client->space, &token, 1, NULL);
    }
    muster_message_free(message);
    muster_tuple_free(tuple);
    return status;
}

/* The appetite starts at one and doubles while it is met, so that waiting consumers share a burst.
 */
static int deliver_taken(struct stomp_subscription *subscription)
{
    int status = muster_future_wait(subscription->take, 0);

    if (status)
        return status == MUSTER_EPENDING ? MUSTER_OK : status;
    size_t size = muster_future_size(subscription->take), done = 0;

    while (!status && done < size && conduit_unsent(subscription->client->conduit) < CROWDED_BYTES)
        status = deliver_tuple(subscription, muster_future_claim(subscription->take, done++));
    subscription->appetite =
        MIN(done < subscription->appetite ? MAX(done, 1) : 2 * done, MAX_APPETITE);
    end_take(subscription, done);
    return status;
}

static int start_take(struct stomp_subscription *subscription)
{
    struct stomp_client *client = subscription->client;
    const muster_template *pattern;
    muster_space *queue;

    if (subscription->unacknowledged >= subscription->prefetch || client->repeating ||
        client->steps_done < subscription->first_step ||
        conduit_unsent(client->conduit) >= CONDUIT_ENOUGH ||
        !muster_consumer_tuples(subscription->consumer, &queue, &pattern))
        return MUSTER_OK;
    size_t room = subscription->prefetch - subscription->unacknowledged;
    muster_fetch how = {MUSTER_FOREVER, MIN(room, subscription->appetite), .lease_ms = LEASE_MS,
                        .attended = true};
    int status = muster_take_async(queue, pattern, &how, &subscription->take);
    if (!status)
        stomp_wake_on(client, subscription->take);
    return status;
}

int subscriptions_feed(struct stomp_client *client)
{
    LIST_EACH (link, &client->subscriptions) {
        struct stomp_subscription *subscription =
            CONTAINER_OF(link, struct stomp_subscription, link);
        int status = subscription->take ? deliver_taken(subscription) : MUSTER_OK;
        if (status || (!subscription->take && (status = start_take(subscription))))
            return status;
    }
    /* Another goes first next time, in case there is room for only one. */
    if (!list_empty(&client->subscriptions))
        list_append(&client->subscriptions, list_shift(&client->subscriptions));
    return MUSTER_OK;
}

static int read_mode(struct stomp_subscription *subscription, const char *mode)
{
    static const char *const modes[] = {
        [ACK_AUTO] = "auto", [ACK_CLIENT] = "client", [ACK_INDIVIDUAL] = "client-individual"};

    for (subscription->mode = 0; subscription->mode < COUNT_OF(modes); subscription->mode++)
        if (!mode || is_same(mode, modes[subscription->mode]))
            return MUSTER_OK;
    return stomp_refuse(subscription->client, "ack must be auto, client or client-individual");
}

static int attach(struct stomp_subscription *subscription, const struct stomp_frame *frame,
                  muster_destination from)
{
    struct stomp_client *client = subscription->client;
    bool plain =
        !subscription->of_queue && !subscription->durable_name && subscription->mode == ACK_AUTO;
    muster_consumer_options options = {
        .selector = frame_header(frame, "selector"),
        .name = subscription->durable_name,
        .durable = subscription->durable_name != NULL,
        .no_local = !subscription->of_queue && stomp_says(frame, "activemq.noLocal", "true"),
        .notify = plain ? on_published : NULL,
        .on_gap = on_gap,
        .on_end = on_refused,
        .arg = subscription,
    };
    muster_future *future;
    int status = muster_context(client->space, MUSTER_CLIENT_ACK, &subscription->context);

    if (status || (status = muster_consume_async(subscription->context, from, &options,
                                                 &subscription->consumer, &future)))
        return status;
    subscription->first_step = client->steps_begun + 1;
    return stomp_await(client, future, MUSTER_OK);
}

static int start(struct stomp_subscription *subscription, const struct stomp_frame *frame)
{
    struct stomp_client *client = subscription->client;
    muster_destination from;
    int status = read_mode(subscription, frame_header(frame, "ack"));

    if (status || (status = stomp_destination_read(client, subscription->destination, &from)))
        return status;
    subscription->of_queue = from.kind == MUSTER_QUEUE;
    subscription->fleeting =
        subscription->of_queue ? stomp_destination_is_temporary(from) : !subscription->durable_name;
    if (subscription->durable_name && (subscription->of_queue || !client->has_id))
        return stomp_refuse(client,
                            "a durable subscription needs a topic, and a client-id in CONNECT");
    int64_t prefetch = subscription->of_queue ? QUEUE_PREFETCH : TOPIC_PREFETCH;
    if ((status = stomp_number(client, frame, "activemq.prefetchSize", &prefetch)))
        return status;
    subscription->prefetch = (size_t)MIN(MAX(prefetch, 1), MAX_PREFETCH);
    return attach(subscription, frame, from);
}

/* A client that relies on one of these would be harmed if it were passed over. */
static int check_subscribing(struct stomp_client *client, const struct stomp_frame *frame)
{
    static const char *const unsupported[] = {"browser", "activemq.exclusive"};
    const char *id = frame_header(frame, "id"), *destination;

    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (stomp_says(frame, unsupported[i], "true"))
            return stomp_refuse(client, "the header %s is not supported", unsupported[i]);
    if ((id || client->reader.version > STOMP_1_0) && stomp_require_id(client, frame, "id", &id))
        return MUSTER_EINVAL;
    if (subscription_find(client, id))
        return stomp_refuse(client, "there is a subscription with the id %s already", id);
    if (client->subscription_count == STOMP_MAX_SUBSCRIPTIONS)
        return stomp_refuse(client, "a client may have %d subscriptions", STOMP_MAX_SUBSCRIPTIONS);
    return stomp_require(client, frame, "destination", &destination);
}

static bool copy_header(char **copy, const struct stomp_frame *frame, const char *name)
{
    const char *value = frame_header(frame, name);
    return !value || (*copy = strdup(value));
}

int stomp_subscribe(struct stomp_client *client, const struct stomp_frame *frame)
{
    int status = check_subscribing(client, frame);

    if (status)
        return status;
    struct stomp_subscription *subscription = malloc(sizeof *subscription);
    if (!subscription)
        return stomp_no_memory(client);
    *subscription = (struct stomp_subscription){.client = client, .appetite = 1};
    list_init(&subscription->deliveries);
    list_append(&client->subscriptions, &subscription->link);
    client->subscription_count++;
    if (!copy_header(&subscription->id, frame, "id") ||
        !copy_header(&subscription->destination, frame, "destination") ||
        !copy_header(&subscription->durable_name, frame, DURABLE_HEADER))
        return stomp_no_memory(client);
    return start(subscription, frame);
}

/* In 1.0 a destination may stand for the id. */
static bool close_named(struct stomp_client *client, const struct stomp_frame *frame)
{
    const char *id = frame_header(frame, "id"), *name = frame_header(frame, DURABLE_HEADER);
    bool by_destination = !id && client->reader.version == STOMP_1_0;
    const char *destination = by_destination ? frame_header(frame, "destination") : NULL;
    size_t before = client->subscription_count;

    LIST_EACH (link, &client->subscriptions) {
        struct stomp_subscription *subscription =
            CONTAINER_OF(link, struct stomp_subscription, link);
        if (is_same(subscription->id, id) || is_same(subscription->destination, destination) ||
            is_same(subscription->durable_name, name))
            subscription_close(subscription);
    }
    return client->subscription_count < before;
}

/* The node refuses while any of its messages is held, so all that is under way must end first. */
static int delete_durable(struct stomp_client *client, const char *name)
{
    muster_future *future;

    if (!client->has_id)
        return stomp_refuse(client, "a durable subscription needs a client-id in CONNECT");
    if (!stomp_is_settled(client))
        return MUSTER_EPENDING;
    int status = muster_delete_async(client->space, muster_subscription(name), &future);
    return status ? status : stomp_await(client, future, MUSTER_OK);
}

int stomp_unsubscribe(struct stomp_client *client, const struct stomp_frame *frame)
{
    const char *name = frame_header(frame, DURABLE_HEADER);
    bool closed = close_named(client, frame);
    int status = closed ? stomp_await_node(client) : MUSTER_OK;

    if (status || name)
        return status ? status : delete_durable(client, name);
    return closed ? MUSTER_OK : stomp_refuse(client, "UNSUBSCRIBE names no subscription");
}
