/* Read, take and retry: find the best matches, and look at them, remove, hold or revive them. */
#include "base/pack.h"
#include "pubsub/dead_letter.h"
#include "runtime/node/journal.h"
#include "runtime/node/reply.h"
#include "runtime/node/wait.h"
#include "space/lease.h"

enum {
    PAGE_BYTES = 1 << 20,
    LARGEST_INTEREST = 2 << 20,
};

static int read_terms(struct request *request, struct fetch *fetch)
{
    int64_t lease_ms = read_int(&request->args), tries = read_int(&request->args);
    int64_t backoff_ms = read_int(&request->args);
    bool attended = read_bool(&request->args);

    if (lease_ms < WIRE_TIED || backoff_ms < WIRE_USUAL ||
        MAX(lease_ms, backoff_ms) > MUSTER_MAX_DURATION_MS)
        return error_set(request->error, MUSTER_EINVAL,
                         "a lease or a back-off runs from 0 to 100 years");
    if (tries < WIRE_USUAL || tries > INT32_MAX)
        return error_set(request->error, MUSTER_EINVAL, "tries run up to %d", INT32_MAX);
    fetch->held = lease_ms != 0;
    if (lease_ms > 0)
        fetch->lease = (struct wanted_lease){lease_ms, tries, backoff_ms, attended};
    return MUSTER_OK;
}

/* A queue comes into being on first use, but a mistyped subscription must not pass for empty. */
static int check_browsing(struct request *request, const struct space *space)
{
    struct destination *destination;
    struct path path;

    if (space->owner || path_parse(&path, space->name, request->error) || path.kind != PATH_DURABLE)
        return MUSTER_OK;
    return destination_require(&request->node->pubsub, &path, &destination, request->error);
}

/* A message leaves its queue only by being acknowledged, so that none returns to a deleted one. */
static int check_reserved(struct request *request, const struct space *space,
                          const struct fetch *fetch)
{
    struct path path;

    if (!path_is_reserved(space->name))
        return MUSTER_OK;
    if (request->op == WIRE_READ)
        return check_browsing(request, space);
    if (fetch->held && (space->owner ||
                        (!path_parse(&path, space->name, request->error) && path_has_queue(&path))))
        return MUSTER_OK;
    return error_set(request->error, MUSTER_EINVAL,
                     "in a space that starts with $, only a queue's messages can be taken, and "
                     "only under a lease");
}

static int read_fetch(struct request *request, struct fetch *fetch)
{
    uint64_t limit = read_uint(&request->args);
    bool dead = read_bool(&request->args) || request->op == WIRE_RETRY;
    uint64_t after = read_uint(&request->args), end_id = read_uint(&request->args);
    enum entry_state state = dead ? ENTRY_DEAD : ENTRY_READY;

    *fetch = (struct fetch){.page = {
                                .state = state,
                                .after = rank_start(state) + MIN(after, rank_end(ENTRY_READY) - 1),
                                .end_id = end_id ? end_id : UINT64_MAX,
                                .limit = MIN(MAX(limit, 1), MUSTER_MAX_FETCH),
                                .max_bytes = PAGE_BYTES,
                            }};
    fetch->last_place = request->op == WIRE_RETRY ? read_uint(&request->args) : 0;
    int status = request->op == WIRE_TAKE ? read_terms(request, fetch) : MUSTER_OK;
    if (status || (status = request_check(request)))
        return status;
    if (request->timeout_ms && (dead || after || end_id))
        return error_set(request->error, MUSTER_EINVAL,
                         "dead tuples and further pages cannot be waited for");
    if (dead && fetch->held)
        return error_set(request->error, MUSTER_EINVAL,
                         "dead tuples cannot be held; retry them first");
    return MUSTER_OK;
}

/* A queue's settings are read as late as this, so that they apply to takers that were waiting. */
static struct lease_terms terms_for(const struct request *request, const struct space *space,
                                    const struct wanted_lease *lease)
{
    const struct session *session = request->connection->session;
    struct policy policy = pubsub_policy(space);
    struct lease_terms terms = {
        .term_ms = lease->term_ms,
        .backoff_ms = lease->backoff_ms == WIRE_USUAL ? policy.backoff_ms : lease->backoff_ms,
        .tries = lease->tries == WIRE_USUAL ? policy.tries : (uint32_t)lease->tries,
    };

    if (terms.tries && dead_letter_queue(space))
        terms.tries = INT32_MAX;
    if (lease->attended)
        terms.attendant = (struct attendant){session->id, session->shift};
    return terms;
}

