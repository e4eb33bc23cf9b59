/* Scenes that several tests share. Times are simulated. */
#ifndef TESTS_CLUSTER_STAGE_H
#define TESTS_CLUSTER_STAGE_H

#include "tests/cluster/checker.h"
#include "tests/cluster/work.h"
#include "tests/support/test.h"

#define SCENE(name) cmocka_unit_test_teardown(name, trace_tell)
#define SETTLE_MS 60000
#define COMMIT_MS 20 /* through a follower, with disks that take up to 4 ms */

/* All are down. */
void stage_open(uint64_t seed, struct setup setup);

/* Starts those that are down, and waits until all have settled. Returns the leader. */
struct host *stage_start(void);

/* Both, with small units of size. */
struct host *stage_begin_small(uint64_t seed, int nodes);

/* Starts the host as a single node, gives it some data, and kills it. */
void stage_serve_alone(struct host *host);

/* The nth host after this one. */
struct host *stage_after(const struct host *host, int nth);

/* Keeps a guest to one host. */
struct guest *stage_guest(int number, const struct host *host);

/* Writes a mark, and returns how long that took. */
int64_t stage_mark(struct guest *guest);

/* All guests make requests for so long. */
void stage_load(int64_t for_ms);

/* The host refuses connections for good, with these words among its reasons. */
void stage_expect_refusal(const struct host *host, const char *words);

/* The host's statistics, spelt as in json.h, have these words. */
void stage_expect_stats(const struct host *host, const char *words);

/* The words, with the host's number for the # in them. They last until the next call. */
const char *stage_naming(const char *words, const struct host *host);

/* With no fault left: all settle and agree, and every job is accounted for. */
void stage_audit(void);

/* Starts those that are down, audits, and ends the simulation. */
void stage_close(void);

#endif
