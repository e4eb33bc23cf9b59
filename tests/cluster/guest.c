#include "tests/cluster/guest.h"

#include "tests/support/test.h"

enum {
    SOCKET_BYTES = 256 << 10,
    REDIAL_MS = 25,
    FIRST_PATIENCE_MS = 2000,
};

/* It lasts until both ends have let go. */
struct line {
    struct guest *guest;
    struct host *host;
    struct list link;
    struct connection *connection; /* NULL until the host accepts it */
    struct buffer up, down;
    int64_t closes_ms; /* when the host learns that the guest has gone */
    bool closed;       /* by the host, as the guest can tell */
    bool clogged;      /* the host has had more to write than there was room for */
};

struct guest guests[GUESTS];

static void release(struct line *line)
{
    if (line->guest || line->host)
        return;
    buffer_free(&line->up);
    buffer_free(&line->down);
    free(line);
}

/* The guest's end */

void guests_open(void)
{
    for (int i = 0; i < GUESTS; i++) {
        guests[i] = (struct guest){
            .host = i % sim.setup.nodes, .patience_ms = FIRST_PATIENCE_MS, .due_ms = NEVER};
        client_init(&guests[i].client);
    }
}

void guests_close(void)
{
    for (int i = 0; i < GUESTS; i++) {
        guest_hang_up(&guests[i], 0);
        client_free(&guests[i].client);
    }
}

void guest_stir(struct guest *guest)
{
    if (guest->line || guest->due_ms == NEVER)
        guest->due_ms = MIN(guest->due_ms, sim.now_ms);
}

void guest_submit(struct guest *guest, struct call *call)
{
    require(client_submit(&guest->client, call));
    guest_stir(guest);
}

static void move_on(struct guest *guest)
{
    guest->host = (guest->host + !guest->loyal) % sim.setup.nodes;
    guest->due_ms = sim.now_ms + REDIAL_MS;
}

void guest_hang_up(struct guest *guest, int64_t noticed_in_ms)
{
    struct line *line = guest->line;

    if (!line)
        return;
    line->guest = NULL;
    line->closes_ms = sim.now_ms + noticed_in_ms;
    if (line->host)
        line->host->due_ms = MIN(line->host->due_ms, line->closes_ms);
    release(line);
    guest->line = NULL;
    client_disconnect(&guest->client);
    move_on(guest);
}

static void dial(struct guest *guest)
{
    struct host *host = &sim.hosts[guest->host];
    struct line *line = calloc(1, sizeof *line);

    require(line);
    *line = (struct line){guest, host->node ? host : NULL, .closes_ms = NEVER,
                          .closed = !host->node && host->refuses};
    if (line->host)
        list_append(&host->lines, &line->link);
    guest->line = line;
    guest->heard_ms = sim.now_ms;
    guest->connections++;
    client_connect(&guest->client);
}

/* False if the connection is over. */
static bool read_replies(struct guest *guest)
{
    struct line *line = guest->line;
    struct error error;

    if (guest->deaf || line->down.size == 0)
        return guest->deaf || !line->closed;
    if (line->clogged && line->host)
        line->host->due_ms = sim.now_ms;
    int status = client_receive(&guest->client, buffer_slice(&line->down), &error);
    buffer_truncate(&line->down, 0);
    if (status) {
        demand(status == MUSTER_EUNREACHABLE || status == MUSTER_ENOMEM, "a client is cut off: %s",
               error.text);
        guest->refusal = error;
    }
    return !status && !line->closed;
}

static void write_requests(struct guest *guest)
{
    struct line *line = guest->line;
    struct slice bytes;
    struct error error;

    do {
        require(!client_output(&guest->client, sim.now_ms, &bytes, &error));
        bytes.size = MIN(bytes.size, SOCKET_BYTES - line->up.size);
        buffer_append(&line->up, bytes.data, bytes.size);
        client_sent(&guest->client, bytes.size);
        if (bytes.size && line->host)
            line->host->due_ms = sim.now_ms;
    } while (bytes.size);
}

