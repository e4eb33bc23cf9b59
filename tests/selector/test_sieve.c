/* The sieve and selector_equalities against a linear scan, on seeded random input. */
#include "base/random.h"
#include "space/sieve.h"
#include "tests/selector/fixture.h"

#define PICK(seed, array) (array)[random_below(seed, COUNT_OF(array))]

/* Few values, so that they meet often, and most of them at some edge. */
static const char *const values[] = {
    "0",
    "-0.0",
    "1",
    "1.0",
    "2",
    "2.5",
    "-1",
    "true",
    "false",
    "null",
    "''",
    "'a'",
    "'ab'",
    "'abé'",
    "'b'",
    "'1'",
    "'01.0'",
    "'2.50'",
    "'-0'",
    "'True'",
    "'false'",
    "'9007199254740993'",
    "'9007199254740992.0'",
    "'#nan'",
    "'#inf'",
    "'#-inf'",
    "'#bytes'",
    "[1]",
    "[1.0]",
    "{'k': 1, 'l': 2}",
    "{'l': 2, 'k': 1}",
    "9007199254740991",
    "9007199254740992",
    "9007199254740993",
    "9007199254740992.0",
    "9007199254740994.0",
    "-9007199254740993",
    "9223372036854775807",
    "'#9223372036854775808'",
    "9223372036854775808.0",
    "-9223372036854775808",
};
static const char *const numbers[] = {
    "0",
    "-0.0",
    "1",
    "1.0",
    "2",
    "2.5",
    "-1",
    "9007199254740991",
    "9007199254740992",
    "9007199254740993",
    "9007199254740992.0",
    "-9007199254740992",
    "9223372036854775807",
    "9223372036854775808.0",
    "-9223372036854775808",
};
static const char *const operands[] = {"0.0 / 0", "1 / 0", "1 / 0.0", "-1 / 0.0",
                                       "a",       "b + 1", "-$1"};
static const char *const others[] = {"''", "'a'", "'ab'", "'abé'", "TRUE", "FALSE", "'1'"};
static const char *const likes[] = {"", "%", "a", "a%", "ab%", "a_", "ab_%", "%b", "abé%", "b%"};
static const char *const fields[] = {"a", "a", "b", "c", "$1", "$2"};
static const char *const signs[] = {"=", "=", "<>", "<", "<=", ">", ">="};
static const char *const nots[] = {"", "", "", "NOT "};

struct member {
    struct buffer text, storage;
    struct pattern pattern;
    struct selector *selector;
    struct sieve_member *handle;
    int visits;
};

static void draw_list(struct buffer *out, uint64_t *seed)
{
    bool strings = random_below(seed, 3) == 0;

    for (uint64_t left = 1 + random_below(seed, random_below(seed, 4) ? 3 : 20); left > 0; left--)
        append(out, "%s%s", strings ? others[random_below(seed, 4)] : PICK(seed, numbers),
               left > 1 ? ", " : ")");
}

static void draw_predicate(struct buffer *out, uint64_t *seed)
{
    const char *field = PICK(seed, fields), *negation = PICK(seed, nots), *sign = PICK(seed, signs);
    const char *number = random_below(seed, 5) ? PICK(seed, numbers) : PICK(seed, operands);

    switch (random_below(seed, 10)) {
    case 0:
        append(out, "%s", random_below(seed, 4) ? field : others[4 + random_below(seed, 2)]);
        break;
    case 1:
        append(out, "%s IS %sNULL", field, negation);
        break;
    case 2:
        append(out, "%s %sLIKE '%s'", field, negation, PICK(seed, likes));
        break;
    case 3:
    case 4:
        append(out, "%s %sIN (", field, negation);
        draw_list(out, seed);
        break;
    case 5:
        append(out, "%s %sBETWEEN %s AND %s", field, negation, number, PICK(seed, numbers));
        break;
    case 6:
        append(out, "%s %s %s", field, *negation ? "<>" : "=", PICK(seed, others));
        break;
    case 7:
        append(out, "%s %s %s", number, sign, field);
        break;
    default:
        append(out, "%s %s %s", field, sign, number);
    }
}

