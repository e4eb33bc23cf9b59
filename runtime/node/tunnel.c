#include "runtime/node/tunnel.h"

#include "base/pack.h"
#include "base/random.h"
#include "runtime/node/relay.h"

/* Each starts with the tunnel's id. */
enum tunnel_message {
    TUNNEL_OPEN = REPLICA_MACHINE_KINDS,
    TUNNEL_BYTES,
    TUNNEL_CREDIT,
    TUNNEL_CLOSE,
};

enum {
    WINDOW_BYTES = 256 << 10,
    PIECE_BYTES = 32 << 10,
};

static void stir(struct node *node, struct tunnel *tunnel)
{
    if (list_empty(&tunnel->busy))
        list_append(&node->busy_tunnels, &tunnel->busy);
}

void tunnel_stir(struct connection *connection)
{
    stir(connection->node, connection->tunnel);
}

static struct tunnel *tunnel_new(struct node *node, uint64_t id, uint64_t member, bool far)
{
    struct tunnel *tunnel = memory_alloc(&node->buffers, sizeof *tunnel);

    if (!tunnel || !sorted_add(&node->tunnels, id, tunnel)) {
        memory_free(&node->buffers, tunnel);
        return NULL;
    }
    *tunnel = (struct tunnel){
        id, member, .far = far, .opened = far, .credit = WINDOW_BYTES, .granted = WINDOW_BYTES};
    list_init(&tunnel->busy);
    stir(node, tunnel);
    return tunnel;
}

static void tunnel_free(struct node *node, struct tunnel *tunnel)
{
    list_remove(&tunnel->busy);
    memory_free(&node->buffers, sorted_remove(&node->tunnels, tunnel->id));
}

bool tunnel_open(struct connection *connection, uint64_t leader)
{
    struct node *node = connection->node;
    uint64_t id;

    do
        id = random_next(&node->spaces.random) >> 1;
    while (sorted_get(&node->tunnels, id));
    if ((connection->tunnel = tunnel_new(node, id, leader, false)))
        connection->tunnel->connection = connection;
    return connection->tunnel != NULL;
}

static struct buffer *draft(struct node *node, const struct tunnel *tunnel,
                            enum tunnel_message kind, size_t items)
{
    buffer_truncate(&node->message, 0);
    pack_array(&node->message, 2 + items);
    pack_uint(&node->message, kind);
    pack_uint(&node->message, tunnel->id);
    return &node->message;
}

static struct slice outgoing(const struct tunnel *tunnel)
{
    return tunnel->far ? connection_output(tunnel->connection) : relay_requests(tunnel->connection);
}

/* Each of these is false if there was no room. */

static bool send_bytes(struct node *node, struct tunnel *tunnel)
{
    if (!tunnel->opened) {
        pack_str(draft(node, tunnel, TUNNEL_OPEN, 1), slice_of(tunnel->connection->address));
        if (!(tunnel->opened = replica_tell(node->replica, tunnel->member, &node->message)))
            return false;
    }
    for (struct slice bytes; tunnel->sent < tunnel->credit && (bytes = outgoing(tunnel)).size;) {
        if (!replica_has_room(node->replica, tunnel->member))
            return false;
        bytes.size = MIN(bytes.size, PIECE_BYTES);
        pack_bytes(draft(node, tunnel, TUNNEL_BYTES, 1), bytes);
        if (!replica_tell(node->replica, tunnel->member, &node->message))
            return false;
        tunnel->sent += bytes.size;
        (tunnel->far ? connection_sent : relay_sent)(tunnel->connection, bytes.size);
    }
    return true;
}

bool tunnel_owes_credit(const struct tunnel *tunnel)
{
    const struct connection *connection = tunnel->connection;
    bool has_room = tunnel->far ? connection_wants_input(connection)
                                : connection->outbox.bytes.size < WINDOW_BYTES;

    return has_room && tunnel->granted < tunnel->received + WINDOW_BYTES / 2;
}

