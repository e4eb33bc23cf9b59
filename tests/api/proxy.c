#include "tests/api/proxy.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct relay {
    struct proxy *proxy;
    int client, node; /* or -1 */
    size_t bytes_left;
    unsigned seed;
};

/* Binds or connects a new socket. -1 if that fails. */
static int open_socket(const char *url, bool listens)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    const struct sockaddr *generic = (const struct sockaddr *)&name;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    CHECK(fd >= 0);
    snprintf(name.sun_path, sizeof name.sun_path, "%.100s", url + strlen("unix:"));
    if (listens ? !bind(fd, generic, sizeof name) && !listen(fd, 8)
                : !connect(fd, generic, sizeof name))
        return fd;
    close(fd);
    return -1;
}

static void cut(struct relay *relay)
{
    if (relay->client >= 0)
        close(relay->client);
    if (relay->node >= 0)
        close(relay->node);
    relay->client = relay->node = -1;
    relay->proxy->drops_requests = false;
    relay->proxy->drops_replies = false;
}

static void admit(struct relay *relay)
{
    struct proxy *proxy = relay->proxy;
    unsigned within = proxy->cuts_within;

    relay->client = accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC);
    relay->bytes_left = within ? 1 + (unsigned)rand_r(&relay->seed) % within : SIZE_MAX;
    if (proxy->refuses || (relay->node = open_socket(site.url, false)) < 0)
        cut(relay);
    else
        proxy->connections++;
}

static void pass(struct relay *relay, int from, int to, const atomic_bool *drops)
{
    char bytes[4096];
    ssize_t size =
        read(from, bytes, relay->bytes_left < sizeof bytes ? relay->bytes_left : sizeof bytes);

    if (size > 0 && *drops)
        relay->proxy->dropped_bytes += (size_t)size;
    else if (size <= 0 || send(to, bytes, (size_t)size, MSG_NOSIGNAL) != size ||
             (relay->bytes_left -= (size_t)size) == 0)
        cut(relay);
}

static void *run(void *arg)
{
    struct proxy *proxy = arg;
    struct relay relay = {proxy, .client = -1, .node = -1};

    for (char order;;) {
        struct pollfd fds[] = {{proxy->control[1], POLLIN, 0},
                               {relay.client >= 0 ? relay.client : proxy->listener, POLLIN, 0},
                               {relay.node, POLLIN, 0}};
        poll(fds, COUNT_OF(fds), -1);
        if (fds[0].revents) {
            cut(&relay);
            if (read(proxy->control[1], &order, 1) != 1)
                return NULL;
            CHECK(write(proxy->control[1], &order, 1) == 1);
        } else if (fds[1].revents && relay.client < 0) {
            admit(&relay);
        } else if (fds[1].revents) {
            pass(&relay, relay.client, relay.node, &proxy->drops_requests);
        } else if (fds[2].revents) {
            pass(&relay, relay.node, relay.client, &proxy->drops_replies);
        }
    }
}

void proxy_start(struct proxy *proxy)
{
    *proxy = (struct proxy){.url = site_path("unix:", "proxy")};
    CHECK((proxy->listener = open_socket(proxy->url, true)) >= 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, proxy->control) == 0);
    CHECK(pthread_create(&proxy->thread, NULL, run, proxy) == 0);
}

void proxy_stop(struct proxy *proxy)
{
    close(proxy->control[0]);
    pthread_join(proxy->thread, NULL);
    close(proxy->control[1]);
    close(proxy->listener);
}

void proxy_cut(struct proxy *proxy)
{
    char order = 0;
    CHECK(write(proxy->control[0], &order, 1) == 1 && read(proxy->control[0], &order, 1) == 1);
}