static void draw_selector(struct buffer *out, uint64_t *seed, uint64_t depth)
{
    append(out, "%s(", PICK(seed, nots));
    if (depth == 0) {
        draw_predicate(out, seed);
    } else {
        const char *joint = random_below(seed, 2) ? " AND " : " OR ";
        for (uint64_t left = 2 + random_below(seed, 3); left > 0; left--) {
            draw_selector(out, seed, random_below(seed, depth));
            append(out, "%s", left > 1 ? joint : "");
        }
    }
    append(out, ")");
}

static void draw_term(struct buffer *out, uint64_t *seed)
{
    if (random_below(seed, 2))
        append(out, "[%s]", PICK(seed, values));
    else
        append(out, "%d", random_below(seed, 4) ? MUSTER_ANY : MUSTER_ANY_INT);
}

static void draw_pattern(struct buffer *out, uint64_t *seed)
{
    append(out, "[[");
    for (uint64_t left = random_below(seed, 2) ? 0 : random_below(seed, 3); left > 0; left--) {
        draw_term(out, seed);
        append(out, "%s", left > 1 ? ", " : "");
    }
    append(out, "], {");
    if (random_below(seed, 4) == 0) {
        append(out, "'%s': ", PICK(seed, fields));
        draw_term(out, seed);
    }
    append(out, "}, %s, '']", random_below(seed, 8) ? "true" : "false");
}

static void draw_tuple(struct buffer *out, uint64_t *seed)
{
    append(out, "[");
    for (uint64_t left = random_below(seed, 4); left > 0; left--)
        append(out, "%s, ", PICK(seed, values));
    append(out, "{'%s': true", random_below(seed, 2) ? SELECTOR_TEXTUAL : "other");
    for (const char *name = "abc"; *name; name++)
        if (random_below(seed, 5))
            append(out, ", '%c': %s", *name, PICK(seed, values));
    append(out, "}]");
}

static void member_draw(struct member *member, uint64_t *seed)
{
    *member = (struct member){0};
    draw_pattern(&member->text, seed);
    member->pattern = pattern_from(&member->storage, member->text.data);
    append(&member->text, " where ");
    size_t start = member->text.size;
    if (random_below(seed, 8))
        draw_selector(&member->text, seed, random_below(seed, 5));
    member->selector = compile(NULL, slice_of(member->text.data + start));
}

static void member_free(struct member *member)
{
    selector_free(member->selector);
    free(member->pattern.terms);
    buffer_free(&member->text);
    buffer_free(&member->storage);
}

static void member_drop(struct sieve *sieve, struct member *member)
{
    sieve_remove(sieve, member->handle);
    member_free(member);
}

static void count_visit(void *member, __attribute__((unused)) void *arg)
{
    ((struct member *)member)->visits++;
}

/* Sifts one random tuple, and returns how many members it matches. */
static size_t check_sift(struct sieve *sieve, struct member *members, size_t count, uint64_t *seed)
{
    struct buffer json = {0}, storage = {0};
    size_t matches = 0;

    draw_tuple(&json, seed);
    struct tuple tuple = tuple_from(&storage, json.data);
    sieve_sift(sieve, tuple, count_visit, NULL);
    for (struct member *member = members; member < members + count; member++) {
        bool selected = selector_matches(member->selector, tuple);
        bool matched = selected && pattern_matches(&member->pattern, tuple);
        if (member->visits < matched || member->visits > 1)
            fail_msg("%d visits to %s for %s", member->visits, member->text.data, json.data);
        if (selected && !meets_equalities(member->selector, tuple))
            fail_msg("the equalities of %s lose %s", member->text.data, json.data);
        member->visits = 0;
        matches += matched;
    }
    buffer_free(&json);
    buffer_free(&storage);
    return matches;
}

/* Makes each allocation of the adding fail in turn, if `failing`. Returns how many did. */
static size_t add(struct sieve *sieve, struct memory *memory, struct member *member, bool failing)
{
    size_t failures = 0;

    for (;; failures++) {
        memory->fail_in = failing ? failures + 1 : 0;
        member->handle = sieve_add(sieve, &member->pattern, member->selector, member);
        if (member->handle)
            break;
        require(failing && memory->fail_in == 0);
    }
    memory->fail_in = 0;
    return failures;
}

