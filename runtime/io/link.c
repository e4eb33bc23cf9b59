#include "runtime/io/link.h"

#include <stdlib.h>

#include "runtime/io/rota.h"
#include "runtime/io/ticker.h"

enum {
    ATTEMPT_MS = 1000, /* for a node to show life; it doubles while every address is silent */
    MOST_DOUBLINGS = 3,
    HELLO_MS = 3000, /* for a live node to answer, before another address gets its chance */
    BEAT_MS = 5000,
    MISSED_BEATS = 4,
    FIRST_PAUSE_MS = 2,
    LONGEST_PAUSE_MS = 200,
    EXPLAIN_MS = 2000, /* a shorter hindrance is not worth a word */
    STALL_MS = 250,    /* while it connects, a turn that is this late shows a stall */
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
        REACHED, /* the node is alive, but has yet to answer the hello */
        UP
    } state;
    struct rota *rota;
    int64_t since_ms; /* when it began trying to connect */
    int64_t next_ms;  /* when the pause or the attempt ends */
    int64_t pause_ms; /* before the attempt after this one */
    size_t silences;  /* attempts in a row that ended so */
    bool found;       /* it has reached a node since it began trying */
    bool explained;
    int64_t due_ms;     /* when it wanted this turn at the latest */
    int64_t confirm_ms; /* when confirmations stop waiting for a call to ride with */
    int64_t sent_ms;
    /* Silence is counted in ticks, so that however long the loop stalls, it counts as one. */
    int64_t tick_ms, quiet_ticks;
    bool closing;
};

static const struct error silent = {MUSTER_EUNREACHABLE, "it does not answer"};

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
    link->since_ms = link->next_ms = link->due_ms = steady_ms();
    link->pause_ms = FIRST_PAUSE_MS;
    link->silences = 0;
    link->found = link->explained = false;
    rota_reset(link->rota);
}

static int64_t patience_ms(const struct link *link)
{
    const struct link_options *options = &link->options;

    if (link->client.id)
        return options->reconnect_ms;
    return link->found ? MAX(options->connect_ms, options->reconnect_ms) : options->connect_ms;
}

static int64_t give_up_ms(const struct link *link)
{
    int64_t longest_ms = patience_ms(link);

    if (longest_ms == NEVER && link->closing)
        longest_ms = CLOSING_MS;
    /* Dead addresses at the front of a list must not use up the others' chance. */
    if (longest_ms == NEVER || (link->rota->count > 1 && rota_count(link->rota, OUTCOME_NONE) > 0))
        return NEVER;
    return MAX(link->since_ms + longest_ms, link->state == REACHED ? link->next_ms : 0);
}

static void hang_up(struct link *link)
{
    link->transport->hang_up(link->transport);
    client_disconnect(&link->client);
}

static void give_up(struct link *link, const struct error *cause)
{
    hang_up(link);
    link->state = RESTING;
    link->next_ms = steady_ms() + LONGEST_PAUSE_MS;
    client_give_up(&link->client, cause);
    link->options.on_event(link->options.arg, LINK_GAVE_UP, cause);
}

static void give_up_trying(struct link *link)
{
    const struct rota_entry *entry = rota_most_telling(link->rota);
    const struct error *why = entry->outcome ? &entry->cause : &silent;
    const char *name = entry->outcome ? entry->name : link->transport->name;
    bool unstarted =
        link->transport->is_default && !link->client.id && entry->outcome == OUTCOME_ABSENT;
    struct error cause = *why;

    if (entry->outcome == OUTCOME_UNABLE)
        error_format(&cause, why->status, "the node at %s cannot serve (%s)", name, why->text);
    else if (why->status == MUSTER_EUNREACHABLE)
        error_format(&cause, why->status, "%s %s (%s)%s",
                     link->client.id ? "lost the node at" : "no node answers at", name, why->text,
                     unstarted ? "; start one with 'muster serve'" : "");
    else if (link->transport->kind != TRANSPORT_EMBEDDED)
        error_format(&cause, why->status, "%s: %s", name, why->text);
    give_up(link, &cause);
}

