/* A STOMP client's life: its turns, its line of steps, and its end. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/program/gateway/stomp_client.h"

/* With this much under way, a client's further frames wait, and it is not read. */
enum {
    MAX_STEPS = 4096,
    MAX_STEP_BYTES = 4 << 20,
};

struct stomp {
    struct list clients;
};

/* A call that is under way, or what is to be said once those before it are done. */
struct step {
    struct list link;
    muster_future *future;
    int harmless;
    size_t bytes;
    struct list deliveries; /* that it settles, and that go back if it fails */
    struct text answer, failure;
    bool of_chore, closes_frame;
    char *receipt; /* of the frame that it closes */
};

static void on_turn(uv_idle_t *turn);

void stomp_wake(struct stomp_client *client)
{
    if (!uv_is_closing((uv_handle_t *)&client->turn))
        uv_idle_start(&client->turn, on_turn);
}

static void on_done(muster_future *future, int status, void *client)
{
    (void)future, (void)status;
    stomp_wake(client);
}

void stomp_wake_on(struct stomp_client *client, muster_future *future)
{
    muster_future_then(future, on_done, client);
}

int stomp_refuse(struct stomp_client *client, const char *format, ...)
{
    va_list arguments;
    char cause[512];

    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    text_repair(cause, strlen(cause));
    text_resize(&client->cause, 0);
    text_put(&client->cause, cause);
    return MUSTER_EINVAL;
}

bool stomp_is_heard(const struct stomp_client *client)
{
    return client->conduit && conduit_unsent(client->conduit) < CONDUIT_MAX_UNSENT;
}

bool stomp_is_settled(const struct stomp_client *client)
{
    return list_empty(&client->steps) && list_empty(&client->departing);
}

int stomp_flush(struct stomp_client *client)
{
    bool failed = client->out.failed;

    if (client->conduit && !failed) {
        conduit_send(client->conduit, text_slice(&client->out));
        client->bytes_sent += client->out.size;
        uv_timer_again(&client->heart);
    }
    text_free(&client->out);
    return failed ? stomp_no_memory(client) : MUSTER_OK;
}

static void on_heart(uv_timer_t *heart)
{
    struct stomp_client *client = heart->data;

    if (!client->conduit || conduit_unsent(client->conduit) > 0)
        return;
    text_put(&client->out, "\n");
    stomp_flush(client);
}

void stomp_beat(struct stomp_client *client, int64_t interval_ms)
{
    uv_timer_start(&client->heart, on_heart, (uint64_t)interval_ms, (uint64_t)interval_ms);
}

static struct step *step_new(struct stomp_client *client)
{
    struct step *step = calloc(1, sizeof *step);

    if (step) {
        list_init(&step->deliveries);
        list_append(&client->steps, &step->link);
        client->steps_begun++;
    }
    return step;
}

static void step_free(struct stomp_client *client, struct step *step)
{
    client->steps_done++;
    client->step_bytes -= step->bytes;
    muster_future_free(step->future);
    deliveries_abandon(client, &step->deliveries);
    text_free(&step->answer);
    text_free(&step->failure);
    free(step->receipt);
    free(step);
}

static void drop_steps(struct stomp_client *client)
{
    for (struct list *link; (link = list_shift(&client->steps));)
        step_free(client, CONTAINER_OF(link, struct step, link));
}

int stomp_await(struct stomp_client *client, muster_future *future, int harmless)
{
    struct step *step = step_new(client);

    if (!step) {
        muster_future_free(future);
        return stomp_no_memory(client);
    }
    step->future = future;
    step->harmless = harmless;
    step->of_chore = client->in_chore;
    stomp_wake_on(client, future);
    return step->of_chore ? MUSTER_OK : muster_future_chain(future, harmless != MUSTER_OK);
}

static struct step *last_step(const struct stomp_client *client)
{
    return CONTAINER_OF(client->steps.prev, struct step, link);
}

void stomp_entrust(struct stomp_client *client, struct list *deliveries)
{
    for (struct list *link; (link = list_shift(deliveries));)
        list_append(&last_step(client)->deliveries, link);
}

int stomp_await_node(struct stomp_client *client)
{
    muster_future *future;
    int status = muster_put_back_async(client->space, NULL, 0, &future);

    return status ? status : stomp_await(client, future, MUSTER_OK);
}

int stomp_answer(struct stomp_client *client, struct text *frame)
{
    struct step *step = step_new(client);

    if (!step) {
        text_free(frame);
        return stomp_no_memory(client);
    }
    step->answer = *frame;
    stomp_wake(client);
    return MUSTER_OK;
}

