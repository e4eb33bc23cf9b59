/*
 * Datagrams in batches, on the socket itself: libuv offers no segmentation offload.
 *
 * What is queued for one place in datagrams of one size makes a run, which crosses the kernel as
 * one packet, and all the runs leave in one system call. A datagram that cannot leave is lost, as
 * it might have been on the way.
 */
#ifndef IO_UDP_H
#define IO_UDP_H

#include <uv.h>

#include "runtime/io/ip.h"

/* What IPv6 carries over its smallest link. */
#define UDP_DATAGRAM_BYTES 1232

struct udp;

/* They may queue datagrams, and must not close the socket. */
struct udp_events {
    void (*on_datagram)(void *owner, const struct place *from, struct slice datagram);
    /* "Port unreachable" came from there. May be NULL. */
    void (*on_unreachable)(void *owner, const struct place *place);
};

struct udp_options {
    struct place place; /* ours, with port 0 for any; or a multicast place to listen at */
    unsigned interface; /* to listen for multicast on */
    const struct udp_events *events;
    void *owner;
};

int udp_open(struct udp **udp, uv_loop_t *loop, const struct udp_options *options,
             struct error *error);

/* Sends what is queued first. */
void udp_close(struct udp *udp);

const struct place *udp_place(const struct udp *udp);

/* Chooses the way out for the multicast that is queued from now on. */
void udp_aim(struct udp *udp, unsigned interface, int ttl);

/* Room for a datagram that is for `count` places. Fill it, and then queue it for each. */
char *udp_reserve(struct udp *udp, size_t count);
void udp_queue(struct udp *udp, const struct place *to, size_t size);
void udp_flush(struct udp *udp);

#endif
