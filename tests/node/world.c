#include "tests/node/world.h"

#include "base/random.h"
#include "tests/node/digest.h"
#include "tests/support/test.h"

struct world world;

static struct {
    uint64_t seed, stop_at;
} running;

static uint64_t below(uint64_t bound)
{
    return random_below(&world.random, bound);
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

void world_cut(struct seat *seat)
{
    if (!seat->connection)
        return;
    connection_close(seat->connection);
    seat->connection = NULL;
    buffer_free(&seat->sent);
    client_disconnect(seat->client);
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
    for (int i = 0; i < SEATS; i++)
        world_cut(&world.seats[i]);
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

    require(!client_output(seat->client, 1, &bytes, &error));
    buffer_append(&seat->sent, bytes.data, bytes.size);
    client_sent(seat->client, bytes.size);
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
    int status = bytes.size ? client_receive(seat->client, bytes, &error) : MUSTER_OK;
    if (status && !(status == MUSTER_ENOMEM && world.may_be_refused))
        fail_msg("%s", error.text);
    connection_sent(seat->connection, bytes.size);
    if (status || connection_ended(seat->connection))
        world_cut(seat);
}

void world_tick(void)
{
    struct rig *rig = &world.rig;
    struct seat *seat = &world.seats[below(SEATS)];
    uint64_t choice = below(16);

    if (choice < 5) {
        rig_step(rig, (enum log_lane)(choice % LOG_LANES));
    } else if (choice < 8) {
        rig_advance(rig, (int64_t)below(4));
        node_turn(rig->node);
    } else if (!seat->connection) {
        require((seat->connection = connection_open(rig->node, seat)));
        client_connect(seat->client);
    } else {
        (choice < 12 ? carry_requests : carry_replies)(seat);
    }
    if (rig->disk->stopped || node_failure(rig->node))
        crash();
}

void world_begin(uint64_t seed, uint64_t stop_at, bool may_be_refused)
{
    running.seed = seed;
    running.stop_at = stop_at;
    world = (struct world){.random = seed, .may_be_refused = may_be_refused};
    rig_init(&world.rig, seed, true);
    world.rig.unit_bytes = 4096;
    world.rig.options.slice = 1 + (int64_t)below(8);
    world.rig.disk->stop_in = stop_at;
    start();
}

void world_end(void)
{
    world.snapshots += log_stats(world.rig.log).snapshots;
    for (int i = 0; i < SEATS; i++) {
        world_cut(&world.seats[i]);
        client_free(world.seats[i].client);
    }
    rig_free(&world.rig);
    buffer_free(&world.digests);
    running.seed = 0;
}

void world_play(int steps, void (*move)(size_t seat), void (*fault)(void))
{
    for (; steps > 0; steps--) {
        if (below(8) == 0)
            move(below(SEATS));
        if (below(300) == 0)
            world_cut(&world.seats[below(SEATS)]);
        if (fault && below(400) == 0)
            fault();
        world_tick();
    }
}

void world_break_the_disk(void)
{
    struct fake_disk *disk = world.rig.disk;
    uint64_t choice = below(4);

    *(choice == 0   ? &disk->fail_sync_in
      : choice == 1 ? &disk->fail_write_in
                    : &disk->stop_in) = 1 + below(20);
}

void world_run_short(void)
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

void world_heal(void)
{
    world.rig.disk->capacity_bytes = UINT64_MAX;
    world.rig.node->memory.fail_in = 0;
}

uint64_t world_seeds(uint64_t usual)
{
    const char *asked = getenv("MUSTER_SEEDS");
    return asked ? strtoull(asked, NULL, 10) : usual;
}

int world_name_the_seed(void **state)
{
    (void)state;
    if (running.seed)
        print_error("seed %llu, disk stopped at operation %llu\n", (unsigned long long)running.seed,
                    (unsigned long long)running.stop_at);
    return 0;
}
