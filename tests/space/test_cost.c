/* What operations cost, counted in entries and queries visited rather than in time. */
#include <stdio.h>

#include "base/pack.h"
#include "space/chores.h"
#include "space/index.h"
#include "space/search.h"
#include "space/sieve.h"
#include "space/transaction.h"
#include "tests/support/json.h"
#include "tests/support/test.h"

static struct memory memory;
static struct spaces spaces;
static struct transaction step;
static struct buffer msgpack;
static struct error error;
static uint64_t turns; /* that the latest search took */

static int set_up(void **state)
{
    (void)state;
    spaces_init(&spaces, &memory, 1);
    step = (struct transaction){.all = &spaces};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    spaces_free(&spaces);
    buffer_free(&step.entries);
    buffer_free(&msgpack);
    return memory.used != 0;
}

static void write_msgpack(void)
{
    struct write write = {slice_of("default"), buffer_slice(&msgpack), .priority = 4};
    require(transaction_write(&step, &write, &error) == MUSTER_OK);
    transaction_commit(&step);
}

/* ["job", n, PAYLOAD], which takes 100 bytes when n is large. */
static void write_job(int64_t n)
{
    static const char payload[87];

    buffer_truncate(&msgpack, 0);
    pack_array(&msgpack, 4);
    pack_str(&msgpack, slice_of("job"));
    pack_int(&msgpack, n);
    pack_bytes(&msgpack, (struct slice){payload, sizeof payload});
    pack_map(&msgpack, 0);
    write_msgpack();
}

static void write_jobs(int first, int end)
{
    for (int n = first; n < end; n++)
        write_job(n);
}

/* `format` spells a template, with up to two %d for `n`. */
static void open_search(struct search *search, const char *format, int n)
{
    buffer_truncate(&msgpack, 0);
    json_pack_text(&msgpack, format, n, n);
    require(!search_open(search, &spaces, slice_of("default"), buffer_slice(&msgpack), &error));
}

static struct entry *find(struct search *search)
{
    static const struct page one = {ENTRY_READY, 0, UINT64_MAX, 1, SIZE_MAX};
    struct entry *found;
    size_t count;
    int status;

    turns = 0;
    do {
        spaces.budget = 1000;
        turns++;
    } while ((status = search_find(search, &one, &found, &count, &error)) == MUSTER_EPENDING);
    require(status == MUSTER_OK);
    return count ? found : NULL;
}

/* Takes a job, which must be `expected`, and returns the visits that it cost. */
static uint64_t take(const char *format, int n, int expected)
{
    uint64_t before = spaces.visits;
    struct search search;

    open_search(&search, format, n);
    struct entry *found = find(&search);
    search_close(&search);
    require(found);
    assert_int_equal(tuple_get(entry_tuple(found), (struct field){.position = 2}).integer,
                     expected);
    space_remove(found, MUSTER_EVENT_TAKE);
    return spaces.visits - before;
}

/* One turn's chores, which must keep to their budget. Returns the bytes that they freed. */
static size_t do_chores(void)
{
    size_t used = memory.used;
    uint64_t visits = spaces.visits;

    spaces.budget = 100;
    spaces_do_chores(&spaces);
    assert_in_range(spaces.visits - visits, 0, 100);
    spaces.budget = 100;
    turns++;
    return used - memory.used;
}

static struct waiter *next_woken(void)
{
    struct waiter *waiter;

    for (turns = 0; !(waiter = spaces_next_woken(&spaces)) && spaces_have_chores(&spaces);)
        do_chores();
    return waiter;
}

/* Returns the bytes that were freed in all. */
static size_t finish_chores(void)
{
    size_t used = memory.used;

    while (spaces_have_chores(&spaces))
        assert_in_range(do_chores(), 0, 100 << 10);
    return used - memory.used;
}

static void count_jobs(const char *format, int n, size_t expected)
{
    size_t counts[ENTRY_STATES];
    struct search search;

    spaces.budget = INT64_MAX;
    open_search(&search, format, n);
    require(search_count(&search, counts, &error) == MUSTER_OK);
    assert_int_equal(counts[ENTRY_READY], expected);
    search_close(&search);
}

#define KEYED "[[['job'],[%d],0],{}]"

TEST(a_keyed_take_visits_nothing_among_a_thousand_or_a_million)
{
    write_jobs(0, 1000);
    assert_int_equal(take(KEYED, 999, 999), 1000); /* which builds the index */
    assert_int_equal(take(KEYED, 998, 998), 0);
    write_jobs(1000, 1000000);
    for (int n = 999999; n > 1000; n -= 9973)
        assert_int_equal(take(KEYED, n, n), 0);
#ifndef __SANITIZE_ADDRESS__ /* its allocator has other size classes */
    assert_in_range(memory.used / spaces_population(&spaces), 100, 240);
#endif
}

