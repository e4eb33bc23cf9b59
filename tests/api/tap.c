#include "tests/api/tap.h"

#include <errno.h>
#include <sys/socket.h>

static struct tapped recording[4096];
static atomic_size_t count, longest_run;
static atomic_bool refusing_runs;

int __real_sendmmsg(int fd, struct mmsghdr *messages, unsigned size, int flags);
int __wrap_sendmmsg(int fd, struct mmsghdr *messages, unsigned size, int flags);

static void record(in_port_t from, const struct msghdr *message)
{
    for (size_t i = 0; i < message->msg_iovlen && count < COUNT_OF(recording); i++, count++) {
        struct tapped *datagram = &recording[count];
        CHECK(message->msg_iov[i].iov_len <= 1232);
        datagram->from = from;
        datagram->to = ((const struct sockaddr_in *)message->msg_name)->sin_port;
        datagram->size = message->msg_iov[i].iov_len;
        memcpy(datagram->bytes, message->msg_iov[i].iov_base, datagram->size);
    }
    if (message->msg_iovlen > longest_run)
        longest_run = message->msg_iovlen;
}

/* One message at a time, which the caller must allow for. */
int __wrap_sendmmsg(int fd, struct mmsghdr *messages, unsigned size, int flags)
{
    struct sockaddr_in own = {0};

    CHECK(size > 0 && getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) == 0);
    if (refusing_runs && messages->msg_hdr.msg_iovlen > 1) {
        errno = EIO;
        return -1;
    }
    record(own.sin_port, &messages->msg_hdr);
    return __real_sendmmsg(fd, messages, 1, flags);
}

void tap_restart(void)
{
    count = longest_run = 0;
}

size_t tap_count(void)
{
    return count;
}

const struct tapped *tap_at(size_t index)
{
    return &recording[index];
}

size_t tap_count_to(int n, int kind)
{
    size_t found = 0;

    CHECK(count < COUNT_OF(recording));
    for (size_t i = 0; i < count; i++)
        found += recording[i].to == socket_address(n).sin_port && recording[i].bytes[8] == kind;
    return found;
}

size_t tap_longest_run(void)
{
    return longest_run;
}

void tap_refuse_runs(bool refuse)
{
    refusing_runs = refuse;
}
