#include <stdio.h>
#include <stdlib.h>

#include "runtime/io/host.h"
#include "runtime/io/transport.h"

struct embedded {
    struct transport transport;
    struct host *host; /* NULL once a guest's node has closed */
    struct list guest; /* among those of a node that it does not own */
    struct port port;
    bool fed, full;
    char label[64];
};

static const struct error closed = {MUSTER_ECANCELED, "the node has been closed"};

static struct embedded *embedded_of(struct transport *transport)
{
    return CONTAINER_OF(transport, struct embedded, transport);
}

static void on_change(struct port *port)
{
    static const struct error dropped = {MUSTER_EUNREACHABLE, "the connection was dropped"};
    struct embedded *embedded = CONTAINER_OF(port, struct embedded, port);
    const struct transport *transport = &embedded->transport;
    struct slice output = connection_output(port->connection);

    if (output.size > 0)
        transport->events->on_bytes(transport->owner, output);
    if (!port->connection)
        return;
    connection_sent(port->connection, output.size);
    if (connection_ended(port->connection)) {
        transport->events->on_end(transport->owner, &dropped);
    } else if (embedded->full && connection_wants_input(port->connection)) {
        embedded->full = false;
        transport->events->on_room(transport->owner);
    }
}

static void on_failure(int status, const char *cause, void *arg)
{
    struct embedded *embedded = arg;

    (void)status;
    (void)cause;
    if (embedded->port.connection)
        embedded->transport.events->on_end(embedded->transport.owner, host_failure(embedded->host));
}

static void dial(struct transport *transport, size_t index)
{
    static const struct error no_memory = {MUSTER_ENOMEM, "out of memory"};
    struct embedded *embedded = embedded_of(transport);
    const struct error *failure = embedded->host ? host_failure(embedded->host) : &closed;

    (void)index;
    if (!failure && host_connect(embedded->host, &embedded->port)) {
        connection_set_address(embedded->port.connection, slice_of(embedded->label));
        transport->events->on_open(transport->owner);
    } else {
        transport->events->on_end(transport->owner, failure ? failure : &no_memory);
    }
}

static size_t send_bytes(struct transport *transport, struct slice bytes)
{
    struct embedded *embedded = embedded_of(transport);

    if ((embedded->full = !connection_wants_input(embedded->port.connection)))
        return 0;
    host_feed(embedded->host, &embedded->port, bytes);
    embedded->fed = true;
    return bytes.size;
}

/* The node takes its turn at once, so that in memory a call completes in one run of the loop. */
static void flush(struct transport *transport)
{
    struct embedded *embedded = embedded_of(transport);

    if (embedded->fed) {
        embedded->fed = false;
        host_turn(embedded->host);
    }
}

/* A shared node takes one turn for all its clients. */
static void flush_guest(struct transport *transport)
{
    struct embedded *embedded = embedded_of(transport);

    if (embedded->fed && embedded->host)
        host_hurry(embedded->host);
    embedded->fed = false;
}

static void hang_up(struct transport *transport)
{
    struct embedded *embedded = embedded_of(transport);

    if (embedded->port.connection)
        host_disconnect(embedded->host, &embedded->port);
}

static void free_embedded(struct transport *transport)
{
    host_close(embedded_of(transport)->host);
    free(embedded_of(transport));
}

int transport_open_embedded(struct transport **transport, uv_loop_t *loop, const char *folder,
                            struct error *error)
{
    struct embedded *embedded = malloc(sizeof *embedded);
    if (!embedded)
        return error_no_memory(error);
    *embedded = (struct embedded){
        .transport = {dial, send_bytes, flush, hang_up, free_embedded, .count = 1,
                      .name = "the embedded space", .kind = TRANSPORT_EMBEDDED,
                      .answers_in_turn = true},
        .port.on_change = on_change,
    };
    muster_node_options options = {.folder = folder, .on_failure = on_failure, .arg = embedded};
    int status = host_open(&embedded->host, loop, &options, error);

    if (status)
        free(embedded);
    else
        *transport = &embedded->transport;
    return status;
}

static void free_guest(struct transport *transport)
{
    list_remove(&embedded_of(transport)->guest);
    free(embedded_of(transport));
}

int transport_open_guest(struct transport **transport, struct host *host, struct list *guests,
                         const char *label, struct error *error)
{
    struct embedded *embedded = malloc(sizeof *embedded);
    if (!embedded)
        return error_no_memory(error);
    *embedded = (struct embedded){
        .transport = {dial, send_bytes, flush_guest, hang_up, free_guest, .count = 1,
                      .name = "this address", .kind = TRANSPORT_EMBEDDED},
        .host = host,
        .port.on_change = on_change,
    };
    snprintf(embedded->label, sizeof embedded->label, "%s", label ? label : "in the node");
    list_append(guests, &embedded->guest);
    *transport = &embedded->transport;
    return MUSTER_OK;
}

void transport_evict_guests(struct list *guests)
{
    for (struct list *link; (link = list_shift(guests));) {
        struct embedded *embedded = CONTAINER_OF(link, struct embedded, guest);
        if (embedded->port.connection)
            embedded->transport.events->on_end(embedded->transport.owner, &closed);
        embedded->host = NULL;
    }
}
