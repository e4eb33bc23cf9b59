/* Each of a node's limits, from both sides. */
#include <stdio.h>

#include "base/pack.h"
#include "runtime/node/step.h"
#include "tests/node/talk.h"
#include "tests/support/cap.h"

#define BLOB "'s',[[['blob'],0,0],{}]"
#define MIB ((size_t)1 << 20)

static bool is_answer(const char *frame)
{
    return strncmp(frame, "[1,", 3) == 0;
}

/* Writes blobs until one is refused as `refusal` says, and returns how many were written. */
static int fill(struct caller *caller, int *number, size_t size, const char *refusal)
{
    for (int written = 0;; written++) {
        say_blob(caller, ++*number, written, size);
        const char *reply = listen_to(caller);
        if (!is_answer(reply)) {
            check_frame(reply, refusal, __LINE__);
            return written;
        }
        say(caller, "[2,1,0,%d]", *number);
    }
}

/* Works them off one at a time, each for a small result, which is then taken. */
static void drain(struct caller *caller, int *number, int count)
{
    for (int i = 0; i < count; i++) {
        say(caller, "[7,%d,0," BLOB ",1,false,0,0,1000,5,0]", ++*number);
        say_token(caller, WIRE_WRITE, ++*number, "[['s',['done',{}],4]]", hear_token(caller));
        hear(caller, "[1,*,1]");
        say(caller, "[7,%d,0,'s',[[['done']],{}]]", ++*number);
        hear(caller, "[1,*['done',{}]*");
        say(caller, "[2,1,0,%d]", *number);
    }
    assert_int_equal(spaces_population(&rig.node->spaces), 0);
}

TEST(a_node_at_its_memory_limit_refuses_writes_and_can_be_drained)
{
    rig.options.max_memory = 2 * MIB;
    struct caller *a = enter(0);
    int number = 0, written = fill(a, &number, 100, "[2,*,-6,'*memory limit of 2097152 bytes*");

    assert_in_range(rig.node->memory.used + (size_t)written * SPACE_RESERVE_BYTES, 2 * MIB - 4096,
                    2 * MIB + 4096); /* give or take a write */
    drain(a, &number, written);
    assert_true(fill(a, &number, 100, "[2,*,-6,*") > written / 2);
}

TEST(searches_on_a_node_full_of_tiny_tuples_leave_room_for_waits_and_results)
{
    static const char *const shapes[] = {"['blob'],0,0", "0,0,0", "['blob'],1,0", "0,[7],0",
                                         "0,1,5"};
    rig.options.max_memory = 16 * MIB;
    struct caller *a = enter(0);
    int number = 0;

    fill(a, &number, 1, "[2,*,-6,*");
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        say(a, "[9,%d,0,'s',[[%s],{}]]", ++number, shapes[i]);
        hear(a, "[1,*");
    }
    say(a, "[10,%d,-1," BLOB "]", ++number);
    hear(a, "");
    say(a, "[7,%d,0," BLOB ",1,false,0,0,1000,5,0]", ++number);
    say_token(a, WIRE_WRITE, ++number, "[['s',['done',{'output':'more than the job'}],4]]",
              hear_token(a));
    hear(a, "[1,*,1]");
    assert_true(rig.node->memory.used <= 18 * MIB);
}

TEST(a_later_take_does_not_pass_a_waiter_whose_view_is_being_extended)
{
    rig.options.slice = 10;
    struct caller *waiter = enter(0), *late = enter(0);
    struct spaces *spaces = &rig.node->spaces;

    for (int number = 1; number <= 2; number++)
        say(waiter, "[7,%d,-1,'s',[[0],{},false,'$1 * 2 > 0']]", number);
    say(late, "[6,1,0,'s',[[[3]],{}]]"); /* which builds its index */
    hear(late, "[2,1,*");
    spaces->roomy_memory = 0;
    spaces->least_view = 1;
    struct buffer writes = {0};
    for (int i = 0; i < 40; i++)
        pack_raw(&writes, slice_of("['s',[0,{}],4],"));
    say(late, "[5,2,0,[['s',[1,{}],4],%.*s['s',[2,{}],4],['s',[3,{}],4]]]", (int)writes.size,
        writes.data);
    buffer_free(&writes);
    assert_false(list_empty(&spaces->lagging));

    say(late, "[7,3,0,'s',[[[2]],{}]]");
    hear(waiter, "[1,1,*[1,{}]*");
    hear(waiter, "[1,2,*[2,{}]*");
    hear(late, "[1,2,43]");
    hear(late, "[2,3,*timeout*");
}

