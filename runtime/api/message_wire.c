/* A message as a tuple: its body, a topic's parts, and its headers and properties by name. */
#include <stdlib.h>
#include <time.h>

#include "base/pack.h"
#include "runtime/api/message.h"
#include "runtime/api/status.h"
#include "space/selector.h"

#define QUEUE_MARK "queue:"
#define TOPIC_MARK "topic:"
#define MARK_BYTES (sizeof QUEUE_MARK - 1)

bool message_is_header(struct slice name)
{
    return name.size >= 3 && memcmp(name.data, "JMS", 3) == 0 &&
           (name.size == 3 || (name.data[3] != 'X' && name.data[3] != '_'));
}

/* Properties fill the room from the front and texts from the back. Neither outgrows its msgpack. */
struct room {
    char *front, *back;
};

static const char *keep_text(struct room *room, struct slice text)
{
    *--room->back = '\0';
    room->back -= text.size;
    return slice_copy(room->back, text).data;
}

static bool is(struct slice name, const char *header)
{
    return slice_equal(name, slice_of(header));
}

static muster_destination read_reply_to(struct room *room, struct slice text)
{
    struct slice mark = {text.data, MIN(text.size, MARK_BYTES)};

    if (!is(mark, QUEUE_MARK) && !is(mark, TOPIC_MARK))
        return muster_queue(NULL);
    const char *name = keep_text(room, text) + MARK_BYTES;
    return is(mark, QUEUE_MARK) ? muster_queue(name) : muster_topic(name);
}

static void read_text(muster_headers *headers, struct room *room, struct slice name,
                      struct slice text)
{
    if (is(name, "JMSMessageID"))
        headers->id = keep_text(room, text);
    else if (is(name, "JMSDeliveryMode"))
        headers->transient = is(text, "NON_PERSISTENT");
    else if (is(name, "JMSDestination"))
        headers->destination = muster_queue(keep_text(room, text));
    else if (is(name, "JMSType"))
        headers->type = keep_text(room, text);
    else if (is(name, "JMSCorrelationID"))
        headers->correlation_id = keep_text(room, text);
    else if (is(name, "JMSReplyTo"))
        headers->reply_to = read_reply_to(room, text);
}

static void read_moment(muster_headers *headers, struct slice name, int64_t ms)
{
    if (is(name, "JMSTimestamp"))
        headers->timestamp_ms = ms;
    else if (is(name, "JMSExpiration"))
        headers->expiration_ms = ms;
    else if (is(name, "JMSDeliveryTime"))
        headers->delivery_time_ms = ms;
}

/* A header that is unknown, or of the wrong type, is passed over. */
static void read_names(muster_message *message, struct room *room, muster_value names)
{
    muster_value key, value;

    message->properties = (muster_value){MUSTER_MAP, .data = room->front};
    for (const char *pair = names.data; muster_map_next(&names, &key, &value); pair = names.data) {
        struct slice name = value_bytes(&key);
        if (key.type != MUSTER_STR)
            continue;
        if (!message_is_header(name)) {
            room->front +=
                slice_copy(room->front, (struct slice){pair, (size_t)(names.data - pair)}).size;
            message->properties.count++;
        } else if (value.type == MUSTER_STR) {
            read_text(&message->headers, room, name, value_bytes(&value));
        } else if (value.type == MUSTER_INT && value.integer > 0) {
            read_moment(&message->headers, name, value.integer);
        } else if (value.type == MUSTER_BOOL && is(name, SELECTOR_TEXTUAL)) {
            message->headers.textual = value.boolean;
        }
    }
    message->properties.size = (size_t)(room->front - message->properties.data);
}

/* The fields after the body, with dots between; or NULL if they are no topic's parts. */
static const char *read_topic(struct room *room, muster_value fields)
{
    char *name = room->front, *end = name;
    muster_value part;

    muster_array_next(&fields, &part);
    while (muster_array_next(&fields, &part)) {
        if (part.type != MUSTER_STR)
            return NULL;
        end += slice_copy(end, value_bytes(&part)).size;
        *end++ = fields.count ? '.' : '\0';
    }
    room->front = end;
    return end == name ? NULL : name;
}

static struct slice body_of(const struct item *item)
{
    const char *start = item->fields.data;

    if (item->fields.count == 0)
        return slice_of("\xc0"); /* nil */
    return (struct slice){start, (size_t)(value_skip(start, 1) - start)};
}

/* There may be a nil for a body, and the body and the reason get NULs. */
size_t message_room(const struct item *item)
{
    return item->fields.size + item->names.size + item->reason.size + 3;
}

static void read_standing(muster_message *message, const struct item *item)
{
    muster_headers *headers = &message->headers;

    message->place = item->place;
    headers->priority = item->priority;
    /* The attempts at an item that is held count this one already. */
    headers->delivery_count = item->attempts + (!item->token && item->attempts < INT32_MAX);
    headers->redelivered = headers->delivery_count > 1;
    if ((message->token = item->token)) {
        token_format(message->lease, item->token);
        headers->lease = message->lease;
    }
}

void message_unfold(const muster_message *view)
{
    muster_message *message = (muster_message *)view; /* a view is never const itself */
    const struct item *item = message->unread;

    if (!item)
        return;
    *message = (muster_message){view->body, view->terminated, .room = view->room};
    struct room room = {message->room + message->body.size + 1, message->room + message_room(item)};
    const char *topic = read_topic(&room, item->fields);

    if (topic)
        message->headers.destination = muster_topic(topic);
    read_standing(message, item);
    read_names(message, &room, item->names);
    if (item->reason.data)
        message->headers.reason = keep_text(&room, item->reason);
}

