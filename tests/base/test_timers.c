/* Timers against a search for the earliest. */
#include "base/random.h"
#include "base/timers.h"
#include "tests/support/test.h"

enum {
    ALARMS = 100
};

struct alarm {
    struct timer timer;
    int64_t due_ms;
    int set_at;
};

static struct alarm *earliest(struct alarm *alarms)
{
    struct alarm *best = alarms;

    for (struct alarm *alarm = alarms; alarm < alarms + ALARMS; alarm++)
        if (alarm->due_ms < best->due_ms ||
            (alarm->due_ms == best->due_ms && alarm->set_at < best->set_at))
            best = alarm;
    return best;
}

TEST(the_earliest_is_due_first_and_ties_go_in_the_order_of_setting)
{
    struct timers timers = {0};
    struct alarm alarms[ALARMS];
    uint64_t seed = 1;

    for (size_t i = 0; i < ALARMS; i++)
        alarms[i] = (struct alarm){.due_ms = NEVER};
    for (int step = 0; step < 30000; step++) {
        bool draining = step / 500 % 2;
        struct alarm *alarm = draining ? earliest(alarms) : &alarms[random_below(&seed, ALARMS)];
        bool stops = (random_below(&seed, 4) == 0) != draining;

        alarm->due_ms = stops ? NEVER : (int64_t)random_below(&seed, 20) - 5;
        alarm->set_at = step;
        timer_set(&timers, &alarm->timer, alarm->due_ms);

        alarm = earliest(alarms);
        assert_int_equal(timers_next(&timers), alarm->due_ms);
        assert_null(timers_due(&timers, alarm->due_ms - 1));
        if (alarm->due_ms != NEVER)
            assert_ptr_equal(timers_due(&timers, alarm->due_ms), &alarm->timer);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_earliest_is_due_first_and_ties_go_in_the_order_of_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
