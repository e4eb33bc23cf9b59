/* What selectors mean, above all where cases.jsonl is silent. */
#include <locale.h>

#include "base/random.h"
#include "tests/selector/fixture.h"

static const char *subject = "[{}]"; /* the tuple that the checks below are about */

static bool matches(struct slice text)
{
    struct buffer storage = {0};
    struct selector *selector = compile(NULL, text);
    bool matched = selector_matches(selector, tuple_from(&storage, subject));

    selector_free(selector);
    buffer_free(&storage);
    return matched;
}

/* UNKNOWN shows as neither the selector nor its negation matching. */
static void check(const char *text, bool is_true, bool is_false)
{
    struct buffer negation = {0};

    append(&negation, "NOT (%s)", text);
    if (matches(slice_of(text)) != is_true || matches(buffer_slice(&negation)) != is_false)
        fail_msg("%s on %s should be %s", text, subject,
                 is_true    ? "TRUE"
                 : is_false ? "FALSE"
                            : "UNKNOWN");
    buffer_free(&negation);
}

#define yes(text) check(text, true, false)
#define no(text) check(text, false, true)
#define unknown(text) check(text, false, false)

TEST(blank_text_is_no_selector)
{
    assert_null(compile(NULL, slice_of(NULL)));
    assert_null(compile(NULL, slice_of(" \t\f\r\n")));
    assert_true(matches(slice_of("")));
}

TEST(the_specification_wins_over_activemq)
{
    subject = "[{'a': 2, 'seven': 7}]";
    yes("NOT a = 1");
    no("NOT a = 2");
    unknown("missing = absent");
    unknown("missing <> absent");
    yes("7 / 2 = 3");
    yes("seven / a = 3");
    yes("seven / 2.0 = 3.5");
}

TEST(exact_arithmetic_truncates_and_wraps)
{
    subject = "[{'n': -7, 'zero': 0, 'max': 9223372036854775807, 'min': -9223372036854775808}]";
    yes("n / 2 = -3 AND n / -2 = 3 AND n / -1 = 7");
    unknown("n / zero = 0");
    unknown("n = 1 / 0");
    unknown("n > 1 / 0 + 1");
    yes("max + 1 = min AND min - 1 = max AND max * 2 = -2");
    yes("-min = min AND min / -1 = min AND - -9223372036854775808 = min");
    yes("10 - 2 - n = 15 AND n - 2 - 1 = -10 AND 2 * 3 * n + 1 = -41 AND 1 - (n - 1) = 9");
}

TEST(approximate_arithmetic_is_ieee)
{
    subject = "[{'one': 1, 'nan': '#nan', 'zero': 0.0, 'minus_zero': -0.0}]";
    yes("one / zero > 1.7e308 AND one / -zero < -1.7e308 AND one / -0.0 < 0");
    yes("minus_zero = 0 AND minus_zero IN (0) AND zero IN (-0.0)");
    no("minus_zero < 0");
    no("nan = nan OR nan < 1 OR nan >= 1 OR nan IN (1, 2) OR nan = 0.0 / 0");
    no("nan NOT BETWEEN 1 AND 2");
    yes("nan <> nan AND nan <> 1");
}

TEST(numbers_are_promoted_as_in_java)
{
    subject = "[{'odd': 9007199254740993, 'real': 9007199254740992.0}]";
    yes("odd = real AND odd = 9007199254740992.0 AND real = 9007199254740993");
    no("odd = 9007199254740992");
    yes("odd > 9007199254740992");
    yes("odd IN (9007199254740992, 9007199254740992.0) AND real IN (1, 9007199254740993)");
    no("odd IN (9007199254740992, 9007199254740994)");
}

TEST(integers_above_a_long_compare_exactly_and_calculate_approximately)
{
    subject = "[{'a': '#18446744073709551614', 'b': '#18446744073709551615'}]";
    yes("a < b AND a > 9223372036854775807 AND -2 < a AND a = 18446744073709551616.0");
    no("a = -2 OR a IN (-2)");
    yes("a + 0 = b + 0 AND a / 2 > 9e18 AND -a < 0");
}

