/* A STOMP client's life: its turns, the frames that it runs in them, and its end. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/program/gateway/stomp_client.h"

enum {
    READ_AHEAD_BYTES = 64 << 10,
    PASSING_SHARE = 4, /* of the budget, past which frames wait their turn to be run */
    MODEST_BYTES = 1 << 10,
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

static void hang_up(struct stomp_client *client)
{
    if (client->conduit)
        conduit_close(client->conduit);
    client->conduit = NULL;
}

static size_t kept_bytes(const struct stomp_client *client)
{
    return frame_reader_bytes(&client->reader) + client->transaction_bytes;
}

/* Its own goes first, since a frame that has been run has moved from there to the other. */
static void do_accounts(struct stomp_client *client)
{
    struct stomp *all = client->gateway->stomp;

    account_set(&client->account, kept_bytes(client));
    account_set(&all->passing, all->step_memory);
}

static void run_frame(struct stomp_client *client, enum frame_outcome outcome, size_t bytes)
{
    const struct stomp_frame *frame = &client->reader.frame;
    const char *receipt = frame_header(frame, "receipt");
    uint64_t begun = client->steps_begun;
    int status = outcome == FRAME_BAD ? stomp_refuse(client, "%s", client->reader.fault)
                                      : stomp_run(client, frame);

    if (!status && receipt && frame->command > FRAME_STOMP)
        status = stomp_receipt(client, receipt);
    client->repeating = status == MUSTER_EPENDING;
    if (status && !client->repeating)
        stomp_fail(client, status);
    steps_close(client, begun, receipt, bytes);
    /* No MESSAGE may precede CONNECTED, and ending a subscription would cancel its making. */
    if (frame->command <= FRAME_STOMP || frame->command == FRAME_SUBSCRIBE)
        client->steps_awaited = client->steps_begun;
    if (!status)
        frame_pass(&client->reader);
    do_accounts(client);
}

/* What is on its way to the node cannot be dropped, so it gets only a share of the budget. */
static bool is_crowded(const struct stomp *all)
{
    return all->passing.bytes >= all->passing.budget->most / PASSING_SHARE;
}

/* These pass the waiting clients, so that a slow disk stops nobody who has no need of it. */
static bool is_modest(const struct stomp_client *client, size_t bytes)
{
    return !client->space || (bytes <= MODEST_BYTES && list_empty(&client->steps));
}

/* True if it has run all that have come. */
static bool run_frames(struct stomp_client *client)
{
    struct stomp *all = client->gateway->stomp;
    bool is_next = list_empty(&all->waiting) || all->waiting.next == &client->waiting;

    if (is_next && !is_crowded(all))
        list_remove(&client->waiting);
    while (!client->ending && steps_have_room(client, 0)) {
        enum frame_outcome outcome = frame_read(&client->reader);
        if (outcome == FRAME_PARTIAL)
            return true;
        size_t bytes = stomp_load(client, &client->reader.frame);
        if (!steps_have_room(client, bytes))
            break;
        if ((!is_next || is_crowded(all)) && !is_modest(client, bytes)) {
            if (list_empty(&client->waiting))
                list_append(&all->waiting, &client->waiting);
            break;
        }
        run_frame(client, outcome, bytes);
        if (client->repeating)
            break;
    }
    return false;
}

static void wake_next(struct stomp *all)
{
    if (!list_empty(&all->waiting) && !is_crowded(all))
        stomp_wake(CONTAINER_OF(all->waiting.next, struct stomp_client, waiting));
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

static void drop_input(struct stomp_client *client)
{
    frame_reader_free(&client->reader);
    transactions_abort(client);
}

static void client_close(struct stomp_client *client)
{
    uv_close((uv_handle_t *)&client->turn, on_turn_closed);
    hang_up(client);
    deliveries_abandon(client, &client->departing);
    drop_input(client);
    subscriptions_close(client);
    steps_drop(client);
    stomp_destinations_free(client);
    muster_close(client->space);
    account_close(&client->account);
    text_free(&client->cause);
    list_remove(&client->waiting);
    list_remove(&client->link);
}

/* It stays for its calls, and until what ack:auto has sent has left, or that would come again. */
static void wind_up(struct stomp_client *client)
{
    if (stomp_is_settled(client)) {
        client_close(client);
        return;
    }
    drop_input(client);
    if (client->steps_done >= client->steps_awaited)
        subscriptions_close(client);
    if (client->conduit) {
        conduit_log_out(client->conduit);
        conduit_pause(client->conduit, false); /* it may not read until it has finished writing */
    }
}

static void on_turn(uv_idle_t *turn)
{
    struct stomp_client *client = turn->data;

    uv_idle_stop(turn);
    stomp_run_chore(client, deliveries_depart);
    steps_complete(client);
    do_accounts(client);
    bool hungry = run_frames(client);

    client->ending |= hungry && !client->conduit;
    if (client->ending || !stomp_is_heard(client))
        subscriptions_stop(client);
    else
        stomp_run_chore(client, subscriptions_feed);
    if (client->ending)
        wind_up(client);
    else if (client->conduit)
        conduit_pause(client->conduit, !hungry);
    do_accounts(client);
    wake_next(client->gateway->stomp);
}

static void on_bytes(void *owner, struct slice bytes)
{
    struct stomp_client *client = owner;
    struct frame_reader *reader = &client->reader;

    if (!client->ending)
        account_set(&client->account, kept_bytes(client) + bytes.size);
    if (client->ending)
        return;
    frame_feed(reader, bytes);
    if (!client->space) /* logging in needs the conduit, which may have ended by the next turn */
        run_frames(client);
    else if (reader->input.size >= READ_AHEAD_BYTES && frame_read(reader) != FRAME_PARTIAL)
        conduit_pause(client->conduit, true);
    stomp_wake(client);
}

static void on_drained(void *client)
{
    stomp_run_chore(client, deliveries_depart);
    stomp_wake(client);
}

static void on_end(void *owner)
{
    struct stomp_client *client = owner;

    hang_up(client);
    stomp_wake(client);
}

static void on_excess(struct account *account)
{
    struct stomp_client *client = CONTAINER_OF(account, struct stomp_client, account);

    drop_input(client);
    if (!client->ending)
        stomp_fail(client,
                   stomp_refuse(client,
                                "the node has reached its limit of buffers, and this client's "
                                "frames and transactions are the largest"));
}

static bool share(struct gateway *gateway)
{
    if (!gateway->stomp && (gateway->stomp = calloc(1, sizeof *gateway->stomp))) {
        list_init(&gateway->stomp->clients);
        list_init(&gateway->stomp->waiting);
        account_open(&gateway->stomp->passing, &gateway->budget, NULL);
    }
    return gateway->stomp != NULL;
}

void stomp_accept(struct gateway *gateway, struct conduit *conduit)
{
    static const struct conduit_events events = {on_bytes, on_drained, .on_end = on_end};
    struct stomp_client *client = share(gateway) ? malloc(sizeof *client) : NULL;

    if (!client) {
        conduit_close(conduit);
        return;
    }
    *client = (struct stomp_client){.gateway = gateway, conduit};
    list_append(&gateway->stomp->clients, &client->link);
    account_open(&client->account, &gateway->budget, on_excess);
    list_init(&client->waiting);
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
    account_close(&gateway->stomp->passing);
    free(gateway->stomp);
    gateway->stomp = NULL;
}
