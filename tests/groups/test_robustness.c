/* Damaged datagrams and failed allocations. */
#include "base/pack.h"
#include "base/random.h"
#include "tests/groups/stage.h"

#define MEMBERS 4

/* A little of everything, so that every kind of frame is sent. */
static void live_a_little(void)
{
    sim_start(A, GROUP_MEMBER, -1);
    if (!sim.setup.roster && sim.hosts[A].group)
        sim_found(A);
    sim_start(B, GROUP_MEMBER, A);
    sim_start(C, GROUP_MEMBER, A);
    sim_run(1000);
    sim.network.weather.loss_percent = 10;
    for (int round = 0; round < 12; round++, sim_run(150)) {
        for (int host = A; host <= C; host++) {
            if (!sim.hosts[host].group)
                continue;
            sim_send(host, (muster_order)sim_below(3), round % 4 ? 20 : 3000);
            if (round % 3 == 0 && at((host + 1) % 3)->member)
                sim_send_to(host, at((host + 1) % 3)->member, 2000);
        }
        if (round == 1 || round == 8)
            sim_start(round == 1 ? MEMBERS : MEMBERS + 1,
                      round == 1 ? GROUP_SHOUTER : GROUP_ONLOOKER, B);
        if (round == 3)
            sim_start(D, GROUP_MEMBER, B);
        if (round == 6 && sim.hosts[A].group)
            (sim_below(2) ? sim_kill : sim_leave)(A);
    }
}

static uint64_t odd_number(uint64_t was)
{
    const uint64_t numbers[] = {0,  1,   was + 1, was - 1,    was + 1000, sim_below(20), 63,
                                64, 255, 1 << 30, UINT32_MAX, INT64_MAX,  UINT64_MAX};
    return numbers[sim_below(COUNT_OF(numbers))];
}

/* Copies a value, with about one part in `odds` changed. It stays well-formed. */
static const char *mutate(struct buffer *out, const char *start, uint64_t odds)
{
    muster_value value;
    const char *next = value_enter(start, &value);
    bool changed = sim_below(odds) == 0;

    if (value.type == MUSTER_ARRAY) {
        size_t count = changed ? sim_below(value.count + 3) : value.count;
        pack_array(out, count);
        for (size_t i = 0; i < MAX(count, value.count); i++) {
            if (i >= value.count)
                pack_uint(out, odd_number(0));
            else
                next = i < count ? mutate(out, next, odds) : value_skip(next, 1);
        }
        return next;
    }
    next = value_skip(start, 1);
    if (!changed)
        pack_raw(out, (struct slice){start, (size_t)(next - start)});
    else if (value.type == MUSTER_BYTES || value.type == MUSTER_STR)
        pack_bytes(out, (struct slice){value.data, sim_below(value.size + 1)});
    else if (value.type == MUSTER_BOOL)
        pack_bool(out, !value.boolean);
    else
        pack_uint(out, odd_number((uint64_t)value.integer));
    return next;
}

static void scramble(struct buffer *out, struct slice datagram)
{
    buffer_append(out, datagram.data, sim_below(4) ? datagram.size : sim_below(datagram.size));
    size_t count = sim_below(8) ? 1 + sim_below(3) : 4 * out->size;
    for (; out->size && count > 0; count--)
        out->data[sim_below(sim_below(2) ? out->size : MIN(out->size, 60))] = (char)sim_below(256);
}

static uint64_t damage_odds, damaged;

/* A damaged copy arrives just before the datagram itself. */
static int damage(int from, int to, struct slice datagram)
{
    struct buffer copy = {0};

    if (sim_below(damage_odds) != 0)
        return 0;
    if (sim_below(3) && value_scan(datagram))
        mutate(&copy, datagram.data, 6 + sim_below(20));
    else
        scramble(&copy, datagram);
    sim.network.filter = NULL;
    network_send(&sim.network, from, sim_below(10) ? to : (int)sim_below(MEMBERS),
                 buffer_slice(&copy), sim.now_ms);
    sim.network.filter = damage;
    buffer_free(&copy);
    damaged++;
    return 1;
}

