/* A tuple costs the sieve about the same with 10 and with 10,000 members that it does not match. */
#include "space/sieve.h"
#include "tests/selector/fixture.h"

#define ANYTHING "[[], {}, true, '']"

enum {
    FEW = 10,
    MANY = 10000,
    FIRST = 10000, /* members are numbered from here */
    CHOSEN = 10005,
    TREE_STEPS = 40, /* what one search may grow by in an interval tree of MANY */
};

/*
 * A crowd of members, with @ standing for each one's number. With the number of one of them the
 * tuple matches that one alone, and with 0 it matches none.
 */
struct crowd {
    const char *pattern, *selector, *tuple;
    const char *hit; /* for crowds whose members overlap: a tuple that matches the first alone */
};

struct member {
    struct buffer storage;
    struct pattern pattern;
    struct selector *selector;
    struct sieve_member *handle;
};

struct tally {
    size_t visits;
    struct member *last;
};

static const char *spell(struct buffer *out, const char *model, int number)
{
    buffer_truncate(out, 0);
    for (const char *at; (at = strchr(model, '@')); model = at + 1)
        append(out, "%.*s%d", (int)(at - model), model, number);
    append(out, "%s", model);
    return out->data;
}

static void count_visit(void *member, void *arg)
{
    struct tally *tally = arg;
    tally->visits++;
    tally->last = member;
}

/* The steps that it takes to visit `expected` and nothing else. */
static uint64_t sift(struct sieve *sieve, const char *model, int number, struct member *expected)
{
    struct buffer json = {0}, storage = {0};
    struct tuple tuple = tuple_from(&storage, spell(&json, model, number));
    struct tally tally = {0};
    uint64_t before = sieve_steps(sieve);

    sieve_sift(sieve, tuple, count_visit, &tally);
    if (tally.visits != (expected != NULL) || tally.last != expected)
        fail_msg("%zu visits for %s", tally.visits, json.data);
    assert_true(!expected || (pattern_matches(&expected->pattern, tuple) &&
                              selector_matches(expected->selector, tuple)));
    buffer_free(&json);
    buffer_free(&storage);
    return sieve_steps(sieve) - before;
}

static uint64_t worst_steps(struct sieve *sieve, const struct crowd *crowd, struct member *members)
{
    uint64_t miss = sift(sieve, crowd->tuple, 0, NULL);
    uint64_t hit = crowd->hit ? sift(sieve, crowd->hit, FIRST, members)
                              : sift(sieve, crowd->tuple, CHOSEN, &members[CHOSEN - FIRST]);
    return MAX(miss, hit);
}

static void check(struct crowd crowd, uint64_t allowed_growth)
{
    struct sieve *sieve = sieve_new(NULL, 1);
    struct member *members = calloc(MANY, sizeof *members);
    struct buffer text = {0};
    uint64_t few_steps = 0;

    require(sieve && members);
    for (int i = 0; i < MANY; i++) {
        struct member *member = &members[i];
        member->pattern = pattern_from(&member->storage, spell(&text, crowd.pattern, FIRST + i));
        member->selector = compile(NULL, slice_of(spell(&text, crowd.selector, FIRST + i)));
        member->handle = sieve_add(sieve, &member->pattern, member->selector, member);
        if (i + 1 == FEW)
            few_steps = worst_steps(sieve, &crowd, members);
    }
    assert_in_range(worst_steps(sieve, &crowd, members), 1, few_steps + allowed_growth);
    for (struct member *member = members; member < members + MANY; member++) {
        sieve_remove(sieve, member->handle);
        selector_free(member->selector);
        free(member->pattern.terms);
        buffer_free(&member->storage);
    }
    free(members);
    buffer_free(&text);
    sieve_free(sieve);
}

static void hashed(const char *pattern, const char *selector, const char *tuple)
{
    check((struct crowd){pattern, selector, tuple, NULL}, 0);
}

static void ranged(const char *selector, const char *tuple, const char *hit)
{
    check((struct crowd){ANYTHING, selector, tuple, hit}, TREE_STEPS);
}

