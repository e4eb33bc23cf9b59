/*
 * Clients, a node and its disk, all on their real cores, under seeded faults.
 *
 * Two things are checked. After each crash the node's state is exactly what it was at the last
 * record that survived, which is no earlier than the last one acknowledged. And at the end every
 * job that was written has been consumed exactly once, and no other has.
 */
#include <stdio.h>

#include "base/equal.h"
#include "base/random.h"
#include "tests/node/player.h"
#include "tests/node/rig.h"
#include "tests/support/test.h"

enum {
    PLAYERS = 3
};

struct seat {
    struct player player;
    struct connection *connection;
    struct buffer sent; /* on its way to the node */
};

static struct world {
    struct rig rig;
    uint64_t random;
    struct ledger ledger;
    struct seat seats[PLAYERS];
    struct buffer digests; /* of the state after each record */
    uint64_t acknowledged;
    uint64_t crashes, snapshots;
} world;

static struct {
    uint64_t seed, stop_at;
} running;

static uint64_t below(uint64_t bound)
{
    return random_below(&world.random, bound);
}

static uint64_t digest_entry(const struct entry *entry)
{
    struct draft draft = entry_draft(entry);
    const struct standing *s = &draft.standing;
    uint64_t numbers[] = {draft.id,       draft.priority,     draft.expires_ms, s->state,
                          s->attempts,    s->ready_ms,        s->token,         s->terms.term_ms,
                          s->terms.tries, s->terms.backoff_ms};
    uint64_t hash = hash_bytes((struct slice){(const char *)numbers, sizeof numbers}, 0);

    hash = hash_bytes(draft.tuple, hash_bytes(entry->space->name, hash));
    return hash_bytes(draft.key, hash_bytes(s->reason, hash));
}

static uint64_t digest_session(const struct session *session)
{
    uint64_t sum = session->logged ? session->id : 0, number = 0;

    for (const struct answer *answer; (answer = sorted_seek(&session->answers, number));) {
        uint64_t state = session->id + answer->number * 31 + answer->value;
        for (size_t i = 0; answer->removed && i < answer->count; i++)
            state += digest_entry(answer->items[i].entry);
        sum += random_next(&state);
        number = answer->number + 1;
    }
    return sum;
}

static uint64_t digest(const struct node *node)
{
    struct walk walk = {0};
    uint64_t sum = 0, id = 0;

    for (const struct entry *entry; (entry = spaces_walk(&node->spaces, &walk, UINT64_MAX));)
        sum += digest_entry(entry);
    for (const struct session *session; (session = sorted_seek(&node->sessions.by_id, id));) {
        sum += digest_session(session);
        id = session->id + 1;
    }
    return sum;
}

/* The linker puts this between the node and its log. */
void __real_log_append(struct log *log, struct slice record);
void __wrap_log_append(struct log *log, struct slice record);

void __wrap_log_append(struct log *log, struct slice record)
{
    uint64_t now = digest(world.rig.node);

    buffer_append(&world.digests, &now, sizeof now);
    __real_log_append(log, record);
}

static void cut(struct seat *seat)
{
    if (!seat->connection)
        return;
    connection_close(seat->connection);
    seat->connection = NULL;
    buffer_free(&seat->sent);
    client_disconnect(&seat->player.client);
}

static void start(void)
{
    struct rig *rig = &world.rig;

    while (rig_start(rig) != MUSTER_OK) {
        if (!rig->disk->stopped)
            fail_msg("%s", rig->error.text);
        fake_disk_power_cut(rig->disk);
    }
    uint64_t records = log_durable(rig->log);
    require(records >= world.acknowledged && records <= world.digests.size / sizeof records);
    require(digest(rig->node) == (records ? ((uint64_t *)world.digests.data)[records - 1] : 0));
    buffer_truncate(&world.digests, records * sizeof records);
    world.acknowledged = records;
}

