/* A conversation for each request about destinations, and for each of its refusals. */
#include "tests/pubsub/post.h"

TEST(a_queue_is_made_by_its_first_message_and_serves_by_priority_and_age)
{
    struct caller *a = enter(0);

    expect(ask(a, WIRE_LIST, "''"), "-1,*");
    expect(ask(a, WIRE_WRITE,
               "[['$queue:q',[1,{}],4],['$queue:q',[2,{}],4],['$queue:q',[3,{}],9],"
               "['$queue:q',[4,{}],9,0,500]]"),
           "4");
    expect(ask(a, WIRE_READ, "'$queue:q'," ANY ",9"), "*,[[[3,{}],9,*],[[1,{}],4,*],[[2,{}],4,*]]");
    uint64_t token = receive(a, "$queue:q");
    expect(ask(a, WIRE_LIST, "''"),
           "1,[[[{'kind':'queue','name':'q','consumers':0,'ready':2,'held':1,'delayed':1,"
           "'durable':true,'tries':5,'backoff_ms':1000,'max_size':null}],4,1]]");
    expect(finish(a, token, "[]"), "0");
    restart();
    expect(bodies("$queue:q"), "1 2 4");
    expect(ask(enter(0), WIRE_LIST, "'default'"), "1,[[[{'kind':'queue','name':'q',*");
}

TEST(bad_paths_and_bad_messages_are_refused_and_make_nothing)
{
    static const char *const cases[][2] = {
        {"'$other',[1,{}],4", "*is none of those'"},
        {"'$queue:',[1,{}],4", "*takes 1 to 255 bytes'"},
        {"'$queue:a\\nb',[1,{}],4", "*control characters'"},
        {"'$queue:$q',[1,{}],4", "*cannot start with $'"},
        {"'$queue:q\\tdefault',[1,{}],4", "*is none of those'"},
        {"'$queue:q\\t$s',[1,{}],4", "*does not start with $'"},
        {"'$queue:q',[1,2,{}],4", "*one field, its body'"},
        {"'$queue:q',[1,{}],10", "*a priority runs*"},
        {"'$published',[1,{}],4", "*1 to 32 parts*"},
        {"'$published',[1,'a.b',{}],4", "*1 to 32 parts*"},
        {"'$published',[1,'a','>',{}],4", "*1 to 32 parts*"},
        {"'$published',[1,2,{}],4", "*1 to 32 parts*"},
        {"'$published',[1,'t',{}],4,0,0,'key'", "*unique key'"},
        {"'$queue:q',[1,{}],4,0,0,'key',true", "*unique key'"},
        {"'$durable:d',[1,{}],4", "*sent to a queue, or published*"},
        {"'$defined',['$queue:q',{}],4", "*sent to a queue, or published*"},
    };
    struct caller *a = enter(0);

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *refusal = ask(a, WIRE_WRITE, "[['$queue:good',[1,{}],4],[%s]]", cases[i][0]);
        expect(refusal, "-2,*");
        expect(refusal, cases[i][1]);
    }
    expect(ask(a, WIRE_WRITE, "[['$queue:%0256d',[1,{}],4]]", 0), "-2,*255 bytes'");
    expect(ask(a, WIRE_LIST, "''"), "-1,*");
    assert_int_equal(spaces_population(&rig.node->spaces), 0);
}

