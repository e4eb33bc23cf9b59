/*
 * Drives the log with a thread for each lane. A job goes out through one semaphore and comes back
 * through another, and the loop is woken to collect it. The threads see only their jobs, so there
 * is no lock, and nothing depends on which thread runs the loop.
 */
#include "runtime/io/store.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "runtime/io/disk.h"
#include "runtime/io/folder.h"
#include "runtime/log/driver.h"

enum {
    GATHER_NS = 250000
};

struct disk_worker {
    struct store *store;
    pthread_t thread;
    uv_sem_t given, finished;
    struct log_job *job; /* that it has been given; being given none ends it */
};

struct store {
    struct disk *disk;
    struct log *log;
    void (*on_progress)(void *arg);
    void *arg;

    struct disk_worker workers[LOG_LANES];
    int worker_count;

    uint64_t arrivals;      /* when the latest commit began, or was held back */
    uint64_t gather_end_ns; /* 0 unless one is being held back */

    uv_async_t wake; /* keeps the loop alive only while a job is out */
    uv_timer_t idle; /* never does */
    int open_handles;
    bool failure_told;
};

static void *work(void *arg)
{
    struct disk_worker *worker = arg;

    for (uv_sem_wait(&worker->given); worker->job; uv_sem_wait(&worker->given)) {
        log_job_run(worker->job);
        uv_sem_post(&worker->finished);
        uv_async_send(&worker->store->wake);
    }
    return NULL;
}

/* The threads inherit a full mask: signals are the program's, and SIGXFSZ must be a mere error. */
static int start_workers(struct store *store, struct error *error)
{
    sigset_t all, before;
    int code = 0;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (code == 0 && store->worker_count < LOG_LANES) {
        struct disk_worker *worker = &store->workers[store->worker_count];
        code = pthread_create(&worker->thread, NULL, work, worker);
        store->worker_count += code == 0;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code != 0)
        return error_set(error, MUSTER_EIO, "cannot start a disk thread: %s", strerror(code));
    return MUSTER_OK;
}

/* Releases all but the handles and the store's own memory. No job may be out. */
static void release(struct store *store)
{
    for (int lane = 0; lane < LOG_LANES; lane++) {
        struct disk_worker *worker = &store->workers[lane];
        if (lane < store->worker_count) {
            uv_sem_post(&worker->given);
            pthread_join(worker->thread, NULL);
        }
        uv_sem_destroy(&worker->given);
        uv_sem_destroy(&worker->finished);
    }
    if (store->log)
        log_close(store->log);
    if (store->disk)
        disk_close(store->disk);
    store->log = NULL;
}

/* Gives each free worker its lane's next job, and says whether any is at work. */
static bool hand_out(struct store *store, bool commit)
{
    bool busy = false;

    for (int lane = 0; lane < LOG_LANES; lane++) {
        struct disk_worker *worker = &store->workers[lane];
        if (!worker->job && (commit || lane != LOG_LANE_COMMIT)) {
            worker->job = log_job_next(store->log, lane);
            if (worker->job)
                uv_sem_post(&worker->given);
        }
        busy |= worker->job != NULL;
    }
    return busy;
}

static void take_back(struct disk_worker *worker)
{
    log_job_done(worker->store->log, worker->job);
    worker->job = NULL;
}

static void on_idle(uv_timer_t *timer)
{
    struct store *store = timer->data;

    log_idle(store->log);
    store_flush(store);
}

static void flush(struct store *store, bool commit)
{
    bool busy = hand_out(store, commit);
    bool failure_untold = log_failure(store->log) && !store->failure_told;

    if (failure_untold)
        uv_async_send(&store->wake);
    if (busy || failure_untold)
        uv_ref((uv_handle_t *)&store->wake);
    else
        uv_unref((uv_handle_t *)&store->wake);

    if (store->workers[LOG_LANE_COMMIT].job || !log_awaits_idle(store->log))
        uv_timer_stop(&store->idle);
    else if (!uv_is_active((uv_handle_t *)&store->idle))
        uv_timer_start(&store->idle, on_idle, LOG_IDLE_MS, 0);
}

void store_flush(struct store *store)
{
    flush(store, true);
}

