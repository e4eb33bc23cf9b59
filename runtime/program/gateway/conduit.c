#include "runtime/program/gateway/conduit.h"

#include <stdlib.h>
#include <unistd.h>

#include "runtime/program/gateway/secure.h"
#include "runtime/program/gateway/spool.h"
#include "runtime/program/gateway/websocket.h"

enum {
    /* Time is counted in ticks, so that however long this process stalls, it counts as one. */
    TICK_MS = 250,
    LINGER_MS = 2000, /* closing on unread bytes would reset the connection, and lose our last */
    KEEPALIVE_S = 10,
    READ_BYTES = 64 << 10,
};

struct conduit {
    uv_tcp_t tcp;
    uv_write_t write;
    uv_shutdown_t shutdown;
    struct conduits *all;
    struct list link, busy;
    struct sockaddr_storage address;
    SSL *tls;
    struct websocket *websocket;

    const struct conduit_events *events; /* NULL once its owner has closed it */
    void *owner;
    struct spool waiting;
    struct text leaving;    /* which TLS has sealed */
    size_t written;         /* of that */
    struct account account; /* of both */
    char probe;             /* the one byte that libuv has, while the socket is full */
    bool blocked;
    int64_t patience_ms, quiet_ms, stalled_ms;
    bool stranger, trusted, logged_in, paused, owes_drained;
    /* A failed write ends only the saying, since what the client sent before it left counts. */
    bool heard_all, said_all, broken;
};

static bool is_gone(const struct conduit *conduit)
{
    return uv_is_closing((const uv_handle_t *)&conduit->tcp);
}

static void on_gone(uv_handle_t *tcp)
{
    struct conduit *conduit = tcp->data;

    secure_free(conduit->tls);
    websocket_free(conduit->websocket);
    free(conduit);
}

static void discard_output(struct conduit *conduit)
{
    spool_free(&conduit->waiting);
    text_free(&conduit->leaving);
}

static void destroy(struct conduit *conduit)
{
    discard_output(conduit);
    account_close(&conduit->account);
    list_remove(&conduit->link);
    list_remove(&conduit->busy);
    if (--conduit->all->count == 0)
        uv_timer_stop(&conduit->all->clock);
    uv_close((uv_handle_t *)&conduit->tcp, on_gone);
}

static void end(struct conduit *conduit)
{
    if (conduit->events)
        conduit->events->on_end(conduit->owner);
}

static void on_idle(uv_idle_t *idle);

static void stir(struct conduit *conduit)
{
    if (list_empty(&conduit->busy))
        list_append(&conduit->all->busy, &conduit->busy);
    uv_idle_start(&conduit->all->idle, on_idle);
}

static void break_off(struct conduit *conduit)
{
    conduit->broken = true;
    stir(conduit);
}

static void set_patience(struct conduit *conduit, int64_t ms, bool stranger)
{
    conduit->patience_ms = ms;
    conduit->quiet_ms = 0;
    conduit->stranger = stranger;
    list_remove(&conduit->link);
    list_append(stranger ? &conduit->all->strangers : &conduit->all->known, &conduit->link);
}

static size_t unsent_bytes(const struct conduit *conduit)
{
    return spool_size(&conduit->waiting) + conduit->leaving.size;
}

static void on_excess(struct account *account)
{
    struct conduit *conduit = CONTAINER_OF(account, struct conduit, account);

    discard_output(conduit);
    break_off(conduit);
}

static void on_written(uv_write_t *write, int status)
{
    struct conduit *conduit = write->handle->data;

    if (is_gone(conduit))
        return;
    conduit->blocked = false;
    conduit->stalled_ms = 0;
    conduit->said_all |= status < 0;
    stir(conduit);
}

/* What libuv is given cannot be freed until it says so. So it gets a byte, to wait for room with.
 */
