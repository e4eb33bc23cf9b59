#include "runtime/io/ip.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    V4_AT = 12 /* in a mapped address */
};

static const struct place mapped = {.ip = {[10] = 0xff, 0xff}};

static bool is_port(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits < IP_PORT_BYTES && !text[digits] &&
           strtol(text, NULL, 10) <= UINT16_MAX;
}

bool ip_split(const char *text, char host[IP_HOST_BYTES], char port[IP_PORT_BYTES])
{
    const char *colon = strrchr(text, ':');
    struct slice name = {text, colon ? (size_t)(colon - text) : 0};
    bool bracketed = name.size >= 2 && text[0] == '[' && colon[-1] == ']';

    if (bracketed)
        name = (struct slice){text + 1, name.size - 2};
    if (name.size == 0 || name.size >= IP_HOST_BYTES || !is_port(colon + 1) ||
        (!bracketed && memchr(name.data, ':', name.size)))
        return false;
    host[slice_copy(host, name).size] = '\0';
    port[slice_copy(port, slice_of(colon + 1)).size] = '\0';
    return true;
}

int ip_family(const struct place *place)
{
    return memcmp(place->ip, mapped.ip, V4_AT) == 0 ? AF_INET : AF_INET6;
}

socklen_t ip_address_of(const struct place *place, union ip_address *address)
{
    in_port_t port = htons((uint16_t)ip_port(place));

    if (ip_family(place) == AF_INET) {
        address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
        memcpy(&address->v4.sin_addr, place->ip + V4_AT, sizeof address->v4.sin_addr);
        return sizeof address->v4;
    }
    address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port};
    memcpy(&address->v6.sin6_addr, place->ip, sizeof place->ip);
    return sizeof address->v6;
}

struct place ip_place_of(const struct sockaddr *address)
{
    struct place place = mapped;

    if (address->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
        memcpy(place.ip + V4_AT, &v4->sin_addr, sizeof v4->sin_addr);
        memcpy(place.port, &v4->sin_port, sizeof place.port);
    } else {
        const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
        memcpy(place.ip, &v6->sin6_addr, sizeof place.ip);
        memcpy(place.port, &v6->sin6_port, sizeof place.port);
    }
    return place;
}

struct ip_text ip_text(const struct place *place)
{
    bool v4 = ip_family(place) == AF_INET;
    char host[INET6_ADDRSTRLEN];
    struct ip_text out;

    inet_ntop(ip_family(place), place->ip + (v4 ? V4_AT : 0), host, sizeof host);
    snprintf(out.text, sizeof out.text, v4 ? "%s:%u" : "[%s]:%u", host, ip_port(place));
    return out;
}

struct place ip_loopback(unsigned port)
{
    return (struct place){{[10] = 0xff, 0xff, 127, 0, 0, 1}, {(uint8_t)(port >> 8), (uint8_t)port}};
}

bool ip_is_loopback(const struct place *place)
{
    if (ip_family(place) == AF_INET)
        return place->ip[V4_AT] == IN_LOOPBACKNET;
    return memcmp(place->ip, &in6addr_loopback, sizeof place->ip) == 0;
}

bool ip_is_wildcard(const struct place *place)
{
    return ip_same_host(place, &mapped) || ip_same_host(place, &(struct place){0});
}

bool ip_is_multicast(const struct place *place)
{
    return ip_family(place) == AF_INET ? place->ip[V4_AT] >> 4 == 0xe : place->ip[0] == 0xff;
}

bool ip_is_link_local(const struct place *place)
{
    return place->ip[0] == 0xfe && (place->ip[1] & 0xc0) == 0x80;
}

/* Connecting a datagram socket only asks the routing table. */
int ip_find_route(const struct place *to, struct place *local, struct error *error)
{
    union ip_address address;
    socklen_t size = ip_address_of(to, &address);
    int fd = socket(ip_family(to), SOCK_DGRAM | SOCK_CLOEXEC, 0), status = MUSTER_OK;

    if (fd < 0 || connect(fd, &address.any, size) || getsockname(fd, &address.any, &size)) {
        status = error_set(error, MUSTER_EUNREACHABLE, "cannot reach %s: %s", ip_text(to).text,
                           strerror(errno));
    } else {
        struct place found = ip_place_of(&address.any);
        memcpy(local->ip, found.ip, sizeof found.ip);
    }
    if (fd >= 0)
        close(fd);
    return status;
}

static bool has_family(const struct ifaddrs *entry, int family)
{
    return entry->ifa_addr && entry->ifa_addr->sa_family == family;
}

int ip_find_on_interface(unsigned interface, int family, struct place *local, struct error *error)
{
    struct ifaddrs *all;
    bool found = false;

    if (getifaddrs(&all))
        return error_set(error, MUSTER_EIO, "cannot list interfaces: %s", strerror(errno));
    for (const struct ifaddrs *entry = all; entry && !found; entry = entry->ifa_next) {
        if (!has_family(entry, family) || if_nametoindex(entry->ifa_name) != interface)
            continue;
        struct place place = ip_place_of(entry->ifa_addr);
        if ((found = !ip_is_link_local(&place)))
            memcpy(local->ip, place.ip, sizeof place.ip);
    }
    freeifaddrs(all);
    if (found)
        return MUSTER_OK;
    char name[IF_NAMESIZE] = "";
    if_indextoname(interface, name);
    return error_set(error, MUSTER_EINVAL,
                     "the interface %s has no IPv%d address that can be bound; name another", name,
                     family == AF_INET ? 4 : 6);
}

unsigned ip_interface_of(const struct place *local)
{
    struct ifaddrs *all;
    unsigned interface = 0;

    if (getifaddrs(&all))
        return 0;
    for (const struct ifaddrs *entry = all; entry && !interface; entry = entry->ifa_next) {
        if (!has_family(entry, ip_family(local)))
            continue;
        struct place place = ip_place_of(entry->ifa_addr);
        if (ip_same_host(&place, local) || (ip_is_loopback(&place) && ip_is_loopback(local)))
            interface = if_nametoindex(entry->ifa_name);
    }
    freeifaddrs(all);
    return interface;
}
