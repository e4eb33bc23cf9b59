/* Writes and commits, and the requests that end or renew leases. */
#include "pubsub/send.h"
#include "runtime/node/journal.h"
#include "runtime/node/reply.h"
#include "runtime/node/request.h"
#include "runtime/node/step.h"
#include "space/lease.h"

/* Takes the next token. A malformed one reads as 0, which no lease has. */
static uint64_t read_token(struct request *request, struct reader *tokens)
{
    uint64_t token = read_uint(tokens);
    request->args.bad |= tokens->bad;
    return token;
}

static int prepare_write(struct request *request, struct reader *writes)
{
    struct reader items = read_array(writes);
    struct write write = {.space = read_str(&items)};

    write.tuple = read_raw(&items);
    write.priority = read_int(&items);
    write.ttl_ms = read_int(&items);
    write.delay_ms = read_int(&items);
    write.key = read_str(&items);
    write.transient = read_bool(&items);
    request->args.bad |= items.bad;
    request->transient &= write.transient;
    int status = request_check(request);
    if (status)
        return status;
    request->published += path_is_published(write.space);
    if (path_is_reserved(write.space))
        return send_write(&request->node->pubsub, &write, request->error);
    return transaction_write(&request->node->step, &write, request->error);
}

static int prepare(struct request *request, struct reader writes, struct reader tokens)
{
    struct node *node = request->node;
    int status = request_check(request);

    if (!status)
        status = step_check_size(node, writes.left + tokens.left, request->error);
    request->transient = writes.left + tokens.left > 0;
    while (!status && tokens.left > 0) {
        uint64_t token = read_token(request, &tokens);
        if (!(status = request_check(request)))
            status = transaction_finish(&node->step, token, request->error);
    }
    while (!status && !(status = step_check_memory(node, request->error)) && writes.left > 0)
        if (!(status = prepare_write(request, &writes)))
            status = step_check_size(node, writes.left, request->error); /* with its copies */
    request->transient &= node->step.effects == 0;
    return status || request->transient ? status : step_reserve(node, request->error);
}

void write_roll_back(struct node *node, struct reader args)
{
    (void)read_array(&args);
    for (struct reader tokens = read_array(&args); tokens.left > 0;) {
        struct entry *entry = lease_find(&node->spaces, read_uint(&tokens));
        if (entry && standing_is_tied(&entry->detail->standing))
            lease_put_back(entry);
    }
}

int serve_write(struct request *request)
{
    struct reader writes = read_array(&request->args), tokens = read_array(&request->args);
    struct node *node = request->node;
    int status = prepare(request, writes, tokens);
    size_t written = writes.left - node->step.skipped;

    if (!(status = request_commit(request, status, written))) {
        node->writes += written - request->published;
        node->published += request->published;
        node->takes += tokens.left;
    }
    return status;
}

/* Nothing is logged: after a restart every lease starts its term anew in any case. */
int serve_renew(struct request *request)
{
    struct spaces *spaces = &request->node->spaces;
    struct reader tokens = read_array(&request->args), again = tokens;
    struct entry *entry;
    int status = request_check(request);

    while (!status && tokens.left > 0)
        status = lease_require(spaces, read_token(request, &tokens), &entry, request->error);
    if (status)
        return request->args.bad ? request_check(request) : status;
    while (again.left > 0)
        lease_renew(lease_find(spaces, read_uint(&again)));
    reply_value(request->connection, request->number, 0);
    return MUSTER_OK;
}

int serve_release(struct request *request)
{
    uint64_t token = read_uint(&request->args);
    int64_t delay_ms = read_int(&request->args);
    struct slice reason = read_str(&request->args);
    struct entry *entry;
    struct answer *answer;
    int status = request_check(request);

    if (status)
        return status;
    if (delay_ms < -1 || delay_ms > MUSTER_MAX_DURATION_MS)
        return error_set(request->error, MUSTER_EINVAL, "a delay runs from 0 to 100 years");
    if (reason.size > MUSTER_MAX_REASON_BYTES)
        return error_set(request->error, MUSTER_EINVAL, "a reason takes at most %d bytes",
                         MUSTER_MAX_REASON_BYTES);
    if ((status = lease_require(&request->node->spaces, token, &entry, request->error)))
        return status;
    if (!(request->transient = entry->transient))
        status = journal_reserve(request->node, PURPOSE_DRAIN, journal_bytes(entry) + reason.size,
                                 request->error);
    if (status || (status = request_remember(request, 0, &answer)))
        return status;
    answer->value = lease_fail(entry, delay_ms, reason.size ? reason : slice_of("released"));
    request_answer(request, answer);
    return MUSTER_OK;
}

/* Doing this twice is the same as doing it once, so its answer is not remembered. */
int serve_put_back(struct request *request)
{
    struct spaces *spaces = &request->node->spaces;
    struct reader tokens = read_array(&request->args), again = tokens;
    bool seen = read_bool(&request->args);
    struct entry *entry;
    size_t bytes = 0;

    while (tokens.left > 0) {
        entry = lease_find(spaces, read_token(request, &tokens));
        if (entry && !entry->transient && !standing_is_tied(&entry->detail->standing))
            bytes += journal_bytes(entry);
    }
    int status = request_check(request);
    if (status ||
        (bytes && (status = journal_reserve(request->node, PURPOSE_DRAIN, bytes, request->error))))
        return status;
    while (again.left > 0)
        if ((entry = lease_find(spaces, read_uint(&again))))
            (seen ? lease_abandon : lease_put_back)(entry);
    reply_value(request->connection, request->number, 0);
    return MUSTER_OK;
}
