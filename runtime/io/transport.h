/* How a client's bytes reach a node: over sockets, or straight to one in this process. */
#ifndef IO_TRANSPORT_H
#define IO_TRANSPORT_H

#include <uv.h>

#include "base/common.h"
#include "base/error.h"
#include "base/list.h"

struct host;

struct transport_events {
    void (*on_open)(void *owner);
    void (*on_bytes)(void *owner, struct slice bytes);
    void (*on_room)(void *owner);
    /* The owner hangs up. MUSTER_EUNREACHABLE means that dialling again is worth a try. */
    void (*on_end)(void *owner, const struct error *cause);
};

struct transport {
    /* Makes one attempt, at one of its addresses. on_open or on_end follows, perhaps at once. */
    void (*dial)(struct transport *transport, size_t index);
    /* How many bytes it took. If not all, on_room or on_end follows, but never from within. */
    size_t (*send)(struct transport *transport, struct slice bytes);
    /* After a run of sends. */
    void (*flush)(struct transport *transport);
    /* Ends the connection or the attempt, if there is one. No event follows. */
    void (*hang_up)(struct transport *transport);
    /* After hanging up. */
    void (*free)(struct transport *transport);

    size_t count;     /* of addresses */
    const char *name; /* of the one last dialled */
    bool is_default;  /* that is this user's socket, since no address was given */
    enum {
        TRANSPORT_EMBEDDED, /* both sides are on one loop, so neither can fall silent */
        TRANSPORT_UNIX,     /* the kernel tells the node of a client's death */
        TRANSPORT_TCP,
    } kind;
    bool answers_in_turn; /* its own node runs within `flush` */
    const struct transport_events *events;
    void *owner;
};

/* `urls` has commas between addresses. NULL means the default one, or no key. */
int transport_open_sockets(struct transport **transport, uv_loop_t *loop, const char *urls,
                           const char *key_file, struct error *error);

/* Starts a node of its own, which keeps everything in memory if `folder` is NULL. */
int transport_open_embedded(struct transport **transport, uv_loop_t *loop, const char *folder,
                            struct error *error);

/* Joins the guests of a node that runs on the same loop. */
int transport_open_guest(struct transport **transport, struct host *host, struct list *guests,
                         const char *label, struct error *error);

/* Before their node closes. They cannot connect again. */
void transport_evict_guests(struct list *guests);

#endif
