#include "runtime/node/client.h"

#include <assert.h>

#include "base/pack.h"

enum {
    OUTPUT_BYTES = 128 << 10 /* calls are framed this far ahead of the socket */
};

void client_init(struct client *client)
{
    *client = (struct client){0};
    list_init(&client->unsent);
}

void client_free(struct client *client)
{
    assert(client->calls.count == 0);
    buffer_free(&client->input);
    buffer_free(&client->output);
}

/* Callbacks may retire any call, so a walk over them goes by number. */
static struct call *call_after(const struct client *client, uint64_t *number)
{
    struct call *call = sorted_seek(&client->calls, *number + 1);
    if (call)
        *number = call->number;
    return call;
}

/* A frame that no answer follows. */
static void send_control(struct client *client, enum wire_op op, uint64_t number, uint64_t argument)
{
    size_t start = frame_begin(&client->output, op, number, 2);
    pack_uint(&client->output, 0);
    pack_uint(&client->output, argument);
    frame_end(&client->output, start);
}

void client_confirm(struct client *client)
{
    if (client->retired.owed && client->state == CLIENT_READY)
        send_control(client, WIRE_CONFIRM, client->retired.first, client->retired.last);
    client->retired.owed = false;
    client->retired.first = client->retired.last + 1;
}

void client_beat(struct client *client)
{
    if (client->state != CLIENT_OFFLINE && client->output.size == 0)
        send_control(client, WIRE_CONFIRM, 0, 0);
}

bool client_submit(struct client *client, struct call *call)
{
    if (!sorted_add(&client->calls, client->last_number + 1, call))
        return false;
    call->number = ++client->last_number;
    list_append(&client->unsent, &call->unsent);
    client->open++;
    return true;
}

static void close_call(struct client *client, struct call *call)
{
    client->in_flight -= call->in_flight;
    client->open--;
    call->in_flight = false;
    call->answered = true;
    list_remove(&call->unsent);
}

static void fail(struct client *client, struct call *call, const struct error *error)
{
    client->chain_broken |= wire_breaks_chain(call->chain, error->status);
    close_call(client, call);
    call->on_failure(call, error);
}

static bool may_have_changed(const struct call *call)
{
    return call->sent && call->safety >= CALL_ONCE;
}

static bool may_hold(const struct call *call)
{
    return call->sent && call->safety == CALL_REPEATABLE;
}

/* A call that an earlier connection may have run is sent again, to learn whether it did. */
void client_cancel(struct client *client, struct call *call)
{
    static const struct error cancelled = {MUSTER_ECANCELED, "cancelled"};

    if (call->answered || call->cancelled)
        return;
    call->cancelled = true;
    if (call->in_flight) {
        if (call->deadline_ms)
            send_control(client, WIRE_CANCEL, call->number, 0);
    } else if (may_hold(call) ? client->state != CLIENT_READY : !may_have_changed(call)) {
        client->shift += may_hold(call);
        if (may_hold(call) && client->state != CLIENT_OFFLINE) /* the hello has the old shift */
            send_control(client, WIRE_CANCEL, call->number, client->shift);
        fail(client, call, &cancelled);
    }
}

void client_cancel_waits(struct client *client)
{
    uint64_t number = 0;
    for (struct call *call; (call = call_after(client, &number));)
        if (call->deadline_ms)
            client_cancel(client, call);
}

void client_return(struct client *client, struct call *call)
{
    assert(call->answered && call->op == WIRE_TAKE);
    call->op = WIRE_RETURN;
    call->safety = CALL_LOOKS;
    call->deadline_ms = 0;
    call->args.size = call->arg_count = 0;
    call->answered = call->cancelled = false;
    list_append(&client->unsent, &call->unsent);
    client->open++;
}

void client_retire(struct client *client, struct call *call)
{
    assert(call->answered);
    sorted_remove(&client->calls, call->number);
    if (call->number != client->retired.last + 1) {
        client_confirm(client);
        client->retired.first = call->number;
    }
    client->retired.last = call->number;
    client->retired.owed |= call->sent && call->safety != CALL_LOOKS;
}

static void fail_as_unknown(struct client *client, struct call *call, const char *cause)
{
    struct error error;
    error_format(&error, MUSTER_EUNKNOWN, "%s; the outcome is unknown", cause);
    fail(client, call, &error);
}

