/* Muster's messages: a member with a key, on the generator's loop. */
#include "bench/load/muster.h"
#include "bench/load/total.h"

struct client {
    uv_loop_t *loop;
    struct member *member;
    muster_group *group;
    bool full, ended;
};

static void on_event(muster_group *group, const muster_group_event *event, void *arg)
{
    (void)group;
    struct client *client = arg;
    switch (event->kind) {
    case MUSTER_GROUP_MESSAGE:
        member_delivers(client->member, event->data, event->size);
        break;
    case MUSTER_GROUP_ROOM:
        client->full = false;
        member_has_room(client->member);
        break;
    case MUSTER_GROUP_VIEW:
        member_sees_view(client->member, event->view->count);
        break;
    case MUSTER_GROUP_ENDED:
        check(event->status);
        client->ended = true;
        break;
    default:
        member_sees_view(client->member, 0);
    }
}

struct client *client_join(uv_loop_t *loop, struct member *member, char **words)
{
    if (!words[0] || !words[1])
        errx(2, "the last arguments: KEY_FILE ADDRESS [SEED]");
    struct client *client = must_have(malloc(sizeof *client));
    *client = (struct client){.loop = loop, .member = member};
    muster_group_options options = {
        .loop = loop,
        .key_file = words[0],
        .bind = words[1],
        .seeds = words[2],
        .create = !words[2],
        .on_event = on_event,
        .arg = client,
    };
    check(muster_join(&client->group, "bench", &options));
    return client;
}

bool client_send(struct client *client, const char payload[PAYLOAD_BYTES])
{
    if (client->full)
        return false;
    int status = muster_group_send(client->group, MUSTER_TOTAL, payload, PAYLOAD_BYTES);
    client->full = status == MUSTER_EPENDING;
    if (!client->full)
        check(status);
    return !client->full;
}

void client_leave(struct client *client)
{
    muster_leave(client->group);
    while (!client->ended)
        uv_run(client->loop, UV_RUN_ONCE);
    muster_group_close(client->group);
    free(client);
}
