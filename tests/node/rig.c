#include "tests/node/rig.h"

#include "base/random.h"
#include "tests/support/test.h"

void rig_init(struct rig *rig, uint64_t seed, bool durable)
{
    *rig = (struct rig){
        .random = seed,
        .options = {.max_memory = 1 << 30, .max_connections = 100},
        .now.wall_ms = INT64_C(1700000000000),
        .disk = durable ? fake_disk_new(seed) : NULL,
    };
}

void rig_free(struct rig *rig)
{
    if (rig->node)
        rig_kill(rig);
    if (rig->disk)
        fake_disk_free(rig->disk);
}

int rig_recover(struct rig *rig)
{
    rig->options.seed = random_next(&rig->random);
    require((rig->node = node_new(&rig->options)));
    if (rig->disk) {
        struct log_options options = {&rig->disk->disk, NULL,        rig->options.seed,
                                      rig->unit_bytes,  node_replay, rig->node};
        int status = log_open(&rig->log, &options, &rig->error);
        if (status) {
            node_free(rig->node);
            rig->node = NULL;
            return status;
        }
    }
    return MUSTER_OK;
}

int rig_start(struct rig *rig)
{
    int status = rig_recover(rig);

    if (status)
        return status;
    assert_int_equal(node_start(rig->node, rig->log, &rig->error), MUSTER_OK);
    rig->now.steady_ms = 0;
    node_set_time(rig->node, rig->now);
    return MUSTER_OK;
}

void rig_kill(struct rig *rig)
{
    node_free(rig->node);
    if (rig->log)
        log_close(rig->log);
    rig->node = NULL;
    rig->log = NULL;
    memset(rig->jobs, 0, sizeof rig->jobs);
}

void rig_advance(struct rig *rig, int64_t ms)
{
    rig->now.steady_ms += ms;
    rig->now.wall_ms += ms;
    if (rig->node)
        node_set_time(rig->node, rig->now);
}

bool rig_step(struct rig *rig, enum log_lane lane)
{
    struct log_job **job = &rig->jobs[lane];

    if (!rig->log)
        return false;
    if (!*job) {
        rig->ran[lane] = false;
        return (*job = log_job_next(rig->log, lane));
    }
    if (rig->ran[lane]) {
        log_job_done(rig->log, *job);
        *job = NULL;
    } else {
        log_job_run(*job);
        rig->ran[lane] = true;
    }
    return true;
}

void rig_settle(struct rig *rig)
{
    bool moved = true;

    for (int turns = 0; moved; turns++) {
        require(turns < 100000);
        node_turn(rig->node);
        moved = node_idle_ms(rig->node) == 0;
        for (int lane = 0; lane < LOG_LANES; lane++)
            do
                moved |= rig_step(rig, lane);
            while (rig->jobs[lane]);
    }
}
