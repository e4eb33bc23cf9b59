/*
 * Selectors at their limits. The large inputs are sized so that a quadratic method would take
 * hours, and a recursive one would run out of stack.
 */
#include <stdio.h>

#include "base/pack.h"
#include "space/sieve.h"
#include "tests/selector/fixture.h"
#include "tests/support/cap.h"

static struct buffer text, storage;

static int clear(__attribute__((unused)) void **state)
{
    buffer_free(&text);
    buffer_free(&storage);
    return 0;
}

static void repeat(struct buffer *out, const char *part, size_t times)
{
    for (size_t i = 0; i < times; i++)
        buffer_append(out, part, strlen(part));
}

static void count_visit(void *visits, __attribute__((unused)) void *arg)
{
    ++*(int *)visits;
}

/* Whether `text` matches, which the sieve must then know too. Empties `text`. */
static bool matches(struct tuple tuple)
{
    struct memory memory = {0};
    struct selector *selector = compile(&memory, buffer_slice(&text));
    struct sieve *sieve = sieve_new(&memory, 1);
    struct pattern anything = {.rest = true};
    int visits = 0;
    struct sieve_member *member = sieve_add(sieve, &anything, selector, &visits);
    bool matched = selector_matches(selector, tuple);

    assert_in_range(memory.used, 1, 256 * 1024 + 256 * text.size);
    sieve_sift(sieve, tuple, count_visit, NULL);
    assert_in_range(visits, matched, 1);
    sieve_remove(sieve, member);
    sieve_free(sieve);
    selector_free(selector);
    assert_int_equal(memory.used, 0);
    buffer_free(&text);
    return matched;
}

static void assert_refused(const char *words)
{
    struct selector *selector;
    struct error error;

    assert_int_equal(selector_compile(&selector, NULL, buffer_slice(&text), &error), MUSTER_EINVAL);
    assert_non_null(strstr(error.text, words));
    buffer_free(&text);
}

TEST(text_may_take_one_mebibyte)
{
    repeat(&text, "a", MUSTER_MAX_SELECTOR_BYTES - strlen(" IS NULL"));
    append(&text, " IS NULL");
    assert_true(matches(tuple_from(&storage, "[{}]")));
    repeat(&text, "a", MUSTER_MAX_SELECTOR_BYTES + 1);
    assert_refused("1048577 bytes is over the limit of 1 MiB");
}

static void nest(const char *open, const char *middle, const char *close, size_t times)
{
    repeat(&text, open, times);
    append(&text, "%s", middle);
    repeat(&text, close, times);
}

TEST(nesting_may_go_one_hundred_deep)
{
    static const struct {
        const char *open, *middle, *close;
        size_t levels;
    } forms[] = {
        {"(", "n = 1", ")", 1},
        {"NOT ", "n = 1", "", 1},
        {"-", "n = 1", "", 1},
        {"+", "1 = n", "", 1},
        {"NOT (", "n = 1", ")", 2},
        {"n = 2 OR n = 1 AND TRUE = (", "TRUE", ")", 1},
        {"n IN (1, 2) AND (n = 3 OR ", "n = 1", ")", 1},
    };

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        size_t most = MUSTER_MAX_SELECTOR_DEPTH / forms[i].levels;
        nest(forms[i].open, forms[i].middle, forms[i].close, most);
        assert_true(matches(tuple_from(&storage, "[{'n': 1}]")));
        nest(forms[i].open, forms[i].middle, forms[i].close, most + 1);
        assert_refused("nested more than 100 deep");
    }
    repeat(&text, "(", MUSTER_MAX_SELECTOR_BYTES);
    assert_refused("column 101: nested");
}

static void list(const char *before, const char *after, int count)
{
    for (int i = 0; i < count; i++)
        append(&text, "%s%d%s", before, i, after);
}

TEST(flat_chains_are_not_deep)
{
    struct tuple tuple = tuple_from(&storage, "[{'n': 49999, 'one': 1}]");

    list("(n = ", ") OR ", 50000);
    append(&text, "FALSE");
    assert_true(matches(tuple));
    list("n > ", " AND ", 50000);
    append(&text, "TRUE");
    assert_false(matches(tuple));
    repeat(&text, "one + ", 49999);
    append(&text, "0 = n");
    assert_true(matches(tuple));
    repeat(&text, "-1 * ", 50000);
    append(&text, "1 = one");
    assert_true(matches(tuple));
    list("(one OR n >= ", ") AND ", 30000);
    append(&text, "TRUE");
    assert_true(matches(tuple));
}

