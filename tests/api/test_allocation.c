/* Fails each allocation of a short program in turn. The linker sends the library's through here. */
#include "tests/api/fixture.h"

static atomic_long allocations_left;

#define WRAP(type, name, parameters, arguments)                                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return --allocations_left == 0 ? NULL : __real_##name arguments;                           \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses) */
WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *block, size_t size), (block, size))
WRAP(char *, strdup, (const char *text), (text))
WRAP(char *, strndup, (const char *text, size_t size), (text, size))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Runs it once for each of its allocations, and once with none failing. Returns how many times. */
static long fail_each_allocation(void (*program)(void))
{
    long nth = 0;

    do {
        allocations_left = ++nth;
        program();
    } while (allocations_left <= 0);
    allocations_left = 0;
    return nth;
}

struct program {
    muster_space *space, *transaction;
    muster_template *pattern;
    muster_watcher *watcher;
    muster_future *unseen;
    muster_tuple *leased, *stats;
};

static int prepare(struct program *own)
{
    int status;

    if (!(own->pattern = muster_templatef("job :int")))
        return MUSTER_ENOMEM;
    (void)((status = muster_template_where(own->pattern, "$2 > 0")) ||
           (status = muster_open(&own->space, "memory:", NULL)) ||
           (status = muster_begin(own->space, &own->transaction)) ||
           (status = muster_watch(own->space, own->pattern, &own->watcher)));
    return status;
}

static int work(struct program *own)
{
    muster_fetch one_try = {.lease_ms = HOUR_MS, .tries = 1};
    int status;

    (void)((status = muster_writef(own->space, "job 1 kind=c")) ||
           (status = muster_take_many(own->space, own->pattern, &one_try, &own->leased, NULL)) ||
           (status = muster_release(own->space, muster_tuple_lease(own->leased), 0, "bad")) ||
           (status = muster_retry(own->space, own->pattern, NULL)) ||
           (status = muster_take(own->transaction, NULL, 0, own->pattern)) ||
           (status = muster_writef(own->transaction, "job 2")) ||
           (status = muster_commit(own->transaction)) ||
           (status = muster_take_async(own->space, own->pattern, NULL, &own->unseen)) ||
           (status = muster_stats(own->space, &own->stats)));
    return status;
}

static void run(void)
{
    struct program own = {0};
    int status = prepare(&own);

    if (status || (status = work(&own))) {
        CHECK(allocations_left <= 0);
        FAILS(status, status == MUSTER_EUNKNOWN ? status : MUSTER_ENOMEM, "memory");
    }
    muster_close(own.transaction);
    muster_close(own.space);
    muster_future_free(own.unseen);
    muster_watcher_close(own.watcher);
    muster_template_free(own.pattern);
    muster_tuple_free(own.leased);
    muster_tuple_free(own.stats);
}

TEST(a_failed_allocation_is_an_error_and_leaves_nothing_behind)
{
    assert_true(fail_each_allocation(run) > 50);
}

struct office {
    muster_space *space, *context;
    muster_consumer *orders, *plain, *durable, *server, *browser;
    muster_message *sent, *got[4];
};

static int answer(muster_space *context, muster_message *request, void *arg)
{
    muster_message *reply = muster_message_copy(request);
    int status = reply ? muster_reply(context, request, reply) : MUSTER_ENOMEM;

    (void)arg;
    muster_message_free(reply);
    return status;
}

static int open_office(struct office *own)
{
    muster_consumer_options durable = {.name = "d", .durable = true, .type = "order"};
    muster_policy hasty = {.backoff_ms = MUSTER_NO_BACKOFF};
    int status;

    if (!(own->sent = muster_messagef("tea qty=2 JMSType=order")))
        return MUSTER_ENOMEM;
    (void)((status = muster_open(&own->space, "memory:", NULL)) ||
           (status = muster_context(own->space, MUSTER_TRANSACTED, &own->context)) ||
           (status = muster_consume(own->context, muster_queue("q"), NULL, &own->orders)) ||
           (status = muster_consume(own->space, muster_topic("a.*"), &durable, &own->durable)) ||
           (status = muster_subscribe(own->space, "a.>", "qty > 1", &own->plain)) ||
           (status = muster_configure(own->space, muster_queue("ask"), &hasty)) ||
           (status = muster_consume(own->space, muster_queue("ask"), NULL, &own->server)) ||
           (status = muster_listen(own->server, answer, NULL)) ||
           (status = muster_browse(own->space, muster_queue("q"), "qty = 2", &own->browser)));
    return status;
}

