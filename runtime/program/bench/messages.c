/*
 * The works `queue` and `topic`. A lane carries a send, and consumers receive on connections of
 * their own. A message is finished once it has reached a queue's consumer, or every subscriber.
 *
 * A lifetime would only move a message to a dead-letter queue. So if we are killed a guardian
 * deletes our queue, and if it dies with us, the next run does.
 */
#include <stdlib.h>

#include "runtime/program/bench/clients.h"
#include "runtime/program/process.h"

enum {
    QUEUE_BACKLOG = 10000,
    QUEUE_BACKLOG_BYTES = 8 << 20,
    MAX_RECEIVED = 1000, /* in one answer */
};

struct consumer {
    struct rig *rig;
    muster_consumer *handle;
    uint64_t received;
    /* For a queue. */
    muster_space *queue;
    const muster_template *pattern;
    muster_future *take, *acknowledgement;
};

struct rig {
    struct clients clients;
    muster_destination destination;
    struct consumer *consumers;
    size_t consumer_count;
    uint32_t *reached; /* a ring: how many subscribers have received each number of messages */
    struct guardian guardian;
};

static bool is_queue(const struct rig *rig)
{
    return rig->destination.kind == MUSTER_QUEUE;
}

static void on_sent(muster_future *future, int status, void *lane)
{
    (void)future;
    if (lane_check(lane, status))
        lane_free(lane);
}

static void send_item(struct client_lane *lane, muster_value payload)
{
    const struct rig *rig = CONTAINER_OF(lane->clients, struct rig, clients);
    muster_message *message = muster_message_new(payload);
    int status = MUSTER_ENOMEM;

    if (message) {
        muster_message_set_transient(message, !is_queue(rig));
        status = muster_send_async(lane->space, rig->destination, &message, 1, &lane->future);
    }
    lane_follow(lane, status, on_sent);
    muster_message_free(message);
}

static void note_arrival(struct clients *clients, muster_value payload, bool finishes)
{
    pacer_note_arrival(&clients->bench->pacer, clients_receive(clients, payload));
    clients->finished += finishes;
    session_wake(clients->bench->session);
}

static void on_published(muster_message *message, void *arg)
{
    struct consumer *consumer = arg;
    struct rig *rig = consumer->rig;
    uint32_t *reached = &rig->reached[consumer->received++ % rig->clients.backlog];

    if (++*reached == rig->consumer_count)
        *reached = 0;
    note_arrival(&rig->clients, muster_message_body(message), *reached == 0);
}

static void on_gap(int64_t missed, void *arg)
{
    const struct consumer *consumer = arg;

    bench_fail(consumer->rig->clients.bench, missed < 0 ? EXIT_UNREACHABLE : EXIT_REFUSED,
               missed < 0 ? "a subscriber lost its connection, and may have missed messages"
                          : "a subscriber fell behind and missed messages; lower --in-flight");
}

static void on_acknowledged(muster_future *future, int status, void *arg)
{
    const struct consumer *consumer = arg;

    (void)future;
    bench_check(consumer->rig->clients.bench, status);
}

static int accept_messages(struct consumer *consumer, muster_future *take)
{
    muster_tuple *tuples[MAX_RECEIVED];
    const char *tokens[MAX_RECEIVED];
    size_t count = 0;

    for (; count < muster_future_size(take) && (tuples[count] = muster_future_claim(take, count));
         count++) {
        tokens[count] = muster_tuple_lease(tuples[count]);
        note_arrival(&consumer->rig->clients, muster_tuple_field(tuples[count], 1), true);
    }
    /* The last one was made before this take, and so has had its answer. */
    muster_future_free(consumer->acknowledgement);
    consumer->acknowledgement = NULL;
    int status =
        muster_finish_async(consumer->queue, tokens, count, NULL, 0, &consumer->acknowledgement);
    if (!status)
        muster_future_then(consumer->acknowledgement, on_acknowledged, consumer);
    while (count > 0)
        muster_tuple_free(tuples[--count]);
    return status;
}

static void receive(struct consumer *consumer);

static void on_received(muster_future *future, int status, void *arg)
{
    struct consumer *consumer = arg;
    struct bench *bench = consumer->rig->clients.bench;
    bool succeeded = bench_check(bench, status ? status : accept_messages(consumer, future));

    muster_future_free(future);
    consumer->take = NULL;
    if (succeeded)
        receive(consumer);
}

static void receive(struct consumer *consumer)
{
    struct clients *clients = &consumer->rig->clients;
    muster_fetch how = {
        .timeout_ms = MUSTER_FOREVER,
        .limit = MAX_RECEIVED,
        .lease_ms = clients->patience_ms,
        .attended = true,
    };
    int status = muster_take_async(consumer->queue, consumer->pattern, &how, &consumer->take);

    if (bench_check(clients->bench, status))
        muster_future_then(consumer->take, on_received, consumer);
}

static void attach(struct rig *rig, struct consumer *consumer, muster_space *space)
{
    muster_consumer_options options = {
        .notify = is_queue(rig) ? NULL : on_published,
        .on_gap = on_gap,
        .arg = consumer,
    };
    muster_future *future;

    consumer->rig = rig;
    int status =
        muster_consume_async(space, rig->destination, &options, &consumer->handle, &future);
    if (clients_complete(&rig->clients, status, &future) &&
        muster_consumer_tuples(consumer->handle, &consumer->queue, &consumer->pattern))
        receive(consumer);
}