void client_give_up(struct client *client, const struct error *cause)
{
    uint64_t number = 0, last = client->last_number;
    struct error error;

    assert(client->state == CLIENT_OFFLINE);
    client->shift++;
    error_format(&error, cause->status, "%s; nothing was changed", cause->text);
    for (struct call *call; (call = call_after(client, &number)) && number <= last;) {
        if (call->answered || (wire_streams(call->op) && call->sent))
            continue;
        if (may_have_changed(call))
            fail_as_unknown(client, call, cause->text);
        else
            fail(client, call, &error);
    }
}

void client_connect(struct client *client)
{
    assert(client->state == CLIENT_OFFLINE);
    client->state = CLIENT_CONNECTED;
    size_t start = frame_begin(&client->output, WIRE_HELLO, 0, 5);
    pack_uint(&client->output, 0);
    pack_uint(&client->output, WIRE_VERSION);
    pack_uint(&client->output, client->id);
    pack_uint(&client->output, client->shift);
    pack_uint(&client->output, client->promised_ms);
    frame_end(&client->output, start);
}

void client_disconnect(struct client *client)
{
    uint64_t number = 0;
    struct call *call;

    client->state = CLIENT_OFFLINE;
    client->in_flight = 0;
    client->beat_ms = 0;
    buffer_free(&client->input);
    buffer_free(&client->output);
    while ((call = call_after(client, &number))) {
        call->in_flight = false;
        list_remove(&call->unsent);
        if (!call->answered)
            list_append(&client->unsent, &call->unsent);
    }
    /* A cancellation that was on its way has nothing left to wait for. */
    for (number = 0; (call = call_after(client, &number));) {
        if (call->cancelled && !call->answered) {
            call->cancelled = false;
            client_cancel(client, call);
        }
    }
}

/* Confirmations may have been lost with the old connection, so all that is retired is confirmed. */
static void resume_session(struct client *client)
{
    uint64_t first = 1, number = 0;

    for (; call_after(client, &number); first = number + 1)
        if (first < number)
            send_control(client, WIRE_CONFIRM, first, number - 1);
    if (first <= client->last_number)
        send_control(client, WIRE_CONFIRM, first, client->last_number);
}

static void start_session(struct client *client)
{
    uint64_t number = 0;

    for (struct call *call; (call = call_after(client, &number));)
        if (!call->answered && may_have_changed(call))
            fail_as_unknown(
                client, call,
                "the connection was lost, and the node has since forgotten this client");
}

static const char transients_lost[] = "the node restarted, and lost what was transient";

static void note_restart(struct client *client)
{
    uint64_t number = 0;

    for (struct call *call; (call = call_after(client, &number));) {
        call->outlived = call->sent;
        if (!call->answered && call->sent && call->safety == CALL_TRANSIENT)
            fail_as_unknown(client, call, transients_lost);
    }
}

static int malformed(struct error *error)
{
    return error_set(error, MUSTER_EPROTOCOL, "the node sent a frame that makes no sense here");
}

static int read_refusal(struct reader *reply, struct error *error)
{
    int64_t status = read_int(reply);
    struct slice text = read_str(reply);

    if (reply->bad || status >= 0 || status < INT16_MIN || status == MUSTER_EPENDING)
        return malformed(error);
    return error_set(error, (int)status, "%.*s", (int)text.size, text.data);
}

static int receive_opening(struct client *client, uint64_t kind, struct reader *reply,
                           struct error *error)
{
    if (kind == WIRE_REFUSAL)
        return read_refusal(reply, error);
    uint64_t value = read_uint(reply);
    if (kind == WIRE_GREETING && client->state == CLIENT_CONNECTED) {
        client->state = CLIENT_GREETED;
        return MUSTER_OK;
    }
    if (kind == WIRE_BEAT && client->state >= CLIENT_GREETED && value > 0) {
        client->beat_ms = (int64_t)MIN(value, client->promised_ms);
        return MUSTER_OK;
    }
    if (kind != WIRE_ANSWER || client->state != CLIENT_GREETED || value == 0)
        return malformed(error);
    uint64_t start = read_uint(reply);
    bool known = value == client->id, restarted = start != client->start;
    client->id = value;
    client->start = start;
    client->state = CLIENT_READY;
    if (known)
        resume_session(client);
    else
        start_session(client);
    if (known && restarted)
        note_restart(client);
    return MUSTER_OK;
}

