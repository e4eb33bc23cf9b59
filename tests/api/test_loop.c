/* Spaces on the caller's loop, where the test decides what has been sent and what has not. */
#include "tests/api/fixture.h"

static uv_loop_t loop;
static muster_space *handle;

/* An embedded space can have only one handle, so the site's own makes way. */
static void open_on_loop(void)
{
    if (!site.server.node) {
        muster_close(space);
        space = NULL;
    }
    CHECK(uv_loop_init(&loop) == 0);
    OK(muster_open(&handle, site.url, &(muster_options){.loop = &loop}));
}

/* Once the handle is closed, nothing may be left on the loop. */
static void run_out(void)
{
    uv_run(&loop, UV_RUN_DEFAULT);
    CHECK(uv_loop_close(&loop) == 0);
}

static int run_for(muster_future *future)
{
    return outcome(run_until(&loop, future));
}

static void post_job(muster_space *to, int number)
{
    muster_future_free(start_write(to, number));
}

static muster_counts run_count(void)
{
    muster_future *future;

    OK(muster_count_async(handle, jobs, &future));
    muster_counts counts = muster_future_counts(run_until(&loop, future));
    OK(outcome(future));
    return counts;
}

/* Each job that is taken makes the next, and the last closes the space. */
static void relay(muster_future *future, int status, void *last)
{
    OK(status);
    int number = *(int *)last = number_of(muster_future_claim(future, 0));

    muster_future_free(future);
    if (number == 100) {
        muster_close(handle);
        return;
    }
    muster_future_then(start_take(handle), relay, last);
    post_job(handle, number + 1);
}

TEST(callbacks_make_calls_and_close_the_space)
{
    int last = 0;

    open_on_loop();
    muster_future_then(start_take(handle), relay, &last);
    post_job(handle, 1);
    assert_int_equal(last, 0);
    run_out();
    assert_int_equal(last, 100);
}

TEST(blocking_calls_are_refused)
{
    muster_watcher *watcher;
    muster_event event;

    open_on_loop();
    FAILS(muster_writef(handle, "job 1"), MUSTER_EINVAL, "use the asynchronous form");
    FAILS(muster_take(handle, NULL, 0, jobs), MUSTER_EINVAL, "cannot block");
    FAILS(muster_retry(handle, jobs, NULL), MUSTER_EINVAL, "cannot block");
    FAILS(muster_watch(handle, jobs, &watcher), MUSTER_EINVAL, "cannot block");
    muster_future *take = start_take(handle);
    FAILS(muster_future_wait(take, 1), MUSTER_EINVAL, "cannot block");
    OK(muster_watch_async(handle, jobs, NULL, NULL, &watcher, NULL));
    FAILS(muster_watcher_next(watcher, &event, 1), MUSTER_EINVAL, "cannot block");
    FAILS(muster_watcher_next(watcher, &event, 0), MUSTER_ETIMEOUT, "");
    assert_int_equal(run_count().ready, 0);

    muster_close(handle);
    run_out();
    muster_watcher_close(watcher);
    assert_int_equal(outcome(take), MUSTER_ECANCELED);
}

TEST(a_space_that_is_closed_at_once_still_writes)
{
    open_on_loop();
    post_job(handle, 1);
    muster_close(handle);
    run_out();
    open_on_loop();
    assert_int_equal(run_for(start_take(handle)), 1);
    muster_close(handle);
    run_out();
    open_on_loop();
    muster_close(handle);
    run_out();
}

static void count_turn(uv_check_t *check)
{
    ++*(int *)check->data;
}

TEST(an_idle_space_lets_the_loop_sleep)
{
    int turns = 0;
    uv_check_t check = {.data = &turns};
    muster_future *take;

    open_on_loop();
    post_job(handle, 1);
    assert_int_equal(run_for(start_take(handle)), 1);
    uv_check_init(&loop, &check);
    uv_check_start(&check, count_turn);
    OK(muster_take_async(handle, jobs, &(muster_fetch){.timeout_ms = 200}, &take));
    assert_int_equal(run_for(take), MUSTER_ETIMEOUT);
    assert_in_range(turns, 1, 30);
    uv_close((uv_handle_t *)&check, NULL);
    muster_close(handle);
    run_out();
}

/* A handle's own thread ends with its loop, and would leave its later calls hanging. */
TEST(a_client_that_has_given_up_keeps_its_loop_alive)
{
    muster_options options = {.loop = &loop, .connect_ms = SHORT_MS};
    muster_future *future;

    CHECK(uv_loop_init(&loop) == 0);
    OK(muster_open(&handle, site_path("unix:", "absent"), &options));
    OK(muster_read_async(handle, jobs, NULL, &future));
    FAILS(run_for(future), MUSTER_EUNREACHABLE, "no node answers");
    for (int runs = 0; runs < 10; runs++)
        CHECK(uv_run(&loop, UV_RUN_NOWAIT));
    muster_close(handle);
    run_out();
}

