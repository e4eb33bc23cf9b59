/* Keeps leases alive for as long as the loop runs. */
#ifndef PROGRAM_RENEWAL_H
#define PROGRAM_RENEWAL_H

#include "runtime/program/session.h"

struct renewal {
    const char *const *tokens; /* borrowed; the owner may change these two at any time */
    size_t count;
    bool refused; /* one of the leases has ended, and renewing has stopped */
    void (*on_refused)(struct renewal *renewal);
    struct session *session;
    uv_timer_t timer;
    muster_future *future;
};

/* `on_refused` may be NULL. */
void renewal_init(struct renewal *renewal, struct session *session,
                  void (*on_refused)(struct renewal *renewal));

void renewal_start(struct renewal *renewal, const char *const *tokens, size_t count,
                   int64_t lease_ms);
void renewal_stop(struct renewal *renewal);

/* Its memory is in use until the loop's next turn. */
void renewal_close(struct renewal *renewal);

#endif
