/* The calls that hand over tuples: read, take, lease and retry. */
#ifndef API_FETCH_H
#define API_FETCH_H

#include "runtime/api/future.h"

/* The order gives the operation, and what is to become of its results. */
int fetch_submit(muster_space *space, struct call_order order, const muster_template *pattern,
                 const muster_fetch *how, muster_future **future);

#endif
