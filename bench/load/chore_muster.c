/*
 * Makes a node do one large chore, while two probes note how long other clients wait. A chore
 * fails unless the node's statistics show that it happened. All but the first and the last two need
 * a node that has been filled.
 */
#include <inttypes.h>
#include <string.h>

#include "bench/load/items.h"
#include "bench/load/probe.h"

enum {
    CHURN_BYTES = 512 << 10,
    REUSED_BYTES = 64 << 20, /* a smaller store may use all its old files again */
    SETTLE_MS = 10,
};

static void require(bool happened, const char *what)
{
    if (!happened)
        errx(EXIT_FAILURE, "the node's statistics do not show %s", what);
}

/* Counts the matches, which must be that many, and frees the template. */
static void count(const struct items *items, muster_template *pattern, uint64_t expected)
{
    muster_future *future;
    check(muster_count_async(items->space, must_have(pattern), &future));
    await(items->loop, future);
    if (muster_future_counts(future).ready != expected)
        errx(EXIT_FAILURE, "a count did not come to %" PRIu64, expected);
    muster_future_free(future);
    muster_template_free(pattern);
}

/* The index is made first, so that its table grows with the population. */
static void fill(const struct items *items)
{
    items_write(items, 0, 1);
    count(items, muster_templatef("item 0 _"), 1);
    items_write(items, 1, items->population);
    uint64_t visits = items_statistic(items, "visits");
    count(items, muster_templatef("item %" PRIu64 " _", items->population - 1), 1);
    require(items_statistic(items, "visits") - visits < items->population, "a table that grew");
}

static void build_index(const struct items *items)
{
    uint64_t visits = items_statistic(items, "visits");
    count(items, muster_templatef("item 0 _"), 1);
    require(items_statistic(items, "visits") - visits >= items->population, "an index build");
}

/* Writes and takes large tuples until a snapshot is made and the files before it are gone. */
static void snapshot(const struct items *items)
{
    static const char bulk[CHURN_BYTES];
    muster_tuple *tuple = must_have(muster_tuple_new());
    muster_template *pattern = must_have(muster_templatef("_"));
    uint64_t snapshots = items_statistic(items, "snapshots");
    muster_space *churn;
    muster_future *future;

    check(muster_named(items->space, "churn", &churn));
    check(muster_tuple_add(tuple, NULL, muster_bytes(bulk, sizeof bulk)));
    uint64_t peak_bytes = 0, last_bytes, bytes;
    while (items_statistic(items, "snapshots") == snapshots) {
        bytes = items_statistic(items, "disk_bytes");
        peak_bytes = bytes > peak_bytes ? bytes : peak_bytes;
        check(muster_write_async(churn, &tuple, 1, NULL));
        check(muster_take_async(churn, pattern, NULL, &future));
        items_finish(items, future);
    }
    bytes = items_statistic(items, "disk_bytes");
    do {
        uv_sleep(20 * SETTLE_MS);
        last_bytes = bytes;
    } while ((bytes = items_statistic(items, "disk_bytes")) < last_bytes);
    require(bytes < peak_bytes || peak_bytes < REUSED_BYTES, "old files being removed");
    muster_close(churn);
    muster_template_free(pattern);
    muster_tuple_free(tuple);
}

/* The node keeps room for two views of everything and 32 MiB more, so it has to drop some. */
static void drop_views(const struct items *items)
{
    uint64_t bytes, last_bytes = 0;
    int n = 1;

    for (; (bytes = items_statistic(items, "memory_bytes")) > last_bytes + items->population; n++) {
        last_bytes = bytes;
        char selector[32];
        snprintf(selector, sizeof selector, "$2 > -%d", n);
        muster_template *pattern = must_have(muster_templatef("item _ _"));
        check(muster_template_where(pattern, selector));
        count(items, pattern, items->population);
    }
    require(n > 2, "that a view was kept");
}

static muster_future *take_batch(const struct items *items, const muster_template *pattern)
{
    muster_future *future;

    check(muster_take_async(items->space, pattern, &(muster_fetch){.limit = ITEMS_PER_BATCH},
                            &future));
    return future;
}