static void churn(uint64_t seed, size_t count, size_t rounds, bool failing)
{
    struct memory memory = {0};
    struct sieve *sieve = sieve_new(&memory, seed);
    struct member *members = calloc(count, sizeof *members);
    size_t matches = 0, failures = 0;

    require(sieve && members);
    for (size_t round = 0; round < count + rounds; round++) {
        struct member *member = &members[round < count ? round : random_below(&seed, count)];
        if (member->handle)
            member_drop(sieve, member);
        member_draw(member, &seed);
        failures += add(sieve, &memory, member, failing);
        if (round >= count)
            matches += check_sift(sieve, members, count, &seed);
    }
    for (size_t i = 0; i < count; i++)
        member_drop(sieve, &members[i]);
    free(members);
    sieve_free(sieve); /* which asserts that no path was left behind */
    assert_int_equal(memory.used, 0);
    assert_true(matches > count * rounds / 20);
    assert_true(!failing || failures > rounds);
}

TEST(a_crowded_sieve_visits_each_match_once)
{
    for (uint64_t seed = 1; seed <= 3; seed++)
        churn(seed, 400, 1500, false);
}

TEST(a_sparse_sieve_visits_each_match_once)
{
    churn(4, 3, 10000, false);
}

TEST(adding_survives_every_failed_allocation)
{
    struct memory memory = {.fail_in = 1};

    assert_null(sieve_new(&memory, 1));
    churn(5, 20, 300, true);
}

/* Whether the allocation was reached. Freeing the sieve shows anything that the failure left. */
static bool add_alone_fails(const struct member *member, size_t fail_in)
{
    struct memory memory = {0};
    struct sieve *sieve = sieve_new(&memory, 1);

    memory.fail_in = fail_in;
    struct sieve_member *handle = sieve_add(sieve, &member->pattern, member->selector, NULL);
    assert_int_equal(handle == NULL, memory.fail_in == 0);
    if (handle)
        sieve_remove(sieve, handle);
    sieve_free(sieve);
    assert_int_equal(memory.used, 0);
    return handle == NULL;
}

TEST(a_failed_add_leaves_nothing_behind)
{
    for (uint64_t seed = 6, round = 0; round < 300; round++) {
        struct member member;
        size_t fail_in = 1;
        member_draw(&member, &seed);
        while (add_alone_fails(&member, fail_in))
            fail_in++;
        assert_true(fail_in > 1);
        member_free(&member);
    }
}

TEST(the_widest_template_is_indexed_to_its_last_field)
{
    struct sieve *sieve = sieve_new(NULL, 1);
    struct member members[2] = {0};
    struct buffer json = {0}, storage = {0};

    for (int i = 0; i < 2; i++) {
        struct member *member = &members[i];
        append(&member->text, "[[");
        for (int field = 1; field < MUSTER_MAX_TEMPLATE_FIELDS; field++)
            append(&member->text, "[7], ");
        append(&member->text, "[%d]], {}, false, '']", i);
        member->pattern = pattern_from(&member->storage, member->text.data);
        member->handle = sieve_add(sieve, &member->pattern, NULL, member);
    }
    append(&json, "[");
    for (int field = 1; field < MUSTER_MAX_TEMPLATE_FIELDS; field++)
        append(&json, "7, ");
    append(&json, "1, {}]");
    sieve_sift(sieve, tuple_from(&storage, json.data), count_visit, NULL);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(members[i].visits, i);
        member_drop(sieve, &members[i]);
    }
    sieve_free(sieve);
    buffer_free(&json);
    buffer_free(&storage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crowded_sieve_visits_each_match_once),
        cmocka_unit_test(a_sparse_sieve_visits_each_match_once),
        cmocka_unit_test(adding_survives_every_failed_allocation),
        cmocka_unit_test(a_failed_add_leaves_nothing_behind),
        cmocka_unit_test(the_widest_template_is_indexed_to_its_last_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
