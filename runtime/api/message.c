/* Making messages, changing them and looking into them. */
#include "runtime/api/message.h"

#include <stdlib.h>

#include "base/equal.h"
#include "base/utf8.h"
#include "runtime/api/status.h"

muster_message *muster_message_new(muster_value body)
{
    muster_message *message = malloc(sizeof *message);

    if (!message) {
        (void)api_no_memory();
        return NULL;
    }
    *message = (muster_message){.properties.type = MUSTER_MAP,
                                .headers.priority = MUSTER_DEFAULT_PRIORITY};
    if (fields_add(&message->own, slice_of(NULL), &body, false)) {
        muster_message_free(message);
        return NULL;
    }
    message->body = buffer_slice(&message->own.positional);
    message->own.positional.data[message->body.size] = '\0'; /* adding a field leaves room over */
    message->terminated = true;
    return message;
}

void message_clear(muster_message *message)
{
    if (message->unread)
        return;
    fields_free(&message->own);
    buffer_free(&message->stamp);
    free(message->type);
    free(message->correlation_id);
    free(message->reply_to);
}

void muster_message_free(muster_message *message)
{
    if (message)
        message_clear(message);
    free(message);
}

/* Copies a header's text to `*room`, and moves that on. */
static const char *keep(char **room, const char *text)
{
    char *copy = *room;

    if (!text)
        return NULL;
    *room = stpcpy(copy, text) + 1;
    return copy;
}

muster_message *muster_message_copy(const muster_message *message)
{
    message_unfold(message);
    muster_headers headers = message->headers;
    const char **texts[] = {
        &headers.type,   &headers.correlation_id, &headers.reply_to.name,   &headers.id,
        &headers.reason, &headers.lease,          &headers.destination.name};
    size_t size = message->body.size + 1 + message->properties.size;

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        size += slice_of(*texts[i]).size + 1;
    muster_message *copy = malloc(sizeof *copy + size);
    if (!copy) {
        (void)api_no_memory();
        return NULL;
    }
    char *room = (char *)(copy + 1);
    *copy = (muster_message){slice_copy(room, message->body),   true,
                             .properties = message->properties, .ttl_ms = message->ttl_ms,
                             .delay_ms = message->delay_ms,     .end_ms = message->end_ms};
    room += copy->body.size;
    *room++ = '\0';
    copy->properties.data = room;
    room += slice_copy(room, value_bytes(&message->properties)).size;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = keep(&room, *texts[i]);
    copy->headers = headers;
    return copy;
}

/* Puts a copy of `text`, whose data may be NULL, in `*own`, and shows it in `*header`. */
static int set_text(char **own, const char **header, struct slice text, const char *what,
                    size_t max_bytes)
{
    char *copy = NULL;

    if (text.data) {
        if (text.size > max_bytes || !utf8_valid(text.data, text.size) ||
            memchr(text.data, '\0', text.size))
            return api_fail(MUSTER_EINVAL, "%s takes up to %zu bytes of UTF-8", what, max_bytes);
        if (!(copy = strndup(text.data, text.size)))
            return api_no_memory();
    }
    free(*own);
    *header = *own = copy;
    return MUSTER_OK;
}

static int set_type(muster_message *message, struct slice type)
{
    message_unfold(message);
    return set_text(&message->type, &message->headers.type, type, "a type", MUSTER_MAX_NAME_BYTES);
}

static int set_correlation_id(muster_message *message, struct slice id)
{
    message_unfold(message);
    return set_text(&message->correlation_id, &message->headers.correlation_id, id,
                    "a correlation id", MUSTER_MAX_KEY_BYTES);
}

int muster_message_set_type(muster_message *message, const char *type)
{
    return set_type(message, slice_of(type));
}

int muster_message_set_correlation_id(muster_message *message, const char *id)
{
    return set_correlation_id(message, slice_of(id));
}

int muster_message_set_reply_to(muster_message *message, muster_destination to)
{
    struct route route;
    int status = to.name ? route_to(&route, slice_of(""), to) : MUSTER_OK;

    message_unfold(message);
    if (!status)
        status = set_text(&message->reply_to, &message->headers.reply_to.name, slice_of(to.name),
                          "a name", PATH_MAX_BYTES);
    if (!status)
        message->headers.reply_to.kind = to.kind;
    return status;
}

int muster_message_set_priority(muster_message *message, int priority)
{
    int status = api_check_priority(priority);

    message_unfold(message);
    if (!status)
        message->headers.priority = priority;
    return status;
}

int muster_message_set_ttl(muster_message *message, int64_t ttl_ms)
{
    int status = api_check_duration("a lifetime", ttl_ms);

    message_unfold(message);
    if (status)
        return status;
    message->ttl_ms = ttl_ms;
    message->end_ms = 0;
    return MUSTER_OK;
}

int muster_message_set_expiration(muster_message *message, int64_t expiration_ms)
{
    if (expiration_ms < 0)
        return api_fail(MUSTER_EINVAL, "an expiration cannot be negative");
    message_unfold(message);
    message->ttl_ms = 0;
    message->end_ms = expiration_ms;
    return MUSTER_OK;
}

int muster_message_set_delay(muster_message *message, int64_t delay_ms)
{
    int status = api_check_duration("a delay", delay_ms);

    message_unfold(message);
    if (!status)
        message->delay_ms = delay_ms;
    return status;
}

void muster_message_set_transient(muster_message *message, bool transient)
{
    message_unfold(message);
    message->headers.transient = transient;
}

void muster_message_set_textual(muster_message *message, bool textual)
{
    message_unfold(message);
    message->headers.textual = textual;
}

