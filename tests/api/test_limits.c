/* Each stated limit, from both sides. */
#include "tests/api/fixture.h"
#include "tests/support/cap.h"

static char filler[MUSTER_MAX_TUPLE_BYTES + 1];

/* A text of `size` bytes, until the next call. */
static const char *text_of(size_t size)
{
    memset(filler, 'a', size);
    filler[size] = '\0';
    return filler;
}

/* A tuple whose msgpack takes `size` bytes, seven of them for its headers. */
static muster_tuple *tuple_of(size_t size)
{
    muster_tuple *tuple = kept(muster_tuple_new());

    OK(muster_tuple_add(tuple, NULL, muster_bytes(filler, size - 7)));
    return tuple;
}

TEST(a_tuple_takes_up_to_16_mib)
{
    muster_tuple *largest = tuple_of(MUSTER_MAX_TUPLE_BYTES), *back;

    FAILS(muster_tuple_add(largest, NULL, muster_str("no room")), MUSTER_EINVAL, "16 MiB");
    FAILS(muster_write(space, tuple_of(MUSTER_MAX_TUPLE_BYTES + 1)), MUSTER_EINVAL, "16 MiB");
    OK(muster_write(space, largest));
    OK(muster_takef(space, &back, 0, ":bytes"));
    muster_value field = muster_tuple_field(kept(back), 1);
    assert_true(field.size == MUSTER_MAX_TUPLE_BYTES - 7 &&
                !memcmp(field.data, filler, field.size));
}

TEST(a_step_writes_up_to_64_mib)
{
    muster_tuple *large = tuple_of(MUSTER_MAX_TUPLE_BYTES - 100), *extra = tuple_of(407);
    muster_tuple *tuples[] = {large, large, large, large, extra};
    muster_space *transaction;

    FAILS(muster_write_many(space, tuples, 5, NULL), MUSTER_EINVAL, "64 MiB");
    OK(muster_begin(space, &transaction));
    OK(muster_write_many(transaction, tuples, 4, NULL));
    FAILS(muster_write(transaction, extra), MUSTER_EINVAL, "64 MiB");
    OK(muster_commit(transaction));
    muster_close(transaction);
    assert_int_equal(figure(space, "tuples"), 4);
}

TEST(a_field_nests_24_deep)
{
    char nest[MUSTER_MAX_DEPTH + 2] = {0};
    muster_value deepest, too_deep = {MUSTER_ARRAY, .count = 1, nest + 1, sizeof nest - 1};
    void *value = &deepest;

    memset(nest, 0x91, sizeof nest - 1);
    FAILS(muster_unpack(nest, sizeof nest, &deepest), MUSTER_EINVAL, "24 deep");
    FAILS(muster_writef(space, "%p", (void *)&too_deep), MUSTER_EINVAL, "24 deep");
    FAILS(muster_takef(space, NULL, 0, "a=%p", (void *)&too_deep), MUSTER_EINVAL, "24 deep");
    OK(muster_unpack(nest + 1, sizeof nest - 1, &deepest));
    OK(muster_writef(space, "%p a=%p", value, value));
    OK(muster_takef(space, NULL, 0, "%p a=%p", value, value));
}

TEST(a_template_has_up_to_255_fields)
{
    muster_tuple *tuple = kept(muster_tuple_new());
    muster_template *pattern = kept_template(muster_template_new());

    for (int i = 0; i < MUSTER_MAX_TEMPLATE_FIELDS; i++) {
        OK(muster_tuple_add(tuple, NULL, muster_int(i)));
        OK(muster_template_add(pattern, NULL, muster_int(i)));
    }
    FAILS(muster_template_blank(pattern, "one_more", MUSTER_ANY), MUSTER_EINVAL, "255 fields");
    OK(muster_tuple_add(tuple, NULL, muster_nil()));
    OK(muster_write(space, tuple));
    muster_template_rest(pattern);
    OK(muster_take(space, NULL, 0, pattern));
}

TEST(a_selector_takes_up_to_1_mib)
{
    write_jobs(space, 1, 2);
    snprintf(filler, sizeof filler, "%*s", MUSTER_MAX_SELECTOR_BYTES + 1, "$2 = 2");
    FAILS(muster_template_where(jobs, filler), MUSTER_EINVAL, "selector");
    OK(muster_template_where(jobs, filler + 1));
    assert_jobs(space, "2");
}

