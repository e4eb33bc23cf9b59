#include "runtime/io/link.h"

#include <stdlib.h>

#include "runtime/io/ticker.h"

enum {
    ATTEMPT_MS = 1000, /* for a node to greet */
    FIRST_PAUSE_MS = 2,
    LONGEST_PAUSE_MS = 200,
    CONFIRM_MS = 100,
    CLOSING_MS = 2000, /* how long a link that never gives up tries once it is closing */
};

struct link {
    struct ticker ticker;
    struct client client;
    struct transport *transport;
    struct link_options options;

    enum {
        RESTING,
        PAUSING,
        DIALLING,
        UP
    } state;
    int64_t since_ms;    /* when it began trying to connect */
    int64_t next_ms;     /* when the pause or the attempt ends */
    int64_t pause_ms;    /* before the attempt after this one */
    int64_t confirm_ms;  /* when confirmations stop waiting for a call to ride with */
    struct error latest; /* why the latest attempt or connection ended */
    bool closing;
};

struct client *link_client(struct link *link)
{
    ticker_hurry(&link->ticker);
    return &link->client;
}

void link_retire(struct link *link, struct call *call)
{
    client_retire(&link->client, call);
    if (link->closing || (link->client.retired.owed && link->confirm_ms == NEVER))
        ticker_hurry(&link->ticker);
}

static void begin_trying(struct link *link)
{
    link->state = PAUSING;
    link->since_ms = link->next_ms = steady_ms();
    link->pause_ms = FIRST_PAUSE_MS;
}

static int64_t give_up_ms(const struct link *link)
{
    int64_t patience_ms = link->client.id ? link->options.reconnect_ms : link->options.connect_ms;

    if (patience_ms == NEVER && link->closing)
        patience_ms = CLOSING_MS;
    return patience_ms == NEVER ? NEVER : link->since_ms + patience_ms;
}

static void hang_up(struct link *link)
{
    link->transport->hang_up(link->transport);
    client_disconnect(&link->client);
}

static void give_up(struct link *link)
{
    struct error cause = link->latest;

    if (cause.status == MUSTER_EUNREACHABLE)
        error_format(&cause, cause.status, "%s %s (%s)",
                     link->client.id ? "lost the node at" : "no node answers at",
                     link->transport->name, cause.text);
    hang_up(link);
    link->state = RESTING;
    link->next_ms = steady_ms() + LONGEST_PAUSE_MS;
    client_give_up(&link->client, &cause);
    link->options.on_event(link->options.arg, LINK_GAVE_UP, &cause);
}

static void on_end(void *owner, const struct error *cause)
{
    struct link *link = owner;
    bool was_up = link->state == UP;
    /* A client that is returning to a full node waits for a place, which may be its own old one. */
    bool crowded = cause->status == MUSTER_ELIMIT && link->client.id && !was_up;

    link->latest = *cause;
    ticker_hurry(&link->ticker);
    hang_up(link);
    if (was_up) {
        begin_trying(link);
        link->options.on_event(link->options.arg, LINK_LOST, &link->latest);
    } else {
        link->state = PAUSING;
        link->next_ms = steady_ms() + link->pause_ms;
        link->pause_ms = MIN(link->pause_ms * 2, LONGEST_PAUSE_MS);
    }
    if (link->latest.status != MUSTER_EUNREACHABLE && !crowded)
        give_up(link);
}

static void on_open(void *link)
{
    client_connect(link_client(link));
}

static void on_bytes(void *owner, struct slice bytes)
{
    struct link *link = owner;
    struct error error;
    int status = client_receive(&link->client, bytes, &error);

    if (link->state != UP && link->client.state == CLIENT_READY) {
        link->state = UP;
        ticker_hurry(&link->ticker);
        link->options.on_event(link->options.arg, LINK_UP, NULL);
    }
    if (status)
        on_end(link, &error);
}

static void on_room(void *link)
{
    ticker_hurry(&((struct link *)link)->ticker);
}

/* Returns when it next needs a turn. A node that has greeted is there, however slow its disk. */
static int64_t keep_connected(struct link *link, int64_t now_ms)
{
    static const struct error silent = {MUSTER_EUNREACHABLE, "it does not answer"};

    if (link->client.state >= CLIENT_GREETED || (link->state == RESTING && !link->client.open))
        return NEVER;
    if (link->state == RESTING) {
        if (now_ms < link->next_ms)
            return link->next_ms;
        begin_trying(link);
        return now_ms;
    }
    if (now_ms >= link->next_ms && link->state == PAUSING) {
        if (link->pause_ms == FIRST_PAUSE_MS) /* the caller may have been slow to run its loop */
            link->since_ms = now_ms;
        link->state = DIALLING;
        link->next_ms = now_ms + ATTEMPT_MS;
        if (link->latest.status == MUSTER_OK)
            link->latest = silent;
        link->transport->dial(link->transport);
    } else if (now_ms >= give_up_ms(link)) {
        give_up(link);
        return now_ms;
    } else if (now_ms >= link->next_ms) {
        on_end(link, &silent);
    }
    return MIN(link->next_ms, give_up_ms(link));
}

static void send_output(struct link *link, int64_t now_ms)
{
    struct slice bytes;
    struct error error;
    size_t sent;

    do {
        if (client_output(&link->client, now_ms, &bytes, &error)) {
            on_end(link, &error);
            return;
        }
        sent = bytes.size ? link->transport->send(link->transport, bytes) : 0;
        client_sent(&link->client, sent);
    } while (sent > 0 && sent == bytes.size);
    link->transport->flush(link->transport);
}

static void on_closed(struct ticker *ticker)
{
    struct link *link = CONTAINER_OF(ticker, struct link, ticker);

    link->options.on_event(link->options.arg, LINK_CLOSED, NULL);
    client_free(&link->client);
    free(link);
}

static void finish(struct link *link, int64_t now_ms)
{
    client_leave(&link->client);
    send_output(link, now_ms);
    hang_up(link);
    link->transport->free(link->transport);
    ticker_close(&link->ticker, on_closed);
}

static void on_turn(struct ticker *ticker)
{
    struct link *link = CONTAINER_OF(ticker, struct link, ticker);
    int64_t now_ms = steady_ms();

    if (link->closing && link->client.calls.count == 0) {
        finish(link, now_ms);
        return;
    }
    int64_t due_ms = keep_connected(link, now_ms);
    if (now_ms >= link->confirm_ms) {
        client_confirm(&link->client);
        link->confirm_ms = NEVER;
    }
    send_output(link, now_ms);
    if (link->client.retired.owed && link->confirm_ms == NEVER)
        link->confirm_ms = now_ms + CONFIRM_MS;
    due_ms = MIN(due_ms, link->confirm_ms);
    ticker_sleep(ticker, due_ms == NEVER ? NEVER : due_ms - now_ms);
}

struct link *link_open(uv_loop_t *loop, struct transport *transport,
                       const struct link_options *options)
{
    static const struct transport_events events = {on_open, on_bytes, on_room, on_end};
    struct link *link = malloc(sizeof *link);

    if (!link) {
        transport->free(transport);
        return NULL;
    }
    *link = (struct link){.transport = transport, .options = *options, .confirm_ms = NEVER};
    transport->events = &events;
    transport->owner = link;
    client_init(&link->client);
    begin_trying(link);
    ticker_start(&link->ticker, loop, on_turn);
    return link;
}

void link_close(struct link *link)
{
    link->closing = true;
    client_cancel_waits(link_client(link));
}
