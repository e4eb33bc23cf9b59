/*
 * A call, as the program sees it.
 *
 * A take's result is not the program's until the program has seen it, through a callback or a wait.
 * Until then the call is not confirmed, and if the future is freed, its transaction rolled back or
 * its connection closed, the tuples go back to their places.
 */
#ifndef API_FUTURE_H
#define API_FUTURE_H

#include "muster/message.h"
#include "runtime/api/handle.h"

union result {
    muster_tuple *tuple;
    muster_message *message;
};

struct muster_future {
    struct call call;
    struct engine *engine;
    bool in_client, with_program; /* it is freed once it is neither */
    bool commits;                 /* so a lost lease means a rollback */
    bool leases;                  /* so its tuples' tokens are shown */
    bool as_messages;             /* which of the two its results are */
    bool insists;                 /* see debts.h */
    bool dispensable;             /* see future_dispense */

    /* The tokens of the messages that it acknowledges, which are released if it fails. */
    struct buffer receipts;
    int64_t redelivery_ms;

    struct list take;            /* while its result is unseen */
    struct pending *transaction; /* that its tuples are held for */
    int withdrawn;               /* if not 0, nobody may see its result, and this is why */

    struct call *starts; /* the watch or attachment whose beginning it stands for, if any */

    bool done;
    int status;
    char *cause;
    muster_future_cb *callback;
    void *arg;
    struct list sleepers;

    size_t size;
    muster_counts counts;
    uint64_t end_id;
    size_t result_count;
    union result *results, only;
    char args[];
};

/* What to call. Its arguments are in the engine's buffer. */
struct call_order {
    enum wire_op op;
    enum call_safety safety;
    size_t arg_count;
    int64_t timeout_ms;
    bool commits, leases, as_messages, insists;
    struct pending *transaction; /* of a take */
    struct list *takes;          /* where its result waits to be seen, if not with the engine's */
    struct buffer *receipts;     /* of a write, which takes them over */
    int64_t redelivery_ms;       /* their delay, should it fail */
};

/* These need the lock. `future` may be NULL, and then the result counts as seen. */

int future_submit(struct engine *engine, const struct call_order *order, muster_future **future);

/* A future with no call, which its maker completes. */
int future_new(struct engine *engine, muster_future **future);
void future_complete(muster_future *future, const struct error *failure);

/* Has the node put back the tuples that these tokens hold. */
int future_put_back(struct engine *engine, const uint64_t *tokens, size_t count,
                    muster_future **future);

/* Has it release those of a buffer of tokens, in order, and empties that. `reason` may be NULL. */
void receipts_release(struct engine *engine, struct buffer *receipts, int64_t delay_ms,
                      const char *reason);

/*
 * Frees the future, which may be NULL, of a call that ends attended leases. Those run out once the
 * client is gone, so closing need not wait for a node that is away: it calls futures_dispense.
 */
void future_dispense(muster_future *future);
void futures_dispense(struct engine *engine);

/* As muster_future_wait. */
int future_await(muster_future *future, int64_t timeout_ms);

/* Hands over a result of a future that has been seen to succeed. */
muster_message *future_claim_message(muster_future *future, size_t index);

/* Takes back the results of a list of takes, which then fail with `status`. */
void futures_withdraw(struct list *takes, int status);

#endif
