/*
 * A node's frames into the library, which has one call of each kind open. A cue is a frame, bytes
 * as they are, a number of milliseconds to pass, or nil to drop the connection.
 *
 * Whatever the calls give is read in full, and each of them must complete once.
 */
#include "muster/muster.h"
#include "runtime/io/transport.h"
#include "runtime/program/notation/json.h"
#include "tests/fuzz/loop.h"
#include "tests/fuzz/script.h"

static struct {
    struct transport transport;
    bool connected, refuses;
} node;

static int open_calls;

static void end_connection(int status)
{
    node.transport.events->on_end(node.transport.owner, &(struct error){status, "no more"});
}

static void dial(struct transport *transport, size_t index)
{
    (void)index;
    if ((node.connected = !node.refuses))
        transport->events->on_open(transport->owner);
    else
        end_connection(MUSTER_EPROTOCOL);
}

static size_t swallow(struct transport *transport, struct slice bytes)
{
    (void)transport;
    return bytes.size;
}

static void ignore(struct transport *transport)
{
    (void)transport;
}

static void hang_up(struct transport *transport)
{
    (void)transport;
    node.connected = false;
}

/* The linker takes this in place of the one that has sockets. */
int transport_open_sockets(struct transport **transport, uv_loop_t *loop, const char *urls,
                           const char *key_file, struct error *error)
{
    (void)loop, (void)urls, (void)key_file, (void)error;
    node.transport = (struct transport){dial,   swallow,    ignore,       hang_up,
                                        ignore, .count = 1, "the script", TRANSPORT_TCP};
    node.refuses = false;
    *transport = &node.transport;
    return MUSTER_OK;
}

static void say(struct slice bytes)
{
    struct slice copy = exact_copy(bytes);

    if (node.connected)
        node.transport.events->on_bytes(node.transport.owner, copy);
    exact_free(copy);
}

/* [0,0,1] and [1,0,5,1] */
static void greet(void)
{
    static const char frames[] = "\xce\0\0\0\4\x93\0\0\1\xce\0\0\0\5\x94\1\0\5\1";

    loop_settle();
    say((struct slice){frames, sizeof frames - 1});
    loop_settle();
}

static void read_text(const char *text)
{
    exact_free(exact_copy(slice_of(text)));
}

static void read_message(muster_message *message, void *arg)
{
    const muster_headers *headers = muster_message_headers(message);
    const char *texts[] = {muster_message_text(message), headers->type,          headers->id,
                           headers->correlation_id,      headers->reply_to.name, headers->reason,
                           headers->destination.name,    headers->lease};
    struct text json = {0};

    (void)arg;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        read_text(texts[i]);
    print_value(&json, muster_message_properties(message));
    muster_message_free(muster_message_copy(message));
    text_free(&json);
}

static void read_and_free(muster_tuple *tuple)
{
    if (!tuple)
        return;
    muster_message *message = muster_message_of(tuple);
    struct text json = {0};

    print_tuple(&json, tuple);
    read_text(muster_tuple_str(tuple, 1));
    read_text(muster_tuple_reason(tuple));
    if (message)
        read_message(message, NULL);
    muster_message_free(message);
    muster_tuple_free(tuple);
    text_free(&json);
}

static void on_event(const muster_event *event, void *arg)
{
    (void)arg;
    read_and_free(event->tuple);
}

static void on_done(muster_future *future, int status, void *arg)
{
    muster_tuple *tuple;

    (void)arg;
    must(status <= 0 && status != MUSTER_EPENDING);
    for (size_t i = 0; (tuple = muster_future_claim(future, i)); i++)
        read_and_free(tuple);
    muster_future_free(future);
    open_calls--;
}

static void expect(int status, muster_future **future)
{
    must(status == MUSTER_OK);
    open_calls++;
    muster_future_then(*future, on_done, NULL);
}

