#include "tests/api/fixture.h"

static const char *lease(muster_fetch how)
{
    return muster_tuple_lease(lease_job(space, how));
}

static muster_tuple *first_dead(void)
{
    muster_tuple *job;

    OK(muster_read_many(space, jobs, &(muster_fetch){.dead = true}, &job, NULL));
    return kept(job);
}

TEST(finishing_removes_the_tuple_and_writes_the_result_once)
{
    muster_tuple *job;

    write_jobs(space, 1, 2);
    OK(muster_lease(space, &job, 0, HOUR_MS, jobs));
    const char *token = muster_tuple_lease(kept(job));
    assert_int_equal(muster_tuple_attempts(job), 1);
    assert_jobs(space, "2");
    assert_int_equal(job_counts(space).held, 1);

    OK(muster_finish(space, token, TUPLE("job 10")));
    FAILS(muster_finish(space, token, TUPLE("job 11")), MUSTER_ELEASE, "lease");
    FAILS(muster_renew(space, token), MUSTER_ELEASE, "lease");
    FAILS(muster_release(space, token, 0, NULL), MUSTER_ELEASE, "lease");
    OK(muster_put_back(space, token));
    assert_jobs(space, "2 10");
    assert_int_equal(job_counts(space).held, 0);
}

TEST(several_leases_are_finished_or_renewed_all_or_none)
{
    muster_tuple *results[] = {TUPLE("job 10"), TUPLE("job 11"), TUPLE("a=1 a=2")};
    const char *tokens[3];
    muster_future *future;

    write_jobs(space, 1, 3);
    for (size_t i = 0; i < 3; i++)
        tokens[i] = lease((muster_fetch){0});
    OK(muster_finish(space, tokens[2], NULL));
    FAILS(muster_finish_many(space, tokens, 3, results, 2), MUSTER_ELEASE, "");
    FAILS(muster_finish_many(space, tokens, 2, results, 3), MUSTER_EINVAL, "twice");
    CHECK(muster_finish_many(space, (const char *[]){tokens[0], tokens[0]}, 2, results, 2));
    OK(muster_renew_async(space, tokens, 3, &future));
    assert_int_equal(outcome(future), MUSTER_ELEASE);
    assert_jobs(space, "");

    OK(muster_renew_async(space, tokens, 2, &future));
    OK(outcome(future));
    OK(muster_finish_many(space, tokens, 2, results, 2));
    assert_jobs(space, "10 11");
}

TEST(an_expired_lease_is_an_attempt_and_its_token_is_void)
{
    muster_fetch brief = {.lease_ms = SHORT_MS, .tries = 2, .backoff_ms = HOUR_MS};

    write_jobs(space, 1, 1);
    const char *stale = lease(brief);
    assert_int_equal(muster_tuple_attempts(lease_job(space, brief)), 2);
    FAILS(muster_finish(space, stale, NULL), MUSTER_ELEASE, "");
    OK(muster_wait(space, jobs, PATIENCE_MS, NULL));
    assert_non_null(strstr(muster_tuple_reason(first_dead()), "lease"));
}

/* A renewal may come too late on a busy machine, but never before a whole term has passed. */
TEST(a_renewal_starts_the_term_anew)
{
    write_jobs(space, 1, 1);
    int64_t renewed_ms = now_ms(), end_ms = renewed_ms + 250;
    const char *token = lease((muster_fetch){.lease_ms = 100});

    for (int64_t asked_ms; (asked_ms = now_ms()) < end_ms && !muster_renew(space, token);) {
        renewed_ms = asked_ms;
        uv_sleep(5);
    }
    assert_int_equal(take_job(space), 1);
    assert_true(now_ms() - renewed_ms >= 99);
}

TEST(a_released_tuple_regains_its_place_until_its_tries_run_out)
{
    muster_future *future;

    write_jobs(space, 1, 2);
    for (int attempt = 1; attempt <= MUSTER_DEFAULT_TRIES; attempt++) {
        assert_jobs(space, "1 2");
        muster_tuple *job = lease_job(space, (muster_fetch){.backoff_ms = MUSTER_NO_BACKOFF});
        assert_int_equal(muster_tuple_attempts(job), attempt);
        OK(muster_release_async(space, muster_tuple_lease(job), MUSTER_BACKOFF, "bad", &future));
        OK(muster_future_wait(future, PATIENCE_MS));
        assert_int_equal(muster_future_size(future), attempt == MUSTER_DEFAULT_TRIES);
        muster_future_free(future);
    }
    assert_jobs(space, "2");
    assert_string_equal(muster_tuple_reason(first_dead()), "bad");
    assert_int_equal(muster_tuple_attempts(first_dead()), MUSTER_DEFAULT_TRIES);
}

TEST(the_back_off_doubles)
{
    muster_fetch how = {.backoff_ms = SHORT_MS};

    write_jobs(space, 1, 1);
    const char *token = lease(how);
    for (int64_t pause_ms = SHORT_MS; pause_ms <= 4 * SHORT_MS; pause_ms *= 2) {
        int64_t start_ms = now_ms();
        OK(muster_release(space, token, MUSTER_BACKOFF, NULL));
        token = lease(how);
        assert_true(now_ms() - start_ms >= pause_ms - 2); /* both clocks are rounded */
    }
}

TEST(a_release_with_no_back_off_has_none)
{
    muster_fetch patient = {.backoff_ms = HOUR_MS};

    write_jobs(space, 1, 2);
    OK(muster_release(space, lease(patient), MUSTER_BACKOFF, NULL));
    OK(muster_release(space, lease(patient), MUSTER_NO_BACKOFF, NULL));
    assert_jobs(space, "2");
}