void message_view(muster_message *view, const struct item *item, char *room)
{
    view->body = body_of(item);
    view->terminated = false;
    view->room = room;
    view->unread = item;
}

void message_terminate(muster_message *message)
{
    if (message->terminated)
        return;
    message->body = slice_copy(message->room, message->body);
    message->room[message->body.size] = '\0';
    message->terminated = true;
}

muster_message *message_from_item(const struct item *item)
{
    muster_message *message = malloc(sizeof *message + message_room(item));

    if (!message)
        return NULL;
    message_view(message, item, (char *)(message + 1));
    message_terminate(message);
    message_unfold(message);
    return message;
}

static int64_t wall_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int stamp(muster_message *message, const struct route *route, struct slice id)
{
    muster_headers *headers = &message->headers;

    message_unfold(message);
    buffer_truncate(&message->stamp, 0);
    char *texts = buffer_reserve(&message->stamp, id.size + route->name.size + 2);
    if (!texts)
        return api_no_memory();
    struct room room = {texts, texts + id.size + route->name.size + 2};

    headers->id = keep_text(&room, id);
    headers->destination = (muster_destination){route->kind, keep_text(&room, route->name)};
    headers->timestamp_ms = wall_ms();
    headers->expiration_ms =
        message->ttl_ms ? headers->timestamp_ms + message->ttl_ms : message->end_ms;
    headers->delivery_time_ms = message->delay_ms ? headers->timestamp_ms + message->delay_ms : 0;
    return MUSTER_OK;
}

/* These two leave out a header that is not set. */

static inline void pack_text(struct buffer *out, const char *header, const char *text)
{
    if (!text)
        return;
    pack_str(out, slice_of(header));
    pack_str(out, slice_of(text));
}

static inline void pack_moment(struct buffer *out, const char *header, int64_t ms)
{
    if (!ms)
        return;
    pack_str(out, slice_of(header));
    pack_int(out, ms);
}

static void pack_reply_to(struct buffer *out, muster_destination to)
{
    struct buffer text = {0};

    if (!to.name)
        return;
    buffer_append(&text, to.kind == MUSTER_QUEUE ? QUEUE_MARK : TOPIC_MARK, MARK_BYTES);
    buffer_append(&text, to.name, strlen(to.name) + 1);
    out->failed |= text.failed;
    pack_text(out, "JMSReplyTo", text.failed ? NULL : text.data);
    buffer_free(&text);
}

static void pack_names(struct buffer *out, const muster_message *message)
{
    const muster_headers *headers = &message->headers;
    const char *queue =
        headers->destination.kind == MUSTER_QUEUE ? headers->destination.name : NULL;
    size_t count = 3 + !!headers->timestamp_ms + !!queue + !!headers->expiration_ms +
                   !!headers->delivery_time_ms + !!headers->type + !!headers->correlation_id +
                   !!headers->reply_to.name + headers->textual;

    pack_map(out, count + message->properties.count);
    pack_text(out, "JMSMessageID", headers->id);
    pack_moment(out, "JMSTimestamp", headers->timestamp_ms);
    pack_str(out, slice_of("JMSPriority"));
    pack_int(out, headers->priority);
    pack_text(out, "JMSDeliveryMode", headers->transient ? "NON_PERSISTENT" : "PERSISTENT");
    pack_text(out, "JMSDestination", queue);
    pack_moment(out, "JMSExpiration", headers->expiration_ms);
    pack_moment(out, "JMSDeliveryTime", headers->delivery_time_ms);
    pack_text(out, "JMSType", headers->type);
    pack_text(out, "JMSCorrelationID", headers->correlation_id);
    pack_reply_to(out, headers->reply_to);
    if (headers->textual) {
        pack_str(out, slice_of(SELECTOR_TEXTUAL));
        pack_bool(out, true);
    }
    pack_raw(out, value_bytes(&message->properties));
}

static int64_t lifetime_ms(const muster_message *message)
{
    if (!message->end_ms)
        return message->ttl_ms;
    int64_t left_ms = message->end_ms - message->headers.timestamp_ms;
    return MIN(MAX(left_ms, message->delay_ms + 1), MUSTER_MAX_DURATION_MS);
}

int message_pack_write(struct buffer *out, muster_message *message, const struct route *route,
                       struct slice id)
{
    int status = message ? stamp(message, route, id) : api_fail(MUSTER_EINVAL, "a message is NULL");

    if (status)
        return status;
    struct item_manner manner = {message->headers.priority, lifetime_ms(message), message->delay_ms,
                                 .transient = message->headers.transient};
    item_begin(out, route->path, &manner);
    size_t start = out->size;
    pack_array(out, route->topic.count + 2);
    pack_raw(out, message->body);
    for (size_t i = 0; i < route->topic.count; i++)
        pack_str(out, route->topic.parts[i]);
    pack_names(out, message);
    if (out->size - start > MUSTER_MAX_TUPLE_BYTES)
        return api_fail(MUSTER_EINVAL, "with its headers, the message is over the limit of %d MiB",
                        MUSTER_MAX_TUPLE_BYTES >> 20);
    item_end(out, &manner);
    return MUSTER_OK;
}
