#include "runtime/api/request.h"

#include <stdlib.h>

#include "muster/send.h"
#include "runtime/api/await.h"
#include "runtime/api/consumer.h"
#include "runtime/api/fetch.h"
#include "runtime/api/message.h"
#include "runtime/api/status.h"
#include "runtime/api/template.h"
#include "runtime/api/temporary.h"
#include "runtime/io/ticker.h"

struct mailbox {
    struct list link;
    struct temporary *queue;
    struct route_path address;
    muster_space tuples; /* of no context; its name is the queue's path */
    muster_template *pattern;
    muster_future *take;
    struct list askers;
};

/* A thread that waits for a reply. */
struct asker {
    struct list link, sleepers;
    const char *correlation_id;
    bool done;
    muster_message *reply;
    struct error failure;
};

static const char *correlation_of(const muster_headers *request)
{
    return request->correlation_id ? request->correlation_id : request->id;
}

static void finish_asking(struct asker *asker)
{
    list_remove(&asker->link);
    asker->done = true;
    runner_wake(&asker->sleepers);
}

static void fail_askers(struct mailbox *mailbox, int status, const char *cause)
{
    LIST_EACH (link, &mailbox->askers) {
        struct asker *asker = CONTAINER_OF(link, struct asker, link);
        error_format(&asker->failure, status, "%s", cause);
        finish_asking(asker);
    }
}

static void hand_over(struct mailbox *mailbox, muster_message *reply)
{
    const char *id = reply->headers.correlation_id;

    reply->headers.lease = NULL;
    LIST_EACH (link, &mailbox->askers) {
        struct asker *asker = CONTAINER_OF(link, struct asker, link);
        if (id && strcmp(id, asker->correlation_id) == 0) {
            asker->reply = reply;
            finish_asking(asker);
            return;
        }
    }
    muster_message_free(reply);
}

static int take_replies(struct mailbox *mailbox);

static void on_replies(muster_future *future, int status, void *arg)
{
    struct mailbox *mailbox = arg;
    struct buffer receipts = {0};

    mailbox->take = NULL;
    for (size_t i = 0; !status && i < future->result_count; i++) {
        muster_message *reply = future_claim_message(future, i);
        receipts_add(&receipts, &reply, 1);
        hand_over(mailbox, reply);
    }
    muster_future_free(future);
    if (receipts.size > 0)
        receipts_finish(mailbox->tuples.engine, &receipts, NULL);
    if (status || (status = take_replies(mailbox)))
        fail_askers(mailbox, status == MUSTER_ECANCELED ? status : MUSTER_EUNKNOWN, muster_error());
}

static int take_replies(struct mailbox *mailbox)
{
    static const muster_fetch how = {MUSTER_FOREVER, MUSTER_MAX_FETCH, .lease_ms = RECEIPT_LEASE_MS,
                                     .attended = true};
    struct call_order order = {WIRE_TAKE, .as_messages = true};
    int status = fetch_submit(&mailbox->tuples, order, mailbox->pattern, &how, &mailbox->take);

    if (!status)
        muster_future_then(mailbox->take, on_replies, mailbox);
    return status;
}

static void close_mailbox(struct mailbox *mailbox)
{
    fail_askers(mailbox, MUSTER_ECANCELED, "the connection was closed before the reply came");
    list_remove(&mailbox->link);
    muster_future_free(mailbox->take);
    if (mailbox->queue)
        temporary_delete(mailbox->tuples.engine, mailbox->queue);
    muster_template_free(mailbox->pattern);
    free(mailbox);
}

static int open_mailbox(muster_space *space, struct mailbox **made)
{
    struct mailbox *mailbox = calloc(1, sizeof *mailbox);
    int status;

    if (!mailbox)
        return api_no_memory();
    mailbox->tuples.engine = space->engine;
    list_init(&mailbox->askers);
    list_append(&space->engine->mailboxes, &mailbox->link);
    if ((status = template_of_selector(&mailbox->pattern, slice_of(""))) ||
        (status = temporary_make(space, MUSTER_QUEUE, &mailbox->queue, NULL)) ||
        (status = route_path_make(&mailbox->address, space, PATH_QUEUE, mailbox->queue->name))) {
        close_mailbox(mailbox);
        return status;
    }
    mailbox->queue->consumers++; /* so the program cannot delete it */
    mailbox->tuples.name = mailbox->address.path;
    *made = mailbox;
    return MUSTER_OK;
}

