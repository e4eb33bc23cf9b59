/*
 * A backup is a copy of the node, as a stream of records that the client fetches a page at a time.
 * It belongs to the connection. So a request that is sent again over another finds none, begins
 * anew, and says so by the page's number.
 *
 * One whose client has stopped fetching keeps its place only until another needs it.
 */
#include "base/pack.h"
#include "runtime/log/records.h"
#include "runtime/node/copy.h"
#include "runtime/node/reply.h"
#include "runtime/node/request.h"

enum {
    PAGE_BYTES = 256 << 10,
    MOST_BACKUPS = 4,
    STALLED_MS = 10000,
};

struct backup {
    uint64_t id, pages;
    struct copy *copy; /* NULL once all of its records are in the stream */
    struct buffer stream;
    int64_t fetched_ms;
    bool ousted;
};

static void oust(struct node *node, struct backup *backup)
{
    if (backup->copy)
        copy_free(backup->copy);
    buffer_free(&backup->stream);
    node->backup_count -= !backup->ousted;
    *backup = (struct backup){backup->id, .ousted = true};
}

void backup_drop(struct connection *connection)
{
    if (!connection->backup)
        return;
    oust(connection->node, connection->backup);
    memory_free(NULL, connection->backup);
    connection->backup = NULL;
}

/* Ousts the one that has been stalled for longest. False if none has for long enough. */
static bool make_way(struct node *node)
{
    struct backup *idlest = NULL;

    LIST_EACH (link, &node->connections) {
        struct backup *backup = CONTAINER_OF(link, struct connection, link)->backup;
        if (backup && !backup->ousted && (!idlest || backup->fetched_ms < idlest->fetched_ms))
            idlest = backup;
    }
    if (!idlest || node->spaces.now.steady_ms < idlest->fetched_ms + STALLED_MS)
        return false;
    oust(node, idlest);
    return true;
}

static int begin(struct connection *connection, uint64_t id, struct error *error)
{
    struct node *node = connection->node;

    if (node->backup_count == MOST_BACKUPS && !make_way(node))
        return error_set(error, MUSTER_ELIMIT,
                         "the node has reached its limit of %d backups at once", MOST_BACKUPS);
    struct backup *backup = memory_zalloc(NULL, sizeof *backup);
    if (!backup || !(backup->copy = copy_begin(node))) {
        memory_free(NULL, backup);
        return error_no_memory(error);
    }
    copy_end_with_walk(backup->copy);
    backup->id = id;
    connection->backup = backup;
    node->backup_count++;
    return MUSTER_OK;
}

/* It may leave the page short, or even empty, rather than keep other clients waiting. */
static int fill_page(struct backup *backup, struct error *error)
{
    if (backup->ousted)
        return error_set(error, MUSTER_ELIMIT,
                         "the backup was not read for %d s, and has made way for another",
                         STALLED_MS / 1000);
    while (backup->copy && backup->stream.size < PAGE_BYTES && !backup->stream.failed) {
        struct slice record;
        int status = copy_next(backup->copy, &record, error);

        if (status)
            return status == MUSTER_EPENDING ? MUSTER_OK : status;
        if (record.size > 0) {
            records_add(&backup->stream, record);
        } else {
            copy_free(backup->copy);
            backup->copy = NULL;
        }
    }
    return backup->stream.failed ? error_no_memory(error) : MUSTER_OK;
}

static int send_page(struct request *request, struct backup *backup)
{
    struct slice page = {backup->stream.data, MIN(backup->stream.size, 2 * PAGE_BYTES)};
    struct buffer item = {0};

    pack_array(&item, 2);
    pack_array(&item, 3);
    pack_bytes(&item, page);
    pack_bool(&item, !backup->copy && page.size == backup->stream.size);
    pack_map(&item, 0);
    pack_uint(&item, MUSTER_DEFAULT_PRIORITY);

    buffer_consume(&backup->stream, page.size);
    return request_reply_items(request, backup->pages++, &item, 1);
}

int serve_backup(struct request *request)
{
    struct connection *connection = request->connection;
    uint64_t id = read_uint(&request->args);
    bool abandons = read_bool(&request->args);
    int status = request_check(request);

    if (!status && connection->backup && connection->backup->id != id)
        status =
            error_set(request->error, MUSTER_EBUSY, "this connection is taking another backup");
    if (status)
        return status;
    if (abandons) {
        backup_drop(connection);
        reply_value(connection, request->number, 0);
        return MUSTER_OK;
    }
    if (!connection->backup && (status = begin(connection, id, request->error)))
        return status;

    struct backup *backup = connection->backup;
    backup->fetched_ms = connection->node->spaces.now.steady_ms;
    if ((status = fill_page(backup, request->error)) || (status = send_page(request, backup)) ||
        (!backup->copy && backup->stream.size == 0))
        backup_drop(connection);
    return status;
}
