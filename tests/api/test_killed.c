/*
 * Every way to acknowledge, with the consumer killed, the node killed, or both. This program runs
 * itself as the node and as each victim.
 *
 * Each consumer has a queue or a durable subscription of its own, which is sent "a b c d". It
 * acknowledges or commits after a, and disaster strikes while it has c in hand. All run side by
 * side, since a dead consumer's messages take 2 s to return.
 */
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/api/post.h"

static const struct manner {
    muster_ack_mode mode;
    enum {
        RECEIVE,
        LISTEN,
        BATCH, /* of two */
        POOL,  /* of one */
    } style;
    /* Once the consumer is dead: what is left for the next, and the receipts that it had sent. */
    const char *left, *receipts;
    const char *dead; /* the dead letters, if there is only one try */
} manners[] = {
    {MUSTER_AUTO_ACK, RECEIVE, "d", "a b c", NULL},
    {MUSTER_AUTO_ACK, LISTEN, "c#2 d", "a b c", NULL},
    {MUSTER_AUTO_ACK, BATCH, "c#2 d#2", "a b c", NULL},
    {MUSTER_DUPS_OK_ACK, RECEIVE, "c#2 d", "a b c", NULL},
    {MUSTER_DUPS_OK_ACK, LISTEN, "c#2 d", "a b c", NULL},
    {MUSTER_CLIENT_ACK, RECEIVE, "b#2 c#2 d", "a b c", NULL},
    {MUSTER_CLIENT_ACK, LISTEN, "b#2 c#2 d", "a b c", NULL},
    {MUSTER_TRANSACTED, RECEIVE, "b#2 c#2 d", "a", NULL},
    {MUSTER_TRANSACTED, LISTEN, "b#2 c#2 d", "a", NULL},
    {MUSTER_TRANSACTED, POOL, "c#2 d", "a b", NULL},
    {MUSTER_TRANSACTED, POOL, "d", "a b", "c"},
};

static struct role {
    const struct manner *manner;
    char name[20], receipts[30], dead[30];
    muster_destination from, store;
    muster_consumer_options options;
    struct diary seen;
    muster_space *context;
    muster_consumer *consumer;
    muster_pool *pool;
    pthread_t thread;
} roles[2 * COUNT_OF(manners)];

static pid_t node;
static bool is_victim;
static atomic_size_t awaiting_disaster, finished;
static atomic_bool disaster_is_over;

static void cast_roles(void)
{
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        struct role *role = memset(&roles[i], 0, sizeof *role);

        snprintf(role->name, sizeof role->name, "%zu", i);
        snprintf(role->receipts, sizeof role->receipts, "receipts.%zu", i);
        snprintf(role->dead, sizeof role->dead, "DLQ.%zu", i);
        role->manner = &manners[i / 2];
        role->from = i % 2 ? muster_topic(role->name) : muster_queue(role->name);
        role->store = i % 2 ? muster_subscription(role->name) : role->from;
        if (i % 2)
            role->options = (muster_consumer_options){
                .name = role->name, .durable = true, .shared = role->manner->style == POOL};
    }
}

static int handle(muster_space *context, muster_message *message, void *arg)
{
    struct role *role = arg;
    const char *text = muster_message_text(message);

    diary_add(&role->seen, message);
    send_words(context, muster_queue(role->receipts), text);
    if (*text == 'c') {
        if (is_victim)
            raise(SIGKILL);
        awaiting_disaster++;
        EVENTUALLY(disaster_is_over);
    }
    if (strchr("ad", *text) && role->manner->style != POOL)
        OK(role->manner->mode == MUSTER_TRANSACTED ? muster_commit(context)
                                                   : muster_acknowledge(context));
    finished += *text == 'd';
    return MUSTER_OK;
}

static int handle_batch(muster_space *context, muster_message *const *messages, size_t count,
                        void *role)
{
    for (size_t i = 0; i < count; i++)
        handle(context, messages[i], role);
    return MUSTER_OK;
}

static void *receive_four(void *arg)
{
    struct role *role = arg;

    for (int i = 0; i < 4; i++) {
        muster_message *message;
        OK(muster_receive(role->consumer, &message, PATIENCE_MS));
        handle(role->context, message, role);
        muster_message_free(message);
    }
    return NULL;
}