static void count_check(uv_handle_t *each, void *count)
{
    *(size_t *)count += uv_handle_get_type(each) == UV_CHECK && uv_is_active(each);
}

TEST(idle_clients_add_no_work_to_a_run_of_the_loop)
{
    muster_space *clients[20];
    muster_node *node;
    const char *url;
    size_t checks;

    CHECK(uv_loop_init(&loop) == 0);
    OK(muster_node_open(&node, &loop, &(muster_node_options){0}));
    OK(muster_node_listen(node, "tcp://127.0.0.1:0", &url));
    for (size_t i = 0; i < 20; i++) {
        OK(i % 2 ? muster_node_connect(node, NULL, &clients[i])
                 : muster_open(&clients[i], url, &(muster_options){.loop = &loop}));
        handle = clients[i];
        run_count();
    }
    for (int runs = 0; runs < 100; runs++) {
        uv_run(&loop, UV_RUN_NOWAIT);
        checks = 0;
        uv_walk(&loop, count_check, &checks);
        if (checks == 1) /* the node's */
            break;
    }
    CHECK(checks == 1);
    for (size_t i = 0; i < 20; i++)
        muster_close(clients[i]);
    muster_node_close(node);
    run_out();
}

TEST(a_node_and_its_client_may_share_a_loop)
{
    muster_node *node;

    CHECK(uv_loop_init(&loop) == 0);
    OK(muster_open(&handle, NULL, &(muster_options){.loop = &loop, .connect_ms = MUSTER_FOREVER}));
    post_job(handle, 1);
    for (int i = 0; i < 5; i++)
        uv_run(&loop, UV_RUN_ONCE);
    OK(muster_node_open(&node, &loop, NULL));
    OK(muster_node_listen(node, NULL, NULL));
    assert_int_equal(run_for(start_take(handle)), 1);
    muster_node_close(node);
    muster_close(handle);
    run_out();
}

TEST(calls_fail_if_the_first_connection_is_never_made)
{
    CHECK(uv_loop_init(&loop) == 0);
    FAILS(muster_open(&handle, "nonsense", &(muster_options){.loop = &loop}), MUSTER_EINVAL, "");
    OK(muster_open(&handle, NULL, &(muster_options){.loop = &loop, .connect_ms = SHORT_MS}));
    for (int i = 0; i < 2; i++)
        FAILS(run_for(start_take(handle)), MUSTER_EUNREACHABLE, "nothing was changed");
    muster_close(handle);
    run_out();
}

TEST(a_commit_cannot_be_cancelled)
{
    muster_space *transaction;
    muster_future *commit;

    open_on_loop();
    post_job(handle, 1);
    OK(muster_begin(handle, &transaction));
    assert_int_equal(run_for(start_take(transaction)), 1);
    OK(muster_commit_async(transaction, &commit));
    muster_future_cancel(commit);
    int status = run_for(commit);
    assert_int_equal(run_count().held, 0);
    OK(status);
    muster_close(transaction);
    muster_close(handle);
    run_out();
}

static void expect_rollback(muster_future *future, int status, void *other)
{
    assert_int_equal(status, MUSTER_EROLLBACK);
    assert_int_equal(muster_future_wait(other, 0), MUSTER_EROLLBACK);
    muster_future_free(future);
}

/* Without a connection a waiting take fails at once, so its callback runs inside the rollback. */
TEST(a_callback_cannot_see_a_rollback_half_done)
{
    muster_space *transaction;
    muster_future *waiting;

    open_on_loop();
    post_job(handle, 1);
    OK(muster_begin(handle, &transaction));
    OK(muster_take_async(transaction, TEMPLATE("none"), &(muster_fetch){.timeout_ms = HOUR_MS},
                         &waiting));
    muster_future *answered = start_take(transaction);
    muster_future_then(waiting, expect_rollback, answered);
    assert_int_equal(run_count().held, 1);
    site_restart();
    uv_run(&loop, UV_RUN_ONCE);
    muster_close(transaction);
    muster_future_free(answered);
    muster_close(handle);
    run_out();
}

TEST(the_first_connection_is_timed_from_its_first_attempt)
{
    muster_options options = {.loop = &loop, .connect_ms = 500};

    CHECK(uv_loop_init(&loop) == 0);
    OK(muster_open(&handle, site.url, &options));
    post_job(handle, 1);
    muster_future *take = start_take(handle);
    uv_sleep((unsigned)options.connect_ms + 1); /* the program has other things to set up */
    assert_int_equal(run_for(take), 1);
    muster_close(handle);
    run_out();
}

