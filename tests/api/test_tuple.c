/* Values, tuples and templates, before they meet a space. */
#include <limits.h>

#include "tests/api/fixture.h"

TEST(words_are_numbers_constants_or_strings)
{
    muster_tuple *tuple = TUPLE(" job\t-17 18446744073709551615 -2.5e1 true false null\n"
                                "1.2.3 - 0x10 nan 1=2 007 -01 1. 1.e3 1e 1e+ 0.5E+1 1e-310 ");
    const char *const strings[] = {"1.2.3", "-",  "0x10", "nan", "1=2", "007",
                                   "-01",   "1.", "1.e3", "1e",  "1e+"};

    assert_string_equal(muster_tuple_str(tuple, 1), "job");
    assert_int_equal(muster_tuple_int(tuple, 2), -17);
    assert_int_equal(muster_tuple_field(tuple, 3).type, MUSTER_UINT);
    assert_int_equal(muster_tuple_field(tuple, 3).uinteger, UINT64_MAX);
    assert_true(muster_tuple_float(tuple, 4) == -25);
    assert_true(muster_tuple_field(tuple, 5).boolean);
    assert_int_equal(muster_tuple_field(tuple, 6).type, MUSTER_BOOL);
    assert_false(muster_tuple_field(tuple, 6).boolean);
    assert_int_equal(muster_tuple_field(tuple, 7).type, MUSTER_NIL);
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        assert_text(muster_tuple_field(tuple, 8 + i), strings[i]);
    assert_true(muster_tuple_float(tuple, 19) == 5 && muster_tuple_float(tuple, 20) == 1e-310);
    assert_int_equal(muster_tuple_fields(tuple).count, 20);
}

TEST(conversions_take_their_arguments_whole)
{
    muster_value bytes = muster_bytes("\0\xff", 2);
    muster_tuple *numbers = TUPLE("%d %ld %lld %zd %u %lu %llu %zu %f %g", INT_MIN, -2L, LLONG_MIN,
                                  (ssize_t)-4, UINT_MAX, 6UL, 7ULL, (size_t)8, 0.5, 1.0);
    const int64_t integers[] = {INT_MIN, -2, INT64_MIN, -4, UINT_MAX, 6, 7, 8};

    for (size_t i = 0; i < COUNT_OF(integers); i++)
        assert_int_equal(muster_tuple_int(numbers, i + 1), integers[i]);
    assert_true(muster_tuple_float(numbers, 9) == 0.5 && muster_tuple_float(numbers, 10) == 1);

    muster_tuple *texts = TUPLE("%s %s %.*s %p", "a=1 %d _", "17", 2, "abc", (void *)&bytes);
    assert_text(muster_tuple_field(texts, 1), "a=1 %d _");
    assert_text(muster_tuple_field(texts, 2), "17");
    assert_text(muster_tuple_field(texts, 3), "ab");
    assert_int_equal(muster_tuple_field(texts, 4).type, MUSTER_BYTES);
    assert_memory_equal(muster_tuple_field(texts, 4).data, "\0\xff", 2);
}

TEST(named_fields_stand_apart)
{
    muster_tuple *tuple = TUPLE("kind=%s job size_2=7 empty=", "c");
    muster_value names = muster_tuple_names(tuple), key, value;

    assert_int_equal(muster_tuple_fields(tuple).count, 1);
    assert_int_equal(muster_tuple_named(tuple, "size_2").integer, 7);
    assert_text(muster_tuple_named(tuple, "empty"), "");
    assert_int_equal(muster_tuple_named(tuple, "kin").type, MUSTER_ABSENT);
    assert_true(muster_map_next(&names, &key, &value));
    assert_text(key, "kind");
    assert_text(value, "c");
    assert_int_equal(names.count, 2);
}

