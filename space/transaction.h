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
    size_t passing, transient;   /* among the written; the passing are fleeting, and so transient */
    size_t skipped;              /* writes whose keys were in use */
    size_t effects;              /* that committing will have */
    size_t bytes;                /* of the tuples, texts and space names in those */
    const struct parcel *parcel; /* of the latest of those, if it has one */
};

struct write {
    struct slice space, tuple, key;
    int64_t priority, ttl_ms, delay_ms;
    bool transient;
};

/* Finishes come before writes, so that a result may reuse its job's unique key. */
int transaction_finish(struct transaction *step, uint64_t token, struct error *error);

/* MUSTER_EPENDING while its space is overdue. */
int transaction_write(struct transaction *step, const struct write *write, struct error *error);

/* A finish with no lease. */
int transaction_remove(struct transaction *step, struct entry *entry, struct error *error);

/* A write in two halves, between which the draft may be amended. It may go to several spaces. */
int transaction_draft(const struct transaction *step, const struct write *write,
                      struct draft *draft, struct error *error);
int transaction_add(struct transaction *step, struct space *space, struct draft draft,
                    struct error *error);

/* The entry that was staged last. */
struct entry *transaction_latest(const struct transaction *step);

/* Writes a taken entry again as it was, so that it regains its place. */
int transaction_restore(struct transaction *step, const struct entry *taken, struct error *error);

/* Either leaves the transaction ready for the next step. */
void transaction_commit(struct transaction *step);
void transaction_abort(struct transaction *step);

#endif
