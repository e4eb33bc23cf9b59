/* Dead letters, the jobs on a whole queue, and all of messaging while allocations fail. */
#include <stdio.h>

#include "tests/pubsub/post.h"

enum {
    MANY = 40,
    SLICE = 4
};

TEST(poison_and_expired_messages_move_with_their_reasons_and_can_be_sent_back)
{
    struct caller *a = enter(0);

    expect(ask(a, WIRE_CONFIGURE, "'$queue:q',2,100"), "0");
    expect(ask(a, WIRE_WRITE, "[['$queue:q',[1,{'k':1}],7],['$queue:q',[2,{}],4,50,20]]"), "2");
    expect(release(a, receive(a, "$queue:q")), "0");
    pass(100);
    expect(release(a, receive(a, "$queue:q")), "1");
    restart();
    a = enter(0);
    expect(ask(a, WIRE_READ, "'$queue:DLQ.q'," ANY ",9"),
           "*,[[[1,{'k':1}],7,*,0,0,'no good'],[[2,{}],4,*,0,0,'expired']]");
    expect(ask(a, WIRE_SEND_BACK, "'$queue:DLQ.q',[[],{},true,'k = 1']"), "1");
    expect(bodies("$queue:q"), "1");
    expect(ask(a, WIRE_SEND_BACK, "'$queue:DLQ.q'," ANY), "1");
    pass(200);
    expect(bodies("$queue:q"), "1 2");
    expect(bodies("$queue:DLQ.q"), "");
}

TEST(nothing_dies_in_a_dead_letter_queue_or_is_kept_out_of_it)
{
    struct caller *a = enter(0);

    expect(ask(a, WIRE_CONFIGURE, "'$queue:DLQ.q',1,-1,1"), "0");
    expect(ask(a, WIRE_WRITE, "[['$queue:DLQ.q',[1,{}],4,10],['$queue:q',[2,{}],4,10]]"), "2");
    pass(10);
    for (int i = 0; i < 3; i++)
        expect(release(a, receive(a, "$queue:DLQ.q")), "0");
    expect(bodies("$queue:DLQ.q"), "1 2");
}

TEST(a_dead_letter_goes_back_only_to_its_own_subscription)
{
    struct caller *a = enter(0);

    subscribe(a, "x", "t");
    subscribe(a, "y", "t");
    expect(ask(a, WIRE_WRITE, "[['$published',[1,'t',{}],4,10],['$queue:x',[2,{}],4,20]]"), "2");
    pass(20);
    expect(ask(a, WIRE_SEND_BACK, "'$queue:DLQ.x'," ANY), "2");
    expect(bodies("$durable:x"), "1");
    expect(bodies("$queue:x"), "2");
    expect(ask(a, WIRE_DELETE, "'$durable:y'"), "0");
    expect(ask(a, WIRE_SEND_BACK, "'$queue:DLQ.y'," ANY), "-17,*no subscription \"y\"'");
    expect(bodies("$queue:DLQ.y"), "1");
}

TEST(on_a_full_disk_dead_letters_wait_without_spinning_and_move_afterwards)
{
    rig.disk->capacity_bytes = 8 * MIB;
    struct caller *a = enter(0);

    expect(ask(a, WIRE_WRITE, "[['$queue:q',['%1000000s',{}],4,1000]]", ""), "1");
    rig.disk->capacity_bytes = fake_disk_used_bytes(rig.disk);
    while (*ask(a, WIRE_WRITE, "[['$queue:filler',['%20000s',{}],4]]", "") == '1') {
    }
    pass(2000);
    for (int round = 0; round < 2; round++) {
        assert_int_equal(peek("$queue:q")->counts[ENTRY_DEAD], 1);
        expect(ask(a, WIRE_LIST, "''"),
               "*'name':'q','consumers':0,'ready':0,'held':0,'delayed':1*");
        assert_in_range(node_idle_ms(rig.node), 1, 100);
        restart();
        a = enter(0);
    }
    rig.disk->capacity_bytes = UINT64_MAX;
    pass(300);
    assert_int_equal(depth("$queue:q"), 0);
    expect(ask(a, WIRE_READ, "'$queue:DLQ.q'," ANY), "*'expired']]");
    assert_true(node_idle_ms(rig.node) > SESSION_KEPT_MS / 2);
}

