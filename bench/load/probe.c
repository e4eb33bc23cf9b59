#include "bench/load/probe.h"

/* Notes the time since `start_ns`, and returns the present. */
static uint64_t lap(struct probe *probe, uint64_t start_ns)
{
    uint64_t now_ns = uv_hrtime();
    if (now_ns - start_ns > probe->longest_ns)
        probe->longest_ns = now_ns - start_ns;
    return now_ns;
}

static void run(void *arg)
{
    struct probe *probe = arg;
    do {
        uint64_t start_ns = uv_hrtime();
        check(muster_write(probe->space, probe->tuple));
        start_ns = lap(probe, start_ns);
        check(muster_readf(probe->space, NULL, 0, "probe"));
        start_ns = lap(probe, start_ns);
        check(muster_takef(probe->space, NULL, 0, "probe"));
        lap(probe, start_ns);
        uv_sleep(1);
    } while (!probe->stopping);
}

void probe_start(struct probe *probe, const char *socket_path, bool transient)
{
    char url[256];
    snprintf(url, sizeof url, "unix:%s", socket_path);
    *probe = (struct probe){.tuple = must_have(muster_tuplef("probe"))};
    muster_tuple_set_transient(probe->tuple, transient);
    check(muster_open(&probe->space, url, &(muster_options){.space = transient ? "loop" : "disk"}));
    if (uv_thread_create(&probe->thread, run, probe))
        errx(EXIT_FAILURE, "cannot start a thread");
}

double probe_stop(struct probe *probe)
{
    probe->stopping = true;
    uv_thread_join(&probe->thread);
    muster_close(probe->space);
    muster_tuple_free(probe->tuple);
    return (double)probe->longest_ns / 1e6;
}
