/* The requests that are about a client's session, or about its other requests. */
#include "base/random.h"
#include "runtime/node/journal.h"
#include "runtime/node/reply.h"
#include "runtime/node/step.h"
#include "runtime/node/wait.h"

/* Ids are random, so that not even a node that has lost its memory issues one twice. */
static uint64_t new_id(struct node *node)
{
    uint64_t id;
    do
        id = random_next(&node->spaces.random) >> 1;
    while (id == 0 || sorted_get(&node->sessions.by_id, id));
    return id;
}

/* On a full disk the session goes unlogged, so that readers neither fail nor use up the spare. */
static int open_session(struct request *request, struct session **session)
{
    struct node *node = request->node;
    int room = journal_reserve(node, PURPOSE_GROW, 0, request->error);

    if (room == MUSTER_EPENDING)
        return room;
    if (!(*session = session_new(&node->sessions, new_id(node))))
        return error_no_memory(request->error);
    if (room == MUSTER_OK)
        journal_opened(node, *session);
    return MUSTER_OK;
}

int serve_hello(struct request *request)
{
    struct sessions *sessions = &request->node->sessions;
    uint64_t version = read_uint(&request->args), id = read_uint(&request->args);
    uint64_t shift = read_uint(&request->args);
    struct session *session = sorted_get(&sessions->by_id, id);
    int status = request_check(request);

    if (!status && version != WIRE_VERSION)
        status =
            error_set(request->error, MUSTER_EPROTOCOL,
                      "the client speaks version %llu of the protocol, and the node version %d",
                      (unsigned long long)version, WIRE_VERSION);
    if (status || (!session && (status = open_session(request, &session))))
        return status;
    /* Whatever is still on its way through the old connection must not run after its resend. */
    if (session->connection) {
        connection_end(session->connection, NULL);
        waits_drop(session->connection); /* its attachments must not stand in the new ones' way */
        session->connection->session = NULL;
        session_detach(sessions, session, 0);
    }
    session_attach(sessions, session, request->connection);
    request->connection->session = session;
    request->connection->greeted_ms = request->node->spaces.now.steady_ms;
    session->shift = (uint32_t)shift;
    reply_hello(request->connection);
    return MUSTER_OK;
}

int serve_bye(struct request *request)
{
    struct connection *connection = request->connection;

    journal_closed(request->node, connection->session);
    session_detach(&request->node->sessions, connection->session, 0);
    session_free(&request->node->sessions, connection->session);
    connection->session = NULL;
    connection_end(connection, NULL);
    return MUSTER_OK;
}

int serve_confirm(struct request *request)
{
    struct session *session = request->connection->session;
    uint64_t first = request->number, last = read_uint(&request->args);

    if (session_forget(&request->node->sessions, session, first, last))
        journal_confirmed(request->node, session, first, last);
    return request_check(request);
}

/* If the request is no longer waiting, its answer is on the way and stands. */
int serve_cancel(struct request *request)
{
    struct wait *wait = sorted_get(&request->connection->waits, request->number);
    uint64_t shift = read_uint(&request->args);

    if (shift)
        request->connection->session->shift = (uint32_t)shift;
    if (wait) {
        error_format(request->error, MUSTER_ECANCELED, "cancelled");
        wait_refuse(wait, request->error);
    }
    return MUSTER_OK;
}

/* Puts an answer's tuples back in their places, all or none. */
static int restore(struct request *request, const struct answer *answer)
{
    struct node *node = request->node;
    int status = MUSTER_OK;

    for (size_t i = 0; !status && i < answer->count; i++)
        status = transaction_restore(&node->step, answer->items[i].entry, request->error);
    if (!status && node->step.effects)
        status =
            journal_reserve(node, PURPOSE_DRAIN, journal_step_bytes(&node->step), request->error);
    return step_end(node, status);
}

/* Undoes a plain take whose result the client's program never looked at. */
int serve_return(struct request *request)
{
    struct answer *answer = sorted_get(&request->connection->session->answers, request->number);

    if (answer && answer->removed) {
        int status = restore(request, answer);
        if (status)
            return status;
        request_forget(request);
    }
    reply_value(request->connection, request->number, 0);
    return MUSTER_OK;
}
