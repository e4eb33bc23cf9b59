#include "bench/load/items.h"

#include <inttypes.h>

static muster_tuple *item_new(uint64_t number)
{
    char payload[PAYLOAD_BYTES];
    payload_fill(payload, number);
    muster_tuple *tuple = must_have(muster_tuple_new());
    check(muster_tuple_add(tuple, NULL, muster_str("item")));
    check(muster_tuple_add(tuple, NULL, muster_int((int64_t)number)));
    check(muster_tuple_add(tuple, NULL, muster_bytes(payload, sizeof payload)));
    return tuple;
}

void items_finish(const struct items *items, muster_future *future)
{
    if (future)
        await(items->loop, future);
    muster_future_free(future);
}

void items_write(const struct items *items, uint64_t first, uint64_t end)
{
    muster_future *previous = NULL;

    while (first < end) {
        muster_tuple *tuples[ITEMS_PER_BATCH];
        size_t count = 0;
        while (count < ITEMS_PER_BATCH && first < end)
            tuples[count++] = item_new(first++);
        muster_future *future;
        check(muster_write_async(items->space, tuples, count, &future));
        uv_run(items->loop, UV_RUN_NOWAIT);
        while (count > 0)
            muster_tuple_free(tuples[--count]);
        items_finish(items, previous);
        previous = future;
    }
    items_finish(items, previous);
}

void item_expect(muster_tuple *tuple, uint64_t number)
{
    muster_value payload = muster_tuple_field(tuple, 3);
    if (payload_check(payload.data, payload.size) != number)
        errx(EXIT_FAILURE, "another item came in place of %" PRIu64, number);
    muster_tuple_free(tuple);
}

uint64_t items_statistic(const struct items *items, const char *name)
{
    muster_future *future;
    check(muster_stats_async(items->space, &future));
    await(items->loop, future);
    muster_tuple *stats = muster_future_claim(future, 0);
    uint64_t value = muster_tuple_named(stats, name).uinteger;
    muster_tuple_free(stats);
    muster_future_free(future);
    return value;
}
