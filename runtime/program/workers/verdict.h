/*
 * Tells the node how jobs went. Nobody waits for its answer: calls start in order, so the next take
 * follows at once, and shares a sync with the verdict.
 */
#ifndef PROGRAM_VERDICT_H
#define PROGRAM_VERDICT_H

#include "base/list.h"
#include "runtime/program/tuples/source.h"
#include "runtime/program/workers/run.h"

#define VERDICT_ENDLESS                                                                            \
    "would match the template, and be worked on without end; give --result another name, or add "  \
    "--where 'output IS NULL'"

struct verdicts {
    struct session *session;
    const struct arguments *arguments;
    const struct source *source;
    muster_value result_name; /* MUSTER_ABSENT without --result */
    struct list unanswered;
    int code; /* not 0 once one has shown that the worker should stop */
};

/* These take over the tuple. */
void verdict_of_run(struct verdicts *verdicts, muster_tuple *tuple, const struct run *run);
void verdict_failed(struct verdicts *verdicts, muster_tuple *tuple, const char *cause);
void verdict_put_back(struct verdicts *verdicts, muster_tuple *tuple);
void verdict_lease_lost(struct verdicts *verdicts, muster_tuple *tuple);

/* Stops listening for answers. */
void verdicts_abandon(struct verdicts *verdicts);

#endif
