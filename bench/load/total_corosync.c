/* Corosync's messages: libcpg in agreed order, through the daemon on this host. */
#include <corosync/cpg.h>
#include <err.h>
#include <stdlib.h>

#include "bench/load/total.h"

enum {
    RETRY_MS = 1 /* libcpg does not say when there is room again */
};

struct client {
    struct member *member;
    cpg_handle_t handle;
    uv_poll_t poll;
    uv_timer_t retry;
};

static void check(cs_error_t status)
{
    if (status != CS_OK)
        errx(EXIT_FAILURE, "libcpg failed with error %d", status);
}

static struct member *member_of(cpg_handle_t handle)
{
    void *member;
    check(cpg_context_get(handle, &member));
    return member;
}

static void on_message(cpg_handle_t handle, const struct cpg_name *group, uint32_t node,
                       uint32_t pid, void *data, size_t size)
{
    (void)group, (void)node, (void)pid;
    member_delivers(member_of(handle), data, size);
}

static void on_view(cpg_handle_t handle, const struct cpg_name *group,
                    const struct cpg_address *members, size_t count, const struct cpg_address *left,
                    size_t left_count, const struct cpg_address *joined, size_t joined_count)
{
    (void)group, (void)members, (void)left, (void)left_count, (void)joined, (void)joined_count;
    member_sees_view(member_of(handle), count);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    const struct client *client = poll->data;
    check(cpg_dispatch(client->handle, CS_DISPATCH_ALL));
}

static void on_retry(uv_timer_t *timer)
{
    const struct client *client = timer->data;
    member_has_room(client->member);
}

struct client *client_join(uv_loop_t *loop, struct member *member, char **words)
{
    (void)words;
    struct client *client = must_have(malloc(sizeof *client));
    *client = (struct client){.member = member, .poll.data = client, .retry.data = client};
    cpg_callbacks_t callbacks = {.cpg_deliver_fn = on_message, .cpg_confchg_fn = on_view};
    check(cpg_initialize(&client->handle, &callbacks));
    check(cpg_context_set(client->handle, member));
    check(cpg_join(client->handle, &(struct cpg_name){.length = 5, .value = "bench"}));

    int fd;
    check(cpg_fd_get(client->handle, &fd));
    if (uv_poll_init(loop, &client->poll, fd) != 0)
        errx(EXIT_FAILURE, "cannot poll libcpg's socket");
    uv_poll_start(&client->poll, UV_READABLE, on_readable);
    uv_timer_init(loop, &client->retry);
    return client;
}

bool client_send(struct client *client, const char payload[PAYLOAD_BYTES])
{
    struct iovec message = {.iov_base = (void *)payload, .iov_len = PAYLOAD_BYTES};
    cs_error_t status = cpg_mcast_joined(client->handle, CPG_TYPE_AGREED, &message, 1);
    if (status == CS_ERR_TRY_AGAIN) {
        uv_timer_start(&client->retry, on_retry, RETRY_MS, 0);
        return false;
    }
    check(status);
    return true;
}

void client_leave(struct client *client)
{
    uv_close((uv_handle_t *)&client->poll, NULL);
    uv_close((uv_handle_t *)&client->retry, NULL);
    uv_run(client->poll.loop, UV_RUN_NOWAIT);
    check(cpg_finalize(client->handle));
    free(client);
}