TEST(a_node_on_a_full_disk_refuses_writes_serves_readers_and_can_be_drained)
{
    rig.disk->capacity_bytes = 8 * MIB;
    struct caller *a = enter(0);
    int number = 0, written = fill(a, &number, 200, "[2,*,-7,'*disk is full*");

    assert_true(written > 5000);
    for (int i = 0; i < 10000;
         i++) { /* if their sessions were logged, they would use up the spare */
        struct caller *reader = enter(0);
        say(reader, "[6,1,0," BLOB "]");
        hear(reader, "[1,1,*['blob',0,*");
        say(reader, "[1,0,0]");
        hang_up(reader);
    }

    restart();
    assert_int_equal(spaces_population(&rig.node->spaces), written);
    drain(a = enter(a->id), &number, written);
    assert_true(fill(a, &number, 200, "[2,*,-7,*") > written / 2);
}

TEST(one_connection_too_many_is_refused)
{
    rig.options.max_connections = 2;
    struct caller *a = enter(0);

    enter(0);
    struct caller *extra = dial();
    hear(extra, "[2,0,-6,'*limit of 2 connections']");
    assert_true(connection_ended(extra->connection));
    hang_up(extra);
    hang_up(a);
    enter(0);
}

TEST(a_tuple_may_take_sixteen_mebibytes)
{
    struct caller *a = enter(0);
    size_t around = sizeof "\x94\xa4"
                           "blob\x01\xc6....\x80" -
                    1;

    say_blob(a, 1, 1, 16 * MIB - around);
    hear(a, "[1,1,1]");
    say_blob(a, 2, 1, 16 * MIB - around + 1);
    hear(a, "[2,2,-2,'*over the limit of 16 MiB']");
    restart();
    assert_int_equal(spaces_population(&rig.node->spaces), 1);
}

TEST(a_field_may_nest_twenty_four_deep)
{
    static const char opening[] = "[[[[[[[[[[[[[[[[[[[[[[[[[",
                      closing[] = "]]]]]]]]]]]]]]]]]]]]]]]]]";
    struct caller *a = enter(0);

    for (int depth = 24; depth <= 25; depth++) {
        const char *expected = depth == 24 ? "[1,*" : "[2,*,-2,'*more than 24 deep']";
        say(a, "[5,%d,0,[['s',[%.*s%.*s,{}],4]]]", depth, depth, opening, depth, closing);
        hear(a, expected);
        say(a, "[5,1%d,0,[['s',[{'x':%.*s%.*s}],4]]]", depth, depth, opening, depth, closing);
        hear(a, expected);
        say(a, "[6,2,0,'s',[[[%.*s%.*s]],{}]]", depth, opening, depth, closing);
        hear(a, expected);
    }
}

TEST(a_client_may_have_so_many_waits)
{
    struct caller *a = enter(0);

    for (int n = 1; n <= WIRE_MAX_WAITS; n++)
        say(a, "[7,%d,-1,'s',[[[%d]],{}]]", n, n);
    hear(a, "");
    say(a, "[7,99999,-1," BLOB "]");
    hear(a, "[2,99999,-6,'*limit of 50000 waiting requests']");
}

TEST(a_client_may_leave_so_many_answers_unconfirmed)
{
    struct caller *a = enter(0);

    for (int n = 1; n <= WIRE_MAX_ANSWERS; n++) {
        say(a, "[5,%d,0]", n);
        require(is_answer(listen_to(a)));
    }
    say_blob(a, 999999, 1, 1);
    hear(a, "[2,999999,-6,'*answers not yet collected']");
    say(a, "[2,1,0,1]");
    say_blob(a, 999999, 1, 1);
    hear(a, "[1,999999,1]");
}

TEST(one_absent_client_too_many_makes_the_longest_absent_forgotten)
{
    struct caller *first = enter(0), *second = enter(0);
    struct sessions *sessions = &rig.node->sessions;

    hang_up(first);
    hang_up(second);
    for (uint64_t id = 1; sessions->absent_count < SESSIONS_KEPT; id++)
        require(session_new(sessions, id));
    rig_settle(&rig);
    assert_non_null(sorted_get(&sessions->by_id, first->id));
    hang_up(enter(0));
    rig_settle(&rig);
    assert_null(sorted_get(&sessions->by_id, first->id));
    assert_int_equal(enter(second->id)->id, second->id);
}

