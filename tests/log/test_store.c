/* The log on real threads, in a real folder. */
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "runtime/io/store.h"
#include "runtime/log/format.h"
#include "tests/support/test.h"

enum {
    MIB = 1 << 20,
};

struct fixture {
    char root[256], folder[300], path[400];
    uv_loop_t loop;
    struct store *store;
    struct log *log;
    struct error error;
    struct rlimit file_limit;
    uint64_t progress, replayed;
    uint64_t appended_hash, replayed_hash; /* each of a whole sequence of records */
    bool close_on_progress;
};

#define STORE_TEST(name)                                                                           \
    static void name##_in(struct fixture *f);                                                      \
    static void name(void **state)                                                                 \
    {                                                                                              \
        name##_in(*state);                                                                         \
    }                                                                                              \
    static void name##_in(struct fixture *f)

static int replay(void *arg, struct slice record, struct error *error)
{
    struct fixture *f = arg;

    (void)error;
    f->replayed++;
    f->replayed_hash = XXH3_64bits_withSeed(record.data, record.size, f->replayed_hash);
    return MUSTER_OK;
}

static void close_store(struct fixture *f)
{
    store_close(f->store);
    f->store = NULL;
}

static void on_progress(void *arg)
{
    struct fixture *f = arg;

    require(f->store);
    f->progress++;
    if (f->close_on_progress)
        close_store(f);
}

static int try_open(struct fixture *f, struct store **store)
{
    struct store_options options = {f->folder, replay, on_progress, f};

    f->replayed = f->replayed_hash = 0;
    return store_open(store, &f->loop, &options, &f->error);
}

static void open_store(struct fixture *f)
{
    if (try_open(f, &f->store) != MUSTER_OK)
        fail_msg("%s", f->error.text);
    f->log = store_log(f->store);
}

static void reopen(struct fixture *f)
{
    if (f->store)
        close_store(f);
    open_store(f);
    assert_int_equal(f->replayed_hash, f->appended_hash);
}

static void await_progress(struct fixture *f)
{
    uint64_t before = f->progress;

    store_flush(f->store);
    while (f->progress == before) {
        require(uv_loop_alive(&f->loop));
        uv_run(&f->loop, UV_RUN_ONCE);
    }
}

static void await_durable(struct fixture *f)
{
    while (log_durable(f->log) < log_appended(f->log))
        await_progress(f);
}

static void append(struct fixture *f, size_t size)
{
    char *data = malloc(size + 1);

    require(data);
    memset(data, (int)log_appended(f->log), size);
    for (size_t at = 0; at < size; at += 4099)
        data[at] = (char)(at >> 12);
    log_append(f->log, (struct slice){data, size});
    f->appended_hash = XXH3_64bits_withSeed(data, size, f->appended_hash);
    free(data);
}

static int put(struct fixture *f, size_t size, uint64_t spare)
{
    int status;

    while ((status = log_reserve(f->log, size, spare)) == MUSTER_EPENDING)
        await_progress(f);
    if (status == MUSTER_OK)
        append(f, size);
    return status;
}

static const char *path_of(struct fixture *f, const char *name)
{
    snprintf(f->path, sizeof f->path, "%s/%s", f->folder, name);
    return f->path;
}

static unsigned mode_of(struct fixture *f, const char *name)
{
    struct stat info;

    require(stat(path_of(f, name), &info) == 0);
    return info.st_mode & 0777;
}

static void limit_files(struct fixture *f, rlim_t bytes)
{
    require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, f->file_limit.rlim_max}) == 0);
}