TEST(template_values)
{
    hashed("[[['job'], [@], 0], {}, false, '']", "", "['job', @.0, 1, {}]");
    hashed("[[0], {'key': [{'a': [@], 'b': 1}]}, true, '']", "",
           "[1, {'key': {'b': 1, 'a': [@]}}]");
    hashed("[[['job'], [@]], {}, true, '']", "size > 0", "['job', @, {'size': 1}]");
}

TEST(equalities)
{
    hashed("[[['job']], {}, true, '']", "region = 'eu' AND $2 = @", "['job', @, {'region': 'eu'}]");
    hashed(ANYTHING, "id = 1700000000000000000 + @", "[{'id': 17000000000000@}]");
}

TEST(lists)
{
    hashed(ANYTHING, "id IN ('a@', 'b@', 'c@')", "[{'id': 'b@'}]");
    hashed(ANYTHING, "region IN ('eu', 'x@') AND n IN (@, -@)", "[{'region': 'eu', 'n': @}]");
}

TEST(prefixes)
{
    hashed(ANYTHING, "path LIKE '/home/@/%.c'", "[{'path': '/home/@/main.c'}]");
    hashed(ANYTHING, "a LIKE 'x%' AND n > 0 AND z LIKE '@_'", "[{'a': 'xy', 'n': 1, 'z': '@!'}]");
}

TEST(bounded_ranges)
{
    ranged("price BETWEEN @ AND @.5", "[{'price': @.25}]", NULL);
    ranged("price > @ - 1 AND @ + 1 > price", "[{'price': @}]", NULL);
    ranged("region = 'eu' AND price >= @ AND price < @ + 1", "[{'region': 'eu', 'price': @}]",
           NULL);
    ranged("price > 0 AND qty BETWEEN @ AND @.5", "[{'price': 1, 'qty': @}]", NULL);
    ranged("a BETWEEN 0 AND @ AND b BETWEEN @ AND @.5", "[{'a': 1, 'b': @}]", NULL);
}

TEST(open_ranges)
{
    ranged("price > @", "[{'price': 10000}]", "[{'price': 10001}]");
    ranged("price < -@", "[{'price': -10000.0}]", "[{'price': -10000.5}]");
    ranged("price > 0 AND qty >= @", "[{'price': 1, 'qty': @}]", "[{'price': 1, 'qty': @}]");
    ranged("n NOT BETWEEN -@ AND @", "[{'n': @}]", "[{'n': @.5}]");
}

TEST(alternatives)
{
    ranged("n = -@ OR s LIKE '@%' OR n BETWEEN @ AND @.5", "[{'n': @, 's': '@'}]", NULL);
    ranged("(region = 'eu' AND n BETWEEN @ AND @.5) OR (region = 'us' AND id = @)",
           "[{'region': 'eu', 'n': @, 'id': 10001}]", NULL);
    hashed(ANYTHING, "(a = 1 OR b = 1) AND (c = @ OR d = @)", "[{'a': 1, 'b': 1, 'd': @}]");
}

TEST(booleans)
{
    hashed(ANYTHING, "flag@", "[{'flag@': true, 'flag10001': false}]");
    hashed(ANYTHING, "urgent AND NOT done@",
           "[{'urgent': true, 'done@': false, 'done10001': true}]");
}

TEST(different_fields)
{
    hashed(ANYTHING, "f@ = 1", "[{'f@': 1}]");
    hashed(ANYTHING, "f@ > 1 OR g@ <> 1 OR h@ * 2 > n OR i@ IS NOT NULL", "[{'h@': 1, 'n': 1}]");
    hashed("[[], {'f@': 0}, true, '']", "", "[{'f@': null}]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(template_values),
        cmocka_unit_test(equalities),
        cmocka_unit_test(lists),
        cmocka_unit_test(prefixes),
        cmocka_unit_test(bounded_ranges),
        cmocka_unit_test(open_ranges),
        cmocka_unit_test(alternatives),
        cmocka_unit_test(booleans),
        cmocka_unit_test(different_fields),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
