/* A SEND frame as a message, and a message as a MESSAGE frame. */
#include <inttypes.h>
#include <stdio.h>

#include "runtime/program/gateway/stomp_client.h"
#include "runtime/program/notation/json.h"

#define DEAD_LETTERS "DLQ."
#define DELAY_HEADER "AMQ_SCHEDULED_DELAY"

/* Headers that speak of one frame or one delivery, and so never pass as properties. */
static bool is_reserved(struct slice name)
{
    static const char *const reserved[] = {
        "ack",           "content-length", "destination",       "expires",    "message-id",
        "muster-missed", "persistent",     "priority",          "receipt",    "redelivered",
        "subscription",  "transaction",    "JMSXDeliveryCount", DELAY_HEADER,
    };

    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (slice_equal(name, slice_of(reserved[i])))
            return true;
    return false;
}

/* Most clients give every body a content-length, so that alone does not make one binary. */
static muster_value read_body(const struct stomp_frame *frame)
{
    struct slice body = frame->body;
    bool said_bytes = stomp_says(frame, "amq-msg-type", "bytes") ||
                      stomp_says(frame, "content-type", "application/octet-stream");

    if (said_bytes || text_has_nul(body) || !text_is_utf8(body))
        return muster_bytes(body.data, body.size);
    return muster_strn(body.data, body.size);
}

static int read_header(struct stomp_client *client, muster_message *message, const char *name,
                       const char *value)
{
    muster_destination reply_to;

    if (strcmp(name, "type") == 0)
        return muster_message_set_type(message, value);
    if (strcmp(name, "correlation-id") == 0)
        return muster_message_set_correlation_id(message, value);
    if (strcmp(name, "reply-to") == 0 && stomp_destination_has_prefix(value)) {
        int status = stomp_destination_read(client, value, &reply_to);
        return status ? status : muster_message_set_reply_to(message, reply_to);
    }
    return is_reserved(slice_of(name)) ? MUSTER_OK
                                       : muster_message_set(message, name, muster_str(value));
}

static int64_t wall_ms(void)
{
    uv_timeval64_t now;

    uv_gettimeofday(&now);
    return now.tv_sec * 1000 + now.tv_usec / 1000;
}

static int read_manner(struct stomp_client *client, muster_message *message,
                       const struct stomp_frame *frame, bool *expired)
{
    int64_t priority = MUSTER_DEFAULT_PRIORITY, expires_ms = 0, delay_ms = 0;
    int status;

    if ((status = stomp_number(client, frame, "priority", &priority)) ||
        (status = stomp_number(client, frame, "expires", &expires_ms)) ||
        (status = stomp_number(client, frame, DELAY_HEADER, &delay_ms)))
        return status;
    *expired = expires_ms && expires_ms - wall_ms() <= delay_ms;
    muster_message_set_textual(message, true);
    muster_message_set_transient(message, stomp_says(frame, "persistent", "false"));
    muster_message_set_priority(message, (int)MIN(priority, MUSTER_MAX_PRIORITY));
    muster_message_set_expiration(message, expires_ms);
    return muster_message_set_delay(message, *expired ? 0 : delay_ms);
}

/* A reply whose asker has left is no reason to hang up on the client that sends it. */
static int submit(struct stomp_client *client, muster_space *space, muster_destination to,
                  muster_message *message)
{
    muster_future *future;
    int status = muster_send_async(space, to, &message, 1, &future);

    if (status)
        return status;
    return stomp_await(client, future,
                       stomp_destination_is_temporary(to) ? MUSTER_ENOTFOUND : MUSTER_OK);
}

/* However short its lifetime, a waiting consumer would get it. So it goes straight to its end. */
static int bury(struct stomp_client *client, muster_space *space, muster_destination to,
                muster_message *message)
{
    char name[2 * MUSTER_MAX_NAME_BYTES];
    bool dead = strncmp(to.name, DEAD_LETTERS, strlen(DEAD_LETTERS)) == 0;

    if (to.kind != MUSTER_QUEUE || stomp_destination_is_temporary(to))
        return MUSTER_OK;
    snprintf(name, sizeof name, "%s%s", dead ? "" : DEAD_LETTERS, to.name);
    return submit(client, space, muster_queue(name), message);
}

int stomp_send_through(struct stomp_client *client, muster_space *space,
                       const struct stomp_frame *frame)
{
    const char *destination;
    muster_destination to;
    bool expired = false;
    int status = stomp_require(client, frame, "destination", &destination);

    if (status || (status = stomp_destination_read(client, destination, &to)))
        return status;
    muster_message *message = muster_message_new(read_body(frame));
    if (!message)
        return MUSTER_EINVAL;
    status = read_manner(client, message, frame, &expired);
    for (const char *name = NULL, *value = NULL;
         !status && frame_next_header(frame, &name, &value);)
        status = read_header(client, message, name, value);
    if (!status)
        status = (expired ? bury : submit)(client, space, to, message);
    muster_message_free(message);
    return status;
}

/* Leaves out a header that is NULL. */
static void put(struct stomp_client *client, const char *name, const char *value)
{
    if (value)
        frame_put_header(&client->out, client->reader.version, slice_of(name), slice_of(value));
}

