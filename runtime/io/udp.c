#include "runtime/io/udp.h"

#include <assert.h>
#include <errno.h>
#include <linux/errqueue.h>
#include <netinet/udp.h>
#include <stdalign.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SOCKET_BUFFER_BYTES = 4 << 20,
    PACKET_BYTES = 64 << 10,
    RUN_DATAGRAMS = 52, /* of the largest size, in one packet */
    RUNS = 256,
    QUEUE_BYTES = 2 * RUN_DATAGRAMS * UDP_DATAGRAM_BYTES,
    READ_PACKETS = 16,
    READS_PER_POLL = 64, /* so that a flood cannot starve the loop */
};

struct control {
    alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int))];
};

/* Datagrams for one place. All have the size of the first, but the last may be shorter. */
struct udp_run {
    struct place to;
    size_t count;
    union ip_address address;
    struct control control;
    struct iovec datagrams[RUN_DATAGRAMS];
};

struct udp {
    uv_poll_t poll;
    int fd;
    struct udp_options options;
    bool segments; /* the kernel can split a run */
    unsigned aimed_interface;
    int aimed_ttl;

    size_t run_count, queued_bytes, reserved_at;
    struct udp_run runs[RUNS];
    char queue[QUEUE_BYTES];
    char packets[READ_PACKETS][PACKET_BYTES];
};

/* Sending */

static struct msghdr message_of(struct udp_run *run)
{
    struct msghdr message = {
        .msg_name = &run->address,
        .msg_namelen = ip_address_of(&run->to, &run->address),
        .msg_iov = run->datagrams,
        .msg_iovlen = run->count,
    };
    uint16_t size = (uint16_t)run->datagrams[0].iov_len;

    if (run->count > 1) {
        run->control = (struct control){0};
        message.msg_control = run->control.bytes;
        message.msg_controllen = CMSG_SPACE(sizeof size);
        struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        header->cmsg_level = SOL_UDP;
        header->cmsg_type = UDP_SEGMENT;
        header->cmsg_len = CMSG_LEN(sizeof size);
        memcpy(CMSG_DATA(header), &size, sizeof size);
    }
    return message;
}

/* Some devices and tunnels refuse runs. If they take the datagrams singly, that was the reason. */
static void send_singly(struct udp *udp, const struct msghdr *run)
{
    for (size_t i = 0; i < run->msg_iovlen; i++) {
        const struct iovec *datagram = &run->msg_iov[i];
        if (sendto(udp->fd, datagram->iov_base, datagram->iov_len, 0, run->msg_name,
                   run->msg_namelen) > 0)
            udp->segments = false;
    }
}

/* Returns how many of the messages it has done with. */
static size_t send_some(struct udp *udp, struct mmsghdr *messages, size_t count)
{
    int sent = sendmmsg(udp->fd, messages, (unsigned)count, 0);

    /* The first failure may be only the news of an earlier datagram, to some other place. */
    if (sent < 0)
        sent = sendmmsg(udp->fd, messages, (unsigned)count, 0);
    if (sent < 0 && messages->msg_hdr.msg_iovlen > 1 && (errno == EIO || errno == EINVAL))
        send_singly(udp, &messages->msg_hdr);
    return sent > 0 ? (size_t)sent : 1;
}

void udp_flush(struct udp *udp)
{
    struct mmsghdr messages[RUNS];

    for (size_t i = 0; i < udp->run_count; i++)
        messages[i] = (struct mmsghdr){.msg_hdr = message_of(&udp->runs[i])};
    for (size_t done = 0; done < udp->run_count;)
        done += send_some(udp, messages + done, udp->run_count - done);
    udp->run_count = udp->queued_bytes = 0;
}

char *udp_reserve(struct udp *udp, size_t count)
{
    assert(count <= RUNS);
    if (udp->queued_bytes + UDP_DATAGRAM_BYTES > QUEUE_BYTES || udp->run_count + count > RUNS)
        udp_flush(udp);
    udp->reserved_at = udp->queued_bytes;
    return udp->queue + udp->reserved_at;
}

static bool can_extend(const struct udp_run *run, size_t size)
{
    size_t each = run->datagrams[0].iov_len;
    return run->count < RUN_DATAGRAMS && size <= each &&
           run->datagrams[run->count - 1].iov_len == each;
}

