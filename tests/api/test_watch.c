#include "tests/api/fixture.h"

static muster_watcher *watch(const muster_template *pattern)
{
    muster_watcher *watcher;

    OK(muster_watch(space, pattern, &watcher));
    return watcher;
}

static void expect(muster_watcher *watcher, muster_event_kind kind, int number)
{
    muster_event event;

    OK(muster_watcher_next(watcher, &event, PATIENCE_MS));
    assert_int_equal(event.kind, kind);
    assert_int_equal(kind == MUSTER_EVENT_GAP ? event.missed : number_of(event.tuple), number);
}

TEST(a_watcher_hears_of_matches_that_come_and_go_for_good)
{
    muster_event event;

    write_jobs(space, 1, 1);
    muster_watcher *watcher = watch(jobs);
    OK(muster_writef(space, "other 1"));
    write_jobs(space, 2, 2);
    assert_int_equal(take_job(space), 1);
    OK(muster_release(space, muster_tuple_lease(lease_job(space, (muster_fetch){0})), 1, NULL));
    OK(muster_finish(space, muster_tuple_lease(lease_job(space, (muster_fetch){0})), NULL));

    expect(watcher, MUSTER_EVENT_WRITE, 2);
    expect(watcher, MUSTER_EVENT_TAKE, 1);
    expect(watcher, MUSTER_EVENT_TAKE, 2);
    FAILS(muster_watcher_next(watcher, &event, 0), MUSTER_ETIMEOUT, "no event");
    FAILS(muster_watcher_next(watcher, &event, 1), MUSTER_ETIMEOUT, "no event");
    muster_watcher_close(watcher);
    EVENTUALLY(figure(space, "waiting") == 0);
}

TEST(a_delayed_tuple_is_heard_of_when_ready_and_a_brief_one_when_it_expires)
{
    muster_tuple *delayed = TUPLE("job 1"), *brief = TUPLE("job 2");
    muster_watcher *watcher = watch(jobs);

    OK(muster_tuple_set_delay(delayed, SHORT_MS));
    OK(muster_write(space, delayed));
    expect(watcher, MUSTER_EVENT_WRITE, 1);
    assert_jobs(space, "1");
    OK(muster_tuple_set_ttl(brief, 1));
    OK(muster_write(space, brief));
    expect(watcher, MUSTER_EVENT_WRITE, 2);
    expect(watcher, MUSTER_EVENT_EXPIRE, 2);
    muster_watcher_close(watcher);
}

TEST(what_comes_beyond_32_mib_is_a_gap_of_known_size)
{
    static const char mebibyte[1 << 20];
    muster_value load = muster_bytes(mebibyte, sizeof mebibyte);
    muster_watcher *watcher = watch(jobs);

    for (int i = 1; i <= 40; i++)
        OK(muster_writef(space, "job %d load=%p", i, (void *)&load));
    expect(watcher, MUSTER_EVENT_WRITE, 1);
    write_jobs(space, 41, 41);
    for (int i = 2; i <= 32; i++)
        expect(watcher, MUSTER_EVENT_WRITE, i);
    expect(watcher, MUSTER_EVENT_GAP, 8);
    expect(watcher, MUSTER_EVENT_WRITE, 41);
    muster_watcher_close(watcher);
}

TEST(a_restart_is_a_gap_of_unknown_size_and_the_watch_goes_on)
{
    muster_watcher *watcher = watch(jobs);

    site_restart();
    expect(watcher, MUSTER_EVENT_GAP, -1);
    write_jobs(space, 1, 1);
    expect(watcher, MUSTER_EVENT_WRITE, 1);
    muster_watcher_close(watcher);
}

struct audience {
    muster_watcher *watcher;
    atomic_int heard;
};

static void hear_three(const muster_event *event, void *arg)
{
    struct audience *audience = arg;

    CHECK(number_of(event->tuple) == audience->heard + 1);
    if (++audience->heard == 3)
        muster_watcher_close(audience->watcher);
}

TEST(a_callback_that_closes_its_watcher_hears_no_more)
{
    struct audience audience = {0};
    muster_future *started;

    OK(muster_watch_async(space, jobs, hear_three, &audience, &audience.watcher, &started));
    OK(outcome(started));
    write_jobs(space, 1, 100);
    EVENTUALLY(figure(space, "waiting") == 0);
    assert_int_equal(audience.heard, 3);
}

TEST(a_watch_may_be_refused_or_closed_before_it_begins)
{
    muster_watcher *watcher;
    muster_future *started;

    FAILS(muster_watch(space, TEMPLATE("a=1 a=2"), &watcher), MUSTER_EINVAL, "twice");
    assert_null(watcher);
    for (int i = 0; i < 100; i++) {
        OK(muster_watch_async(space, jobs, NULL, NULL, &watcher, i % 2 ? &started : NULL));
        muster_watcher_close(watcher);
        int status = i % 2 ? outcome(started) : MUSTER_OK;
        assert_true(status == MUSTER_OK || status == MUSTER_ECANCELED);
    }
    assert_int_equal(figure(space, "waiting"), 0);
}

TEST(a_watcher_outlives_its_space_with_what_it_has_queued)
{
    muster_watcher *read = watch(jobs), *unread = watch(jobs);
    muster_event event;

    write_jobs(space, 1, 1);
    muster_close(space);
    space = NULL;
    expect(read, MUSTER_EVENT_WRITE, 1);
    FAILS(muster_watcher_next(read, &event, MUSTER_FOREVER), MUSTER_ECANCELED, "");
    muster_watcher_close(read);
    muster_watcher_close(unread);
}

static _Thread_local muster_watcher *awaited;

static void close_awaited(muster_future *future, int status, void *arg)
{
    (void)status, (void)arg;
    muster_future_free(future);
    muster_watcher_close(awaited);
    awaited = NULL;
}

/* Only a callback that runs inside the wait can be sure that it has begun. */
TEST(closing_a_watcher_ends_the_wait_for_its_next_event)
{
    muster_watcher *watcher = watch(jobs);
    muster_future *count;
    muster_event event;
    int status;

    do {
        OK(muster_count_async(space, jobs, &count));
        muster_future_then(count, close_awaited, NULL);
        awaited = watcher;
        status = muster_watcher_next(watcher, &event, SHORT_MS);
        awaited = NULL;
    } while (status == MUSTER_ETIMEOUT);
    FAILS(status, MUSTER_ECANCELED, "the watcher was closed");
    assert_int_equal(figure(space, "waiting"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(a_watcher_hears_of_matches_that_come_and_go_for_good),
        EVERYWHERE(a_delayed_tuple_is_heard_of_when_ready_and_a_brief_one_when_it_expires),
        AT(what_comes_beyond_32_mib_is_a_gap_of_known_size, "memory:"),
        REMOTE(a_restart_is_a_gap_of_unknown_size_and_the_watch_goes_on),
        EVERYWHERE(a_callback_that_closes_its_watcher_hears_no_more),
        EVERYWHERE(a_watch_may_be_refused_or_closed_before_it_begins),
        EVERYWHERE(a_watcher_outlives_its_space_with_what_it_has_queued),
        AT(closing_a_watcher_ends_the_wait_for_its_next_event, "memory:"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
