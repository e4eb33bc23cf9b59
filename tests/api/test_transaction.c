#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/api/fixture.h"

static muster_space *begin(void)
{
    muster_space *transaction;

    OK(muster_begin(space, &transaction));
    return transaction;
}

TEST(nobody_sees_a_transaction_before_its_commit)
{
    muster_space *transaction = begin();
    muster_tuple *job;

    write_jobs(space, 1, 2);
    OK(muster_take(transaction, &job, 0, jobs));
    assert_null(muster_tuple_lease(kept(job)));
    write_jobs(transaction, 10, 11);
    assert_jobs(transaction, "2");
    assert_int_equal(job_counts(space).held, 1);
    OK(muster_commit(transaction));
    assert_jobs(space, "2 10 11");
    assert_int_equal(job_counts(space).held, 0);

    OK(muster_commit(transaction));
    assert_int_equal(take_job(transaction), 2);
    OK(muster_commit(transaction));
    muster_close(transaction);
    assert_jobs(space, "10 11");
}

TEST(a_rollback_or_a_close_puts_tuples_back_in_their_places)
{
    muster_space *transaction = begin();

    write_jobs(space, 1, 3);
    OK(muster_take_many(transaction, jobs, &(muster_fetch){.limit = 2}, NULL, NULL));
    write_jobs(transaction, 10, 10);
    muster_rollback(transaction);
    assert_jobs(space, "1 2 3");
    OK(muster_commit(transaction));

    assert_int_equal(take_job(transaction), 1);
    write_jobs(transaction, 10, 10);
    muster_close(transaction);
    assert_jobs(space, "1 2 3");
    assert_int_equal(muster_tuple_attempts(lease_job(space, (muster_fetch){0})), 1);
}

TEST(a_transaction_spans_named_spaces)
{
    muster_space *transaction = begin(), *inside, *outside;

    OK(muster_named(transaction, "other", &inside));
    OK(muster_named(space, "other", &outside));
    write_jobs(space, 1, 1);
    write_jobs(inside, take_job(transaction), 1);
    muster_close(transaction);
    assert_jobs(outside, "");
    OK(muster_commit(inside));
    muster_close(inside);
    assert_jobs(outside, "1");
    assert_jobs(space, "");
    muster_close(outside);
}

TEST(a_lease_is_finished_with_the_commit_and_outlasts_a_rollback)
{
    muster_space *transaction = begin();

    write_jobs(space, 1, 1);
    const char *token = muster_tuple_lease(lease_job(transaction, (muster_fetch){0}));
    OK(muster_finish(transaction, token, TUPLE("job 10")));
    muster_rollback(transaction);
    OK(muster_finish(transaction, token, TUPLE("job 11")));
    OK(muster_renew(transaction, token));
    assert_jobs(space, "");
    OK(muster_commit(transaction));
    FAILS(muster_renew(space, token), MUSTER_ELEASE, "");
    assert_jobs(space, "11");
    muster_close(transaction);
}

TEST(a_commit_that_fails_has_rolled_back)
{
    muster_space *transaction = begin();

    write_jobs(space, 1, 2);
    const char *token = muster_tuple_lease(lease_job(space, (muster_fetch){0}));
    OK(muster_finish(transaction, token, TUPLE("job 10")));
    assert_int_equal(take_job(transaction), 2);
    OK(muster_put_back(space, token));
    FAILS(muster_commit(transaction), MUSTER_EROLLBACK, "rolled back");
    assert_jobs(space, "1 2");

    assert_int_equal(take_job(transaction), 1);
    OK(muster_writef(transaction, "a=1 a=2"));
    FAILS(muster_commit(transaction), MUSTER_EINVAL, "twice");
    assert_jobs(space, "1 2");
    muster_close(transaction);
    FAILS(muster_commit(space), MUSTER_EINVAL, "not a transaction");
}

TEST(a_commit_is_refused_while_a_take_is_unfinished)
{
    muster_space *transaction = begin();
    muster_future *take = start_take(transaction);

    write_jobs(transaction, 10, 10);
    FAILS(muster_commit(transaction), MUSTER_EINVAL, "unfinished");
    write_jobs(space, 1, 1);
    assert_int_equal(outcome(take), 1);
    OK(muster_commit(transaction));
    muster_close(transaction);
    assert_jobs(space, "10");
}

TEST(a_rollback_fails_the_takes_that_nobody_has_seen)
{
    muster_space *transaction = begin();

    write_jobs(space, 1, 1);
    muster_future *answered = start_take(transaction), *waiting = start_take(transaction);
    settle(space);
    muster_rollback(transaction);
    assert_jobs(space, "1");
    assert_int_equal(outcome(answered), MUSTER_EROLLBACK);
    assert_int_equal(outcome(waiting), MUSTER_EROLLBACK);
    OK(muster_commit(transaction));
    muster_close(transaction);
    assert_jobs(space, "1");
}

TEST(a_restart_rolls_back_what_is_open_and_keeps_what_was_committed)
{
    muster_space *transaction = begin();

    write_jobs(space, 1, 3);
    write_jobs(transaction, take_job(transaction) + 10, 11);
    OK(muster_commit(transaction));
    write_jobs(transaction, take_job(transaction) + 10, 12);
    site_restart();
    FAILS(muster_commit(transaction), MUSTER_EROLLBACK, "connection");
    muster_close(transaction);
    assert_jobs(space, "2 3 11");
}

/* The whole of a child process. */
static void die_in_a_transaction(const char *url)
{
    OK(muster_open(&space, url, NULL));
    muster_space *transaction = begin();
    OK(muster_takef(transaction, NULL, 0, "job 1"));
    OK(muster_writef(transaction, "job 10"));
    raise(SIGKILL);
}

TEST(a_killed_client_rolls_back)
{
    char *args[] = {"/proc/self/exe", site.url, NULL};
    pid_t child;
    int status;

    write_jobs(space, 1, 2);
    CHECK(posix_spawn(&child, args[0], NULL, NULL, args, environ) == 0);
    CHECK(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGKILL);
    OK(muster_readf(space, NULL, PATIENCE_MS, "job 1"));
    assert_jobs(space, "1 2");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(nobody_sees_a_transaction_before_its_commit),
        EVERYWHERE(a_rollback_or_a_close_puts_tuples_back_in_their_places),
        EVERYWHERE(a_transaction_spans_named_spaces),
        EVERYWHERE(a_lease_is_finished_with_the_commit_and_outlasts_a_rollback),
        EVERYWHERE(a_commit_that_fails_has_rolled_back),
        EVERYWHERE(a_commit_is_refused_while_a_take_is_unfinished),
        EVERYWHERE(a_rollback_fails_the_takes_that_nobody_has_seen),
        AT(a_restart_rolls_back_what_is_open_and_keeps_what_was_committed, "unix:"),
        REMOTE(a_killed_client_rolls_back),
    };
    if (argc > 1)
        die_in_a_transaction(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
