/* The protocol's promises, as conversations. docs/internals/protocol.md has the numbers. */
#include "base/pack.h"
#include "base/random.h"
#include "runtime/log/format.h"
#include "tests/node/talk.h"

#define WRITE(number, n) "[5," #number ",0,[['s',['job'," #n ",{}],4]]]"
#define JOB "'s',[[['job'],0],{}]"
#define TAKE(number, timeout) "[7," #number "," #timeout "," JOB "]"
#define LEASE(number, timeout, ms) "[7," #number "," #timeout "," JOB ",1,false,0,0," #ms ",2,1000]"
#define COUNT(number) "[9," #number ",0," JOB "]"

TEST(a_conversation)
{
    struct caller *a = enter(0);

    say(a, "[5,1,0,[['default',['job',17,{'kind':'c'}],4]]]");
    hear(a, "[1,1,1]");
    say(a, "[7,2,-1,'default',[[['job'],1],{},false,'kind = `c`']]");
    hear(a, "[1,2,2,[[['job',17,{'kind':'c'}],4,1441151880758558721]]]");
    say(a, "[2,1,0,2]");
    assert_int_equal(rig.node->sessions.answer_count, 0);
    say(a, "[1,0,0]");
    assert_true(connection_ended(a->connection));
    assert_int_equal(rig.node->sessions.by_id.count, 0);
}

TEST(nothing_is_revealed_before_it_is_durable)
{
    struct caller *writer = enter(0), *reader = enter(0), *watcher = enter(0), *counter = enter(0);
    struct caller *all[] = {writer, reader, watcher, counter};

    say(reader, "[6,1,-1," JOB "]");
    say(watcher, "[11,1,0," JOB "]");
    hear(watcher, "[1,1,0]");
    say(writer, WRITE(1, 7));
    say(counter, COUNT(1));
    for (int stage = 0; stage < 3; stage++) {
        node_turn(rig.node);
        for (size_t i = 0; i < COUNT_OF(all); i++)
            assert_int_equal(connection_output(all[i]->connection).size, 0);
        assert_true(rig_step(&rig, LOG_LANE_COMMIT));
    }
    hear(writer, "[1,1,1]");
    hear(reader, "[1,1,*['job',7,{}]*");
    hear(watcher, "[3,1,0,[['job',7,{}],4]]");
    hear(counter, "[1,1,[1,0,0,0]]");
}

TEST(one_sync_serves_many_requests)
{
    struct caller *a = enter(0), *b = enter(0);
    uint64_t before = log_stats(rig.log).syncs;

    for (int n = 1; n <= 100; n++)
        say(n % 2 ? a : b, "[5,%d,0,[['s',['job',%d,{}],4]]]", n, n);
    hear(a, "[1,1,1]");
    assert_int_equal(log_stats(rig.log).syncs - before, 1);
}

TEST(a_failed_sync_is_never_acknowledged)
{
    struct caller *a = enter(0);

    rig.disk->fail_sync_in = 1;
    say(a, WRITE(1, 7));
    hear(a, "");
    assert_int_equal(node_failure(rig.node)->status, MUSTER_EIO);
    say(a, COUNT(2));
    hear(a, "");
}

TEST(a_resent_change_gets_its_first_answer_even_after_a_restart)
{
    struct caller *a = enter(0);

    for (int round = 0; round < 2; round++) {
        say(a, WRITE(1, 7));
        say(a, WRITE(2, 8));
        say(a, TAKE(3, 0));
        hear(a, "[1,1,1]");
        hear(a, "[1,2,1]");
        hear(a, "[1,3,*['job',7,{}]*");
        uint64_t id = a->id;
        restart();
        assert_int_equal((a = enter(id))->id, id);
    }
    say(a, COUNT(4));
    hear(a, "[1,4,[1,0,0,0]]");
}

TEST(a_returning_client_replaces_its_old_connection_and_waits)
{
    struct caller *old = enter(0), *writer = enter(0);

    say(old, TAKE(1, -1));
    struct caller *new = enter(old->id);
    assert_true(connection_ended(old->connection));
    say(old, WRITE(2, 1));
    say(new, TAKE(1, -1));
    say(writer, WRITE(1, 7));
    say(writer, WRITE(2, 8));
    hear(new, "[1,1,*['job',7,{}]*");
    hear(old, "");
    say(new, COUNT(3));
    hear(new, "[1,3,[1,0,0,0]]");
}

