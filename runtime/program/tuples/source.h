/* Where a command takes tuples from, on what terms, and how it shows them. */
#ifndef PROGRAM_SOURCE_H
#define PROGRAM_SOURCE_H

#include "runtime/program/feed.h"
#include "runtime/program/notation/json.h"

enum source_kind {
    SOURCE_TUPLES,
    SOURCE_QUEUE,
    SOURCE_SUBSCRIPTION,
};

struct source {
    enum source_kind kind;
    muster_space *space;
    const muster_template *pattern;
    muster_fetch terms;
    print_fn *print;
    struct feed *feed; /* a consumer's gaps and its end; NULL for tuples */
};

/* The matches of the command's template, under --lease, --tries and --backoff. */
struct source source_of_tuples(struct session *session, const struct arguments *arguments);

/* --tries and --backoff as the library takes them: 0 if not given. */
int given_tries(const struct arguments *arguments);
int64_t given_backoff_ms(const struct arguments *arguments);

/* Prints any gap. Not 0 once the source has ended. */
int source_tend(const struct source *source);

#endif
