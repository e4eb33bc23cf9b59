#include "base/random.h"
#include "runtime/program/bench/histogram.h"
#include "tests/support/test.h"

static int compare(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

TEST(ranks_are_those_of_the_sorted_values_rounded_up_by_under_one_percent)
{
    static struct histogram halves[2];
    static uint64_t values[3000];
    uint64_t seed = 1;

    for (size_t i = 0; i < COUNT_OF(values); i++) {
        values[i] = i == 1 ? UINT64_MAX : random_next(&seed) >> i % 64;
        histogram_add(&halves[i % 2], values[i]);
    }
    histogram_merge(&halves[0], &halves[1]);
    qsort(values, COUNT_OF(values), sizeof *values, compare);
    for (unsigned permille = 1; permille <= 1000; permille++) {
        uint64_t exact = values[3 * permille - 1];
        assert_in_range(histogram_permille(&halves[0], permille) - exact, 0, exact / 128);
    }
}

TEST(no_rank_exceeds_the_greatest_value)
{
    static struct histogram histogram;

    assert_int_equal(histogram_permille(&histogram, 500), 0);
    histogram_add(&histogram, 1000001);
    assert_int_equal(histogram_permille(&histogram, 1), 1000001);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_are_those_of_the_sorted_values_rounded_up_by_under_one_percent),
        cmocka_unit_test(no_rank_exceeds_the_greatest_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
