/*
 * Records every datagram that the library sends. The linker sends its sendmmsg through here, since
 * members tell each other their true addresses and would go round a proxy.
 */
#ifndef TESTS_API_TAP_H
#define TESTS_API_TAP_H

#include "tests/api/party.h"

struct tapped {
    size_t size;
    in_port_t from, to;
    char bytes[1500];
};

/* Forgets what it has, and records from now on until it is full. */
void tap_restart(void);

size_t tap_count(void);
const struct tapped *tap_at(size_t index);

/* How many went to address(n) with this byte after the tag. */
size_t tap_count_to(int n, int kind);

/* The most datagrams that have left as one packet. */
size_t tap_longest_run(void);

/* As a device without segmentation offload does. */
void tap_refuse_runs(bool refuse);

#endif