TEST(a_client_that_stays_away_is_forgotten_and_its_id_is_not_reused)
{
    struct caller *a = enter(0);

    hang_up(a);
    rig_advance(&rig, SESSION_KEPT_MS - 1);
    rig_settle(&rig);
    struct caller *again = enter(a->id);
    assert_int_equal(again->id, a->id);
    hang_up(again);
    rig_advance(&rig, SESSION_KEPT_MS);
    rig_settle(&rig);
    restart();
    assert_int_not_equal(enter(a->id)->id, a->id);
}

TEST(a_lease_runs_its_full_term_anew_after_a_restart)
{
    struct caller *a = enter(0);

    say(a, WRITE(1, 7));
    hear(a, "[1,1,1]");
    say(a, LEASE(2, 0, 1000));
    uint64_t token = hear_token(a);
    rig_advance(&rig, 900);
    restart();
    struct caller *b = enter(0);
    say(b, LEASE(1, -1, 1000));
    rig_advance(&rig, 999);
    hear(b, "");
    rig_advance(&rig, 1);
    hear(b, "[1,1,*['job',7,{}],4,*,2,*");
    say_token(b, WIRE_WRITE, 2, "[['s',['result',{}],4]]", token);
    hear(b, "[2,2,-4,'the lease is no longer yours*");
    assert_int_equal(spaces_population(&rig.node->spaces), 1);
}

TEST(a_frozen_node_reads_renewals_before_it_ends_leases)
{
    struct caller *a = enter(0);

    say(a, WRITE(1, 7));
    hear(a, "[1,1,1]");
    say(a, LEASE(2, 0, 1000));
    uint64_t token = hear_token(a);
    rig_advance(&rig, 60000);
    node_turn(rig.node);
    say_token(a, WIRE_RENEW, 3, NULL, token);
    hear(a, "[1,3,0]");
}

TEST(a_resent_take_is_not_handed_a_lease_that_has_lapsed)
{
    struct caller *a = enter(0), *b = enter(0);

    say(b, WRITE(1, 7));
    say(a, LEASE(1, 0, 1000));
    hang_up(a);
    rig_advance(&rig, 1000);
    hear(b, "[1,1,1]");
    say(b, TAKE(2, 0));
    hear(b, "[1,2,*['job',7,{}]*");
    a = enter(a->id);
    say(a, LEASE(1, 0, 1000));
    hear(a, "[2,1,-1,*");
}

/* The take ran twice during a snapshot, whose walk came too late for the second tuple. */
TEST(nor_an_empty_answer_when_recovery_found_its_tuple_gone)
{
    struct buffer records = {0};
    struct error error;

    require(rig_start(&rig) == MUSTER_OK);
    json_pack_text(&records, "[[5,42,1,9,false,[[1,77,'s',8,['job',8,{}],4]]],"
                             "[6,42,1,1],[5,42,1,9,false,[[1,77,'s',8]]],[2,'s',8]]");
    assert_int_equal(node_replay(rig.node, buffer_slice(&records), &error), MUSTER_OK);
    buffer_free(&records);

    struct caller *a = enter(42);
    say(a, LEASE(1, 0, 1000));
    hear(a, "[2,1,-1,*");
}

TEST(a_stepped_wall_clock_moves_delays_and_not_leases)
{
    struct caller *a = enter(0);

    say(a, WRITE(1, 7));
    say(a, LEASE(2, 0, 1000));
    say(a, "[5,3,0,[['s',['job',8,{}],4,0,60000],['s',['job',9,{}],4,60000]]]");
    for (int i = 0; i < 3; i++)
        hear(a, "[1,*");
    rig.now.wall_ms += 3600000;
    rig_advance(&rig, 0);
    say(a, COUNT(4));
    hear(a, "[1,4,[1,1,0,0]]");
    say(a, TAKE(5, 0));
    hear(a, "[1,5,*['job',8,{}]*");
}

TEST(holds_for_a_transaction_end_with_their_connection_and_with_the_node)
{
    struct caller *a = enter(0), *b = enter(0);

    say(b, WRITE(1, 7));
    hear(b, "[1,1,1]");
    say(a, LEASE(1, 0, -1));
    uint64_t token = hear_token(a);
    say(b, LEASE(2, -1, -1));
    hear(b, "");
    hang_up(a);
    hear(b, "[1,2,*['job',7,{}],4,*,0,*");
    restart();
    a = enter(a->id);
    say_token(a, WIRE_WRITE, 2, "[]", token);
    hear(a, "[2,2,-4,*");
    say(a, COUNT(3));
    hear(a, "[1,3,[1,0,0,0]]");
}