static int set_up(void **state)
{
    struct fixture *f = calloc(1, sizeof *f);
    char temporary[200];

    require(f && uv_os_tmpdir(temporary, &(size_t){sizeof temporary}) == 0);
    snprintf(f->root, sizeof f->root, "%s/muster-store-XXXXXX", temporary);
    require(mkdtemp(f->root) && getrlimit(RLIMIT_FSIZE, &f->file_limit) == 0);
    snprintf(f->folder, sizeof f->folder, "%s/new//store/", f->root);
    *state = f;
    return uv_loop_init(&f->loop);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

/* It also checks that the store has left nothing on the loop. */
static int tear_down(void **state)
{
    struct fixture *f = *state;

    limit_files(f, f->file_limit.rlim_cur);
    if (f->store)
        close_store(f);
    uv_run(&f->loop, UV_RUN_DEFAULT);
    int status = uv_loop_close(&f->loop) | nftw(f->root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(f);
    return status;
}

STORE_TEST(a_new_store_is_small_and_private)
{
    open_store(f);
    assert_int_equal(put(f, 100, MIB), MUSTER_OK);
    store_flush(f->store);
    uv_run(&f->loop, UV_RUN_DEFAULT); /* which ends, though the store is open */
    assert_int_equal(log_durable(f->log), 1);
    assert_in_range(log_stats(f->log).disk_bytes, MIB, 3 * MIB);
    assert_int_equal(mode_of(f, "."), 0700);
    assert_int_equal(mode_of(f, ".."), 0700);
    assert_int_equal(mode_of(f, LOG_SNAPSHOT_NAME), 0600);
    assert_int_equal(mode_of(f, log_segment_name(1).text), 0600);
}

STORE_TEST(records_of_all_sizes_come_back)
{
    static const size_t sizes[] = {0, 1, 443, 444, 445, MIB, 65 * MIB, 100};

    open_store(f);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_int_equal(put(f, sizes[i], MIB), MUSTER_OK);
        await_durable(f);
    }
    reopen(f);
    assert_int_equal(f->replayed, COUNT_OF(sizes));
    assert_int_equal(log_durable(f->log), COUNT_OF(sizes));
}

STORE_TEST(closing_syncs_what_was_appended_and_drops_a_snapshot)
{
    open_store(f);
    while (!log_snapshot_begin(f->log, 0))
        assert_int_equal(put(f, MIB, MIB), MUSTER_OK);
    while (log_snapshot_ready(f->log) == MUSTER_OK)
        log_snapshot_add(f->log, slice_of("a record that must never come back"));
    store_flush(f->store);
    append(f, 9 * MIB);
    close_store(f);
    assert_int_equal(access(path_of(f, LOG_NEW_SNAPSHOT_NAME), F_OK), -1);
    reopen(f);
}

STORE_TEST(a_snapshot_replaces_the_past)
{
    struct slice kept = slice_of("kept");

    open_store(f);
    while (!log_snapshot_begin(f->log, kept.size))
        assert_int_equal(put(f, MIB, MIB), MUSTER_OK);
    log_snapshot_add(f->log, kept);
    f->appended_hash = XXH3_64bits(kept.data, kept.size);
    append(f, 100);
    log_snapshot_end(f->log);
    while (log_stats(f->log).snapshots == 0)
        await_progress(f);
    close_store(f);
    assert_int_equal(access(path_of(f, log_segment_name(1).text), F_OK), -1);
    reopen(f);
    assert_int_equal(f->replayed, 2);
}

static void make_snapshot(struct fixture *f, struct slice record)
{
    uint64_t before = log_stats(f->log).snapshots;

    while (!log_snapshot_force(f->log))
        await_progress(f);
    log_snapshot_add(f->log, record);
    log_snapshot_end(f->log);
    while (log_stats(f->log).snapshots == before)
        await_progress(f);
}

/* The size that a large snapshot is left with, once another has replaced it. */
static off_t size_after_replacing(struct fixture *f, bool linked)
{
    static char large[9 * MIB];
    struct stat info;

    make_snapshot(f, (struct slice){large, sizeof large});
    int file = open(path_of(f, LOG_SNAPSHOT_NAME), O_RDONLY);
    char other[sizeof f->root + 8];
    snprintf(other, sizeof other, "%s/link", f->root);
    require(!linked || link(path_of(f, LOG_SNAPSHOT_NAME), other) == 0);
    make_snapshot(f, slice_of("small"));
    require(fstat(file, &info) == 0);
    close(file);
    return info.st_size;
}

STORE_TEST(an_old_snapshot_is_freed_in_pieces_unless_it_has_another_name)
{
    open_store(f);
    assert_in_range(size_after_replacing(f, false), 1, 4 * MIB);
    assert_true(size_after_replacing(f, true) > 9 * MIB);
}

STORE_TEST(the_folder_is_locked_while_it_is_open)
{
    struct store *second;

    open_store(f);
    assert_int_equal(try_open(f, &second), MUSTER_EBUSY);
    assert_non_null(strstr(f->error.text, f->folder));
    assert_non_null(strstr(f->error.text, "in use"));
    reopen(f);
}

STORE_TEST(a_path_that_is_no_folder_is_refused)
{
    snprintf(f->folder, sizeof f->folder, "%s/file", f->root);
    close(creat(f->folder, 0600));
    assert_int_equal(try_open(f, &f->store), MUSTER_EIO);
    assert_non_null(strstr(f->error.text, "Not a directory"));
    f->folder[0] = '\0';
    assert_int_equal(try_open(f, &f->store), MUSTER_EINVAL);
}

STORE_TEST(damage_is_refused_and_leaves_the_folder_unlocked)
{
    open_store(f);
    append(f, 100);
    close_store(f);
    int file = open(path_of(f, log_segment_name(1).text), O_WRONLY);
    assert_int_equal(pwrite(file, "x", 1, 600), 1);
    close(file);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(try_open(f, &f->store), MUSTER_EDAMAGED);
        assert_non_null(strstr(f->error.text, "log-000000000001 is damaged at offset 512"));
    }
}

