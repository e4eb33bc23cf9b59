/* Messages that a client holds, how it settles them, and its transactions. */
#include <stdlib.h>

#include "runtime/program/gateway/stomp_client.h"

enum {
    BATCH = 256 /* tokens in one call */
};

/* It is in its subscription's list, in a transaction's, or among those departing. */
struct stomp_delivery {
    struct list link;
    struct stomp_subscription *subscription; /* NULL once that has ended, and under ack:auto */
    uint64_t number;                         /* in the order delivered */
    uint64_t bytes_sent;                     /* by the end of its frame */
    bool refused;                            /* by a NACK */
    bool transient;                          /* a change of leader loses it, and so its lease */
    bool fleeting;                           /* and so does the end of its subscription */
    const char *id;
    char token[];
};

struct stomp_transaction {
    struct list link;
    muster_space *space;
    struct list deliveries;
    size_t bytes;
    char name[];
};

static struct stomp_delivery *delivery_of(struct list *link)
{
    return CONTAINER_OF(link, struct stomp_delivery, link);
}

int delivery_make(struct stomp_subscription *subscription, muster_message *message)
{
    struct stomp_client *client = subscription->client;
    const muster_headers *headers = muster_message_headers(message);
    const char *id = stomp_message_id(message);
    struct stomp_delivery *delivery =
        malloc(sizeof *delivery + strlen(headers->lease) + strlen(id) + 2);
    int status = delivery ? stomp_deliver(subscription, message) : stomp_no_memory(client);

    if (status) {
        free(delivery);
        return status;
    }
    *delivery = (struct stomp_delivery){.number = ++client->deliveries_made,
                                        client->bytes_sent,
                                        .transient = headers->transient || subscription->fleeting,
                                        .fleeting = subscription->fleeting};
    char *end = stpcpy(delivery->token, headers->lease) + 1;
    delivery->id = memcpy(end, id, strlen(id) + 1);
    if (subscription->mode == ACK_AUTO) {
        list_append(&client->departing, &delivery->link);
    } else {
        delivery->subscription = subscription;
        list_append(&subscription->deliveries, &delivery->link);
        subscription->unacknowledged++;
    }
    return MUSTER_OK;
}

void deliveries_free(struct list *deliveries)
{
    for (struct list *link; (link = list_shift(deliveries));)
        free(delivery_of(link));
}

/* Each message may have been seen, but none is to blame: most were only fetched ahead. */
void deliveries_abandon(struct stomp_client *client, struct list *deliveries)
{
    const char *tokens[BATCH];
    size_t count = 0;

    LIST_EACH (link, deliveries) {
        tokens[count++] = delivery_of(link)->token;
        if (count == BATCH || link->next == deliveries) {
            muster_abandon_async(client->space, tokens, count, NULL);
            count = 0;
        }
    }
    deliveries_free(deliveries);
}

void deliveries_orphan(struct stomp_subscription *subscription)
{
    struct stomp_client *client = subscription->client;

    deliveries_abandon(client, &subscription->deliveries);
    LIST_EACH (each, &client->transactions)
        LIST_EACH (link, &CONTAINER_OF(each, struct stomp_transaction, link)->deliveries)
            if (delivery_of(link)->subscription == subscription)
                delivery_of(link)->subscription = NULL;
}

static int finish(struct stomp_client *client, muster_space *space, const char *const *tokens,
                  size_t count, int harmless)
{
    muster_future *future;
    int status = muster_finish_async(space, tokens, count, NULL, 0, &future);

    return status ? status : stomp_await(client, future, harmless);
}

/* One that may have vanished goes alone, so that it fails no other. */
static int settle_alone(struct stomp_client *client, const struct stomp_delivery *delivery)
{
    muster_future *future;

    if (!delivery->refused)
        return finish(client, client->space, (const char *[]){delivery->token}, 1, MUSTER_ELEASE);
    int status = muster_release_async(client->space, delivery->token, MUSTER_BACKOFF,
                                      "a STOMP client sent NACK", &future);
    return status ? status : stomp_await(client, future, MUSTER_ELEASE);
}

/* Finishes through `space` those that can go together. They are moved to `done`. */
static int finish_together(struct stomp_client *client, muster_space *space,
                           struct list *deliveries, struct list *done)
{
    const char *tokens[BATCH];
    size_t count = 0;
    int status = MUSTER_OK;

