/* Who waits while more lifetimes are over than one turn can end, and for how long. */
#include <stdio.h>

#include "tests/pubsub/post.h"

/* Lets a thousand lifetimes end at once, in a node that deals with ten in a slice. */
static void fall_behind(struct caller *caller, const char *path)
{
    for (int n = 0; n < 1000; n++)
        expect(ask(caller, WIRE_WRITE, "[['%s',[%d,{}],4,10]]", path, n), "1");
    rig.node->options.slice = 10;
    rig_advance(&rig, 10);
}

static bool has_answer(const struct caller *caller)
{
    return caller->connection->outbox.bytes.size > 0;
}

TEST(many_lifetimes_that_end_at_once_hold_up_only_their_own_space)
{
    static const char *const paths[] = {"s", "$queue:q"};
    struct caller *a = enter(0), *reader = enter(0), *waiter = enter(0);

    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        expect(ask(a, WIRE_WRITE, "[['t',[1,{}],4,10],['u',[2,{}],4,0,10]]"), "2");
        say(waiter, "[7,%zu,-1,'u'," ANY "]", i + 1);
        fall_behind(a, paths[i]);

        say(reader, "[6,1,0,'%s'," ANY "]", paths[i]);
        tell(a, WIRE_READ, 0, "'t'," ANY);
        tell(a, WIRE_WRITE, 0, "[['$queue:other',[3,{}],4]]");
        for (int turn = 0; turn < 3; turn++)
            node_turn(rig.node);
        assert_true(depth(paths[i]) > 900 && !has_answer(reader) && has_answer(waiter));
        assert_int_equal(depth("$queue:other"), i + 1);
        hear(a, "[2,*,-1,*");
        hear(a, "[1,*,1]");
        hear(waiter, "[1,*[2,{}]*");
        hear(reader, "[2,1,-1,*");
    }
}

TEST(no_request_sees_a_space_before_it_has_caught_up)
{
    struct caller *a = enter(0);

    expect(ask(a, WIRE_WRITE, "[['s',[0,{}],4,11,0,'key']]"), "1");
    fall_behind(a, "s");
    rig_advance(&rig, 1);
    expect(ask(a, WIRE_WRITE, "[['s',[1,{}],4,0,0,'key']]"), "1");

    fall_behind(a, "$queue:q");
    tell(a, WIRE_CONFIGURE, 0, "'$queue:q',0,0,1");
    tell(a, WIRE_WRITE, 0, "[['$queue:q',[1,{}],4]]");
    hear(a, "[1,*,0]");
    expect(reply(a), "1");

    fall_behind(a, "$queue:r");
    expect(ask(a, WIRE_COUNT, "'$queue:DLQ.r'," ANY), "*1000*");
}

TEST(a_clock_that_is_set_back_spares_the_lifetimes_that_had_yet_to_be_ended)
{
    struct caller *a = enter(0);

    fall_behind(a, "s");
    node_turn(rig.node);
    rig.now.wall_ms -= 5;
    rig_advance(&rig, 0);
    expect(ask(a, WIRE_READ, "'s'," ANY), "*[[[10,{}],*");
    pass(5);
    assert_int_equal(depth("s"), 0);
}

TEST(listings_and_jobs_on_a_queue_see_nothing_that_is_over)
{
    struct caller *a = enter(0);

    fall_behind(a, "s");
    expect(ask(a, WIRE_SPACES, "0"), "-1,*");
    fall_behind(a, "$queue:q");
    expect(ask(a, WIRE_PURGE, "'$queue:q'"), "0");
    fall_behind(a, "$queue:q");
    expect(ask(a, WIRE_DELETE, "'$queue:q'"), "0");
    fall_behind(a, "$queue:q");
    expect(ask(a, WIRE_LIST, "''"), "*'DLQ.q','consumers':0,'ready':3000,*'ready':0,*");
    fall_behind(a, "$queue:r");
    expect(ask(a, WIRE_PURGE, "'$queue:DLQ.r'"), "1000");
    fall_behind(a, "$queue:r");
    expect(ask(a, WIRE_SEND_BACK, "'$queue:DLQ.r'," ANY), "1000");
}

TEST(the_dead_letters_of_a_subscription_are_waited_for_too)
{
    static const char *const paths[] = {"$durable:x\\tother", "$shared:x\\tother"};
    struct caller *a = enter(0);

    rig.node->options.slice = 10;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        expect(ask(a, WIRE_ATTACH, "'%s','t%zu'", paths[i], i), "0");
        for (int n = 0; n < 100; n++)
            expect(ask(a, WIRE_WRITE, "[['$published\\tother',[0,'t%zu',{}],4,10]]", i), "1");
        rig_advance(&rig, 10);
        expect(ask(a, WIRE_PURGE, "'$queue:DLQ.x\\tother'"), "100");
    }
}