TEST(waits_end_by_timeout_or_cancellation_and_hold_up_nothing)
{
    struct caller *a = enter(0);

    say(a, TAKE(1, 50));
    say(a, TAKE(2, -1));
    say(a, COUNT(3));
    hear(a, "[1,3,[0,0,0,0]]");
    rig_advance(&rig, 50);
    hear(a, "");
    assert_int_equal(node_idle_ms(rig.node), 1);
    rig_advance(&rig, 1);
    hear(a, "[2,1,-1,'no match before the timeout']");
    say(a, "[3,2,0]");
    hear(a, "[2,2,-12,'cancelled']");
    assert_int_equal(node_idle_ms(rig.node), NEVER);
}

TEST(a_long_scan_lets_others_go_first_and_keeps_its_own_clients_order)
{
    rig.options.slice = 10;
    struct caller *a = enter(0), *b = enter(0);

    for (int n = 1; n <= 1000; n++) {
        say(b, "[5,%d,0,[['s',['job',%d,{}],4]]]", n, n);
        hear(b, "[1,*,1]");
    }
    say(a, "[6,1,0,'s',[[['job'],0],{},false,'$2 * 2 = 2000']]");
    say(a, WRITE(2, 0));
    say(b, WRITE(1001, 0));
    node_turn(rig.node);
    assert_int_equal(connection_output(a->connection).size, 0);
    assert_int_not_equal(connection_output(b->connection).size, 0);
    hear(a, "[1,1,*['job',1000,{}]*");
    hear(a, "[1,2,1]");
}

TEST(ready_tuples_are_unwanted_unless_a_connected_client_takes_such)
{
    struct caller *a = enter(0), *worker = enter(0);

    say(a, "[5,1,0,[['s',['job',1,{}],4],['s',['job',2,{}],4],['s',['job',30,{}],4]]]");
    hear(a, "[1,1,3]");
    say(worker, "[7,1,0,'s',[[['job'],0],{},false,'$2 < 10'],1,false,0,0,1000,5,0]");
    say(a, "[12,2,0," JOB "]");
    hear(a, "[1,2,1]");
    hang_up(worker);
    say(a, "[12,3,0," JOB "]");
    hear(a, "[1,3,2]");
}

TEST(a_bad_request_is_refused_by_its_cause_and_changes_nothing)
{
    static const char *const cases[][2] = {
        {"[5,1,0,[['s',['job',1,{}],4],['s',['job'],4]]]", "*ends with a map of names*"},
        {"[5,1,0,[['s',['job',{}],10]]]", "*priority runs from 0 to 9*"},
        {"[5,1,0,[['',['job',{}],4]]]", "*name of a space*"},
        {"[5,1,0,[['s',['job',{}],4,5,9]]]", "*expire before its delay*"},
        {"[5,1,0,[['s',['job',{}],4,-1]]]", "*lifetime or a delay*"},
        {"[5,1,0,[7]]", "*\"write\" has the wrong type*"},
        {"[5,1,0,[],['x']]", "*\"write\" has the wrong type*"},
        {"[7,1,0,'s',[['job'],{}]]", "*a template is*"},
        {"[7,1,0,'s',[[],{},true,'a == 1']]", "*column 3*"},
        {"[7,1,-2," JOB "]", "*timeout*"},
        {"[7,1,5," JOB ",1,true]", "*cannot be waited for*"},
        {"[7,1,0," JOB ",1,true,0,0,1000]", "*cannot be held*"},
    };
    struct caller *a = enter(0);

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        say(a, "%s", cases[i][0]);
        const char *refusal = listen_to(a);
        check_frame(refusal, "[2,1,-2,*", __LINE__);
        check_frame(refusal, cases[i][1], __LINE__);
    }
    assert_int_equal(spaces_population(&rig.node->spaces), 0);
}

static void check_ends(struct caller *caller, struct slice bytes, const char *refusal)
{
    connection_receive(caller->connection, bytes);
    hear(caller, refusal);
    assert_true(connection_ended(caller->connection));
}

#define BYTES(text) ((struct slice){text, sizeof(text) - 1})

TEST(a_client_that_breaks_the_protocol_is_told_why_and_dropped)
{
    check_ends(enter(0), BYTES("GET / HTTP/1.1\r\n"), "[2,0,-15,'*does not speak*");
    check_ends(enter(0), BYTES("\xce\x05\0\0\0"), "[2,0,-6,'*over the limit of 64 MiB']");
    check_ends(enter(0), BYTES("\xce\0\0\0\x05\xdd\xff\xff\xff\xff"), "[2,0,-15,'*well-formed*");
    check_ends(enter(0), BYTES("\xce\0\0\0\x03\x92\x63\x01"), "[2,0,-15,'*known operation*");
    check_ends(enter(0), BYTES("\xce\0\0\0\x03\x92\x10\x00"), "[2,0,-15,'*number of its own*");

    struct caller *rude = dial(), *newer = dial();
    hear(rude, "[0,0,1]");
    check_ends(rude, BYTES("\xce\0\0\0\x03\x92\x10\x01"), "[2,0,-15,'*one hello']");
    hear(newer, "[0,0,1]");
    check_ends(newer, BYTES("\xce\0\0\0\x05\x94\0\0\0\x02"), "[2,0,-15,'*version 2*version 1']");
}