static void run(struct guest *guest)
{
    if (!guest->line && guest->client.open == 0) {
        guest->due_ms = NEVER;
        return;
    }
    if (!guest->line)
        dial(guest);
    const struct host *host = guest->line->host;
    if (host && host->wakes_ms <= sim.now_ms)
        guest->heard_ms = sim.now_ms; /* as by heartbeats */
    int64_t gives_up_ms =
        guest->patience_ms == NEVER ? NEVER : guest->heard_ms + guest->patience_ms;

    if (!read_replies(guest) || gives_up_ms <= sim.now_ms) {
        guest_hang_up(guest, 0);
        return;
    }
    write_requests(guest);
    guest->due_ms = gives_up_ms;
}

int64_t guests_due_ms(void)
{
    int64_t due_ms = NEVER;

    for (int i = 0; i < GUESTS; i++)
        due_ms = MIN(due_ms, guests[i].due_ms);
    return due_ms;
}

void guests_run(void)
{
    for (int i = 0; i < GUESTS; i++)
        if (guests[i].due_ms <= sim.now_ms)
            run(&guests[i]);
}

/* The host's end */

static void wake_guest(struct line *line)
{
    if (line->guest)
        line->guest->due_ms = MIN(line->guest->due_ms, sim.now_ms + 1);
}

static void let_go(struct line *line, bool told)
{
    if (line->connection)
        connection_close(line->connection);
    list_remove(&line->link);
    line->host = NULL;
    line->closed = told;
    if (line->guest)
        line->guest->heard_ms = sim.now_ms;
    wake_guest(line);
    release(line);
}

void lines_drop(struct host *host, bool told)
{
    LIST_EACH (link, &host->lines)
        let_go(CONTAINER_OF(link, struct line, link), told);
}

static bool is_readable(const struct line *line)
{
    return line->up.size > 0 && connection_wants_input(line->connection);
}

void lines_read(struct host *host)
{
    LIST_EACH (link, &host->lines) {
        struct line *line = CONTAINER_OF(link, struct line, link);
        if (!line->connection)
            require((line->connection = connection_open(host->node, line)));
        if (is_readable(line)) {
            size_t size = sim_below(8) ? line->up.size : 1 + sim_below(line->up.size);
            if (line->up.size == SOCKET_BYTES)
                wake_guest(line);
            struct slice bytes = {line->up.data, size};
            ALLOCATING(host, connection_receive(line->connection, bytes));
            buffer_consume(&line->up, size);
        }
        if (line->closes_ms <= sim.now_ms)
            let_go(line, true);
    }
}

static void write_replies(struct line *line)
{
    struct slice bytes = connection_output(line->connection);

    line->clogged = bytes.size > SOCKET_BYTES - line->down.size;
    bytes.size = MIN(bytes.size, SOCKET_BYTES - line->down.size);
    buffer_append(&line->down, bytes.data, bytes.size);
    if (bytes.size) {
        connection_sent(line->connection, bytes.size);
        wake_guest(line);
    }
    if (connection_ended(line->connection))
        let_go(line, true);
}

/* Only those that the node names are served, and those whose socket had been full. */
void lines_write(struct host *host)
{
    LIST_EACH (link, &host->lines) {
        struct line *line = CONTAINER_OF(link, struct line, link);
        if (line->clogged)
            write_replies(line);
    }
    for (struct line *line; (line = node_next_changed(host->node));)
        write_replies(line);
}

int64_t lines_due_ms(const struct host *host)
{
    int64_t due_ms = NEVER;

    LIST_EACH (link, &host->lines) {
        const struct line *line = CONTAINER_OF(link, struct line, link);
        due_ms = MIN(due_ms, is_readable(line) ? sim.now_ms : line->closes_ms);
    }
    return due_ms;
}