static bool send_credit(struct node *node, struct tunnel *tunnel)
{
    if (!tunnel_owes_credit(tunnel))
        return true;
    pack_uint(draft(node, tunnel, TUNNEL_CREDIT, 1), tunnel->received + WINDOW_BYTES);
    if (!replica_tell(node->replica, tunnel->member, &node->message))
        return false;
    tunnel->granted = tunnel->received + WINDOW_BYTES;
    return true;
}

static void detach(struct node *node, struct tunnel *tunnel)
{
    tunnel->connection->tunnel = NULL;
    tunnel->connection = NULL;
    stir(node, tunnel);
}

void tunnel_close(struct connection *connection)
{
    send_bytes(connection->node, connection->tunnel);
    detach(connection->node, connection->tunnel);
}

static void cut(struct node *node, struct tunnel *tunnel, bool by_leader)
{
    struct connection *connection = tunnel->connection;

    if (!connection)
        return;
    detach(node, tunnel);
    if (tunnel->far)
        connection_close(connection);
    else
        relay_cut(connection, by_leader);
}

static bool send(struct node *node, struct tunnel *tunnel)
{
    if (tunnel->connection && !(send_bytes(node, tunnel) && send_credit(node, tunnel)))
        return false;
    if (tunnel->connection && tunnel->far && connection_ended(tunnel->connection))
        cut(node, tunnel, false);
    if (tunnel->connection)
        return true;
    if (!replica_tell(node->replica, tunnel->member, draft(node, tunnel, TUNNEL_CLOSE, 0)))
        return false;
    tunnel_free(node, tunnel);
    return true;
}

/* The first of those that found no room took the last of it, so it goes to the back. */
void tunnels_send(struct node *node)
{
    struct list busy;

    list_move(&busy, &node->busy_tunnels);
    for (struct list *link; (link = list_shift(&busy));) {
        struct tunnel *tunnel = CONTAINER_OF(link, struct tunnel, busy);
        if (!send(node, tunnel))
            stir(node, tunnel);
    }
    struct list *first = list_shift(&node->busy_tunnels);
    if (first)
        list_append(&node->busy_tunnels, first);
}

/* With no connection the tunnel only says farewell, so the client tries again. */
static void accept(struct node *node, uint64_t id, uint64_t from, struct slice address)
{
    struct tunnel *tunnel = tunnel_new(node, id, from, true);

    if (!tunnel)
        error_format(&node->failure, MUSTER_ENOMEM, "out of memory for a follower's client");
    else if (node->serving && (tunnel->connection = connection_open_far(node, tunnel)))
        connection_set_address(tunnel->connection, address);
}

void tunnels_receive(void *arg, uint64_t from, uint64_t kind, struct reader *items)
{
    struct node *node = arg;
    uint64_t id = read_uint(items);
    struct tunnel *tunnel = sorted_get(&node->tunnels, id);

    if (!tunnel && kind == TUNNEL_OPEN && id <= INT64_MAX) /* or tunnels_part would go round */
        accept(node, id, from, read_str(items));
    if (!tunnel || tunnel->member != from || !tunnel->connection)
        return;
    stir(node, tunnel);
    if (kind == TUNNEL_BYTES) {
        struct slice bytes = read_bytes(items);
        tunnel->received += bytes.size;
        (tunnel->far ? connection_receive : relay_receive)(tunnel->connection, bytes);
    } else if (kind == TUNNEL_CREDIT) {
        tunnel->credit = read_uint(items);
    } else if (kind == TUNNEL_CLOSE) {
        cut(node, tunnel, true);
        tunnel_free(node, tunnel);
    }
}

void tunnels_part(void *arg, uint64_t member)
{
    struct node *node = arg;
    uint64_t id = 0;

    for (struct tunnel *tunnel; (tunnel = sorted_seek(&node->tunnels, id)); id = tunnel->id + 1)
        if (tunnel->member == member)
            cut(node, tunnel, false);
}

void tunnels_free(struct node *node)
{
    for (struct tunnel *tunnel; (tunnel = sorted_seek(&node->tunnels, 0));) {
        cut(node, tunnel, false);
        tunnel_free(node, tunnel);
    }
}
