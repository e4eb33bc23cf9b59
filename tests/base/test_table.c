/* The hash table against an array of the items that it might hold. */
#include "base/random.h"
#include "base/table.h"
#include "tests/support/test.h"

struct item {
    uint64_t hash;
    bool present;
};

struct rig {
    struct memory memory;
    struct table table;
    size_t size, count;
    struct item items[];
};

/* Of each hash, only the bits in `mask` vary. */
static struct rig *rig_new(size_t size, uint64_t mask)
{
    struct rig *rig = calloc(1, sizeof *rig + size * sizeof(struct item));
    uint64_t seed = size;

    require(rig);
    rig->table.memory = &rig->memory;
    rig->size = size;
    for (size_t i = 0; i < size; i++)
        rig->items[i].hash = random_next(&seed) | ~mask;
    return rig;
}

static void on_drop(void *dropped, void *arg)
{
    struct item *item = dropped;

    assert_true(item->present);
    item->present = false;
    ((struct rig *)arg)->count--;
}

static void rig_free(struct rig *rig)
{
    table_clear(&rig->table, on_drop, rig);
    assert_int_equal(rig->count, 0);
    assert_int_equal(rig->memory.used, 0);
    free(rig);
}

static bool add(struct rig *rig, struct item *item)
{
    item->present = table_add(&rig->table, item->hash, item);
    rig->count += item->present;
    return item->present;
}

static void drop(struct rig *rig, struct item *item)
{
    table_remove(&rig->table, item->hash, item);
    on_drop(item, rig);
}

static void compare(const struct rig *rig)
{
    assert_int_equal(rig->table.count, rig->count);
    for (const struct item *item = rig->items; item < rig->items + rig->size; item++) {
        struct probe probe;
        size_t times = 0;
        for (const struct item *found = table_first(&rig->table, item->hash, &probe); found;
             found = table_next(&probe)) {
            require(found->hash == item->hash);
            times += found == item;
        }
        assert_int_equal(times, item->present);
    }
}

static void churn(size_t size, uint64_t mask)
{
    static const uint64_t percent_present[] = {100, 50, 2, 90, 0, 30};
    struct rig *rig = rig_new(size, mask);
    uint64_t seed = mask;

    for (size_t round = 0; round < COUNT_OF(percent_present); round++) {
        for (size_t n = 0; n < 2 * size; n++) {
            struct item *item = &rig->items[n < size ? random_below(&seed, size) : n - size];
            bool wanted = random_below(&seed, 100) < percent_present[round];
            if (wanted && !item->present)
                assert_true(add(rig, item));
            else if (!wanted && item->present)
                drop(rig, item);
        }
        compare(rig);
        assert_in_range(rig->memory.used, 1, 1024 + 200 * size);
    }
    rig_free(rig);
}

TEST(random_changes_agree_with_the_model)
{
    for (size_t size = 3; size < 50000; size *= 5)
        churn(size, UINT64_MAX);
}

TEST(many_items_may_share_a_hash_or_a_part_of_one)
{
    churn(1000, 0);
    churn(1500, UINT64_C(0x8000000000000011));
    churn(5000, UINT64_C(0x00000000ffffffff));
    churn(2000, UINT64_C(0xffffffff00000000));
}

TEST(a_probe_replaces_the_item_that_it_found)
{
    struct rig *rig = rig_new(4, 0);
    struct item *items = rig->items;
    struct probe probe;

    for (size_t i = 0; i < 3; i++)
        assert_true(add(rig, &items[i]));
    for (void *found = table_first(&rig->table, items[1].hash, &probe); found != &items[1];)
        found = table_next(&probe);
    table_replace(&probe, &items[3]);
    items[1].present = false;
    items[3].present = true;
    compare(rig);
    rig_free(rig);
}

TEST(a_failed_allocation_changes_nothing)
{
    struct rig *rig = rig_new(4000, UINT64_MAX);
    size_t failures = 0;

    for (size_t i = 0; i < rig->size; i++) {
        for (size_t n = 1; rig->memory.fail_in = n, !add(rig, &rig->items[i]); n++) {
            compare(rig);
            failures++;
        }
    }
    assert_true(failures >= 20);
    for (size_t i = 10; i < rig->size; i++) {
        rig->memory.fail_in = 1;
        drop(rig, &rig->items[i]);
    }
    compare(rig);
    rig_free(rig);
}

TEST(memory_grows_a_page_at_a_time_and_follows_the_population)
{
    struct rig *rig = rig_new(200000, UINT64_MAX);

    for (size_t i = 0; i < rig->size; i++) {
        size_t before = rig->memory.used;
        assert_true(add(rig, &rig->items[i]));
        assert_in_range(rig->memory.used, before, before + (32 << 10));
        assert_in_range(rig->memory.used, 1, 200 + 48 * rig->count);
    }
    size_t peak = rig->memory.used;
    for (size_t i = 100; i < rig->size; i++)
        drop(rig, &rig->items[i]);
    assert_in_range(rig->memory.used, 1, peak / 12);
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_changes_agree_with_the_model),
        cmocka_unit_test(many_items_may_share_a_hash_or_a_part_of_one),
        cmocka_unit_test(a_probe_replaces_the_item_that_it_found),
        cmocka_unit_test(a_failed_allocation_changes_nothing),
        cmocka_unit_test(memory_grows_a_page_at_a_time_and_follows_the_population),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
