/* Reading msgpack in place, and writing it, against msgpack-c's own unpacker. */
#include <math.h>
#include <msgpack.h>

#include "base/pack.h"
#include "base/random.h"
#include "base/reader.h"
#include "tests/support/test.h"

static void put(struct buffer *out, uint64_t number, size_t width)
{
    while (width-- > 0)
        buffer_append(out, &(uint8_t){(uint8_t)(number >> 8 * width)}, 1);
}

static void put_noise(struct buffer *out, uint64_t *seed, size_t size)
{
    static const uint8_t edges[] = {0x00, 0x7f, 0x80, 0xff};

    while (size-- > 0)
        put(out, random_below(seed, 2) ? edges[random_below(seed, 4)] : random_next(seed), 1);
}

static bool between(uint64_t first, uint64_t low, uint64_t high)
{
    return first >= low && first <= high;
}

/* Any well-formed value, in any of its spellings, from the specification's table of first bytes. */
static void generate(struct buffer *out, uint64_t *seed, int depth)
{
    uint64_t first = random_below(seed, 3) ? 0x80 + random_below(seed, 0x60) : random_next(seed);
    size_t count = depth ? random_below(seed, 5) : 0, size = random_below(seed, 40), items = 0;

    first = (first &= 0xff) == 0xc1 ? 0xc0 : first;
    if (between(first, 0x80, 0x9f))
        first = (first & 0xf0) | count;
    put(out, first, 1);
    if (between(first, 0x80, 0x9f)) {
        items = first < 0x90 ? 2 * count : count;
    } else if (between(first, 0xa0, 0xbf)) {
        put_noise(out, seed, first & 0x1f);
    } else if (between(first, 0xc4, 0xc9) || between(first, 0xd9, 0xdb)) {
        put(out, size, 1U << (first >= 0xd9 ? first - 0xd9 : (first - 0xc4) % 3));
        put_noise(out, seed, size + between(first, 0xc7, 0xc9));
    } else if (between(first, 0xca, 0xd3)) {
        put_noise(out, seed, 1U << (first & 3));
    } else if (between(first, 0xd4, 0xd8)) {
        put_noise(out, seed, 1 + (1U << (first - 0xd4)));
    } else if (between(first, 0xdc, 0xdf)) {
        put(out, count, first & 1 ? 4 : 2);
        items = first >= 0xde ? 2 * count : count;
    }
    while (items-- > 0)
        generate(out, seed, depth - 1);
}

static void same_bytes(const muster_value *ours, muster_type type, const char *data, size_t size)
{
    assert_int_equal(ours->type, type);
    assert_true(slice_equal(value_bytes(ours), (struct slice){data, size}));
}

static const char *same_value(const char *at, const msgpack_object *theirs);

static void same_items(const muster_value *ours, const msgpack_object *theirs)
{
    bool is_map = theirs->type == MSGPACK_OBJECT_MAP;
    const char *at = ours->data;

    assert_int_equal(ours->type, is_map ? MUSTER_MAP : MUSTER_ARRAY);
    assert_int_equal(ours->count, is_map ? theirs->via.map.size : theirs->via.array.size);
    for (size_t i = 0; i < ours->count; i++)
        at = is_map ? same_value(same_value(at, &theirs->via.map.ptr[i].key),
                                 &theirs->via.map.ptr[i].val)
                    : same_value(at, &theirs->via.array.ptr[i]);
    assert_ptr_equal(at, ours->data + ours->size);
}

/* Returns what follows the value. */
static const char *same_value(const char *at, const msgpack_object *theirs)
{
    const msgpack_object_union *via = &theirs->via;
    muster_value ours;
    const char *end = value_decode(at, &ours);

    assert_ptr_equal(value_skip(at, 1), end);
    switch (theirs->type) {
    case MSGPACK_OBJECT_NIL:
        require(ours.type == MUSTER_NIL);
        break;
    case MSGPACK_OBJECT_BOOLEAN:
        require(ours.type == MUSTER_BOOL && ours.boolean == via->boolean);
        break;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        require(ours.type == (via->u64 > INT64_MAX ? MUSTER_UINT : MUSTER_INT));
        require(ours.uinteger == via->u64);
        break;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        require(ours.type == MUSTER_INT && ours.integer == via->i64);
        break;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        require(ours.type == MUSTER_FLOAT);
        require(ours.real == via->f64 || (isnan(ours.real) && isnan(via->f64)));
        break;
    case MSGPACK_OBJECT_STR:
        same_bytes(&ours, MUSTER_STR, via->str.ptr, via->str.size);
        break;
    case MSGPACK_OBJECT_BIN:
        same_bytes(&ours, MUSTER_BYTES, via->bin.ptr, via->bin.size);
        break;
    case MSGPACK_OBJECT_EXT:
        same_bytes(&ours, MUSTER_EXT, via->ext.ptr, via->ext.size);
        require(ours.ext_type == via->ext.type);
        break;
    default:
        same_items(&ours, theirs);
    }
    return end;
}

/* On a copy with no slack, so that a sanitizer sees any read past the end. */
static bool scan(const char *data, size_t size)
{
    char *copy = malloc(size + 1);

    require(copy && data);
    bool whole = value_scan(slice_copy(copy + 1, (struct slice){data, size}));
    free(copy);
    return whole;
}

