#include "tests/fuzz/conversation.h"

#include "runtime/node/wire.h"
#include "tests/node/digest.h"
#include "tests/support/json.h"

enum {
    CLIENTS = 3,
    FIRST_ALIAS = -100,
    ALIASES = 16,
    LONGEST_PAUSE_MS = 1 << 30,
};

#define HELLO "[0,0,0,1,0,0,0]"
#define ANY "[[],{},true]"
#define JOBS "[5,1,0,[['s',['job',1,{'k':'c'}],4],['s',['job',2.5,{}],9,500,20,'key']]]"
#define MESSAGE "['tea','a','b',{'JMSMessageID':'ID:x-1','JMSType':'t.u','n':2}]"

const char *const conversations[] = {
    "[" HELLO "," JOBS ",[6,2,0,'s',[[['job'],0],{}],1],[6,3,0,'s'," ANY ",1,false,-100,3],"
    "[7,4,0,'s',[[],{'k':3},true,'k LIKE `c%` AND $2 < 3']],[4,4,0],[9,5,0,'s'," ANY "],[2,1,0,5],"
    "[12,6,0,'s'," ANY "],[16,7,0],[27,8,0],[25,9,0],[26,10,0],600,[1,0,0]]",

    "[" HELLO "," JOBS ",[7,2,0,'s'," ANY ",1,false,0,0,100,1,10],[13,3,0,[-100]],"
    "[14,4,0,-100,-1,'why'],[6,5,0,'s'," ANY ",5,true],[8,6,0,'s'," ANY ",5,true,0,0,0],"
    "[7,7,0,'s'," ANY ",1,false,0,0,-1],[15,8,0,[-100],true],[7,9,0,'s'," ANY ",2,false,0,0,50,2],"
    "[5,10,0,[['s',['done',{}],4]],[-100]],70]",

    "[" HELLO ",[11,1,0,'s',[[['job'],1],{}]],[7,2,-1,'s',[[],{},true,'$2 > 2']],"
    "[6,3,50,'s',[[['x']],{}]],1," HELLO ",true," JOBS ",false,[10,2,900,'s'," ANY "],60,0,"
    "[3,1,0,1],[24,4,0,7],[24,5,0,7],[24,6,0,7,true],1000]",

    "[" HELLO ",[5,1,0,[['s',[[1,{'a':null}],true,{}],4],['s',[1,{}],4,0,0,'',true]]],null,"
    "[0,0,0,1,-101,1,100],[5,1,0,[]],[7,2,0,'s'," ANY ",2,false,0,0,2000,-1,-1,true],null,3000]",

    "[" HELLO ",[18,1,0,'$queue:q',1,-1,5],[17,2,0,'$queue:q'],"
    "[5,3,0,[['$queue:q',['a',{'JMSDestination':'q'}],4],['$queue:q',['b',{}],4,30]]],"
    "[7,4,0,'$queue:q'," ANY ",1,false,0,0,2000,-1,-1,true],[14,5,0,-100,0,'no'],200,"
    "[22,6,0,'default'],[21,7,0,'$queue:DLQ.q'," ANY "],[19,8,0,'$queue:q'],[3,2,0],"
    "[20,9,0,'$queue:q']]",

    "[" HELLO ",[17,1,0,'$topic:a.*','a.*','n > 1','t'],[17,2,0,'$durable:d','a.>','','','ID:y'],"
    "[17,3,0,'$shared:$temp-1','a.b','','','',true],[17,4,0,'$advert:a.b','a.b','','t','',false,'x'"
    "],"
    "[17,5,0,'$durable:e\\tother','>'],[17,6,0,'$durable:f','*.b'],[23,7,0,'default','a.b'],"
    "[5,8,0,[['$published'," MESSAGE ",4]]],[7,9,0,'$durable:d'," ANY ",1,false,0,0,2000,-1,-1],"
    "[22,10,0,'$all'],[3,6,0],[17,11,0,'$durable:f','c']]",
    NULL,
};

void sow_conversation_words(void)
{
    sow_words("$queue: $published $topic: $durable: $shared: $advert: $temp- $all $defined DLQ. \t "
              "default JMSMessageID JMSType JMSDestination JMSTextual .* .> .#");
}

struct conversation {
    struct rig *rig;
    struct connection *clients[CLIENTS], **speaker;
    bool frozen;
    uint64_t heard[ALIASES]; /* the latest first */
};

int __real_log_reserve(struct log *log, size_t bytes, uint64_t spare);
int __wrap_log_reserve(struct log *log, size_t bytes, uint64_t spare);

/* Simulating a spare of the real size would take most of the time. */
int __wrap_log_reserve(struct log *log, size_t bytes, uint64_t spare)
{
    return __real_log_reserve(log, bytes, spare / 256);
}

