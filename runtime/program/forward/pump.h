/*
 * Moves the messages of one queue or subscription to another site, once each and in order.
 *
 * A batch is taken in a transaction at the source, committed at the target, and then at the source.
 * Two tuples in the books make that safe, and each is held in a transaction too.
 *
 * The lock is at the source. A lost connection frees it together with the batches, so whoever gets
 * it finds every message back in its place.
 *
 * The cursor is at the target. Each commit there replaces it with one that lists the batch's ids,
 * under a new stamp. Whoever starts first acknowledges those messages, in case the last relay did
 * not get to. A relay that has lost its route without knowing finds another stamp, and stops.
 *
 * So there is one way to recover, from a lost connection, an unknown outcome or a crash alike:
 * close the pump, and open a new one. Its owner must do that after any loss, before the next step.
 */
#ifndef PROGRAM_PUMP_H
#define PROGRAM_PUMP_H

#include "runtime/program/forward/site.h"

struct pump;

/* These return the library's statuses, and leave the cause in the session. */

/* Borrows its arguments. `where` is for a queue. The caller closes the pump either way. */
int pump_open(struct pump **made, struct session *session, const struct site *source,
              const struct site *target, muster_destination from, const char *where);

/* Does what it can without waiting. Lowers `*due_ms` if it needs a step though nothing wakes. */
int pump_step(struct pump *pump, int64_t *due_ms);

/* Whether a batch is between the target's commit and the source's. */
bool pump_is_busy(const struct pump *pump);

/* Cancels its takes, before a new connection can resume them. */
void pump_stop(struct pump *pump);

/* Of one that has been stopped. It may run the loop. */
void pump_close(struct pump *pump);

#endif
