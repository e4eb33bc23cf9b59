#include "runtime/node/relay.h"

#include "runtime/node/request.h"
#include "runtime/node/tunnel.h"

enum {
    KEPT_BYTES = 256 << 10, /* of requests, past which the next waits */
    ELECTION_MS = 700,      /* for which a client waits if a leader is likely */
    HOPELESS_MS = 50,       /* and if not, which gives it time to ask for statistics */
};

void relay_wait(struct connection *connection)
{
    connection->relay.since_ms = connection->node->spaces.now.steady_ms;
    connection->relay.forwarded = 0;
    list_append(&connection->node->leaderless, &connection->relay.leaderless);
}

bool relay_run(struct connection *connection, struct slice frame)
{
    struct buffer *requests = &connection->relay.requests;
    struct reader items = reader_open(frame.data);

    if (read_uint(&items) == WIRE_STATS) {
        request_run(connection, frame);
        connection_release(connection);
        return true;
    }
    if (requests->size >= KEPT_BYTES)
        return false;
    buffer_append(requests, frame.data - WIRE_HEADER_BYTES, frame.size + WIRE_HEADER_BYTES);
    connection_check(connection, requests);
    if (connection->tunnel)
        tunnel_stir(connection);
    return true;
}

struct slice relay_requests(const struct connection *connection)
{
    const struct relay *relay = &connection->relay;

    if (relay->requests.size == relay->forwarded)
        return slice_of("");
    return (struct slice){relay->requests.data + relay->forwarded,
                          relay->requests.size - relay->forwarded};
}

void relay_sent(struct connection *connection, size_t size)
{
    struct relay *relay = &connection->relay;

    relay->forwarded += size;
    if (!relay->answered)
        return;
    buffer_consume(&relay->requests, relay->forwarded);
    relay->forwarded = 0;
    connection->node->busy |= connection->paused && relay->requests.size < KEPT_BYTES;
}

/* The bytes at the front that make whole frames. The leader's frames need no checking. */
static size_t whole_frames(struct slice bytes)
{
    size_t size = 0;

    while (bytes.size - size >= WIRE_HEADER_BYTES &&
           frame_length(bytes.data + size) <= bytes.size - size - WIRE_HEADER_BYTES)
        size += WIRE_HEADER_BYTES + frame_length(bytes.data + size);
    return size;
}

/* Only whole frames are passed on, so that this node can put its own between them. */
void relay_receive(struct connection *connection, struct slice bytes)
{
    struct relay *relay = &connection->relay;

    if (connection->ended)
        return;
    relay->answered = true;
    relay_sent(connection, 0);
    buffer_append(&relay->replies, bytes.data, bytes.size);
    size_t size = relay->replies.data ? whole_frames(buffer_slice(&relay->replies)) : 0;
    buffer_append(&connection->outbox.bytes, relay->replies.data, size);
    connection_check(connection, &relay->replies);
    connection_check(connection, &connection->outbox.bytes);
    buffer_consume(&relay->replies, size);
    connection_release(connection);
}

void relay_cut(struct connection *connection, bool by_leader)
{
    static const struct error lost = {MUSTER_EUNREACHABLE, "the node has lost its leader"};

    if (by_leader)
        connection_end(connection, NULL);
    else if (connection->relay.answered)
        connection_end(connection, &lost);
    else
        relay_wait(connection);
}

static struct connection *first_leaderless(const struct node *node)
{
    return list_empty(&node->leaderless)
               ? NULL
               : CONTAINER_OF(node->leaderless.next, struct connection, relay.leaderless);
}

void relays_turn(struct node *node)
{
    uint64_t leader = replica_leader(node->replica);
    struct connection *connection;
    struct error why;

    node->relays_due_ms = NEVER;
    while ((connection = first_leaderless(node))) {
        if (leader && !tunnel_open(connection, leader)) {
            (void)error_no_memory(&why);
        } else if (!leader) {
            int64_t patience_ms = replica_explain(node->replica, &why) ? HOPELESS_MS : ELECTION_MS;
            if (node->spaces.now.steady_ms < connection->relay.since_ms + patience_ms) {
                node->relays_due_ms = connection->relay.since_ms + patience_ms;
                return;
            }
        }
        list_shift(&node->leaderless);
        if (!connection->tunnel)
            connection_end(connection, &why);
    }
}

void relays_take_over(struct node *node)
{
    for (struct connection *connection; (connection = first_leaderless(node));) {
        struct buffer *requests = &connection->relay.requests;

        list_shift(&node->leaderless);
        buffer_append(requests, connection->input.data, connection->input.size);
        buffer_free(&connection->input);
        connection->input = *requests;
        *requests = (struct buffer){.memory = requests->memory};
        connection_check(connection, &connection->input);
        connection_stall(connection);
    }
}
