#include "base/buffer.h"
#include "base/random.h"
#include "tests/support/test.h"

/* The model is a window on one long random text. */
TEST(bytes_leave_in_the_order_that_they_came)
{
    static char text[1 << 21];
    struct memory memory = {0};
    struct buffer buffer = {.memory = &memory};
    uint64_t seed = 1;

    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (char)random_next(&seed);
    for (size_t front = 0, back = 0; back < sizeof text - 4096;) {
        size_t size = random_below(&seed, UINT64_C(1) << random_below(&seed, 13));
        uint64_t choice = random_below(&seed, 8);
        memory.fail_in = random_below(&seed, 3);
        if (choice < 4) {
            buffer_append(&buffer, text + back, size);
            back += buffer.failed ? 0 : size;
        } else if (choice < 7) {
            buffer_consume(&buffer, MIN(size * 2, buffer.size));
            front = MIN(front + size * 2, back);
        } else {
            back -= MIN(size / 4, back - front);
            buffer_truncate(&buffer, back - front);
        }
        assert_true(slice_equal(buffer_slice(&buffer), (struct slice){text + front, back - front}));
    }
    buffer_free(&buffer);
    assert_int_equal(memory.used, 0);
}

TEST(a_failure_sticks_until_the_buffer_is_cut_back)
{
    struct memory memory = {0};
    struct buffer buffer = {.memory = &memory};

    buffer_append(&buffer, "ab", 2);
    memory.fail_in = 1;
    assert_null(buffer_reserve(&buffer, 1000));
    buffer_append(&buffer, "c", 1);
    assert_true(buffer.failed);
    assert_int_equal(buffer.size, 2);

    buffer_truncate(&buffer, 1);
    buffer_append(&buffer, "d", 1);
    assert_int_equal(buffer.size, 2);
    assert_memory_equal(buffer.data, "ad", 2);
    assert_null(buffer_reserve(&buffer, SIZE_MAX));
    buffer_free(&buffer);
    assert_false(buffer.failed);
}

TEST(a_steady_queue_neither_grows_nor_keeps_moving)
{
    static const char block[100];
    struct memory memory = {0};
    struct buffer buffer = {.memory = &memory};
    size_t moves = 0;

    for (int i = 0; i < 1000; i++)
        buffer_append(&buffer, block, sizeof block);
    for (int i = 0; i < 50000; i++) {
        buffer_consume(&buffer, sizeof block);
        uintptr_t before = (uintptr_t)buffer.data;
        buffer_append(&buffer, block, sizeof block);
        moves += (uintptr_t)buffer.data != before;
    }
    assert_in_range(moves, 1, 60);
    assert_in_range(memory.used, 1, 3 * buffer.size);
    buffer_free(&buffer);
}

TEST(a_large_buffer_gives_its_memory_back_once_empty)
{
    struct memory memory = {0};
    struct buffer buffer = {.memory = &memory};

    require(buffer_reserve(&buffer, 1 << 20));
    buffer.size = 1 << 20;
    buffer_consume(&buffer, buffer.size - 1);
    assert_true(memory.used >= 1 << 20);
    buffer_consume(&buffer, 1);
    assert_int_equal(memory.used, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_leave_in_the_order_that_they_came),
        cmocka_unit_test(a_failure_sticks_until_the_buffer_is_cut_back),
        cmocka_unit_test(a_steady_queue_neither_grows_nor_keeps_moving),
        cmocka_unit_test(a_large_buffer_gives_its_memory_back_once_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
