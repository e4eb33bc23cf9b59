/*
 * One step that removes held tuples and writes new ones, all or none. A plain write, the finish of
 * a lease and a client's commit are all this step.
 *
 * Whatever can fail does so while the step is prepared, which nobody can see. The caller then
 * commits or aborts it before using the spaces in any other way.
 */
#ifndef SPACE_TRANSACTION_H
#define SPACE_TRANSACTION_H

#include "base/buffer.h"
#include "space/space.h"

struct transaction {
    struct spaces *all;
    struct buffer entries; /* pointers: those to finish, then those staged */
    size_t finished, written;
    size_t bytes; /* of the tuples, keys, reasons and space names involved */
};

struct write {
    struct slice space, tuple, key;
    int64_t priority, ttl_ms, delay_ms;
};

/* Finishes come before writes, so that a result may reuse its job's unique key. */
int transaction_finish(struct transaction *step, uint64_t token, struct error *error);
int transaction_write(struct transaction *step, const struct write *write, struct error *error);

/* Writes a taken entry again as it was, so that it regains its place. */
int transaction_restore(struct transaction *step, const struct entry *taken, struct error *error);

/* Either leaves the transaction ready for the next step. */
void transaction_commit(struct transaction *step);
void transaction_abort(struct transaction *step);

#endif
