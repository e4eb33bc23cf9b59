/* Writing, reading, taking and counting. */
#include "tests/api/fixture.h"

TEST(a_read_leaves_a_tuple_and_a_take_removes_it)
{
    muster_tuple *tuple;

    OK(muster_writef(space, "job %d kind=%s", 17, "c"));
    OK(muster_readf(space, &tuple, 0, "job :int"));
    assert_memory_equal(muster_tuple_named(tuple, "kind").data, "c", 1);
    assert_null(muster_tuple_lease(tuple));
    assert_null(muster_tuple_reason(tuple));
    assert_int_equal(number_of(tuple), 17);
    OK(muster_read(space, NULL, 0, jobs));
    OK(muster_takef(space, NULL, 0, "job %d", 17));
    FAILS(muster_take(space, &tuple, 0, jobs), MUSTER_ETIMEOUT, "no match");
    assert_null(tuple);

    OK(muster_write(space, kept(muster_tuple_new())));
    OK(muster_take(space, &tuple, 0, kept_template(muster_template_new())));
    assert_int_equal(muster_tuple_fields(kept(tuple)).count, 0);
}

TEST(a_timeout_never_comes_early)
{
    for (int64_t timeout_ms = 1; timeout_ms < SHORT_MS; timeout_ms += 3) {
        uint64_t start_ns = uv_hrtime();
        FAILS((timeout_ms % 2 ? muster_take : muster_read)(space, NULL, timeout_ms, jobs),
              MUSTER_ETIMEOUT, "no match");
        assert_true(uv_hrtime() - start_ns >= (uint64_t)timeout_ms * 1000000);
    }
    write_jobs(space, 1, 1);
    assert_jobs(space, "1");
}

TEST(bad_calls_are_refused_and_change_nothing)
{
    muster_tuple *tuples[] = {TUPLE("job 1"), TUPLE("job 2 a=1 a=2"), NULL};
    size_t written = 1;

    FAILS(muster_write_many(space, tuples, 2, &written), MUSTER_EINVAL, "\"a\" is given twice");
    assert_int_equal(written, 0);
    FAILS(muster_write_many(space, tuples, 3, NULL), MUSTER_EINVAL, "NULL");
    FAILS(muster_writef(space, "job _"), MUSTER_EINVAL, "templates");
    FAILS(muster_takef(space, NULL, 0, "... job"), MUSTER_EINVAL, "may follow");
    FAILS(muster_takef(space, NULL, 0, "a=1 a=2"), MUSTER_EINVAL, "twice");
    FAILS(muster_take(space, NULL, 0, NULL), MUSTER_EINVAL, "NULL");
    FAILS(muster_take(space, NULL, -2, jobs), MUSTER_EINVAL, "timeout");
    FAILS(muster_take(space, NULL, INT64_MAX, jobs), MUSTER_EINVAL, "timeout");
    OK(muster_write_many(space, NULL, 0, &written));
    assert_jobs(space, "");
}

static void write_one_of_each_type(void)
{
    const muster_value values[] = {
        muster_int(1),
        muster_float(1),
        muster_str("1"),
        muster_bool(true),
        muster_bytes("1", 1),
        unpacked("\x91\x01"),
        unpacked("\x82\x01\x02\x03\x04"),
        muster_nil(),
        muster_uint(UINT64_MAX),
        unpacked("\xd4\x01\x01"),
    };
    for (size_t i = 0; i < COUNT_OF(values); i++)
        OK(muster_writef(space, "v %zu %p named=%p", i + 1, (void *)&values[i],
                         (void *)&values[i]));
}

TEST(blanks_match_by_type_and_values_by_equality)
{
    static const char *const by_blank[] = {
        "1 2 3 4 5 6 7 8 9 10", "1 9", "2", "3", "4", "5", "6", "7",
    };
    muster_value reordered = unpacked("\x82\x03\x04\x01\x02");

    write_one_of_each_type();
    for (size_t i = 0; i < 2 * COUNT_OF(by_blank); i++) {
        muster_template *pattern = i % 2 ? TEMPLATE("v _ _") : TEMPLATE("v _");
        OK(muster_template_blank(pattern, i % 2 ? "named" : NULL, (muster_blank)(i / 2)));
        assert_string_equal(listing_of(space, pattern), by_blank[i / 2]);
    }
    assert_string_equal(listing_of(space, TEMPLATE("v _ 1")), "1 2");
    assert_string_equal(listing_of(space, TEMPLATE("v _ _ named=1.0")), "1 2");
    assert_string_equal(listing_of(space, TEMPLATE("v _ null")), "8");
    assert_string_equal(listing_of(space, TEMPLATE("v _ %p", (void *)&reordered)), "7");
    assert_string_equal(listing_of(space, TEMPLATE("v _ %s", "_")), "");
}

