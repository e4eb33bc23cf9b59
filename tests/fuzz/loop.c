#include "tests/fuzz/loop.h"

#include <poll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/random.h"

enum {
    START_MS = 1000000,
    CLOSING_MS = 100000,
    SPIN_TURNS = 100000,
};

static uv_loop_t own;
static int64_t now_ms;
static uint64_t luck;

/* This takes the C library's place for libuv's own timers too. libFuzzer goes by the wall clock. */
int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    if (clock_id != CLOCK_MONOTONIC && clock_id != CLOCK_MONOTONIC_COARSE)
        return (int)syscall(SYS_clock_gettime, clock_id, tp);
    *tp = (struct timespec){now_ms / 1000, now_ms % 1000 * 1000000};
    return 0;
}

int uv_gettimeofday(uv_timeval64_t *tv)
{
    *tv = (uv_timeval64_t){1700000000 + now_ms / 1000, (int32_t)(now_ms % 1000 * 1000)};
    return 0;
}

int uv_random(uv_loop_t *loop, uv_random_t *req, void *buf, size_t buflen, unsigned flags,
              uv_random_cb cb)
{
    (void)loop, (void)req, (void)flags, (void)cb;
    for (size_t i = 0; i < buflen; i++)
        ((uint8_t *)buf)[i] = (uint8_t)random_next(&luck);
    return 0;
}

uv_loop_t *loop_open(void)
{
    now_ms = START_MS;
    luck = 1;
    must(uv_loop_init(&own) == 0);
    return &own;
}

static bool has_work(void)
{
    struct pollfd events = {uv_backend_fd(&own), .events = POLLIN};

    return uv_backend_timeout(&own) == 0 || poll(&events, 1, 0) > 0;
}

void loop_settle(void)
{
    for (int turns = 0; uv_run(&own, UV_RUN_NOWAIT) && has_work(); turns++)
        must(turns < SPIN_TURNS);
}

void loop_pass(int64_t ms)
{
    now_ms += ms;
    loop_settle();
}

void loop_close(void)
{
    loop_settle();
    for (int64_t until_ms = now_ms + CLOSING_MS; uv_loop_alive(&own);) {
        must(now_ms < until_ms && uv_backend_timeout(&own) > 0);
        loop_pass(uv_backend_timeout(&own));
    }
    must(uv_loop_close(&own) == 0);
}
