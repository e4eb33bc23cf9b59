#include "bench/load/cycle.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ITEMS (UINT64_C(1) << 31)

struct run {
    bool jobs, ending;
    uint64_t written, finished;
    uint8_t *arrived; /* a bit for each item */
    uv_timer_t timer;
    uint64_t measure_ms, start_ns, finished_at_start;
    uint64_t measured_items, measured_ns;
};

static void lane_start(struct lane *lane)
{
    if (lane->run->written == MAX_ITEMS)
        errx(EXIT_FAILURE, "too many items to check: make the run shorter");
    char payload[PAYLOAD_BYTES];
    payload_fill(payload, lane->run->written++);
    client_write(lane, payload);
}

void lane_written(struct lane *lane)
{
    client_take(lane);
}

/* There are as many takes as writes, so if no item is foreign or comes twice, all have arrived. */
void lane_taken(struct lane *lane, const char *payload, size_t size)
{
    struct run *run = lane->run;
    uint64_t item = payload_check(payload, size);
    if (item >= run->written)
        errx(EXIT_FAILURE, "item %" PRIu64 " was never written", item);
    if (run->arrived[item / 8] & 1 << item % 8)
        errx(EXIT_FAILURE, "item %" PRIu64 " arrived twice", item);
    run->arrived[item / 8] |= 1 << item % 8;

    if (run->jobs)
        client_finish(lane);
    else
        lane_finished(lane);
}

void lane_finished(struct lane *lane)
{
    lane->run->finished++;
    if (!lane->run->ending)
        lane_start(lane);
}

static void end_measuring(uv_timer_t *timer)
{
    struct run *run = timer->data;
    run->measured_ns = uv_hrtime() - run->start_ns;
    run->measured_items = run->finished - run->finished_at_start;
    run->ending = true;
}

static void start_measuring(uv_timer_t *timer)
{
    struct run *run = timer->data;
    run->start_ns = uv_hrtime();
    run->finished_at_start = run->finished;
    uv_timer_start(timer, end_measuring, run->measure_ms, 0);
}

static void run_lanes(struct run *run, const char *socket_path, size_t clients, size_t lanes_each,
                      uint64_t warm_up_ms)
{
    uv_loop_t *loop = must_have(uv_default_loop());
    size_t count = clients * lanes_each;
    struct lane *lanes = must_have(calloc(count, sizeof *lanes));
    struct client *client = NULL;
    for (size_t i = 0; i < count; i++) {
        if (i % lanes_each == 0)
            client = client_open(loop, socket_path, lanes_each, run->jobs);
        lanes[i] = (struct lane){.run = run, .client = client};
        lane_start(&lanes[i]);
    }
    uv_update_time(loop);
    uv_timer_init(loop, &run->timer);
    run->timer.data = run;
    uv_timer_start(&run->timer, start_measuring, warm_up_ms, 0);

    while (!run->ending || run->finished < run->written)
        uv_run(loop, UV_RUN_ONCE);

    for (size_t i = 0; i < count; i += lanes_each)
        client_close(lanes[i].client);
    uv_close((uv_handle_t *)&run->timer, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    free(lanes);
}

int main(int argc, char **argv)
{
    if (argc != 7 || (strcmp(argv[4], "jobs") != 0 && strcmp(argv[4], "items") != 0))
        errx(2, "arguments: SOCKET WARM_UP_MS MEASURE_MS jobs|items CLIENTS IN_FLIGHT");
    struct run run = {
        .jobs = strcmp(argv[4], "jobs") == 0,
        .measure_ms = parse_count(argv[3]),
        .arrived = must_have(calloc(MAX_ITEMS / 8, 1)),
    };
    run_lanes(&run, argv[1], parse_count(argv[5]), parse_count(argv[6]), parse_count(argv[2]));
    report(run.measured_items, run.measured_ns);
    free(run.arrived);
    return EXIT_SUCCESS;
}