STORE_TEST(an_idle_store_marks_its_last_batch)
{
    uv_async_t alive;

    open_store(f);
    append(f, 100);
    await_durable(f);
    uv_async_init(&f->loop, &alive, NULL);
    while (log_stats(f->log).syncs < 2)
        await_progress(f);
    uv_close((uv_handle_t *)&alive, NULL);
    uv_run(&f->loop, UV_RUN_DEFAULT);
    assert_int_equal(log_durable(f->log), 1);
}

STORE_TEST(a_commit_waits_only_while_several_clients_keep_sending)
{
    uint64_t arrivals = 0;

    open_store(f);
    assert_false(store_gather(f->store, arrivals += 5)); /* there is nothing to commit */
    append(f, 100);
    assert_false(store_gather(f->store, arrivals += 1));
    await_durable(f);

    append(f, 100);
    assert_true(store_gather(f->store, arrivals += 2));
    append(f, 100);
    assert_false(store_gather(f->store, arrivals));
    await_durable(f);
    assert_int_equal(log_stats(f->log).syncs, 2);

    append(f, 100);
    while (store_gather(f->store, arrivals += 2)) /* which ends, though they never pause */
        assert_int_equal(log_durable(f->log), 3);
    await_durable(f);
}

STORE_TEST(a_limit_on_file_size_is_a_full_disk)
{
    open_store(f);
    limit_files(f, MIB);
    assert_int_equal(put(f, 100, 2 * MIB), MUSTER_EFULL);
    for (int i = 0; i < 40; i++)
        assert_int_equal(put(f, 100000, 0), MUSTER_OK);
    await_durable(f);
    limit_files(f, f->file_limit.rlim_cur);
    assert_int_equal(put(f, 100, 2 * MIB), MUSTER_OK);
    reopen(f);
}

STORE_TEST(a_failed_write_is_reported_and_never_acknowledged)
{
    open_store(f);
    limit_files(f, LOG_HEAD_BYTES);
    append(f, 100);
    while (!log_failure(f->log))
        await_progress(f);
    limit_files(f, f->file_limit.rlim_cur);
    assert_int_equal(log_failure(f->log)->status, MUSTER_EIO);
    assert_non_null(strstr(log_failure(f->log)->text, "cannot write"));
    append(f, 100);
    store_flush(f->store);
    uv_run(&f->loop, UV_RUN_DEFAULT);
    assert_int_equal(log_durable(f->log), 0);
}

STORE_TEST(it_may_be_closed_from_its_callback)
{
    open_store(f);
    append(f, 100);
    f->close_on_progress = true;
    await_progress(f);
    uv_run(&f->loop, UV_RUN_DEFAULT);
    f->close_on_progress = false;
    reopen(f);
}

static void commit_one(void *arg)
{
    append(arg, 100);
    await_durable(arg);
}

STORE_TEST(threads_may_run_the_loop_in_turn)
{
    open_store(f);
    for (int i = 0; i < 20; i++) {
        uv_thread_t thread;
        assert_int_equal(uv_thread_create(&thread, commit_one, f), 0);
        uv_thread_join(&thread);
    }
    assert_int_equal(log_durable(f->log), 20);
    reopen(f);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_new_store_is_small_and_private),
        IN_FOLDER(records_of_all_sizes_come_back),
        IN_FOLDER(closing_syncs_what_was_appended_and_drops_a_snapshot),
        IN_FOLDER(a_snapshot_replaces_the_past),
        IN_FOLDER(an_old_snapshot_is_freed_in_pieces_unless_it_has_another_name),
        IN_FOLDER(the_folder_is_locked_while_it_is_open),
        IN_FOLDER(a_path_that_is_no_folder_is_refused),
        IN_FOLDER(damage_is_refused_and_leaves_the_folder_unlocked),
        IN_FOLDER(an_idle_store_marks_its_last_batch),
        IN_FOLDER(a_commit_waits_only_while_several_clients_keep_sending),
        IN_FOLDER(a_limit_on_file_size_is_a_full_disk),
        IN_FOLDER(a_failed_write_is_reported_and_never_acknowledged),
        IN_FOLDER(it_may_be_closed_from_its_callback),
        IN_FOLDER(threads_may_run_the_loop_in_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
