/* The requests that attach to destinations, configure them, and count a topic's audience. */
#include "pubsub/send.h"
#include "runtime/node/backlog.h"
#include "runtime/node/reply.h"
#include "runtime/node/step.h"
#include "runtime/node/wait.h"

static int read_claim(struct request *request, struct claim *claim)
{
    int status = request_path(request, &claim->path);

    claim->filter.topic = read_str(&request->args);
    claim->filter.selector = read_str(&request->args);
    claim->filter.type = read_str(&request->args);
    claim->filter.origin = read_str(&request->args);
    claim->shared = read_bool(&request->args);
    claim->filter.about = read_str(&request->args);
    return status ? status : request_check(request);
}

/* What a changed subscription had kept is not for its new consumer, but must not be lost. */
static int prepare_claim(struct request *request, const struct claim *claim,
                         struct destination **destination)
{
    struct pubsub *pubsub = &request->node->pubsub;
    bool outdated;
    int status = attachment_prepare(pubsub, claim, destination, &outdated, request->error);

    if (status || !outdated)
        return status;
    pubsub_abort(pubsub);
    status = backlog_park(request, (*destination)->space);
    return status ? status
                  : attachment_prepare(pubsub, claim, destination, &outdated, request->error);
}

/* Memory and disk for a new definition, if the step has one. */
static int afford_definition(struct request *request)
{
    if (request->node->step.effects == 0)
        return MUSTER_OK;
    int status = step_check_memory(request->node, request->error);
    return status ? status : step_reserve(request->node, request->error);
}

/* What prepare_claim has moved to the dead letters is a gap to the new consumer. */
static void reply_attached(struct request *request)
{
    struct connection *connection = request->connection;

    reply_value(connection, request->number, 0);
    if (connection->progress.count > 0)
        reply_gap(connection, request->number, connection->progress.count);
}

int serve_attach(struct request *request)
{
    struct destination *destination;
    struct claim claim;
    int status = read_claim(request, &claim);

    if (!status && !(status = prepare_claim(request, &claim, &destination)) &&
        !(status = afford_definition(request)) &&
        !(status = wait_attach(request, destination, &claim)))
        reply_attached(request);
    return backlog_own_up(request, step_end(request->node, status));
}

static int read_policy(struct request *request, struct policy *policy)
{
    int64_t tries = read_int(&request->args), backoff_ms = read_int(&request->args);
    int64_t max_size = read_int(&request->args);

    if (tries < 0 || tries > INT32_MAX)
        return error_set(request->error, MUSTER_EINVAL, "tries run from 1 to %d", INT32_MAX);
    if (backoff_ms < -1 || backoff_ms > MUSTER_MAX_DURATION_MS)
        return error_set(request->error, MUSTER_EINVAL, "a back-off runs from 0 to 100 years");
    if (max_size < -1)
        return error_set(request->error, MUSTER_EINVAL, "a size cannot be negative");
    if (tries)
        policy->tries = (uint32_t)tries;
    if (backoff_ms)
        policy->backoff_ms = MAX(backoff_ms, 0);
    if (max_size)
        policy->max_size = (uint64_t)MAX(max_size, 0);
    return request_check(request);
}

static int prepare_settings(struct request *request, const struct path *path)
{
    struct pubsub *pubsub = &request->node->pubsub;
    struct destination *destination;

    if (path->kind > PATH_DURABLE || path_is_temporary(path))
        return error_set(request->error, MUSTER_EINVAL,
                         "only a lasting queue or a durable subscription has settings");
    int status = destination_require(pubsub, path, &destination, request->error);
    if (status && path->kind == PATH_QUEUE)
        status = destination_new(pubsub, path, NULL, &destination, request->error);
    if (status)
        return status;
    struct policy policy = destination->policy;
    status = read_policy(request, &policy);
    return status ? status : destination_define(destination, &policy, NULL, request->error);
}

int serve_configure(struct request *request)
{
    struct path path;
    int status = request_path(request, &path);

    if (!status && !(status = prepare_settings(request, &path)))
        status = afford_definition(request);
    return request_commit(request, status, 0);
}

int serve_audience(struct request *request)
{
    struct slice scope = read_str(&request->args), topic = read_str(&request->args);
    uint64_t count;
    int status = request_check(request);

    if (!status &&
        !(status = send_audience(&request->node->pubsub, scope, topic, &count, request->error)))
        reply_value(request->connection, request->number, count);
    return status;
}
