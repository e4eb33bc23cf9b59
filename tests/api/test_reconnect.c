/* Lost connections and restarted nodes. `space` reaches the node directly, and `far` by proxy. */
#include <signal.h>

#include "tests/api/proxy.h"

static struct proxy proxy;
static muster_space *far;

static void open_far(muster_options options)
{
    proxy_start(&proxy);
    OK(muster_open(&far, proxy.url, &options));
}

static void close_far(void)
{
    muster_close(far);
    proxy_stop(&proxy);
}

/* Loses the connection, and with `restart` the node too. The client may not return in between. */
static void interrupt(bool restart)
{
    proxy.refuses = true;
    proxy_cut(&proxy);
    if (restart)
        site_restart();
    proxy.refuses = false;
}

TEST(a_change_whose_answer_is_lost_takes_effect_once)
{
    open_far((muster_options){0});
    for (int restart = 0; restart <= 1; restart++) {
        muster_future *leased, *finished;

        write_jobs(space, 1, 4);
        const char *token = muster_tuple_lease(lease_job(space, (muster_fetch){0}));
        proxy.drops_replies = true;
        muster_future *taken = start_take(far);
        OK(muster_take_async(far, jobs, &(muster_fetch){.lease_ms = HOUR_MS}, &leased));
        OK(muster_finish_async(far, &token, 1, NULL, 0, &finished));
        muster_future *written = start_write(far, 5);
        OK(muster_readf(space, NULL, PATIENCE_MS, "job 5"));
        interrupt(restart);

        assert_int_equal(outcome(taken), 2);
        assert_int_equal(outcome(leased), 3);
        OK(outcome(finished));
        OK(outcome(written));
        assert_jobs(space, "4 5");
        OK(muster_take_many(space, jobs, &(muster_fetch){.limit = 2}, NULL, NULL));
    }
    close_far();
}

TEST(a_request_that_is_lost_is_sent_again)
{
    open_far((muster_options){0});
    proxy.drops_requests = true;
    muster_future *written = start_write(far, 1);
    EVENTUALLY(proxy.dropped_bytes > 0);
    interrupt(false);
    OK(outcome(written));
    assert_jobs(space, "1");
    close_far();
}

TEST(blocked_takes_carry_on_in_their_order)
{
    open_far((muster_options){0});
    muster_future *first = start_take(far), *second = start_take(far);
    for (int restart = 0; restart <= 1; restart++) {
        settle(far);
        interrupt(restart);
    }
    write_jobs(space, 1, 3);
    assert_int_equal(outcome(first), 1);
    assert_int_equal(outcome(second), 2);
    assert_jobs(space, "3");
    close_far();
}

TEST(a_take_whose_answer_is_lost_may_still_be_cancelled_or_freed)
{
    open_far((muster_options){0});
    write_jobs(space, 1, 3);
    proxy.drops_replies = true;
    muster_future *freed = start_take(far), *cancelled = start_take(far);
    EVENTUALLY(job_counts(space).ready == 1);
    muster_future_free(freed);
    muster_future_cancel(cancelled);
    interrupt(true);
    assert_int_equal(outcome(cancelled), 2);
    close_far();
    assert_jobs(space, "1 3");
}

TEST(a_lost_connection_rolls_back_unless_the_commit_got_through)
{
    muster_space *transaction;
    muster_future *commit;

    open_far((muster_options){0});
    write_jobs(space, 1, 2);
    OK(muster_begin(far, &transaction));
    write_jobs(transaction, take_job(transaction) + 10, 11);
    interrupt(false);
    OK(muster_readf(space, NULL, PATIENCE_MS, "job 1"));
    assert_int_equal(take_job(transaction), 1);
    FAILS(muster_commit(transaction), MUSTER_EROLLBACK, "connection");
    assert_jobs(space, "1 2");

    write_jobs(transaction, take_job(transaction) + 10, 11);
    proxy.drops_replies = true;
    OK(muster_commit_async(transaction, &commit));
    OK(muster_readf(space, NULL, PATIENCE_MS, "job 11"));
    interrupt(true);
    OK(outcome(commit));
    assert_jobs(space, "2 11");
    muster_close(transaction);
    close_far();
}

TEST(every_call_takes_effect_once_wherever_the_stream_is_cut)
{
    muster_future *writes[10], *takes[10];

    open_far((muster_options){0});
    proxy.cuts_within = 1500;
    interrupt(false);
    for (int first = 1; first < 400; first += 10) {
        for (int i = 0; i < 10; i++) {
            writes[i] = start_write(far, first + i);
            takes[i] = start_take(far);
        }
        for (int i = 0; i < 10; i++) {
            OK(outcome(writes[i]));
            assert_int_equal(outcome(takes[i]), first + i);
        }
    }
    assert_jobs(space, "");
    assert_true(proxy.connections > 50);
    close_far();
}