TEST(names_keys_and_reasons_have_their_lengths)
{
    muster_tuple *job = TUPLE("job 1");
    muster_space *named;

    FAILS(muster_named(space, "", &named), MUSTER_EINVAL, "1 to 255 bytes");
    FAILS(muster_named(space, "\xff", &named), MUSTER_EINVAL, "UTF-8");
    FAILS(muster_named(space, text_of(MUSTER_MAX_NAME_BYTES + 1), &named), MUSTER_EINVAL, "255");
    OK(muster_named(space, text_of(MUSTER_MAX_NAME_BYTES), &named));
    FAILS(muster_tuple_set_unique(job, text_of(MUSTER_MAX_KEY_BYTES + 1)), MUSTER_EINVAL, "4096");
    OK(muster_tuple_set_unique(job, text_of(MUSTER_MAX_KEY_BYTES)));
    OK(muster_write(named, job));

    job = lease_job(named, (muster_fetch){.tries = 1});
    OK(muster_release(named, muster_tuple_lease(job), 0, text_of(MUSTER_MAX_REASON_BYTES + 1)));
    OK(muster_read_many(named, jobs, &(muster_fetch){.dead = true}, &job, NULL));
    assert_string_equal(muster_tuple_reason(kept(job)), text_of(MUSTER_MAX_REASON_BYTES));
    muster_close(named);
}

TEST(client_ids_and_advertisements_have_their_lengths)
{
    muster_options options = {.client_id = text_of(MUSTER_MAX_NAME_BYTES + 1)};
    muster_advertisement *advertisement;
    muster_space *named;

    FAILS(muster_open(&named, site.url, &options), MUSTER_EINVAL, "255 bytes");
    options.client_id++;
    OK(muster_open(&named, site.url, &options));
    OK(muster_sendf(named, "q", "tea"));
    FAILS(muster_advertise(named, "t", NULL, text_of(4097), &advertisement), MUSTER_EINVAL, "4096");
    OK(muster_advertise(named, "t", NULL, text_of(4096), &advertisement));
    muster_unadvertise(advertisement);
    muster_close(named);
}

/* The condition n = 1, inside so many parentheses. */
static const char *nested(int depth)
{
    memset(filler, '(', depth);
    char *end = stpcpy(filler + depth, "n = 1");
    memset(end, ')', depth);
    end[depth] = '\0';
    return filler;
}

TEST(a_type_takes_one_level_of_a_consumers_selector)
{
    const muster_destination places[] = {muster_queue("q"), muster_topic("t")};

    for (size_t i = 0; i < COUNT_OF(places); i++) {
        muster_consumer_options options = {.type = "quote"};
        muster_consumer *consumer;

        options.selector = nested(MUSTER_MAX_SELECTOR_DEPTH);
        FAILS(muster_consume(space, places[i], &options, &consumer), MUSTER_EINVAL, "deep");
        options.selector = nested(MUSTER_MAX_SELECTOR_DEPTH - 1);
        OK(muster_consume(space, places[i], &options, &consumer));
        muster_consumer_close(consumer);
    }
}

static int count_batch(muster_space *context, muster_message *const *messages, size_t count,
                       void *total)
{
    (void)context, (void)messages;
    *(atomic_size_t *)total += count;
    return MUSTER_OK;
}

TEST(a_listener_may_ask_for_batches_of_2_to_the_20th)
{
    muster_consumer *consumer;
    atomic_size_t total = 0;

    OK(muster_sendf(space, "q", "tea"));
    OK(muster_consume(space, muster_queue("q"), NULL, &consumer));
    FAILS(muster_listen_batch(consumer, MUSTER_MAX_BATCH + 1, 0, count_batch, &total),
          MUSTER_EINVAL, "1048576");
    OK(muster_listen_batch(consumer, MUSTER_MAX_BATCH, 0, count_batch, &total));
    EVENTUALLY(atomic_load(&total) == 1);
    muster_consumer_close(consumer);
}

TEST(an_answer_stops_at_4096_tuples_or_past_1_mib)
{
    muster_fetch how = {.limit = SIZE_MAX};
    muster_tuple *large = tuple_of(600000);
    size_t count;

    write_jobs(space, 0, MUSTER_MAX_FETCH);
    OK(muster_take_many(space, jobs, &how, NULL, &count));
    assert_int_equal(count, MUSTER_MAX_FETCH);
    OK(muster_write_many(space, (muster_tuple *[]){large, large, large}, 3, NULL));
    OK(muster_take_many(space, TEMPLATE(":bytes"), &how, NULL, &count));
    assert_int_equal(count, 2);
}