static void push(struct conduit *conduit)
{
    uv_stream_t *stream = (uv_stream_t *)&conduit->tcp;
    struct text *leaving = &conduit->leaving;
    uv_buf_t rest = {.base = leaving->data + conduit->written,
                     .len = leaving->size - conduit->written};
    int size = rest.len > 0 ? uv_try_write(stream, &rest, 1) : 0;

    conduit->written += (size_t)MAX(size, 0);
    if (size < 0 && size != UV_EAGAIN) {
        conduit->said_all = true;
    } else if (conduit->written == leaving->size) {
        text_free(leaving);
    } else {
        conduit->probe = leaving->data[conduit->written++];
        rest = uv_buf_init(&conduit->probe, 1);
        conduit->blocked = true;
        conduit->broken |= uv_write(&conduit->write, stream, &rest, 1, on_written) != 0;
    }
}

/* False if there is nothing more to send. */
static bool refill(struct conduit *conduit)
{
    struct text *leaving = &conduit->leaving;
    struct text piece = spool_shift(&conduit->waiting);

    text_free(leaving);
    conduit->written = 0;
    if (conduit->tls) {
        bool last = !conduit->events && spool_size(&conduit->waiting) == 0;
        secure_seal(conduit->tls, text_slice(&piece), last, leaving);
        text_free(&piece);
    } else {
        *leaving = piece;
    }
    conduit->broken |= leaving->failed;
    return leaving->size > 0 && !leaving->failed;
}

static void transmit(struct conduit *conduit)
{
    while (!conduit->broken && !conduit->said_all && !conduit->blocked &&
           (conduit->leaving.size > 0 || refill(conduit)))
        push(conduit);
    if (conduit->said_all)
        discard_output(conduit);
    account_set(&conduit->account, unsent_bytes(conduit));
}

static void drop(struct conduit *conduit)
{
    end(conduit);
    transmit(conduit);
    destroy(conduit);
}

static void attend(struct conduit *conduit)
{
    transmit(conduit);
    if (conduit->broken) {
        drop(conduit);
    } else if (conduit->blocked) {
        return;
    } else if (conduit->events && conduit->owes_drained) {
        conduit->owes_drained = false;
        if (conduit->events->on_drained)
            conduit->events->on_drained(conduit->owner);
    } else if (!conduit->events && conduit->heard_all) {
        destroy(conduit);
    } else if (!conduit->events && !conduit->said_all) {
        conduit->said_all = true;
        set_patience(conduit, LINGER_MS, true);
        uv_shutdown(&conduit->shutdown, (uv_stream_t *)&conduit->tcp, NULL);
    }
}

static void on_idle(uv_idle_t *idle)
{
    struct conduits *all = CONTAINER_OF(idle, struct conduits, idle);
    struct list busy;

    uv_idle_stop(idle);
    list_move(&busy, &all->busy);
    for (struct list *link; (link = list_shift(&busy));)
        attend(CONTAINER_OF(link, struct conduit, busy));
}

static void check_backlog(struct conduit *conduit)
{
    size_t most = conduit->stranger ? CONDUIT_ENOUGH : CONDUIT_MAX_UNSENT;

    conduit->broken |= conduit->waiting.last.failed || unsent_bytes(conduit) > most;
    account_set(&conduit->account, unsent_bytes(conduit));
    stir(conduit);
}

void conduit_replay(struct conduit *conduit, struct slice bytes)
{
    struct text payload = {0};
    bool open = true;

    if (conduit->websocket && conduit->events) {
        open = websocket_receive(conduit->websocket, bytes, &payload);
        bytes = text_slice(&payload);
        check_backlog(conduit); /* of answers to pings */
    }
    if (bytes.size > 0 && conduit->events)
        conduit->events->on_bytes(conduit->owner, bytes);
    if (!open)
        end(conduit);
    text_free(&payload);
}

