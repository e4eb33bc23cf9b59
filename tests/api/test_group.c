/* Groups as a program uses them: messages, events, state, back-pressure and the ways to end. */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/api/party.h"
#include "tests/support/cap.h"

struct pair {
    muster_group *a, *b;
    uint64_t a_id, b_id;
};

static struct pair join_pair(void)
{
    struct pair pair = {.a = join("g", OPTIONS(.name = "a"))};

    await_view(pair.a, 1);
    pair.b = join("g", OPTIONS(.name = "b"));
    await_view(pair.a, 2);
    const muster_view *view = await_view(pair.b, 2);
    assert_string_equal(names_of(view), "a b");
    assert_int_equal(view->self, 1);
    pair.a_id = view->members[0].id;
    pair.b_id = view->members[1].id;
    return pair;
}

static void close_pair(struct pair pair)
{
    muster_group_close(pair.b);
    muster_group_close(pair.a);
}

TEST(each_order_reaches_everyone_and_names_its_sender)
{
    struct pair pair = join_pair();

    for (muster_order order = MUSTER_FIFO; order <= MUSTER_TOTAL; order++) {
        OK(muster_group_send(pair.b, order, "hello", 5));
        muster_group_event event = expect_text(pair.a, "hello");
        assert_int_equal(event.order, order);
        assert_int_equal(event.from.id, pair.b_id);
        assert_string_equal(event.from.name, "b");
        expect_text(pair.b, "hello");
    }
    assert_in_range(muster_group_silence_ms(pair.b), 0, PATIENCE_MS);
    FAILS(muster_group_next(pair.a, &(muster_group_event){0}, 0), MUSTER_ETIMEOUT, "no event");
    FAILS(muster_group_next(pair.a, &(muster_group_event){0}, SHORT_MS), MUSTER_ETIMEOUT, "");
    close_pair(pair);
}

TEST(messages_of_every_size_arrive_whole)
{
    struct pair pair = join_pair();
    char *bytes = malloc(MUSTER_MAX_MESSAGE_BYTES + 1);

    require(bytes);
    for (size_t i = 0; i <= MUSTER_MAX_MESSAGE_BYTES; i++)
        bytes[i] = (char)(i % 251);
    for (size_t size = 0; size <= MUSTER_MAX_MESSAGE_BYTES; size += size < 1280 ? 8 : size * 3) {
        size = size > 1 << 20 ? MUSTER_MAX_MESSAGE_BYTES : size;
        OK(muster_group_send(pair.a, MUSTER_TOTAL, bytes, size));
        for (int i = 0; i < 2; i++) {
            muster_group_event event = expect(i ? pair.a : pair.b, MUSTER_GROUP_MESSAGE);
            CHECK(event.size == size && (size == 0 || memcmp(event.data, bytes, size) == 0));
        }
    }
    FAILS(muster_group_send(pair.a, MUSTER_FIFO, bytes, MUSTER_MAX_MESSAGE_BYTES + 1),
          MUSTER_EINVAL, "limit");
    free(bytes);
    close_pair(pair);
}

TEST(a_direct_message_reaches_one_member)
{
    struct pair pair = join_pair();
    muster_group *third = join("g", NULL);

    await_view(third, 3);
    OK(muster_group_send_to(third, pair.b_id, "psst", 4));
    assert_int_equal(expect_text(pair.b, "psst").kind, MUSTER_GROUP_DIRECT);
    say(third, "aloud");
    expect_text(pair.a, "aloud");
    FAILS(muster_group_send_to(third, pair.a_id ^ pair.b_id, "", 0), MUSTER_EUNREACHABLE, "view");
    FAILS(muster_group_send_to(third, 0, "", 0), MUSTER_EINVAL, "outsider");
    muster_group_close(third);
    close_pair(pair);
}

TEST(a_leaver_sends_what_it_had_queued)
{
    struct pair pair = join_pair();
    muster_group_event event;

    say(pair.a, "goodbye");
    muster_leave(pair.a);
    FAILS(muster_group_send(pair.a, MUSTER_FIFO, "", 0), MUSTER_ECANCELED, "left");
    expect_text(pair.a, "goodbye");
    event = expect(pair.a, MUSTER_GROUP_ENDED);
    assert_true(event.status == MUSTER_OK && event.unknown == 0);
    FAILS(muster_group_next(pair.a, &event, MUSTER_FOREVER), MUSTER_EINVAL, "ended");
    assert_true(muster_group_silence_ms(pair.a) == INT64_MAX);

    expect_text(pair.b, "goodbye");
    assert_true(await_view(pair.b, 1)->leader_left);
    close_pair(pair);
}

