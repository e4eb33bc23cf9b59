/* What publishers and subscribers learn of each other. */
#include "base/pack.h"
#include "muster/send.h"
#include "runtime/api/await.h"
#include "runtime/api/route.h"
#include "runtime/api/status.h"
#include "runtime/api/stream.h"

/* An advertisement is nothing but its attachment. */
static struct call_stream *stream_of(muster_advertisement *advertisement)
{
    return (struct call_stream *)advertisement;
}

static int check_filter(const struct filter *filter)
{
    struct buffer unused = {0};
    int status = api_check_text("the type", filter->type.data);

    if (!status && !(status = api_check_text("the advertisement", filter->about.data)))
        status = filter_selector(&unused, filter, api_error());
    buffer_free(&unused);
    return status;
}

int muster_advertise_async(muster_space *space, const char *topic, const char *type,
                           const char *about, muster_advertisement **advertisement,
                           muster_future **future)
{
    struct filter filter = {slice_of(topic), .type = slice_of(type), .about = slice_of(about)};
    struct route_path address;
    struct call_stream *stream;
    int status = route_path_make(&address, space, PATH_ADVERT, topic);

    if (status || (status = check_filter(&filter)))
        return status;
    handle_lock(space);
    if (!(status = stream_attach(space->engine, address.path, &filter, false, &stream, future)))
        *advertisement = (muster_advertisement *)stream;
    return handle_unlock(space, status);
}

static void withdraw(muster_advertisement *advertisement, bool settle)
{
    if (!advertisement)
        return;
    struct engine *engine = stream_of(advertisement)->engine;

    runner_lock(&engine->runner);
    stream_close(stream_of(advertisement));
    if (settle)
        engine_settle(engine);
    runner_unlock(&engine->runner);
}

int muster_advertise(muster_space *space, const char *topic, const char *type, const char *about,
                     muster_advertisement **advertisement)
{
    muster_future *future = NULL;

    *advertisement = NULL;
    int status = AWAIT(space, future,
                       muster_advertise_async(space, topic, type, about, advertisement, &future));
    if (status) {
        withdraw(*advertisement, false);
        *advertisement = NULL;
    }
    return await_size(future, status, NULL);
}

void muster_unadvertise(muster_advertisement *advertisement)
{
    withdraw(advertisement, true);
}

int muster_subscribers_async(muster_space *space, const char *topic, muster_future **future)
{
    static const struct call_order order = {WIRE_AUDIENCE, CALL_LOOKS, .arg_count = 2};
    struct route route;
    int status = route_to(&route, space->name, muster_topic(topic));

    if (status)
        return status;
    struct buffer *args = handle_lock(space);
    pack_str(args, space->name);
    pack_str(args, route.name);
    return handle_unlock(space, future_submit(space->engine, &order, future));
}

int muster_subscribers(muster_space *space, const char *topic, size_t *count)
{
    return AWAIT_SIZE(count, muster_subscribers_async, space, topic);
}