TEST(literals_have_javas_syntax)
{
    subject = "[{}]";
    yes("0x1F = 31 AND 0X1fL = 31 AND 017 = 15 AND 0b101 = 5 AND 1_000__000 = 1000000 AND 0_7 = 7");
    yes("7. = 7 AND .5 = 0.5 AND 7E3 = 7000 AND 5.9e-2 = 0.059 AND 09.5 = 9.5 AND 1_0.2_5 = 10.25");
    yes("1.5f = 1.5 AND 1.5D = 1.5 AND 1f / 2 = 0.5 AND 08d = 8 AND 0.1f = 0.1 AND 0x1f / 2 = 15");
    yes("0x1.8p3 = 12 AND 0x.8P1f = 1 AND 4.9e-324 > 0 AND 0e999 = 0");
    yes("0x7fffffffffffffff = 9223372036854775807 AND -0x8000000000000000 < 0");
}

TEST(numbers_ignore_the_locale)
{
    if (!setlocale(LC_ALL, "comma"))
        skip();
    assert_string_equal(localeconv()->decimal_point, ",");
    struct selector *selector = compile(NULL, slice_of("x = 1.5 AND x IN (1,5, 1.5)"));
    setlocale(LC_ALL, "C");

    struct buffer storage = {0};
    assert_true(selector_matches(selector, tuple_from(&storage, "[{'x': 1.5}]")));
    selector_free(selector);
    buffer_free(&storage);
}

TEST(fields_have_positions_and_names)
{
    subject =
        "['job', [1, [2]], 17, {'$tag': 1, '$1': 2, '$1a': 3, '$': 4, 'größe': 5, '名前': 6}]";
    yes("$1 = 'job' AND $3 = 17 AND $03 = 17 AND $2 IS NOT NULL");
    yes("$4 IS NULL AND $99999999999999999999999 IS NULL AND $18446744073709551617 IS NULL");
    yes("$tag = 1 AND $1a = 3 AND $ = 4 AND größe = 5 AND 名前 = 6 AND $3 > $tag AND $9 IS NULL");
    yes("GRÖßE IS NULL aNd NoT fAlSe");
}

TEST(nil_is_null_and_other_values_are_unlike_everything)
{
    subject = "[null, '#bytes', [1], {'a': 1}, {}]";
    yes("$1 IS NULL AND $2 IS NOT NULL AND $3 IS NOT NULL AND $4 IS NOT NULL");
    unknown("$1 = $1");
    no("$2 = 'a' OR $2 <> 'a' OR $2 = $2 OR $3 = $3 OR $3 <> $4 OR $4 >= $4");
}

TEST(nothing_is_converted)
{
    subject = "[{'s': '2', 't': '3', 'n': 2, 'on': true, 'off': false}]";
    no("s = 2 OR s <> 2 OR s < 3 OR n = '2' OR n <> '2' OR on = 1 OR s NOT BETWEEN 5 AND 6");
    no("s < t OR s <= s OR t > s OR on > off OR on >= on");
    yes("s <> t AND on <> off AND on = (n > 1) AND (n > 5) = FALSE");
    unknown("(missing > 5) = FALSE");
}

TEST(text_in_a_textual_tuple_is_what_its_place_needs)
{
    subject = "['7', {'price': '10.50', 'nine': '9', 'zip': '01234', 'same': '9.0', 'on': 'True',"
              " 'off': 'false', 'id': '9007199254740993', 'JMSTextual': true}]";
    yes("price > 10 AND nine < 10 AND nine < price AND price = 10.5 AND price BETWEEN 10 AND 11");
    yes("price = '10.50' AND price <> '10.5' AND price LIKE '10._0' AND price IN ('10.50')");
    yes("zip = '01234' AND zip = 1234 AND zip IN (1234, 5) AND zip NOT IN ('1234')");
    yes("nine / 2 = 4 AND same / 2 = 4.5 AND -nine = -9 AND id <> 9007199254740992");
    yes("nine <> same AND nine >= same AND nine + 0 = same");
    yes("on AND NOT off AND on = TRUE AND on = 'True' AND off <> TRUE");
    no("$1 = 7");
    subject = "[{'price': '10.50', 'JMSTextual': false}]";
    no("price > 10");
}

