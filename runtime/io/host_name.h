/* HOST:PORT, where the host is an address or a name that is looked up off the loop. */
#ifndef IO_HOST_NAME_H
#define IO_HOST_NAME_H

#include <uv.h>

#include "runtime/io/ip.h"

#define HOST_NAME_PLACES 8

struct host_name {
    char text[272], host[IP_HOST_BYTES], port[IP_PORT_BYTES];
    bool numeric;
    struct place places[HOST_NAME_PLACES]; /* from the latest lookup that found any */
    size_t count;
    int failure; /* libuv's, of the latest lookup */

    uv_getaddrinfo_t request;
    bool looking;
    void (*on_done)(void *arg); /* NULL once it is to be freed */
    void *arg;
};

/* `what` is "a seed", say. An address has its place at once. */
int host_name_parse(struct host_name **name, struct slice text, const char *what,
                    struct error *error);

/* A lookup cannot always be cancelled, so the memory may go later. */
void host_name_free(struct host_name *name);

/* Does nothing for an address, or while a lookup is under way. */
void host_name_look_up(struct host_name *name, uv_loop_t *loop, void (*on_done)(void *arg),
                       void *arg);

/* Its first place in the family, or NULL. AF_UNSPEC takes IPv4 if it can, so that all agree. */
const struct place *host_name_place(const struct host_name *name, int family);

#endif