TEST(bad_words_are_refused_with_their_cause)
{
    REFUSED(muster_tuplef("job-%d", 1), "\"job-%d\": a conversion is a whole word");
    REFUSED(muster_tuplef("%x", 1U), "\"%x\"");
    REFUSED(muster_tuplef("job _"), "belong in templates");
    REFUSED(muster_tuplef("job ..."), "belong in templates");
    REFUSED(muster_tuplef("18446744073709551616"), "out of range");
    REFUSED(muster_tuplef("-9223372036854775809"), "out of range");
    REFUSED(muster_tuplef("1e999"), "out of range");
    REFUSED(muster_tuplef("%s", "\xff"), "UTF-8");
    REFUSED(muster_templatef("job ... 1"), "only named fields may follow");
    REFUSED(muster_templatef("%c", 'c'), "conversion");
}

TEST(a_field_of_another_type_or_none_reads_as_zero)
{
    muster_tuple *tuple = TUPLE("a 1 2.0 b");
    const char *first = muster_tuple_str(tuple, 1), *last = muster_tuple_str(tuple, 4);

    assert_string_equal(first, "a");
    assert_string_equal(last, "b");
    assert_null(muster_tuple_str(tuple, 2));
    assert_true(muster_tuple_float(tuple, 2) == 0);
    assert_int_equal(muster_tuple_int(tuple, 3), 0);
    assert_int_equal(muster_tuple_field(tuple, 0).type, MUSTER_ABSENT);
    assert_int_equal(muster_tuple_field(tuple, 5).type, MUSTER_ABSENT);
    assert_int_equal(muster_tuple_priority(tuple), MUSTER_DEFAULT_PRIORITY);
    assert_null(muster_tuple_lease(tuple));
    assert_null(muster_tuple_reason(tuple));
}

TEST(a_tuple_copies_its_values_even_from_itself)
{
    muster_tuple *tuple = kept(muster_tuple_new());
    char text[] = "a text that is copied";

    OK(muster_tuple_add(tuple, NULL, muster_str(text)));
    text[0] = 'X';
    for (size_t i = 1; i < 50; i++) {
        OK(muster_tuple_add(tuple, NULL, muster_tuple_field(tuple, i)));
        OK(muster_tuple_add(tuple, NULL, muster_str(muster_tuple_str(tuple, i))));
    }
    OK(muster_tuple_add(tuple, NULL, muster_tuple_fields(tuple)));
    assert_string_equal(muster_tuple_str(tuple, 99), "a text that is copied");
    assert_int_equal(muster_tuple_field(tuple, 100).count, 99);
}

TEST(a_refused_field_leaves_the_tuple_as_it_was)
{
    muster_tuple *tuple = TUPLE("job");
    muster_value short_array = {MUSTER_ARRAY, .count = 2, "\x01", 1};

    FAILS(muster_tuple_add(tuple, NULL, muster_tuple_field(tuple, 2)), MUSTER_EINVAL, "no value");
    FAILS(muster_tuple_add(tuple, NULL, muster_bytes(NULL, 1)), MUSTER_EINVAL, "no value");
    FAILS(muster_tuple_add(tuple, NULL, short_array), MUSTER_EINVAL, "do not agree");
    FAILS(muster_tuple_add(tuple, "name", muster_str("\xff")), MUSTER_EINVAL, "UTF-8");
    FAILS(muster_tuple_add(tuple, "\xff", muster_nil()), MUSTER_EINVAL, "name is not valid");
    OK(muster_tuple_add(tuple, NULL, muster_uint(5)));
    assert_int_equal(muster_tuple_int(tuple, 2), 5);
    assert_int_equal(muster_tuple_names(tuple).size, 0);
}

TEST(settings_have_their_ranges)
{
    muster_tuple *tuple = TUPLE("job");

    OK(muster_tuple_set_priority(tuple, 0));
    OK(muster_tuple_set_priority(tuple, MUSTER_MAX_PRIORITY));
    FAILS(muster_tuple_set_priority(tuple, -1), MUSTER_EINVAL, "0 to 9");
    FAILS(muster_tuple_set_priority(tuple, MUSTER_MAX_PRIORITY + 1), MUSTER_EINVAL, "0 to 9");
    assert_int_equal(muster_tuple_priority(tuple), MUSTER_MAX_PRIORITY);
    FAILS(muster_tuple_set_ttl(tuple, -1), MUSTER_EINVAL, "lifetime");
    FAILS(muster_tuple_set_ttl(tuple, MUSTER_MAX_DURATION_MS + 1), MUSTER_EINVAL, "100 years");
    FAILS(muster_tuple_set_delay(tuple, -1), MUSTER_EINVAL, "delay");
    FAILS(muster_tuple_set_delay(tuple, MUSTER_MAX_DURATION_MS + 1), MUSTER_EINVAL, "100 years");
    FAILS(muster_tuple_set_unique(tuple, ""), MUSTER_EINVAL, "unique key");
    FAILS(muster_tuple_set_unique(tuple, "\xff"), MUSTER_EINVAL, "UTF-8");
}