/* The steps since `begun` belong together, and a failure of any of them names this receipt. */
static void close_steps(struct stomp_client *client, uint64_t begun, const char *receipt,
                        size_t bytes)
{
    if (client->steps_begun == begun)
        return;
    struct step *last = last_step(client);

    last->closes_frame = true;
    last->receipt = receipt ? strdup(receipt) : NULL;
    last->bytes = bytes;
    client->step_bytes += bytes;
}

static void hang_up(struct stomp_client *client)
{
    if (client->conduit)
        conduit_close(client->conduit);
    client->conduit = NULL;
}

void stomp_fail(struct stomp_client *client, int status)
{
    struct step *step = client->failed ? NULL : step_new(client);

    if (step)
        text_format(&step->failure, "%s",
                    client->cause.size        ? client->cause.data
                    : status == MUSTER_ENOMEM ? "out of memory"
                                              : muster_error());
    client->ending = client->failed = true;
    stomp_wake(client);
}

static const char *first_receipt(const struct stomp_client *client)
{
    LIST_EACH (link, &client->steps) {
        const struct step *step = CONTAINER_OF(link, struct step, link);
        if (step->closes_frame)
            return step->receipt;
    }
    return NULL;
}

/* The first step has failed, and nothing after it is answered. */
static void send_error(struct stomp_client *client, const char *cause)
{
    enum stomp_version version = client->reader.version;
    const char *receipt = first_receipt(client);

    text_put(&client->out, "ERROR\ncontent-type:text/plain\n");
    frame_put_header(&client->out, version, slice_of("message"), slice_of(cause));
    if (receipt)
        frame_put_header(&client->out, version, slice_of("receipt-id"), slice_of(receipt));
    if (!version)
        text_put(&client->out, "version:1.0,1.1,1.2\n");
    frame_put_body(&client->out, slice_of(cause));
    stomp_flush(client);
    drop_steps(client);
    client->ending = client->failed = true;
}

static void complete_steps(struct stomp_client *client)
{
    while (!list_empty(&client->steps)) {
        struct step *step = CONTAINER_OF(client->steps.next, struct step, link);
        int status = step->future ? muster_future_wait(step->future, 0) : MUSTER_OK;

        if (status == MUSTER_EPENDING)
            return;
        if (status == step->harmless)
            status = MUSTER_OK;
        if (status && step->of_chore) { /* the frames behind it go ahead, and are owed answers */
            stomp_fail(client, status);
            deliveries_abandon(client, &step->deliveries);
        } else if (status || step->failure.size) {
            send_error(client, status ? muster_error() : step->failure.data);
            return;
        }
        if (step->answer.size || step->answer.failed) {
            client->out = step->answer;
            step->answer = (struct text){0};
            if ((status = stomp_flush(client)))
                stomp_fail(client, status);
        }
        list_shift(&client->steps);
        deliveries_free(&step->deliveries);
        step_free(client, step);
    }
}

static int send_receipt(struct stomp_client *client, const char *receipt)
{
    struct text frame = {0};

    text_put(&frame, "RECEIPT\n");
    frame_put_header(&frame, client->reader.version, slice_of("receipt-id"), slice_of(receipt));
    frame_put_body(&frame, slice_of(NULL));
    return stomp_answer(client, &frame);
}

static void run_frame(struct stomp_client *client, enum frame_outcome outcome)
{
    const struct frame *frame = &client->reader.frame;
    const char *receipt = frame_header(frame, "receipt");
    uint64_t begun = client->steps_begun;
    int status = outcome == FRAME_BAD ? stomp_refuse(client, "%s", client->reader.fault)
                                      : stomp_run(client, frame);

    if (!status && receipt && frame->command > FRAME_STOMP)
        status = send_receipt(client, receipt);
    client->repeating = status == MUSTER_EPENDING;
    if (status && !client->repeating)
        stomp_fail(client, status);
    close_steps(client, begun, receipt, frame->headers.size + frame->body.size);
    /* No MESSAGE may precede CONNECTED, and ending a subscription would cancel its making. */
    if (frame->command <= FRAME_STOMP || frame->command == FRAME_SUBSCRIBE)
        client->steps_awaited = client->steps_begun;
}

static bool has_room(const struct stomp_client *client)
{
    return client->steps_done >= client->steps_awaited &&
           client->steps_begun - client->steps_done < MAX_STEPS &&
           client->step_bytes < MAX_STEP_BYTES;
}

/* True if it has run all that have come. */
static bool run_frames(struct stomp_client *client)
{
    while (!client->ending && has_room(client)) {
        enum frame_outcome outcome = client->repeating ? FRAME_WHOLE : frame_read(&client->reader);
        if (outcome == FRAME_PARTIAL)
            return true;
        run_frame(client, outcome);
        if (client->repeating)
            break;
    }
    return false;
}