static void receive_records(struct conduit *conduit, struct slice records)
{
    struct text plain = {0};
    bool open = secure_open(conduit->tls, records, &plain);

    stir(conduit); /* for the handshake */
    conduit_replay(conduit, text_slice(&plain));
    if (!open)
        end(conduit);
    text_free(&plain);
}

/* One buffer serves all, since what is read is used at once. */
static void on_alloc(uv_handle_t *tcp, size_t suggested, uv_buf_t *buffer)
{
    static char bytes[READ_BYTES];

    (void)tcp, (void)suggested;
    *buffer = uv_buf_init(bytes, sizeof bytes);
}

static void on_read(uv_stream_t *tcp, ssize_t size, const uv_buf_t *buffer)
{
    struct conduit *conduit = tcp->data;

    if (size < 0) {
        conduit->heard_all = true;
        conduit->broken |= size != UV_EOF;
        if (!conduit->broken && conduit->events && conduit->events->on_half_close)
            conduit->events->on_half_close(conduit->owner);
        else
            end(conduit);
        stir(conduit);
    } else if (size > 0 && conduit->events && !conduit->broken) {
        if (!conduit->stranger)
            conduit->quiet_ms = 0;
        (conduit->tls ? receive_records
                      : conduit_replay)(conduit, (struct slice){buffer->base, (size_t)size});
    }
}

static void tick(struct conduit *conduit)
{
    /* A consumer that is busy with one message may leave its socket unread for minutes. */
    if (conduit->blocked && !(conduit->logged_in && conduit->events))
        conduit->stalled_ms += TICK_MS;
    if (conduit->stranger || !conduit->paused)
        conduit->quiet_ms += TICK_MS;
    bool silent = conduit->quiet_ms - TICK_MS >= conduit->patience_ms;
    if (conduit->stalled_ms >= CONDUIT_STALL_MS || (silent && !conduit->events))
        break_off(conduit);
    else if (silent)
        end(conduit);
}

/* An owner may move other conduits between the lists, so each goes back before it is looked at. */
static void tick_all(struct list *list)
{
    struct list rest;

    list_move(&rest, list);
    for (struct list *link; (link = list_shift(&rest));) {
        list_append(list, link);
        tick(CONTAINER_OF(link, struct conduit, link));
    }
}

static void on_tick(uv_timer_t *clock)
{
    struct conduits *all = CONTAINER_OF(clock, struct conduits, clock);

    tick_all(&all->known);
    tick_all(&all->strangers);
}

void conduits_init(struct conduits *all, struct gateway *gateway, struct guard *guard, size_t most)
{
    *all = (struct conduits){.guard = guard, .budget = &gateway->budget, .most = most};
    list_init(&all->strangers);
    list_init(&all->known);
    list_init(&all->busy);
    uv_idle_init(gateway->loop, &all->idle);
    uv_timer_init(gateway->loop, &all->clock);
}

static void drop_first(struct list *list)
{
    drop(CONTAINER_OF(list->next, struct conduit, link));
}

static bool start(struct conduit *conduit, int fd)
{
    SSL_CTX *tls = conduit->all->guard->tls;
    int size = sizeof conduit->address;

    if (uv_tcp_open(&conduit->tcp, fd)) {
        close(fd);
        return false;
    }
    return !uv_tcp_getpeername(&conduit->tcp, (struct sockaddr *)&conduit->address, &size) &&
           !uv_tcp_nodelay(&conduit->tcp, true) &&
           !uv_tcp_keepalive(&conduit->tcp, true, KEEPALIVE_S) &&
           (!tls || (conduit->tls = secure_new(tls))) &&
           !uv_read_start((uv_stream_t *)&conduit->tcp, on_alloc, on_read);
}

