/*
 * One client of the real gateway and a node in memory, over a pair of sockets. What it sends is
 * text, in which these bytes have other meanings.
 */
#ifndef TESTS_FUZZ_VISIT_H
#define TESTS_FUZZ_VISIT_H

#include "runtime/program/gateway/gateway.h"
#include "tests/fuzz/fuzz.h"

#define VISIT_WAIT "\x1c"       /* for the answers, and then for a second */
#define VISIT_ACK "\x1d"        /* the latest `ack` header that it was sent */
#define VISIT_MESSAGE_ID "\x1e" /* and `message-id` */
#define VISIT_LOCKED "\x1f"     /* as the first byte: the gateway has the password "pw" */

void visit(void (*accept)(struct gateway *gateway, struct conduit *conduit), struct slice input);

#endif
