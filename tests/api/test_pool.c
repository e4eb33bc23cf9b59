/* The largest pool, and pools for whose threads the process has no room. */
#include <sys/resource.h>
#include <unistd.h>

#include "tests/api/post.h"
#include "tests/support/cap.h"

static pthread_barrier_t meeting;
static atomic_int handled;

static int meet(muster_space *context, muster_message *message, void *arg)
{
    (void)context, (void)message, (void)arg;
    handled++;
    pthread_barrier_wait(&meeting);
    return MUSTER_OK;
}

static void send_orders(int count)
{
    muster_message *order = MESSAGE("tea");

    while (count-- > 0)
        OK(muster_send_async(space, ORDERS, &order, 1, NULL));
    settle(space);
}

/* No handler returns until all of them are running. */
static void run_pool(int size)
{
    muster_pool *pool;

    handled = 0;
    CHECK(pthread_barrier_init(&meeting, NULL, (unsigned)size) == 0);
    OK(muster_pool_open(space, ORDERS, NULL, (size_t)size, meet, NULL, &pool));
    EVENTUALLY(handled == size);
    muster_pool_close(pool);
    pthread_barrier_destroy(&meeting);
    assert_int_equal(depth(ORDERS, "ready") + depth(ORDERS, "held"), 0);
}

TEST(a_pool_has_up_to_1024_handlers)
{
    muster_pool *pool;

    send_orders(MUSTER_MAX_POOL);
    FAILS(muster_pool_open(space, ORDERS, NULL, MUSTER_MAX_POOL + 1, meet, NULL, &pool),
          MUSTER_EINVAL, "1 to 1024 handlers");
    run_pool(MUSTER_MAX_POOL);
}

static rlim_t mapped_bytes(void)
{
    char pages[32];
    FILE *file = fopen("/proc/self/statm", "r");

    CHECK(file && fgets(pages, sizeof pages, file));
    fclose(file);
    return strtoul(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE);
}

static void set_stack_bytes(size_t bytes)
{
    pthread_attr_t sized;

    CHECK(!pthread_attr_init(&sized) && !pthread_attr_setstacksize(&sized, bytes));
    CHECK(!pthread_setattr_default_np(&sized) && !pthread_attr_destroy(&sized));
}

/* The stacks are so large that only they can be refused, and not what a sanitizer needs. */
static void leave_room_for_threads(size_t count)
{
    const size_t stack_bytes = (size_t)1 << 30;
    struct rlimit limit;

    set_stack_bytes(stack_bytes);
    CHECK(getrlimit(RLIMIT_AS, &limit) == 0);
    limit.rlim_cur = mapped_bytes() + count * stack_bytes + stack_bytes / 4 * 3;
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

TEST(a_pool_whose_threads_cannot_all_start_handles_nothing_and_leaves_nothing)
{
    int threads = count_entries("/proc/self/task"), descriptors = count_entries("/proc/self/fd");
    muster_space *another;
    muster_pool *pool;

    handled = 0;
    send_orders(2);
    leave_room_for_threads(2);
    FAILS(muster_pool_open(space, ORDERS, NULL, MUSTER_MAX_POOL, meet, NULL, &pool), MUSTER_ELIMIT,
          "cannot start a thread");
    assert_false(pool || handled || depth(ORDERS, "consumers"));
    assert_queued(ORDERS, "tea tea");
    run_pool(2);

    leave_room_for_threads(0);
    FAILS(muster_open(&another, "memory:", NULL), MUSTER_ELIMIT, "cannot start a thread");
    EVENTUALLY(count_entries("/proc/self/task") == threads);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT(a_pool_has_up_to_1024_handlers, "tcp:"),
        /* The last, since its limit stays. */
        AT(a_pool_whose_threads_cannot_all_start_handles_nothing_and_leaves_nothing, "memory:"),
    };

    set_stack_bytes(2 << 20); /* the cap counts each stack whole, though little of it is used */
    cap_memory(2 * MUSTER_MAX_POOL + 512);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
