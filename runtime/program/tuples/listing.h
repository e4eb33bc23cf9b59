/* A walk over the matches, a page at a time. */
#ifndef PROGRAM_LISTING_H
#define PROGRAM_LISTING_H

#include "runtime/program/notation/json.h"
#include "runtime/program/session.h"

typedef int fetch_fn(muster_space *space, const muster_template *pattern, const muster_fetch *how,
                     muster_future **future);

/* The node's own listings, which have no use for a template. */
fetch_fn fetch_destinations, fetch_spaces, fetch_clients;

struct listing {
    fetch_fn *fetch;
    print_fn *print;     /* or NULL */
    muster_space *space; /* or NULL for the session's */
    muster_fetch how;
    muster_tuple *last;
    uint64_t count;
};

/* Prints the first page. EXIT_NO_MATCH if there is none. */
int list_first(struct session *session, const muster_template *pattern, struct listing *listing);

int list_all(struct session *session, const muster_template *pattern, struct listing *listing);

#endif
