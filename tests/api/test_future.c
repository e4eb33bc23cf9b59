/* Futures, on a handle that has its own thread. */
#include "tests/api/fixture.h"

static void close_space(void)
{
    muster_close(space);
    space = NULL;
}

TEST(a_wait_that_times_out_does_not_cancel)
{
    muster_future *take = start_take(space);

    FAILS(muster_future_wait(take, 0), MUSTER_EPENDING, "not completed");
    FAILS(muster_future_wait(take, SHORT_MS), MUSTER_EPENDING, "not completed");
    assert_null(muster_future_claim(take, 0));
    write_jobs(space, 1, 1);
    OK(muster_future_wait(take, MUSTER_FOREVER));
    assert_int_equal(muster_future_size(take), 1);
    assert_null(muster_future_claim(take, 1));
    assert_int_equal(number_of(muster_future_claim(take, 0)), 1);
    assert_null(muster_future_claim(take, 0));
    OK(outcome(take));
}

TEST(calls_start_in_order_and_copy_what_they_are_given)
{
    muster_tuple *job = muster_tuplef("job 1");
    muster_template *pattern = muster_templatef("job _");
    muster_future *before, *write, *count, *take;

    OK(muster_take_async(space, pattern, NULL, &before));
    OK(muster_write_async(space, (muster_tuple *[]){job, job}, 2, &write));
    OK(muster_take_async(space, pattern, NULL, NULL));
    OK(muster_count_async(space, pattern, &count));
    OK(muster_take_async(space, pattern, NULL, &take));
    muster_tuple_free(job);
    muster_template_free(pattern);

    assert_int_equal(outcome(take), 1);
    assert_int_equal(outcome(before), MUSTER_ETIMEOUT);
    assert_int_equal(muster_future_size(write), 2);
    assert_int_equal(muster_future_counts(count).ready, 1);
    OK(outcome(write));
    OK(outcome(count));
}

TEST(a_cancelled_take_takes_nothing_unless_its_result_came_first)
{
    muster_future *early = start_take(space);

    settle(space);
    muster_future_cancel(early);
    muster_future_cancel(early);
    assert_int_equal(outcome(early), MUSTER_ECANCELED);
    write_jobs(space, 1, 2);
    muster_future *late = start_take(space);
    settle(space);
    muster_future_cancel(late);
    assert_int_equal(outcome(late), 1);
    assert_jobs(space, "2");
}

/* Where it can, the match comes through another connection, so that the node sees either order. */
TEST(a_take_that_is_cancelled_as_its_match_arrives_loses_nothing)
{
    muster_space *writer;

    OK(site.server.node ? muster_open(&writer, site.url, NULL)
                        : muster_named(space, NULL, &writer));
    for (int i = 1; i <= 1000; i++) {
        muster_tuple *job = muster_tuplef("job %d", i);
        muster_future *take = start_take(space), *write;
        if (i % 4)
            settle(space);
        OK(muster_write_async(writer, &job, 1, &write));
        for (uint64_t until_ns = uv_hrtime() + (uint64_t)i * 50; uv_hrtime() < until_ns;) {
        }
        muster_future_cancel(take);
        int number = outcome(take);
        OK(outcome(write));
        assert_int_equal(number == MUSTER_ECANCELED ? take_job(space) : number, i);
        muster_tuple_free(job);
    }
    assert_jobs(space, "");
    muster_close(writer);
}

TEST(a_take_that_is_freed_unseen_goes_back_to_its_place)
{
    muster_space *transaction;
    muster_future *take;

    OK(muster_begin(space, &transaction));
    write_jobs(space, 1, 3);
    for (int i = 0; i < 60; i++) {
        muster_fetch how = {.limit = 2, .lease_ms = i % 3 == 1 ? HOUR_MS : 0};
        OK(muster_take_async(i % 3 == 2 ? transaction : space, jobs, &how, &take));
        if (i % 2)
            assert_jobs(space, "3");
        muster_future_free(take);
        settle(space);
        assert_jobs(space, "1 2 3");
    }
    OK(muster_commit(transaction));
    muster_close(transaction);
    assert_int_equal(muster_tuple_attempts(lease_job(space, (muster_fetch){0})), 1);
}

TEST(freeing_cancels_a_wait_but_not_a_write_or_a_take_that_was_reported)
{
    muster_future *take = start_take(space), *write;

    settle(space);
    muster_future_free(take);
    OK(muster_write_async(space, (muster_tuple *[]){TUPLE("job 1"), TUPLE("job 2")}, 2, &write));
    muster_future_free(write);
    take = start_take(space);
    OK(muster_future_wait(take, PATIENCE_MS));
    muster_future_free(take);
    assert_jobs(space, "2");
}

static void note(muster_future *future, int status, void *result)
{
    CHECK(status == MUSTER_OK || strstr(muster_error(), "cancelled"));
    int number = status ? status : number_of(muster_future_claim(future, 0));
    muster_future_free(future);
    CHECK(atomic_exchange((atomic_int *)result, number) == 0);
}