/* Both must accept or refuse `bytes`, and what they accept must also be what `ours` decodes to. */
static bool agree(struct slice bytes, const char *ours)
{
    msgpack_unpacked theirs;
    size_t used = 0;

    msgpack_unpacked_init(&theirs);
    bool whole =
        msgpack_unpack_next(&theirs, bytes.data, bytes.size, &used) == MSGPACK_UNPACK_SUCCESS &&
        used == bytes.size;
    assert_int_equal(scan(bytes.data, bytes.size), whole);
    if (whole)
        same_value(ours, &theirs.data);
    msgpack_unpacked_destroy(&theirs);
    return whole;
}

TEST(random_values_are_read_and_written_as_msgpack_c_reads_them)
{
    for (uint64_t i = 0; i < 10000; i++) {
        struct buffer made = {0}, packed = {0};
        muster_value value;

        generate(&made, &(uint64_t){i}, 3);
        assert_true(agree(buffer_slice(&made), made.data));
        value_decode(made.data, &value);
        pack_value(&packed, &value);
        assert_true(agree(buffer_slice(&packed), made.data));
        buffer_free(&made);
        buffer_free(&packed);
    }
}

TEST(integers_keep_their_values_around_every_power_of_two)
{
    for (uint64_t i = 0; i < 64 * 3; i++) {
        uint64_t number = (UINT64_C(1) << i / 3) + i % 3 - 1;
        struct buffer out = {0};

        pack_array(&out, 3);
        pack_uint(&out, number);
        pack_uint(&out, ~number);
        pack_int(&out, (int64_t)~number);
        assert_true(agree(buffer_slice(&out), out.data));
        struct reader reader = reader_open(out.data);
        assert_int_equal(read_uint(&reader), number);
        assert_int_equal(read_uint(&reader), ~number);
        assert_int_equal(read_int(&reader), ~number);
        buffer_free(&out);
    }
}

TEST(a_value_that_is_cut_short_or_followed_by_more_is_refused)
{
    for (uint64_t i = 0; i < 1500; i++) {
        struct buffer made = {0};

        generate(&made, &(uint64_t){i}, 2);
        put(&made, 0, 1);
        for (size_t size = 0; size <= made.size; size++)
            assert_int_equal(scan(made.data, size), size == made.size - 1);
        buffer_free(&made);
    }
}

TEST(mutated_bytes_are_judged_as_msgpack_c_judges_them)
{
    size_t verdicts[2] = {0};

    for (uint64_t i = 0; i < 30000; i++) {
        struct buffer made = {0};
        uint64_t seed = i;

        generate(&made, &seed, 2);
        for (uint64_t n = random_below(&seed, 3); n < 3; n++)
            made.data[random_below(&seed, made.size)] = (char)random_next(&seed);
        /* msgpack-c allocates for as many items as a header claims, which may be billions. */
        bool risky = memchr(made.data, 0xdd, made.size) || memchr(made.data, 0xdf, made.size);
        if (!risky || scan(made.data, made.size))
            verdicts[agree(buffer_slice(&made), made.data)]++;
        buffer_free(&made);
    }
    assert_true(verdicts[false] > 5000 && verdicts[true] > 5000);
}

TEST(huge_claims_are_refused_and_deep_nesting_takes_no_stack)
{
    static char deep[1 << 20];

    for (const char *first = "\xc6\xc9\xdb\xdd\xdf"; *first; first++)
        assert_false(scan((char[]){*first, '\xff', '\xff', '\xff', '\xff', 0, 0}, 7));
    memset(deep, 0x91, sizeof deep - 1);
    assert_true(scan(deep, sizeof deep));
    assert_ptr_equal(value_skip(deep, 1), deep + sizeof deep);
}

TEST(a_reader_takes_nil_and_missing_items_as_zero_and_other_types_as_bad)
{
    struct reader reader = reader_open("\x94\xc0\xc3\xa1x\x91\x07");

    assert_int_equal(read_int(&reader), 0);
    assert_true(read_bool(&reader));
    assert_true(slice_equal(read_str(&reader), slice_of("x")));
    struct reader inner = read_array(&reader);
    assert_int_equal(read_uint(&inner), 7);
    assert_int_equal(read_bytes(&reader).size, 0);
    assert_true(slice_equal(read_raw(&reader), slice_of("\xc0")));
    assert_false(reader.bad);

    reader = reader_open("\x91\xff");
    assert_true(read_uint(&reader) == 0 && reader.bad);
    reader = reader_open("\x91\xa1\xff");
    assert_true(read_str(&reader).size == 0 && reader.bad);
    reader = reader_open("\x91\x01");
    assert_true(read_array(&reader).bad && reader.bad);
    assert_true(reader_open("\x01").bad);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_values_are_read_and_written_as_msgpack_c_reads_them),
        cmocka_unit_test(integers_keep_their_values_around_every_power_of_two),
        cmocka_unit_test(a_value_that_is_cut_short_or_followed_by_more_is_refused),
        cmocka_unit_test(mutated_bytes_are_judged_as_msgpack_c_judges_them),
        cmocka_unit_test(huge_claims_are_refused_and_deep_nesting_takes_no_stack),
        cmocka_unit_test(a_reader_takes_nil_and_missing_items_as_zero_and_other_types_as_bad),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