static void end_connection(struct link *link, enum outcome outcome, const struct error *cause)
{
    begin_trying(link);
    rota_note(link->rota, link->transport->name, outcome, cause, link->since_ms);
    link->options.on_event(link->options.arg, LINK_LOST, cause);
    if (cause->status != MUSTER_EUNREACHABLE)
        give_up(link, cause);
}

static void end_attempt(struct link *link, enum outcome outcome, const struct error *cause)
{
    int64_t now_ms = steady_ms();
    /*
     * A client that is returning to a full node waits for a place, which may be its own old one.
     * Nor does it believe a denial, which anybody on the way can forge.
     */
    bool persists =
        link->client.id && (cause->status == MUSTER_ELIMIT || cause->status == MUSTER_EDENIED);

    link->state = PAUSING;
    link->next_ms = now_ms + link->pause_ms;
    link->pause_ms = MIN(link->pause_ms * 2, LONGEST_PAUSE_MS);
    link->silences = outcome == OUTCOME_SILENT ? link->silences + 1 : 0;
    link->found |= outcome == OUTCOME_UNABLE;
    rota_note(link->rota, link->transport->name, outcome, cause, now_ms);
    if (rota_count(link->rota, OUTCOME_REFUSED) == link->rota->count && !persists) {
        give_up_trying(link);
    } else if (outcome >= OUTCOME_REFUSED && !link->explained &&
               now_ms >= link->since_ms + EXPLAIN_MS) {
        link->explained = true;
        link->options.on_event(link->options.arg, LINK_HINDERED, cause);
    }
}

static void end(struct link *link, enum outcome outcome, const struct error *cause)
{
    struct error kept = *cause; /* which may be the transport's */

    ticker_hurry(&link->ticker);
    hang_up(link);
    if (link->state == UP)
        end_connection(link, outcome == OUTCOME_SILENT ? outcome : OUTCOME_DROPPED, &kept);
    else
        end_attempt(link, cause->status == MUSTER_EUNREACHABLE ? outcome : OUTCOME_REFUSED, &kept);
}

static void on_end(void *link, const struct error *cause)
{
    end(link, OUTCOME_ABSENT, cause);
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

    link->quiet_ticks = 0;
    if (link->ticker.on_demand)
        ticker_hurry(&link->ticker);
    if (link->state != UP && link->client.state == CLIENT_READY) {
        link->state = UP;
        ticker_hurry(&link->ticker);
        link->options.on_event(link->options.arg, LINK_UP, NULL);
    } else if (link->state == DIALLING && link->client.beat_ms) {
        link->state = REACHED;
        link->found = true;
        link->next_ms = steady_ms() + HELLO_MS;
    }
    if (status)
        end(link, OUTCOME_UNABLE, &error);
}

static void on_room(void *link)
{
    ticker_hurry(&((struct link *)link)->ticker);
}

static void dial(struct link *link, int64_t now_ms)
{
    if (link->pause_ms == FIRST_PAUSE_MS) /* the caller may have been slow to run its loop */
        link->since_ms = now_ms;
    link->state = DIALLING;
    link->next_ms =
        now_ms + (ATTEMPT_MS << MIN(link->silences / link->rota->count, MOST_DOUBLINGS));
    link->tick_ms = 0;
    link->transport->dial(link->transport, link->rota->next);
}

/* Time in which the loop did not run is nobody's chance to answer. */
static void excuse_stall(struct link *link, int64_t now_ms)
{
    if (now_ms - STALL_MS < link->due_ms)
        return;
    link->since_ms += now_ms - link->due_ms;
    if (link->state != PAUSING)
        link->next_ms += now_ms - link->due_ms;
}

/* A sole address is waited for, since asking again would not make its disk any faster. */
static int64_t await_hello(struct link *link, int64_t now_ms)
{
    static const struct error stuck = {MUSTER_EUNREACHABLE, "it is up, but does not answer"};
    int64_t last_ms = link->rota->count > 1 ? link->next_ms : give_up_ms(link);

    if (now_ms < last_ms)
        return MIN(last_ms, now_ms + STALL_MS);
    end(link, OUTCOME_UNABLE, &stuck);
    if (now_ms >= give_up_ms(link))
        give_up_trying(link);
    return now_ms;
}