TEST(msgpack_makes_arrays_maps_and_extensions)
{
    static const char msgpack[] = "\x93\x81\xa1k\x92\x01\x02\xd6\xff\0\0\0\x01\x07";
    muster_value array, map, key, item;

    FAILS(muster_unpack(msgpack, sizeof msgpack, &array), MUSTER_EINVAL, "well-formed");
    FAILS(muster_unpack(msgpack, sizeof msgpack - 2, &array), MUSTER_EINVAL, "well-formed");
    FAILS(muster_unpack(NULL, 0, &array), MUSTER_EINVAL, "well-formed");
    FAILS(muster_unpack("\x82\x01\x01\x01\x02", 5, &map), MUSTER_EINVAL, "twice");
    OK(muster_unpack(msgpack, sizeof msgpack - 1, &array));

    assert_false(muster_map_next(&array, &key, &item));
    assert_true(muster_array_next(&array, &map));
    assert_false(muster_array_next(&map, &item));
    assert_true(muster_map_next(&map, &key, &item));
    assert_true(item.type == MUSTER_ARRAY && item.count == 2 && item.size == 2);
    assert_false(muster_map_next(&map, &key, &item));
    assert_true(muster_array_next(&array, &item));
    assert_true(item.type == MUSTER_EXT && item.ext_type == -1 && item.size == 4);

    /* What is left is itself an array. */
    array = muster_tuple_field(TUPLE("%p", (void *)&array), 1);
    assert_true(muster_array_next(&array, &item) && item.integer == 7);
    assert_false(muster_array_next(&array, &item));
}

TEST(blanks_are_spelt_exactly)
{
    muster_blank blank;

    assert_true(muster_blank_parse(":integer", 4, &blank) && blank == MUSTER_ANY_INT);
    assert_true(muster_blank_parse("_", 1, &blank) && blank == MUSTER_ANY);
    assert_false(muster_blank_parse(":integer", 8, &blank));
    assert_false(muster_blank_parse("...", 3, &blank));
    FAILS(muster_template_blank(jobs, NULL, MUSTER_ANY_MAP + 1), MUSTER_EINVAL, "blank");
}

static void *fail_elsewhere(void *tuple)
{
    CHECK(muster_error()[0] == '\0');
    FAILS(muster_tuple_set_ttl(tuple, -1), MUSTER_EINVAL, "lifetime");
    return NULL;
}

TEST(each_thread_has_its_own_error)
{
    muster_tuple *tuple = TUPLE("job");
    pthread_t thread;

    FAILS(muster_tuple_set_priority(tuple, -1), MUSTER_EINVAL, "priority");
    CHECK(pthread_create(&thread, NULL, fail_elsewhere, tuple) == 0);
    pthread_join(thread, NULL);
    assert_non_null(strstr(muster_error(), "priority"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NOWHERE(words_are_numbers_constants_or_strings),
        NOWHERE(conversions_take_their_arguments_whole),
        NOWHERE(named_fields_stand_apart),
        NOWHERE(bad_words_are_refused_with_their_cause),
        NOWHERE(a_field_of_another_type_or_none_reads_as_zero),
        NOWHERE(a_tuple_copies_its_values_even_from_itself),
        NOWHERE(a_refused_field_leaves_the_tuple_as_it_was),
        NOWHERE(settings_have_their_ranges),
        NOWHERE(msgpack_makes_arrays_maps_and_extensions),
        NOWHERE(blanks_are_spelt_exactly),
        NOWHERE(each_thread_has_its_own_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