TEST(a_long_list_is_searched)
{
    enum {
        COUNT = 100000
    };

    append(&text, "$1 IN (");
    list("'", "',", COUNT);
    append(&text, "'x')");
    struct selector *selector = compile(NULL, buffer_slice(&text));
    for (int i = 0; i < 2 * COUNT; i++) {
        char word[16];
        snprintf(word, sizeof word, "%d", i);
        buffer_truncate(&storage, 0);
        pack_array(&storage, 2);
        pack_str(&storage, slice_of(word));
        pack_map(&storage, 0);
        require(selector_matches(selector, tuple_open(storage.data)) == (i < COUNT));
    }
    selector_free(selector);
    assert_true(matches(tuple_from(&storage, "['777', {}]")));
}

TEST(a_wide_tuple_is_read_once)
{
    enum {
        WIDTH = 300000,
        USED = 50000
    };

    buffer_truncate(&storage, 0);
    pack_array(&storage, WIDTH + 1);
    for (int i = 0; i < WIDTH; i++)
        pack_int(&storage, 1);
    pack_map(&storage, WIDTH);
    for (int i = 0; i < WIDTH; i++) {
        char name[16];
        snprintf(name, sizeof name, "f%d", i);
        pack_str(&storage, slice_of(name));
        pack_int(&storage, 2);
    }
    for (int i = 1; i <= USED; i++)
        append(&text, "$%d+f%d+", WIDTH - i, WIDTH - i);
    append(&text, "0 = %d", 3 * USED);
    assert_true(matches(tuple_open(storage.data)));
}

/* A tuple of one string: many a's and then a b. */
static struct tuple long_string(size_t size)
{
    char *letters = malloc(size);

    require(letters);
    memset(letters, 'a', size - 1);
    letters[size - 1] = 'b';
    buffer_truncate(&storage, 0);
    pack_array(&storage, 2);
    pack_str(&storage, (struct slice){letters, size});
    pack_map(&storage, 0);
    free(letters);
    return tuple_open(storage.data);
}

static bool is_like(struct tuple tuple, const char *start, const char *part, size_t times,
                    const char *end)
{
    append(&text, "$1 LIKE '%s", start);
    repeat(&text, part, times);
    append(&text, "%s'", end);
    return matches(tuple);
}

TEST(like_never_backtracks)
{
    struct tuple tuple = long_string(MUSTER_MAX_TUPLE_BYTES - 16);

    assert_false(is_like(tuple, "", "%a", 100, "%c%"));
    assert_true(is_like(tuple, "", "%a_", 10000, "%b"));
    assert_true(is_like(tuple, "%", "a", 500000, "b%"));
    assert_false(is_like(tuple, "%", "a_", 200000, "c"));
    assert_true(is_like(tuple, "%", "a_", 30, "b%"));
    assert_false(is_like(long_string(100000), "%", "a_", 511, "ac%"));
    append(&text, "$1 LIKE '%%");
    repeat(&text, "a_", 512);
    append(&text, "c%%'");
    assert_refused("column 9: a stretch between two % that holds a _ may take 1024 bytes");
}

TEST(compiling_survives_every_failed_allocation)
{
    struct tuple tuple = tuple_from(&storage, "[{'n': 2, 's': 'abc'}]");
    struct selector *selector;
    struct error error;
    size_t at = 0;

    list("-field", " * 1.5 NOT BETWEEN 1 AND +2 OR NOT s IS NULL AND s = 'x' OR ", 40);
    append(&text, "s LIKE '%%a_c%%' ESCAPE '!' AND n IN (");
    list("", ",", 100);
    append(&text, "-1)");
    for (;;) {
        struct memory memory = {.fail_in = ++at};
        int status = selector_compile(&selector, &memory, buffer_slice(&text), &error);
        bool failed = memory.fail_in == 0;
        assert_int_equal(status, failed ? MUSTER_ENOMEM : MUSTER_OK);
        memory.fail_in = 1;
        assert_true(failed ? !selector : selector_matches(selector, tuple) && memory.fail_in == 1);
        selector_free(selector);
        assert_int_equal(memory.used, 0);
        if (!failed)
            break;
    }
    assert_true(at > 50);
    buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_may_take_one_mebibyte),
        cmocka_unit_test(nesting_may_go_one_hundred_deep),
        cmocka_unit_test(flat_chains_are_not_deep),
        cmocka_unit_test(a_long_list_is_searched),
        cmocka_unit_test(a_wide_tuple_is_read_once),
        cmocka_unit_test(like_never_backtracks),
        cmocka_unit_test(compiling_survives_every_failed_allocation),
    };

    cap_memory(256);
    return cmocka_run_group_tests(tests, NULL, clear);
}