TEST(a_watcher_queues_up_to_32_mib)
{
    muster_tuple *large = tuple_of((1 << 20) - 1024);
    muster_watcher *watcher;
    muster_event event;

    OK(muster_watch(space, TEMPLATE(":bytes"), &watcher));
    for (int i = 0; i < 35; i++)
        OK(muster_write(space, large));
    settle(space);
    for (int i = 0; i < 33; i++) { /* 32 leave a little room, which admits a whole one */
        OK(muster_watcher_next(watcher, &event, PATIENCE_MS));
        assert_int_equal(event.kind, MUSTER_EVENT_WRITE);
        muster_tuple_free(event.tuple);
    }
    OK(muster_watcher_next(watcher, &event, PATIENCE_MS));
    assert_true(event.kind == MUSTER_EVENT_GAP && event.missed == 2);
    muster_watcher_close(watcher);
}

TEST(a_node_refuses_writes_past_its_memory_until_tuples_are_taken)
{
    muster_tuple *large = tuple_of(100000);
    int written = 0, status;

    server_start(&site.server, NULL, &(muster_node_options){.max_memory = 1 << 20});
    OK(muster_open(&space, NULL, NULL));
    while (!(status = muster_write(space, large)))
        CHECK(++written <= 10);
    FAILS(status, MUSTER_ELIMIT, "memory limit");
    assert_true(written >= 8);
    OK(muster_takef(space, NULL, 0, ":bytes"));
    OK(muster_write(space, large));
}

TEST(a_node_refuses_connections_past_its_limit)
{
    muster_space *second;

    server_start(&site.server, NULL, &(muster_node_options){.max_connections = 1});
    OK(muster_open(&space, NULL, NULL));
    FAILS(muster_open(&second, NULL, NULL), MUSTER_ELIMIT, "limit of 1 connections");
    assert_int_equal(figure(space, "max_connections"), 1);
}

TEST(durations_run_to_100_years)
{
    const int64_t longest = MUSTER_MAX_DURATION_MS;
    muster_fetch how = {.timeout_ms = longest, .lease_ms = longest, .backoff_ms = longest};
    muster_tuple *job = TUPLE("job 1");
    muster_future *future;

    OK(muster_take_async(space, jobs, &how, &future));
    OK(muster_tuple_set_ttl(job, longest));
    OK(muster_write(space, job));
    OK(muster_tuple_set_delay(job, longest - 1));
    OK(muster_write(space, job));
    FAILS(muster_future_wait(future, longest + 1), MUSTER_EINVAL, "100 years");
    OK(muster_future_wait(future, longest));
    const char *token = muster_tuple_lease(kept(muster_future_claim(future, 0)));
    muster_future_free(future);
    FAILS(muster_release(space, token, longest + 1, NULL), MUSTER_EINVAL, "100 years");
    OK(muster_release(space, token, longest, NULL));
    FAILS(muster_lease(space, NULL, 0, longest + 1, jobs), MUSTER_EINVAL, "100 years");
    assert_int_equal(job_counts(space).delayed, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EVERYWHERE(a_tuple_takes_up_to_16_mib),
        AT(a_step_writes_up_to_64_mib, "unix:"),
        EVERYWHERE(a_field_nests_24_deep),
        EVERYWHERE(a_template_has_up_to_255_fields),
        EVERYWHERE(a_selector_takes_up_to_1_mib),
        EVERYWHERE(names_keys_and_reasons_have_their_lengths),
        AT(client_ids_and_advertisements_have_their_lengths, "unix:"),
        AT(a_type_takes_one_level_of_a_consumers_selector, "unix:"),
        AT(a_listener_may_ask_for_batches_of_2_to_the_20th, "unix:"),
        EVERYWHERE(an_answer_stops_at_4096_tuples_or_past_1_mib),
        AT(a_watcher_queues_up_to_32_mib, "tcp:"),
        NOWHERE(a_node_refuses_writes_past_its_memory_until_tuples_are_taken),
        NOWHERE(a_node_refuses_connections_past_its_limit),
        EVERYWHERE(durations_run_to_100_years),
    };

    cap_memory(1024);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