TEST(closing_leaves_cleanly_and_frees_every_descriptor)
{
    muster_group_close(join("libuv opens a pipe for good", NULL));
    int before = count_descriptors(false);
    struct pair pair = join_pair();

    say(pair.a, "last words");
    muster_group_close(pair.a);
    expect_text(pair.b, "last words");
    assert_string_equal(names_of(await_view(pair.b, 1)), "b");
    muster_group_close(pair.b);
    muster_group_close(NULL);
    assert_int_equal(count_descriptors(false), before);
}

TEST(overlapping_groups_share_a_socket_and_no_messages)
{
    int before = count_descriptors(true);
    muster_group *red = join("red", OPTIONS(.bind = address(0), .create = true));
    muster_group *blue =
        join("blue", OPTIONS(.bind = address(0), .create = true, .key_file = new_key("key")));
    muster_group *red2 = join("red", OPTIONS(.seeds = address(0))), *again;
    muster_group *blue2 =
        join("blue", OPTIONS(.seeds = address(0), .key_file = site_path("", "key")));

    await_view(red2, 2);
    await_view(blue2, 2);
    assert_int_equal(count_descriptors(true), before + 2);
    FAILS(muster_join(&again, "red", OPTIONS(.bind = address(0), .create = true)), MUSTER_EBUSY,
          address(0));
    say(red2, "rose");
    expect_text(red, "rose");
    muster_group_close(red);
    say(blue2, "violet");
    expect_text(blue, "violet");
    muster_group_close(red2);
    muster_group_close(blue2);
    muster_group_close(blue);
}

TEST(outsiders_shout_and_list)
{
    struct pair pair = join_pair();
    static char most[MUSTER_MAX_SHOUT_BYTES + 1];
    muster_view *view;

    OK(muster_shout("g", OPTIONS(.name = "crier"), "hear ye", 7));
    muster_group_event event = expect_text(pair.b, "hear ye");
    assert_true(event.from.id == 0 && strcmp(event.from.name, "crier") == 0);
    OK(muster_shout("g", NULL, most, MUSTER_MAX_SHOUT_BYTES));
    assert_int_equal(expect(pair.b, MUSTER_GROUP_MESSAGE).size, MUSTER_MAX_SHOUT_BYTES);
    FAILS(muster_shout("g", NULL, most, sizeof most), MUSTER_EINVAL, "at most");

    OK(muster_members("g", NULL, &view));
    close_pair(pair);
    assert_string_equal(names_of(view), "a b");
    assert_int_equal(view->self, 2);
    free(view);
    FAILS(muster_members("g", OPTIONS(.join_ms = BRIEF_MS), &view), MUSTER_EUNREACHABLE,
          "\"g\" on this machine");
    assert_null(view);
}

TEST(a_closed_group_refuses_shouts)
{
    muster_group *member = join("g", OPTIONS(.closed = true));

    await_view(member, 1);
    FAILS(muster_shout("g", NULL, "", 0), MUSTER_EDENIED, "closed");
    muster_group_close(member);
}

/* State */

struct ledger {
    char *bytes;
    size_t size;
    int failure;
    pthread_t thread; /* of the latest callback */
};

static int save_ledger(muster_state *state, void *arg)
{
    struct ledger *ledger = arg;
    size_t half = ledger->size / 2;

    ledger->thread = pthread_self();
    OK(muster_state_write(state, ledger->bytes, half));
    OK(muster_state_write(state, ledger->bytes + half, ledger->size - half));
    return ledger->failure;
}

static int load_ledger(const void *data, size_t size, void *arg)
{
    struct ledger *ledger = arg;

    ledger->thread = pthread_self();
    CHECK(ledger->bytes = realloc(ledger->bytes, size));
    memcpy(ledger->bytes, data, ledger->size = size);
    return ledger->failure;
}

static muster_group *join_with(struct ledger *ledger)
{
    return join("g", OPTIONS(.save = save_ledger, .load = load_ledger, .arg = ledger));
}