TEST(only_plain_decimals_are_read_as_numbers)
{
    subject = "[{'a': '-.5', 'b': '+2.', 'c': '25E-1', 'd': '99999999999999999999', 'e': '1e999',"
              " 'JMSTextual': true}]";
    yes("a = -0.5 AND b = 2 AND c = 2.5 AND d = 1e20 AND e > 1e308");
    subject = "[{'a': '', 'b': '-', 'c': '.', 'd': '1e', 'e': '0x10', 'f': ' 1', 'g': '1_0',"
              " 'h': 'NaN', 'i': '1.2.3', 'j': 'e1', 'k': 'truer', 'JMSTextual': true}]";
    for (char test[] = "a + 0 = 0"; test[0] <= 'k'; test[0]++)
        unknown(test);
    unknown("k");
}

TEST(text_of_up_to_64_bytes_is_read_as_a_number)
{
    static char text[200];

    snprintf(text, sizeof text, "[{'a': '%064d', 'b': '%065d', 'JMSTextual': true}]", 7, 7);
    subject = text;
    yes("a = 7");
    unknown("b + 0 = 7");
}

TEST(a_test_on_the_wrong_type_is_unknown)
{
    subject = "[{'s': '2', 'n': 2}]";
    unknown("n LIKE '2'");
    unknown("n NOT LIKE 'x'");
    unknown("n IN ('2')");
    unknown("s NOT IN (3)");
    unknown("s + 1 = 3");
    unknown("+s = s");
    unknown("n");
}

TEST(in_takes_numbers)
{
    subject = "[{'n': -2, 'x': 3.0, 'half': 0.5}]";
    yes("n IN (5, -2, +7) AND n IN (-2.0) AND x IN (1, 3, 3, 9) AND half IN (1, .5, 0)");
    yes("n NOT IN (2) AND half NOT IN (0, 1)");
    unknown("missing IN (1)");
}

TEST(like_counts_code_points_and_crosses_lines)
{
    subject = "[{'s': 'é😀\\nz', 'bang': 'a!%', 'nul': 'a\\u0000b'}]";
    yes("s LIKE '____' AND s LIKE 'é%z' AND s LIKE '%___' AND s LIKE '%_\n%' AND s LIKE '%é_%'");
    no("s LIKE '_____' OR s LIKE '___' OR s LIKE '%_é%' OR s LIKE '%_____' OR s LIKE 'É%'");
    yes("bang LIKE 'a!!!%' ESCAPE '!' AND bang LIKE '_!😀%' ESCAPE '😀' AND nul LIKE 'a_b'");
    no("nul = 'a' OR nul LIKE 'a'");
}

/* Row j says whether the pattern so far matches the text's first j letters. */
static bool like_by_table(const char *pattern, const char *text)
{
    bool row[256] = {true};
    size_t size = strlen(text);

    for (; *pattern; pattern++) {
        if (*pattern == '%') {
            for (size_t j = 1; j <= size; j++)
                row[j] |= row[j - 1];
            continue;
        }
        for (size_t j = size; j > 0; j--)
            row[j] = row[j - 1] && (*pattern == '_' || *pattern == text[j - 1]);
        row[0] = false;
    }
    return row[size];
}

/* Turns b, c and d into characters of two, three and four bytes. */
static void append_widened(struct buffer *out, const char *letters)
{
    static const char *const wide[] = {"a", "é", "京", "😀"};

    for (; *letters; letters++)
        if (*letters >= 'a')
            append(out, "%s", wide[*letters - 'a']);
        else
            append(out, "%c", *letters);
}

/* A pattern that is the text with a few changes, so that it often nearly matches. */
static void draw_like(uint64_t *seed, char *text, char *pattern)
{
    size_t size = random_below(seed, random_below(seed, 4) ? 8 : 200);

    for (size_t i = 0; i < size; i++) {
        text[i] = "aaaabcd"[random_below(seed, 7)];
        if (i == 0 && random_below(seed, 2))
            *pattern++ = '%';
        uint64_t change = random_below(seed, size + 2);
        if (change == 0)
            *pattern++ = "%%_ab"[random_below(seed, 5)];
        if (change != 1)
            *pattern++ = (char)(random_below(seed, 4) ? text[i] : '_');
    }
    if (random_below(seed, 2))
        *pattern = '%';
}

TEST(like_agrees_with_a_table)
{
    uint64_t seed = 1;
    int matched = 0;

    for (int round = 0; round < 10000; round++) {
        char text[256] = "", pattern[512] = "";
        struct buffer selector = {0}, tuple = {0};
        draw_like(&seed, text, pattern);
        append(&selector, "$1 LIKE '");
        append_widened(&selector, pattern);
        append(&selector, "'");
        append(&tuple, "['");
        append_widened(&tuple, text);
        append(&tuple, "', {}]");
        subject = tuple.data;
        bool expected = like_by_table(pattern, text);
        if (matches(buffer_slice(&selector)) != expected)
            fail_msg("%s on %s", selector.data, tuple.data);
        matched += expected;
        buffer_free(&selector);
        buffer_free(&tuple);
    }
    assert_in_range(matched, 2000, 8000);
}

