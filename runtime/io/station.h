/*
 * What the groups on one loop share: the runner, and a socket for each address that they bind.
 *
 * Groups without a loop share one station, and so one thread, for as long as there are any.
 */
#ifndef IO_STATION_H
#define IO_STATION_H

#include "runtime/io/runner.h"
#include "runtime/io/udp.h"

struct station;

/* One group's place on a socket. It hears the datagrams with its tag, and every hint. */
struct tenant {
    uint64_t tag;
    const struct udp_events *events;
    void *owner;

    struct udp *udp; /* NULL while it has no socket */
    struct station_socket *socket;
    struct list link;
};

/* `loop` may be NULL. On success the caller has the runner's lock. */
int station_enter(struct station **station, uv_loop_t *loop, struct error *error);

/* The rest are for the holder of the lock. */

struct runner *station_runner(struct station *station);

/* Once all of the caller's is closing. The last to leave waits for the thread, if it may block. */
void station_leave(struct station *station);

/* With port 0, it shares a socket that was bound that way, unless its group is on it already. */
int station_attach(struct station *station, struct tenant *tenant, const struct place *place,
                   struct error *error);
void station_detach(struct tenant *tenant);

#endif