/* For work that no frame has asked for. */
static void run_chore(struct stomp_client *client, int (*chore)(struct stomp_client *client))
{
    uint64_t begun = client->steps_begun;

    client->in_chore = true;
    int status = chore(client);
    client->in_chore = false;
    if (status)
        stomp_fail(client, status);
    close_steps(client, begun, NULL, 0);
}

static void on_heart_closed(uv_handle_t *heart)
{
    free(heart->data);
}

static void on_turn_closed(uv_handle_t *turn)
{
    struct stomp_client *client = turn->data;
    uv_close((uv_handle_t *)&client->heart, on_heart_closed);
}

static void client_close(struct stomp_client *client)
{
    uv_close((uv_handle_t *)&client->turn, on_turn_closed);
    hang_up(client);
    deliveries_abandon(client, &client->departing);
    transactions_abort(client);
    subscriptions_close(client);
    drop_steps(client);
    destinations_free(client);
    muster_close(client->space);
    frame_reader_free(&client->reader);
    text_free(&client->cause);
    list_remove(&client->link);
}

/* It stays until what is on its way under ack:auto has left, or that would be delivered twice. */
static void wind_up(struct stomp_client *client)
{
    if (stomp_is_settled(client)) {
        client_close(client);
        return;
    }
    if (client->steps_done >= client->steps_awaited) {
        transactions_abort(client);
        subscriptions_close(client);
    }
    if (client->conduit) {
        conduit_log_out(client->conduit);
        conduit_pause(client->conduit, false); /* it may not read until it has finished writing */
    }
}

static void on_turn(uv_idle_t *turn)
{
    struct stomp_client *client = turn->data;

    uv_idle_stop(turn);
    run_chore(client, deliveries_depart);
    complete_steps(client);
    bool hungry = run_frames(client);

    if (client->ending || !stomp_is_heard(client))
        subscriptions_stop(client);
    else
        run_chore(client, subscriptions_feed);
    if (client->ending)
        wind_up(client);
    else if (client->conduit)
        conduit_pause(client->conduit, !hungry);
    else if (hungry)
        client_close(client);
}

static void on_bytes(void *owner, struct slice bytes)
{
    struct stomp_client *client = owner;

    if (client->ending)
        return;
    frame_feed(&client->reader, bytes);
    if (!client->space) /* logging in needs the conduit, which may have ended by the next turn */
        run_frames(client);
    stomp_wake(client);
}

static void on_drained(void *client)
{
    run_chore(client, deliveries_depart);
    stomp_wake(client);
}

static void on_end(void *owner)
{
    struct stomp_client *client = owner;

    hang_up(client);
    stomp_wake(client);
}

static size_t kept_bytes(void *owner)
{
    const struct stomp_client *client = owner;
    return client->reader.input.size + client->transaction_bytes;
}

static void on_excess(void *owner)
{
    struct stomp_client *client = owner;

    if (!client->ending)
        stomp_fail(client,
                   stomp_refuse(client,
                                "the node has reached its limit of buffers, and this client's "
                                "unfinished frames and transactions are among the largest"));
}

static bool share(struct gateway *gateway)
{
    if (!gateway->stomp && (gateway->stomp = malloc(sizeof *gateway->stomp)))
        list_init(&gateway->stomp->clients);
    return gateway->stomp != NULL;
}

void stomp_accept(struct gateway *gateway, struct conduit *conduit)
{
    static const struct conduit_events events = {on_bytes, on_drained, on_end,
                                                 .kept_bytes = kept_bytes, .on_excess = on_excess};
    struct stomp_client *client = share(gateway) ? malloc(sizeof *client) : NULL;

    if (!client) {
        conduit_close(conduit);
        return;
    }
    *client = (struct stomp_client){.gateway = gateway, conduit};
    list_append(&gateway->stomp->clients, &client->link);
    list_init(&client->steps);
    list_init(&client->subscriptions);
    list_init(&client->temporaries);
    list_init(&client->transactions);
    list_init(&client->departing);
    uv_idle_init(gateway->loop, &client->turn);
    uv_timer_init(gateway->loop, &client->heart);
    client->turn.data = client->heart.data = client;
    conduit_own(conduit, &events, client);
}

void stomp_close(struct gateway *gateway)
{
    if (!gateway->stomp)
        return;
    LIST_EACH (link, &gateway->stomp->clients)
        client_close(CONTAINER_OF(link, struct stomp_client, link));
    free(gateway->stomp);
    gateway->stomp = NULL;
}
