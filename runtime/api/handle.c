#include "runtime/api/handle.h"

#include <stdlib.h>

#include "base/utf8.h"
#include "muster/transaction.h"
#include "runtime/api/context.h"
#include "runtime/api/debts.h"
#include "runtime/api/environment.h"
#include "runtime/api/request.h"
#include "runtime/api/status.h"
#include "runtime/api/temporary.h"

enum {
    DEFAULT_CONNECT_MS = 2000,
    DEFAULT_RECONNECT_MS = 30000,
    SETTLE_MS = 2000,
};

static void free_engine(struct runner *runner)
{
    struct engine *engine = CONTAINER_OF(runner, struct engine, runner);

    buffer_free(&engine->args);
    buffer_free(&engine->room);
    free(engine);
}

static void on_link_event(void *arg, enum link_event event, const struct error *cause)
{
    struct engine *engine = arg;
    bool news = event == LINK_LOST || event == LINK_HINDERED || event == LINK_UP;

    runner_lock(&engine->runner);
    if (event == LINK_CLOSED) {
        engine->link = NULL;
        engine->runner.refs--;
    } else if (!engine->opened && event != LINK_HINDERED) {
        engine->opened = true;
        if (cause)
            engine->failure = *cause;
        runner_wake(&engine->sleepers);
    }
    if (news) {
        engine->lost = event != LINK_UP;
        if (event == LINK_LOST)
            mailboxes_interrupt(engine);
        if (engine->on_connection && engine->handles > 0)
            engine->on_connection(cause ? cause->text : NULL, engine->arg);
    }
    runner_unlock(&engine->runner);
}

static int open_transport(struct transport **transport, uv_loop_t *loop,
                          const struct whereabouts *node, const char *key_file)
{
    if (node->host)
        return transport_open_guest(transport, node->host, node->guests, node->label, api_error());
    if (node->embedded)
        return transport_open_embedded(transport, loop, node->folder, api_error());
    return transport_open_sockets(transport, loop, node->urls, environment_key_file(key_file),
                                  api_error());
}

static int64_t patience_ms(int64_t given_ms, int64_t default_ms)
{
    return given_ms == MUSTER_FOREVER ? NEVER : given_ms ? given_ms : default_ms;
}

static int connect_engine(struct engine *engine, const struct whereabouts *node,
                          const muster_options *options)
{
    struct link_options own = {
        .connect_ms = patience_ms(options->connect_ms, DEFAULT_CONNECT_MS),
        .reconnect_ms = patience_ms(options->reconnect_ms, DEFAULT_RECONNECT_MS),
        .on_event = on_link_event,
        .arg = engine,
    };
    struct transport *transport;
    int status = open_transport(&transport, engine->runner.loop, node, options->key_file);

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
    mailboxes_close(engine);
    temporaries_close(engine);
    debts_drop(engine);
    if (engine->link) {
        futures_withdraw(&engine->takes, MUSTER_ECANCELED);
        if (engine->lost)
            futures_dispense(engine);
        link_close(engine->link);
    }
    runner_stop(&engine->runner);
}

void engine_release(struct engine *engine)
{
    if (--engine->handles == 0)
        stop_engine(engine);
}

void engine_settle(struct engine *engine)
{
    muster_future *future;

    if (engine->handles == 0 || engine->lost || !runner_may_block(&engine->runner))
        return;
    struct error before = *api_error(); /* closing must not hide the failure that led to it */
    if (future_put_back(engine, NULL, 0, &future) == MUSTER_OK) {
        future_await(future, SETTLE_MS);
        muster_future_cancel(future);
        muster_future_free(future);
    }
    *api_error() = before;
}

static int check_name(struct slice name)
{
    if (name.size == 0 || name.size > MUSTER_MAX_NAME_BYTES || !utf8_valid(name.data, name.size))
        return api_fail(MUSTER_EINVAL, "the name of a space takes 1 to %d bytes of UTF-8",
                        MUSTER_MAX_NAME_BYTES);
    return MUSTER_OK;
}