TEST(a_dead_tuple_in_a_plain_space_stays_and_costs_no_turns)
{
    struct caller *a = enter(0);

    expect(ask(a, WIRE_WRITE, "[['s',[1,{}],4]]"), "1");
    tell(a, WIRE_TAKE, 0, "'s'," ANY ",1,false,0,0,100,1");
    expect(release(a, hear_token(a)), "1");
    assert_int_equal(peek("s")->counts[ENTRY_DEAD], 1);
    assert_int_equal(node_idle_ms(rig.node), NEVER);
}

static struct caller *with_backlog(void)
{
    rig.options.slice = SLICE;
    struct caller *a = enter(0);

    subscribe(a, "d", "t");
    publish_range(a, "t", 1, MANY);
    return a;
}

TEST(a_purge_yields_and_spares_what_is_held_or_newer)
{
    struct caller *a = with_backlog(), *b = enter(0);

    receive(b, "$durable:d");
    tell(a, WIRE_PURGE, 0, "'$durable:d'");
    assert_in_range(depth("$durable:d"), MANY - SLICE, MANY - 1);
    publish_range(b, "t", 99, 99);
    hear(a, "[1,*,39]");
    restart();
    expect(bodies("$durable:d"), "1 99");
}

TEST(a_deletion_takes_everything_and_stops_if_a_consumer_comes)
{
    struct caller *a = with_backlog(), *b = enter(0);
    uint64_t token = receive(b, "$durable:d");

    expect(ask(a, WIRE_DELETE, "'$durable:d'"), "-11,*awaits its acknowledgement'");
    expect(release(b, token), "0");
    tell(a, WIRE_DELETE, 0, "'$durable:d'");
    expect(ask(b, WIRE_ATTACH, "'$durable:d','t'"), "0");
    hear(a, "[2,*,-11,'stopped after 4 messages: *has a consumer']");
    detach(b, asked);
    tell(a, WIRE_DELETE, 0, "'$durable:d'");
    publish_range(b, "t", 99, 99);
    hear(a, "[1,*,37]");
    send_range(b, "q", 1, 1);
    token = receive(b, "$queue:q");
    expect(ask(a, WIRE_DELETE, "'$queue:q'"), "-11,*awaits its acknowledgement'");
    expect(release(b, token), "0");
    expect(ask(a, WIRE_DELETE, "'$queue:q'"), "1");
    publish_range(b, "t", 100, 100);
    restart();
    assert_int_equal(spaces_population(&rig.node->spaces), 0);
}

static void bury_backlog(struct caller *caller)
{
    expect(ask(caller, WIRE_ATTACH, "'$durable:d','u'"), "0");
    hear(caller, "[3,*,3,40]");
    detach(caller, asked);
}

/* In each turn more messages come than a slice holds. */
static void outrun(struct caller *a, enum wire_op op, const char *args)
{
    struct caller *b = enter(0);

    tell(a, op, 0, "%s", args);
    for (int turn = 0; a->connection->paused; turn++) {
        assert_true(turn < MANY);
        for (int n = 0; n < 2 * SLICE; n++)
            tell(b, WIRE_WRITE, 0, "[['$published',[0,'t',{}],4]]");
        node_turn(rig.node);
    }
}

TEST(senders_cannot_outrun_a_deletion)
{
    struct caller *a = with_backlog();

    outrun(a, WIRE_DELETE, "'$durable:d'");
    hear(a, "[1,*");
    assert_int_equal(spaces_population(&rig.node->spaces), 0);
}

TEST(senders_cannot_outrun_a_change_of_subscription)
{
    struct caller *a = with_backlog();

    outrun(a, WIRE_ATTACH, "'$durable:d','u'");
    hear(a, "[1,*,0]");
}