TEST(a_client_that_does_not_read_is_paused_and_loses_nothing)
{
    struct caller *a = enter(0);
    int sent = 1;

    say_blob(a, 1, 1, 100000);
    while (connection_wants_input(a->connection)) {
        say(a, "[6,%d,0," BLOB "]", ++sent);
        node_turn(rig.node);
    }
    assert_true(sent > 1000 && rig.node->buffers.used < 4 * MIB);
    assert_int_equal(node_idle_ms(rig.node), NEVER);
    for (int n = 1; n <= 200; n++) {
        char expected[32];
        snprintf(expected, sizeof expected, "[1,%d,*", n);
        hear(a, expected);
    }
}

TEST(a_slow_watcher_is_told_how_many_events_it_missed)
{
    struct caller *watcher = enter(0), *writer = enter(0);
    int heard = 0, written = 100;
    const char *frame;

    say(watcher, "[11,1,0," BLOB "]");
    hear(watcher, "[1,1,0]");
    for (int n = 1; n <= written; n++) {
        say_blob(writer, n, n, MIB);
        hear(writer, "[1,*,1]");
    }
    assert_in_range(watcher->connection->outbox.bytes.size, CONNECTION_LOSSY,
                    CONNECTION_LOSSY + 2 * MIB);
    while (strncmp(frame = listen_to(watcher), "[3,1,0,", 7) == 0)
        heard++;
    check_frame(frame, "[3,1,3,*]", __LINE__);
    assert_int_equal(heard, 32);
    assert_int_equal(heard + strtol(frame + 7, NULL, 10), written);
    say_blob(writer, 101, 101, 1);
    hear(watcher, "[3,1,0,[['blob',101,*");
}

TEST(a_backup_that_has_stalled_makes_way_for_a_fifth)
{
    struct caller *fifth = enter(0), *four[4];

    for (int n = 1; n <= 8; n++)
        say_blob(enter(0), 1, n, MIB / 4);
    for (size_t i = 0; i < COUNT_OF(four); i++) {
        say(four[i] = enter(0), "[24,1,0,7]");
        hear(four[i], "[1,1,0,*");
    }
    rig_advance(&rig, 9999);
    say(fifth, "[24,1,0,7]");
    hear(fifth, "[2,1,-6,'*limit of 4 backups*");
    say(four[0], "[24,2,0,7]");
    hear(four[0], "[1,2,1,*");

    rig_advance(&rig, 1);
    say(fifth, "[24,2,0,7]");
    hear(fifth, "[1,2,0,*");
    for (size_t i = 0; i < COUNT_OF(four); i++) {
        say(four[i], "[24,3,0,7]");
        hear(four[i], i == 1 ? "[2,3,-6,'*not read for 10 s*" : "[1,3,*");
    }
    say(four[1], "[24,4,0,8]");
    hear(four[1], "[2,4,-6,'*limit of 4 backups*");
}

/* Logs so many bytes and a few more, and leaves the live data as it was. */
static void churn(struct caller *caller, int *number, size_t bytes)
{
    for (size_t size; (size = MIN(bytes, 8 * MIB)); bytes -= size) {
        say_blob(caller, ++*number, 0, size);
        hear(caller, "[1,*,1]");
        say(caller, "[7,%d,0,'s',[[['blob'],[0],0],{}]]", ++*number);
        hear(caller, "[1,*['blob',0,*");
        say(caller, "[2,1,0,%d]", *number);
    }
}

/* Begins a backup, and reads no further until so much has changed. Returns the last reply. */
static const char *back_up_late(struct caller *writer, int *number, size_t bytes, int *pages)
{
    struct caller *reader = enter(0);
    const char *reply;

    say(reader, "[24,1,0,7]");
    hear(reader, "[1,1,0,*false*");
    churn(writer, number, bytes - MIB);
    churn(writer, number, MIB); /* a blob is live for a moment, so the last is small */
    for (*pages = 1;; ++*pages) {
        say(reader, "[24,%d,0,7]", *pages + 1);
        if (!is_answer(reply = listen_to(reader)) || strstr(reply, "true"))
            return reply;
    }
}

TEST(a_backup_may_fall_256_mib_more_than_the_live_data_behind)
{
#ifdef __SANITIZE_ADDRESS__
    size_t most = 16; /* the real one would take ten seconds */
    rig.options.max_buffers = 4 * most * MIB;
#else
    size_t most = 256;
#endif
    struct caller *writer = enter(0);
    int number = 0, pages;

    while (++number <= 4) {
        say_blob(writer, number, number, MIB);
        hear(writer, "[1,*,1]");
    }
    check_frame(back_up_late(writer, &number, (most + 3) * MIB, &pages), "[1,*true*", __LINE__);
    assert_true((size_t)pages >= 2 * (4 + most + 3)); /* of 512 KiB at most */
    check_frame(back_up_late(writer, &number, (most + 6) * MIB, &pages),
                "[2,*,-6,'*read too slowly*limit of * MiB*", __LINE__);
    assert_true(list_empty(&rig.node->copies) && rig.node->backup_count == 0);
}

