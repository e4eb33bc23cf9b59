/* What a refused selector is told. */
#include "tests/selector/fixture.h"

static void refused_slice(struct slice text, const char *words)
{
    struct memory memory = {0};
    struct selector *selector;
    struct error error;

    if (selector_compile(&selector, &memory, text, &error) != MUSTER_EINVAL)
        fail_msg("accepted: %s", text.data);
    if (!strstr(error.text, words))
        fail_msg("%s gave \"%s\", without \"%s\"", text.data, error.text, words);
    assert_null(selector);
    assert_int_equal(memory.used, 0);
}

static void refused(const char *text, const char *words)
{
    refused_slice(slice_of(text), words);
}

TEST(an_error_gives_the_place_and_what_was_expected)
{
    refused("n >", "in the selector at column 4: expected a name or a value, found the end");
    refused("'東京' = n 7", "column 10: expected an operator or the end, found 7");
    refused("a AND\n  (b", "line 2, column 5: expected an operator or ), found the end");
    refused("n BETWEEN 1 OR 2", "column 13: expected AND between the two bounds, found OR");
    refused("like = 1", "column 1: expected a name or a value, found like");
    refused("n IN 'a'", "column 6: expected a list in parentheses, found a string");
    refused("n IN ('a' 'b')", "column 11: expected a comma or )");
    refused("n IS TRUE", "column 6: expected NULL, found TRUE");
    refused("n NOT = 1", "column 7: expected BETWEEN, IN or LIKE, found =");
    refused("n + 1 IN (2)", "column 1: expected a name before IN");
    refused("(n) IS NULL", "column 1: expected a name before IS");
    refused("s LIKE t", "column 8: expected a pattern in single quotes, found t");
    refused("n % 2 = 0", "column 3: expected a name, a value or an operator, found %");
    refused("a bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbéé", "bbb...");
}

TEST(common_slips_are_told_their_mend)
{
    refused("n == 1", "column 3: found ==; write =");
    refused("n != 1", "column 3: found !=; write <>");
    refused("n => 1", "write >=");
    refused("n =< 1", "write <=");
    refused("s = \"eu\"", "column 5: found \"; put a string in plain single quotes");
    refused("s = ‘eu’", "single quotes");
    refused("a && b", "write AND");
    refused("a || b", "write OR");
    refused("!a", "write NOT");
    refused("n = NULL", "write IS NULL");
    refused("n NOT NULL", "expected IS before NOT NULL");
    refused("1 < n < 5", "column 7: expected AND or OR between two comparisons");
    refused("n IN [1]", "parentheses");
    refused("a.b = 1", "a name has no dots");
    refused("s = 'it's'", "column 9: expected an operator or the end, found s; write a quote");
    refused("s = 'open", "column 5: expected a ' to close this string");
    refused("$0 = 1", "the first field is $1");
}

TEST(type_errors_in_the_text_are_refused)
{
    refused("day > '2024-01-01'", "column 7: expected a number, found a string; strings are never");
    refused("1 = 'a'", "column 5: expected a number, found a string");
    refused("'a' <= s", "column 1: expected a number, found a string");
    refused("'a' = n + 1", "expected a string, found a number");
    refused("s BETWEEN 'a' AND 'b'", "column 11: expected a number");
    refused("on > FALSE", "expected a number, found a condition");
    refused("(a = 1) = 1", "expected a condition, found a number");
    refused("n + 'a' = 1", "column 5: expected a number");
    refused("TRUE * n = 1", "column 1: expected a number");
    refused("-'a' = n", "column 2: expected a number");
    refused("n + 1", "column 1: expected a condition, found a number");
    refused("a AND 'b'", "column 7: expected a condition, found a string");
    refused("1 OR a", "column 1: expected a condition");
    refused("NOT 1", "column 5: expected a condition");
    refused("n IN (1, 'a')", "column 10: expected a number, found a string");
    refused("n IN ('a', 1)", "column 12: expected a string in single quotes, found 1");
}

TEST(bad_numbers_are_refused)
{
    refused("n = 08", "column 6: expected an octal digit");
    refused("n = 0x", "expected a digit after 0x");
    refused("n = 0b2", "expected a digit after 0b");
    refused("n = 1e", "expected the digits of an exponent");
    refused("n = 0x1.8", "expected an exponent");
    refused("n = 1_", "found _");
    refused("n = 1.5L", "found L");
    refused("n = 9223372036854775808", "column 5: expected an integer from -2^63");
    refused("n = -9223372036854775809", "expected an integer");
    refused("n = -(9223372036854775808)", "expected an integer");
    refused("n = 18446744073709551617", "expected an integer");
    refused("n = 0xffffffffffffffff", "expected an integer");
    refused("n = 1e309", "a double's range");
    refused("n = 1.5e99999999999999999999999", "a double's range");
    refused("n = 1e-400", "a double's range");
}

TEST(bad_escapes_are_refused)
{
    refused("s LIKE 'a' ESCAPE ''", "column 19: expected one escape character, found 0");
    refused("s LIKE 'a' ESCAPE 'éé'", "found 2");
    refused("s LIKE 'a!b' ESCAPE '!'", "column 8: expected _ or % after the escape character");
    refused("s LIKE 'a!' ESCAPE '!'", "after the escape character");
}

TEST(odd_characters_are_named_and_not_repeated)
{
    refused("a\x1b[2J", "column 2: expected a name, a value or an operator, found U+001B");
    refused("a\u00a0= 1", "U+00A0");
    refused("a ≠ 1", "U+2260");
    refused("😀 = 1", "U+1F600");
    refused("a\v= 1", "U+000B");
    refused("s = 'a\xff'", "column 7: expected UTF-8");
    refused_slice((struct slice){"a\0 OR b", 7}, "U+0000");
}

/* Each copy is exactly as long as its text, so that the sanitizers see any read past the end. */
TEST(text_cut_anywhere_is_accepted_or_refused)
{
    const char *whole = "NOT (é <= -0x1_F.8p+1f * 0b1L) AND $12 NOT LIKE '%''_京%' ESCAPE '京' OR "
                        "n IN (1.e-3, -017) AND m NOT BETWEEN .5 AND 2 OR s IS NOT NULL";
    size_t accepted = 0;

    for (size_t size = 1; size <= strlen(whole); size++) {
        char *copy = malloc(size);
        struct selector *selector;
        struct error error;
        require(copy);
        int status = selector_compile(&selector, NULL,
                                      slice_copy(copy, (struct slice){whole, size}), &error);
        assert_true(status == MUSTER_OK ? selector != NULL : strstr(error.text, "column") != NULL);
        accepted += status == MUSTER_OK;
        selector_free(selector);
        free(copy);
    }
    assert_in_range(accepted, 10, 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_gives_the_place_and_what_was_expected),
        cmocka_unit_test(common_slips_are_told_their_mend),
        cmocka_unit_test(type_errors_in_the_text_are_refused),
        cmocka_unit_test(bad_numbers_are_refused),
        cmocka_unit_test(bad_escapes_are_refused),
        cmocka_unit_test(odd_characters_are_named_and_not_repeated),
        cmocka_unit_test(text_cut_anywhere_is_accepted_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