static int set_header(muster_message *message, struct slice name, const muster_value *value)
{
    bool is_type = slice_equal(name, slice_of("JMSType"));

    if (!is_type && !slice_equal(name, slice_of("JMSCorrelationID")))
        return api_fail(MUSTER_EINVAL,
                        "\"%.*s\" cannot be set: names that start with JMS are reserved",
                        (int)utf8_valid_prefix(name.data, MIN(name.size, 64)), name.data);
    if (value->type != MUSTER_STR && value->type != MUSTER_NIL)
        return api_fail(MUSTER_EINVAL, "%.*s must be a string", (int)name.size, name.data);
    struct slice text = value->type == MUSTER_STR ? value_bytes(value) : slice_of(NULL);
    return is_type ? set_type(message, text) : set_correlation_id(message, text);
}

static void show_own_properties(muster_message *message)
{
    const struct fields *own = &message->own;
    message->properties =
        (muster_value){MUSTER_MAP, .count = own->name_count, own->named.data, own->named.size};
}

/* Sets a header, or appends a property whatever others there are. */
static int add(muster_message *message, struct slice name, const muster_value *value)
{
    struct fields *own = &message->own;

    if (name.size == 0)
        return api_fail(MUSTER_EINVAL, "a property needs a name");
    if (message_is_header(name))
        return set_header(message, name, value);
    if (own->name_count < message->properties.count) { /* those that it came with */
        buffer_truncate(&own->named, 0);
        buffer_append(&own->named, message->properties.data, message->properties.size);
        if (own->named.failed)
            return api_no_memory();
        own->name_count = message->properties.count;
    }
    int status = fields_add(own, name, value, false);
    show_own_properties(message);
    return status;
}

/* Removes the first of `count` properties that has this name. */
static void remove_property(muster_message *message, struct slice name, size_t count)
{
    muster_value rest = message->properties, key, value;
    struct buffer *pairs = &message->own.named;

    for (; count > 0; count--) {
        size_t start = pairs->size - rest.size;
        if (muster_map_next(&rest, &key, &value) && slice_equal(value_bytes(&key), name)) {
            memmove(pairs->data + start, rest.data, rest.size);
            buffer_truncate(pairs, start + rest.size);
            message->own.name_count--;
            show_own_properties(message);
            return;
        }
    }
}

int muster_message_set(muster_message *message, const char *name, muster_value value)
{
    size_t before = muster_message_properties(message).count;
    int status = add(message, slice_of(name), &value);

    if (message->properties.count > before)
        remove_property(message, slice_of(name), before);
    return status;
}

static int check_draft(const muster_tuple *tuple)
{
    muster_value names = muster_tuple_names(tuple), key;

    if (tuple->fields.arity > 1)
        return api_fail(MUSTER_EINVAL, "a message has one body, and this has %zu fields",
                        tuple->fields.arity);
    if (tuple->key)
        return api_fail(MUSTER_EINVAL, "a message cannot have a unique key");
    int status = names.count > 1 ? map_find_repeat(&names, &key) : MUSTER_OK;
    if (status == MUSTER_ENOMEM)
        return api_no_memory();
    return status ? api_fail(MUSTER_EINVAL, "the name \"%.*s\" is given twice",
                             (int)utf8_valid_prefix(key.data, MIN(key.size, 64)), key.data)
                  : MUSTER_OK;
}

static muster_message *from_draft(const muster_tuple *tuple)
{
    muster_value body = tuple->fields.arity ? muster_tuple_field(tuple, 1) : muster_nil();
    muster_message *message = check_draft(tuple) ? NULL : muster_message_new(body);

    if (!message)
        return NULL;
    for (muster_value names = muster_tuple_names(tuple), key, value;
         muster_map_next(&names, &key, &value);) {
        if (add(message, value_bytes(&key), &value)) {
            muster_message_free(message);
            return NULL;
        }
    }
    message->headers.priority = tuple->priority;
    message->headers.transient = tuple->transient;
    message->ttl_ms = tuple->ttl_ms;
    message->delay_ms = tuple->delay_ms;
    return message;
}

muster_message *muster_message_of(const muster_tuple *tuple)
{
    if (!tuple) {
        error_format(api_error(), MUSTER_EINVAL, "the tuple is NULL");
        return NULL;
    }
    if (!tuple->fetched)
        return from_draft(tuple);
    struct item item = tuple_as_item(tuple);
    muster_message *message = message_from_item(&item);
    if (!message)
        (void)api_no_memory();
    return message;
}

muster_message *message_from_format(const char *format, va_list *args)
{
    muster_tuple *tuple = tuple_from_format(format, args);
    muster_message *message = tuple ? from_draft(tuple) : NULL;

    muster_tuple_free(tuple);
    return message;
}

muster_message *muster_messagef(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    muster_message *message = message_from_format(format, &args);
    va_end(args);
    return message;
}

muster_value muster_message_body(const muster_message *message)
{
    muster_value body;

    value_decode(message->body.data, &body);
    return body;
}

const char *muster_message_text(muster_message *message)
{
    if (muster_message_body(message).type != MUSTER_STR)
        return NULL;
    message_terminate(message);
    return muster_message_body(message).data;
}

muster_value muster_message_properties(const muster_message *message)
{
    message_unfold(message);
    return message->properties;
}

muster_value muster_message_get(const muster_message *message, const char *name)
{
    return fields_find(muster_message_properties(message), slice_of(name));
}

const muster_headers *muster_message_headers(const muster_message *message)
{
    message_unfold(message);
    return &message->headers;
}