    LIST_EACH (link, deliveries) {
        const struct stomp_delivery *delivery = delivery_of(link);
        if (delivery->refused ||
            (space == client->space ? delivery->transient : delivery->fleeting))
            continue;
        tokens[count++] = delivery->token;
        list_remove(link);
        list_append(done, link);
        if (count == BATCH && (status = finish(client, space, tokens, count, MUSTER_OK)))
            return status;
        count %= BATCH;
    }
    return count ? finish(client, space, tokens, count, MUSTER_OK) : MUSTER_OK;
}

/* Empties the list, and commits `space` if it is a transaction. */
static int settle(struct stomp_client *client, muster_space *space, struct list *deliveries)
{
    muster_future *future;
    struct list done;

    list_init(&done);
    int status = finish_together(client, space, deliveries, &done);
    if (!status && space != client->space && !(status = muster_commit_async(space, &future)))
        status = stomp_await(client, future, MUSTER_OK);
    for (struct list *link = deliveries->next; !status && link != deliveries; link = link->next)
        status = settle_alone(client, delivery_of(link));
    if (status) {
        deliveries_abandon(client, &done);
        deliveries_abandon(client, deliveries);
    }
    stomp_entrust(client, &done);
    stomp_entrust(client, deliveries);
    return status;
}

int deliveries_depart(struct stomp_client *client)
{
    struct list gone;

    list_init(&gone);
    if (!stomp_is_heard(client))
        deliveries_abandon(client, &client->departing);
    LIST_EACH (link, &client->departing) {
        if (delivery_of(link)->bytes_sent + conduit_unsent(client->conduit) > client->bytes_sent)
            break;
        list_remove(link);
        list_append(&gone, link);
    }
    return settle(client, client->space, &gone);
}

static struct stomp_transaction *transaction_find(struct stomp_client *client, const char *name)
{
    LIST_EACH (link, &client->transactions) {
        struct stomp_transaction *transaction = CONTAINER_OF(link, struct stomp_transaction, link);
        if (strcmp(transaction->name, name) == 0)
            return transaction;
    }
    return NULL;
}

/* The one that the frame names, or NULL if it need not name any and does not. */
static int transaction_of(struct stomp_client *client, const struct stomp_frame *frame, bool needed,
                          struct stomp_transaction **transaction)
{
    const char *name = frame_header(frame, "transaction");

    *transaction = name ? transaction_find(client, name) : NULL;
    if (*transaction || (!name && !needed))
        return MUSTER_OK;
    if (name)
        stomp_refuse(client, "the transaction %s has not begun", name);
    else
        stomp_require(client, frame, "transaction", &name);
    return MUSTER_EINVAL;
}

/* 1.2 has a header for the purpose, but some of its clients give the message-id all the same. */
static struct stomp_delivery *delivery_find(struct stomp_client *client, const char *key,
                                            const struct stomp_subscription *only)
{
    LIST_EACH (each, &client->subscriptions) {
        struct stomp_subscription *subscription =
            CONTAINER_OF(each, struct stomp_subscription, link);
        if (only && subscription != only)
            continue;
        LIST_EACH (link, &subscription->deliveries)
            if (!strcmp(delivery_of(link)->token, key) || !strcmp(delivery_of(link)->id, key))
                return delivery_of(link);
    }
    return NULL;
}

/* Moves out a delivery, and under ack:client all that came before it. */
static void extract(struct stomp_delivery *last, bool refused, struct list *to)
{
    struct stomp_subscription *subscription = last->subscription;
    struct list *link;

    do {
        link = subscription->mode == ACK_CLIENT ? subscription->deliveries.next : &last->link;
        delivery_of(link)->refused = refused;
        list_remove(link);
        list_append(to, link);
        subscription->unacknowledged--;
    } while (link != &last->link);
}

int stomp_acknowledge(struct stomp_client *client, const struct stomp_frame *frame)
{
    const struct stomp_subscription *only =
        subscription_find(client, frame_header(frame, "subscription"));
    bool has_ids = client->reader.version == STOMP_1_2, refused = frame->command == FRAME_NACK;
    struct stomp_transaction *transaction;
    struct list settled;
    const char *key;
    int status = transaction_of(client, frame, false, &transaction);

    if (status || (only && only->mode == ACK_AUTO && !refused))
        return status;
    if (refused && client->reader.version == STOMP_1_0)
        return stomp_refuse(client, "STOMP 1.0 has no NACK");
    if ((status = stomp_require(client, frame, has_ids ? "id" : "message-id", &key)))
        return status;
    struct stomp_delivery *delivery = delivery_find(client, key, only);
    if (!delivery)
        return stomp_refuse(client, "the message %s does not await an acknowledgement", key);
    list_init(&settled);
    extract(delivery, refused, transaction ? &transaction->deliveries : &settled);
    return settle(client, client->space, &settled);
}