/* A request may be left without its reply, and a plain subscriber is told that it missed one. */
static int correspond(struct office *own)
{
    muster_message *reply = NULL;
    int status;

    (void)((status = muster_send(own->space, muster_queue("q"), own->sent)) ||
           (status = muster_receive(own->browser, &own->got[0], 0)) ||
           (status = muster_receive(own->orders, &own->got[1], 0)) ||
           (status = muster_send(own->context, muster_topic("a.b"), own->got[1])) ||
           (status = muster_commit(own->context)) ||
           (status = muster_receive(own->durable, &own->got[2], 0)));
    if (!status && muster_consumer_missed(own->plain) == 0)
        status = muster_receive(own->plain, &own->got[3], 0);
    while (!status && !reply) {
        status = muster_request(own->space, muster_queue("ask"), own->sent, &reply, SHORT_MS);
        if (status == MUSTER_ETIMEOUT)
            status = MUSTER_OK;
    }
    muster_message_free(reply);
    return status;
}

static void run_office(void)
{
    struct office own = {0};
    int status = open_office(&own);

    if (status || (status = correspond(&own))) {
        CHECK(allocations_left <= 0);
        FAILS(status, status == MUSTER_EUNKNOWN ? status : MUSTER_ENOMEM, "");
    }
    muster_consumer_close(own.orders);
    muster_consumer_close(own.browser);
    muster_close(own.context);
    muster_close(own.space);
    muster_consumer_close(own.plain);
    muster_consumer_close(own.durable);
    muster_consumer_close(own.server);
    muster_message_free(own.sent);
    for (size_t i = 0; i < COUNT_OF(own.got); i++)
        muster_message_free(own.got[i]);
}

TEST(so_it_is_for_queues_and_topics)
{
    assert_true(fail_each_allocation(run_office) > 100);
}

static int count_order(muster_space *context, muster_message *order, void *count)
{
    (void)context, (void)order;
    ++*(atomic_int *)count;
    return MUSTER_OK;
}

static void run_pool(void)
{
    atomic_int handled = 0;
    muster_pool *pool = NULL;
    muster_space *own;
    int status = muster_open(&own, "memory:", NULL);

    if (status || (status = muster_sendf(own, "q", "tea")) ||
        (status =
             muster_pool_open(own, muster_queue("q"), NULL, 3, count_order, &handled, &pool))) {
        CHECK(allocations_left <= 0 && !handled);
        FAILS(status, status == MUSTER_EUNKNOWN ? status : MUSTER_ENOMEM, "memory");
    }
    muster_pool_close(pool);
    muster_close(own);
}

TEST(a_pool_that_fails_to_open_has_handled_nothing)
{
    assert_true(fail_each_allocation(run_pool) > 30);
}

static const char *key;

/* A member alone, with a key, that sends a message and delivers it. */
static void run_member(void)
{
    muster_group_event event = {0};
    muster_group *member;
    int status = muster_join(&member, "g", &(muster_group_options){.key_file = key});

    if (!status)
        status = muster_group_send(member, MUSTER_TOTAL, "hello", 5);
    while (!status && event.kind != MUSTER_GROUP_MESSAGE) {
        OK(muster_group_next(member, &event, PATIENCE_MS));
        status = event.status;
    }
    CHECK(!status || allocations_left <= 0);
    if (status && status != MUSTER_ECANCELED) /* it had ended before the send */
        FAILS(status, MUSTER_ENOMEM, "memory");
    muster_group_close(member);
}

TEST(so_it_is_for_a_member_of_a_group)
{
    OK(muster_keygen(key = site_path("", "key")));
    assert_true(fail_each_allocation(run_member) > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NOWHERE(a_failed_allocation_is_an_error_and_leaves_nothing_behind),
        NOWHERE(so_it_is_for_queues_and_topics),
        NOWHERE(a_pool_that_fails_to_open_has_handled_nothing),
        NOWHERE(so_it_is_for_a_member_of_a_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