static int delete_queue(struct clients *clients, muster_space *space, const char *name)
{
    muster_future *future = NULL;
    int status = muster_delete_async(space, muster_queue(name), &future);

    status = clients_await(clients, status, &future);
    muster_future_free(future);
    return status;
}

/* A queue that another run is using has consumers, so the node refuses. */
static void delete_abandoned_queues(struct clients *clients)
{
    muster_space *space = clients->bench->session->space;
    muster_future *page = NULL;
    int status = clients_await(clients, muster_destinations_async(space, NULL, &page), &page);

    for (size_t i = 0; !status && !clients->cut_off && i < muster_future_size(page); i++) {
        muster_tuple *listed = muster_future_claim(page, i);
        muster_value name = listed ? muster_tuple_named(listed, "name") : muster_nil();
        char copy[sizeof clients->name] = "";
        if (name.size == sizeof copy - 1)
            memcpy(copy, name.data, name.size);
        if (strspn(copy, "0123456789abcdef") == sizeof copy - 1)
            delete_queue(clients, space, copy);
        muster_tuple_free(listed);
    }
    muster_future_free(page);
}

static void guard_queue(struct rig *rig)
{
    struct bench *bench = rig->clients.bench;
    const struct arguments *arguments = bench->arguments;
    const char *words[10] = {"muster", "delete", rig->clients.name, "--space", BENCH_NAME};
    const char **next = &words[5];

    if (arguments->url)
        *next++ = "--url", *next++ = arguments->url;
    if (arguments->key_file)
        *next++ = "--key-file", *next++ = arguments->key_file;
    /* The node refuses until it has noticed our death, and our leases have run out. */
    unsigned delay_s = (unsigned)(rig->clients.patience_ms / 1000) + 2;
    int error = guardian_start_with_errand(&rig->guardian, words, delay_s);
    if (error)
        bench_fail(bench, EXIT_REFUSED, "cannot start a process: %s", strerror(error));
}

static void open_rig(struct bench *bench)
{
    const struct settings *settings = &bench->settings;
    struct rig *rig = bench->rig = bench_allocate(bench, 1, sizeof *rig);
    bool queue = bench->work == &work_queue;

    if (!rig)
        return;
    rig->clients = (struct clients){
        .bench = bench,
        .start = send_item,
        .copies = queue ? 1 : (uint64_t)settings->consumers,
        .backlog = queue ? (uint64_t)MIN(QUEUE_BACKLOG, QUEUE_BACKLOG_BYTES / settings->size) : 0,
    };
    clients_open(&rig->clients);
    rig->destination = (queue ? muster_queue : muster_topic)(rig->clients.name);
    rig->consumers = bench_allocate(bench, (size_t)settings->consumers, sizeof *rig->consumers);
    if (!queue)
        rig->reached = bench_allocate(bench, rig->clients.backlog, sizeof *rig->reached);
    if (queue && !bench_is_stopping(bench)) {
        delete_abandoned_queues(&rig->clients);
        guard_queue(rig);
    }
    for (int64_t i = 0; i < settings->consumers && !bench_is_stopping(bench); i++)
        attach(rig, &rig->consumers[rig->consumer_count++],
               rig->clients.connections[settings->clients + i]);
}

static void run(struct bench *bench, int64_t rate)
{
    struct rig *rig = bench->rig;

    clients_run(&rig->clients, rate);
    for (size_t i = 0; i < rig->consumer_count && !bench_is_stopping(bench); i++) {
        muster_future **last = &rig->consumers[i].acknowledgement;
        if (*last)
            clients_complete(&rig->clients, MUSTER_OK, last);
        *last = NULL;
    }
}

/* It is refused until the node has seen every consumer leave. */
static void delete_own_queue(struct rig *rig)
{
    struct clients *clients = &rig->clients;
    struct session *session = clients->bench->session;
    int64_t deadline_ms = session_now(session) + clients->patience_ms;
    int status = clients->cut_off ? MUSTER_EUNREACHABLE : MUSTER_EBUSY;

    while (status == MUSTER_EBUSY && !session->gave_up && session_now(session) < deadline_ms)
        if ((status = delete_queue(clients, session->space, clients->name)) == MUSTER_EBUSY)
            session_nap(session, 10);
    if (status == MUSTER_OK || status == MUSTER_ENOTFOUND)
        return;
    session_note(session, "could not delete the queue %s in the space %s; the next run will",
                 clients->name, BENCH_NAME);
    bench_adopt(clients->bench, exit_code_of(status));
}

static void close_rig(struct bench *bench)
{
    struct rig *rig = bench->rig;

    for (size_t i = 0; i < rig->consumer_count; i++) {
        struct consumer *consumer = &rig->consumers[i];
        muster_future_free(consumer->take);
        muster_future_free(consumer->acknowledgement);
        if (consumer->handle)
            muster_consumer_close(consumer->handle);
    }
    clients_close(&rig->clients);
    if (rig->guardian.pid > 0) {
        delete_own_queue(rig);
        guardian_dismiss(&rig->guardian);
    }
    free(rig->consumers);
    free(rig->reached);
    free(rig);
}

const struct work work_queue = {
    .name = "queue",
    .defaults = {.clients = 50, .in_flight = 1, .consumers = 10},
    .options = {CLIENT_OPTIONS, WITH(CONSUMERS)},
    .open = open_rig,
    .run = run,
    .close = close_rig,
};

const struct work work_topic = {
    .name = "topic",
    .defaults = {.clients = 1, .in_flight = 4000, .consumers = 10},
    .options = {CLIENT_OPTIONS, WITH(CONSUMERS)},
    .open = open_rig,
    .run = run,
    .close = close_rig,
};