/* Their numbers are 1 to 9. The last two takes are given up once they have been sent. */
static void make_calls(muster_space *space, muster_watcher **watcher, muster_consumer **consumer)
{
    muster_template *any = muster_templatef("...");
    muster_tuple *tuple = muster_tuplef("job");
    muster_fetch plain = {.timeout_ms = 5000, .limit = 3}, leased = plain;
    muster_consumer_options notified = {.notify = read_message};
    muster_future *future, *unwanted[2];

    leased.lease_ms = 1000;
    expect(muster_write_async(space, &tuple, 1, &future), &future);
    expect(muster_take_async(space, any, &plain, &future), &future);
    expect(muster_take_async(space, any, &leased, &future), &future);
    expect(muster_count_async(space, any, &future), &future);
    expect(muster_stats_async(space, &future), &future);
    expect(muster_watch_async(space, any, on_event, NULL, watcher, &future), &future);
    expect(muster_consume_async(space, muster_topic("a.*"), &notified, consumer, &future), &future);
    must(!muster_take_async(space, any, &plain, &unwanted[0]));
    must(!muster_take_async(space, any, &leased, &unwanted[1]));
    greet();
    muster_future_free(unwanted[0]);
    muster_future_free(unwanted[1]);
    muster_template_free(any);
    muster_tuple_free(tuple);
}

static void follow(struct cue cue)
{
    struct buffer frame = {0};

    if (cue.value.type == MUSTER_INT) {
        loop_pass((int64_t)(cue.value.uinteger % 100000));
    } else if (cue.value.type == MUSTER_NIL && node.connected) {
        end_connection(MUSTER_EUNREACHABLE);
    } else {
        script_pack_frame(&frame, cue);
        say(buffer_slice(&frame));
    }
    buffer_free(&frame);
    loop_settle();
}

void fuzz_try(struct slice input)
{
    struct reader cues = script_open(input);
    muster_space *space;
    muster_watcher *watcher;
    muster_consumer *consumer;

    must(!muster_open(&space, "unix:unused", &(muster_options){.loop = loop_open()}));
    make_calls(space, &watcher, &consumer);
    if (cues.bad)
        say(input);
    for (struct cue cue; script_next(&cues, &cue);)
        follow(cue);
    muster_watcher_close(watcher);
    muster_consumer_close(consumer);
    muster_close(space);
    node.refuses = true;
    if (node.connected)
        end_connection(MUSTER_EPROTOCOL);
    loop_close();
    must(open_calls == 0);
}

void fuzz_sow(void)
{
    sow_json("[[1,1,1],[1,2,9,[[['job',1.5,{'k':[1]}],4,7],[[{}],0,8]]],[1,4,[1,2,3,4]],[4,0,350],"
             "[1,3,9,[[['x',{}],4,7,2,77,'why',500]]],[1,5,0,[[[{'tuples':3}]]]],400]");
    sow_json("[[1,6,0],[3,6,0,[['job',{}],4,7]],[3,6,3,5],[2,6,-12,'cancelled'],[2,2,-1,'none']]");
    sow_json("[[1,7,0],[3,7,0,[['tea','a','b',{'JMSMessageID':'ID:x-1','JMSType':'t','n':1,"
             "'JMSReplyTo':'queue:r','JMSCorrelationID':'c','JMSTimestamp':5,'JMSPriority':4,"
             "'JMSExpiration':900,'JMSDeliveryTime':6,'JMSDeliveryMode':'NON_PERSISTENT',"
             "'JMSDestination':'q','JMSTextual':true}],4,7]],[3,7,3,2]]");
    sow_json("[[1,8,9,[[['a',{}],4,7]]],[1,8,0],[1,9,9,[[['b',{}],4,7,1,77]]],[1,10,0]]");
    sow_json("[[1,6,0],[1,7,0],null,10,[0,0,1],[1,0,5,2],[1,6,0],[1,7,0],null,10,[0,0,1],[1,0,6,2],"
             "[2,0,-3,'no leader'],40000]");
    sow_text("\xce\0\0\0\x04\x93\x01\x01\x01");
    sow_words("topic: queue: PERSISTENT JMSXGroupID JMSVia JMSRedelivered $temp-");
}