struct conduit *conduits_admit(struct conduits *all, int fd)
{
    if (all->count >= all->most && !list_empty(&all->strangers))
        drop_first(&all->strangers);
    struct conduit *conduit = malloc(sizeof *conduit);
    if (!conduit) {
        close(fd);
        return NULL;
    }
    *conduit = (struct conduit){.all = all, .trusted = !all->guard->has_password};
    uv_tcp_init(all->clock.loop, &conduit->tcp);
    conduit->tcp.data = conduit;
    list_init(&conduit->link);
    list_init(&conduit->busy);
    spool_init(&conduit->waiting);
    account_open(&conduit->account, all->budget, on_excess);
    set_patience(conduit, CONDUIT_GREETING_MS, true);
    if (all->count++ == 0)
        uv_timer_start(&all->clock, on_tick, TICK_MS, TICK_MS);
    if (start(conduit, fd) && all->count <= all->most)
        return conduit;
    destroy(conduit);
    return NULL;
}

static void on_clock_closed(uv_handle_t *clock)
{
    struct conduits *all = CONTAINER_OF(clock, struct conduits, clock);

    all->on_closed(all);
}

static void on_idle_closed(uv_handle_t *idle)
{
    uv_close((uv_handle_t *)&CONTAINER_OF(idle, struct conduits, idle)->clock, on_clock_closed);
}

void conduits_close(struct conduits *all, void (*on_closed)(struct conduits *all))
{
    while (all->count > 0)
        drop_first(list_empty(&all->known) ? &all->strangers : &all->known);
    all->on_closed = on_closed;
    uv_close((uv_handle_t *)&all->idle, on_idle_closed);
}

void conduit_own(struct conduit *conduit, const struct conduit_events *events, void *owner)
{
    conduit->events = events;
    conduit->owner = owner;
}

void conduit_send(struct conduit *conduit, struct slice bytes)
{
    if (!conduit->broken)
        account_set(&conduit->account, unsent_bytes(conduit) + bytes.size);
    if (conduit->broken)
        return;
    spool_expect(&conduit->waiting, bytes.size);
    if (conduit->websocket)
        websocket_send(conduit->websocket, bytes);
    else
        text_add(&conduit->waiting.last, bytes.data, bytes.size);
    conduit->owes_drained = true;
    check_backlog(conduit);
}

size_t conduit_unsent(const struct conduit *conduit)
{
    return conduit->broken || conduit->said_all ? CONDUIT_MAX_UNSENT : unsent_bytes(conduit);
}

void conduit_pause(struct conduit *conduit, bool paused)
{
    if (paused == conduit->paused || conduit->heard_all)
        return;
    if ((conduit->paused = paused))
        uv_read_stop((uv_stream_t *)&conduit->tcp);
    else if (uv_read_start((uv_stream_t *)&conduit->tcp, on_alloc, on_read))
        break_off(conduit);
}

void conduit_allow_silence(struct conduit *conduit, int64_t ms)
{
    set_patience(conduit, ms, false);
}

void conduit_expect(struct conduit *conduit, int64_t ms)
{
    set_patience(conduit, ms, true);
}

enum admission conduit_check_password(struct conduit *conduit, struct slice password)
{
    return guard_check_password(conduit->all->guard, (struct sockaddr *)&conduit->address, password,
                                (int64_t)uv_now(conduit->tcp.loop));
}

const char *conduit_log_in(struct conduit *conduit, struct slice password)
{
    enum admission admission =
        conduit->trusted ? ADMITTED : conduit_check_password(conduit, password);

    conduit->logged_in = admission == ADMITTED;
    return admission_text(admission);
}

void conduit_log_out(struct conduit *conduit)
{
    conduit->logged_in = false;
}

bool conduit_upgrade(struct conduit *conduit, bool trusted)
{
    conduit->trusted |= trusted;
    return (conduit->websocket = websocket_new(&conduit->waiting.last));
}

void conduit_close(struct conduit *conduit)
{
    conduit->events = NULL;
    if (conduit->websocket)
        websocket_close(conduit->websocket);
    set_patience(conduit, conduit->stranger ? LINGER_MS : NEVER, conduit->stranger);
    conduit_pause(conduit, false);
    check_backlog(conduit);
}