static void check_equalities(const char *text, size_t room, const char *expected)
{
    struct selector *selector = compile(NULL, slice_of(text));
    struct equality found[8];
    struct buffer words = {0};
    size_t count = selector_equalities(selector, found, room);

    append(&words, "%s", "");
    for (const struct equality *at = found; at < found + count; at++) {
        if (at->field.position)
            append(&words, "$%zu=", at->field.position);
        else
            append(&words, "%.*s=", (int)at->field.name.size, at->field.name.data);
        if (at->value.type == MUSTER_STR)
            append(&words, "%.*s ", (int)at->value.size, at->value.data);
        else if (at->value.type == MUSTER_BOOL)
            append(&words, "%s ", at->value.boolean ? "true" : "false");
        else if (at->value.type == MUSTER_INT)
            append(&words, "%lld ", (long long)at->value.integer);
        else
            append(&words, "%g ", at->value.real);
        if (at->twin.type != MUSTER_ABSENT)
            append(&words, "or %.1f ", at->twin.real);
    }
    assert_string_equal(words.data, expected);
    buffer_free(&words);
    selector_free(selector);
}

TEST(equalities_are_those_that_every_match_needs)
{
    check_equalities("b = 'x' AND (-2 = a AND $2 = 1.5) AND n > 1", 8, "$2=1.5 a=-2 b=x ");
    check_equalities("c = 3 AND b = 2 AND a = 1 AND d = 4 AND a = 5", 2, "a=1 b=2 ");
    check_equalities("a AND NOT (b OR NOT c IN (2)) AND d <> TRUE", 8,
                     "a=true b=false c=2 d=false ");
    check_equalities("a LIKE 'x!%' ESCAPE '!' AND b LIKE 'x%' AND c = 4 * 8", 8, "a=x% c=32 ");
    check_equalities("a = 1 OR a = 2", 8, "");
    check_equalities("NOT (a <> 1) AND NOT (b AND c) AND d IN (1, 2) AND e = f", 8, "");
    check_equalities("a = 1", 0, "");
    check_equalities("", 8, "");
}

TEST(equalities_allow_for_what_promotion_blurs)
{
    check_equalities("a = 9007199254740992 AND b = 9007199254740993", 8,
                     "a=9007199254740992 b=9007199254740993 or 9007199254740992.0 ");
    check_equalities("a = 9007199254740992.0 AND b = 9223372036854775807", 8,
                     "b=9223372036854775807 or 9223372036854775808.0 ");
    check_equalities("a = 0.0 / 0 AND b = 1 / 0", 8, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blank_text_is_no_selector),
        cmocka_unit_test(the_specification_wins_over_activemq),
        cmocka_unit_test(exact_arithmetic_truncates_and_wraps),
        cmocka_unit_test(approximate_arithmetic_is_ieee),
        cmocka_unit_test(numbers_are_promoted_as_in_java),
        cmocka_unit_test(integers_above_a_long_compare_exactly_and_calculate_approximately),
        cmocka_unit_test(literals_have_javas_syntax),
        cmocka_unit_test(numbers_ignore_the_locale),
        cmocka_unit_test(fields_have_positions_and_names),
        cmocka_unit_test(nil_is_null_and_other_values_are_unlike_everything),
        cmocka_unit_test(nothing_is_converted),
        cmocka_unit_test(text_in_a_textual_tuple_is_what_its_place_needs),
        cmocka_unit_test(only_plain_decimals_are_read_as_numbers),
        cmocka_unit_test(text_of_up_to_64_bytes_is_read_as_a_number),
        cmocka_unit_test(a_test_on_the_wrong_type_is_unknown),
        cmocka_unit_test(in_takes_numbers),
        cmocka_unit_test(like_counts_code_points_and_crosses_lines),
        cmocka_unit_test(like_agrees_with_a_table),
        cmocka_unit_test(equalities_are_those_that_every_match_needs),
        cmocka_unit_test(equalities_allow_for_what_promotion_blurs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
