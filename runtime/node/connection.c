/*
 * A client's connection. Its requests start strictly in order: when one cannot run yet, because it
 * yielded or the disk or the client is behind, it stays in the input and those after it wait too.
 */
#include "base/utf8.h"
#include "runtime/node/journal.h"
#include "runtime/node/relay.h"
#include "runtime/node/reply.h"
#include "runtime/node/tunnel.h"
#include "runtime/node/wait.h"
#include "space/lease.h"

enum {
    PAUSED_INPUT = 256 << 10 /* a paused connection is read this far, so that its end is noticed */
};

static void join(struct list *list, struct list *link)
{
    if (list_empty(link))
        list_append(list, link);
}

void connection_changed(struct connection *connection)
{
    if (connection->tunnel && connection->tunnel->far)
        tunnel_stir(connection);
    else
        join(&connection->node->changed, &connection->changed);
}

void connection_stall(struct connection *connection)
{
    join(&connection->node->stalled, &connection->stalled);
}

void connection_release(struct connection *connection)
{
    struct outbox *outbox = &connection->outbox;

    if (outbox->bytes.failed)
        outbox_withdraw(outbox);
    outbox->released = outbox->bytes.size;
    connection_changed(connection);
}

void connection_end(struct connection *connection, const struct error *cause)
{
    if (connection->ended)
        return;
    connection->ended = true;
    outbox_withdraw(&connection->outbox);
    if (cause)
        pack_refusal(&connection->outbox.bytes, 0, cause);
    connection_release(connection);
}

void connection_check(struct connection *connection, const struct buffer *buffer)
{
    const struct node *node = connection->node;
    struct error error;

    if (buffer->failed)
        (void)error_no_memory(&error);
    else if (buffer->size > CONNECTION_MAX)
        error_format(&error, MUSTER_ELIMIT,
                     "the client has left more than %d MiB of replies unread",
                     CONNECTION_MAX >> 20);
    else if (node->buffers.used > node->options.max_buffers && buffer->size > 64 << 10)
        error_format(&error, MUSTER_ELIMIT, "the node has reached its limit of %zu MiB of buffers",
                     node->options.max_buffers >> 20);
    else
        return;
    connection_end(connection, &error);
}

/* An empty buffer is kept for next time, but thousands of them must not use up the limit. */
static void trim_buffer(const struct node *node, struct buffer *buffer)
{
    if (buffer->size == 0 && node->buffers.used > node->options.max_buffers / 8)
        buffer_free(buffer);
}

void connection_wrote(struct connection *connection, bool transient)
{
    connection->outbox.reveals |= !transient || connection->node->record_effects > 0;
    if (connection->ended)
        outbox_withdraw(&connection->outbox);
    else
        connection_check(connection, &connection->outbox.bytes);
    join(&connection->node->gated, &connection->gated);
}

/* False if it is one too many. */
static bool admit(struct connection *connection)
{
    const struct node *node = connection->node;
    struct error error;

    if (node->connection_count <= node->options.max_connections)
        return true;
    error_format(&error, MUSTER_ELIMIT, "the node has reached its limit of %zu connections",
                 node->options.max_connections);
    connection_end(connection, &error);
    return false;
}

static struct connection *connection_new(struct node *node, void *owner)
{
    struct connection *connection = memory_alloc(&node->buffers, sizeof *connection);

    if (!connection || !sorted_add(&node->clients, node->last_serial + 1, connection)) {
        memory_free(&node->buffers, connection);
        return NULL;
    }
    *connection = (struct connection){
        .node = node,
        .owner = owner,
        .serial = ++node->last_serial,
        .asked_wall_ms = NEVER,
        .input.memory = &node->buffers,
        .outbox.bytes.memory = &node->buffers,
        .waits.memory = &node->memory,
        .relay.requests.memory = &node->buffers,
        .relay.replies.memory = &node->buffers,
    };
    for (size_t i = 0; i < CONNECTION_INTERESTS; i++)
        connection->interests[i].memory = &node->buffers;
    list_init(&connection->stalled);
    list_init(&connection->gated);
    list_init(&connection->changed);
    list_init(&connection->ties);
    list_init(&connection->relay.leaderless);
    list_append(&node->connections, &connection->link);
    node->connection_count++;
    return connection;
}

struct connection *connection_open(struct node *node, void *owner)
{
    struct connection *connection = connection_new(node, owner);

    if (!connection || !admit(connection))
        return connection;
    pack_greeting(&connection->outbox.bytes);
    connection_check(connection, &connection->outbox.bytes);
    connection_release(connection);
    if (!node->serving)
        relay_wait(connection);
    return connection;
}

struct connection *connection_open_far(struct node *node, struct tunnel *tunnel)
{
    struct connection *connection = connection_new(node, NULL);