/* This and the next return when they need another turn. */
static int64_t keep_connected(struct link *link, int64_t now_ms)
{
    if (link->state == UP || (link->state == RESTING && !link->client.open) ||
        (link->state == DIALLING && link->transport->kind == TRANSPORT_EMBEDDED))
        return NEVER;
    if (link->state == RESTING) {
        if (now_ms < link->next_ms)
            return link->next_ms;
        begin_trying(link);
        return now_ms;
    }
    excuse_stall(link, now_ms);
    if (link->state == REACHED)
        return await_hello(link, now_ms);
    if (now_ms >= link->next_ms && link->state == PAUSING) {
        dial(link, now_ms);
    } else if (now_ms >= give_up_ms(link)) {
        give_up_trying(link);
        return now_ms;
    } else if (now_ms >= link->next_ms) {
        end(link, OUTCOME_SILENT, &silent);
    }
    return MIN(MIN(link->next_ms, give_up_ms(link)), now_ms + STALL_MS);
}

static int64_t keep_alive(struct link *link, int64_t now_ms)
{
    if (link->state < REACHED || link->transport->kind == TRANSPORT_EMBEDDED)
        return NEVER;
    if (now_ms >= link->tick_ms) {
        link->tick_ms = now_ms + (link->client.beat_ms ? link->client.beat_ms : BEAT_MS);
        if (link->quiet_ticks++ >= MISSED_BEATS) {
            end(link, OUTCOME_SILENT, &silent);
            return now_ms;
        }
    }
    if (link->transport->kind != TRANSPORT_TCP)
        return link->tick_ms;
    if (now_ms >= link->sent_ms + BEAT_MS) {
        client_beat(&link->client);
        link->sent_ms = now_ms;
    }
    return MIN(link->tick_ms, link->sent_ms + BEAT_MS);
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
        if (sent > 0)
            link->sent_ms = now_ms;
    } while (sent > 0 && sent == bytes.size);
    link->transport->flush(link->transport);
}

static void on_closed(struct ticker *ticker)
{
    struct link *link = CONTAINER_OF(ticker, struct link, ticker);

    link->options.on_event(link->options.arg, LINK_CLOSED, NULL);
    client_free(&link->client);
    free(link->rota);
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
    int64_t beat_ms = keep_alive(link, now_ms);
    if (now_ms >= link->confirm_ms) {
        client_confirm(&link->client);
        link->confirm_ms = NEVER;
    }
    send_output(link, now_ms);
    if (link->client.retired.owed && link->confirm_ms == NEVER)
        link->confirm_ms = now_ms + CONFIRM_MS;
    link->due_ms = MIN(MIN(due_ms, beat_ms), link->confirm_ms);
    ticker_sleep(ticker, link->due_ms == NEVER ? NEVER : link->due_ms - now_ms);
}

struct link *link_open(uv_loop_t *loop, struct transport *transport,
                       const struct link_options *options)
{
    static const struct transport_events events = {on_open, on_bytes, on_room, on_end};
    struct link *link = malloc(sizeof *link);
    struct rota *rota = rota_new(transport->count);

    if (!link || !rota) {
        free(link);
        free(rota);
        transport->free(transport);
        return NULL;
    }
    *link = (struct link){
        .transport = transport, .options = *options, .rota = rota, .confirm_ms = NEVER};
    transport->events = &events;
    transport->owner = link;
    client_init(&link->client);
    link->client.promised_ms = BEAT_MS;
    begin_trying(link);
    ticker_start(&link->ticker, loop, on_turn);
    link->ticker.on_demand = !transport->answers_in_turn; /* a loop may have thousands of links */
    return link;
}

void link_close(struct link *link)
{
    link->closing = true;
    client_cancel_waits(link_client(link));
}