static struct ledger new_ledger(size_t size)
{
    struct ledger ledger = {.bytes = malloc(size), .size = size};

    require(ledger.bytes);
    for (size_t i = 0; i < size; i++)
        ledger.bytes[i] = (char)(i % 253);
    return ledger;
}

/* The donor saves only inside a call, so it is asked for events while the joiner waits. */
static muster_group_event first_event(muster_group *joiner, muster_group *donor)
{
    muster_group_event event;

    EVENTUALLY((muster_group_next(donor, &event, 0), !muster_group_next(joiner, &event, 0)));
    return event;
}

TEST(a_joiner_loads_the_state_before_its_first_view)
{
    struct ledger old = new_ledger(20 << 20), young = {0};
    muster_group *donor = join_with(&old);

    await_view(donor, 1);
    muster_group *joiner = join_with(&young);
    assert_int_equal(first_event(joiner, donor).kind, MUSTER_GROUP_VIEW);
    CHECK(young.size == old.size && memcmp(young.bytes, old.bytes, old.size) == 0);
    CHECK(pthread_equal(old.thread, pthread_self()) && pthread_equal(young.thread, pthread_self()));
    muster_group_close(joiner);
    muster_group_close(donor);
    free(old.bytes);
    free(young.bytes);
}

TEST(a_failed_load_ends_the_joiner)
{
    struct ledger old = new_ledger(100), young = {.failure = MUSTER_EDAMAGED};
    muster_group *donor = join_with(&old);

    await_view(donor, 1);
    muster_group *joiner = join_with(&young);
    muster_group_event event = first_event(joiner, donor);
    assert_int_equal(event.kind, MUSTER_GROUP_ENDED);
    FAILS(event.status, MUSTER_EDAMAGED, "could not load");
    muster_group_close(joiner);
    muster_group_close(donor);
    free(old.bytes);
    free(young.bytes);
}

TEST(a_failed_save_ends_the_donor_and_another_gives_the_state)
{
    struct ledger ledgers[3] = {new_ledger(100)};
    muster_group *first = join_with(&ledgers[0]);
    muster_group_event event;

    await_view(first, 1);
    muster_group *second = join_with(&ledgers[1]);
    first_event(second, first);
    ledgers[0].failure = MUSTER_EIO;
    ledgers[0].bytes[7] = 'x';
    muster_group *third = join_with(&ledgers[2]);
    do
        OK(muster_group_next(first, &event, PATIENCE_MS));
    while (event.kind == MUSTER_GROUP_VIEW);
    FAILS(event.status, MUSTER_EIO, "could not save");

    assert_int_equal(first_event(third, second).kind, MUSTER_GROUP_VIEW);
    CHECK(ledgers[2].size == 100 && ledgers[2].bytes[7] == 7);
    muster_group_close(third);
    muster_group_close(second);
    muster_group_close(first);
    for (size_t i = 0; i < COUNT_OF(ledgers); i++)
        free(ledgers[i].bytes);
}

/* The limit is on the sum of the writes. The second is refused unread, so it costs no memory. */
static int save_too_much(muster_state *state, void *zeros)
{
    OK(muster_state_write(state, zeros, 1));
    FAILS(muster_state_write(state, zeros, MUSTER_MAX_STATE_BYTES), MUSTER_ELIMIT, "1 GiB");
    return MUSTER_ELIMIT;
}

