/* All the gateway's conduits, and what only HTTP does with one. gateway.h has the rest. */
#ifndef GATEWAY_CONDUIT_H
#define GATEWAY_CONDUIT_H

#include "base/list.h"
#include "runtime/program/gateway/gateway.h"
#include "runtime/program/gateway/guard.h"

struct conduits {
    struct guard *guard;
    struct budget *budget;
    /* A stranger has yet to say what it wants, and the oldest makes way when there is no room. */
    struct list strangers, known;
    size_t count, most;
    struct list busy; /* with something to send or to report */
    uv_idle_t idle;
    uv_timer_t clock;
    void (*on_closed)(struct conduits *all);
};

void conduits_init(struct conduits *all, struct gateway *gateway, struct guard *guard, size_t most);

/* Takes the socket over. NULL if the caller was turned away. */
struct conduit *conduits_admit(struct conduits *all, int fd);

/* Ends them all, after one try at sending their last words. */
void conduits_close(struct conduits *all, void (*on_closed)(struct conduits *all));

/* Makes it a stranger again, which has this long to call conduit_allow_silence. */
void conduit_expect(struct conduit *conduit, int64_t ms);

enum admission conduit_check_password(struct conduit *conduit, struct slice password);

/* From here on its bytes are in WebSocket's frames. False if memory ran out. */
bool conduit_upgrade(struct conduit *conduit, bool trusted);

/* Reports bytes that were read before the upgrade. */
void conduit_replay(struct conduit *conduit, struct slice bytes);

#endif
