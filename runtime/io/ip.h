/* Places as the kernel and people write them, and what this machine's network makes of them. */
#ifndef IO_IP_H
#define IO_IP_H

#include <netinet/in.h>

#include "base/error.h"
#include "groups/place.h"

union ip_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

struct ip_text {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

enum {
    IP_HOST_BYTES = 256,
    IP_PORT_BYTES = sizeof "65535",
};

/* Parts HOST:PORT, in which an IPv6 address has brackets. False if it is not that. */
bool ip_split(const char *text, char host[IP_HOST_BYTES], char port[IP_PORT_BYTES]);

/* Returns the size of the address. */
socklen_t ip_address_of(const struct place *place, union ip_address *address);
struct place ip_place_of(const struct sockaddr *address);
struct ip_text ip_text(const struct place *place);

/* At 127.0.0.1. */
struct place ip_loopback(unsigned port);

static inline unsigned ip_port(const struct place *place)
{
    return (unsigned)place->port[0] << 8 | place->port[1];
}

static inline bool ip_same_host(const struct place *a, const struct place *b)
{
    return memcmp(a->ip, b->ip, sizeof a->ip) == 0;
}

int ip_family(const struct place *place);
bool ip_is_loopback(const struct place *place);
bool ip_is_wildcard(const struct place *place);
bool ip_is_multicast(const struct place *place);
bool ip_is_link_local(const struct place *place); /* IPv6 only: it means nothing without a zone */

/* These two set the host of `local`, and leave its port. Nothing is sent. */
int ip_find_route(const struct place *to, struct place *local, struct error *error);
int ip_find_on_interface(unsigned interface, int family, struct place *local, struct error *error);

/* The index of the interface that has this address, or 0. */
unsigned ip_interface_of(const struct place *local);

#endif