TEST(a_refusal_stops_the_chained_requests_that_have_not_run)
{
    struct caller *a = enter(0), *b = enter(0);
    const int strict = WIRE_CHAIN_UNIT, lenient = 2 * strict, broken = 3 * strict;

    say(a, "[%d,1,0,12345,-1]", WIRE_RELEASE + lenient);
    hear(a, "[2,1,-4,*");
    say(a, "[%d,2,0]", WIRE_WRITE + strict);
    hear(a, "[1,2,0]");
    say(a, "[%d,3,0,12345,-2]", WIRE_RELEASE + lenient);
    hear(a, "[2,3,*a delay*");
    say(a, "[%d,4,0]", WIRE_WRITE + strict);
    hear(a, "[2,4,-12,*");
    say(a, "[%d,2,0]", WIRE_WRITE + broken);
    hear(a, "[1,2,0]");
    say(b, "[%d,1,0]", WIRE_WRITE + broken);
    hear(b, "[2,1,-12,*");
    say(b, "[%d,2,0]", WIRE_WRITE + broken + strict);
    hear(b, "[2,0,-15,'*known operation*");
}

TEST(mutated_requests_are_answered_or_refused_and_the_store_still_opens)
{
    static const char *const samples[] = {
        "[5,1,0,[['s',['job',[1,{'a':2.5}],{'k':'v'}],4,900,10,'key']],[]]",
        "[7,2,5,'s',[[['job'],6],{'k':['v']},true,'k LIKE `v%` OR $2 > 1'],2,false,0,0,20,2,5]",
        "[8,3,0," JOB ",5,true,1,9]",
        "[14,4,0,12345,-1,'why']",
        "[10,5,3," JOB "]",
        "[2,1,0,9]",
        "[4,2,0]",
    };
    struct caller *a = enter(0);
    uint64_t random = 1, replies = 0;

    for (int i = 0; i < 30000; i++) {
        struct buffer frame = {0};
        json_pack_text(&frame, "%s", samples[random_below(&random, COUNT_OF(samples))]);
        for (uint64_t n = random_below(&random, 3); n > 0; n--)
            frame.data[random_below(&random, frame.size)] = (char)random_next(&random);
        say_packed(a, &frame);
        buffer_free(&frame);
        rig_advance(&rig, 1);
        while (*listen_to(a))
            replies++;
        if (connection_ended(a->connection)) {
            hang_up(a);
            a = enter(a->id);
        }
    }
    size_t population = spaces_population(&rig.node->spaces);
    restart();
    assert_true(replies > 10000 && population > 0);
    assert_int_equal(spaces_population(&rig.node->spaces), population);
}

/* Replays a record, with the number in place of its final 0. */
static int replay_with(const char *text, uint64_t number)
{
    struct buffer record = {0};
    struct node *node = node_new(&rig.options);

    require(node);
    json_pack_text(&record, "%s", text);
    record.size--;
    pack_uint(&record, number);
    int status = node_replay(node, buffer_slice(&record), &rig.error);
    node_free(node);
    buffer_free(&record);
    return status;
}

/* They would keep a snapshot going for ever, overflow a deadline, or not be saved again. */
TEST(a_record_with_a_number_that_no_node_writes_is_refused)
{
    const struct {
        const char *record;
        uint64_t most;
    } cases[] = {
        {"[[3,0]]", INT64_MAX},
        {"[[5,0]]", INT64_MAX},
        {"[[5,1,0]]", INT64_MAX},
        {"[[7,0]]", RANK_ID_MASK + 1}, /* as saved once the last id is used */
        {"[[0,'s',1,[{}],4,0]]", INT64_MAX / 2},
        {"[[0,'s',1,[{}],4,0,'',[2,0,0]]]", INT64_MAX / 2},
        {"[[0,'s',1,[{}],4,0,'',[1,1,7,0]]]", MUSTER_MAX_DURATION_MS},
        {"[[0,'s',1,[{}],4,0,'',[1,1,7,100,5,0]]]", MUSTER_MAX_DURATION_MS},
        {"[[0,'s',1,[{}],4,0,'',[1,1,7,100,5,0,0,0]]]", 0}, /* the shift of no attendant */
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(replay_with(cases[i].record, cases[i].most), MUSTER_OK);
        assert_int_equal(replay_with(cases[i].record, cases[i].most + 1), MUSTER_EDAMAGED);
    }
}

