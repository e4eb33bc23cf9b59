/* Freed memory goes back to the system, a little in each turn. */
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/io/heap.h"
#include "tests/support/test.h"

enum {
    PIECE_BYTES = 4000,
    PIECES = 12000,
    KEPT_EVERY = 1000, /* so that the allocator cannot simply shorten its heap */
};

#define FULL_BYTES ((size_t)PIECES * PIECE_BYTES)

/* The sanitizers' allocators do not reuse what was freed for blocks of another size. */
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
#define REUSES_MEMORY false
#else
#define REUSES_MEMORY true
#endif

static char *pieces[PIECES];

/* Of the pieces' first bytes, freed or not. */
static size_t count_resident(void)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), count = 0;

    for (size_t i = 0; i < PIECES; i++) {
        unsigned char flags;
        count += mincore(pieces[i] - (uintptr_t)pieces[i] % page, 1, &flags) == 0 && flags & 1;
    }
    return count;
}

static void fill(struct heap *heap)
{
    mallopt(M_PERTURB, 0); /* or freeing would write to the pages */
    for (size_t i = 0; i < PIECES; i++) {
        require((pieces[i] = malloc(PIECE_BYTES)));
        memset(pieces[i], 'x', PIECE_BYTES);
    }
    require(heap_release(heap, FULL_BYTES) == NEVER && heap_release(heap, FULL_BYTES / 2) == NEVER);
    for (size_t i = 0; i < PIECES; i++)
        if ((i + 1) % KEPT_EVERY)
            free(pieces[i]);
}

/* Takes turns until it would wait. Returns how many. */
static size_t take_turns(struct heap *heap)
{
    size_t turns = 0;

    while (heap_release(heap, FULL_BYTES / KEPT_EVERY) == 0)
        turns++;
    return turns;
}

static void check_given_back(struct heap *heap, size_t turns)
{
    size_t resident = count_resident();

    if (REUSES_MEMORY && sysconf(_SC_PAGESIZE) == 4096) {
        assert_in_range(resident, 0, PIECES / 8);
        assert_true(turns >= 10);
    }
    for (size_t i = KEPT_EVERY - 1; i < PIECES; i += KEPT_EVERY) {
        for (size_t at = 0; at < PIECE_BYTES; at++)
            require(pieces[i][at] == 'x');
        free(pieces[i]);
    }
    for (int64_t idle_ms; (idle_ms = heap_release(heap, FULL_BYTES / KEPT_EVERY)) != NEVER;)
        usleep((useconds_t)idle_ms * 1000);
    assert_null(heap->blocks);
}

TEST(a_large_fall_in_use_is_given_back_and_what_is_in_use_is_untouched)
{
    struct heap heap = {0};

    fill(&heap);
    check_given_back(&heap, take_turns(&heap));
}

static void *fill_and_release(void *heap)
{
    fill(heap);
    check_given_back(heap, take_turns(heap));
    return NULL;
}

static void run_elsewhere(void *(*body)(void *heap), struct heap *heap)
{
    pthread_t thread;

    require(pthread_create(&thread, NULL, body, heap) == 0);
    require(pthread_join(thread, NULL) == 0);
}

TEST(so_it_is_on_another_thread)
{
    run_elsewhere(fill_and_release, &(struct heap){0});
}

static void *release_nothing(void *arg)
{
    struct heap *heap = arg;

    while (heap_release(heap, FULL_BYTES / KEPT_EVERY) == 0)
        heap->progress_ms += 3600000; /* so that no stall of the test runs its patience out */
    return NULL;
}

TEST(a_thread_with_nothing_free_takes_little_and_leaves_the_rest_to_the_others)
{
    struct heap heap = {0};

    fill(&heap);
    run_elsewhere(release_nothing, &heap);
    assert_in_range(heap.count, 0, REUSES_MEMORY ? 2 : SIZE_MAX);
    check_given_back(&heap, take_turns(&heap));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_fall_in_use_is_given_back_and_what_is_in_use_is_untouched),
        /* Before the next, which leaves free memory in the arena that a new thread gets. */
        cmocka_unit_test(a_thread_with_nothing_free_takes_little_and_leaves_the_rest_to_the_others),
        cmocka_unit_test(so_it_is_on_another_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
