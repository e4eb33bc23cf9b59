/* The requests that empty a queue: purge, delete and send back. */
#include "pubsub/dead_letter.h"
#include "runtime/node/backlog.h"
#include "runtime/node/step.h"

static int find_destination(struct request *request, struct destination **destination)
{
    struct path path;
    int status = request_path(request, &path);

    if (status)
        return status;
    status = destination_require(&request->node->pubsub, &path, destination, request->error);
    return request_is_early(request, &path, status ? NULL : (*destination)->space) ? MUSTER_EPENDING
                                                                                   : status;
}

/* Answers with how many messages the job has dealt with. */
static int conclude(struct request *request, int status)
{
    if (!status)
        status = step_reserve(request->node, request->error);
    status = request_commit(request, status, request->connection->progress.count);
    return backlog_own_up(request, status);
}

int serve_purge(struct request *request)
{
    struct destination *destination;
    int status = find_destination(request, &destination);

    return conclude(request, status ? status : backlog_purge(request, destination->space));
}

static int prepare_deletion(struct request *request, struct destination *destination)
{
    struct slice name = destination->path.name;

    if (destination->attached)
        return error_set(request->error, MUSTER_EBUSY,
                         "\"%.*s\" cannot be deleted while it has a consumer", (int)name.size,
                         name.data);
    if (destination->space->counts[ENTRY_HELD] > 0)
        return error_set(request->error, MUSTER_EBUSY,
                         "\"%.*s\" cannot be deleted while a message awaits its acknowledgement",
                         (int)name.size, name.data);
    int status = backlog_discard(request, destination->space);
    return status ? status : destination_undefine(destination, request->error);
}

int serve_delete(struct request *request)
{
    struct destination *destination;
    int status = find_destination(request, &destination);

    return conclude(request, status ? status : prepare_deletion(request, destination));
}

static int send_back(struct request *request, const struct destination *destination)
{
    struct search search;

    if (!dead_letter_queue(destination->space))
        return error_set(request->error, MUSTER_EINVAL,
                         "messages are sent back from a dead-letter queue, whose name starts "
                         "with " DEAD_LETTER_PREFIX);
    int status = search_open(&search, &request->node->spaces, destination->text,
                             read_raw(&request->args), request->error);
    return status ? status
                  : request_searched(request, &search, backlog_send_back(request, &search));
}

int serve_send_back(struct request *request)
{
    struct destination *destination;
    int status = find_destination(request, &destination);

    return conclude(request, status ? status : send_back(request, destination));
}