/* Only a place's latest run may grow, so that its datagrams stay in order. */
static struct udp_run *run_for(struct udp *udp, const struct place *to, size_t size)
{
    size_t after = udp->segments ? udp->run_count : 0;

    while (after > 0 && !place_equal(&udp->runs[after - 1].to, to))
        after--;
    if (after > 0 && can_extend(&udp->runs[after - 1], size))
        return &udp->runs[after - 1];
    struct udp_run *run = &udp->runs[udp->run_count++];
    run->to = *to;
    run->count = 0;
    return run;
}

void udp_queue(struct udp *udp, const struct place *to, size_t size)
{
    assert(size > 0 && size <= UDP_DATAGRAM_BYTES && udp->run_count < RUNS);
    struct udp_run *run = run_for(udp, to, size);

    run->datagrams[run->count++] = (struct iovec){udp->queue + udp->reserved_at, size};
    udp->queued_bytes = udp->reserved_at + size;
}

static int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value);
}

void udp_aim(struct udp *udp, unsigned interface, int ttl)
{
    if (interface == udp->aimed_interface && ttl == udp->aimed_ttl)
        return;
    udp_flush(udp);
    udp->aimed_interface = interface;
    udp->aimed_ttl = ttl;
    if (ip_family(&udp->options.place) == AF_INET) {
        struct ip_mreqn way = {.imr_ifindex = (int)interface};
        setsockopt(udp->fd, IPPROTO_IP, IP_MULTICAST_IF, &way, sizeof way);
        set_option(udp->fd, IPPROTO_IP, IP_MULTICAST_TTL, ttl);
    } else {
        set_option(udp->fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, (int)interface);
        set_option(udp->fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, ttl);
    }
}

/* Receiving */

/* A packet is one datagram, or a run that the kernel has kept together or put together. */
static void split_packet(struct udp *udp, struct msghdr *message, size_t size)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);
    const char *packet = message->msg_iov->iov_base;
    struct place from = ip_place_of(message->msg_name);
    int segment = 0;

    if (header && header->cmsg_level == SOL_UDP && header->cmsg_type == UDP_GRO)
        memcpy(&segment, CMSG_DATA(header), sizeof segment);
    size_t each = segment > 0 ? (size_t)segment : size;
    for (size_t at = 0; at < size && each <= UDP_DATAGRAM_BYTES; at += each)
        udp->options.events->on_datagram(udp->options.owner, &from,
                                         (struct slice){packet + at, MIN(each, size - at)});
}

/* False once the socket is empty. */
static bool read_packets(struct udp *udp)
{
    struct mmsghdr messages[READ_PACKETS];
    struct iovec packets[READ_PACKETS];
    union ip_address senders[READ_PACKETS];
    struct control controls[READ_PACKETS];

    for (size_t i = 0; i < READ_PACKETS; i++) {
        packets[i] = (struct iovec){udp->packets[i], PACKET_BYTES};
        messages[i].msg_hdr = (struct msghdr){
            .msg_name = &senders[i],
            .msg_namelen = sizeof senders[i],
            .msg_iov = &packets[i],
            .msg_iovlen = 1,
            .msg_control = controls[i].bytes,
            .msg_controllen = sizeof controls[i].bytes,
        };
    }
    int count = recvmmsg(udp->fd, messages, READ_PACKETS, 0, NULL);
    if (count < 0)
        return errno != EAGAIN;
    for (int i = 0; i < count; i++)
        split_packet(udp, &messages[i].msg_hdr, messages[i].msg_len);
    return count == READ_PACKETS;
}

/* False once there are no more. */
static bool read_error(struct udp *udp)
{
    struct sock_extended_err report;
    union ip_address to;
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof report + sizeof to)];
    struct msghdr message = {
        .msg_name = &to,
        .msg_namelen = sizeof to,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };

    if (recvmsg(udp->fd, &message, MSG_ERRQUEUE) < 0)
        return false;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (!header || header->cmsg_len < CMSG_LEN(sizeof report))
        return true;
    memcpy(&report, CMSG_DATA(header), sizeof report);
    if (report.ee_errno == ECONNREFUSED && udp->options.events->on_unreachable) {
        struct place place = ip_place_of(&to.any);
        udp->options.events->on_unreachable(udp->options.owner, &place);
    }
    return true;
}