TEST(no_tuple_gets_an_id_that_recovery_would_refuse)
{
    struct caller *a = enter(0);

    rig.node->spaces.next_id = RANK_ID_MASK;
    say(a, WRITE(1, 1));
    hear(a, "[1,1,1]");
    say(a, WRITE(2, 2));
    hear(a, "[2,2,*used up*");
    restart();
    assert_int_equal(spaces_population(&rig.node->spaces), 1);
}

TEST(a_store_with_a_definition_that_no_node_writes_is_refused)
{
    static const char *const records[] = {
        "[[0,'$defined',1,['$advert:a',{}],4]]",
        "[[0,'$defined',1,['$queue:expires',{}],4,99]]",
        "[[0,'$defined',1,['$queue:delayed',{}],4,0,'',[2,0,99]]]",
        "[[0,'$defined',1,['$queue:twice',{}],4],[0,'$defined',2,['$queue:twice',{}],4]]",
    };

    for (size_t i = 0; i < COUNT_OF(records); i++) {
        struct buffer record = {0};

        json_pack_text(&record, "%s", records[i]);
        assert_int_equal(rig_recover(&rig), MUSTER_OK);
        assert_int_equal(node_replay(rig.node, buffer_slice(&record), &rig.error), MUSTER_OK);
        assert_int_equal(node_start(rig.node, NULL, &rig.error), MUSTER_EDAMAGED);
        rig_kill(&rig);
        buffer_free(&record);
    }
}

/* The next recovery would pass over whatever had been acknowledged meanwhile. */
TEST(a_snapshot_that_begins_after_the_log_ends_is_refused)
{
    struct disk *disk = &rig.disk->disk;
    char sector[LOG_HEAD_BYTES];
    struct log_head head;

    hang_up(enter(0));
    rig_kill(&rig);
    require(log_head_decode(fake_disk_peek(rig.disk, LOG_SNAPSHOT_NAME).data, &head));
    head.begin = 1000;
    log_head_encode(sector, &head);
    int file = disk->open(disk, LOG_SNAPSHOT_NAME, false);
    require(disk->write(disk, file, 0, sector, sizeof sector) == 0);
    disk->close(disk, file);
    assert_int_equal(rig_start(&rig), MUSTER_EDAMAGED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_DISK(a_conversation),
        ON_DISK(nothing_is_revealed_before_it_is_durable),
        ON_DISK(one_sync_serves_many_requests),
        ON_DISK(a_failed_sync_is_never_acknowledged),
        ON_DISK(a_resent_change_gets_its_first_answer_even_after_a_restart),
        IN_MEMORY(a_returning_client_replaces_its_old_connection_and_waits),
        ON_DISK(a_client_that_stays_away_is_forgotten_and_its_id_is_not_reused),
        ON_DISK(a_lease_runs_its_full_term_anew_after_a_restart),
        IN_MEMORY(a_refusal_stops_the_chained_requests_that_have_not_run),
        IN_MEMORY(a_frozen_node_reads_renewals_before_it_ends_leases),
        ON_DISK(a_resent_take_is_not_handed_a_lease_that_has_lapsed),
        ON_DISK(nor_an_empty_answer_when_recovery_found_its_tuple_gone),
        IN_MEMORY(a_stepped_wall_clock_moves_delays_and_not_leases),
        ON_DISK(holds_for_a_transaction_end_with_their_connection_and_with_the_node),
        IN_MEMORY(waits_end_by_timeout_or_cancellation_and_hold_up_nothing),
        IN_MEMORY(a_long_scan_lets_others_go_first_and_keeps_its_own_clients_order),
        IN_MEMORY(ready_tuples_are_unwanted_unless_a_connected_client_takes_such),
        IN_MEMORY(a_bad_request_is_refused_by_its_cause_and_changes_nothing),
        IN_MEMORY(a_client_that_breaks_the_protocol_is_told_why_and_dropped),
        ON_DISK(mutated_requests_are_answered_or_refused_and_the_store_still_opens),
        IN_MEMORY(a_record_with_a_number_that_no_node_writes_is_refused),
        ON_DISK(no_tuple_gets_an_id_that_recovery_would_refuse),
        IN_MEMORY(a_store_with_a_definition_that_no_node_writes_is_refused),
        ON_DISK(a_snapshot_that_begins_after_the_log_ends_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