TEST(an_equality_in_a_selector_is_a_key_too)
{
    write_jobs(0, 50000);
    take("[[['job'],0,0],{},false,'$2 = %d']", 1, 1);
    assert_in_range(take("[[['job'],0,0],{},false,'$2 = %d']", 49999, 49999), 1, 2);
}

TEST(so_is_an_integer_that_no_double_holds_and_it_still_finds_the_float_it_rounds_to)
{
    static const char wanted[] = "[[['job'],0,0],{},false,'$2 = 90071992547%d']";
    static const muster_type types[] = {MUSTER_INT, MUSTER_FLOAT, MUSTER_INT};
    struct search search;

    for (int64_t n = 0; n < 20000; n++)
        write_job((INT64_C(1) << 53) + n);
    buffer_truncate(&msgpack, 0);
    json_pack_text(&msgpack, "['job',9007199254760992.0,0,{}]");
    write_msgpack();
    write_job(INT64_C(9007199254760991));
    open_search(&search, wanted, 40993); /* which builds the index */
    assert_non_null(find(&search));
    search_close(&search);

    uint64_t before = spaces.visits;
    open_search(&search, wanted, 60991);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct entry *found = find(&search);
        require(found);
        assert_int_equal(tuple_get(entry_tuple(found), (struct field){.position = 2}).type,
                         types[i]);
        space_remove(found, MUSTER_EVENT_TAKE);
    }
    assert_null(find(&search));
    search_close(&search);
    assert_in_range(spaces.visits - before, 3, 10);
}

static void write_coded(int n, const char *names, int code)
{
    char spelled[64];

    snprintf(spelled, sizeof spelled, names, code);
    buffer_truncate(&msgpack, 0);
    json_pack_text(&msgpack, "['job',%d,{'kind':1,%s}]", n, spelled);
    write_msgpack();
}

TEST(so_is_a_number_that_textual_tuples_spell)
{
    static const char by_number[] = "[[['job'],0],{'kind':0},false,'code = %d']";

    for (int n = 0; n < 5000; n++)
        write_coded(n, "'code':'0%d.0','JMSTextual':true", n);
    write_coded(5000, "'code':'%d'", 4999);
    write_coded(5001, "'code':%d", 4999);
    write_coded(5002, "'code':%d", 4998);
    take(by_number, 1, 1);
    assert_in_range(take(by_number, 4999, 4999), 1, 4);
    assert_in_range(take(by_number, 4999, 5001), 0, 4);
    take("[[['job'],0],{'kind':0,'code':[%d]}]", 4998, 5002); /* a template stays exact */
}

TEST(building_an_index_and_scanning_both_yield)
{
    write_jobs(0, 50000);
    take(KEYED, 49999, 49999);
    assert_true(turns >= 50);
    take("[[['job'],0,0],{}]", 0, 0);
    take("[[['job'],0,0],{},false,'$2 * 2 > %d']", 99994, 49998);
    assert_true(turns >= 49);
}

TEST(a_consumer_does_not_rescan_what_it_has_rejected)
{
    static const char wanted[] = "[[['job'],0,0],{},false,'$2 + 1 > %d']";

    write_jobs(0, 200001);
    assert_true(take(wanted, 200000, 200000) > 200000);
    for (int n = 200001; n < 201000; n++) {
        write_job(-n);
        write_job(n);
        assert_in_range(take(wanted, 200000, n), 1, 4);
    }
}

TEST(an_idle_view_is_dropped_when_it_costs_more_than_it_saves)
{
    write_jobs(0, 100);
    take("[[['job'],0,0],{},false,'$2 + 1 > %d']", 99, 99);
    write_jobs(100, 1000);
    uint64_t before = spaces.visits;
    write_jobs(1000, 2000);
    assert_int_equal(spaces.visits, before);
}

TEST(selectors_that_are_used_once_do_not_pile_up)
{
    write_jobs(0, 20000);
    size_t before = memory.used;
    for (int n = 0; n < 300; n++) {
        count_jobs("[[['job'],0,0],{},false,'$2 >= %d']", n, (size_t)(20000 - n));
        finish_chores();
    }
    assert_true(memory.used - before < 40 << 20); /* all of them would take 100 MiB */
}

TEST(a_shape_past_the_cap_works_and_in_time_gets_an_index)
{
    struct search search;

    write_jobs(0, 5000);
    for (int n = 0; n < INDEXES_PER_SPACE; n++) {
        open_search(&search, "[[],{'name%d':0},true]", n);
        assert_null(find(&search));
        search_close(&search);
    }
    assert_true(take(KEYED, 4999, 4999) >= 5000);
    assert_true(take(KEYED, 4998, 4998) >= 4999);
    for (int n = 4997; n > 4990; n--)
        take(KEYED, n, n);
    assert_int_equal(take(KEYED, 4990, 4990), 0);
}

