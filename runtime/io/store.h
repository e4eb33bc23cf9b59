/* A log in a locked folder, with the threads that write and sync it. */
#ifndef IO_STORE_H
#define IO_STORE_H

#include <uv.h>

#include "runtime/log/disk.h"
#include "runtime/log/log.h"

struct store;

struct store_options {
    const char *folder; /* made, with its parents, if missing */
    log_replay_fn *replay;
    /* The disk has moved: more is durable or reserved, or it has failed. A flush must follow. */
    void (*on_progress)(void *arg);
    void *arg;
};

/* Locks and recovers the folder, which blocks. A failure leaves nothing on the loop. */
int store_open(struct store **store, uv_loop_t *loop, const struct store_options *options,
               struct error *error);

/* Only recovers or starts the log, for a caller that runs its jobs itself. */
int store_open_log(struct log **log, struct disk *disk, log_replay_fn *replay, void *arg,
                   struct error *error);

struct log *store_log(struct store *store);

/* Hands the threads whatever the log wants done. Call it at the end of each turn that used it. */
void store_flush(struct store *store);

/*
 * The same, but it may hold a commit back while more is coming that could share it. Then it returns
 * true, and wants another turn as soon as the loop has polled. `arrivals` counts the reads from
 * clients so far.
 */
bool store_gather(struct store *store, uint64_t arrivals);

/*
 * Syncs what was appended, gives up any snapshot, joins the threads and unlocks the folder, which
 * blocks. No callback follows. What is left is freed as the loop runs.
 */
void store_close(struct store *store);

#endif
