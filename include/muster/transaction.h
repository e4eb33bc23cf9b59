/*
 * Transactions: takes, writes and finished leases that happen in one step or not at all.
 *
 * A transaction is a handle like any other. What is taken through it is held; what is written or
 * finished through it waits in the handle, and nobody sees it before the commit, the transaction
 * included. If the connection is lost first, the held tuples regain their places, and the commit
 * returns MUSTER_EROLLBACK. A take that asks for a lease is an ordinary lease.
 */
#ifndef MUSTER_TRANSACTION_H
#define MUSTER_TRANSACTION_H

#include "muster/space.h"

/* Makes a handle whose calls form transactions, one after another. Closing it rolls back. */
MUSTER_API int muster_begin(muster_space *space, muster_space **transaction);

/*
 * Commits, and starts the next transaction. Any failure but MUSTER_EUNKNOWN has rolled back, except
 * that a commit is refused with MUSTER_EINVAL while one of the transaction's takes is unfinished.
 */
MUSTER_API int muster_commit(muster_space *transaction);
MUSTER_API int muster_commit_async(muster_space *transaction, muster_future **future);

/* Undoes the transaction, ahead of any later call, and starts the next. Never blocks. */
MUSTER_API void muster_rollback(muster_space *transaction);

#endif
