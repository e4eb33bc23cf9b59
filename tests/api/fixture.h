/* A space to test, at any of the four kinds of address, and short ways to fill and inspect it. */
#ifndef TESTS_API_FIXTURE_H
#define TESTS_API_FIXTURE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <uv.h>

#include "muster/muster.h"
#include "tests/support/test.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum {
    SHORT_MS = 20,
    PATIENCE_MS = 60000, /* for what must happen */
    HOUR_MS = 3600000,   /* for what must not */
};

/* A node on a thread of its own. */
struct server {
    uv_loop_t loop;
    uv_async_t stop;
    pthread_t thread;
    muster_node *node; /* NULL while it is stopped */
    char url[200];
};

void server_start(struct server *server, const char *url, const muster_node_options *options);
void server_stop(struct server *server);

/* On a loopback host of this process's own, where no other takes the ports. */
struct roster {
    char binds[3][24], all[80];
};
struct roster roster_of_three(void);

/* What each test starts with. */
extern struct site {
    char folder[100]; /* for the test's files */
    char store[120];  /* empty if the space is in memory */
    char url[200];
    struct server server;
    void (*on_close)(void); /* runs first when the test ends */
} site;
extern muster_space *space;   /* a test that closes it sets it to NULL */
extern muster_template *jobs; /* job :int */

int site_open(void **scheme);
int site_close(void **scheme);

/* The node behind unix: is durable, and the one behind tcp: is not. */
#define AT(test, scheme)                                                                           \
    {                                                                                              \
#test " at " scheme, test, site_open, site_close, scheme                                   \
    }
#define NOWHERE(test)                                                                              \
    {                                                                                              \
#test, test, site_open, site_close, NULL                                                   \
    }
#define REMOTE(test) AT(test, "unix:"), AT(test, "tcp:")
#define DURABLE(test) AT(test, "dir:"), AT(test, "unix:")
#define EVERYWHERE(test) AT(test, "memory:"), AT(test, "dir:"), REMOTE(test)

/* `prefix`, and then the path of `name` in the test's folder. It lasts as long as the test. */
const char *site_path(const char *prefix, const char *name);

/* Stops the node and starts it again; or closes the embedded space and opens it again. */
void site_restart(void);
void site_start_node(void);

/*
 * Checks for any thread. They abort, since a test cannot be unwound while the library's threads
 * still point into its stack.
 */
#define CHECK(condition) ((condition) ? (void)0 : die(__FILE__, __LINE__, #condition, 0))
#define FAILS(call, status, words) check_status(__FILE__, __LINE__, #call, call, status, words)
#define OK(call) FAILS(call, MUSTER_OK, "")
#define REFUSED(made, words) CHECK(!(made) && strstr(muster_error(), words))

_Noreturn void die(const char *file, int line, const char *what, int status);
void check_status(const char *file, int line, const char *what, int status, int wanted,
                  const char *words);

#define EVENTUALLY(condition)                                                                      \
    for (int64_t until_ms = now_ms() + PATIENCE_MS; !(condition); uv_sleep(1))                     \
    CHECK(now_ms() < until_ms && #condition)

int64_t now_ms(void);
int count_entries(const char *path); /* of a folder, such as /proc/self/fd */

/* Frees the tuple or the template when the test ends. */
muster_tuple *kept(muster_tuple *tuple);
muster_template *kept_template(muster_template *pattern);
#define TUPLE(...) kept(muster_tuplef(__VA_ARGS__))
#define TEMPLATE(...) kept_template(muster_templatef(__VA_ARGS__))

muster_value unpacked(const char *msgpack); /* which has no NUL */
bool is_text(muster_value value, const char *text);
bool is_int(muster_value value, int64_t integer);
#define assert_text(value, text) assert_true(is_text(value, text))

void write_jobs(muster_space *to, int first, int last);

/* Frees the job, and returns its number. */
int number_of(muster_tuple *job);

/* Takes a job that is there or on its way, and returns its number. */
int take_job(muster_space *from);

/* The same under a lease. The tuple is kept. */
muster_tuple *lease_job(muster_space *from, muster_fetch how);

muster_future *start_write(muster_space *to, int number);

/* Starts a take that waits without limit. */
muster_future *start_take(muster_space *from);

/* Waits for a future and frees it. Returns its status, or the number of the job that it has. */
int outcome(muster_future *future);

/* Runs a loop until the future, which it returns, is complete. */
muster_future *run_until(uv_loop_t *loop, muster_future *future);

/* The second fields of the ready matches, in order: "1 2 3". */
const char *listing_of(muster_space *of, const muster_template *pattern);
#define assert_jobs(of, numbers) assert_string_equal(listing_of(of, jobs), numbers)

muster_counts job_counts(muster_space *of);
int64_t figure(muster_space *of, const char *name); /* from the statistics */

/* Returns once all the calls made so far have been run, and answered unless they wait. */
void settle(muster_space *handle);

#endif
