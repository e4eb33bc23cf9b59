#include "runtime/node/request.h"

#include "pubsub/dead_letter.h"
#include "runtime/node/journal.h"
#include "runtime/node/reply.h"
#include "runtime/node/step.h"
#include "runtime/node/upkeep.h"
#include "space/alarm.h"
#include "space/lease.h"

enum trait {
    CONTROL = 1,    /* it is about the connection or about another request */
    REMEMBERED = 2, /* it must take effect once */
    TIMELY = 4,     /* it must not see a delay or a lifetime that is over, and checks its spaces */
};

static const struct operation {
    const char *name;
    int (*serve)(struct request *request);
    unsigned traits;
} operations[WIRE_OPS] = {
    [WIRE_HELLO] = {"hello", serve_hello, CONTROL},
    [WIRE_BYE] = {"bye", serve_bye, CONTROL},
    [WIRE_CONFIRM] = {"confirm", serve_confirm, CONTROL},
    [WIRE_CANCEL] = {"cancel", serve_cancel, CONTROL},
    [WIRE_RETURN] = {"return", serve_return, 0},
    [WIRE_WRITE] = {"write", serve_write, REMEMBERED | TIMELY},
    [WIRE_READ] = {"read", serve_fetch, TIMELY},
    [WIRE_TAKE] = {"take", serve_fetch, REMEMBERED | TIMELY},
    [WIRE_RETRY] = {"retry", serve_fetch, REMEMBERED | TIMELY},
    [WIRE_COUNT] = {"count", serve_count, TIMELY},
    [WIRE_WAIT] = {"wait", serve_wait, TIMELY},
    [WIRE_WATCH] = {"watch", serve_watch, TIMELY},
    [WIRE_UNWANTED] = {"unwanted", serve_unwanted, TIMELY},
    [WIRE_RENEW] = {"renew", serve_renew, 0},
    [WIRE_RELEASE] = {"release", serve_release, REMEMBERED},
    [WIRE_PUT_BACK] = {"put back", serve_put_back, 0},
    [WIRE_STATS] = {"stats", serve_stats, 0},
    [WIRE_ATTACH] = {"attach", serve_attach, TIMELY},
    [WIRE_CONFIGURE] = {"configure", serve_configure, REMEMBERED},
    [WIRE_PURGE] = {"purge", serve_purge, REMEMBERED | TIMELY},
    [WIRE_DELETE] = {"delete", serve_delete, REMEMBERED | TIMELY},
    [WIRE_SEND_BACK] = {"send back", serve_send_back, REMEMBERED | TIMELY},
    [WIRE_LIST] = {"list", serve_list, TIMELY},
    [WIRE_AUDIENCE] = {"audience", serve_audience, 0},
    [WIRE_BACKUP] = {"backup", serve_backup, 0},
    [WIRE_SPACES] = {"spaces", serve_spaces, TIMELY},
    [WIRE_CLIENTS] = {"clients", serve_clients, 0},
    [WIRE_LEADER_STATS] = {"leader's stats", serve_stats, 0},
};

static bool is(const struct request *request, enum trait trait)
{
    return operations[request->op].traits & trait;
}

int request_check(struct request *request)
{
    if (!request->args.bad)
        return MUSTER_OK;
    return error_set(request->error, MUSTER_EINVAL,
                     "an argument of \"%s\" has the wrong type, or is not valid UTF-8",
                     operations[request->op].name);
}

int request_remember(struct request *request, size_t items, struct answer **answer)
{
    struct session *session = request->connection->session;

    if (session->answers.count >= WIRE_MAX_ANSWERS)
        return error_set(request->error, MUSTER_ELIMIT,
                         "this client has reached the limit of %d answers not yet collected",
                         WIRE_MAX_ANSWERS);
    *answer =
        answer_new(&request->node->sessions, session, request->number, items, request->transient);
    return *answer ? MUSTER_OK : error_no_memory(request->error);
}

void request_answer(struct request *request, const struct answer *answer)
{
    journal_answered(request->node, request->connection->session, answer);
    reply_answer(request->connection, answer);
}

int request_reply_items(struct request *request, uint64_t value, struct buffer *items, size_t count)
{
    int status = items->failed ? error_no_memory(request->error) : MUSTER_OK;

    if (!status)
        reply_items(request->connection, request->number, value, buffer_slice(items), count);
    buffer_free(items);
    return status;
}

int request_commit(struct request *request, int status, uint64_t value)
{
    struct answer *answer;

    if (!status && !(status = request_remember(request, 0, &answer))) {
        answer->value = value;
        request_answer(request, answer);
    }
    return step_end(request->node, status);
}

void request_forget(struct request *request)
{
    struct session *session = request->connection->session;

    if (session_forget(&request->node->sessions, session, request->number, request->number))
        journal_confirmed(request->node, session, request->number, request->number);
}

int request_path(struct request *request, struct path *path)
{
    struct slice text = read_str(&request->args);
    int status = request_check(request);

    return status ? status : path_parse(path, text, request->error);
}

/*
 * Dead letters come from several queues, which need never be up to date all at once. So a request
 * waits only for those that were due when it first asked.
 */
static bool awaits_dead_letters(struct request *request, const struct path *path)
{
    struct connection *connection = request->connection;
    struct node *node = request->node;

    if (!node->behind || !path_is_dead_letters(path))
        return false;
    connection->asked_wall_ms = MIN(connection->asked_wall_ms, node->spaces.now.wall_ms);
    return dead_letters_are_due(&node->pubsub, path, connection->asked_wall_ms);
}