TEST(other_bad_requests_are_refused)
{
    static const struct {
        enum wire_op op;
        const char *args, *refusal;
    } cases[] = {
        {WIRE_TAKE, "'$queue:q'," ANY, "-2,*only under a lease'"},
        {WIRE_TAKE, "'$defined'," ANY ",1,false,0,0,100", "-2,*only under a lease'"},
        {WIRE_RETRY, "'$queue:q'," ANY, "-2,*only under a lease'"},
        {WIRE_READ, "'$other'," ANY, "-2,*none of those'"},
        {WIRE_ATTACH, "'$published'", "-2,*names no destination'"},
        {WIRE_ATTACH, "7", "-2,*wrong type*"},
        {WIRE_ATTACH, "'$topic:a..b'", "-2,*empty part'"},
        {WIRE_ATTACH, "'$topic:>.a'", "-2,*must come last'"},
        {WIRE_ATTACH, "'$topic:a','','price >'", "-2,*"},
        {WIRE_ATTACH, "'$topic:a','','a=1) OR (b=1','type'", "-2,*"},
        {WIRE_ATTACH, "'$durable:d'", "-2,*name of a topic*"},
        {WIRE_ATTACH, "'$durable:d','a','price >'", "-2,*"},
        {WIRE_ATTACH, "'$durable:$temp-1','a'", "-2,*cannot start with $'"},
        {WIRE_CONFIGURE, "'$queue:new',-1", "-2,*tries run*"},
        {WIRE_CONFIGURE, "'$queue:new',0,-2", "-2,*back-off runs*"},
        {WIRE_CONFIGURE, "'$queue:new',0,0,-2", "-2,*cannot be negative'"},
        {WIRE_CONFIGURE, "'$queue:$temp-1',1", "-2,*has settings'"},
        {WIRE_CONFIGURE, "'$durable:d',1", "-17,*no subscription*"},
        {WIRE_PURGE, "'$queue:none'", "-17,*no queue*"},
        {WIRE_PURGE, "'$topic:a'", "-2,*holds messages'"},
        {WIRE_DELETE, "'$durable:none'", "-17,*no subscription*"},
        {WIRE_SEND_BACK, "'$queue:q'," ANY, "-2,*starts with DLQ.'"},
        {WIRE_SEND_BACK, "'$queue:DLQ.q'," ANY, "-17,*no queue*"},
        {WIRE_AUDIENCE, "'','a.>'", "-2,*only a subscriber may use'"},
        {WIRE_AUDIENCE, "'$s','a'", "-2,*does not start with $'"},
    };
    struct caller *a = enter(0);

    send_range(a, "q", 1, 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(ask(a, cases[i].op, "%s", cases[i].args), cases[i].refusal);
    expect(ask(a, WIRE_ATTACH, "'$topic:a','','','%0256d'", 0), "-2,*a type takes at most*");
    expect(ask(a, WIRE_ATTACH, "'$advert:a','','','','',false,'%04097d'", 0), "-2,*4096 bytes'");
    assert_int_equal(rig.node->pubsub.by_serial.count, 1);
    assert_int_equal(rig.node->wait_count, 0);
    expect(bodies("$queue:q"), "1");
}

TEST(the_longest_names_still_have_a_dead_letter_queue)
{
    struct caller *a = enter(0);

    expect(ask(a, WIRE_WRITE, "[['$queue:%0255d\\t%0255d',[1,{}],4,10]]", 1, 2), "1");
    pass(10);
    restart();
    expect(ask(enter(0), WIRE_SEND_BACK, "'$queue:DLQ.%0255d\\t%0255d'," ANY, 1, 2), "1");
}

TEST(destinations_in_different_spaces_share_nothing)
{
    struct caller *a = enter(0);

    expect(ask(a, WIRE_ATTACH, "'$durable:d\\tother','t'"), "0");
    subscribe(a, "d", "t");
    expect(ask(a, WIRE_WRITE, "[['$published\\tother',[1,'t',{}],4]]"), "1");
    expect(bodies("$durable:d\tother"), "1");
    expect(bodies("$durable:d"), "");
    expect(ask(a, WIRE_LIST, "'other'"), "1,[[[{*'consumers':1,'ready':1,*}],4,1]]");
    expect(ask(a, WIRE_LIST, "'other',1"), "-1,*");
    expect(ask(a, WIRE_AUDIENCE, "'third','t'"), "0");
}

TEST(a_full_queue_refuses_the_whole_step_but_takes_a_replacement)
{
    struct caller *a = enter(0);

    expect(ask(a, WIRE_CONFIGURE, "'$queue:q',0,0,2"), "0");
    send_range(a, "q", 1, 1);
    expect(ask(a, WIRE_WRITE, "[['$queue:q',[2,{}],4],['$queue:q',[3,{}],4]]"),
           "-6,'the queue \"q\" is full: its limit is 2'");
    send_range(a, "q", 4, 4);
    uint64_t token = receive(a, "$queue:q");
    expect(finish(a, token, "[['$queue:q',[5,{}],4],['$queue:q',[6,{}],4]]"), "-6,*");
    expect(ask(a, WIRE_WRITE, "[['$queue:q',[7,{}],4]]"), "-6,*");
    expect(finish(a, token, "[['$queue:q',[8,{}],4]]"), "1");
    expect(ask(a, WIRE_WRITE, "[['$queue:q',[9,{}],4]]"), "-6,*");
    expect(ask(a, WIRE_CONFIGURE, "'$queue:q',0,0,-1"), "0");
    send_range(a, "q", 10, 10);
    expect(bodies("$queue:q"), "4 8 10");
}

TEST(a_full_subscription_keeps_a_message_from_all)
{
    struct caller *a = enter(0), *plain = enter(0);

    subscribe(a, "roomy", "t");
    subscribe(a, "small", "t");
    expect(ask(a, WIRE_CONFIGURE, "'$durable:small',0,0,1"), "0");
    publish_range(a, "t", 1, 1);
    expect(ask(plain, WIRE_ATTACH, "'$topic:t'"), "0");
    expect(ask(a, WIRE_WRITE, "[['$published',[2,'t',{}],4]]"), "-6,'the subscription \"small\"*");
    expect(bodies("$durable:roomy"), "1");
    hear(plain, "");
}

TEST(settings_are_changed_one_at_a_time_last_and_reach_a_waiting_consumer)
{
    struct caller *a = enter(0), *b = enter(0);

    expect(ask(a, WIRE_CONFIGURE, "'$queue:q',3,20,7"), "0");
    expect(ask(a, WIRE_CONFIGURE, "'$queue:q',0,-1"), "0");
    restart();
    a = enter(a->id), b = enter(b->id);
    expect(ask(a, WIRE_LIST, "''"), "*'tries':3,'backoff_ms':0,'max_size':7}*");
    tell_take(b, "$queue:q", -1);
    expect(ask(a, WIRE_CONFIGURE, "'$queue:q',1"), "0");
    send_range(a, "q", 1, 1);
    expect(release(b, hear_token(b)), "1");
    assert_int_equal(depth("$defined"), 2); /* with its dead-letter queue's */
}

TEST(a_durable_subscription_has_one_consumer_unless_it_is_shared)
{
    struct caller *a = enter(0), *b = enter(0);

    expect(ask(a, WIRE_ATTACH, "'$durable:one','t'"), "0");
    expect(ask(b, WIRE_ATTACH, "'$durable:one','t'"), "-11,*has a consumer already*");
    expect(ask(b, WIRE_DELETE, "'$durable:one'"), "-11,*while it has a consumer'");
    expect(ask(a, WIRE_ATTACH, "'$durable:many','t','n > 1','','',true"), "0");
    expect(ask(b, WIRE_ATTACH, "'$durable:many','t','n > 1','','',true"), "0");
    expect(ask(b, WIRE_ATTACH, "'$durable:many','t','n > 2','','',true"), "-11,*another topic*");
    restart();
    a = enter(0);
    expect(ask(a, WIRE_ATTACH, "'$durable:one','t','','','',true"), "-11,*is not shared*");
    expect(ask(a, WIRE_ATTACH, "'$durable:many','t','n > 1'"), "-11,*is shared*");
    expect(ask(a, WIRE_ATTACH, "'$durable:one','t'"), "0");
    expect(ask(enter(a->id), WIRE_ATTACH, "'$durable:one','t'"), "0"); /* in place of itself */
}

TEST(a_shared_subscription_ends_with_its_last_consumer)
{
    struct caller *a = enter(0), *b = enter(0), *publisher = enter(0);

    expect(ask(a, WIRE_ATTACH, "'$shared:s','t'"), "0");
    expect(ask(b, WIRE_ATTACH, "'$shared:s','t'"), "0");
    publish_range(publisher, "t", 1, 2);
    uint64_t token = receive(a, "$shared:s");
    hang_up(a);
    expect(bodies("$shared:s"), "1 2");
    hang_up(b);
    expect(finish(publisher, token, "[]"), "-4,*");
    expect(ask(publisher, WIRE_AUDIENCE, "'','t'"), "0");
    assert_int_equal(spaces_population(&rig.node->spaces), 0);
}

TEST(a_subscription_that_is_not_durable_drops_when_far_behind_and_says_how_many)
{
    rig.options.max_memory = 16 * MIB;
    struct caller *slow = enter(0), *publisher = enter(0);

    expect(ask(slow, WIRE_ATTACH, "'$shared:$temp-1','t'"), "0");
    subscribe(publisher, "d", "t");
    for (int i = 0; i < 15; i++)
        expect(publish_blob(publisher, 100000, false), "1");
    assert_int_equal(depth("$shared:$temp-1"), 10);
    assert_int_equal(depth("$durable:d"), 15);
    expect(ask(publisher, WIRE_WRITE, "[['$published',[1,'t',{}],4],['$bad',[{}],4]]"), "-2,*");
    receive(slow, "$shared:$temp-1");
    hear(slow, "[3,*,3,5]");
}

TEST(many_slow_subscribers_together_do_not_fill_the_node)
{
    rig.options.max_memory = 4 * MIB;
    struct caller *slow = enter(0), *publisher = enter(0);

    for (int i = 0; i < 40; i++)
        expect(ask(slow, WIRE_ATTACH, "'$shared:$temp-%d','t%d'", i, i), "0");
    for (int i = 0; i < 4000; i++, confirm(publisher))
        expect(ask(publisher, WIRE_WRITE, "[['$published',['%2000s','t%d',{}],4]]", "", i % 40),
               "1");
    send_range(publisher, "q", 1, 100);
}

TEST(a_temporary_queue_lasts_while_it_is_attached_to)
{
    struct caller *asker = enter(0), *server = enter(0);

    expect(ask(asker, WIRE_ATTACH, "'$queue:$temp-1'"), "0");
    expect(ask(server, WIRE_WRITE, "[['$queue:$temp-1',[1,{}],4],['$queue:$temp-1',[2,{}],4,10]]"),
           "2");
    pass(10);
    expect(ask(asker, WIRE_LIST, "''"),
           "1,[[[{*'consumers':0,'ready':1,*'durable':false,*}],4,1]]");
    hear(asker, "[3,*,3,1]"); /* it has no dead-letter queue */
    hang_up(asker);
    expect(ask(server, WIRE_WRITE, "[['$queue:$temp-1',[3,{}],4]]"), "-17,*maker*");
    send_range(server, "requests", 4, 4);
    expect(finish(server, receive(server, "$queue:requests"), "[['$queue:$temp-1',[5,{}],4]]"),
           "1");
    assert_int_equal(spaces_population(&rig.node->spaces), depth("$defined"));
}

TEST(a_large_temporary_queue_ends_over_several_turns_and_is_empty_when_it_is_made_again)
{
    rig.options.slice = 100;
    struct caller *first = enter(0), *second = enter(0);

    expect(ask(first, WIRE_ATTACH, "'$queue:$temp-1'"), "0");
    send_range(first, "$temp-1", 1, 1000);
    detach(first, asked - 1000);
    assert_int_equal(spaces_population(&rig.node->spaces), 0);

    expect(ask(first, WIRE_ATTACH, "'$queue:$temp-1'"), "0");
    send_range(first, "$temp-1", 1, 1000);
    hang_up(first);
    node_turn(rig.node);
    assert_in_range(spaces_population(&rig.node->spaces), 1, 999);
    expect(ask(second, WIRE_ATTACH, "'$queue:$temp-1'"), "0");
    send_range(second, "$temp-1", 7, 7);
    assert_string_equal(bodies("$queue:$temp-1"), "7");
}

TEST(a_plain_subscriber_gets_what_is_published_while_it_is_there)
{
    struct caller *early = enter(0), *late = enter(0), *publisher = enter(0);

    publish_range(publisher, "t", 1, 1);
    expect(ask(early, WIRE_ATTACH, "'$topic:t'"), "0");
    expect(ask(publisher, WIRE_WRITE,
               "[['$published',[2,'t',{}],4,0,100],['$published',[3,'t',{}],7]]"),
           "2");
    expect(ask(late, WIRE_ATTACH, "'$topic:t'"), "0");
    expect(ask(publisher, WIRE_LIST, "''"),
           "1,[[[{'kind':'topic','name':'t','consumers':2}],4,1]]");
    hear(early, "[3,*,0,[[3,'t',{}],7]]");
    hear(early, "");
    pass(100);
    hear(early, "[3,*,0,[[2,'t',{}],4]]");
    hear(early, "");
    hear(late, "");
    assert_int_equal(spaces_population(&rig.node->spaces), 0);
}

TEST(advertisements_are_listed_and_are_no_audience)
{
    struct caller *a = enter(0), *b = enter(0);

    expect(ask(a, WIRE_ATTACH, "'$advert:t','','','price','',false,'hourly'"), "0");
    expect(ask(b, WIRE_ATTACH, "'$advert:t','','','price','',false,'hourly'"), "0");
    expect(ask(a, WIRE_ATTACH, "'$advert:t','','','price','',false,'daily'"), "0");
    expect(ask(b, WIRE_LIST, "''"), "*'publishers':2,'type':'price','about':'hourly'}*"
                                    "'publishers':1,'type':'price','about':'daily'}*");
    expect(ask(b, WIRE_AUDIENCE, "'','t'"), "0");
    hang_up(a);
    expect(ask(b, WIRE_LIST, "''"), "1,[[[{'kind':'advertisement','name':'t','publishers':1,"
                                    "'type':'price','about':'hourly'}],4,1]]");
}

TEST(answers_to_writes_that_store_nothing_keep_to_the_memory_limit)
{
    rig.options.max_memory = MIB;
    struct caller *a = enter(0);
    const char *answer;

    send_range(a, "q", 1, 2);
    while (*(answer = publish_blob(a, 1, true)) == '1') {
    }
    expect(answer, "-6,*memory limit*");
    while (*(answer = ask(a, WIRE_WRITE, "[]")) == '0') {
    }
    expect(answer, "-6,*memory limit*");
    expect(finish(a, receive(a, "$queue:q"), "[]"), "0");
    expect(ask(a, WIRE_DELETE, "'$queue:q'"), "1");
    confirm(a);
    expect(publish_blob(a, 1, true), "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_DISK(a_queue_is_made_by_its_first_message_and_serves_by_priority_and_age),
        ON_DISK(bad_paths_and_bad_messages_are_refused_and_make_nothing),
        ON_DISK(other_bad_requests_are_refused),
        ON_DISK(the_longest_names_still_have_a_dead_letter_queue),
        ON_DISK(destinations_in_different_spaces_share_nothing),
        ON_DISK(a_full_queue_refuses_the_whole_step_but_takes_a_replacement),
        ON_DISK(a_full_subscription_keeps_a_message_from_all),
        ON_DISK(settings_are_changed_one_at_a_time_last_and_reach_a_waiting_consumer),
        ON_DISK(a_durable_subscription_has_one_consumer_unless_it_is_shared),
        ON_DISK(a_shared_subscription_ends_with_its_last_consumer),
        ON_DISK(a_subscription_that_is_not_durable_drops_when_far_behind_and_says_how_many),
        ON_DISK(many_slow_subscribers_together_do_not_fill_the_node),
        ON_DISK(a_temporary_queue_lasts_while_it_is_attached_to),
        ON_DISK(a_large_temporary_queue_ends_over_several_turns_and_is_empty_when_it_is_made_again),
        ON_DISK(a_plain_subscriber_gets_what_is_published_while_it_is_there),
        ON_DISK(advertisements_are_listed_and_are_no_audience),
        ON_DISK(answers_to_writes_that_store_nothing_keep_to_the_memory_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
