#include "runtime/api/handle.h"

#include <stdlib.h>

#include "base/utf8.h"
#include "runtime/api/future.h"
#include "runtime/api/pending.h"
#include "runtime/api/status.h"

enum {
    DEFAULT_CONNECT_MS = 2000,
    DEFAULT_RECONNECT_MS = 30000,
};

static void free_engine(struct runner *runner)
{
    struct engine *engine = CONTAINER_OF(runner, struct engine, runner);

    buffer_free(&engine->args);
    free(engine);
}

static void on_link_event(void *arg, enum link_event event, const struct error *cause)
{
    struct engine *engine = arg;
    bool news = event == LINK_LOST || (event == LINK_UP && engine->lost);

    runner_lock(&engine->runner);
    if (event == LINK_CLOSED) {
        engine->link = NULL;
        engine->runner.refs--;
    } else if (!engine->opened) {
        engine->opened = true;
        if (cause)
            engine->failure = *cause;
        runner_wake(&engine->sleepers);
    }
    if (news) {
        engine->lost = event == LINK_LOST;
        if (engine->on_connection && engine->handles > 0)
            engine->on_connection(cause ? cause->text : NULL, engine->arg);
    }
    runner_unlock(&engine->runner);
}

static int open_transport(struct transport **transport, uv_loop_t *loop, const char *url)
{
    if (!url && (url = getenv("MUSTER_URL")) && !url[0])
        url = NULL;
    if (url && strcmp(url, "memory:") == 0)
        return transport_open_embedded(transport, loop, NULL, api_error());
    if (url && strncmp(url, "dir:", 4) == 0)
        return transport_open_embedded(transport, loop, url + 4, api_error());
    return transport_open_sockets(transport, loop, url, api_error());
}

static int64_t patience_ms(int64_t given_ms, int64_t default_ms)
{
    return given_ms == MUSTER_FOREVER ? NEVER : given_ms ? given_ms : default_ms;
}

static int connect_engine(struct engine *engine, const char *url, const muster_options *options)
{
    struct link_options own = {
        .connect_ms = patience_ms(options->connect_ms, DEFAULT_CONNECT_MS),
        .reconnect_ms = patience_ms(options->reconnect_ms, DEFAULT_RECONNECT_MS),
        .on_event = on_link_event,
        .arg = engine,
    };
    struct transport *transport;
    int status = open_transport(&transport, engine->runner.loop, url);

    if (status)
        return status;
    if (!(engine->link = link_open(engine->runner.loop, transport, &own)))
        return api_no_memory();
    engine->runner.refs++;
    runner_await(&engine->runner, &engine->sleepers, &engine->opened, MUSTER_FOREVER);
    if (engine->failure.status)
        *api_error() = engine->failure;
    return engine->failure.status;
}

static void stop_engine(struct engine *engine)
{
    if (engine->link) {
        futures_withdraw(&engine->takes, MUSTER_ECANCELED);
        link_close(engine->link);
    }
    runner_stop(&engine->runner);
}

int handle_new(muster_space **handle, struct engine *engine, const char *name,
               struct pending *transaction)
{
    struct slice text = slice_of(name ? name : "default");

    if (text.size == 0 || text.size > MUSTER_MAX_NAME_BYTES || !utf8_valid(text.data, text.size))
        return api_fail(MUSTER_EINVAL, "the name of a space takes 1 to %d bytes of UTF-8",
                        MUSTER_MAX_NAME_BYTES);
    muster_space *made = calloc(1, sizeof *made + text.size + 1);
    if (!made)
        return api_no_memory();
    *made = (muster_space){engine, transaction, slice_copy((char *)(made + 1), text)};
    if (transaction)
        transaction->handles++;
    engine->handles++;
    engine->runner.refs++;
    *handle = made;
    return MUSTER_OK;
}

static void handle_free(muster_space *space)
{
    struct engine *engine = space->engine;

    if (space->transaction && --space->transaction->handles == 0)
        pending_free(space->transaction);
    engine->handles--;
    engine->runner.refs--;
    free(space);
}

int muster_open(muster_space **space, const char *url, const muster_options *options)
{
    static const muster_options defaults;
    const muster_options *chosen = options ? options : &defaults;
    struct engine *engine = NULL;
    int status;

    *space = NULL;
    if ((status = api_check_timeout(chosen->connect_ms)) ||
        (status = api_check_timeout(chosen->reconnect_ms)))
        return status;
    if (!(engine = calloc(1, sizeof *engine)))
        return api_no_memory();
    if ((status = runner_start(&engine->runner, chosen->loop, free_engine, api_error()))) {
        free(engine);
        return status;
    }
    list_init(&engine->takes);
    list_init(&engine->sleepers);
    engine->on_connection = chosen->on_connection;
    engine->arg = chosen->arg;

    if (!(status = handle_new(space, engine, chosen->space, NULL)) &&
        (status = connect_engine(engine, url, chosen))) {
        handle_free(*space);
        *space = NULL;
    }
    if (status)
        stop_engine(engine);
    runner_unlock(&engine->runner);
    return status;
}

int muster_named(muster_space *space, const char *name, muster_space **named)
{
    handle_lock(space);
    return handle_unlock(space, handle_new(named, space->engine, name, space->transaction));
}

void muster_close(muster_space *space)
{
    if (!space)
        return;
    struct engine *engine = space->engine;

    runner_lock(&engine->runner);
    handle_free(space);
    if (engine->handles == 0)
        stop_engine(engine);
    runner_unlock(&engine->runner);
}

struct buffer *handle_lock(muster_space *space)
{
    runner_lock(&space->engine->runner);
    buffer_truncate(&space->engine->args, 0);
    return &space->engine->args;
}

int handle_unlock(muster_space *space, int status)
{
    buffer_consume(&space->engine->args, space->engine->args.size);
    runner_unlock(&space->engine->runner);
    return status;
}
