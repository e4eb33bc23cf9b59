#include "bench/load/flow.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench/load/meter.h"

/* An item is its producer's count of earlier ones, times the number of producers, plus its own. */
struct producer {
    uint64_t next;
    bool waiting;
};

struct flow {
    struct work work;
    struct client *client;
    struct producer *producers;
    uint64_t opening_ns;       /* that it took to connect and subscribe */
    uint64_t copies;           /* how many consumers get each message */
    uint64_t due;              /* the deliveries that all the sends so far should make */
    uint64_t *after;           /* for each consumer and producer, one past the last item */
    struct arrivals *arrivals; /* from a queue */
    struct meter meter;        /* counts deliveries; from a queue, once they are acknowledged */
};

static bool has_room(const struct flow *flow)
{
    return flow->due - flow->meter.finished < flow->work.window * flow->copies;
}

static void produce(struct flow *flow, size_t number)
{
    struct producer *producer = &flow->producers[number];
    while (!producer->waiting && !flow->meter.ending && has_room(flow)) {
        uint64_t item = producer->next;
        char payload[PAYLOAD_BYTES];
        payload_fill(payload, item);
        producer->next += flow->work.producers;
        producer->waiting = flow->work.kind == FLOW_QUEUE;
        flow->due += flow->copies;
        client_send(flow->client, number, item % flow->work.consumers, payload);
    }
}

void flow_stored(struct flow *flow, size_t producer)
{
    flow->producers[producer].waiting = false;
    produce(flow, producer);
}

void flow_acknowledged(struct flow *flow, size_t count)
{
    flow->meter.finished += count;
}

/* A subscriber's items must come in turn, so none is missing, repeated or meant for another. */
static void check_published(struct flow *flow, size_t consumer, uint64_t item)
{
    uint64_t expected = flow->after[consumer];
    if (work_has_keys(&flow->work))
        expected = expected ? expected - 1 + flow->work.consumers : consumer;
    if (item != expected)
        errx(EXIT_FAILURE, "item %" PRIu64 " came in place of %" PRIu64, item, expected);
    flow->after[consumer] = item + 1;
}

/* The run lasts until as many have come as were sent, so if none comes twice, all have arrived. */
static void check_queued(struct flow *flow, size_t consumer, uint64_t item)
{
    size_t producer = item % flow->work.producers;
    uint64_t *after = &flow->after[consumer * flow->work.producers + producer];
    if (item >= flow->producers[producer].next)
        errx(EXIT_FAILURE, "item %" PRIu64 " was never sent", item);
    arrivals_note(flow->arrivals, item);
    if (item < *after)
        errx(EXIT_FAILURE, "item %" PRIu64 " came after %" PRIu64, item, *after - 1);
    *after = item + 1;
}

void flow_delivers(struct flow *flow, size_t consumer, const char *payload, size_t size)
{
    uint64_t item = payload_check(payload, size);
    if (flow->work.kind == FLOW_QUEUE) {
        check_queued(flow, consumer, item);
    } else {
        check_published(flow, consumer, item);
        flow->meter.finished++;
    }
}

static void run(struct flow *flow, uint64_t warm_up_ms, uint64_t measure_ms)
{
    uv_loop_t *loop = must_have(uv_default_loop());
    uint64_t start_ns = uv_hrtime();
    flow->client = client_open(loop, flow, &flow->work);
    flow->opening_ns = uv_hrtime() - start_ns;
    meter_start(&flow->meter, loop, warm_up_ms, measure_ms);
    while (!flow->meter.ending || flow->meter.finished < flow->due) {
        for (size_t i = 0; i < flow->work.producers; i++)
            produce(flow, i);
        uv_run(loop, UV_RUN_ONCE);
    }
    client_close(flow->client);
}

static enum flow_kind parse_kind(const char *word)
{
    static const char *const names[] = {"topic", "selectors", "ranges", "queue"};
    for (enum flow_kind kind = FLOW_TOPIC; kind <= FLOW_QUEUE; kind++)
        if (strcmp(word, names[kind]) == 0)
            return kind;
    errx(2, "%s is not topic, selectors, ranges or queue", word);
}

int main(int argc, char **argv)
{
    if (argc != 9)
        errx(2, "arguments: URL WARM_UP_MS MEASURE_MS KIND PRODUCERS CONSUMERS CONNECTIONS WINDOW");
    struct work work = {
        .url = argv[1],
        .kind = parse_kind(argv[4]),
        .producers = parse_count(argv[5]),
        .consumers = parse_count(argv[6]),
        .connections = parse_count(argv[7]),
        .window = parse_count(argv[8]),
    };
    if (work.kind != FLOW_QUEUE && work.producers != 1)
        errx(2, "only a queue has several producers");
    struct flow flow = {
        .work = work,
        .producers = must_have(calloc(work.producers, sizeof *flow.producers)),
        .copies = work.kind == FLOW_TOPIC ? work.consumers : 1,
        .after = must_have(calloc(work.consumers * work.producers, sizeof *flow.after)),
        .arrivals = arrivals_new(),
    };
    for (size_t i = 0; i < work.producers; i++)
        flow.producers[i].next = i;

    run(&flow, parse_count(argv[2]), parse_count(argv[3]));
    report_opening(flow.meter.measured_items, flow.meter.measured_ns, flow.opening_ns);
    free(flow.arrivals);
    free(flow.after);
    free(flow.producers);
    return EXIT_SUCCESS;
}
