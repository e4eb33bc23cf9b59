/* What each frame does, and the two that begin and end a conversation. */
#include <inttypes.h>
#include <strings.h>

#include "runtime/program/gateway/stomp_client.h"

enum {
    LEAST_BEAT_MS = 100,
    BEAT_MARGIN_MS = 500, /* a client may be silent for two intervals and this */
    NODE_PATIENCE_MS = 10000,
};

int stomp_require(struct stomp_client *client, const struct stomp_frame *frame, const char *name,
                  const char **value)
{
    if ((*value = frame_header(frame, name)))
        return MUSTER_OK;
    stomp_refuse(client, "the frame needs the header %s", name);
    return MUSTER_EINVAL;
}

int stomp_require_id(struct stomp_client *client, const struct stomp_frame *frame, const char *name,
                     const char **value)
{
    int status = stomp_require(client, frame, name, value);

    if (!status && strlen(*value) > STOMP_MAX_ID_BYTES)
        return stomp_refuse(client, "the header %s may take %d bytes", name, STOMP_MAX_ID_BYTES);
    return status;
}

int stomp_number(struct stomp_client *client, const struct stomp_frame *frame, const char *name,
                 int64_t *number)
{
    const char *value = frame_header(frame, name);

    if (value && !frame_number(slice_of(value), number))
        return stomp_refuse(client, "%s must be a whole number, 0 or more", name);
    return MUSTER_OK;
}

bool stomp_says(const struct stomp_frame *frame, const char *name, const char *word)
{
    const char *value = frame_header(frame, name);
    return value && strcasecmp(value, word) == 0;
}

/* Moves out the next item of a list with commas, less the spaces around it. */
static struct slice next_item(const char **list)
{
    const char *start = *list + strspn(*list, " ");
    size_t size = strcspn(start, ",");

    *list = start + size + (start[size] == ',');
    while (size > 0 && start[size - 1] == ' ')
        size--;
    return (struct slice){start, size};
}

static const char *const versions[] = {
    [STOMP_1_0] = "1.0",
    [STOMP_1_1] = "1.1",
    [STOMP_1_2] = "1.2",
};

static enum stomp_version best_version(const char *accepted)
{
    enum stomp_version best = accepted ? STOMP_UNAGREED : STOMP_1_0;

    while (accepted && *accepted) {
        struct slice item = next_item(&accepted);
        for (enum stomp_version version = best + 1; version <= STOMP_1_2; version++)
            if (slice_equal(item, slice_of(versions[version])))
                best = version;
    }
    return best;
}

/* How often each side is to show that it lives, or 0. */
struct beats {
    int64_t client_ms, node_ms;
};

static bool read_beat(const char **list, int64_t *ms)
{
    bool valid = frame_number(next_item(list), ms);

    if (*ms)
        *ms = MIN(MAX(*ms, LEAST_BEAT_MS), MUSTER_MAX_DURATION_MS);
    return valid;
}

static int read_beats(struct stomp_client *client, const char *list, struct beats *beats)
{
    if (list &&
        (!read_beat(&list, &beats->client_ms) || !read_beat(&list, &beats->node_ms) || *list))
        return stomp_refuse(client, "heart-beat must be two numbers of milliseconds, as in 0,5000");
    return MUSTER_OK;
}

/* ActiveMQ's ids often have a colon, which the library's cannot. */
static void spell_client_id(struct text *out, const char *id)
{
    for (const char *c = id; *c; c++) {
        if (*c == ':' || *c == '%' || (*c == '$' && c == id))
            text_format(out, "%%%02X", *c);
        else
            text_add(out, c, 1);
    }
}

static int reach_node(struct stomp_client *client, const char *given_id)
{
    struct text id = {0};

    spell_client_id(&id, given_id ? given_id : "");
    client->has_id = id.size > 0;
    muster_options options = {
        .connect_ms = NODE_PATIENCE_MS, .client_id = id.data, .label = "stomp"};
    int status = id.failed ? stomp_no_memory(client)
                           : muster_node_connect(client->gateway->node, &options, &client->space);
    text_free(&id);
    return status ? status : stomp_await_node(client);
}

static int welcome(struct stomp_client *client, struct beats beats)
{
    struct text frame = {0};

    text_format(&frame,
                "CONNECTED\nversion:%s\nserver:Muster/%s\nsession:%" PRIx64 "\nheart-beat:%" PRId64
                ",%" PRId64 "\n",
                versions[client->reader.version], muster_version(), uv_hrtime(), beats.node_ms,
                beats.client_ms);
    frame_put_body(&frame, slice_of(NULL));
    conduit_allow_silence(client->conduit,
                          beats.client_ms ? 2 * beats.client_ms + BEAT_MARGIN_MS : NEVER);
    if (beats.node_ms)
        stomp_beat(client, beats.node_ms / 2);
    return stomp_answer(client, &frame);
}

static int connect_client(struct stomp_client *client, const struct stomp_frame *frame)
{
    enum stomp_version version = best_version(frame_header(frame, "accept-version"));
    struct beats beats = {0};
    int status;

    if (client->space)
        return stomp_refuse(client, "the client is connected already");
    if (!version)
        return stomp_refuse(client, "the supported versions of STOMP are 1.0, 1.1 and 1.2");
    const char *denial = conduit_log_in(client->conduit, slice_of(frame_header(frame, "passcode")));
    if (denial)
        return stomp_refuse(client, "%s", denial);
    if (version > STOMP_1_0 &&
        (status = read_beats(client, frame_header(frame, "heart-beat"), &beats)))
        return status;
    client->reader.version = version;
    status = reach_node(client, frame_header(frame, "client-id"));
    return status ? status : welcome(client, beats);
}

/* By its RECEIPT, what was delivered under ack:auto is gone, and the rest is back in its place. */
static int disconnect_client(struct stomp_client *client, const struct stomp_frame *frame)
{
    (void)frame;
    transactions_abort(client);
    if (!stomp_is_settled(client)) {
        subscriptions_stop(client);
        return MUSTER_EPENDING;
    }
    subscriptions_close(client);
    client->ending = true;
    return stomp_await_node(client);
}

int stomp_run(struct stomp_client *client, const struct stomp_frame *frame)
{
    static int (*const handlers[])(struct stomp_client *, const struct stomp_frame *) = {
        [FRAME_CONNECT] = connect_client,
        [FRAME_STOMP] = connect_client,
        [FRAME_SEND] = stomp_send,
        [FRAME_SUBSCRIBE] = stomp_subscribe,
        [FRAME_UNSUBSCRIBE] = stomp_unsubscribe,
        [FRAME_ACK] = stomp_acknowledge,
        [FRAME_NACK] = stomp_acknowledge,
        [FRAME_BEGIN] = stomp_begin,
        [FRAME_COMMIT] = stomp_commit,
        [FRAME_ABORT] = stomp_abort,
        [FRAME_DISCONNECT] = disconnect_client,
    };
    return handlers[frame->command](client, frame);
}
