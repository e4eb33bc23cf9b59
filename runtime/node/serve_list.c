/* The requests that list destinations, spaces and clients, a page at a time. */
#include "base/pack.h"
#include "pubsub/definition.h"
#include "runtime/node/reply.h"
#include "runtime/node/request.h"
#include "runtime/node/tunnel.h"

enum {
    PAGE_BYTES = 256 << 10
};

/* Things that are listed in the order of their keys, which are also their places. */
struct catalogue {
    const char *noun;
    const struct sorted *all;
    uint64_t (*key)(const void *thing);
    bool (*is_listed)(const void *thing, struct slice scope);
    void (*describe)(struct buffer *out, const void *thing);      /* as a tuple */
    bool (*is_early)(struct request *request, const void *thing); /* NULL if it never is */
};

/* A page ends before a thing that cannot be shown yet, and only an empty one waits for it. */
static int serve_page(struct request *request, const struct catalogue *catalogue,
                      struct slice scope)
{
    uint64_t place = read_uint(&request->args), after = MIN(place, UINT64_MAX - 1);
    struct buffer items = {0};
    size_t count = 0;
    int status = request_check(request);

    for (const void *next; !status && items.size < PAGE_BYTES && count < MUSTER_MAX_FETCH &&
                           (next = sorted_seek(catalogue->all, after + 1));) {
        after = catalogue->key(next);
        if (!catalogue->is_listed(next, scope))
            continue;
        if (catalogue->is_early && catalogue->is_early(request, next)) {
            status = count ? MUSTER_OK : MUSTER_EPENDING;
            break;
        }
        pack_array(&items, 3);
        catalogue->describe(&items, next);
        pack_uint(&items, MUSTER_DEFAULT_PRIORITY);
        pack_uint(&items, after);
        count++;
    }
    if (status)
        return status;
    if (count == 0)
        return error_set(request->error, MUSTER_ETIMEOUT, "there are no more %s", catalogue->noun);
    return request_reply_items(request, 1, &items, count);
}

static uint64_t destination_key(const void *destination)
{
    return ((const struct destination *)destination)->serial;
}

static bool destination_is_listed(const void *destination, struct slice scope)
{
    return path_is_in(&((const struct destination *)destination)->path, scope);
}

static void describe_destination(struct buffer *out, const void *destination)
{
    definition_describe(out, destination);
}

static bool destination_is_early(struct request *request, const void *thing)
{
    const struct destination *destination = thing;
    return request_is_early(request, &destination->path, destination->space);
}

int serve_list(struct request *request)
{
    struct catalogue destinations = {"destinations",       &request->node->pubsub.by_serial,
                                     destination_key,      destination_is_listed,
                                     describe_destination, destination_is_early};
    return serve_page(request, &destinations, read_str(&request->args));
}

static uint64_t space_key(const void *space)
{
    return ((const struct space *)space)->serial;
}

/* One that is only looked at or waited on has nothing to count. */
static bool space_is_listed(const void *thing, struct slice scope)
{
    const struct space *space = thing;

    (void)scope;
    return !path_is_reserved(space->name) && space->entries.count > 0;
}

static void describe_space(struct buffer *out, const void *thing)
{
    const struct space *space = thing;

    pack_array(out, 1);
    struct pairs names = pairs_begin(out);
    pack_str(pairs_key(&names, "name"), space->name);
    pack_uint(pairs_key(&names, "ready"), space->counts[ENTRY_READY]);
    pack_uint(pairs_key(&names, "held"), space->counts[ENTRY_HELD]);
    pack_uint(pairs_key(&names, "delayed"), space->counts[ENTRY_DELAYED]);
    pack_uint(pairs_key(&names, "dead"), space->counts[ENTRY_DEAD]);
    pack_uint(pairs_key(&names, "bytes"), space->bytes);
    pairs_end(&names);
}

static bool space_is_early(struct request *request, const void *space)
{
    return request_is_early(request, NULL, space);
}

int serve_spaces(struct request *request)
{
    struct catalogue spaces = {"spaces",       &request->node->spaces.by_serial,
                               space_key,      space_is_listed,
                               describe_space, space_is_early};
    return serve_page(request, &spaces, slice_of(""));
}

static uint64_t client_key(const void *connection)
{
    return ((const struct connection *)connection)->serial;
}

static bool client_is_listed(const void *connection, struct slice scope)
{
    (void)scope;
    return ((const struct connection *)connection)->session != NULL;
}

static size_t length_of(const struct list *list)
{
    size_t length = 0;

    LIST_EACH (link, list)
        length++;
    return length;
}

/* It goes by its connection's number, since whoever knows a client's id can take its place. */
static void describe_client(struct buffer *out, const void *thing)
{
    const struct connection *connection = thing;
    const struct node *node = connection->node;
    uint64_t member = connection->tunnel ? connection->tunnel->member : 0;

    pack_array(out, 1);
    struct pairs names = pairs_begin(out);
    pack_uint(pairs_key(&names, "id"), connection->serial);
    pack_str(pairs_key(&names, "address"), slice_of(connection->address));
    if (node->replica)
        pack_str(pairs_key(&names, "node"), slice_of(replica_name(node->replica, member)));
    else
        pack_nil(pairs_key(&names, "node"));
    pack_int(pairs_key(&names, "age_ms"), node->spaces.now.steady_ms - connection->greeted_ms);
    pack_uint(pairs_key(&names, "requests"), connection->requests);
    pack_uint(pairs_key(&names, "waits"), connection->waits.count);
    pack_uint(pairs_key(&names, "holds"),
              length_of(&connection->ties) + length_of(&connection->session->leases));
    pack_uint(pairs_key(&names, "unread_bytes"), connection->outbox.bytes.size);
    pairs_end(&names);
}

int serve_clients(struct request *request)
{
    struct catalogue clients = {"clients",        &request->node->clients, client_key,
                                client_is_listed, describe_client,         NULL};
    return serve_page(request, &clients, slice_of(""));
}
