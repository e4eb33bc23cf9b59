/* Which values are the same, and which may be stored. */
#include <math.h>

#include "base/check.h"
#include "base/equal.h"
#include "base/pack.h"
#include "tests/support/test.h"

static muster_value decode(const char *msgpack)
{
    muster_value value;
    value_decode(msgpack, &value);
    return value;
}

static void compare(muster_value a, muster_value b, bool equal)
{
    assert_int_equal(value_equal(&a, &b), equal);
    assert_int_equal(value_equal(&b, &a), equal);
    assert_int_equal(value_hash(&a, 7) == value_hash(&b, 7), equal);
}

TEST(values_are_equal_within_a_row_and_nowhere_else)
{
    const muster_value rows[][3] = {
        {muster_int(0), muster_float(0.0), muster_float(-0.0)},
        {muster_int(1), muster_float(1), decode("\xd1\x00\x01")},
        {muster_int(-1), muster_float(-1)},
        {muster_float(1.5), decode("\xca\x3f\xc0\x00\x00")},
        {muster_int(INT64_C(1) << 53), muster_float(0x1p53)},
        {muster_int((INT64_C(1) << 53) + 1)},
        {muster_int(INT64_MAX)},
        {muster_int(INT64_MIN), muster_float(-0x1p63)},
        {muster_uint(UINT64_C(1) << 63), muster_float(0x1p63)},
        {muster_uint(UINT64_MAX)},
        {muster_float(0x1p64)},
        {muster_float(INFINITY)},
        {muster_float(-INFINITY)},
        {muster_float(NAN), muster_float(-NAN), decode("\xca\x7f\xc0\x12\x34")},
        {muster_nil()},
        {muster_bool(false)},
        {muster_bool(true), decode("\xc3")},
        {muster_str(""), muster_strn(NULL, 0)},
        {muster_str("1"), decode("\xd9\x01\x31")},
        {muster_bytes("1", 1)},
        {decode("\xd4\x01\x31"), decode("\xc7\x01\x01\x31")},
        {decode("\xd4\x02\x31")},
        {decode("\x90"), decode("\xdc\x00\x00")},
        {decode("\x80")},
        {decode("\x92\x01\x02"), decode("\x92\xca\x3f\x80\x00\x00\xcc\x02")},
        {decode("\x92\x02\x01")},
        {decode("\x92\x91\x01\x02")},
        {decode("\x91\x92\x01\x02")},
        {decode("\x81\x01\x02")},
        {decode("\x81\x02\x01")},
        {decode("\x82\x01\x02\x03\x04"), decode("\x82\x03\x04\xcc\x01\x02")},
        {decode("\x82\x01\x04\x03\x02")},
        {decode("\x81\x82\x01\x02\x03\x04\xc0"), decode("\x81\x82\x03\x04\x01\x02\xc0")},
    };

    for (size_t a = 0; a < 3 * COUNT_OF(rows); a++)
        for (size_t b = 0; b <= a; b++)
            if (rows[a / 3][a % 3].type && rows[b / 3][b % 3].type)
                compare(rows[a / 3][a % 3], rows[b / 3][b % 3], a / 3 == b / 3);
}

/* {0: 0, 1: 1, ...} with its last pair as given; if `backwards`, reversed and with float keys. */
static struct buffer make_map(int size, int last_key, int last_item, bool backwards)
{
    struct buffer out = {0};

    pack_map(&out, (size_t)size);
    for (int n = 0; n < size; n++) {
        int i = backwards ? size - 1 - n : n, key = i == size - 1 ? last_key : i;
        muster_value spelt = backwards && n % 2 ? muster_float(key) : muster_int(key);
        pack_value(&out, &spelt);
        pack_int(&out, i == size - 1 ? last_item : i);
    }
    return out;
}

static const int map_sizes[] = {2, 7, 8, 9, 10, 100, 50000};

TEST(maps_of_any_size_are_equal_whatever_their_order)
{
    for (size_t i = 0; i < COUNT_OF(map_sizes); i++) {
        struct buffer map = make_map(map_sizes[i], -1, -1, false);
        for (int change = 0; change < 3; change++) {
            struct buffer other = make_map(map_sizes[i], -1 - change / 2, -1 - change % 2, true);
            compare(decode(map.data), decode(other.data), change == 0);
            buffer_free(&other);
        }
        buffer_free(&map);
    }
}

/* The words of the refusal, or none. */
static const char *check(const char *msgpack)
{
    static struct error error;
    const char *at = msgpack;

    if (value_check(&at, MUSTER_MAX_DEPTH, &error))
        return error.text;
    assert_ptr_equal(at, value_skip(msgpack, 1));
    return "";
}

TEST(a_repeated_key_is_found_in_maps_of_any_size)
{
    for (size_t i = 0; i < COUNT_OF(map_sizes); i++) {
        int size = map_sizes[i], last_keys[] = {-1, 0, size - 2};
        for (size_t k = 0; k < COUNT_OF(last_keys); k++) {
            struct buffer map = make_map(size, last_keys[k], -1, true);
            assert_string_equal(check(map.data), k ? "a map has the same key twice" : "");
            buffer_free(&map);
        }
    }
    assert_string_equal(check("\x91\x82\xa1x\x01\xa1x\x02"), "the name \"x\" is given twice");
}

TEST(strings_are_checked_wherever_they_stand)
{
    static const char refusal[] = "a string is not valid UTF-8; send it as bytes";

    assert_string_equal(check("\x92\xa2\xc3\xa9\xc4\x01\xff"), "");
    assert_string_equal(check("\x92\x01\xa1\xff"), refusal);
    assert_string_equal(check("\x81\xa1\xff\x01"), refusal);
    assert_string_equal(check("\x81\x01\x91\xa1\xff"), refusal);
}

TEST(arrays_and_maps_nest_to_the_limit_and_no_further)
{
    for (const char *head = "\x91\x81"; *head; head++) {
        for (size_t depth = MUSTER_MAX_DEPTH; depth <= MUSTER_MAX_DEPTH + 1; depth++) {
            char nest[64] = {0};
            memset(nest, *head, depth);
            assert_string_equal(check(nest),
                                depth > MUSTER_MAX_DEPTH ? "a field nests more than 24 deep" : "");
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_equal_within_a_row_and_nowhere_else),
        cmocka_unit_test(maps_of_any_size_are_equal_whatever_their_order),
        cmocka_unit_test(a_repeated_key_is_found_in_maps_of_any_size),
        cmocka_unit_test(strings_are_checked_wherever_they_stand),
        cmocka_unit_test(arrays_and_maps_nest_to_the_limit_and_no_further),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
