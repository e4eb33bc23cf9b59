#include "runtime/program/bench/pacer.h"

#include <errno.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

enum {
    MS = 1000000,
    SECOND = 1000 * MS,
    MAX_WARM_UP_NS = SECOND,
    OVERTIME_NS = SECOND, /* for items that are overdue when the time is up */
    TICK_NS = MS / 10,
    MIN_INTERVAL_NS = TICK_NS / 5,
    BURST = 256, /* items for each socket, before the loop gets a turn to send them */
};

uint64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

/* Setting the timer also quiets it, which saves a read. */
static void arm(struct pacer *pacer, uint64_t at_ns)
{
    struct itimerspec when = {.it_value = {(time_t)(at_ns / SECOND), (long)(at_ns % SECOND)}};

    if (at_ns != pacer->armed_ns)
        timerfd_settime(pacer->timer, TFD_TIMER_ABSTIME, &when, NULL);
    pacer->armed_ns = at_ns;
}

static void on_timer(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    session_wake(CONTAINER_OF(poll, struct pacer, poll)->session);
}

int pacer_open(struct pacer *pacer, struct session *session)
{
    pacer->session = session;
    pacer->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    int error =
        pacer->timer < 0 ? errno : -uv_poll_init(&session->loop, &pacer->poll, pacer->timer);
    if (error && pacer->timer >= 0)
        close(pacer->timer);
    return error ? fail(EXIT_REFUSED, "cannot make a timer: %s", strerror(error)) : EXIT_DONE;
}

void pacer_close(struct pacer *pacer)
{
    uv_close((uv_handle_t *)&pacer->poll, NULL);
    session_turn(pacer->session);
    close(pacer->timer);
}

void pacer_begin(struct pacer *pacer, double rate, int64_t time_ms)
{
    uint64_t time_ns = (uint64_t)time_ms * MS;

    pacer->interval_ns = rate > 0 ? SECOND / rate : 0;
    pacer->origin_ns = now_ns();
    pacer->from_ns = pacer->origin_ns + MIN(time_ns / 3, MAX_WARM_UP_NS);
    pacer->until_ns = pacer->from_ns + time_ns;
    pacer->started_before = pacer->started;
    pacer->full = false;
    uv_poll_start(&pacer->poll, UV_READABLE, on_timer);
}

void pacer_end(struct pacer *pacer)
{
    uv_poll_stop(&pacer->poll);
}

static bool is_measured(const struct pacer *pacer, uint64_t time_ns)
{
    return time_ns >= pacer->from_ns && time_ns < pacer->until_ns;
}

static uint64_t next_due(const struct pacer *pacer, uint64_t now)
{
    double turn = (double)(pacer->started - pacer->started_before);
    return pacer->interval_ns > 0 ? pacer->origin_ns + (uint64_t)(turn * pacer->interval_ns) : now;
}

/* Items that come thick start together. Otherwise we would never sleep, and would hog a core. */
static uint64_t start_time(const struct pacer *pacer, uint64_t due)
{
    bool thick = pacer->interval_ns > 0 && pacer->interval_ns < MIN_INTERVAL_NS;
    return thick ? (due + TICK_NS - 1) / TICK_NS * TICK_NS : due;
}

static bool try_to_start(struct pacer *pacer, uint64_t due, uint64_t now, start_fn *start,
                         void *arg)
{
    bool timed = is_measured(pacer, due);

    if (pacer->full)
        pacer->room_ns = now;
    pacer->full = !start((struct bench_item){pacer->started, timed ? due : UNTIMED}, arg);
    if (pacer->full)
        return false;
    pacer->started++;
    if (pacer->interval_ns > 0 && timed)
        histogram_add(&pacer->figures.lateness, now - MAX(due, pacer->room_ns));
    return true;
}

bool pacer_advance(struct pacer *pacer, size_t sockets, start_fn *start, void *arg)
{
    uint64_t limit = pacer->until_ns + OVERTIME_NS;

    for (size_t i = 0; i < BURST * sockets; i++) {
        uint64_t now = now_ns(), due = next_due(pacer, now), at = start_time(pacer, due);
        if (due >= pacer->until_ns)
            return false;
        if (now >= limit) {
            double overdue_ns = (double)(pacer->until_ns - MAX(due, pacer->from_ns));
            pacer->figures.unsent = (uint64_t)((overdue_ns - 1) / pacer->interval_ns) + 1;
            return false;
        }
        if (at > now || !try_to_start(pacer, due, now, start, arg)) {
            arm(pacer, at > now ? at : limit);
            return true;
        }
    }
    session_wake(pacer->session);
    return true;
}

void pacer_note_arrival(struct pacer *pacer, uint64_t due_ns)
{
    uint64_t now = now_ns();

    pacer->figures.arrivals += is_measured(pacer, now);
    if (due_ns != UNTIMED)
        histogram_add(&pacer->figures.latency, now - MIN(due_ns, now));
}