static void play(struct role *role)
{
    muster_space *connection = connection_as(NULL);

    if (role->manner->style == POOL) {
        OK(muster_pool_open(connection, role->from, &role->options, 1, handle, role, &role->pool));
        return;
    }
    role->context = context_of(connection, role->manner->mode);
    role->consumer = consumer_with(role->context, role->from, role->options);
    if (role->manner->style == RECEIVE)
        CHECK(pthread_create(&role->thread, NULL, receive_four, role) == 0);
    else if (role->manner->style == LISTEN)
        OK(muster_listen(role->consumer, handle, role));
    else
        OK(muster_listen_batch(role->consumer, 2, HOUR_MS, handle_batch, role));
}

static void retire(struct role *role)
{
    if (role->manner->style == POOL) {
        muster_pool_close(role->pool);
        return;
    }
    if (role->manner->style == RECEIVE)
        pthread_join(role->thread, NULL);
    close_now(role->consumer);
    close_now(role->context);
}

static pid_t spawn(const char *part, const char *detail)
{
    const char *argv[] = {"test_killed", part, site.url, detail, NULL};
    pid_t child;

    CHECK(posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char **)argv, environ) == 0);
    return child;
}

static void await_death(pid_t child)
{
    int status;

    CHECK(waitpid(child, &status, 0) == child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static void kill_node(void)
{
    CHECK(kill(node, SIGKILL) == 0);
    await_death(node);
}

static void kill_and_restart_node(void)
{
    kill_node();
    node = spawn("node", site.store);
}

static int open_stage(void **state)
{
    site_open(state);
    snprintf(site.url, sizeof site.url, "%s", site_path("unix:", "socket"));
    snprintf(site.store, sizeof site.store, "%s", site_path("", "store"));
    node = spawn("node", site.store);
    OK(muster_open(&space, site.url, &(muster_options){.connect_ms = PATIENCE_MS}));
    return 0;
}

static int close_stage(void **state)
{
    if (site.on_close)
        site.on_close();
    muster_close(space);
    space = NULL;
    kill_node();
    return site_close(state);
}

static void send_to_all(void)
{
    cast_roles();
    for (struct role *role = roles; role < roles + COUNT_OF(roles); role++) {
        close_now(consumer_with(space, role->from, role->options));
        if (role->manner->dead)
            CONFIGURE(role->store, .tries = 1);
        send_words(space, role->from, "a b c d");
    }
}

static void kill_consumers(void)
{
    pid_t victims[COUNT_OF(roles)];

    for (size_t i = 0; i < COUNT_OF(roles); i++)
        victims[i] = spawn("victim", roles[i].name);
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        await_death(victims[i]);
}

static void assert_what_the_dead_left(void)
{
    for (struct role *role = roles; role < roles + COUNT_OF(roles); role++) {
        EVENTUALLY(depth(role->store, "held") == 0);
        assert_drained(consumer_with(space, role->from, role->options), role->manner->left);
        assert_queued(muster_queue(role->receipts), role->manner->receipts);
        assert_queued(muster_queue(role->dead), role->manner->dead ? role->manner->dead : "");
    }
}

TEST(what_a_killed_consumer_had_not_acknowledged_comes_again_marked)
{
    send_to_all();
    kill_consumers();
    assert_what_the_dead_left();
}

TEST(the_same_holds_if_the_node_is_killed_too)
{
    send_to_all();
    kill_consumers();
    kill_and_restart_node();
    assert_what_the_dead_left();
}

TEST(a_consumer_that_outlives_the_node_loses_nothing_and_sees_nothing_twice)
{
    send_to_all();
    for (struct role *role = roles; role < roles + COUNT_OF(roles); role++)
        play(role);
    EVENTUALLY(awaiting_disaster == COUNT_OF(roles));
    kill_and_restart_node();
    disaster_is_over = true;
    EVENTUALLY(finished == COUNT_OF(roles));

    for (struct role *role = roles; role < roles + COUNT_OF(roles); role++)
        retire(role);
    for (struct role *role = roles; role < roles + COUNT_OF(roles); role++) {
        assert_string_equal(role->seen.text, "a b c d");
        assert_queued(muster_queue(role->receipts), "a b c d");
        EVENTUALLY(depth(role->store, "held") == 0);
        assert_queued(role->store, "");
    }
}

TEST(a_killed_node_keeps_all_but_transient_messages)
{
    muster_space *client = context_of(space, MUSTER_CLIENT_ACK);
    muster_consumer *consumer = consumer_of(client, ORDERS);
    muster_message *fleeting = MESSAGE("fleeting"), *urgent = MESSAGE("urgent");
    muster_message *late = MESSAGE("late");

    CONFIGURE(ORDERS, .tries = 2);
    send_words(space, ORDERS, "poison");
    assert_drained(consumer, "poison");
    muster_recover(client);
    send_words(space, ORDERS, "a");
    assert_drained(consumer, "poison#2 a");
    muster_recover(client);

    close_now(CONSUMER(space, NEWS, .name = "s", .durable = true));
    muster_message_set_transient(fleeting, true);
    OK(muster_message_set_priority(urgent, 9));
    OK(muster_message_set_delay(late, HOUR_MS));
    muster_message *messages[] = {fleeting, late, MESSAGE("b"), urgent};
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        OK(muster_send(space, ORDERS, messages[i]));
        OK(muster_send(space, NEWS, messages[i]));
    }

    kill_and_restart_node();
    assert_drained(consumer, "urgent a#2 b");
    assert_int_equal(depth(ORDERS, "delayed"), 1);
    assert_queued(muster_subscription("s"), "urgent b");
    assert_int_equal(depth(muster_subscription("s"), "delayed"), 1);
    assert_queued(DEAD_ORDERS, "poison");
    assert_non_null(muster_message_headers(next_message(consumer_of(space, DEAD_ORDERS)))->reason);
}

static void note_connection(const char *lost, void *diary)
{
    diary_note(diary, lost ? "lost" : "made");
}

TEST(subscribers_are_told_of_a_killed_node_and_carry_on)
{
    static struct diary changes;
    muster_advertisement *advertisement;
    muster_destination temporary;

    muster_close(space);
    OK(muster_open(&space, site.url,
                   &(muster_options){.on_connection = note_connection, .arg = &changes}));
    OK(muster_advertise(space, "news", NULL, NULL, &advertisement));
    OK(muster_temporary(space, MUSTER_QUEUE, &temporary));
    muster_consumer *durable = CONSUMER(space, NEWS, .name = "d", .durable = true);
    muster_consumer *fleeting[] = {
        consumer_of(space, NEWS),
        consumer_of(context_of(space, MUSTER_CLIENT_ACK), NEWS),
        CONSUMER(space, NEWS, .name = "s", .shared = true),
    };

    kill_and_restart_node();
    assert_string_equal(diary_after(&changes, 3), "made lost made");
    send_words(space, NEWS, "a");
    for (size_t i = 0; i < COUNT_OF(fleeting); i++) {
        assert_drained(fleeting[i], "a");
        assert_int_equal(muster_consumer_missed(fleeting[i]), -1);
    }
    assert_drained(durable, "a");
    assert_int_equal(muster_consumer_missed(durable), 0);
    send_words(space, temporary, "b");
    assert_drained(consumer_of(space, temporary), "b");
    assert_non_null(listed(space, "advertisement", "news"));
    muster_unadvertise(advertisement);
}

/* A child runs until it is killed, which it is at the latest when its parent ends. */
static _Noreturn void run_child(const char *part, const char *url, const char *detail)
{
    CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    snprintf(site.url, sizeof site.url, "%s", url);
    if (strcmp(part, "node") == 0) {
        server_start(&site.server, url, &(muster_node_options){.folder = detail});
    } else {
        is_victim = true;
        cast_roles();
        play(&roles[strtol(detail, NULL, 10)]);
    }
    for (;;)
        pause();
}

#define STAGED(test) cmocka_unit_test_setup_teardown(test, open_stage, close_stage)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        STAGED(what_a_killed_consumer_had_not_acknowledged_comes_again_marked),
        STAGED(the_same_holds_if_the_node_is_killed_too),
        STAGED(a_consumer_that_outlives_the_node_loses_nothing_and_sees_nothing_twice),
        STAGED(a_killed_node_keeps_all_but_transient_messages),
        STAGED(subscribers_are_told_of_a_killed_node_and_carry_on),
    };

    if (argc == 4)
        run_child(argv[1], argv[2], argv[3]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