TEST(a_template_fixes_the_number_of_fields_but_not_of_names)
{
    muster_template *built = kept_template(muster_template_new());

    OK(muster_writef(space, "job 1"));
    OK(muster_writef(space, "job 2 kind=c size=5"));
    OK(muster_writef(space, "job 3 more kind=c"));
    assert_jobs(space, "1 2");
    assert_string_equal(listing_of(space, TEMPLATE("job")), "");
    assert_string_equal(listing_of(space, TEMPLATE("...")), "1 2 3");
    assert_string_equal(listing_of(space, TEMPLATE("job _ _ ...")), "3");
    assert_string_equal(listing_of(space, TEMPLATE("job ... size=_")), "2");

    OK(muster_template_add(built, NULL, muster_str("job")));
    muster_template_rest(built);
    OK(muster_template_add(built, "kind", muster_str("c")));
    assert_string_equal(listing_of(space, built), "2 3");
}

TEST(a_selector_narrows_a_template)
{
    for (int i = 1; i <= 4; i++)
        OK(muster_writef(space, "job %d size=%d", i, i * 10));
    OK(muster_template_where(jobs, "size < 40 AND $2 <> 2"));
    FAILS(muster_template_where(jobs, "size <"), MUSTER_EINVAL, "selector");
    FAILS(muster_template_where(jobs, "a = '\xff'"), MUSTER_EINVAL, "UTF-8");
    assert_jobs(space, "1 3");
    OK(muster_template_where(jobs, ""));
    assert_jobs(space, "1 2 3 4");
}

TEST(a_template_is_tried_on_a_tuple_as_a_node_would)
{
    muster_tuple *tuples[] = {muster_tuplef("job 1 size=10"), muster_tuplef("job 2 size=50"),
                              muster_tuplef("job x size=10"), muster_tuplef("job 4"),
                              muster_tuple_new()};
    muster_template *small = muster_templatef("job :int");
    bool matches;

    OK(muster_template_test(small, tuples[3], &matches));
    assert_true(matches);
    OK(muster_template_where(small, "size < 40"));
    for (size_t i = 0; i < sizeof tuples / sizeof(muster_tuple *); i++) {
        OK(muster_template_test(small, tuples[i], &matches));
        assert_int_equal(matches, i == 0);
        muster_tuple_free(tuples[i]);
    }
    FAILS(muster_template_test(small, NULL, &matches), MUSTER_EINVAL, "NULL");
    muster_template_free(small);
}

TEST(the_highest_priority_wins_and_then_the_oldest)
{
    static const int priorities[] = {4, 0, 9, 4, 9};
    muster_tuple *job;

    for (int i = 0; i < 5; i++) {
        job = TUPLE("job %d", i + 1);
        OK(muster_tuple_set_priority(job, priorities[i]));
        OK(muster_write(space, job));
    }
    assert_jobs(space, "3 5 1 4 2");
    OK(muster_take(space, &job, 0, jobs));
    assert_int_equal(muster_tuple_priority(job), 9);
    assert_int_equal(number_of(job), 3);
}

TEST(waiting_takers_are_served_oldest_first)
{
    muster_future *reader, *takers[3];

    OK(muster_read_async(space, jobs, &(muster_fetch){.timeout_ms = HOUR_MS}, &reader));
    for (int i = 0; i < 3; i++)
        takers[i] = start_take(space);
    write_jobs(space, 1, 4);
    assert_int_equal(outcome(reader), 1);
    for (int i = 0; i < 3; i++)
        assert_int_equal(outcome(takers[i]), i + 1);
    assert_jobs(space, "4");
}

static muster_tuple *timed_job(int number, int64_t ttl_ms, int64_t delay_ms)
{
    muster_tuple *job = TUPLE("job %d", number);

    OK(muster_tuple_set_ttl(job, ttl_ms));
    OK(muster_tuple_set_delay(job, delay_ms));
    return job;
}

TEST(lifetimes_and_delays_both_run_from_the_write)
{
    muster_tuple *tuples[] = {timed_job(1, SHORT_MS, 0), timed_job(2, SHORT_MS, 1),
                              timed_job(3, HOUR_MS, 0), timed_job(4, 0, SHORT_MS),
                              timed_job(5, 0, HOUR_MS)};

    FAILS(muster_write(space, timed_job(6, 1, 2)), MUSTER_EINVAL, "expire before its delay ends");
    OK(muster_write_many(space, tuples, COUNT_OF(tuples), NULL));
    OK(muster_readf(space, NULL, PATIENCE_MS, "job 4"));
    EVENTUALLY(figure(space, "tuples") == 3);
    assert_jobs(space, "3 4");
    assert_int_equal(job_counts(space).delayed, 1);
}