TEST(a_callback_runs_once_on_completion_or_at_once_after_it)
{
    muster_future *first = start_take(space), *second = start_take(space);
    muster_future *cancelled = start_take(space), *freed = start_take(space);
    atomic_int results[4] = {0};

    muster_future_then(first, note, &results[0]);
    muster_future_then(cancelled, note, &results[2]);
    muster_future_then(freed, note, &results[3]);
    muster_future_cancel(cancelled);
    muster_future_free(freed);
    write_jobs(space, 1, 2);
    settle(space);
    muster_future_then(second, note, &results[1]);
    close_space();
    assert_true(results[0] == 1 && results[1] == 2);
    assert_true(results[2] == MUSTER_ECANCELED && results[3] == 0);
}

static void try_to_block(muster_future *future, int status, void *next)
{
    OK(status);
    OK(muster_future_wait(future, 0));
    FAILS(muster_writef(space, "job 1"), MUSTER_EINVAL, "cannot block in a callback");
    muster_future *take = start_take(space);
    FAILS(muster_future_wait(take, 1), MUSTER_EINVAL, "cannot block");
    *(muster_future **)next = take;
    muster_future_free(future);
}

TEST(a_callback_may_make_calls_but_not_block)
{
    muster_future *count, *take = NULL;

    OK(muster_count_async(space, jobs, &count));
    muster_future_then(count, try_to_block, &take);
    write_jobs(space, 2, 2);
    assert_int_equal(outcome(take), 2);
    assert_jobs(space, "");
}

TEST(closing_cancels_waits_puts_back_the_unseen_and_completes_the_rest)
{
    muster_future *leased, *read, *write;

    write_jobs(space, 1, 3);
    muster_future *unseen = start_take(space);
    OK(muster_take_async(space, jobs, &(muster_fetch){.lease_ms = HOUR_MS}, &leased));
    OK(muster_read_async(space, TEMPLATE("none"), &(muster_fetch){.timeout_ms = HOUR_MS}, &read));
    assert_jobs(space, "3");
    muster_future *under_way = start_take(space);
    OK(muster_write_async(space, (muster_tuple *[]){TUPLE("job 4")}, 1, &write));
    muster_close(space);

    OK(muster_future_wait(write, 0));
    OK(outcome(write));
    muster_future *const cancelled[] = {unseen, leased, read, under_way};
    for (size_t i = 0; i < COUNT_OF(cancelled); i++) {
        muster_future_cancel(cancelled[i]);
        assert_int_equal(outcome(cancelled[i]), MUSTER_ECANCELED);
    }
    OK(muster_open(&space, site.url, NULL));
    assert_jobs(space, "1 2 3 4");
}

static void close_in_callback(muster_future *future, int status, void *arg)
{
    (void)arg;
    OK(status);
    close_space();
    muster_future_free(future);
}

TEST(a_callback_may_close_the_space)
{
    muster_future *first = start_take(space), *second = start_take(space);
    muster_space *other;

    muster_future_then(first, close_in_callback, NULL);
    OK(muster_open(&other, site.url, NULL));
    write_jobs(other, 1, 2);
    int number = outcome(second);
    EVENTUALLY(figure(other, "connections") == 1);
    assert_int_equal(number, MUSTER_ECANCELED);
    assert_jobs(other, "2");
    muster_close(other);
}

static void *block_in_take(void *result)
{
    muster_tuple *job;
    int status = muster_take(space, &job, MUSTER_FOREVER, jobs);

    *(int *)result = status ? status : number_of(job);
    return NULL;
}

TEST(a_blocked_thread_is_freed_by_a_write_or_a_close_on_the_same_handle)
{
    for (int closes = 0; closes <= 1; closes++) {
        pthread_t thread;
        int result;

        CHECK(pthread_create(&thread, NULL, block_in_take, &result) == 0);
        EVENTUALLY(figure(space, "waiting") == 1);
        if (closes)
            close_space();
        else
            write_jobs(space, 7, 7);
        pthread_join(thread, NULL);
        assert_int_equal(result, closes ? MUSTER_ECANCELED : 7);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(a_wait_that_times_out_does_not_cancel),
        EVERYWHERE(calls_start_in_order_and_copy_what_they_are_given),
        EVERYWHERE(a_cancelled_take_takes_nothing_unless_its_result_came_first),
        AT(a_take_that_is_cancelled_as_its_match_arrives_loses_nothing, "memory:"),
        REMOTE(a_take_that_is_cancelled_as_its_match_arrives_loses_nothing),
        EVERYWHERE(a_take_that_is_freed_unseen_goes_back_to_its_place),
        EVERYWHERE(freeing_cancels_a_wait_but_not_a_write_or_a_take_that_was_reported),
        EVERYWHERE(a_callback_runs_once_on_completion_or_at_once_after_it),
        EVERYWHERE(a_callback_may_make_calls_but_not_block),
        DURABLE(closing_cancels_waits_puts_back_the_unseen_and_completes_the_rest),
        REMOTE(a_callback_may_close_the_space),
        EVERYWHERE(a_blocked_thread_is_freed_by_a_write_or_a_close_on_the_same_handle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