TEST(a_state_past_the_limit_ends_the_joiner_and_not_the_donor)
{
    void *zeros = mmap(NULL, MUSTER_MAX_STATE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct ledger young = {0};

    require(zeros != MAP_FAILED);
    muster_group *donor = join("g", OPTIONS(.save = save_too_much, .arg = zeros));
    await_view(donor, 1);
    muster_group *joiner = join_with(&young);
    muster_group_event event = first_event(joiner, donor);
    assert_int_equal(event.kind, MUSTER_GROUP_ENDED);
    FAILS(event.status, MUSTER_ELIMIT, "state is over the limit of 1 GiB");
    assert_null(young.bytes);
    say(donor, "still here");
    expect_text(donor, "still here");
    muster_group_close(joiner);
    muster_group_close(donor);
    munmap(zeros, MUSTER_MAX_STATE_BYTES);
}

static int load_nothing(const void *data, size_t size, void *loaded)
{
    CHECK(data && size == 0);
    *(bool *)loaded = true;
    return MUSTER_OK;
}

TEST(an_empty_state_is_loaded_too)
{
    bool loaded = false;
    muster_group *donor = join("g", OPTIONS(.load = load_nothing));

    await_view(donor, 1);
    muster_group *joiner = join("g", OPTIONS(.load = load_nothing, .arg = &loaded));
    assert_int_equal(first_event(joiner, donor).kind, MUSTER_GROUP_VIEW);
    assert_true(loaded);
    muster_group_close(joiner);
    muster_group_close(donor);
}

/* Back-pressure */

enum {
    BLOCK_BYTES = 64 << 10,
    BLOCKS = 1024, /* far more than all the windows hold */
};

static int send_block(muster_group *group, int number)
{
    int block[BLOCK_BYTES / sizeof number] = {number};
    return muster_group_send(group, MUSTER_FIFO, block, sizeof block);
}

static int number_of_block(const muster_group_event *event)
{
    int number;

    CHECK(event->size == BLOCK_BYTES);
    memcpy(&number, event->data, sizeof number);
    return number;
}

TEST(a_sender_that_does_not_read_is_told_to_and_then_hears_of_room)
{
    muster_group *member = join("g", NULL);
    muster_group_event event;
    int sent = 0, status, read = 0;

    await_view(member, 1);
    while (!(status = send_block(member, sent)))
        CHECK(++sent < BLOCKS);
    FAILS(status, MUSTER_EPENDING, "take events");
    do {
        OK(muster_group_next(member, &event, PATIENCE_MS));
        CHECK(event.kind == MUSTER_GROUP_ROOM || number_of_block(&event) == read++);
    } while (event.kind != MUSTER_GROUP_ROOM);
    OK(send_block(member, sent));
    muster_group_close(member);
}

struct flow {
    muster_group *group;
    atomic_int sent, read, members;
};

static void count_blocks(muster_group *group, const muster_group_event *event, void *arg)
{
    struct flow *flow = arg;

    (void)group;
    if (event->kind == MUSTER_GROUP_VIEW)
        flow->members = (int)event->view->count;
    else
        CHECK(number_of_block(event) == flow->read++);
}

static void *send_blocks(void *arg)
{
    struct flow *flow = arg;

    for (; flow->sent < BLOCKS; flow->sent++)
        OK(send_block(flow->group, flow->sent));
    return NULL;
}

TEST(a_paused_member_holds_up_a_blocking_sender_and_loses_nothing)
{
    struct flow fast = {0}, slow = {0};
    pthread_t thread;

    fast.group = join("g", OPTIONS(.on_event = count_blocks, .arg = &fast));
    slow.group = join("g", OPTIONS(.on_event = count_blocks, .arg = &slow));
    EVENTUALLY(fast.members == 2 && slow.members == 2);
    FAILS(muster_group_next(fast.group, &(muster_group_event){0}, 0), MUSTER_EINVAL, "callback");
    muster_group_pause(slow.group, true);
    CHECK(pthread_create(&thread, NULL, send_blocks, &fast) == 0);

    EVENTUALLY(fast.sent > 0);
    for (int before = 0; before != fast.sent; uv_sleep(5 * SHORT_MS))
        before = fast.sent;
    CHECK(fast.sent < BLOCKS / 2 && slow.read == 0);
    muster_group_pause(slow.group, false);
    pthread_join(thread, NULL);
    EVENTUALLY(fast.read == BLOCKS && slow.read == BLOCKS);
    muster_group_close(slow.group);
    muster_group_close(fast.group);
}

/* On the caller's loop */

struct player {
    int sent, read, rooms;
    bool started;
};

static void play(muster_group *group, const muster_group_event *event, void *arg)
{
    struct player *player = arg;

    player->started |= event->kind == MUSTER_GROUP_VIEW && event->view->count == 2;
    player->rooms += event->kind == MUSTER_GROUP_ROOM;
    player->read += event->kind == MUSTER_GROUP_MESSAGE;
    if (player->started && event->kind != MUSTER_GROUP_MESSAGE)
        while (player->sent < 100 && send_block(group, player->sent) == MUSTER_OK)
            player->sent++;
    if (player->read == 200)
        muster_group_close(group);
}

TEST(members_run_on_the_callers_loop_and_close_in_a_callback)
{
    struct player players[2] = {{0}};
    uv_loop_t loop;

    CHECK(uv_loop_init(&loop) == 0);
    for (size_t i = 0; i < COUNT_OF(players); i++)
        join("g", OPTIONS(.loop = &loop, .on_event = play, .arg = &players[i]));
    uv_run(&loop, UV_RUN_DEFAULT);
    CHECK(uv_loop_close(&loop) == 0);
    for (size_t i = 0; i < COUNT_OF(players); i++)
        CHECK(players[i].read == 200 && players[i].rooms > 0);
}

TEST(on_a_loop_nothing_blocks_and_an_ended_member_lets_it_stop)
{
    muster_group_event event;
    uv_loop_t loop;

    CHECK(uv_loop_init(&loop) == 0);
    muster_group *member = join("g", OPTIONS(.loop = &loop));
    FAILS(muster_group_next(member, &event, 1), MUSTER_EINVAL, "cannot block");
    while (muster_group_next(member, &event, 0) == MUSTER_ETIMEOUT)
        uv_run(&loop, UV_RUN_ONCE);
    assert_int_equal(event.kind, MUSTER_GROUP_VIEW);
    muster_leave(member);
    while (muster_group_next(member, &event, 0) == MUSTER_ETIMEOUT)
        uv_run(&loop, UV_RUN_NOWAIT);
    assert_int_equal(event.kind, MUSTER_GROUP_ENDED);
    uv_run(&loop, UV_RUN_DEFAULT);
    muster_group_close(member);
    uv_run(&loop, UV_RUN_DEFAULT);
    CHECK(uv_loop_close(&loop) == 0);
}

static void shout_in_callback(muster_group *group, const muster_group_event *event, void *done)
{
    (void)group, (void)event;
    FAILS(muster_shout("g", NULL, "", 0), MUSTER_EINVAL, "cannot block");
    *(atomic_bool *)done = true;
}

TEST(a_callback_cannot_shout)
{
    atomic_bool done = false;
    muster_group *member = join("g", OPTIONS(.on_event = shout_in_callback, .arg = &done));

    EVENTUALLY(atomic_load(&done));
    muster_group_close(member);
}

static void *come_and_go(void *name)
{
    for (int i = 0; i < 25; i++) {
        muster_group *member = join(name, NULL);
        say(member, "here");
        expect_text(member, "here");
        muster_group_close(member);
    }
    return NULL;
}

TEST(threads_start_and_stop_the_shared_runner_at_once)
{
    char *names[] = {"a", "b", "c", "d"};
    pthread_t threads[COUNT_OF(names)];

    for (size_t i = 0; i < COUNT_OF(names); i++)
        CHECK(pthread_create(&threads[i], NULL, come_and_go, names[i]) == 0);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        pthread_join(threads[i], NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NOWHERE(each_order_reaches_everyone_and_names_its_sender),
        NOWHERE(messages_of_every_size_arrive_whole),
        NOWHERE(a_direct_message_reaches_one_member),
        NOWHERE(a_leaver_sends_what_it_had_queued),
        NOWHERE(closing_leaves_cleanly_and_frees_every_descriptor),
        NOWHERE(overlapping_groups_share_a_socket_and_no_messages),
        NOWHERE(outsiders_shout_and_list),
        NOWHERE(a_closed_group_refuses_shouts),
        NOWHERE(a_joiner_loads_the_state_before_its_first_view),
        NOWHERE(a_failed_load_ends_the_joiner),
        NOWHERE(a_failed_save_ends_the_donor_and_another_gives_the_state),
        NOWHERE(a_state_past_the_limit_ends_the_joiner_and_not_the_donor),
        NOWHERE(an_empty_state_is_loaded_too),
        NOWHERE(a_sender_that_does_not_read_is_told_to_and_then_hears_of_room),
        NOWHERE(a_paused_member_holds_up_a_blocking_sender_and_loses_nothing),
        NOWHERE(members_run_on_the_callers_loop_and_close_in_a_callback),
        NOWHERE(on_a_loop_nothing_blocks_and_an_ended_member_lets_it_stop),
        NOWHERE(a_callback_cannot_shout),
        NOWHERE(threads_start_and_stop_the_shared_runner_at_once),
    };

    cap_memory(1024);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