bool request_is_early(struct request *request, const struct path *path, const struct space *space)
{
    return (space && space_is_overdue(space)) || (path && awaits_dead_letters(request, path));
}

static int check_searched(struct request *request, const struct space *space)
{
    const struct destination *owner = space->owner;
    const struct path *path = owner ? &owner->path : NULL;
    struct path parsed;

    if (!owner && path_is_reserved(space->name)) {
        int status = path_parse(&parsed, space->name, request->error);
        if (status)
            return status;
        path = &parsed;
    }
    return request_is_early(request, path, space) ? MUSTER_EPENDING : MUSTER_OK;
}

int request_search(struct request *request, struct search *search)
{
    struct slice space = read_str(&request->args), msgpack = read_raw(&request->args);
    int status = request_check(request);

    if (status ||
        (status = search_open(search, &request->node->spaces, space, msgpack, request->error)))
        return status;
    if ((status = check_searched(request, search->space)))
        search_close(search);
    return status;
}

int request_searched(struct request *request, struct search *search, int status)
{
    if (status == MUSTER_EPENDING && search->query && !request->connection->pinned)
        request->connection->pinned = query_retain(search->query);
    search_close(search);
    return status;
}

/*
 * A lease may have run out while its answer was on the way, and its tuple gone to somebody else.
 * The client must not be handed that one. The others start their terms again.
 */
static bool refresh_leases(struct spaces *spaces, struct answer *answer)
{
    size_t kept = 0;

    for (size_t i = 0; i < answer->count; i++) {
        struct entry *held = lease_find(spaces, answer->items[i].token);
        if (held) {
            lease_renew(held);
            answer->items[kept++] = answer->items[i];
        } else {
            entry_release(answer->items[i].entry);
        }
    }
    return (answer->count = kept) > 0;
}

/* Whether the request has run before, and has now been given the same answer. */
static bool answer_again(struct request *request)
{
    struct node *node = request->node;
    struct session *session = request->connection->session;
    struct answer *answer =
        request->number <= session->highest ? sorted_get(&session->answers, request->number) : NULL;

    if (!answer)
        return false;
    if (request->op == WIRE_TAKE && !answer->removed && !refresh_leases(&node->spaces, answer)) {
        request_forget(request);
        return false;
    }
    reply_answer(request->connection, answer);
    return true;
}

static int check_order(struct request *request)
{
    if (!request->connection->session != (request->op == WIRE_HELLO))
        return error_set(request->error, MUSTER_EPROTOCOL, "a connection starts with one hello");
    if (is(request, CONTROL))
        return MUSTER_OK;
    if (request->number == 0 || request->number > INT64_MAX ||
        sorted_get(&request->connection->waits, request->number))
        return error_set(request->error, MUSTER_EPROTOCOL,
                         "a request needs a number of its own, from 1 to 2^63-1");
    return MUSTER_OK;
}

static int serve_anew(struct request *request, enum wire_chain chain)
{
    if (chain && (chain == WIRE_CHAIN_BROKEN || request->connection->chain_broken))
        return error_set(request->error, MUSTER_ECANCELED,
                         "an earlier call of the chain has failed");
    if (request->timeout_ms < MUSTER_FOREVER || request->timeout_ms > MUSTER_MAX_DURATION_MS)
        return error_set(request->error, MUSTER_EINVAL, "a timeout runs from 0 to 100 years");
    int status = is(request, TIMELY) ? upkeep_keep_up(request->node, request->error) : MUSTER_OK;

    return status ? status : operations[request->op].serve(request);
}

static int dispatch(struct request *request, enum wire_chain chain)
{
    if (!request->node->serving)
        return serve_stats(request); /* a relay passes on all else */
    struct reader args = request->args;
    int status = check_order(request);

    if (status || (is(request, REMEMBERED) && answer_again(request)))
        return status;
    status = serve_anew(request, chain);
    if (status && status != MUSTER_EPENDING && request->op == WIRE_WRITE)
        write_roll_back(request->node, args);
    return status;
}

bool request_run(struct connection *connection, struct slice frame)
{
    struct error error;
    struct request request = {connection->node, connection, .args = reader_open(frame.data),
                              .error = &error};
    uint64_t first = read_uint(&request.args);
    uint64_t op = first % WIRE_CHAIN_UNIT, chain = first / WIRE_CHAIN_UNIT;

    request.number = read_uint(&request.args);
    request.timeout_ms = read_int(&request.args);
    if (request.args.bad || op >= WIRE_OPS || chain > WIRE_CHAIN_BROKEN) {
        error_format(&error, MUSTER_EPROTOCOL,
                     "a frame does not start with a known operation, a number and a timeout");
        connection_end(connection, &error);
        return true;
    }
    request.op = (enum wire_op)op;

    int status = dispatch(&request, (enum wire_chain)chain);
    if (status != MUSTER_EPENDING) {
        connection_unpin(connection);
        connection->chain_broken |= wire_breaks_chain((enum wire_chain)chain, status);
        request.node->requests += !is(&request, CONTROL);
        connection->requests += !is(&request, CONTROL);
        if (status == MUSTER_EPROTOCOL || (status && is(&request, CONTROL)))
            connection_end(connection, &error);
        else if (status)
            reply_refusal(connection, request.number, &error);
    }
    node_settle(request.node);
    return status != MUSTER_EPENDING;
}
