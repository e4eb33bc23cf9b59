#include "tests/node/talk.h"

#include <inttypes.h>

#include "base/pack.h"

struct rig rig;

static struct caller callers[30000];
static size_t caller_count;

int talk_in_memory(void **state)
{
    (void)state;
    rig_init(&rig, 1, false);
    return 0;
}

int talk_on_disk(void **state)
{
    (void)state;
    rig_init(&rig, 1, true);
    return 0;
}

void hang_up(struct caller *caller)
{
    if (caller->connection)
        connection_close(caller->connection);
    caller->connection = NULL;
}

static void hang_up_all(void)
{
    for (size_t i = 0; i < caller_count; i++)
        hang_up(&callers[i]);
}

int talk_end(void **state)
{
    (void)state;
    hang_up_all();
    caller_count = 0;
    rig_free(&rig);
    return 0;
}

void restart(void)
{
    hang_up_all();
    rig_kill(&rig);
    if (rig.disk)
        fake_disk_power_cut(rig.disk);
    require(rig_start(&rig) == MUSTER_OK);
}

struct caller *dial(void)
{
    require(caller_count < COUNT_OF(callers) && (rig.node || rig_start(&rig) == MUSTER_OK));
    struct caller *caller = &callers[caller_count++];

    *caller = (struct caller){.connection = connection_open(rig.node, caller)};
    require(caller->connection);
    return caller;
}

struct caller *enter(uint64_t id)
{
    struct caller *caller = dial();

    hear(caller, "[0,0,1]");
    say(caller, "[0,0,0,1,%" PRIu64 "]", id);
    const char *answer = listen_to(caller);
    check_frame(answer, "[1,0,*]", __LINE__);
    caller->id = strtoull(answer + strlen("[1,0,"), NULL, 10);
    return caller;
}

void say_packed(struct caller *caller, const struct buffer *msgpack)
{
    struct buffer frame = {0};

    buffer_append(&frame, "\xce....", WIRE_HEADER_BYTES);
    pack_raw(&frame, buffer_slice(msgpack));
    frame_end(&frame, 0);
    connection_receive(caller->connection, buffer_slice(&frame));
    buffer_free(&frame);
}

const char *listen_to(struct caller *caller)
{
    struct slice frame;
    struct error error;

    rig_settle(&rig);
    if (connection_output(caller->connection).size == 0)
        return "";
    require(frame_next(connection_output(caller->connection), &frame, &error) == MUSTER_OK);
    const char *text = json_show(frame.data);
    connection_sent(caller->connection, WIRE_HEADER_BYTES + frame.size);
    return text;
}

static bool matches(const char *text, const char *pattern)
{
    if (*pattern == '*')
        return matches(text, pattern + 1) || (*text && matches(text + 1, pattern));
    return *text == *pattern && (!*text || matches(text + 1, pattern + 1));
}

void check_frame(const char *frame, const char *pattern, int line)
{
    if (!matches(frame, pattern))
        fail_msg("line %d: heard \"%s\", not \"%s\"", line, frame, pattern);
}

uint64_t hear_token(struct caller *caller)
{
    const char *answer = listen_to(caller);

    check_frame(answer, "[1,*]]]", __LINE__);
    return strtoull(strrchr(answer, ',') + 1, NULL, 10);
}

void say_token(struct caller *caller, enum wire_op op, int number, const char *before,
               uint64_t token)
{
    struct buffer out = {0};

    pack_array(&out, before ? 5 : 4);
    pack_uint(&out, op);
    pack_int(&out, number);
    pack_int(&out, 0);
    if (before)
        json_pack_text(&out, "%s", before);
    pack_array(&out, 1);
    pack_uint(&out, token);
    say_packed(caller, &out);
    buffer_free(&out);
}

void say_blob(struct caller *caller, int number, int n, size_t size)
{
    struct buffer out = {0};
    char *bytes = calloc(1, size);

    require(bytes);
    pack_array(&out, 4);
    pack_uint(&out, WIRE_WRITE);
    pack_int(&out, number);
    pack_int(&out, 0);
    pack_array(&out, 1);
    pack_array(&out, 3);
    pack_str(&out, slice_of("s"));
    pack_array(&out, 4);
    pack_str(&out, slice_of("blob"));
    pack_int(&out, n);
    pack_bytes(&out, (struct slice){bytes, size});
    pack_map(&out, 0);
    pack_int(&out, 4);
    say_packed(caller, &out);
    buffer_free(&out);
    free(bytes);
}
