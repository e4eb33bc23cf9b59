/* A STOMP client's line of steps: its calls that are under way, and the answers behind them. */
#include <stdlib.h>

#include "runtime/program/gateway/stomp_client.h"

enum {
    MAX_STEPS = 4096,
    MAX_STEP_BYTES = 4 << 20,
    BYTES_PER_FRAME = 512, /* of its steps and futures */
};

/* A call that is under way, or what is to be said once those before it are done. */
struct stomp_step {
    struct list link;
    muster_future *future;
    int harmless;
    size_t bytes;
    struct list deliveries; /* that it settles, and that go back if it fails */
    struct text answer, failure;
    bool of_chore, closes_frame;
    char *receipt; /* of the frame that it closes */
};

/* A frame that waits behind another is in its call and in the output. A large one never does. */
static size_t memory_for(size_t bytes)
{
    if (bytes == 0)
        return 0;
    return BYTES_PER_FRAME + (bytes > MAX_STEP_BYTES ? bytes : 2 * bytes);
}

static struct stomp_step *step_new(struct stomp_client *client)
{
    struct stomp_step *step = calloc(1, sizeof *step);

    if (step) {
        list_init(&step->deliveries);
        list_append(&client->steps, &step->link);
        client->steps_begun++;
    }
    return step;
}

static void step_free(struct stomp_client *client, struct stomp_step *step)
{
    client->gateway->stomp->step_memory -= memory_for(step->bytes);
    client->steps_done++;
    client->step_bytes -= step->bytes;
    muster_future_free(step->future);
    deliveries_abandon(client, &step->deliveries);
    text_free(&step->answer);
    text_free(&step->failure);
    free(step->receipt);
    free(step);
}

void steps_drop(struct stomp_client *client)
{
    for (struct list *link; (link = list_shift(&client->steps));)
        step_free(client, CONTAINER_OF(link, struct stomp_step, link));
}

int stomp_await(struct stomp_client *client, muster_future *future, int harmless)
{
    struct stomp_step *step = step_new(client);

    if (!step) {
        muster_future_free(future);
        return stomp_no_memory(client);
    }
    step->future = future;
    step->harmless = harmless;
    step->of_chore = client->in_chore;
    stomp_wake_on(client, future);
    return step->of_chore ? MUSTER_OK : muster_future_chain(future, harmless != MUSTER_OK);
}

static struct stomp_step *last_step(const struct stomp_client *client)
{
    return CONTAINER_OF(client->steps.prev, struct stomp_step, link);
}

void stomp_entrust(struct stomp_client *client, struct list *deliveries)
{
    for (struct list *link; (link = list_shift(deliveries));)
        list_append(&last_step(client)->deliveries, link);
}

int stomp_await_node(struct stomp_client *client)
{
    muster_future *future;
    int status = muster_put_back_async(client->space, NULL, 0, &future);

    return status ? status : stomp_await(client, future, MUSTER_OK);
}

int stomp_answer(struct stomp_client *client, struct text *frame)
{
    struct stomp_step *step = step_new(client);

    if (!step) {
        text_free(frame);
        return stomp_no_memory(client);
    }
    step->answer = *frame;
    stomp_wake(client);
    return MUSTER_OK;
}

void steps_close(struct stomp_client *client, uint64_t begun, const char *receipt, size_t bytes)
{
    if (client->steps_begun == begun)
        return;
    struct stomp_step *last = last_step(client);

    last->closes_frame = true;
    last->receipt = receipt ? strdup(receipt) : NULL;
    last->bytes = bytes;
    client->step_bytes += bytes;
    client->gateway->stomp->step_memory += memory_for(bytes);
}

void stomp_fail(struct stomp_client *client, int status)
{
    struct stomp_step *step = client->failed ? NULL : step_new(client);

    if (step)
        text_format(&step->failure, "%s",
                    client->cause.size        ? client->cause.data
                    : status == MUSTER_ENOMEM ? "out of memory"
                                              : muster_error());
    client->ending = client->failed = true;
    stomp_wake(client);
}

static const char *first_receipt(const struct stomp_client *client)
{
    LIST_EACH (link, &client->steps) {
        const struct stomp_step *step = CONTAINER_OF(link, struct stomp_step, link);
        if (step->closes_frame)
            return step->receipt;
    }
    return NULL;
}

/* The first step has failed, and nothing after it is answered. */
static void send_error(struct stomp_client *client, const char *cause)
{
    enum stomp_version version = client->reader.version;
    const char *receipt = first_receipt(client);

    text_put(&client->out, "ERROR\ncontent-type:text/plain\n");
    frame_put_header(&client->out, version, slice_of("message"), slice_of(cause));
    if (receipt)
        frame_put_header(&client->out, version, slice_of("receipt-id"), slice_of(receipt));
    if (!version)
        text_put(&client->out, "version:1.0,1.1,1.2\n");
    frame_put_body(&client->out, slice_of(cause));
    stomp_flush(client);
    steps_drop(client);
    client->ending = client->failed = true;
}

void steps_complete(struct stomp_client *client)
{
    while (!list_empty(&client->steps)) {
        struct stomp_step *step = CONTAINER_OF(client->steps.next, struct stomp_step, link);
        int status = step->future ? muster_future_wait(step->future, 0) : MUSTER_OK;

        if (status == MUSTER_EPENDING)
            return;
        if (status == step->harmless)
            status = MUSTER_OK;
        if (status && step->of_chore) { /* the frames behind it go ahead, and are owed answers */
            stomp_fail(client, status);
            deliveries_abandon(client, &step->deliveries);
        } else if (status || step->failure.size) {
            send_error(client, status ? muster_error() : step->failure.data);
            return;
        }
        if (step->answer.size || step->answer.failed) {
            client->out = step->answer;
            step->answer = (struct text){0};
            if ((status = stomp_flush(client)))
                stomp_fail(client, status);
        }
        list_shift(&client->steps);
        deliveries_free(&step->deliveries);
        step_free(client, step);
    }
}

int stomp_receipt(struct stomp_client *client, const char *receipt)
{
    struct text frame = {0};

    text_put(&frame, "RECEIPT\n");
    frame_put_header(&frame, client->reader.version, slice_of("receipt-id"), slice_of(receipt));
    frame_put_body(&frame, slice_of(NULL));
    return stomp_answer(client, &frame);
}

void stomp_run_chore(struct stomp_client *client, int (*chore)(struct stomp_client *client))
{
    uint64_t begun = client->steps_begun;

    client->in_chore = true;
    int status = chore(client);
    client->in_chore = false;
    if (status)
        stomp_fail(client, status);
    steps_close(client, begun, NULL, 0);
}

bool steps_have_room(const struct stomp_client *client, size_t bytes)
{
    return client->steps_done >= client->steps_awaited &&
           client->steps_begun - client->steps_done < MAX_STEPS &&
           client->step_bytes < MAX_STEP_BYTES &&
           (bytes <= MAX_STEP_BYTES || client->step_bytes == 0);
}