TEST(neither_putting_back_nor_an_uncounted_lease_is_an_attempt)
{
    write_jobs(space, 1, 2);
    for (int i = 0; i <= MUSTER_DEFAULT_TRIES; i++) {
        OK(muster_put_back(space, lease((muster_fetch){.tries = 1})));
        lease((muster_fetch){.lease_ms = 1, .tries = MUSTER_UNCOUNTED});
        OK(muster_readf(space, NULL, PATIENCE_MS, "job 1"));
    }
    assert_jobs(space, "1 2");
    assert_int_equal(muster_tuple_attempts(lease_job(space, (muster_fetch){0})), 1);
}

TEST(abandoning_counts_the_attempt_but_never_parks)
{
    write_jobs(space, 1, 1);
    for (int attempt = 1; attempt <= 3; attempt++) {
        muster_tuple *job = lease_job(space, (muster_fetch){.tries = 1});
        assert_int_equal(muster_tuple_attempts(job), attempt);
        OK(muster_abandon_async(space, (const char *[]){muster_tuple_lease(job)}, 1, NULL));
    }
    assert_jobs(space, "1");
}

TEST(releasing_an_uncounted_lease_counts_but_never_parks)
{
    write_jobs(space, 1, 1);
    for (int i = 0; i < MUSTER_DEFAULT_TRIES; i++)
        OK(muster_release(space, lease((muster_fetch){.tries = MUSTER_UNCOUNTED}), 0, NULL));
    assert_int_equal(muster_tuple_attempts(lease_job(space, (muster_fetch){0})),
                     MUSTER_DEFAULT_TRIES + 1);
}

static void kill_jobs(int count)
{
    muster_fetch how = {.limit = MUSTER_MAX_FETCH, .lease_ms = 1, .tries = 1};

    write_jobs(space, 1, count);
    while (muster_take_many(space, jobs, &how, NULL, NULL) == MUSTER_OK) {
    }
    OK(muster_wait(space, jobs, PATIENCE_MS, NULL));
}

TEST(dead_tuples_are_purged_or_retried)
{
    muster_future *future;
    muster_tuple *job;
    size_t retried;

    kill_jobs(MUSTER_MAX_FETCH + 10);
    OK(muster_take_many(space, jobs, &(muster_fetch){.dead = true}, &job, NULL));
    assert_int_equal(number_of(job), 1);
    OK(muster_retry_async(space, jobs, NULL, &future));
    assert_int_equal(outcome(future), 2);
    assert_jobs(space, "2");

    OK(muster_retry(space, jobs, &retried));
    assert_int_equal(retried, MUSTER_MAX_FETCH + 8);
    OK(muster_retry(space, jobs, NULL));
    assert_int_equal(job_counts(space).ready, MUSTER_MAX_FETCH + 9);
    assert_int_equal(muster_tuple_attempts(lease_job(space, (muster_fetch){0})), 1);
}

static int take_as(muster_fetch how)
{
    return muster_take_many(space, jobs, &how, NULL, NULL);
}

TEST(bad_terms_and_tokens_are_refused)
{
    muster_tuple *job = TUPLE("stale");

    write_jobs(space, 1, 1);
    FAILS(muster_lease(space, &job, 0, 0, jobs), MUSTER_EINVAL, "longer than 0");
    assert_null(job);
    FAILS(muster_lease(space, NULL, 0, MUSTER_FOREVER, jobs), MUSTER_EINVAL, "a lease");
    FAILS(take_as((muster_fetch){.lease_ms = 1, .tries = -2}), MUSTER_EINVAL, "tries");
    FAILS(take_as((muster_fetch){.lease_ms = 1, .backoff_ms = -2}), MUSTER_EINVAL, "back-off");
    FAILS(take_as((muster_fetch){.lease_ms = 1, .dead = true}), MUSTER_EINVAL, "cannot be held");
    FAILS(take_as((muster_fetch){.timeout_ms = 1, .dead = true}), MUSTER_EINVAL, "waited for");
    FAILS(muster_finish(space, NULL, NULL), MUSTER_EINVAL, "NULL");
    FAILS(muster_renew(space, ""), MUSTER_EINVAL, "not a lease's token");
    FAILS(muster_put_back(space, "L0123"), MUSTER_EINVAL, "not a lease's token");
    FAILS(muster_renew(space, "L0000000000000000"), MUSTER_ELEASE, "");
    assert_jobs(space, "1");
}

TEST(a_lease_outlives_its_client_and_serves_any_other)
{
    muster_space *worker;

    write_jobs(space, 1, 1);
    OK(muster_open(&worker, site.url, NULL));
    const char *token = muster_tuple_lease(lease_job(worker, (muster_fetch){0}));
    muster_close(worker);
    EVENTUALLY(figure(space, "connections") == 1);
    assert_jobs(space, "");
    OK(muster_finish(space, token, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(finishing_removes_the_tuple_and_writes_the_result_once),
        EVERYWHERE(several_leases_are_finished_or_renewed_all_or_none),
        EVERYWHERE(an_expired_lease_is_an_attempt_and_its_token_is_void),
        EVERYWHERE(a_renewal_starts_the_term_anew),
        EVERYWHERE(a_released_tuple_regains_its_place_until_its_tries_run_out),
        EVERYWHERE(the_back_off_doubles),
        AT(a_release_with_no_back_off_has_none, "memory:"),
        EVERYWHERE(neither_putting_back_nor_an_uncounted_lease_is_an_attempt),
        EVERYWHERE(abandoning_counts_the_attempt_but_never_parks),
        EVERYWHERE(dead_tuples_are_purged_or_retried),
        EVERYWHERE(bad_terms_and_tokens_are_refused),
        REMOTE(a_lease_outlives_its_client_and_serves_any_other),
        EVERYWHERE(releasing_an_uncounted_lease_counts_but_never_parks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