TEST(a_page_ends_before_a_space_that_is_behind)
{
    struct caller *a = enter(0);

    expect(ask(a, WIRE_WRITE, "[['r',[1,{}],4],['s',[2,{}],4],['t',[3,{}],4]]"), "3");
    unsigned long long place = peek("r")->serial;
    fall_behind(a, "s");
    const char *page = ask(a, WIRE_SPACES, "0");
    expect(page, "1,[[[{'name':'r',*");
    assert_null(strstr(page, "'name':'s'"));
    assert_null(strstr(page, "'name':'t'"));
    fall_behind(a, "s");
    expect(ask(a, WIRE_SPACES, "%llu", place), "1,[[[{'name':'s','ready':1,*'name':'t'*");
}

/* A client that writes another batch as soon as it may, whose lifetimes end before the next turn.
 */
struct stream {
    const char *path, *tuple;
    int batch;
    struct caller *writer;
};

static void flow(const struct stream *stream)
{
    char writes[4096];
    int size = 0;

    for (int n = 0; n < stream->batch; n++)
        size += snprintf(writes + size, 64, ",['%s',%s,4,1]", stream->path, stream->tuple);
    if (!stream->writer->connection->paused)
        tell(stream->writer, WIRE_WRITE, 0, "[%s]", writes + 1);
}

/* Asks while the streams go on. The answer must come in a few turns. */
static const char *ask_amid(const struct stream *streams, size_t count, enum wire_op op,
                            const char *args)
{
    struct caller *asker = enter(0);

    flow(streams); /* a head start */
    for (int turn = 0; !has_answer(asker); turn++) {
        if (turn == 100)
            fail_msg("operation %d starves beside %s", op, streams->path);
        for (size_t i = 0; i < count; i++)
            flow(&streams[i]);
        rig_advance(&rig, 1);
        if (turn == 0)
            tell(asker, op, 0, "%s", args);
        node_turn(rig.node);
    }
    return listen_to(asker);
}

TEST(steady_short_lived_traffic_starves_no_request)
{
    rig.options.slice = 10;
    const struct stream streams[] = {{"s", "[0,{}]", 15, enter(0)},
                                     {"$queue:busy", "[0,{}]", 7, enter(0)}};
    struct caller *a = enter(0);

    for (const struct stream *one = streams; one < streams + COUNT_OF(streams); one++) {
        expect(ask(a, WIRE_WRITE, "[['$queue:DLQ.q',[1,{}],4]]"), "1");
        expect(ask_amid(one, 1, WIRE_COUNT, "'$queue:DLQ.q'," ANY), "[1,*,[1,0,0,0]]");
        expect(ask_amid(one, 1, WIRE_SEND_BACK, "'$queue:DLQ.q'," ANY), "[1,*,1]");
        expect(ask_amid(one, 1, WIRE_PURGE, "'$queue:q'"), "[1,*,1]");
        expect(ask_amid(one, 1, WIRE_DELETE, "'$queue:q'"), "[1,*,0]");
        expect(ask_amid(one, 1, WIRE_LIST, "''"), "[1,*'DLQ.q'*");
        expect(ask_amid(one, 1, WIRE_SPACES, "0"), "[2,*no more spaces']");
    }
    expect(ask_amid(&streams[0], 1, WIRE_COUNT, "'s'," ANY), "[1,*,[0,0,0,0]]");
    expect(ask_amid(&streams[1], 1, WIRE_PURGE, "'$queue:busy'"), "[1,*,0]");
}

/* The queue and the subscription are never up to date in the same turn. */
TEST(dead_letters_wait_only_for_what_had_expired_when_they_were_asked_for)
{
    rig.options.slice = 2;
    const struct stream streams[] = {{"$queue:x", "[0,{}]", 6, enter(0)},
                                     {"$published", "[0,'t',{}]", 8, enter(0)}};

    subscribe(enter(0), "x", "t");
    const char *answer = ask_amid(streams, 2, WIRE_COUNT, "'$queue:DLQ.x'," ANY);
    expect(answer, "[1,*,[*,0,0,0]]");
    assert_true(strtol(strrchr(answer, '[') + 1, NULL, 10) >= 2 * 6 + 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_MEMORY(many_lifetimes_that_end_at_once_hold_up_only_their_own_space),
        ON_DISK(no_request_sees_a_space_before_it_has_caught_up),
        IN_MEMORY(a_clock_that_is_set_back_spares_the_lifetimes_that_had_yet_to_be_ended),
        IN_MEMORY(listings_and_jobs_on_a_queue_see_nothing_that_is_over),
        IN_MEMORY(the_dead_letters_of_a_subscription_are_waited_for_too),
        IN_MEMORY(a_page_ends_before_a_space_that_is_behind),
        IN_MEMORY(steady_short_lived_traffic_starves_no_request),
        IN_MEMORY(dead_letters_wait_only_for_what_had_expired_when_they_were_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