static void put_number(struct stomp_client *client, const char *name, int64_t number)
{
    char digits[24];

    snprintf(digits, sizeof digits, "%" PRId64, number);
    put(client, name, digits);
}

static bool has(const muster_message *message, const char *property)
{
    return muster_message_get(message, property).type > MUSTER_NIL;
}

/* A tuple that was written straight to a destination may have no id. */
const char *stomp_message_id(muster_message *message)
{
    const muster_headers *headers = muster_message_headers(message);
    return headers->id ? headers->id : headers->lease ? headers->lease : "ID:";
}

static void put_delivery(struct stomp_subscription *subscription, muster_message *message)
{
    struct stomp_client *client = subscription->client;
    const muster_headers *headers = muster_message_headers(message);

    if (subscription->of_queue || !headers->destination.name)
        put(client, "destination", subscription->destination);
    else
        stomp_destination_put(client, "destination", headers->destination);
    put(client, "message-id", stomp_message_id(message));
    put(client, "subscription", subscription->id);
    if (subscription->mode != ACK_AUTO && client->reader.version == STOMP_1_2)
        put(client, "ack", headers->lease);
    if (headers->redelivered) {
        put(client, "redelivered", "true");
        put_number(client, "JMSXDeliveryCount", headers->delivery_count);
    }
    if (headers->reason && headers->destination.name)
        stomp_destination_put(client, "original-destination", headers->destination);
    put(client, "dlqDeliveryFailureCause", headers->reason);
    if (subscription->missed > 0)
        put_number(client, "muster-missed", subscription->missed);
    else if (subscription->missed < 0)
        put(client, "muster-missed", "unknown");
}

static void put_headers(struct stomp_client *client, muster_message *message)
{
    const muster_headers *headers = muster_message_headers(message);

    put_number(client, "priority", headers->priority);
    put_number(client, "expires", headers->expiration_ms);
    if (!has(message, "timestamp"))
        put_number(client, "timestamp", headers->timestamp_ms);
    put(client, "persistent", headers->transient ? NULL : "true");
    put(client, "type", headers->type);
    put(client, "correlation-id", headers->correlation_id);
    if (headers->reply_to.name)
        stomp_destination_put(client, "reply-to", headers->reply_to);
}

/* Some clients go by the last of two headers with one name. */
static bool is_overruled(const muster_headers *headers, struct slice name)
{
    return is_reserved(name) || (headers->type && slice_equal(name, slice_of("type"))) ||
           (headers->correlation_id && slice_equal(name, slice_of("correlation-id"))) ||
           (headers->reply_to.name && slice_equal(name, slice_of("reply-to"))) ||
           (headers->reason && (slice_equal(name, slice_of("original-destination")) ||
                                slice_equal(name, slice_of("dlqDeliveryFailureCause"))));
}

static void put_properties(struct stomp_client *client, muster_message *message,
                           struct text *scratch)
{
    for (muster_value all = muster_message_properties(message), key, value;
         muster_map_next(&all, &key, &value);) {
        struct slice name = {key.data, key.size};
        if (value.type == MUSTER_NIL || name.size == 0 ||
            is_overruled(muster_message_headers(message), name))
            continue;
        text_resize(scratch, 0);
        print_field(scratch, value);
        frame_put_header(&client->out, client->reader.version, name, text_slice(scratch));
    }
}

/*
 * A message that came as a frame gets no content-type that its sender did not give. False if the
 * frame is too large, and then a large body is not even copied.
 */
static bool put_body(struct stomp_client *client, muster_message *message, struct text *scratch)
{
    muster_value body = muster_message_body(message);
    struct slice bytes = {body.data, body.size};
    const char *type = body.type == MUSTER_STR     ? "text/plain;charset=utf-8"
                       : body.type == MUSTER_BYTES ? "application/octet-stream"
                       : body.type == MUSTER_NIL   ? NULL
                                                   : "application/json";

    if (body.type != MUSTER_STR && body.type != MUSTER_BYTES) {
        text_resize(scratch, 0);
        if (type)
            print_value(scratch, body);
        bytes = text_slice(scratch);
    }
    if (!muster_message_headers(message)->textual && !has(message, "content-type"))
        put(client, "content-type", type);
    if (bytes.size > STOMP_MAX_MESSAGE_FRAME)
        return false;
    frame_put_body(&client->out, bytes);
    return client->out.size <= STOMP_MAX_MESSAGE_FRAME;
}

int stomp_deliver(struct stomp_subscription *subscription, muster_message *message)
{
    struct stomp_client *client = subscription->client;
    struct text scratch = {0};

    text_put(&client->out, "MESSAGE\n");
    put_delivery(subscription, message);
    put_headers(client, message);
    put_properties(client, message, &scratch);
    bool fits = put_body(client, message, &scratch);
    client->out.failed |= scratch.failed;
    text_free(&scratch);
    if (fits) {
        subscription->missed = 0;
        return stomp_flush(client);
    }
    text_free(&client->out);
    stomp_refuse(client, "as a STOMP frame, the message is over the limit of %d MiB",
                 STOMP_MAX_MESSAGE_FRAME >> 20);
    return MUSTER_ELIMIT;
}