/* The visits and the sieve's steps that one write costs, with `count` takers that it misses. */
static uint64_t cost_of_a_write(const char *format, int count)
{
    struct waiter *takers = calloc((size_t)count, sizeof *takers);
    struct search search;

    require(takers);
    for (int n = 0; n < count; n++) {
        open_search(&search, format, 100000 + n); /* prefixes cost a step for each length */
        require(!find(&search) && !search_wait(&search, &takers[n], WAITER_TAKER, &error));
        search_close(&search);
    }
    const struct sieve *sieve = takers[0].query->space->sieve;
    uint64_t before = spaces.visits + sieve_steps(sieve);
    write_job(5);
    uint64_t cost = spaces.visits + sieve_steps(sieve) - before;

    assert_null(spaces_next_woken(&spaces));
    for (int n = 0; n < count; n++)
        waiter_leave(&takers[n]);
    queries_drop_idle(&spaces);
    take(KEYED, 5, 5);
    free(takers);
    return cost;
}

TEST(a_write_costs_the_same_with_ten_or_ten_thousand_takers_that_it_misses)
{
    static const char *const hashed[] = {
        KEYED,
        "[[['other'],0,0],{}]",
        "[[['job'],0,0],{'kind':[%d]}]",
        "[[['job'],0,0],{'name%d':[1]}]",
        "[[['job'],0,0],{},false,'$2 = %d']",
        "[[['job'],0,0],{},false,'$2 IN (%d, -%d)']",
        "[[0,0,0],{},false,'$1 LIKE `job%d%%`']",
    };
    static const char range[] = "[[['job'],0,0],{},false,'$2 BETWEEN %d AND %d + 3']";

    for (size_t i = 0; i < COUNT_OF(hashed); i++)
        assert_int_equal(cost_of_a_write(hashed[i], 10000), cost_of_a_write(hashed[i], 10));
    assert_true(cost_of_a_write(range, 10000) <=
                cost_of_a_write(range, 10) + 40); /* a tree's depth */
}

TEST(a_batch_that_wakes_many_takers_serves_the_oldest_first_at_a_steady_cost)
{
    enum {
        COUNT = 50000
    };
    static struct waiter takers[COUNT];
    struct search search;

    for (int n = 0; n < COUNT; n++) {
        open_search(&search, KEYED, n);
        require(!find(&search) && !search_wait(&search, &takers[n], WAITER_TAKER, &error));
        search_close(&search);
    }
    for (int n = 0; n < COUNT; n++)
        write_job(n * 7 % COUNT);
    uint64_t before = spaces.visits;
    for (int n = 0; n < COUNT; n++) {
        require(spaces_next_woken(&spaces) == &takers[n]);
        space_remove(sorted_seek(&takers[n].query->view.entries, 0), MUSTER_EVENT_TAKE);
        waiter_leave(&takers[n]);
    }
    assert_null(spaces_next_woken(&spaces));
    assert_in_range(spaces.visits - before, COUNT, 4 * COUNT);
}

TEST(views_are_cut_when_memory_is_short_and_still_serve_every_waiter_in_order)
{
    enum {
        SELECTORS = 50,
        TAKERS = 10 * SELECTORS,
        JOBS = 20000
    };
    static struct waiter takers[TAKERS];
    struct search search;

    for (int n = 0; n < TAKERS; n++) {
        open_search(&search, "[[['job'],0,0],{},false,'$2 >= -%d']", n % SELECTORS);
        require(!find(&search) && !search_wait(&search, &takers[n], WAITER_TAKER, &error));
        search_close(&search);
    }
    spaces.roomy_memory = memory.used + (1 << 20);
    write_jobs(0, JOBS); /* nobody is served in between, as in one large step */
    assert_in_range(spaces.viewed, SELECTORS, 2 * spaces.least_view * SELECTORS);

    for (int n = 0; n < TAKERS; n++) {
        require(next_woken() == &takers[n]);
        struct entry *best = sorted_seek(&takers[n].query->view.entries, 0);
        assert_int_equal(tuple_get(entry_tuple(best), (struct field){.position = 2}).integer, n);
        space_remove(best, MUSTER_EVENT_TAKE);
        waiter_leave(&takers[n]);
    }
}

TEST(a_count_that_yields_keeps_its_progress_while_memory_is_short)
{
    size_t counts[ENTRY_STATES];
    struct search search;

    write_jobs(0, 1000);
    spaces.roomy_memory = 0;
    open_search(&search, "[[['job'],0,0],{},false,'$2 >= %d']", 0);
    for (int status = MUSTER_EPENDING, n = 1000; status; n++) {
        require(status == MUSTER_EPENDING && n < 1100);
        write_job(n);
        spaces.budget = 100;
        status = search_count(&search, counts, &error);
    }
    search_close(&search);
    assert_int_equal(counts[ENTRY_READY], spaces_population(&spaces));
}