TEST(a_client_whose_waits_overflow_its_output_is_dropped_alone)
{
    struct caller *greedy = enter(0), *taker = enter(0), *writer = enter(0);

    for (int n = 1; n <= 40; n++)
        say(greedy, "[6,%d,-1," BLOB "]", n);
    say(greedy, "[7,41,-1," BLOB "]");
    say(taker, "[7,1,-1," BLOB "]");
    say_blob(writer, 1, 1, 8 * MIB);
    hear(greedy, "[2,0,-6,'*more than 256 MiB of replies unread']");
    assert_true(connection_ended(greedy->connection));
    hear(taker, "[1,1,*['blob',1,*");
}

TEST(frames_that_are_never_finished_cannot_take_all_memory)
{
    rig.options.max_buffers = 8 * MIB;
    static char bytes[MIB] = "\xce\x02";
    struct caller *bystander = enter(0), *hog = enter(0);

    connection_receive(hog->connection, (struct slice){bytes, 5});
    assert_true(rig.node->buffers.used < 8192); /* a declared length reserves nothing */
    for (int i = 0; i < 9 && !connection_ended(hog->connection); i++)
        connection_receive(hog->connection, (struct slice){bytes, sizeof bytes});
    hear(hog, "[2,0,-6,'*limit of 8 MiB of buffers']");
    say_blob(bystander, 1, 1, 10);
    hear(bystander, "[1,1,1]");
}

TEST(idle_clients_do_not_keep_the_buffers_that_they_once_needed)
{
    rig.options.max_buffers = 4 * MIB;
    struct caller *writer = enter(0);

    say_blob(writer, 1, 1, 200000);
    for (int i = 0; i < 90; i++) {
        struct caller *reader = enter(0);
        say(reader, "[6,1,0," BLOB "]");
        hear(reader, "[1,1,*['blob',1,*");
    }
}

TEST(a_large_step_is_not_prepared_again_while_it_waits_for_disk_space)
{
    struct caller *a = enter(0);

    say_blob(a, 1, 1, 15 * MIB);
    uint64_t staged = rig.node->spaces.next_id;
    for (int turn = 0; turn < 10; turn++)
        node_turn(rig.node);
    assert_true(a->connection->paused);
    assert_int_equal(rig.node->spaces.next_id, staged);
    hear(a, "[1,1,1]");
}

/* As rig_settle, on a disk that makes room but commits nothing. */
static void settle_without_commits(void)
{
    for (bool busy = true; busy;) {
        node_turn(rig.node);
        busy = node_idle_ms(rig.node) == 0;
        for (enum log_lane lane = 0; lane < LOG_LANES; lane++)
            busy |= lane != LOG_LANE_COMMIT && rig_step(&rig, lane);
    }
}

TEST(changes_wait_once_16_mib_are_on_their_way_to_the_disk)
{
    const size_t sizes[] = {8 * MIB, 8 * MIB - 1024, 1024, 1};
    struct caller *a = enter(0);

    for (int n = 1; n <= 4; n++) {
        say_blob(a, n, n, sizes[n - 1]);
        settle_without_commits();
        assert_int_equal(spaces_population(&rig.node->spaces), MIN(n, 3));
    }
    for (int n = 1; n <= 4; n++)
        hear(a, "[1,*,1]");
    restart();
    assert_int_equal(spaces_population(&rig.node->spaces), 4);
}

TEST(a_step_that_could_outgrow_a_record_of_the_log_is_refused)
{
    struct caller *a = enter(0);
    struct buffer request = {0};
    size_t count = 2000000;

    say(a, "[5,1,0,[['%0255d',['job',{}],4]]]", 0);
    hear(a, "[1,1,1]");
    say(a, "[7,2,0,'%0255d',[[0],{}],1,false,0,0,1000,5,0]", 0);
    uint64_t token = hear_token(a);

    pack_array(&request, 4);
    pack_uint(&request, WIRE_PUT_BACK);
    pack_uint(&request, 3);
    pack_uint(&request, 0);
    pack_array(&request, count);
    for (size_t i = 0; i < count; i++)
        pack_uint(&request, token);
    say_packed(a, &request);
    buffer_free(&request);
    hear(a, "[2,3,-6,'*too many tuples*");
    assert_int_equal(rig.node->spaces.counts[ENTRY_HELD], 1);
}