TEST(a_guest_needs_no_socket_and_outlives_its_node)
{
    muster_node *node;
    muster_future *take;
    muster_tuple *stats;

    CHECK(uv_loop_init(&loop) == 0);
    OK(muster_node_open(&node, &loop, NULL));
    OK(muster_node_connect(node, NULL, &handle));
    post_job(handle, 1);
    assert_int_equal(run_count().ready, 1);
    OK(muster_node_stats(node, &stats));
    assert_int_equal(muster_tuple_named(stats, "ready").integer, 1);
    muster_tuple_free(stats);
    assert_int_equal(run_for(start_take(handle)), 1);

    take = start_take(handle);
    assert_int_equal(run_count().ready, 0);
    muster_node_close(node);
    assert_int_equal(run_for(take), MUSTER_EUNKNOWN);
    assert_int_equal(run_for(start_take(handle)), MUSTER_ECANCELED);
    muster_close(handle);
    run_out();
}

static muster_future *chain_finish(const char *token, int number, bool lenient)
{
    muster_tuple *job = TUPLE("job %d", number);
    muster_future *future;

    OK(muster_finish_async(handle, &token, token != NULL, &job, 1, &future));
    OK(muster_future_chain(future, lenient));
    return future;
}

TEST(no_chained_call_passes_one_that_failed_even_on_a_new_connection)
{
    static const char gone[] = "L0000000000000001";

    open_on_loop();
    muster_future *lenient = chain_finish(gone, 1, true), *before = chain_finish(NULL, 2, false);
    muster_future *strict = chain_finish(gone, 3, false), *after = chain_finish(NULL, 4, true);
    post_job(handle, 5);
    assert_int_equal(run_for(lenient), MUSTER_ELEASE);
    FAILS(muster_future_chain(before, false), MUSTER_EINVAL, "before that runs again");
    OK(run_for(before));
    assert_int_equal(run_for(strict), MUSTER_ELEASE);
    assert_int_equal(run_for(after), MUSTER_ECANCELED);
    assert_int_equal(run_count().ready, 2);
    site_restart();
    assert_int_equal(run_for(chain_finish(NULL, 6, false)), MUSTER_ECANCELED);
    assert_jobs(space, "2 5");

    muster_future *threaded = start_take(space);
    FAILS(muster_future_chain(threaded, false), MUSTER_EINVAL, "the caller's loop");
    muster_future_free(threaded);
    muster_close(handle);
    run_out();
}

TEST(a_commit_that_its_chain_stops_gives_back_what_it_took)
{
    muster_space *transaction;
    muster_future *commit;

    open_on_loop();
    post_job(handle, 1);
    OK(muster_begin(handle, &transaction));
    assert_int_equal(run_for(start_take(transaction)), 1);
    muster_future_free(chain_finish("L0000000000000001", 2, false));
    OK(muster_commit_async(transaction, &commit));
    OK(muster_future_chain(commit, false));
    int status = run_for(commit);
    muster_counts counts = run_count();
    muster_close(transaction);
    muster_close(handle);
    run_out();
    assert_int_equal(status, MUSTER_ECANCELED);
    assert_true(counts.ready == 1 && counts.held == 0);
}

/* The calls after it would run while it waits, and it might then fail. */
TEST(a_call_that_may_wait_cannot_be_chained)
{
    open_on_loop();
    muster_future *take = start_take(handle);
    FAILS(muster_future_chain(take, false), MUSTER_EINVAL, "may wait");
    post_job(handle, 1);
    assert_int_equal(run_for(take), 1);
    muster_close(handle);
    run_out();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(callbacks_make_calls_and_close_the_space),
        EVERYWHERE(blocking_calls_are_refused),
        DURABLE(a_space_that_is_closed_at_once_still_writes),
        EVERYWHERE(an_idle_space_lets_the_loop_sleep),
        NOWHERE(a_node_and_its_client_may_share_a_loop),
        NOWHERE(a_client_that_has_given_up_keeps_its_loop_alive),
        NOWHERE(idle_clients_add_no_work_to_a_run_of_the_loop),
        NOWHERE(a_guest_needs_no_socket_and_outlives_its_node),
        NOWHERE(calls_fail_if_the_first_connection_is_never_made),
        EVERYWHERE(a_commit_cannot_be_cancelled),
        AT(no_chained_call_passes_one_that_failed_even_on_a_new_connection, "unix:"),
        AT(a_commit_that_its_chain_stops_gives_back_what_it_took, "unix:"),
        AT(a_call_that_may_wait_cannot_be_chained, "memory:"),
        AT(a_callback_cannot_see_a_rollback_half_done, "unix:"),
        REMOTE(the_first_connection_is_timed_from_its_first_attempt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
