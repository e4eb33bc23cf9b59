#include "bench/load/cycle.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench/load/meter.h"

struct run {
    bool jobs;
    size_t idle_clients; /* that only connect */
    char *payload;
    size_t payload_bytes;
    uint64_t written;
    struct arrivals *arrivals;
    struct meter meter;
};

static void lane_start(struct lane *lane)
{
    struct run *run = lane->run;
    payload_fill_sized(run->payload, run->payload_bytes, run->written++);
    client_write(lane, run->payload, run->payload_bytes);
}

void lane_written(struct lane *lane)
{
    client_take(lane);
}

/* There are as many takes as writes, so if no item is foreign or comes twice, all have arrived. */
void lane_taken(struct lane *lane, const char *payload, size_t size)
{
    struct run *run = lane->run;
    uint64_t item = payload_check_sized(payload, size, run->payload_bytes);
    if (item >= run->written)
        errx(EXIT_FAILURE, "item %" PRIu64 " was never written", item);
    arrivals_note(run->arrivals, item);

    if (run->jobs)
        client_finish(lane);
    else
        lane_finished(lane);
}

void lane_finished(struct lane *lane)
{
    lane->run->meter.finished++;
    if (!lane->run->meter.ending)
        lane_start(lane);
}

static void run_lanes(struct run *run, const char *socket_path, size_t clients, size_t lanes_each,
                      uint64_t warm_up_ms, uint64_t measure_ms)
{
    uv_loop_t *loop = must_have(uv_default_loop());
    size_t count = clients * lanes_each;
    struct lane *lanes = must_have(calloc(count, sizeof *lanes));
    struct client *client = NULL, **idle = must_have(calloc(run->idle_clients + 1, sizeof *idle));
    for (size_t i = 0; i < run->idle_clients; i++)
        idle[i] = client_open(loop, socket_path, 1, run->jobs);
    for (size_t i = 0; i < count; i++) {
        if (i % lanes_each == 0)
            client = client_open(loop, socket_path, lanes_each, run->jobs);
        lanes[i] = (struct lane){.run = run, .client = client};
        lane_start(&lanes[i]);
    }
    meter_start(&run->meter, loop, warm_up_ms, measure_ms);

    while (!run->meter.ending || run->meter.finished < run->written)
        uv_run(loop, UV_RUN_ONCE);

    for (size_t i = 0; i < count; i += lanes_each)
        client_close(lanes[i].client);
    for (size_t i = 0; i < run->idle_clients; i++)
        client_close(idle[i]);
    uv_run(loop, UV_RUN_DEFAULT);
    free(idle);
    free(lanes);
}

int main(int argc, char **argv)
{
    if (argc < 7 || argc > 9 || (strcmp(argv[4], "jobs") != 0 && strcmp(argv[4], "items") != 0))
        errx(2, "arguments: SOCKET WARM_UP_MS MEASURE_MS jobs|items CLIENTS IN_FLIGHT "
                "[PAYLOAD_BYTES [IDLE_CLIENTS]]");
    struct run run = {
        .jobs = strcmp(argv[4], "jobs") == 0,
        .idle_clients = argc > 8 ? parse_count(argv[8]) : 0,
        .payload_bytes = argc > 7 ? parse_count(argv[7]) : PAYLOAD_BYTES,
        .arrivals = arrivals_new(),
    };
    if (run.payload_bytes < sizeof(uint64_t))
        errx(2, "a payload takes at least 8 bytes");
    run.payload = must_have(malloc(run.payload_bytes));
    run_lanes(&run, argv[1], parse_count(argv[5]), parse_count(argv[6]), parse_count(argv[2]),
              parse_count(argv[3]));
    report(run.meter.measured_items, run.meter.measured_ns);
    free(run.arrivals);
    free(run.payload);
    return EXIT_SUCCESS;
}