static struct slice name_or_default(const char *name)
{
    return slice_of(name ? name : "default");
}

static int handle_new(muster_space **handle, struct context *context, struct slice name)
{
    muster_space *made = malloc(sizeof *made + name.size);

    if (!made)
        return api_no_memory();
    *made = (muster_space){context->engine, context,
                           context->mode == MUSTER_TRANSACTED ? &context->pending : NULL,
                           slice_copy((char *)(made + 1), name), .refs = 1};
    context->handles++;
    context->refs++;
    context->engine->handles++;
    *handle = made;
    return MUSTER_OK;
}

static int handle_with_context(muster_space **handle, struct engine *engine, muster_ack_mode mode,
                               struct slice name)
{
    struct context *context = context_new(engine, mode);

    if (!context)
        return api_no_memory();
    int status = handle_new(handle, context, name);
    context_release(context);
    return status;
}

void handle_release(muster_space *space)
{
    if (--space->refs > 0)
        return;
    context_release(space->context);
    free(space);
}

int handle_open(muster_space **space, const struct whereabouts *node, const muster_options *options)
{
    struct slice name = name_or_default(options->space);
    struct engine *engine = NULL;
    int status;

    *space = NULL;
    if ((status = api_check_timeout(options->connect_ms)) ||
        (status = api_check_timeout(options->reconnect_ms)) || (status = check_name(name)))
        return status;
    if (!(engine = calloc(1, sizeof *engine)))
        return api_no_memory();
    if ((status = names_init(&engine->names, options->client_id)) ||
        (status = runner_start(&engine->runner, options->loop, free_engine, api_error()))) {
        free(engine);
        return status;
    }
    list_init(&engine->takes);
    list_init(&engine->mailboxes);
    list_init(&engine->sleepers);
    engine->on_connection = options->on_connection;
    engine->arg = options->arg;

    if (!(status = handle_with_context(space, engine, MUSTER_AUTO_ACK, name)) &&
        (status = connect_engine(engine, node, options))) {
        handle_release(*space);
        engine->handles = 0;
        *space = NULL;
    }
    if (status)
        stop_engine(engine);
    runner_unlock(&engine->runner);
    return status;
}

int muster_open(muster_space **space, const char *url, const muster_options *options)
{
    muster_options own = options ? *options : (muster_options){0};
    struct whereabouts node = {.urls = environment_default(url, "MUSTER_URL")};

    if (node.urls && strncmp(node.urls, "dir:", 4) == 0)
        node.folder = node.urls + 4;
    node.embedded = node.folder || (node.urls && strcmp(node.urls, "memory:") == 0);
    if (!node.embedded)
        own.space = environment_default(own.space, "MUSTER_SPACE");
    return handle_open(space, &node, &own);
}

int muster_named(muster_space *space, const char *name, muster_space **named)
{
    int status = check_name(name_or_default(name));

    *named = NULL;
    if (status)
        return status;
    handle_lock(space);
    return handle_unlock(space, handle_new(named, space->context, name_or_default(name)));
}

int muster_context(muster_space *space, muster_ack_mode mode, muster_space **context)
{
    *context = NULL;
    if ((unsigned)mode > MUSTER_TRANSACTED)
        return api_fail(MUSTER_EINVAL, "there is no such mode of acknowledgement");
    handle_lock(space);
    return handle_unlock(space, handle_with_context(context, space->engine, mode, space->name));
}

int muster_begin(muster_space *space, muster_space **transaction)
{
    return muster_context(space, MUSTER_TRANSACTED, transaction);
}

void muster_close(muster_space *space)
{
    if (!space)
        return;
    struct engine *engine = space->engine;

    runner_lock(&engine->runner);
    if (--space->context->handles == 0)
        context_close(space->context);
    handle_release(space);
    engine_release(engine);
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