TEST(damaged_datagrams_crash_nobody)
{
    const char *one = getenv("MUSTER_SEED"), *many = getenv("MUSTER_SEEDS");
    uint64_t first = one ? strtoull(one, NULL, 10) : 1;
    uint64_t count = many ? strtoull(many, NULL, 10) : one ? 1 : 600;

    for (uint64_t seed = first; seed < first + count; seed++) {
        sim_open(seed,
                 (struct setup){.roster = seed % 3 ? 0 : MEMBERS, .state_bytes = seed % 2 * 5000});
        sim.unchecked = true;
        sim.network.filter = damage;
        damage_odds = 1 + sim_below(12);
        live_a_little();
        sim_run(4000);
        sim_close();
    }
    assert_true(damaged > count);
}

TEST(noise_changes_nothing)
{
    char noise[2 * GROUP_DATAGRAM_BYTES];

    stage_open(1, 3, (struct setup){0});
    for (int i = 0; i < 20000; i++) {
        size_t size = sim_below(i % 10 ? 40 : sizeof noise);
        for (size_t at = 0; at < size; at++)
            noise[at] = (char)sim_below(i % 2 ? 256 : 0xa0);
        network_send(&sim.network, i % 5, i % 3, (struct slice){noise, size}, sim.now_ms);
        if (i % 100 == 0)
            stage_chatter(20);
    }
    stage_expect_calm();
    stage_close();
}

/* Returns whether the allocation was reached. */
static bool fail_allocation(int host, size_t nth, struct setup setup)
{
    sim_open(1, setup);
    trace("allocation %zu fails on host %d", nth, host);
    sim.hosts[host].memory.fail_in = nth;
    live_a_little();
    bool reached = sim.hosts[host].memory.fail_in == 0;
    sim.hosts[host].memory.fail_in = 0;

    sim_heal();
    sim_await(!sim.hosts[A].group, 20000);
    for (int each = A; each <= D; each++)
        for (int contact = A; contact <= D && sim.hosts[each].group; contact++)
            sim_introduce(each, contact);
    if (setup.roster)
        sim_start(A, GROUP_MEMBER, -1);
    const char *owed = sim_try_settle(20000);
    demand(!owed || checker_quorum_is_lost(&sim.history), "progress: %s", owed);
    demand(host >= MEMBERS || !at(host)->status || at(host)->status == MUSTER_ENOMEM,
           "the failure is given another cause");
    sim_close();
    return reached;
}

TEST(a_failed_allocation_ends_one_member_at_worst)
{
    size_t failures = 0;

    for (int host = A; host < MEMBERS + 2; host++)
        for (int roster = 0; roster <= MEMBERS; roster += MEMBERS)
            for (size_t nth = 1;
                 fail_allocation(host, nth, (struct setup){.roster = roster, .state_bytes = 5000});
                 nth++)
                failures++;
    assert_true(failures > 100);
}

static void emit_nothing(void *arg, const struct place *to, size_t count, struct slice datagram)
{
    (void)arg, (void)to, (void)count, (void)datagram;
}

/* Takes turns only when they are asked for. Returns whether the failure struck. */
static bool send_alone(size_t failing, bool direct)
{
    struct memory memory = {0};
    struct group *group = group_new(
        &(struct group_options){
            .memory = &memory, .name = "a", .join_ms = NEVER, .emit = emit_nothing},
        0);
    struct group_event told;
    struct error error;

    require(group);
    group_found(group, 0);
    group_turn(group, 0);
    require(group_next_event(group, &told));
    uint64_t self = told.event.view->members[0].id;
    memory.fail_in = failing;
    int status = direct ? group_send_to(group, self, slice_of("x"), &error)
                        : group_send(group, MUSTER_TOTAL, slice_of("x"), &error);
    for (int64_t now_ms = 0; !status && now_ms != NEVER;)
        now_ms = group_turn(group, now_ms);
    require(status || group_next_event(group, &told)); /* the message, or the end */
    group_free(group);
    return memory.fail_in == 0;
}

/* It has no heartbeat to wake it. */
TEST(a_lone_member_tries_again_after_a_failed_allocation)
{
    for (int direct = 0; direct < 2; direct++) {
        size_t failing = 1;
        while (send_alone(failing, direct))
            failing++;
        assert_true(failing > 3);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_member_tries_again_after_a_failed_allocation),
        CASE(damaged_datagrams_crash_nobody),
        CASE(noise_changes_nothing),
        CASE(a_failed_allocation_ends_one_member_at_worst),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
