/* What groups share: a socket's hints, and the thread. */
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/io/station.h"
#include "tests/api/party.h"

struct lodger {
    struct tenant tenant;
    int hints;
    struct place hinted;
};

static void on_datagram(void *owner, const struct place *from, struct slice datagram)
{
    (void)owner, (void)from, (void)datagram;
}

static void on_unreachable(void *owner, const struct place *place)
{
    struct lodger *lodger = owner;

    lodger->hints++;
    lodger->hinted = *place;
}

static struct place place_at(int n)
{
    struct sockaddr_in at = socket_address(n);
    return ip_place_of((struct sockaddr *)&at);
}

/* The kernel reports an unreachable port by failing the next send, wherever that is to. */
static void send_to_dead_then_live(struct udp *udp)
{
    struct place dead = place_at(1), live = place_at(2);
    int fd = socket_at(2);
    char got = 0;

    *udp_reserve(udp, 1) = 'x';
    udp_queue(udp, &dead, 1);
    udp_flush(udp);
    *udp_reserve(udp, 1) = 'y';
    udp_queue(udp, &live, 1);
    udp_flush(udp);
    EVENTUALLY(recv(fd, &got, 1, MSG_DONTWAIT) == 1);
    assert_int_equal(got, 'y');
    close(fd);
}

TEST(every_group_on_a_socket_hears_of_a_closed_port_and_no_other_datagram_is_lost)
{
    static const struct udp_events events = {on_datagram, on_unreachable};
    struct place own = place_at(0), dead = place_at(1);
    struct lodger lodgers[2] = {0};
    struct station *station;
    struct error error;
    uv_loop_t loop;

    CHECK(uv_loop_init(&loop) == 0);
    OK(station_enter(&station, &loop, &error));
    for (size_t i = 0; i < COUNT_OF(lodgers); i++) {
        lodgers[i].tenant = (struct tenant){.tag = i, .events = &events, .owner = &lodgers[i]};
        OK(station_attach(station, &lodgers[i].tenant, &own, &error));
    }
    for (int round = 1; round <= 2; round++) {
        send_to_dead_then_live(lodgers[0].tenant.udp);
        EVENTUALLY((uv_run(&loop, UV_RUN_NOWAIT), lodgers[0].hints == round));
    }
    for (size_t i = 0; i < COUNT_OF(lodgers); i++) {
        CHECK(lodgers[i].hints == 2 && place_equal(&lodgers[i].hinted, &dead));
        station_detach(&lodgers[i].tenant);
    }
    station_leave(station);
    runner_unlock(station_runner(station));
    uv_run(&loop, UV_RUN_DEFAULT);
    CHECK(uv_loop_close(&loop) == 0);
}

static atomic_bool parked, forked, paired;

/* A sanitizer's allocator does not survive a fork in its midst, so the thread waits here for it. */
static void park(muster_group *group, const muster_group_event *event, void *arg)
{
    (void)group, (void)arg;
    parked = true;
    EVENTUALLY(atomic_load(&forked));
    if (event->kind == MUSTER_GROUP_VIEW && event->view->count == 2)
        paired = true;
}

TEST(a_forked_child_joins_with_a_thread_of_its_own)
{
#ifdef __SANITIZE_THREAD__ /* it cannot follow a thread in the child of a process that has several \
                            */
    skip();
#endif
    muster_group *member = join("g", OPTIONS(.on_event = park));
    int status;

    EVENTUALLY(atomic_load(&parked));
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(PATIENCE_MS / 1000);
        muster_group *own = join("g", NULL);
        await_view(own, 2);
        muster_group_close(own);
        _exit(0);
    }
    forked = true;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    EVENTUALLY(atomic_load(&paired));
    muster_group_close(member);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NOWHERE(every_group_on_a_socket_hears_of_a_closed_port_and_no_other_datagram_is_lost),
        NOWHERE(a_forked_child_joins_with_a_thread_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