static size_t write_unique(muster_space *to, int number)
{
    muster_tuple *job = TUPLE("job %d", number);
    size_t written;

    OK(muster_tuple_set_unique(job, "key"));
    OK(muster_write_many(to, (muster_tuple *[]){job, job}, 2, &written));
    return written;
}

TEST(a_unique_key_skips_writes_while_its_tuple_exists)
{
    muster_space *other;

    assert_int_equal(write_unique(space, 1), 1);
    assert_int_equal(write_unique(space, 2), 0);
    const char *token = muster_tuple_lease(lease_job(space, (muster_fetch){.tries = 1}));
    assert_int_equal(write_unique(space, 3), 0);
    OK(muster_release(space, token, 0, NULL));
    assert_int_equal(write_unique(space, 4), 0);
    OK(muster_take_many(space, jobs, &(muster_fetch){.dead = true}, NULL, NULL));

    assert_int_equal(write_unique(space, 5), 1);
    OK(muster_release(space, muster_tuple_lease(lease_job(space, (muster_fetch){0})), HOUR_MS, ""));
    assert_int_equal(write_unique(space, 6), 0);
    OK(muster_named(space, "other", &other));
    assert_int_equal(write_unique(other, 7), 1);
    muster_close(other);
}

TEST(a_bulk_take_has_what_is_there_up_to_its_limit)
{
    muster_fetch how = {.timeout_ms = HOUR_MS, .limit = 3};
    muster_tuple *tuples[3];
    size_t count;
    int next = 1;

    write_jobs(space, 1, 5);
    for (size_t expected = 3; expected >= 2; expected--) {
        OK(muster_take_many(space, jobs, &how, tuples, &count));
        assert_int_equal(count, expected);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(number_of(tuples[i]), next++);
    }
    FAILS(muster_take_many(space, jobs, NULL, tuples, &count), MUSTER_ETIMEOUT, "");
    assert_int_equal(count, 0);
}

TEST(a_listing_goes_on_after_its_last_tuple_and_ends)
{
    muster_fetch how = {.limit = 2};
    muster_tuple *page[2];
    size_t count;
    int next = 1, status;

    write_jobs(space, 1, 5);
    while (!(status = muster_read_many(space, jobs, &how, page, &count))) {
        for (size_t i = 0; i < count; i++)
            assert_int_equal(muster_tuple_int(how.after = kept(page[i]), 2), next++);
        OK(muster_takef(space, NULL, 0, "job %d", next - 1));
        write_jobs(space, 100, 101);
    }
    assert_int_equal(status, MUSTER_ETIMEOUT);
    assert_int_equal(next, 6);

    how.timeout_ms = 1;
    FAILS(muster_read_many(space, jobs, &how, page, &count), MUSTER_EINVAL, "cannot be waited for");
    how = (muster_fetch){.after = TUPLE("job 1")};
    FAILS(muster_read_many(space, jobs, &how, page, &count), MUSTER_EINVAL, "has fetched");
}

TEST(named_spaces_are_apart_and_outlive_the_first_handle)
{
    muster_space *other, *same;

    OK(muster_named(space, "other", &other));
    OK(muster_named(other, "default", &same));
    write_jobs(space, 1, 1);
    write_jobs(other, 2, 2);
    muster_close(space);
    space = same;
    assert_jobs(same, "1");
    assert_jobs(other, "2");
    assert_int_equal(figure(other, "connections"), 1);
    muster_close(other);
}

TEST(a_wait_ends_when_only_dead_matches_are_left)
{
    muster_future *future;
    muster_counts counts;

    OK(muster_wait(space, jobs, 0, NULL));
    write_jobs(space, 1, 1);
    OK(muster_wait_async(space, jobs, MUSTER_FOREVER, &future));
    FAILS(muster_wait(space, jobs, 1, &counts), MUSTER_ETIMEOUT, "unfinished");
    OK(muster_release(space, muster_tuple_lease(lease_job(space, (muster_fetch){0})), 1, NULL));
    const char *token = muster_tuple_lease(lease_job(space, (muster_fetch){.tries = 2}));
    FAILS(muster_future_wait(future, 0), MUSTER_EPENDING, "");

    OK(muster_release(space, token, 0, NULL));
    OK(muster_future_wait(future, PATIENCE_MS));
    assert_int_equal(muster_future_counts(future).dead, 1);
    muster_future_free(future);
    OK(muster_wait(space, jobs, 0, &counts));
    assert_int_equal(counts.dead, 1);
}

TEST(tuples_are_unwanted_until_a_client_asks_to_take_them)
{
    size_t count;

    write_jobs(space, 1, 150);
    OK(muster_read(space, NULL, 0, jobs));
    OK(muster_unwanted(space, jobs, &count));
    assert_int_equal(count, 100);
    assert_int_equal(take_job(space), 1);
    OK(muster_unwanted(space, jobs, &count));
    assert_int_equal(count, 0);
}

