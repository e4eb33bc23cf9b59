/*
 * Redis's requests: XADD, XREADGROUP and XACK for jobs, RPUSH and LPOP otherwise.
 *
 * It drives hiredis as redis-benchmark does, which is the fastest way: commands are formatted once,
 * and all that one turn of the loop makes leave in one write. The libuv adapter of hiredis's
 * asynchronous API would restart the poll, a system call, for every command.
 */
#include <err.h>
#include <hiredis/hiredis.h>
#include <stdlib.h>
#include <string.h>

#include "bench/load/cycle.h"

struct command {
    char *text;
    int size;
};

struct request {
    struct lane *lane;
    void (*on_reply)(struct lane *lane, const redisReply *reply);
};

struct client {
    redisContext *redis;
    uv_poll_t poll;
    bool jobs;
    struct command write, take;
    size_t lanes, sent, answered;
    struct request requests[]; /* a ring, since replies come in order */
};

static void check(const struct client *client, int status)
{
    if (status != REDIS_OK)
        errx(EXIT_FAILURE, "redis: %s", client->redis->errstr);
}

static const redisReply *expect(const redisReply *reply, int type)
{
    if (reply->type == REDIS_REPLY_ERROR)
        errx(EXIT_FAILURE, "redis: %s", reply->str);
    if (reply->type != type)
        errx(EXIT_FAILURE, "redis: a reply has type %d, not %d", reply->type, type);
    return reply;
}

static const redisReply *element(const redisReply *array, size_t index)
{
    if (expect(array, REDIS_REPLY_ARRAY)->elements <= index)
        errx(EXIT_FAILURE, "redis: a reply is too short");
    return array->element[index];
}

static void flush(struct client *client)
{
    for (int done = 0; !done;)
        check(client, redisBufferWrite(client->redis, &done));
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct client *client = poll->data;
    if (status < 0)
        errx(EXIT_FAILURE, "redis: %s", uv_strerror(status));
    if (events & UV_WRITABLE) /* only at first, to send the lanes' opening requests */
        uv_poll_start(poll, UV_READABLE, on_ready);
    if (events & UV_READABLE)
        check(client, redisBufferRead(client->redis));
    for (;;) {
        void *reply;
        check(client, redisGetReplyFromReader(client->redis, &reply));
        if (!reply)
            break;
        struct request request = client->requests[client->answered++ % client->lanes];
        request.on_reply(request.lane, reply);
        freeReplyObject(reply);
    }
    flush(client);
}

static void format_commands(struct client *client)
{
    const char payload[PAYLOAD_BYTES] = {0};
    const char *write = client->jobs ? "XADD jobs * p %b" : "RPUSH jobs %b";
    const char *take =
        client->jobs ? "XREADGROUP GROUP farm c%d COUNT 1 STREAMS jobs >" : "LPOP jobs";
    client->write.size = redisFormatCommand(&client->write.text, write, payload, sizeof payload);
    client->take.size = redisFormatCommand(&client->take.text, take, client->redis->fd);
    must_have(client->write.text);
    must_have(client->take.text);
}

struct client *client_open(uv_loop_t *loop, const char *socket_path, size_t lanes, bool jobs)
{
    struct client *client = must_have(calloc(1, sizeof *client + lanes * sizeof(struct request)));
    client->redis = must_have(redisConnectUnixNonBlock(socket_path));
    check(client, client->redis->err);
    client->lanes = lanes;
    client->jobs = jobs;
    format_commands(client);
    if (uv_poll_init(loop, &client->poll, client->redis->fd) < 0)
        errx(EXIT_FAILURE, "cannot poll the connection");
    client->poll.data = client;
    uv_poll_start(&client->poll, UV_WRITABLE, on_ready);
    return client;
}

static void on_closed(uv_handle_t *poll)
{
    struct client *client = poll->data;
    redisFreeCommand(client->write.text);
    redisFreeCommand(client->take.text);
    redisFree(client->redis);
    free(client);
}

void client_close(struct client *client)
{
    uv_close((uv_handle_t *)&client->poll, on_closed);
}

static void await(struct request request)
{
    struct client *client = request.lane->client;
    client->requests[client->sent++ % client->lanes] = request;
}

static void append(struct client *client, struct command command)
{
    check(client, redisAppendFormattedCommand(client->redis, command.text, command.size));
}

static void on_written(struct lane *lane, const redisReply *reply)
{
    expect(reply, lane->client->jobs ? REDIS_REPLY_STRING : REDIS_REPLY_INTEGER);
    lane_written(lane);
}

void client_write(struct lane *lane, const char *payload, size_t size)
{
    if (size != PAYLOAD_BYTES)
        errx(2, "Redis's payloads take %d bytes", PAYLOAD_BYTES);
    struct command write = lane->client->write;
    memcpy(write.text + write.size - strlen("\r\n") - PAYLOAD_BYTES, payload, PAYLOAD_BYTES);
    append(lane->client, write);
    await((struct request){lane, on_written});
}

static void on_popped(struct lane *lane, const redisReply *reply)
{
    expect(reply, REDIS_REPLY_STRING);
    lane_taken(lane, reply->str, reply->len);
}

/* The reply is [[stream, [[id, [field, payload]]]]]. */
static void on_read(struct lane *lane, const redisReply *reply)
{
    const redisReply *entry = element(element(element(reply, 0), 1), 0);
    const char *id = expect(element(entry, 0), REDIS_REPLY_STRING)->str;
    snprintf(lane->receipt, sizeof lane->receipt, "%s", id);
    on_popped(lane, element(element(entry, 1), 1));
}

void client_take(struct lane *lane)
{
    append(lane->client, lane->client->take);
    await((struct request){lane, lane->client->jobs ? on_read : on_popped});
}

static void on_acknowledged(struct lane *lane, const redisReply *reply)
{
    if (expect(reply, REDIS_REPLY_INTEGER)->integer != 1)
        errx(EXIT_FAILURE, "redis: job %s was not pending", lane->receipt);
    lane_finished(lane);
}

void client_finish(struct lane *lane)
{
    const char *words[] = {"XACK", "jobs", "farm", lane->receipt};
    check(lane->client, redisAppendCommandArgv(lane->client->redis, 4, words, NULL));
    await((struct request){lane, on_acknowledged});
}
