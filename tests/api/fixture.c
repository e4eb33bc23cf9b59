#include "tests/api/fixture.h"

#include <dirent.h>
#include <ftw.h>
#include <unistd.h>

struct site site;
muster_space *space;
muster_template *jobs;

static struct keepsake {
    muster_tuple *tuple;
    muster_template *pattern;
    char *text;
} keepsakes[256];
static size_t keepsake_count;

void die(const char *file, int line, const char *what, int status)
{
    fprintf(stderr, "%s:%d: %s\nstatus %d; latest error: %s\n", file, line, what, status,
            muster_error());
    abort();
}

void check_status(const char *file, int line, const char *what, int status, int wanted,
                  const char *words)
{
    if (status != wanted || !strstr(muster_error(), words))
        die(file, line, what, status);
}

int64_t now_ms(void)
{
    return (int64_t)(uv_hrtime() / 1000000);
}

int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    int count = 0;

    CHECK(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static struct keepsake *keepsake_new(void)
{
    CHECK(keepsake_count < COUNT_OF(keepsakes));
    return memset(&keepsakes[keepsake_count++], 0, sizeof *keepsakes);
}

muster_tuple *kept(muster_tuple *tuple)
{
    CHECK(tuple);
    return keepsake_new()->tuple = tuple;
}

muster_template *kept_template(muster_template *pattern)
{
    CHECK(pattern);
    return keepsake_new()->pattern = pattern;
}

const char *site_path(const char *prefix, const char *name)
{
    struct keepsake *keepsake = keepsake_new();

    CHECK(asprintf(&keepsake->text, "%s%s/%s", prefix, site.folder, name) > 0);
    return keepsake->text;
}

static void on_stop(uv_async_t *stop)
{
    muster_node_close(stop->data);
    uv_close((uv_handle_t *)stop, NULL);
}

static void *serve(void *loop)
{
    uv_run(loop, UV_RUN_DEFAULT);
    return NULL;
}

void server_start(struct server *server, const char *url, const muster_node_options *options)
{
    const char *bound;

    CHECK(uv_loop_init(&server->loop) == 0);
    OK(muster_node_open(&server->node, &server->loop, options));
    OK(muster_node_listen(server->node, url, &bound));
    snprintf(server->url, sizeof server->url, "%s", bound);
    CHECK(uv_async_init(&server->loop, &server->stop, on_stop) == 0);
    server->stop.data = server->node;
    CHECK(pthread_create(&server->thread, NULL, serve, &server->loop) == 0);
}

void server_stop(struct server *server)
{
    if (!server->node)
        return;
    uv_async_send(&server->stop);
    pthread_join(server->thread, NULL);
    CHECK(uv_loop_close(&server->loop) == 0);
    server->node = NULL;
}

struct roster roster_of_three(void)
{
    unsigned pid = (unsigned)getpid();
    struct roster roster;

    for (int i = 0; i < 3; i++)
        snprintf(roster.binds[i], sizeof roster.binds[i], "127.%u.%u.%u:%d", 64 + (pid >> 16 & 63),
                 pid >> 8 & 255, pid & 255, 7401 + i);
    snprintf(roster.all, sizeof roster.all, "%.23s,%.23s,%.23s", roster.binds[0], roster.binds[1],
             roster.binds[2]);
    return roster;
}

void site_start_node(void)
{
    muster_node_options options = {.folder = site.store[0] ? site.store : NULL};

    server_start(&site.server, site.url, &options);
    snprintf(site.url, sizeof site.url, "%s", site.server.url);
}

void site_restart(void)
{
    if (site.server.node) {
        server_stop(&site.server);
        site_start_node();
    } else {
        muster_close(space);
        OK(muster_open(&space, site.url, NULL));
    }
}

static void choose_url(const char *scheme)
{
    bool in_folder = strcmp(scheme, "dir:") == 0, local = strcmp(scheme, "unix:") == 0;
    const char *url = in_folder                     ? site_path(scheme, "store")
                      : local                       ? site_path(scheme, "socket")
                      : strcmp(scheme, "tcp:") == 0 ? "tcp://127.0.0.1:0"
                                                    : scheme;

    snprintf(site.url, sizeof site.url, "%s", url);
    if (in_folder || local)
        snprintf(site.store, sizeof site.store, "%s/store", site.folder);
    if (!in_folder && url != scheme)
        site_start_node();
}

int site_open(void **scheme)
{
    site = (struct site){.folder = "/tmp/muster-test-XXXXXX"};
    CHECK(mkdtemp(site.folder));
    /* No test may find a node that is not its own. */
    setenv("XDG_RUNTIME_DIR", site.folder, 1);
    unsetenv("MUSTER_URL");
    unsetenv("MUSTER_SPACE");
    unsetenv("MUSTER_KEY_FILE");

    jobs = TEMPLATE("job :int");
    if (*scheme) {
        choose_url(*scheme);
        OK(muster_open(&space, site.url, NULL));
    }
    return 0;
}

static int remove_one(const char *path, const struct stat *found, int kind, struct FTW *walk)
{
    (void)found;
    (void)kind;
    (void)walk;
    return remove(path);
}

int site_close(void **scheme)
{
    (void)scheme;
    if (site.on_close)
        site.on_close();
    muster_close(space);
    space = NULL;
    server_stop(&site.server);
    while (keepsake_count > 0) {
        struct keepsake *keepsake = &keepsakes[--keepsake_count];
        muster_tuple_free(keepsake->tuple);
        muster_template_free(keepsake->pattern);
        free(keepsake->text);
    }
    return nftw(site.folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

muster_value unpacked(const char *msgpack)
{
    muster_value value;

    OK(muster_unpack(msgpack, strlen(msgpack), &value));
    return value;
}

bool is_text(muster_value value, const char *text)
{
    return value.type == MUSTER_STR && value.size == strlen(text) &&
           memcmp(value.data, text, value.size) == 0;
}

bool is_int(muster_value value, int64_t integer)
{
    return value.type == MUSTER_INT && value.integer == integer;
}

void write_jobs(muster_space *to, int first, int last)
{
    for (int number = first; number < last; number++) {
        muster_tuple *job = muster_tuplef("job %d", number);
        OK(muster_write_async(to, &job, 1, NULL));
        muster_tuple_free(job);
    }
    OK(muster_writef(to, "job %d", last));
}

int number_of(muster_tuple *job)
{
    CHECK(job);
    int number = (int)muster_tuple_int(job, 2);
    muster_tuple_free(job);
    return number;
}

int take_job(muster_space *from)
{
    muster_tuple *job;

    OK(muster_take(from, &job, PATIENCE_MS, jobs));
    return number_of(job);
}

muster_tuple *lease_job(muster_space *from, muster_fetch how)
{
    muster_tuple *job;

    how.timeout_ms = PATIENCE_MS;
    how.lease_ms = how.lease_ms ? how.lease_ms : HOUR_MS;
    OK(muster_take_many(from, jobs, &how, &job, NULL));
    return kept(job);
}

muster_future *start_write(muster_space *to, int number)
{
    muster_tuple *job = muster_tuplef("job %d", number);
    muster_future *future;

    OK(muster_write_async(to, &job, 1, &future));
    muster_tuple_free(job);
    return future;
}

muster_future *start_take(muster_space *from)
{
    muster_future *future;

    OK(muster_take_async(from, jobs, &(muster_fetch){.timeout_ms = MUSTER_FOREVER}, &future));
    return future;
}

int outcome(muster_future *future)
{
    int status = muster_future_wait(future, PATIENCE_MS);
    muster_tuple *job = muster_future_claim(future, 0);

    muster_future_free(future);
    return job ? number_of(job) : status;
}

muster_future *run_until(uv_loop_t *loop, muster_future *future)
{
    while (muster_future_wait(future, 0) == MUSTER_EPENDING)
        uv_run(loop, UV_RUN_ONCE);
    return future;
}

const char *listing_of(muster_space *of, const muster_template *pattern)
{
    static char text[1000];
    muster_tuple *tuples[100];
    size_t count, size = 0;
    int status =
        muster_read_many(of, pattern, &(muster_fetch){.limit = COUNT_OF(tuples)}, tuples, &count);

    if (status == MUSTER_ETIMEOUT)
        return "";
    OK(status);
    for (size_t i = 0; i < count; i++)
        size += (size_t)snprintf(text + size, sizeof text - size, " %d", number_of(tuples[i]));
    return text + 1;
}

muster_counts job_counts(muster_space *of)
{
    muster_counts counts;

    OK(muster_count(of, jobs, &counts));
    return counts;
}

int64_t figure(muster_space *of, const char *name)
{
    muster_tuple *stats;

    OK(muster_stats(of, &stats));
    muster_value value = muster_tuple_named(stats, name);
    muster_tuple_free(stats);
    CHECK(value.type == MUSTER_INT);
    return value.integer;
}

void settle(muster_space *handle)
{
    (void)job_counts(handle);
}
