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

TEST(a_large_fall_in_use_is_given_back_and_what_is_in_use_is_untouched)
{
    struct heap heap = {0};
    size_t turns = 0;

    mallopt(M_PERTURB, 0); /* or freeing would write to the pages */
    for (size_t i = 0; i < PIECES; i++) {
        require((pieces[i] = malloc(PIECE_BYTES)));
        memset(pieces[i], 'x', PIECE_BYTES);
    }
    assert_false(heap_release(&heap, (size_t)PIECES * PIECE_BYTES));
    assert_false(heap_release(&heap, (size_t)PIECES * PIECE_BYTES / 2));
    for (size_t i = 0; i < PIECES; i++)
        if ((i + 1) % KEPT_EVERY)
            free(pieces[i]);
    while (heap_release(&heap, (size_t)PIECES / KEPT_EVERY * PIECE_BYTES))
        turns++;
    assert_true(turns >= 10);
    size_t resident = count_resident();
/* Their allocators do not reuse what was freed for blocks of another size. */
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
    resident = 0;
#endif
    if (sysconf(_SC_PAGESIZE) == 4096)
        assert_in_range(resident, 0, PIECES / 8);
    for (size_t i = KEPT_EVERY - 1; i < PIECES; i += KEPT_EVERY) {
        for (size_t at = 0; at < PIECE_BYTES; at++)
            require(pieces[i][at] == 'x');
        free(pieces[i]);
    }
}

static void *release_elsewhere(void *heap)
{
    heap_release(heap, (size_t)1 << 30);
    heap_release(heap, 0);
    return heap_release(heap, 0) ? heap : NULL;
}

TEST(another_thread_takes_no_memory_to_give_back)
{
    struct heap heap = {0};
    pthread_t thread;
    void *releasing;

    require(pthread_create(&thread, NULL, release_elsewhere, &heap) == 0);
    require(pthread_join(thread, &releasing) == 0);
    assert_null(releasing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_fall_in_use_is_given_back_and_what_is_in_use_is_untouched),
        cmocka_unit_test(another_thread_takes_no_memory_to_give_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