/* Holds as many of the found entries as memory allows, and leaves that many in `*count`. */
static int hold(struct request *request, const struct fetch *fetch, size_t *count)
{
    struct entry **found = request->node->found;
    struct lease_terms terms = terms_for(request, found[0]->space, &fetch->lease);

    for (size_t i = 0; i < *count; i++) {
        if (!lease_grant(found[i], &terms, &request->connection->ties))
            *count = i;
        else if (terms.term_ms)
            list_append(&request->connection->session->leases, &found[i]->detail->tie);
    }
    return *count ? MUSTER_OK : error_no_memory(request->error);
}

static int change(struct request *request, const struct fetch *fetch, size_t count, uint64_t end_id)
{
    struct node *node = request->node;
    struct answer *answer;
    int status = request_remember(request, count, &answer);

    if (status)
        return status;
    if (fetch->held && (status = hold(request, fetch, &count))) {
        session_forget(&node->sessions, request->connection->session, request->number,
                       request->number);
        return status;
    }
    answer->value = end_id;
    answer->removed = request->op == WIRE_TAKE && !fetch->held;
    node->takes += answer->removed ? count : 0;
    for (size_t i = 0; i < count; i++)
        answer_add(answer, item_of_entry(node->found[i]));
    request_answer(request, answer);

    for (size_t i = 0; !fetch->held && i < count; i++) {
        if (answer->removed)
            space_remove(node->found[i], MUSTER_EVENT_TAKE);
        else
            lease_revive(node->found[i]);
    }
    return MUSTER_OK;
}

/* A transaction's holds end with the connection, so like reads they leave nothing to remember. */
static bool is_remembered(const struct request *request, const struct fetch *fetch)
{
    return request->op != WIRE_READ && (!fetch->held || fetch->lease.term_ms > 0);
}

static int find(struct request *request, struct search *search, const struct fetch *fetch,
                size_t *count)
{
    int status = search_find(search, &fetch->page, request->node->found, count, request->error);

    while (!status && fetch->last_place && *count > 0 &&
           entry_rank(request->node->found[*count - 1]) - rank_start(ENTRY_DEAD) >
               fetch->last_place)
        --*count;
    if (status || *count == 0)
        return status ? status : MUSTER_ETIMEOUT;
    if (request->op == WIRE_TAKE && !(*count = queries_count_free(request->node->found, *count)))
        return MUSTER_EPENDING;
    request->transient = entries_are_transient(request->node->found, *count);
    return MUSTER_OK;
}

static int hand_over(struct request *request, const struct fetch *fetch, size_t count)
{
    struct node *node = request->node;
    uint64_t end_id = MIN(fetch->page.end_id, node->spaces.next_id);

    if (is_remembered(request, fetch))
        return change(request, fetch, count, end_id);
    int status = fetch->held ? hold(request, fetch, &count) : MUSTER_OK;
    if (!status)
        reply_entries(request->connection, request->number, end_id, node->found, count);
    return status;
}

/* The step that woke the wait has left spare on the disk for this. */
int fetch_now(struct request *request, struct search *search, const struct fetch *fetch)
{
    size_t count;
    int status = find(request, search, fetch, &count);
    return status ? status : hand_over(request, fetch, count);
}

static int fetch_or_wait(struct request *request, struct search *search, const struct fetch *fetch)
{
    struct node *node = request->node;
    size_t count;
    int status = find(request, search, fetch, &count);

    if (status == MUSTER_ETIMEOUT)
        return wait_begin(request, search, request->op == WIRE_READ ? WAITER_READER : WAITER_TAKER,
                          fetch);
    if (!status && is_remembered(request, fetch) && !request->transient)
        status = journal_reserve(node, PURPOSE_DRAIN, count * journal_bytes(node->found[0]),
                                 request->error);
    return status ? status : hand_over(request, fetch, count);
}

/* `wanted` is the msgpack of a take's space and template. */
static void note_interest(struct connection *connection, struct slice wanted)
{
    for (size_t i = 0; i < CONNECTION_INTERESTS; i++)
        if (slice_equal(buffer_slice(&connection->interests[i]), wanted))
            return;
    connection->latest_interest = (connection->latest_interest + 1) % CONNECTION_INTERESTS;
    struct buffer *interest = &connection->interests[connection->latest_interest];
    buffer_truncate(interest, 0);
    if (wanted.size <= LARGEST_INTEREST)
        pack_raw(interest, wanted);
}

int serve_fetch(struct request *request)
{
    const char *start = request->args.at;
    struct search search;
    struct fetch fetch;
    int status = request_search(request, &search);

    if (status)
        return status;
    struct slice wanted = {start, (size_t)(request->args.at - start)};
    if (!(status = read_fetch(request, &fetch)) &&
        !(status = check_reserved(request, search.space, &fetch)))
        status = fetch_or_wait(request, &search, &fetch);
    if (request->op == WIRE_TAKE && status != MUSTER_EINVAL && fetch.page.state == ENTRY_READY)
        note_interest(request->connection, wanted);
    return request_searched(request, &search, status);
}
