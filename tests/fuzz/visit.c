#include "tests/fuzz/visit.h"

#include <unistd.h>

#include "runtime/program/gateway/edge.h"
#include "tests/fuzz/loop.h"

static int sockets[2]; /* the client's end, and the gateway's */

/* These two take libuv's place, since a conduit gets a socket that is not TCP's. */

int uv_tcp_nodelay(uv_tcp_t *handle, int enable)
{
    (void)handle, (void)enable;
    return 0;
}

int uv_tcp_keepalive(uv_tcp_t *handle, int enable, unsigned delay)
{
    (void)handle, (void)enable, (void)delay;
    return 0;
}

static void add_latest(struct buffer *out, struct slice heard, const char *header)
{
    struct slice value = slice_of("");

    for (const char *found; (found = memmem(heard.data, heard.size, header, strlen(header)));) {
        size_t passed = (size_t)(found - heard.data) + strlen(header);
        heard = (struct slice){heard.data + passed, heard.size - passed};
        next_piece(&heard, '\n', &value);
    }
    buffer_append(out, value.data, value.size);
}

static void say(struct slice text, const struct text *heard)
{
    struct buffer out = {0};

    for (const char *at = text.data; at < text.data + text.size; at++) {
        if (*at == VISIT_ACK[0] || *at == VISIT_MESSAGE_ID[0])
            add_latest(&out, text_slice(heard), *at == VISIT_ACK[0] ? "\nack:" : "\nmessage-id:");
        else
            buffer_append(&out, at, 1);
    }
    send(sockets[0], out.data, out.size, MSG_NOSIGNAL); /* the gateway may have hung up */
    buffer_free(&out);
}

static void hear(struct text *heard)
{
    static char bytes[1 << 16];

    loop_settle();
    for (ssize_t size; (size = read(sockets[0], bytes, sizeof bytes)) > 0; loop_settle())
        text_add(heard, bytes, (size_t)size);
}

/* So that the console and subscribers have something to show. */
static void stock(muster_node *node)
{
    muster_tuple *tuple = muster_tuplef("job 1 k=2.5");
    muster_message *message = muster_messagef("1.5 n=true");
    muster_space *space;

    must(tuple && message && muster_node_connect(node, NULL, &space) == MUSTER_OK);
    must(muster_write_async(space, &tuple, 1, NULL) == MUSTER_OK);
    must(muster_send_async(space, muster_queue("q"), &message, 1, NULL) == MUSTER_OK);
    muster_tuple_free(tuple);
    muster_message_free(message);
    muster_close(space);
    loop_settle();
}

static struct edge *open_edge(uv_loop_t *loop, bool locked)
{
    static const struct arguments arguments;
    muster_node_options options = {.max_memory = 64 << 20};
    struct problem problem;
    struct edge *edge;

    must(edge_open(&edge, loop, &arguments, &options, &problem) == EXIT_DONE);
    must(muster_node_open(&edge->gateway.node, loop, &options) == MUSTER_OK);
    if ((edge->guard.has_password = locked))
        SHA256((const unsigned char *)"pw", 2, edge->guard.digest);
    return edge;
}

void visit(void (*accept)(struct gateway *gateway, struct conduit *conduit), struct slice input)
{
    bool locked = input.size > 0 && input.data[0] == VISIT_LOCKED[0];
    struct edge *edge = open_edge(loop_open(), locked);
    muster_node *node = edge->gateway.node;
    struct text heard = {0};

    stock(node);
    must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets) == 0);
    struct conduit *conduit = conduits_admit(&edge->conduits, sockets[1]);
    must(conduit);
    accept(&edge->gateway, conduit);

    struct slice rest = {input.data + locked, input.size - locked};
    for (struct slice piece; next_piece(&rest, VISIT_WAIT[0], &piece); loop_pass(1000)) {
        say(piece, &heard);
        hear(&heard);
    }
    close(sockets[0]);
    loop_settle();
    edge_close(edge);
    muster_node_close(node);
    loop_close();
    text_free(&heard);
}