size_t stomp_load(struct stomp_client *client, const struct stomp_frame *frame)
{
    const char *name = client->transaction_count ? frame_header(frame, "transaction") : NULL;
    const struct stomp_transaction *transaction = name ? transaction_find(client, name) : NULL;

    if (!transaction)
        return frame->headers.size + frame->body.size;
    return frame->headers.size + (frame->command == FRAME_COMMIT ? transaction->bytes : 0);
}

int stomp_send(struct stomp_client *client, const struct stomp_frame *frame)
{
    struct stomp_transaction *transaction;
    int status = transaction_of(client, frame, false, &transaction);

    if (status || !transaction)
        return status ? status : stomp_send_through(client, client->space, frame);
    size_t bytes = sizeof *transaction + frame->headers.size + frame->body.size;

    transaction->bytes += bytes;
    if ((client->transaction_bytes += bytes) > MUSTER_MAX_STEP_BYTES)
        return stomp_refuse(client, "a client's open transactions may send %d MiB in all",
                            MUSTER_MAX_STEP_BYTES >> 20);
    return stomp_send_through(client, transaction->space, frame);
}

int stomp_begin(struct stomp_client *client, const struct stomp_frame *frame)
{
    const char *name;
    int status = stomp_require_id(client, frame, "transaction", &name);

    if (status)
        return status;
    if (transaction_find(client, name))
        return stomp_refuse(client, "the transaction %s has begun already", name);
    if (client->transaction_count == STOMP_MAX_TRANSACTIONS)
        return stomp_refuse(client, "a client may have %d open transactions",
                            STOMP_MAX_TRANSACTIONS);
    struct stomp_transaction *transaction = calloc(1, sizeof *transaction + strlen(name) + 1);
    if (!transaction)
        return stomp_no_memory(client);
    slice_copy(transaction->name, slice_of(name));
    list_init(&transaction->deliveries);
    list_append(&client->transactions, &transaction->link);
    client->transaction_count++;
    return muster_begin(client->space, &transaction->space);
}

/* As in ActiveMQ, the client still holds the message, and may acknowledge it again. */
static void restore(struct stomp_delivery *delivery)
{
    struct list *deliveries = &delivery->subscription->deliveries, *next = deliveries->next;

    while (next != deliveries && delivery_of(next)->number < delivery->number)
        next = next->next;
    list_remove(&delivery->link);
    list_append(next, &delivery->link);
    delivery->subscription->unacknowledged++;
}

/* Undoes whatever has not been committed. */
static void transaction_close(struct stomp_client *client, struct stomp_transaction *transaction)
{
    struct list *deliveries = &transaction->deliveries;

    for (struct list *link = deliveries->prev, *before; link != deliveries; link = before) {
        before = link->prev;
        if (delivery_of(link)->subscription)
            restore(delivery_of(link));
    }
    deliveries_abandon(client, deliveries);
    muster_close(transaction->space);
    list_remove(&transaction->link);
    client->transaction_count--;
    client->transaction_bytes -= transaction->bytes;
    free(transaction);
}

int stomp_commit(struct stomp_client *client, const struct stomp_frame *frame)
{
    struct stomp_transaction *transaction;
    int status = transaction_of(client, frame, true, &transaction);

    if (status)
        return status;
    status = settle(client, transaction->space, &transaction->deliveries);
    transaction_close(client, transaction);
    return status;
}

int stomp_abort(struct stomp_client *client, const struct stomp_frame *frame)
{
    struct stomp_transaction *transaction;
    int status = transaction_of(client, frame, true, &transaction);

    if (!status)
        transaction_close(client, transaction);
    return status;
}

void transactions_abort(struct stomp_client *client)
{
    LIST_EACH (link, &client->transactions)
        transaction_close(client, CONTAINER_OF(link, struct stomp_transaction, link));
}
