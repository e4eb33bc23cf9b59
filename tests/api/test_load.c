/* Many threads on one handle, and many calls at once. */
#include "tests/api/fixture.h"

enum {
    PAIRS = 6,
    JOBS_EACH = 150,
    CALLS = 200000,
};

static atomic_int tally[PAIRS * JOBS_EACH];
static int callbacks; /* plain, since no two of them run side by side */

static void count_callback(muster_future *future, int status, void *arg)
{
    (void)arg;
    OK(status);
    callbacks++;
    muster_future_free(future);
}

static void *produce(void *index)
{
    for (int i = 0; i < JOBS_EACH; i++) {
        muster_tuple *job = muster_tuplef("job %d", *(int *)index * JOBS_EACH + i);
        muster_future *future;
        OK(muster_write_async(space, &job, 1, &future));
        muster_future_then(future, count_callback, NULL);
        muster_tuple_free(job);
        settle(space);
    }
    return NULL;
}

static int consume_under_lease(void)
{
    muster_tuple *job;

    OK(muster_lease(space, &job, PATIENCE_MS, HOUR_MS, jobs));
    OK(muster_finish(space, muster_tuple_lease(job), NULL));
    return number_of(job);
}

static int consume_in_transaction(void)
{
    muster_space *transaction;

    OK(muster_begin(space, &transaction));
    take_job(transaction);
    muster_rollback(transaction);
    int number = take_job(transaction);
    OK(muster_commit(transaction));
    muster_close(transaction);
    return number;
}

static int consume_after_giving_up(void)
{
    muster_future *abandoned = start_take(space);

    settle(space);
    muster_future_free(abandoned);
    return take_job(space);
}

static void *consume(void *index)
{
    static int (*const ways[])(void) = {consume_under_lease, consume_in_transaction,
                                        consume_after_giving_up};

    for (int i = 0; i < JOBS_EACH; i++)
        tally[ways[(*(int *)index + i) % COUNT_OF(ways)]()]++;
    return NULL;
}

TEST(threads_that_share_a_handle_take_each_job_once)
{
    pthread_t threads[2 * PAIRS];
    int indexes[2 * PAIRS];

    callbacks = 0;
    for (int i = 0; i < 2 * PAIRS; i++) {
        indexes[i] = i / 2;
        CHECK(pthread_create(&threads[i], NULL, i % 2 ? produce : consume, &indexes[i]) == 0);
    }
    for (int i = 0; i < 2 * PAIRS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(figure(space, "tuples"), 0);
    assert_int_equal(callbacks, COUNT_OF(tally));
    for (size_t i = 0; i < COUNT_OF(tally); i++)
        assert_int_equal(atomic_exchange(&tally[i], 0), 1);
}

TEST(calls_may_be_made_far_ahead_of_their_answers)
{
    static muster_future *futures[CALLS];

    for (int i = 0; i < CALLS; i++) {
        muster_tuple *job = i < CALLS / 2 ? muster_tuplef("job %d", i + 1) : NULL;
        OK(job ? muster_write_async(space, &job, 1, &futures[i])
               : muster_take_async(space, jobs, NULL, &futures[i]));
        muster_tuple_free(job);
    }
    settle(space);
    for (int i = 0; i < CALLS; i++)
        assert_int_equal(outcome(futures[i]), i < CALLS / 2 ? MUSTER_OK : i - CALLS / 2 + 1);
    EVENTUALLY(figure(space, "answers") == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(threads_that_share_a_handle_take_each_job_once),
        REMOTE(calls_may_be_made_far_ahead_of_their_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