/*
 * A sync costs as much processor time as ten requests, and clients that were answered together come
 * back together. So a commit for several of them waits for a poll that brings nothing more. A lone
 * client never waits.
 */
static bool more_is_coming(struct store *store, uint64_t arrivals)
{
    if (store->gather_end_ns)
        return arrivals > store->arrivals && uv_hrtime() < store->gather_end_ns;
    store->gather_end_ns = uv_hrtime() + GATHER_NS;
    return arrivals > store->arrivals + 1;
}

bool store_gather(struct store *store, uint64_t arrivals)
{
    bool holding = false;

    if (!store->workers[LOG_LANE_COMMIT].job) {
        holding = log_backlog(store->log) > 0 && more_is_coming(store, arrivals);
        store->arrivals = arrivals;
    }
    if (!holding)
        store->gather_end_ns = 0;
    flush(store, !holding);
    return holding;
}

static void on_wake(uv_async_t *wake)
{
    struct store *store = wake->data;

    for (int lane = 0; lane < LOG_LANES; lane++)
        if (uv_sem_trywait(&store->workers[lane].finished) == 0)
            take_back(&store->workers[lane]);
    store->failure_told = log_failure(store->log) != NULL;
    flush(store, false);
    store->on_progress(store->arg);
}

int store_open_log(struct log **log, struct disk *disk, log_replay_fn *replay, void *arg,
                   struct error *error)
{
    struct log_options options = {.disk = disk, .replay = replay, .arg = arg};
    int code = uv_random(NULL, NULL, &options.new_store_id, sizeof options.new_store_id, 0, NULL);

    if (code < 0)
        return error_set(error, MUSTER_EIO, "cannot get random bytes: %s", uv_strerror(code));
    return log_open(log, &options, error);
}

static int open_log(struct store *store, const struct store_options *options, struct error *error)
{
    int status = disk_open(&store->disk, options->folder, error);

    if (status == MUSTER_OK)
        status = folder_check(store->disk, error);
    if (status == MUSTER_OK)
        status = folder_check_vacancy(store->disk, error);
    if (status == MUSTER_OK)
        status = store_open_log(&store->log, store->disk, options->replay, options->arg, error);
    return status;
}

static int open_handles(struct store *store, uv_loop_t *loop, struct error *error)
{
    int code = uv_async_init(loop, &store->wake, on_wake);

    if (code < 0)
        return error_set(error, MUSTER_EIO, "cannot wake the loop: %s", uv_strerror(code));
    uv_timer_init(loop, &store->idle);
    uv_unref((uv_handle_t *)&store->idle);
    store->wake.data = store->idle.data = store;
    store->open_handles = 2;
    return MUSTER_OK;
}

int store_open(struct store **store, uv_loop_t *loop, const struct store_options *options,
               struct error *error)
{
    struct store *new = malloc(sizeof *new);

    *store = NULL;
    if (!new)
        return error_no_memory(error);
    *new = (struct store){.on_progress = options->on_progress, .arg = options->arg};
    for (int lane = 0; lane < LOG_LANES; lane++) {
        new->workers[lane].store = new;
        uv_sem_init(&new->workers[lane].given, 0);
        uv_sem_init(&new->workers[lane].finished, 0);
    }
    int status = open_log(new, options, error);
    if (status == MUSTER_OK)
        status = start_workers(new, error);
    if (status == MUSTER_OK)
        status = open_handles(new, loop, error);
    if (status != MUSTER_OK) {
        release(new);
        free(new);
        return status;
    }
    *store = new;
    store_flush(new);
    return MUSTER_OK;
}

struct log *store_log(struct store *store)
{
    return store->log;
}

static void on_closed(uv_handle_t *handle)
{
    struct store *store = handle->data;

    if (--store->open_handles == 0)
        free(store);
}

void store_close(struct store *store)
{
    log_stop(store->log);
    while (hand_out(store, true)) {
        for (int lane = 0; lane < LOG_LANES; lane++) {
            if (store->workers[lane].job) {
                uv_sem_wait(&store->workers[lane].finished);
                take_back(&store->workers[lane]);
            }
        }
    }
    release(store);
    uv_close((uv_handle_t *)&store->wake, on_closed);
    uv_close((uv_handle_t *)&store->idle, on_closed);
}
