/*
 * What the kernel and the disk allow: system calls with no program around them.
 *
 *     sync append|overwrite BYTES             writes to a file in FOLDER, each with an fdatasync
 *     trips unix|tcp|udp one|two              round trips of one payload, on that many cores
 *     echoes unix|tcp SOCKETS BYTES           the same on each of many sockets, through epoll
 *     datagrams single|segmented|coalesced    full datagrams that are received from a flood
 */
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <uv.h>

#include "bench/load/common.h"

enum {
    FILE_BYTES = 8 << 20,
    DATAGRAM_BYTES = 1200,
    SEGMENTS = 50,
    MAX_SOCKETS = 256,
};

static char buffer[64 * 1024];

struct watch {
    uint64_t from_ns, until_ns, items;
};

static ssize_t must(ssize_t result, const char *call)
{
    if (result < 0)
        err(EXIT_FAILURE, "%s", call);
    return result;
}

static bool is(const char *word, const char *text)
{
    return strcmp(word, text) == 0;
}

/* Counts these items unless it is still warming up. False once the time is over. */
static bool count(struct watch *watch, uint64_t items)
{
    uint64_t now_ns = uv_hrtime();
    if (now_ns >= watch->until_ns)
        return false;
    watch->items += now_ns >= watch->from_ns ? items : 0;
    return true;
}

static size_t parse_up_to(const char *word, size_t most)
{
    size_t number = parse_count(word);
    if (number > most)
        errx(2, "%s is more than %zu", word, most);
    return number;
}

static void start(struct watch *watch)
{
    uint64_t now_ns = uv_hrtime();
    watch->from_ns += now_ns;
    watch->until_ns += now_ns;
}

static void syncs(struct watch *watch, const char *folder, bool overwrite, size_t size)
{
    must(chdir(folder), folder);
    int file = (int)must(open("syncs", O_WRONLY | O_CREAT | O_EXCL, 0600), "open");
    must(unlink("syncs"), "unlink");
    for (size_t at = 0; overwrite && at < FILE_BYTES; at += 4096)
        must(write(file, buffer, 4096), "write");
    must(fsync(file), "fsync");

    size_t at = 0;
    for (start(watch); count(watch, at > 0); at += size) {
        must(pwrite(file, buffer, size, (off_t)(overwrite ? at % (FILE_BYTES - size) : at)),
             "pwrite");
        must(fdatasync(file), "fdatasync");
    }
}

static int bound_socket(int type, struct sockaddr_in *address)
{
    socklen_t size = sizeof *address;
    *address =
        (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = (int)must(socket(AF_INET, type, 0), "socket");
    must(bind(fd, (struct sockaddr *)address, size), "bind");
    must(getsockname(fd, (struct sockaddr *)address, &size), "getsockname");
    return fd;
}

static void set_option(int fd, int level, int name, int value)
{
    must(setsockopt(fd, level, name, &value, sizeof value), "setsockopt");
}

static void connect_pair(const char *transport, int ends[2])
{
    if (is(transport, "unix")) {
        must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
        return;
    }
    bool tcp = is(transport, "tcp");
    struct sockaddr_in addresses[2];
    for (int i = 0; i < 2; i++) {
        ends[i] = bound_socket(tcp ? SOCK_STREAM : SOCK_DGRAM, &addresses[i]);
        if (tcp)
            set_option(ends[i], IPPROTO_TCP, TCP_NODELAY, 1);
    }
    if (tcp)
        must(listen(ends[1], 1), "listen");
    must(connect(ends[0], (struct sockaddr *)&addresses[1], sizeof *addresses), "connect");
    if (tcp)
        ends[1] = (int)must(accept(ends[1], NULL, NULL), "accept");
    else
        must(connect(ends[1], (struct sockaddr *)&addresses[0], sizeof *addresses), "connect");
}

/* True in the child, which ends when we do. */
static bool fork_peer(void)
{
    pid_t parent = getpid();
    if (must(fork(), "fork") > 0)
        return false;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_SUCCESS);
    return true;
}