static void on_poll(uv_poll_t *poll, int status, int ready)
{
    struct udp *udp = poll->data;

    (void)ready;
    if (status < 0) { /* libuv takes a queued error for the socket's end, and stops polling */
        for (int i = 0; i < READS_PER_POLL && read_error(udp); i++) {
        }
        uv_poll_start(poll, UV_READABLE, on_poll);
    }
    for (int i = 0; i < READS_PER_POLL && read_packets(udp); i++) {
    }
}

/* Opening */

/* None of this is needed for correctness, so a kernel may refuse any of it. */
static void tune(struct udp *udp)
{
    int fd = udp->fd;

    if (set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, SOCKET_BUFFER_BYTES))
        set_option(fd, SOL_SOCKET, SO_RCVBUF, SOCKET_BUFFER_BYTES);
    if (set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, SOCKET_BUFFER_BYTES))
        set_option(fd, SOL_SOCKET, SO_SNDBUF, SOCKET_BUFFER_BYTES);
    set_option(fd, SOL_UDP, UDP_GRO, 1);
    udp->segments = set_option(fd, SOL_UDP, UDP_SEGMENT, 0) == 0;

    /* "Probe" never fragments, and ignores reports of a smaller path, which anyone can forge. */
    if (ip_family(&udp->options.place) == AF_INET) {
        set_option(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
        set_option(fd, IPPROTO_IP, IP_RECVERR, 1);
        set_option(fd, IPPROTO_IP, IP_MULTICAST_ALL, 0);
    } else {
        set_option(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
        set_option(fd, IPPROTO_IPV6, IPV6_RECVERR, 1);
    }
}

static int bind_unicast(struct udp *udp)
{
    union ip_address address;
    socklen_t size = ip_address_of(&udp->options.place, &address);

    if (bind(udp->fd, &address.any, size) || getsockname(udp->fd, &address.any, &size))
        return -1;
    udp->options.place = ip_place_of(&address.any);
    return 0;
}

static int bind_multicast(struct udp *udp)
{
    union ip_address address;
    socklen_t size = ip_address_of(&udp->options.place, &address);
    struct group_req request = {.gr_interface = udp->options.interface};
    bool v4 = address.any.sa_family == AF_INET;

    if (!v4)
        address.v6.sin6_scope_id = udp->options.interface;
    memcpy(&request.gr_group, &address, size);
    if (set_option(udp->fd, SOL_SOCKET, SO_REUSEADDR, 1) || bind(udp->fd, &address.any, size))
        return -1;
    return setsockopt(udp->fd, v4 ? IPPROTO_IP : IPPROTO_IPV6, MCAST_JOIN_GROUP, &request,
                      sizeof request);
}

/* Returns 0 or an errno. */
static int start(struct udp *udp, uv_loop_t *loop)
{
    const struct place *place = &udp->options.place;

    if ((udp->fd = socket(ip_family(place), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) < 0)
        return errno;
    tune(udp);
    bool bound = (ip_is_multicast(place) ? bind_multicast(udp) : bind_unicast(udp)) == 0;
    int failed = bound ? -uv_poll_init_socket(loop, &udp->poll, udp->fd) : errno;
    if (failed)
        close(udp->fd);
    return failed;
}

int udp_open(struct udp **udp, uv_loop_t *loop, const struct udp_options *options,
             struct error *error)
{
    struct udp *made = calloc(1, sizeof *made);

    if (!made)
        return error_no_memory(error);
    made->options = *options;
    int failed = start(made, loop);
    if (failed) {
        free(made);
        return error_set(error, failed == EADDRINUSE ? MUSTER_EBUSY : MUSTER_EIO,
                         "cannot bind %s: %s", ip_text(&options->place).text,
                         failed == EADDRNOTAVAIL ? "it is not an address of this machine"
                                                 : strerror(failed));
    }
    made->poll.data = made;
    uv_poll_start(&made->poll, UV_READABLE, on_poll);
    *udp = made;
    return MUSTER_OK;
}

const struct place *udp_place(const struct udp *udp)
{
    return &udp->options.place;
}

static void on_closed(uv_handle_t *poll)
{
    free(poll->data);
}

void udp_close(struct udp *udp)
{
    udp_flush(udp);
    uv_close((uv_handle_t *)&udp->poll, on_closed);
    close(udp->fd);
}