static int find_mailbox(muster_space *space, struct mailbox **found)
{
    LIST_EACH (link, &space->engine->mailboxes) {
        struct mailbox *mailbox = CONTAINER_OF(link, struct mailbox, link);
        const struct temporary *queue = mailbox->queue;
        bool refused = !queue->stream->in_client;
        if (refused && queue->consumers == 1) { /* none but the mailbox */
            close_mailbox(mailbox);
        } else if (!refused && slice_equal(queue->scope, space->name)) {
            *found = mailbox;
            return MUSTER_OK;
        }
    }
    return open_mailbox(space, found);
}

void mailboxes_interrupt(struct engine *engine)
{
    LIST_EACH (link, &engine->mailboxes)
        fail_askers(CONTAINER_OF(link, struct mailbox, link), MUSTER_EUNKNOWN,
                    "the connection was lost before the reply came; the outcome is unknown");
}

void mailboxes_close(struct engine *engine)
{
    LIST_EACH (link, &engine->mailboxes)
        close_mailbox(CONTAINER_OF(link, struct mailbox, link));
}

static int send_request(muster_space *space, muster_destination to, muster_message *request,
                        struct asker *asker, muster_future **sent)
{
    struct mailbox *mailbox;
    struct route route; /* a copy, in case `to` is the reply-to that is about to be replaced */
    int status = route_to(&route, space->name, to);

    if (status || (status = find_mailbox(space, &mailbox)) ||
        (!mailbox->take && (status = take_replies(mailbox))))
        return status;
    route.name_text[route.name.size] = '\0';
    to.name = route.name_text;
    if ((status = muster_message_set_reply_to(request, muster_queue(mailbox->queue->name))) ||
        (status = muster_send_async(space, to, &request, 1, sent)))
        return status;
    asker->correlation_id = correlation_of(&request->headers);
    list_append(&mailbox->askers, &asker->link);
    return MUSTER_OK;
}

static int await_reply(struct asker *asker, muster_future *sent, int64_t timeout_ms)
{
    int64_t began_ms = steady_ms();
    int status = future_await(sent, MUSTER_FOREVER);

    if (asker->reply || status)
        return asker->reply ? MUSTER_OK : status;
    if (timeout_ms > 0)
        timeout_ms = MAX(began_ms + timeout_ms + 1 - steady_ms(), 0);
    if (!runner_await(&sent->engine->runner, &asker->sleepers, &asker->done, timeout_ms))
        return api_fail(MUSTER_ETIMEOUT, "no reply before the timeout");
    return asker->reply ? MUSTER_OK : api_fail(asker->failure.status, "%s", asker->failure.text);
}

int muster_request(muster_space *space, muster_destination to, muster_message *request,
                   muster_message **reply, int64_t timeout_ms)
{
    struct runner *runner = &space->engine->runner; /* another thread may close the handle */
    struct asker asker = {.done = false};
    muster_future *sent = NULL;
    int status = api_check_timeout(timeout_ms);

    *reply = NULL;
    if (status)
        return status;
    if (!request)
        return api_fail(MUSTER_EINVAL, "a message is NULL");
    if (space->transaction)
        return api_fail(MUSTER_EINVAL, "a request cannot be made in a transaction, which would "
                                       "not send it before the commit");
    if (!await_begin(space))
        return MUSTER_EINVAL;
    list_init(&asker.link);
    list_init(&asker.sleepers);
    if (!(status = send_request(space, to, request, &asker, &sent)))
        status = await_reply(&asker, sent, timeout_ms);
    list_remove(&asker.link);
    muster_future_free(sent);
    runner_unlock(runner);
    *reply = asker.reply;
    return status;
}

int muster_reply(muster_space *space, const muster_message *request, muster_message *reply)
{
    if (!request || !reply)
        return api_fail(MUSTER_EINVAL, "a message is NULL");
    const muster_headers *headers = muster_message_headers(request);

    if (!headers->reply_to.name)
        return api_fail(MUSTER_EINVAL, "the request has no reply-to");
    int status = muster_message_set_correlation_id(reply, correlation_of(headers));
    return status ? status : muster_send(space, headers->reply_to, reply);
}
