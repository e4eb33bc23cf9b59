/* The sorted map against an array of flags, one for each key that it might hold. */
#include "base/random.h"
#include "base/sorted.h"
#include "tests/support/test.h"

enum {
    KEYS = 6000
};

struct rig {
    struct memory memory;
    struct sorted map;
    uint64_t keys[KEYS]; /* rising; a key's item is its address */
    bool present[KEYS];
    size_t count;
};

static struct rig *rig_new(uint64_t seed, uint64_t widest_gap)
{
    struct rig *rig = calloc(1, sizeof *rig);

    require(rig);
    rig->map.memory = &rig->memory;
    for (size_t i = 1; i < KEYS; i++)
        rig->keys[i] = rig->keys[i - 1] + 1 + random_below(&seed, widest_gap);
    rig->keys[KEYS - 1] = UINT64_MAX;
    return rig;
}

static void count_drop(void *item, void *count)
{
    require(item);
    ++*(size_t *)count;
}

static void rig_free(struct rig *rig)
{
    size_t dropped = 0;

    sorted_clear(&rig->map, count_drop, &dropped);
    assert_int_equal(dropped, rig->count);
    assert_int_equal(rig->memory.used, 0);
    assert_null(sorted_seek(&rig->map, 0));
    free(rig);
}

static bool add(struct rig *rig, size_t i)
{
    rig->present[i] = sorted_add(&rig->map, rig->keys[i], &rig->keys[i]);
    rig->count += rig->present[i];
    return rig->present[i];
}

static void drop(struct rig *rig, size_t i)
{
    assert_ptr_equal(sorted_remove(&rig->map, rig->keys[i]),
                     rig->present[i] ? rig->keys + i : NULL);
    rig->count -= rig->present[i];
    rig->present[i] = false;
}

static void compare(struct rig *rig)
{
    const uint64_t *next = NULL;

    assert_int_equal(rig->map.count, rig->count);
    for (size_t i = KEYS; i-- > 0;) {
        const uint64_t *item = rig->present[i] ? &rig->keys[i] : NULL;
        next = item ? item : next;
        assert_ptr_equal(sorted_get(&rig->map, rig->keys[i]), item);
        assert_ptr_equal(sorted_seek(&rig->map, i ? rig->keys[i - 1] + 1 : 0), next);
    }
}

/* The nth index of a walk that rises, falls or jumps about. */
static size_t nth(size_t walk, size_t n)
{
    return walk == 0 ? n : walk == 1 ? KEYS - 1 - n : n * 2713 % KEYS;
}

TEST(keys_come_and_go_in_any_order)
{
    for (size_t walks = 0; walks < 9; walks++) {
        struct rig *rig = rig_new(walks, walks % 2 ? 1 : UINT64_MAX / KEYS);
        for (size_t n = 0; n < 2 * KEYS; n++) {
            if (n < KEYS)
                assert_true(add(rig, nth(walks / 3, n)));
            else
                drop(rig, nth(walks % 3, n - KEYS));
            if (n % 1000 == 999)
                compare(rig);
        }
        assert_int_equal(rig->memory.used, 0);
        rig_free(rig);
    }
}

/* Bursts on short runs of keys empty and refill whole branches. */
TEST(random_changes_agree_with_the_model)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        struct rig *rig = rig_new(seed, 1000);
        uint64_t random = seed;
        for (int burst = 0; burst < 60; burst++) {
            size_t first = random_below(&random, KEYS), span = random_below(&random, KEYS / 2) + 1;
            uint64_t adding = random_below(&random, 5);
            for (size_t n = 0; n < span; n++) {
                size_t i = (first + (burst % 2 ? n : random_below(&random, span))) % KEYS;
                if (random_below(&random, 4) >= adding)
                    drop(rig, i);
                else if (!rig->present[i])
                    assert_true(add(rig, i));
            }
            if (burst % 4 == 3)
                compare(rig);
        }
        rig_free(rig);
    }
}

TEST(a_failed_allocation_changes_nothing)
{
    for (size_t walk = 0; walk < 3; walk++) {
        struct rig *rig = rig_new(walk, 10);
        size_t failures = 0;
        for (size_t n = 0; n < KEYS / 3; n++) {
            /* What an attempt has allocated stays, so each one fails a step further on. */
            for (rig->memory.fail_in = 1; !add(rig, nth(walk, n)); rig->memory.fail_in = 2) {
                compare(rig);
                failures++;
            }
        }
        assert_true(failures > KEYS / 3 / 32);
        compare(rig);
        rig_free(rig);
    }
}

TEST(memory_follows_the_population)
{
    struct rig *rig = rig_new(1, 1);

    assert_true(add(rig, 0));
    assert_in_range(rig->memory.used, 1, 100);
    for (size_t i = 1; i < KEYS; i++)
        assert_true(add(rig, i));
    assert_in_range(rig->memory.used, 1, 21 * rig->count);
    for (size_t i = 0; i < KEYS; i++)
        if (i % 50)
            drop(rig, i);
    assert_in_range(rig->memory.used, 1, 80 * rig->count);
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_come_and_go_in_any_order),
        cmocka_unit_test(random_changes_agree_with_the_model),
        cmocka_unit_test(a_failed_allocation_changes_nothing),
        cmocka_unit_test(memory_follows_the_population),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