/* Publishes, and then writes tuples that have one key, so that only the first takes room. */
static void say_large_step(struct caller *caller, int number, size_t published, size_t keys)
{
    struct buffer request = {0}, keyed = {0}, message = {0};

    json_pack_text(&keyed, "['s',[{}],4,0,0,'key']");
    json_pack_text(&message, "['$published',[1,'t',{}],4]");
    pack_array(&request, 4);
    pack_uint(&request, WIRE_WRITE);
    pack_int(&request, number);
    pack_uint(&request, 0);
    pack_array(&request, published + keys);
    for (size_t i = 0; i < published + keys; i++)
        pack_raw(&request, buffer_slice(i < published ? &message : &keyed));
    say_packed(caller, &request);
    buffer_free(&request);
    buffer_free(&keyed);
    buffer_free(&message);
}

TEST(in_a_cluster_a_step_may_have_a_million_tuples)
{
    struct caller *a = enter(0);

    for (int n = 1; n <= 2; n++) {
        say(a, "[%d,%d,0,'$durable:d%d','t']", WIRE_ATTACH, n, n);
        hear(a, "[1,*,0]");
    }
    rig.node->options.cluster.nodes = 3;
    for (size_t published = 0; published <= 1; published++) {
        say_large_step(a, 3, published, STEP_MAX_IN_CLUSTER + 1 - 2 * published);
        hear(a, "[2,3,-6,'*may write or finish 1000000 tuples*");
        assert_int_equal(spaces_population(&rig.node->spaces), 2); /* the subscriptions */
    }
    say_large_step(a, 3, 1, STEP_MAX_IN_CLUSTER - 2);
    hear(a, "[1,3,2]");
}

TEST(selectors_that_were_used_once_do_not_fill_a_small_node)
{
    rig.options.max_memory = 4 * MIB;
    struct caller *a = enter(0);

    for (int n = 1; n <= 20000; n++) {
        say(a, "[6,%d,0,'s',[[0],{},false,'id = %d']]", n, n);
        hear(a, "[2,*,-1,*");
    }
    say_blob(a, 20001, 1, 1);
    hear(a, "[1,20001,1]");
    assert_true(rig.node->memory.used < MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_MEMORY(a_node_at_its_memory_limit_refuses_writes_and_can_be_drained),
        IN_MEMORY(searches_on_a_node_full_of_tiny_tuples_leave_room_for_waits_and_results),
        IN_MEMORY(a_later_take_does_not_pass_a_waiter_whose_view_is_being_extended),
        ON_DISK(a_node_on_a_full_disk_refuses_writes_serves_readers_and_can_be_drained),
        IN_MEMORY(one_connection_too_many_is_refused),
        ON_DISK(a_tuple_may_take_sixteen_mebibytes),
        ON_DISK(a_large_step_is_not_prepared_again_while_it_waits_for_disk_space),
        IN_MEMORY(a_field_may_nest_twenty_four_deep),
        IN_MEMORY(a_client_may_have_so_many_waits),
        IN_MEMORY(a_client_may_leave_so_many_answers_unconfirmed),
        IN_MEMORY(one_absent_client_too_many_makes_the_longest_absent_forgotten),
        IN_MEMORY(a_client_that_does_not_read_is_paused_and_loses_nothing),
        IN_MEMORY(a_slow_watcher_is_told_how_many_events_it_missed),
        IN_MEMORY(a_backup_that_has_stalled_makes_way_for_a_fifth),
        IN_MEMORY(a_backup_may_fall_256_mib_more_than_the_live_data_behind),
        IN_MEMORY(a_client_whose_waits_overflow_its_output_is_dropped_alone),
        IN_MEMORY(frames_that_are_never_finished_cannot_take_all_memory),
        IN_MEMORY(idle_clients_do_not_keep_the_buffers_that_they_once_needed),
        ON_DISK(changes_wait_once_16_mib_are_on_their_way_to_the_disk),
        ON_DISK(a_step_that_could_outgrow_a_record_of_the_log_is_refused),
        IN_MEMORY(in_a_cluster_a_step_may_have_a_million_tuples),
        IN_MEMORY(selectors_that_were_used_once_do_not_fill_a_small_node),
    };

    cap_memory(1024);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