TEST(a_changed_subscription_keeps_its_settings_and_its_backlog_becomes_dead_letters)
{
    struct caller *a = with_backlog(), *b = enter(0);

    expect(ask(a, WIRE_CONFIGURE, "'$durable:d',9"), "0");
    receive(b, "$durable:d");
    tell(a, WIRE_ATTACH, 0, "'$durable:d','u'");
    publish_range(b, "t", 99, 99);
    hear(a, "[1,*,0]");
    hear(a, "[3,*,3,41]");
    publish_range(b, "t", 100, 100);
    publish_range(b, "u", 101, 101);
    restart();
    expect(bodies("$durable:d"), "101");
    expect(bodies("$queue:DLQ.d"), "1 2 3 * 39 40 99");
    expect(ask(a = enter(0), WIRE_LIST, "''"), "*'tries':9,*'topic':'u'*");
    expect(ask(a, WIRE_READ, "'$queue:DLQ.d'," ANY), "*another topic or filter']]");
}

TEST(sending_back_stops_at_a_full_queue_and_says_how_far_it_came)
{
    struct caller *a = with_backlog();

    bury_backlog(a);
    expect(ask(a, WIRE_CONFIGURE, "'$durable:d',0,0,10"), "0");
    expect(ask(a, WIRE_SEND_BACK, "'$queue:DLQ.d'," ANY), "-6,'stopped after 10 messages: *full*");
    expect(bodies("$durable:d"), "1 2 3 4 5 6 7 8 9 10");
    assert_int_equal(depth("$queue:DLQ.d"), MANY - 10);
}

TEST(sending_back_ends_though_messages_die_again_meanwhile)
{
    struct caller *a = with_backlog(), *b = enter(0);

    bury_backlog(a);
    tell(a, WIRE_SEND_BACK, 0, "'$queue:DLQ.d'," ANY);
    expect(ask(b, WIRE_WRITE, "[['$queue:DLQ.d',[99,{}],9]]"), "1");
    hear(a, "[1,*,40]");
    expect(bodies("$queue:DLQ.d"), "99");
}

static void run_disk(void)
{
    for (int lane = 0; lane < LOG_LANES; lane++)
        while (rig_step(&rig, lane)) {
        }
}

/* Cuts the power after each number of turns, and sends the request again as a client would. */
static void crash_during(enum wire_op op, const char *args, size_t kept, size_t buried)
{
    bool finished = false;
    int turns = 0;

    for (; !finished; turns++) {
        struct caller *a = with_backlog();
        if (op == WIRE_SEND_BACK)
            bury_backlog(a);
        tell(a, op, 0, "%s", args);
        for (int i = 0; i < turns; i++) {
            run_disk();
            node_turn(rig.node);
        }
        finished = connection_output(a->connection).size > 0;
        restart();
        if (kept + buried > 0)
            assert_int_equal(depth("$durable:d") + depth("$queue:DLQ.d"), MANY);
        asked--;
        const char *answer = ask(enter(a->id), op, "%s", args);
        assert_true(*answer != '-');
        if (finished && op != WIRE_ATTACH)
            expect(answer, "40");
        assert_int_equal(depth("$durable:d"), kept);
        assert_int_equal(depth("$queue:DLQ.d"), buried);
        if (kept + buried > 0)
            expect(bodies(kept ? "$durable:d" : "$queue:DLQ.d"), "1 2 3 4 5 6 * 37 38 39 40");
        assert_int_equal(depth("$defined"), op == WIRE_DELETE ? 0 : op == WIRE_PURGE ? 1 : 2);
        talk_end(NULL);
        talk_on_disk(NULL);
    }
    assert_true(turns > MANY / SLICE);
}

TEST(a_crash_in_the_middle_of_a_job_loses_and_repeats_nothing)
{
    crash_during(WIRE_PURGE, "'$durable:d'", 0, 0);
    crash_during(WIRE_DELETE, "'$durable:d'", 0, 0);
    crash_during(WIRE_ATTACH, "'$durable:d','u'", 0, MANY);
    crash_during(WIRE_SEND_BACK, "'$queue:DLQ.d'," ANY, MANY, 0);
}

#define PUBLISH(body, more) "['$published',[" #body ",'t',{'n':1}],4" more "]"

