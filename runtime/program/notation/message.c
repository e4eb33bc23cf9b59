#include "runtime/program/notation/message.h"

#include "runtime/program/notation/copy.h"
#include "runtime/program/notation/json.h"

#define QUEUE_PREFIX "queue:"
#define TOPIC_PREFIX "topic:"

/* What follows the prefix, or NULL if the text starts otherwise. */
static const char *after(const char *prefix, const char *text)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static muster_destination parse_reply_to(const char *text)
{
    const char *topic = after(TOPIC_PREFIX, text), *queue = after(QUEUE_PREFIX, text);
    return topic ? muster_topic(topic) : muster_queue(queue ? queue : text);
}

/* Returns the library's status. */
static int set_headers(muster_message *message, const struct arguments *arguments)
{
    int status = arguments->type ? muster_message_set_type(message, arguments->type) : MUSTER_OK;

    if (!status && arguments->correlation_id)
        status = muster_message_set_correlation_id(message, arguments->correlation_id);
    if (!status && arguments->reply_to)
        status = muster_message_set_reply_to(message, parse_reply_to(arguments->reply_to));
    return status;
}

int message_make(const muster_tuple *tuple, const struct arguments *arguments,
                 muster_message **message, struct problem *problem)
{
    size_t fields = muster_tuple_fields(tuple).count;

    *message = NULL;
    if (fields > 1)
        return problem_set(problem,
                           "a message has one field, its body, but this has %zu. As a line of "
                           "JSON, a body that is an array is [[1,2]]",
                           fields);
    *message = muster_message_of(tuple);
    int code = problem_check(problem, *message ? set_headers(*message, arguments) : MUSTER_EINVAL);
    if (code) {
        muster_message_free(*message);
        *message = NULL;
    }
    return code;
}

int message_content(const muster_tuple *tuple, muster_tuple **content, struct problem *problem)
{
    muster_message *message = muster_message_of(tuple);

    *content = muster_tuple_new();
    int code = message && *content ? EXIT_DONE : problem_no_memory(problem);
    if (!code)
        code =
            problem_check(problem, muster_tuple_add(*content, NULL, muster_message_body(message)));
    if (!code)
        code = tuple_copy_names(*content, muster_message_properties(message), NULL, problem);
    muster_message_free(message);
    return code;
}

static void print_key(struct text *out, const char *key)
{
    text_put(out, ",\"");
    text_put(out, key);
    text_put(out, "\":");
}

static void print_member(struct text *out, const char *key, muster_value value)
{
    print_key(out, key);
    print_value(out, value);
}

static muster_value text_or_nil(const char *text)
{
    return text ? muster_str(text) : muster_nil();
}

static void print_text_if_set(struct text *out, const char *key, const char *text)
{
    if (text)
        print_member(out, key, muster_str(text));
}

static void print_moment_if_set(struct text *out, const char *key, int64_t ms)
{
    if (ms)
        print_member(out, key, muster_int(ms));
}

/* As --reply-to reads it. A queue's name is bare where it can be, to suit `muster send`. */
static void print_reply_to(struct text *out, muster_destination to)
{
    struct text spelled = {0};

    if (to.kind == MUSTER_TOPIC)
        text_put(&spelled, TOPIC_PREFIX);
    else if (after(TOPIC_PREFIX, to.name) || after(QUEUE_PREFIX, to.name))
        text_put(&spelled, QUEUE_PREFIX);
    text_put(&spelled, to.name);
    print_key(out, "reply_to");
    print_string(out, text_slice(&spelled));
    out->failed |= spelled.failed;
    text_free(&spelled);
}

static void print_object(struct text *out, muster_message *message, bool with_lease)
{
    const muster_headers *headers = muster_message_headers(message);

    text_put(out, "{\"id\":");
    print_value(out, text_or_nil(headers->id));
    print_member(out, "destination", text_or_nil(headers->destination.name));
    print_member(out, "body", muster_message_body(message));
    print_member(out, "properties", muster_message_properties(message));
    print_member(out, "priority", muster_int(headers->priority));
    print_member(out, "delivery_count", muster_int(headers->delivery_count));
    print_moment_if_set(out, "timestamp", headers->timestamp_ms);
    print_member(out, "redelivered", muster_bool(headers->redelivered));
    print_member(out, "persistent", muster_bool(!headers->transient));
    print_text_if_set(out, "type", headers->type);
    print_text_if_set(out, "correlation_id", headers->correlation_id);
    if (headers->reply_to.name)
        print_reply_to(out, headers->reply_to);
    print_moment_if_set(out, "expiration", headers->expiration_ms);
    print_moment_if_set(out, "delivery_time", headers->delivery_time_ms);
    print_text_if_set(out, "reason", headers->reason);
    print_text_if_set(out, "lease", with_lease ? headers->lease : NULL);
    text_put(out, "}");
}

void print_message(struct text *out, muster_message *message)
{
    print_object(out, message, false);
}

static void print_as_message(struct text *out, const muster_tuple *tuple, bool with_lease)
{
    muster_message *message = muster_message_of(tuple);

    if (message)
        print_object(out, message, with_lease);
    else
        out->failed = true;
    muster_message_free(message);
}

void print_received(struct text *out, const muster_tuple *tuple)
{
    print_as_message(out, tuple, false);
}

void print_received_leased(struct text *out, const muster_tuple *tuple)
{
    print_as_message(out, tuple, true);
}
