/*
 * Takes by key, one at a time. Each tuple is written back, untimed, to keep the population. A node
 * that is empty is filled first.
 */
#include <inttypes.h>

#include "bench/load/items.h"

/* A prime near 100,000 divided by the golden ratio, so that even a few keys are evenly spread. */
enum {
    STRIDE = 61813
};

struct run {
    struct items items;
    uint64_t key;
};

static void take_item(struct run *run)
{
    muster_template *pattern = must_have(muster_templatef("item %" PRIu64 " _", run->key));
    muster_future *future;
    check(muster_take_async(run->items.space, pattern, NULL, &future));
    await(run->items.loop, future);
    item_expect(muster_future_claim(future, 0), run->key);
    muster_future_free(future);
    muster_template_free(pattern);
}

struct takes {
    uint64_t count, elapsed_ns;
};

static struct takes take_for(struct run *run, uint64_t duration_ms)
{
    struct takes takes = {0};
    uint64_t end_ns = uv_hrtime() + duration_ms * 1000000;
    do {
        run->key = (run->key + STRIDE) % run->items.population;
        uint64_t start_ns = uv_hrtime();
        take_item(run);
        takes.elapsed_ns += uv_hrtime() - start_ns;
        takes.count++;
        items_write(&run->items, run->key, run->key + 1);
    } while (uv_hrtime() < end_ns);
    return takes;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "arguments: SOCKET WARM_UP_MS MEASURE_MS POPULATION");
    uv_loop_t *loop = must_have(uv_default_loop());
    struct run run = {.items = {loop, open_on_loop(loop, argv[1]), parse_count(argv[4])}};
    if (items_statistic(&run.items, "tuples") == 0)
        items_write(&run.items, 0, run.items.population);

    take_for(&run, parse_count(argv[2]));
    struct takes takes = take_for(&run, parse_count(argv[3]));
    report(takes.count, takes.elapsed_ns);

    muster_close(run.items.space);
    uv_run(loop, UV_RUN_DEFAULT);
    return EXIT_SUCCESS;
}