/* Every kind of request, and an expiry. */
static const struct line {
    enum wire_op op;
    const char *args;
} script[] = {
    {WIRE_ATTACH, "'$topic:x.*','','n > 5','type'"},
    {WIRE_ATTACH, "'$advert:t','','','type','',false,'about'"},
    {WIRE_ATTACH, "'$queue:$temp-1'"},
    {WIRE_ATTACH, "'$shared:s','t','n = 1'"},
    {WIRE_ATTACH, "'$durable:new','>','n < 2'"},
    {WIRE_CONFIGURE, "'$queue:q',1"},
    {WIRE_CONFIGURE, "'$durable:old',1"},
    {WIRE_WRITE, "[" PUBLISH(1, "") "," PUBLISH(2, ",50") "," PUBLISH(3, ",0,0,'',true") "]"},
    {WIRE_WRITE, "[['$queue:a',[4,{}],4],['$queue:q',[5,{}],4,50],['$queue:$temp-1',[6,{}],4,50]]"},
    {WIRE_TAKE, "'$durable:new',[[],{},true,'n = 1'],1,false,0,0,2000,-1,-1,true"},
    {WIRE_AUDIENCE, "'','t'"},
    {WIRE_SEND_BACK, "'$queue:DLQ.new',[[],{},true,'n = 1']"},
    {WIRE_ATTACH, "'$durable:old','u'"},
    {WIRE_PURGE, "'$queue:DLQ.q'"},
    {WIRE_DELETE, "'$queue:a'"},
};

static void skip_gaps(struct caller *caller)
{
    for (const char *frame; *(frame = listen_to(caller));)
        expect(frame, "[3,*,3,1]");
}

/* Whether it had to be asked twice. */
static bool play_line(struct caller *caller, const struct line *line)
{
    char before[4096];

    snprintf(before, sizeof before, "%s", ask(caller, WIRE_LIST, "''"));
    skip_gaps(caller);
    const char *answer = ask(caller, line->op, "%s", line->args);
    bool refused = *answer == '-';
    if (refused) {
        expect(answer, "-8,*");
        if (!strstr(answer, "stopped after"))
            assert_string_equal(ask(caller, WIRE_LIST, "''"), before);
        assert_true(*ask(caller, line->op, "%s", line->args) != '-');
    }
    if (line->op == WIRE_ATTACH) /* a replaced backlog */
        for (const char *frame; *(frame = listen_to(caller));)
            expect(frame, "[3,*,3,*]");
    pass(200);
    return refused;
}

TEST(a_failed_allocation_anywhere_refuses_and_loses_nothing)
{
    size_t refusals = 0;

    for (size_t point = 1, left = 0; left == 0; point++) {
        rig.unit_bytes = 4096;
        struct caller *a = enter(0);

        subscribe(a, "old", "t");
        rig.node->memory.fail_in = point;
        for (size_t i = 0; i < COUNT_OF(script); i++)
            refusals += play_line(a, &script[i]);
        left = rig.node->memory.fail_in;
        expect(bodies("$shared:s"), "1 3");
        expect(bodies("$queue:DLQ.old"), "2 1 3");
        restart();
        expect(bodies("$durable:new"), "1 2");
        expect(bodies("$queue:DLQ.old"), "2 1");
        assert_int_equal(spaces_population(&rig.node->spaces), 4 + depth("$defined"));
        talk_end(NULL);
        talk_on_disk(NULL);
    }
    assert_true(refusals > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_DISK(poison_and_expired_messages_move_with_their_reasons_and_can_be_sent_back),
        ON_DISK(nothing_dies_in_a_dead_letter_queue_or_is_kept_out_of_it),
        ON_DISK(a_dead_letter_goes_back_only_to_its_own_subscription),
        ON_DISK(on_a_full_disk_dead_letters_wait_without_spinning_and_move_afterwards),
        ON_DISK(a_dead_tuple_in_a_plain_space_stays_and_costs_no_turns),
        ON_DISK(a_purge_yields_and_spares_what_is_held_or_newer),
        ON_DISK(a_deletion_takes_everything_and_stops_if_a_consumer_comes),
        IN_MEMORY(senders_cannot_outrun_a_deletion),
        IN_MEMORY(senders_cannot_outrun_a_change_of_subscription),
        ON_DISK(a_changed_subscription_keeps_its_settings_and_its_backlog_becomes_dead_letters),
        ON_DISK(sending_back_stops_at_a_full_queue_and_says_how_far_it_came),
        ON_DISK(sending_back_ends_though_messages_die_again_meanwhile),
        ON_DISK(a_crash_in_the_middle_of_a_job_loses_and_repeats_nothing),
        ON_DISK(a_failed_allocation_anywhere_refuses_and_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