/* Two batches are in flight. */
static void drain(const struct items *items)
{
    muster_template *pattern = must_have(muster_templatef("item _ _"));
    struct arrivals *arrivals = arrivals_new();
    muster_future *next = take_batch(items, pattern);

    for (uint64_t asked = ITEMS_PER_BATCH; next; asked += ITEMS_PER_BATCH) {
        muster_future *future = next;
        next = asked < items->population ? take_batch(items, pattern) : NULL;
        uv_run(items->loop, UV_RUN_NOWAIT);
        await(items->loop, future);
        for (size_t i = 0; i < muster_future_size(future); i++) {
            muster_tuple *tuple = muster_future_claim(future, i);
            uint64_t number = (uint64_t)muster_tuple_int(tuple, 2);
            arrivals_note(arrivals, number);
            item_expect(tuple, number);
        }
        muster_future_free(future);
    }
    count(items, pattern, 0);
    free(arrivals);
}

/* Fills the queue with as many messages, deletes it, and waits until they are gone. */
static void fill_and_delete(const struct items *items, muster_destination queue)
{
    static const char payload[PAYLOAD_BYTES];
    muster_message *messages[ITEMS_PER_BATCH];
    muster_future *future;

    for (size_t i = 0; i < ITEMS_PER_BATCH; i++)
        messages[i] = must_have(muster_message_new(muster_bytes(payload, sizeof payload)));
    for (uint64_t sent = 0; sent < items->population; sent += ITEMS_PER_BATCH) {
        check(muster_send_async(items->space, queue, messages, ITEMS_PER_BATCH, &future));
        items_finish(items, future);
    }
    for (size_t i = 0; i < ITEMS_PER_BATCH; i++)
        muster_message_free(messages[i]);
    uint64_t tuples = items_statistic(items, "tuples");
    require(tuples >= items->population, "a full queue");
    check(muster_delete_async(items->space, queue, &future));
    items_finish(items, future);
    while (items_statistic(items, "tuples") > tuples - items->population + 2) /* the probes' */
        uv_sleep(SETTLE_MS);
}

static void delete_queue(const struct items *items)
{
    fill_and_delete(items, muster_queue("bench"));
}

static void end_temporary(const struct items *items)
{
    muster_destination queue;
    muster_future *future;

    check(muster_temporary_async(items->space, MUSTER_QUEUE, &queue, &future));
    items_finish(items, future);
    fill_and_delete(items, queue);
}

static const struct chore {
    const char *name;
    void (*run)(const struct items *items);
} chores[] = {
    {"fill", fill},   {"index", build_index},  {"snapshot", snapshot},       {"views", drop_views},
    {"drain", drain}, {"queue", delete_queue}, {"temporary", end_temporary},
};

static const struct chore *parse_chore(const char *word)
{
    for (size_t i = 0; i < sizeof chores / sizeof *chores; i++)
        if (strcmp(word, chores[i].name) == 0)
            return &chores[i];
    errx(2, "%s is not a chore", word);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "arguments: SOCKET fill|index|snapshot|views|drain|queue|temporary POPULATION");
    const struct chore *chore = parse_chore(argv[2]);
    uv_loop_t *loop = must_have(uv_default_loop());
    struct items items = {loop, open_on_loop(loop, argv[1]), parse_count(argv[3])};
    struct probe transient, durable;

    probe_start(&transient, argv[1], true);
    probe_start(&durable, argv[1], false);
    uint64_t start_ns = uv_hrtime();
    chore->run(&items);
    double seconds = (double)(uv_hrtime() - start_ns) / 1e9;
    double transient_ms = probe_stop(&transient), durable_ms = probe_stop(&durable);
    printf("{\"seconds\":%.6f,\"transient_ms\":%.3f,\"durable_ms\":%.3f}\n", seconds, transient_ms,
           durable_ms);

    muster_close(items.space);
    uv_run(loop, UV_RUN_DEFAULT);
    return EXIT_SUCCESS;
}
