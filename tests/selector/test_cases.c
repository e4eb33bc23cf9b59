/*
 * Each line of cases.jsonl is a selector with the lines of messages.jsonl that it matches, or with
 * "error". They are generated cases on which ActiveMQ 5.17 and the specification agree.
 */
#include <stdio.h>

#include "base/pack.h"
#include "space/sieve.h"
#include "tests/selector/fixture.h"

enum {
    MESSAGES = 60,
    CASES = 659,
};

static json_t *cases;
static struct buffer messages[MESSAGES];

static json_t *read_lines(const char *path)
{
    FILE *file = fopen(path, "r");
    json_t *lines = json_array();

    require(file);
    for (json_t *line; (line = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL));)
        json_array_append_new(lines, line);
    fclose(file);
    return lines;
}

static int load(__attribute__((unused)) void **state)
{
    json_t *lines = read_lines("messages.jsonl");

    cases = read_lines("cases.jsonl");
    require(json_array_size(lines) == MESSAGES && json_array_size(cases) == CASES);
    for (size_t n = 0; n < MESSAGES; n++) {
        pack_array(&messages[n], 1);
        pack_json(&messages[n], json_array_get(lines, n));
    }
    json_decref(lines);
    return 0;
}

static int unload(__attribute__((unused)) void **state)
{
    json_decref(cases);
    for (size_t n = 0; n < MESSAGES; n++)
        buffer_free(&messages[n]);
    return 0;
}

static const char *text_of(size_t i)
{
    return json_string_value(json_object_get(json_array_get(cases, i), "selector"));
}

/* NULL for a case that is an error. */
static json_t *matches_of(size_t i)
{
    return json_object_get(json_array_get(cases, i), "matches");
}

static bool should_match(size_t i, size_t n)
{
    for (size_t at = 0; at < json_array_size(matches_of(i)); at++)
        if ((size_t)json_integer_value(json_array_get(matches_of(i), at)) == n)
            return true;
    return false;
}

TEST(good_selectors_match_their_messages)
{
    for (size_t i = 0; i < CASES; i++) {
        if (!matches_of(i))
            continue;
        struct selector *selector = compile(NULL, slice_of(text_of(i)));
        for (size_t n = 0; n < MESSAGES; n++)
            if (selector_matches(selector, tuple_open(messages[n].data)) != should_match(i, n))
                fail_msg("wrong about message %zu: %s", n, text_of(i));
        selector_free(selector);
    }
}

TEST(bad_selectors_are_refused_with_a_column)
{
    for (size_t i = 0; i < CASES; i++) {
        struct selector *selector;
        struct error error;
        if (matches_of(i))
            continue;
        if (selector_compile(&selector, NULL, slice_of(text_of(i)), &error) != MUSTER_EINVAL)
            fail_msg("accepted: %s", text_of(i));
        assert_non_null(strstr(error.text, "column "));
    }
}

static void mark(void *visited, __attribute__((unused)) void *arg)
{
    *(bool *)visited = true;
}

TEST(the_sieve_finds_every_match)
{
    struct sieve *sieve = sieve_new(NULL, 1);
    struct pattern anything = {.rest = true};
    struct selector *selectors[CASES];
    struct sieve_member *members[CASES];
    bool visited[CASES];

    for (size_t i = 0; i < CASES; i++) {
        selectors[i] = compile(NULL, slice_of(matches_of(i) ? text_of(i) : ""));
        members[i] = sieve_add(sieve, &anything, selectors[i], &visited[i]);
    }
    for (size_t n = 0; n < MESSAGES; n++) {
        memset(visited, 0, sizeof visited);
        sieve_sift(sieve, tuple_open(messages[n].data), mark, NULL);
        for (size_t i = 0; i < CASES; i++)
            if (should_match(i, n) && !visited[i])
                fail_msg("lost message %zu: %s", n, text_of(i));
    }
    for (size_t i = 0; i < CASES; i++) {
        sieve_remove(sieve, members[i]);
        selector_free(selectors[i]);
    }
    sieve_free(sieve);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(good_selectors_match_their_messages),
        cmocka_unit_test(bad_selectors_are_refused_with_a_column),
        cmocka_unit_test(the_sieve_finds_every_match),
    };
    return cmocka_run_group_tests(tests, load, unload);
}