/* To the first or the last of the cores that we may use. */
static void pin(bool last)
{
    cpu_set_t cores;
    int chosen = -1;
    must(sched_getaffinity(0, sizeof cores, &cores), "sched_getaffinity");
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &cores) && (last || chosen < 0))
            chosen = core;
    CPU_ZERO(&cores);
    CPU_SET(chosen, &cores);
    must(sched_setaffinity(0, sizeof cores, &cores), "sched_setaffinity");
}

/* Sends back what has arrived, and returns its size. */
static size_t echo(int fd)
{
    size_t size = (size_t)must(read(fd, buffer, sizeof buffer), "read");
    return (size_t)must(write(fd, buffer, size), "write");
}

static void trips(struct watch *watch, const char *transport, bool two_cores)
{
    int ends[2];
    connect_pair(transport, ends);
    bool peer = fork_peer();
    pin(peer && two_cores);
    if (peer)
        for (;;)
            echo(ends[1]);
    must(write(ends[0], buffer, PAYLOAD_BYTES), "write");
    for (start(watch); count(watch, 1);)
        echo(ends[0]);
}

static size_t echo_ready(int epoll)
{
    struct epoll_event events[MAX_SOCKETS];
    size_t bytes = 0;
    for (int left = epoll_wait(epoll, events, MAX_SOCKETS, -1); left > 0;)
        bytes += echo(events[--left].data.fd);
    return bytes;
}

static void echoes(struct watch *watch, const char *transport, size_t sockets, size_t size)
{
    int epolls[2] = {(int)must(epoll_create1(0), "epoll"), (int)must(epoll_create1(0), "epoll")};
    for (size_t i = 0; i < sockets; i++) {
        int ends[2];
        connect_pair(transport, ends);
        for (int side = 0; side < 2; side++) {
            struct epoll_event event = {EPOLLIN, {.fd = ends[side]}};
            must(epoll_ctl(epolls[side], EPOLL_CTL_ADD, ends[side], &event), "epoll_ctl");
        }
        must(write(ends[0], buffer, size), "write");
    }
    if (fork_peer())
        for (;;)
            echo_ready(epolls[1]);
    for (start(watch); count(watch, echo_ready(epolls[0]));)
        continue;
    watch->items /= size;
}

static void datagrams(struct watch *watch, const char *how)
{
    bool segmented = !is(how, "single");
    int ends[2];
    connect_pair("udp", ends);
    set_option(ends[0], IPPROTO_UDP, UDP_GRO, is(how, "coalesced"));
    set_option(ends[1], IPPROTO_UDP, UDP_SEGMENT, segmented ? DATAGRAM_BYTES : 0);
    if (fork_peer())
        for (;;)
            must(write(ends[1], buffer, (segmented ? SEGMENTS : 1) * DATAGRAM_BYTES), "write");
    start(watch);
    while (count(watch, must(read(ends[0], buffer, sizeof buffer), "read") / DATAGRAM_BYTES))
        continue;
}

int main(int argc, char **argv)
{
    const char *kind = argc > 5 ? argv[4] : "";
    if (argc != (is(kind, "echoes") ? 8 : is(kind, "datagrams") ? 6 : 7))
        errx(2, "arguments: FOLDER WARM_UP_MS MEASURE_MS sync|trips|echoes|datagrams ...");
    uint64_t warm_up_ns = parse_count(argv[2]) * 1000000, time_ns = parse_count(argv[3]) * 1000000;
    struct watch watch = {warm_up_ns, warm_up_ns + time_ns, 0};

    alarm((unsigned)(watch.until_ns / 1000000000) + 30); /* in case the peer has failed */
    if (is(kind, "sync"))
        syncs(&watch, argv[1], is(argv[5], "overwrite"), parse_up_to(argv[6], sizeof buffer));
    else if (is(kind, "trips"))
        trips(&watch, argv[5], is(argv[6], "two"));
    else if (is(kind, "echoes"))
        echoes(&watch, argv[5], parse_up_to(argv[6], MAX_SOCKETS),
               parse_up_to(argv[7], sizeof buffer));
    else if (is(kind, "datagrams"))
        datagrams(&watch, argv[5]);
    else
        errx(2, "there is no measurement %s", kind);
    report(watch.items, time_ns);
    return EXIT_SUCCESS;
}
