/* UTF-8, and the texts of errors. */
#include "base/common.h"
#include "base/error.h"
#include "base/utf8.h"
#include "tests/support/test.h"

/* Spells any number in `size` bytes, whether or not that is allowed. */
static void encode(char *text, uint32_t code, size_t size)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};

    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        text[i] = (char)(0x80 | (code & 0x3f));
    text[0] = (char)(leads[size] | code);
}

TEST(every_scalar_value_has_exactly_one_spelling)
{
    char text[4];

    for (uint32_t code = 0; code < 1 << 21; code++) {
        size_t shortest = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
        bool scalar = code < 0xd800 || (code > 0xdfff && code <= 0x10ffff);
        for (size_t size = shortest; size <= 4; size++) {
            encode(text, code, size);
            require(utf8_valid_prefix(text, size) == (scalar && size == shortest ? size : 0));
            require(utf8_valid_prefix(text, size - 1) == 0);
        }
    }
}

TEST(a_bad_sequence_is_found_wherever_it_stands)
{
    static const char *const bad[] = {
        "\x80", "\xbf", "\xc3", "\xc3\xc3", "\xe2\x82", "\xf0\x9f\x98", "\xf8\x88\x80\x80", "\xff",
    };
    char text[40];

    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        for (size_t at = 0; at + strlen(bad[i]) <= sizeof text; at++) {
            memset(text, 'a', sizeof text);
            slice_copy(text + at, slice_of(bad[i]));
            assert_int_equal(utf8_valid_prefix(text, sizeof text), at);
            for (size_t size = 0; size <= sizeof text; size++)
                require(utf8_valid(text, size) == (size <= at));
        }
    }
}

TEST(an_error_is_valid_text_whatever_it_quotes)
{
    struct error error;

    assert_int_equal(error_set(&error, MUSTER_EIO, "%s", "é\xff \xc3"), MUSTER_EIO);
    error_format(&error, MUSTER_EINVAL, "in %s", error.text);
    assert_string_equal(error.text, "in é? ?");

    error_format(&error, MUSTER_EINVAL, "%*s€", (int)sizeof error.text - 3, "");
    assert_string_equal(error.text + sizeof error.text - 4, " ??");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_scalar_value_has_exactly_one_spelling),
        cmocka_unit_test(a_bad_sequence_is_found_wherever_it_stands),
        cmocka_unit_test(an_error_is_valid_text_whatever_it_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