static void receive_refusal(struct client *client, struct call *call, struct reader *reply)
{
    struct error refusal;
    int status = read_refusal(reply, &refusal);

    if (status == MUSTER_ETIMEOUT && call->cancelled)
        error_format(&refusal, MUSTER_ECANCELED, "cancelled");
    if (status == MUSTER_ELEASE && call->outlived && call->safety == CALL_TRANSIENT_FINISH)
        fail_as_unknown(client, call, transients_lost);
    else
        fail(client, call, &refusal);
}

static int receive_frame(struct client *client, struct slice frame, struct error *error)
{
    struct reader reply = reader_open(frame.data);
    uint64_t kind = read_uint(&reply), number = read_uint(&reply);
    struct call *call = sorted_get(&client->calls, number);

    if (!reply.bad && number == 0)
        return receive_opening(client, kind, &reply, error);
    if (reply.bad || !call || !call->in_flight)
        return malformed(error);
    if (kind == WIRE_REFUSAL) {
        receive_refusal(client, call, &reply);
        return MUSTER_OK;
    }
    if (kind != WIRE_ANSWER && (kind != WIRE_EVENT || !wire_streams(call->op)))
        return malformed(error);
    call->chain = WIRE_UNCHAINED; /* what becomes of a stream that has begun stops no other */
    if (!wire_streams(call->op))
        close_call(client, call);
    call->on_reply(call, (enum wire_reply)kind, &reply);
    return MUSTER_OK;
}

int client_receive(struct client *client, struct slice bytes, struct error *error)
{
    bool direct = client->input.size == 0; /* as is usual, which saves a copy */
    struct slice frame;
    int status;

    if (!direct)
        buffer_append(&client->input, bytes.data, bytes.size);
    struct slice rest = direct ? bytes : buffer_slice(&client->input);
    while (!(status = frame_next(rest, &frame, error)) &&
           !(status = receive_frame(client, frame, error))) {
        rest.data += WIRE_HEADER_BYTES + frame.size;
        rest.size -= WIRE_HEADER_BYTES + frame.size;
    }
    if (status != MUSTER_EPENDING)
        return status;
    if (direct)
        buffer_append(&client->input, rest.data, rest.size);
    else
        buffer_consume(&client->input, client->input.size - rest.size);
    return client->input.failed ? error_no_memory(error) : MUSTER_OK;
}

static int64_t timeout_ms(const struct call *call, int64_t now_ms)
{
    if (call->cancelled || call->deadline_ms == 0)
        return 0;
    return call->deadline_ms == NEVER ? MUSTER_FOREVER : MAX(call->deadline_ms - now_ms, 0);
}

static void send_call(struct client *client, struct call *call, int64_t now_ms)
{
    enum wire_chain chain = call->chain && client->chain_broken ? WIRE_CHAIN_BROKEN : call->chain;
    size_t start = frame_begin(&client->output, call->op + WIRE_CHAIN_UNIT * chain, call->number,
                               1 + call->arg_count);

    pack_int(&client->output, timeout_ms(call, now_ms));
    pack_raw(&client->output, call->args);
    frame_end(&client->output, start);
    call->sent = call->in_flight = true;
    client->in_flight++;
}

/* Statistics need no session, and a node that has no leader can give nothing else. */
static bool may_send(const struct client *client)
{
    if (list_empty(&client->unsent) || client->state == CLIENT_OFFLINE)
        return false;
    const struct call *next = CONTAINER_OF(client->unsent.next, struct call, unsent);

    return (client->state == CLIENT_READY || next->op == WIRE_STATS) &&
           client->in_flight < WIRE_WINDOW && client->output.size < OUTPUT_BYTES;
}

int client_output(struct client *client, int64_t now_ms, struct slice *bytes, struct error *error)
{
    if (client->state == CLIENT_READY && may_send(client))
        client_confirm(client);
    while (may_send(client))
        send_call(client, CONTAINER_OF(list_shift(&client->unsent), struct call, unsent), now_ms);
    *bytes = buffer_slice(&client->output);
    return client->output.failed ? error_no_memory(error) : MUSTER_OK;
}

void client_sent(struct client *client, size_t size)
{
    buffer_consume(&client->output, size);
}

void client_leave(struct client *client)
{
    if (client->state >= CLIENT_GREETED)
        send_control(client, WIRE_BYE, 0, 0);
}