TEST(a_node_that_has_lost_its_memory_leaves_unanswered_changes_unknown)
{
    muster_future *read;

    snprintf(site.url, sizeof site.url, "%s", site_path("unix:", "socket"));
    site_start_node();
    open_far((muster_options){0});
    proxy.drops_replies = true;
    OK(muster_read_async(far, TEMPLATE("job 2"), &(muster_fetch){.timeout_ms = HOUR_MS}, &read));
    muster_future *written = start_write(far, 1);
    EVENTUALLY(proxy.dropped_bytes > 0);
    interrupt(true);
    FAILS(outcome(written), MUSTER_EUNKNOWN, "the outcome is unknown");
    write_jobs(far, 2, 2);
    assert_int_equal(outcome(read), 2);
    assert_jobs(far, "2");
    close_far();
}

static atomic_int losses, arrivals;

static void on_connection(const char *lost, void *arg)
{
    CHECK(arg == &proxy && arrivals == losses + !!lost && (!lost || lost[0]));
    ++*(lost ? &losses : &arrivals);
}

TEST(a_client_gives_up_says_what_is_unknown_and_tries_again)
{
    muster_watcher *watcher;
    muster_event event;

    open_far((muster_options){.reconnect_ms = 300, .on_connection = on_connection, .arg = &proxy});
    OK(muster_watch(far, jobs, &watcher));
    proxy.drops_replies = true;
    muster_future *sent = start_write(far, 1);
    OK(muster_read(space, NULL, PATIENCE_MS, jobs));
    proxy.refuses = true;
    proxy_cut(&proxy);
    FAILS(outcome(sent), MUSTER_EUNKNOWN, "lost the node at unix:");
    FAILS(muster_writef(far, "job 2"), MUSTER_EUNREACHABLE, "nothing was changed");
    assert_true(losses == 1 && arrivals == 1);

    proxy.refuses = false;
    OK(muster_watcher_next(watcher, &event, PATIENCE_MS));
    assert_true(event.kind == MUSTER_EVENT_GAP && !event.tuple && event.missed == -1);
    write_jobs(far, 3, 3);
    assert_true(losses == 1 && arrivals == 2);
    assert_jobs(space, "1 3");
    muster_watcher_close(watcher);
    close_far();
}

TEST(a_client_moves_on_through_its_addresses)
{
    char urls[600];

    proxy_start(&proxy);
    snprintf(urls, sizeof urls, "%s,%s,%s", site_path("unix:", "none"), proxy.url, site.url);
    OK(muster_open(&far, urls, NULL));
    muster_future *take = start_take(far);
    settle(far);
    assert_int_equal(proxy.connections, 1);
    proxy.refuses = true;
    proxy_cut(&proxy);
    write_jobs(far, 1, 1);
    assert_int_equal(outcome(take), 1);
    close_far();
}

/* A check handle that starts last runs first: after the poll, and before the library sends. */
static void cut_after_poll(uv_check_t *check)
{
    proxy_cut(&proxy);
    uv_check_stop(check);
}

/* On the caller's loop, since the library's own thread blocks all signals. */
TEST(sending_on_a_broken_connection_raises_no_signal)
{
    uv_loop_t loop;
    uv_check_t check;

    signal(SIGPIPE, SIG_DFL);
    CHECK(uv_loop_init(&loop) == 0);
    open_far((muster_options){.loop = &loop});
    OK(outcome(run_until(&loop, start_write(far, 1))));
    uv_check_init(&loop, &check);
    uv_check_start(&check, cut_after_poll);
    OK(outcome(run_until(&loop, start_write(far, 2))));
    assert_int_equal(proxy.connections, 2);

    uv_close((uv_handle_t *)&check, NULL);
    muster_close(far);
    uv_run(&loop, UV_RUN_DEFAULT);
    CHECK(uv_loop_close(&loop) == 0);
    proxy_stop(&proxy);
    assert_jobs(space, "1 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT(a_change_whose_answer_is_lost_takes_effect_once, "unix:"),
        AT(a_request_that_is_lost_is_sent_again, "unix:"),
        AT(blocked_takes_carry_on_in_their_order, "unix:"),
        AT(a_take_whose_answer_is_lost_may_still_be_cancelled_or_freed, "unix:"),
        AT(a_lost_connection_rolls_back_unless_the_commit_got_through, "unix:"),
        AT(every_call_takes_effect_once_wherever_the_stream_is_cut, "unix:"),
        NOWHERE(a_node_that_has_lost_its_memory_leaves_unanswered_changes_unknown),
        AT(a_client_gives_up_says_what_is_unknown_and_tries_again, "unix:"),
        AT(a_client_moves_on_through_its_addresses, "unix:"),
        AT(sending_on_a_broken_connection_raises_no_signal, "unix:"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