TEST(a_large_view_and_large_indexes_are_freed_a_slice_at_a_time)
{
    write_jobs(0, 50000);
    size_t bare = memory.used;
    count_jobs(KEYED, 1, 1);
    count_jobs("[[['job'],0,0],{},false,'$2 >= %d']", 0, 50000);
    queries_drop_idle(&spaces);
    assert_true(finish_chores() > 16 * 50000);
    indexes_clear(spaces_find(&spaces, slice_of("default")));
    assert_true(finish_chores() > 2 * 16 * 50000);
    assert_in_range(memory.used, bare, bare + 4096);
}

TEST(litter_does_not_cost_a_shape_its_index)
{
    write_jobs(0, 5000);
    spaces.max_memory = memory.used + 5000 * 100;
    count_jobs("[[0,[%d],0],{}]", 1, 1);
    struct space *space = spaces_find(&spaces, slice_of("default"));
    indexes_clear(space);
    size_t limit = spaces.max_memory;
    spaces.max_memory = SIZE_MAX;
    count_jobs("[[],{'name%d':0},true]", 1, 0);
    spaces.max_memory = limit;
    space->wear += 100000; /* so that this index would give way */
    take(KEYED, 4999, 4999);
    assert_int_equal(take(KEYED, 4998, 4998), 0);
    assert_int_equal(space->index_count, 2);
}

TEST(a_large_space_is_emptied_a_slice_at_a_time_and_only_then_opened)
{
    struct space *space;

    write_jobs(0, 5000);
    space_empty(spaces_find(&spaces, slice_of("default")));
    assert_int_equal(space_open(&spaces, slice_of("default"), &space, &error), MUSTER_EPENDING);
    assert_true(finish_chores() > 5000 * 100);
    assert_int_equal(spaces_population(&spaces), 0);
    write_job(1);
}

TEST(the_scan_that_extends_a_cut_view_yields_and_its_waiter_keeps_its_turn)
{
    struct waiter takers[2];
    struct search search;

    for (size_t i = 0; i < COUNT_OF(takers); i++) {
        open_search(&search, "[[['job'],0,0],{},false,'$2 * 2 >= %d']", 0);
        require(!find(&search) && !search_wait(&search, &takers[i], WAITER_TAKER, &error));
        search_close(&search);
    }
    spaces.roomy_memory = 0;
    spaces.least_view = 1;
    write_job(0);
    write_jobs(-20000, 0);
    write_jobs(1, 3);
    require(next_woken() == &takers[0]);
    waiter_leave(&takers[0]);
    take(KEYED, 0, 0);

    spaces.budget = 100;
    assert_null(spaces_next_woken(&spaces));
    const struct sorted *entries = &takers[1].query->space->entries;
    struct entry *page[] = {sorted_seek(entries, 0), sorted_seek(entries, spaces.next_id - 1)};
    assert_int_equal(queries_count_free(page, 2), 1);
    require(next_woken() == &takers[1]);
    assert_true(turns >= 199);
    waiter_leave(&takers[1]);
    assert_int_equal(queries_count_free(page, 2), 2);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_keyed_take_visits_nothing_among_a_thousand_or_a_million),
        CASE(an_equality_in_a_selector_is_a_key_too),
        CASE(so_is_an_integer_that_no_double_holds_and_it_still_finds_the_float_it_rounds_to),
        CASE(so_is_a_number_that_textual_tuples_spell),
        CASE(building_an_index_and_scanning_both_yield),
        CASE(a_consumer_does_not_rescan_what_it_has_rejected),
        CASE(an_idle_view_is_dropped_when_it_costs_more_than_it_saves),
        CASE(selectors_that_are_used_once_do_not_pile_up),
        CASE(a_shape_past_the_cap_works_and_in_time_gets_an_index),
        CASE(a_write_costs_the_same_with_ten_or_ten_thousand_takers_that_it_misses),
        CASE(a_batch_that_wakes_many_takers_serves_the_oldest_first_at_a_steady_cost),
        CASE(views_are_cut_when_memory_is_short_and_still_serve_every_waiter_in_order),
        CASE(a_count_that_yields_keeps_its_progress_while_memory_is_short),
        CASE(a_large_view_and_large_indexes_are_freed_a_slice_at_a_time),
        CASE(litter_does_not_cost_a_shape_its_index),
        CASE(a_large_space_is_emptied_a_slice_at_a_time_and_only_then_opened),
        CASE(the_scan_that_extends_a_cut_view_yields_and_its_waiter_keeps_its_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
