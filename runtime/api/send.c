/* Sending and publishing, which are writes to a destination's path. */
#include "muster/send.h"

#include "runtime/api/await.h"
#include "runtime/api/message.h"
#include "runtime/api/status.h"
#include "runtime/api/write.h"

static int pack_message(struct buffer *out, const muster_space *space, struct write_step *step,
                        size_t index)
{
    muster_message *message = ((muster_message *const *)step->things)[index];
    int status =
        message_pack_write(out, message, step->destination, names_next_id(&space->engine->names));

    if (!status)
        step->durable |= !message->headers.transient;
    return status;
}

int muster_send_async(muster_space *space, muster_destination to, muster_message *const *messages,
                      size_t count, muster_future **future)
{
    struct route route;
    struct write_step step = {.count = count, pack_message, messages, &route};
    int status = route_to(&route, space->name, to);

    return status ? status : step_run(space, &step, future);
}

int muster_send_tuples_async(muster_space *space, const char *queue, muster_tuple *const *tuples,
                             size_t count, muster_future **future)
{
    struct route route;
    struct write_step step = {.count = count, step_pack_tuple, tuples, &route.path};
    /* All topics have one path. */
    int status = route_to(&route, space->name, queue ? muster_queue(queue) : muster_topic("any"));

    return status ? status : step_run(space, &step, future);
}

int muster_send(muster_space *space, muster_destination to, muster_message *message)
{
    return AWAIT_SIZE(NULL, muster_send_async, space, to, &message, 1);
}

static int send_format(muster_space *space, muster_destination to, const char *format,
                       va_list *args)
{
    muster_message *message = message_from_format(format, args);
    int status = message ? muster_send(space, to, message) : api_error()->status;

    muster_message_free(message);
    return status;
}

int muster_sendf(muster_space *space, const char *queue, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    int status = send_format(space, muster_queue(queue), format, &args);
    va_end(args);
    return status;
}

int muster_publishf(muster_space *space, const char *topic, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    int status = send_format(space, muster_topic(topic), format, &args);
    va_end(args);
    return status;
}
