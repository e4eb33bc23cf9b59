/*
 * One of several members that multicast in total order, the same for every system.
 *
 * Each keeps a number of its own messages in flight. If that number is 1, only the last member
 * sends, and it times each message. total.c sends, counts and checks. It is linked with one
 * system's client, which only carries the messages.
 */
#ifndef BENCH_LOAD_TOTAL_H
#define BENCH_LOAD_TOTAL_H

#include <stdbool.h>
#include <uv.h>

#include "bench/load/common.h"

struct client;
struct member;

/* The client's side. Any failure ends the program. `words` is the rest of the command line. */
struct client *client_join(uv_loop_t *loop, struct member *member, char **words);
bool client_send(struct client *client, const char payload[PAYLOAD_BYTES]); /* false if full */
void client_leave(struct client *client); /* runs the loop until it has, and frees the client */

/* The client calls these, and member_has_room some time after it has refused a message. */
void member_sees_view(struct member *member, size_t count);
void member_delivers(struct member *member, const char *payload, size_t size);
void member_has_room(struct member *member);

#endif