static void crash(void)
{
    struct rig *rig = &world.rig;

    world.acknowledged = log_durable(rig->log);
    world.snapshots += log_stats(rig->log).snapshots;
    world.crashes++;
    for (int i = 0; i < PLAYERS; i++)
        cut(&world.seats[i]);
    rig_kill(rig);
    (below(4) ? fake_disk_power_cut : fake_disk_restart)(rig->disk);
    if (below(4) == 0)
        rig->disk->stop_in = 1 + below(6); /* again, perhaps while it recovers */
    start();
}

/* Any part of what there is, or all of it. */
static size_t some_of(size_t size)
{
    return below(3) ? size : (size_t)below(size + 1);
}

static void carry_requests(struct seat *seat)
{
    struct slice bytes;
    struct error error;

    require(!client_output(&seat->player.client, 1, &bytes, &error));
    buffer_append(&seat->sent, bytes.data, bytes.size);
    client_sent(&seat->player.client, bytes.size);
    size_t size = connection_wants_input(seat->connection) ? some_of(seat->sent.size) : 0;
    if (size > 0)
        connection_receive(seat->connection, (struct slice){seat->sent.data, size});
    buffer_consume(&seat->sent, size);
}

static void carry_replies(struct seat *seat)
{
    struct slice bytes = connection_output(seat->connection);
    struct error error;

    bytes.size = some_of(bytes.size);
    int status = bytes.size ? client_receive(&seat->player.client, bytes, &error) : MUSTER_OK;
    if (status && !(status == MUSTER_ENOMEM && seat->player.may_be_refused))
        fail_msg("%s", error.text);
    connection_sent(seat->connection, bytes.size);
    if (status || connection_ended(seat->connection))
        cut(seat);
}

/* One small event, with no new fault. */
static void tick(void)
{
    struct rig *rig = &world.rig;
    struct seat *seat = &world.seats[below(PLAYERS)];
    uint64_t choice = below(16);

    if (choice < 5) {
        rig_step(rig, (enum log_lane)(choice % LOG_LANES));
    } else if (choice < 8) {
        rig_advance(rig, (int64_t)below(4));
        node_turn(rig->node);
    } else if (!seat->connection) {
        require((seat->connection = connection_open(rig->node, seat)));
        client_connect(&seat->player.client);
    } else {
        (choice < 12 ? carry_requests : carry_replies)(seat);
    }
    if (rig->disk->stopped || node_failure(rig->node))
        crash();
}

static void finish_errands(void)
{
    for (int i = 0, ticks = 0; i < PLAYERS; ticks++) {
        require(ticks < 200000);
        tick();
        player_return(&world.seats[i].player);
        client_cancel_waits(&world.seats[i].player.client);
        i += world.seats[i].player.errands == 0;
    }
}

static void heal_and_audit(void)
{
    struct player *sweeper = &world.seats[0].player;
    const struct ledger *ledger = &world.ledger;

    world.rig.disk->capacity_bytes = UINT64_MAX;
    world.rig.node->memory.fail_in = 0;
    finish_errands();
    for (int i = 0; i < PLAYERS; i++)
        cut(&world.seats[i]); /* which ends any hold whose put-back was refused */
    for (int rounds = 0; rounds == 0 || spaces_population(&world.rig.node->spaces); rounds++) {
        require(rounds < 1000);
        rig_advance(&world.rig, 100);
        player_sweep(sweeper);
        finish_errands();
    }
    for (int job = 0; job < ledger->jobs; job++)
        require(ledger->consumed[job] == ledger->written[job]);
}

static void begin_world(uint64_t seed, uint64_t stop_at, bool may_be_refused)
{
    running.seed = seed;
    running.stop_at = stop_at;
    world = (struct world){.random = seed};
    rig_init(&world.rig, seed, true);
    world.rig.unit_bytes = 4096;
    world.rig.options.slice = 1 + (int64_t)below(8);
    world.rig.disk->stop_in = stop_at;
    for (int i = 0; i < PLAYERS; i++) {
        struct player *player = &world.seats[i].player;
        *player = (struct player){
            .ledger = &world.ledger, .random = &world.random, .may_be_refused = may_be_refused};
        client_init(&player->client);
    }
    start();
}