    if (connection) {
        connection->tunnel = tunnel;
        admit(connection);
    }
    return connection;
}

void connection_set_address(struct connection *connection, struct slice address)
{
    address.size =
        utf8_valid_prefix(address.data, MIN(address.size, sizeof connection->address - 1));
    connection->address[slice_copy(connection->address, address).size] = '\0';
}

void connection_unpin(struct connection *connection)
{
    if (connection->pinned)
        query_release(connection->pinned);
    connection->pinned = NULL;
    connection->progress = (struct backlog_progress){0};
    connection->asked_wall_ms = NEVER;
}

void connection_let_go(struct connection *connection)
{
    struct node *node = connection->node;

    waits_drop(connection);
    backup_drop(connection);
    connection_unpin(connection);
    if (connection->session)
        session_detach(&node->sessions, connection->session, node->spaces.now.steady_ms);
    connection->session = NULL;
    lease_put_back_all(&connection->ties);
    node_settle(node);
}

void connection_close(struct connection *connection)
{
    struct node *node = connection->node;

    if (connection->tunnel)
        tunnel_close(connection);
    connection_let_go(connection);
    list_remove(&connection->relay.leaderless);
    sorted_remove(&node->clients, connection->serial);
    list_remove(&connection->link);
    list_remove(&connection->stalled);
    list_remove(&connection->gated);
    list_remove(&connection->changed);
    node->connection_count--;
    node->busy = true; /* the rollback may have answered others */
    for (size_t i = 0; i < CONNECTION_INTERESTS; i++)
        buffer_free(&connection->interests[i]);
    buffer_free(&connection->input);
    buffer_free(&connection->relay.requests);
    buffer_free(&connection->relay.replies);
    buffer_free(&connection->outbox.bytes);
    memory_free(&node->buffers, connection);
}

static bool is_congested(const struct connection *connection)
{
    return connection->outbox.bytes.size >= CONNECTION_PAUSE;
}

/* Runs requests from the front of `input`, and returns how many bytes they took. */
static size_t run(struct connection *connection, struct slice input)
{
    struct node *node = connection->node;
    struct slice rest = input, frame;
    struct error error;

    node->spaces.budget = node->options.slice;
    connection->paused = false;
    connection->unmet.pending = false;
    while (!connection->ended && !connection->paused && !node_failure(node)) {
        if ((connection->paused = is_congested(connection)))
            break;
        node->unmet.pending = false;
        int status = frame_next(rest, &frame, &error);
        if (status == MUSTER_EPENDING)
            break;
        if (status) {
            connection_end(connection, &error);
        } else if ((node->serving ? request_run : relay_run)(connection, frame)) {
            rest.data += WIRE_HEADER_BYTES + frame.size;
            rest.size -= WIRE_HEADER_BYTES + frame.size;
        } else {
            connection->paused = true;
            connection->unmet = node->unmet;
            connection_stall(connection);
            node->busy |= node->spaces.budget <= 0;
        }
    }
    return input.size - rest.size;
}

void connection_resume(struct connection *connection)
{
    if (journal_still_lacks(connection->node, connection->unmet)) {
        connection_stall(connection);
        return;
    }
    buffer_consume(&connection->input, run(connection, buffer_slice(&connection->input)));
    trim_buffer(connection->node, &connection->input);
    if (!connection->paused)
        connection_changed(connection);
}

void connection_receive(struct connection *connection, struct slice bytes)
{
    bool direct = connection->input.size == 0; /* as is usual, which saves a copy */
    size_t used = direct ? run(connection, bytes) : 0;

    if (connection->ended)
        return;
    buffer_append(&connection->input, bytes.data + used, bytes.size - used);
    connection_check(connection, &connection->input);
    if (!direct && !connection->paused)
        connection_resume(connection);
    if (!connection_wants_input(connection))
        connection_changed(connection);
}

bool connection_wants_input(const struct connection *connection)
{
    return !connection->paused || connection->input.size < PAUSED_INPUT;
}

struct slice connection_output(const struct connection *connection)
{
    return (struct slice){connection->outbox.bytes.data, connection->outbox.released};
}

void connection_sent(struct connection *connection, size_t size)
{
    struct node *node = connection->node;

    outbox_sent(&connection->outbox, size);
    trim_buffer(node, &connection->outbox.bytes);
    if (connection->tunnel && !connection->tunnel->far && tunnel_owes_credit(connection->tunnel)) {
        tunnel_stir(connection);
        node->busy = true;
    }
    if (connection->ended || is_congested(connection))
        return;
    if (connection->lossy_watches > 0) {
        waits_report_gaps(connection);
        node->busy = true;
    }
    if (connection->paused && list_empty(&connection->stalled)) {
        connection_stall(connection);
        node->busy = true;
    }
}

bool connection_ended(const struct connection *connection)
{
    return connection->ended;
}