void conversation_init_rig(struct rig *rig)
{
    rig_init(rig, 1, true);
    rig->unit_bytes = 4096;
    rig->options.slice = 8; /* so that a few tuples make a job long */
}

static void note_numbers(struct conversation *talk, struct slice frame)
{
    muster_value value;

    for (const char *at = frame.data; at < frame.data + frame.size;) {
        at = value_enter(at, &value);
        if ((value.type == MUSTER_INT || value.type == MUSTER_UINT) && value.uinteger >> 32 &&
            ~value.uinteger >> 32) {
            memmove(talk->heard + 1, talk->heard, sizeof talk->heard - sizeof *talk->heard);
            talk->heard[0] = value.uinteger;
        }
    }
}

static void hang_up(struct connection **client)
{
    if (*client)
        connection_close(*client);
    *client = NULL;
}

/* Whatever a node is told, it says only whole frames. */
static void hear(struct conversation *talk, struct connection **client)
{
    struct slice frame;
    struct error error;

    while (*client && connection_output(*client).size > 0) {
        must(frame_next(connection_output(*client), &frame, &error) == MUSTER_OK);
        note_numbers(talk, frame);
        connection_sent(*client, WIRE_HEADER_BYTES + frame.size);
    }
    if (*client && connection_ended(*client))
        hang_up(client);
}

static void settle(struct conversation *talk)
{
    rig_settle(talk->rig);
    must(!node_failure(talk->rig->node));
    for (int i = 0; i < CLIENTS; i++)
        hear(talk, &talk->clients[i]);
}

static void say(struct conversation *talk, struct slice bytes)
{
    struct slice copy = exact_copy(bytes);

    if (!*talk->speaker)
        must((*talk->speaker = connection_open(talk->rig->node, talk)));
    connection_receive(*talk->speaker, copy);
    exact_free(copy);
}

static void resolve_aliases(const struct conversation *talk, struct buffer *out, struct slice frame)
{
    muster_value value;

    for (const char *at = frame.data, *next; at < frame.data + frame.size; at = next) {
        next = value_enter(at, &value);
        uint64_t alias = (uint64_t)FIRST_ALIAS - value.uinteger;
        if (value.type == MUSTER_INT && alias < ALIASES)
            pack_uint(out, talk->heard[alias]);
        else
            buffer_append(out, at, (size_t)(next - at));
    }
}

static void say_frame(struct conversation *talk, struct cue cue)
{
    struct buffer resolved = {0}, frame = {0};

    resolve_aliases(talk, &resolved, cue.msgpack);
    script_pack_frame(&frame, (struct cue){cue.value, buffer_slice(&resolved)});
    say(talk, buffer_slice(&frame));
    buffer_free(&resolved);
    buffer_free(&frame);
}

static void follow(struct conversation *talk, struct cue cue)
{
    if (cue.value.type == MUSTER_INT && cue.value.uinteger < CLIENTS)
        talk->speaker = &talk->clients[cue.value.uinteger];
    else if (cue.value.type == MUSTER_INT)
        rig_advance(talk->rig, (int64_t)MIN(cue.value.uinteger, LONGEST_PAUSE_MS));
    else if (cue.value.type == MUSTER_NIL)
        hang_up(talk->speaker);
    else if (cue.value.type == MUSTER_BOOL)
        talk->frozen = cue.value.boolean;
    else
        say_frame(talk, cue);
}

void converse(struct rig *rig, struct slice input)
{
    struct conversation talk = {rig, .speaker = talk.clients};
    struct reader cues = script_open(input);

    if (cues.bad)
        say(&talk, input);
    for (struct cue cue; script_next(&cues, &cue);) {
        follow(&talk, cue);
        if (!talk.frozen)
            settle(&talk);
    }
    for (int i = 0; i < CLIENTS; i++)
        hang_up(&talk.clients[i]);
    settle(&talk);
}

void converse_json(struct rig *rig, const char *script)
{
    struct buffer packed = {0};

    json_pack_text(&packed, "%s", script);
    converse(rig, buffer_slice(&packed));
    buffer_free(&packed);
}

void conversation_check_recovery(struct rig *rig)
{
    uint64_t before = digest(rig->node);

    rig_kill(rig);
    fake_disk_power_cut(rig->disk);
    must(rig_start(rig) == MUSTER_OK);
    must(digest(rig->node) == before);
}

static int keep(void *arg, struct slice record, struct error *error)
{
    struct records *records = arg;

    (void)error;
    pack_raw(&records->msgpack, record);
    records->count++;
    return MUSTER_OK;
}

struct records conversation_records(const char *script)
{
    struct records records = {0};
    struct rig rig;

    conversation_init_rig(&rig);
    must(rig_start(&rig) == MUSTER_OK);
    converse_json(&rig, script);
    must(log_reread(rig.log, keep, &records, &rig.error) == MUSTER_OK);
    rig_free(&rig);
    return records;
}