static void end_world(void)
{
    heal_and_audit();
    world.snapshots += log_stats(world.rig.log).snapshots;
    for (int i = 0; i < PLAYERS; i++) {
        cut(&world.seats[i]);
        client_free(&world.seats[i].player.client);
    }
    rig_free(&world.rig);
    buffer_free(&world.digests);
    running.seed = 0;
}

static void play(int steps, void (*fault)(void))
{
    for (; steps > 0; steps--) {
        if (below(8) == 0)
            player_play(&world.seats[below(PLAYERS)].player);
        if (below(300) == 0)
            cut(&world.seats[below(PLAYERS)]);
        if (fault && below(400) == 0)
            fault();
        tick();
    }
}

static uint64_t seeds(uint64_t usual)
{
    const char *asked = getenv("MUSTER_SEEDS");
    return asked ? strtoull(asked, NULL, 10) : usual;
}

TEST(a_crash_at_any_disk_operation_loses_and_repeats_nothing)
{
    uint64_t stop_at = 1;

    for (bool struck = true; struck; stop_at++) {
        begin_world(7, stop_at, false);
        play(5000, NULL);
        struck = world.rig.disk->stop_in == 0 || world.crashes > 0;
        end_world();
    }
    assert_true(stop_at > 300 && world.snapshots > 0);
}

static void break_the_disk(void)
{
    struct fake_disk *disk = world.rig.disk;
    uint64_t choice = below(4);

    *(choice == 0   ? &disk->fail_sync_in
      : choice == 1 ? &disk->fail_write_in
                    : &disk->stop_in) = 1 + below(20);
}

TEST(repeated_crashes_and_failed_syncs_lose_and_repeat_nothing)
{
    uint64_t crashes = 0, snapshots = 0, returns = 0, lost_leases = 0, count = seeds(25);

    for (uint64_t seed = 1; seed <= count; seed++) {
        begin_world(seed, 0, false);
        play(20000, break_the_disk);
        end_world();
        crashes += world.crashes, snapshots += world.snapshots;
        returns += world.ledger.returns, lost_leases += world.ledger.lost_leases;
    }
    assert_true(crashes > count && snapshots > count && returns > count && lost_leases > count);
}

static void run_short(void)
{
    struct fake_disk *disk = world.rig.disk;
    uint64_t choice = below(8);

    if (choice < 5)
        world.rig.node->memory.fail_in = 1 + below(8);
    else if (choice < 7)
        disk->capacity_bytes = choice == 5 ? UINT64_MAX : fake_disk_used_bytes(disk) - below(4096);
    else
        disk->stop_in = 1 + below(20);
}

TEST(a_full_disk_and_failing_memory_refuse_and_lose_nothing)
{
    uint64_t refusals = 0, count = seeds(25);

    for (uint64_t seed = 1; seed <= count; seed++) {
        begin_world(seed, 0, true);
        play(20000, run_short);
        end_world();
        refusals += world.ledger.refusals;
    }
    assert_true(refusals > count);
}

static int name_the_seed(void **state)
{
    (void)state;
    if (running.seed)
        print_error("seed %llu, disk stopped at operation %llu\n", (unsigned long long)running.seed,
                    (unsigned long long)running.stop_at);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_crash_at_any_disk_operation_loses_and_repeats_nothing,
                                  name_the_seed),
        cmocka_unit_test_teardown(repeated_crashes_and_failed_syncs_lose_and_repeat_nothing,
                                  name_the_seed),
        cmocka_unit_test_teardown(a_full_disk_and_failing_memory_refuse_and_lose_nothing,
                                  name_the_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