TEST(statistics_describe_the_node)
{
    muster_tuple *stats;

    write_jobs(space, 1, 3);
    OK(muster_stats(space, &stats));
    assert_int_equal(muster_tuple_named(kept(stats), "ready").integer, 3);
    assert_int_equal(muster_tuple_named(stats, "durable").boolean, site.store[0] != '\0');
    assert_memory_equal(muster_tuple_named(stats, "version").data, muster_version(),
                        strlen(muster_version()));
}

struct tally {
    const char *field;
    int64_t lines, total;
};

static void add_field(const muster_tuple *listed, void *tally)
{
    struct tally *sum = tally;

    sum->lines++;
    sum->total += muster_tuple_named(listed, sum->field).integer;
}

TEST(a_long_listing_has_each_space_once)
{
    enum {
        SPACES = MUSTER_MAX_FETCH + 10
    };
    struct tally ready = {.field = "ready"};
    muster_space *transaction, *named;
    char name[10];

    OK(muster_begin(space, &transaction));
    for (int i = 0; i < SPACES; i++) {
        snprintf(name, sizeof name, "%d", i);
        OK(muster_named(transaction, name, &named));
        OK(muster_writef(named, "job %d", i));
        muster_close(named);
    }
    OK(muster_commit(transaction));
    muster_close(transaction);
    OK(muster_spaces(space, add_field, &ready));
    assert_int_equal(ready.lines, SPACES);
    assert_int_equal(ready.total, SPACES);
}

TEST(a_client_holds_its_leases_and_what_its_transactions_have_taken)
{
    struct tally holds = {.field = "holds"};
    muster_space *transaction;
    muster_tuple *leased, *stats;

    write_jobs(space, 1, 3);
    OK(muster_lease(space, &leased, 0, HOUR_MS, jobs));
    kept(leased);
    OK(muster_begin(space, &transaction));
    take_job(transaction);
    OK(muster_clients(space, add_field, &holds));
    muster_close(transaction);
    assert_int_equal(holds.lines, 1);
    assert_int_equal(holds.total, 2);
    OK(muster_leader_stats(space, &stats));
    assert_int_equal(muster_tuple_named(kept(stats), "writes").integer, 3);
}

TEST(a_folder_keeps_tuples_in_every_state)
{
    write_jobs(space, 1, 5);
    OK(muster_write(space, timed_job(6, 0, HOUR_MS)));
    assert_int_equal(write_unique(space, 7), 1);
    assert_int_equal(take_job(space), 1);
    OK(muster_release(space, muster_tuple_lease(lease_job(space, (muster_fetch){.tries = 1})), 0,
                      NULL));
    const char *token = muster_tuple_lease(lease_job(space, (muster_fetch){0}));

    site_restart();
    assert_jobs(space, "4 5 7");
    muster_counts counts = job_counts(space);
    assert_true(counts.ready == 3 && counts.held == 1 && counts.delayed == 1 && counts.dead == 1);
    assert_int_equal(write_unique(space, 8), 0);
    OK(muster_finish(space, token, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(a_read_leaves_a_tuple_and_a_take_removes_it),
        EVERYWHERE(a_timeout_never_comes_early),
        EVERYWHERE(bad_calls_are_refused_and_change_nothing),
        EVERYWHERE(blanks_match_by_type_and_values_by_equality),
        EVERYWHERE(a_template_fixes_the_number_of_fields_but_not_of_names),
        EVERYWHERE(a_selector_narrows_a_template),
        EVERYWHERE(a_template_is_tried_on_a_tuple_as_a_node_would),
        EVERYWHERE(the_highest_priority_wins_and_then_the_oldest),
        EVERYWHERE(waiting_takers_are_served_oldest_first),
        EVERYWHERE(lifetimes_and_delays_both_run_from_the_write),
        EVERYWHERE(a_unique_key_skips_writes_while_its_tuple_exists),
        EVERYWHERE(a_bulk_take_has_what_is_there_up_to_its_limit),
        EVERYWHERE(a_listing_goes_on_after_its_last_tuple_and_ends),
        EVERYWHERE(named_spaces_are_apart_and_outlive_the_first_handle),
        EVERYWHERE(a_wait_ends_when_only_dead_matches_are_left),
        EVERYWHERE(tuples_are_unwanted_until_a_client_asks_to_take_them),
        EVERYWHERE(statistics_describe_the_node),
        AT(a_long_listing_has_each_space_once, "tcp:"),
        EVERYWHERE(a_client_holds_its_leases_and_what_its_transactions_have_taken),
        DURABLE(a_folder_keeps_tuples_in_every_state),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
