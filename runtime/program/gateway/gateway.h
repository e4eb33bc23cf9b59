/*
 * A node's listeners for other protocols: STOMP, and HTTP with WebSocket. All of it runs on the
 * node's loop, and reaches the node as any client does, through muster_node_connect.
 *
 * This is what a protocol sees of them. No call here or in http.h calls back from within, except
 * that whatever sends may have the budget call an on_excess.
 */
#ifndef GATEWAY_GATEWAY_H
#define GATEWAY_GATEWAY_H

#include <uv.h>

#include "base/common.h"
#include "muster/muster.h"
#include "runtime/program/gateway/budget.h"

/* It outlasts every conduit and exchange, but not the callbacks that follow their end. */
struct gateway {
    uv_loop_t *loop;
    muster_node *node;
    struct budget budget;
    struct stomp *stomp;     /* for stomp.c to keep what its clients share; NULL at first */
    struct console *console; /* and likewise for console.c */
};

/* One client's stream of bytes, the same over TCP, TLS and WebSocket. */
struct conduit;

enum {
    CONDUIT_GREETING_MS = 10000, /* from connecting until conduit_allow_silence */
    CONDUIT_STALL_MS = 30000,    /* of taking no bytes, unless it is logged in and not closed */
    CONDUIT_ENOUGH = 256 << 10,  /* with more unsent, a sender should wait for on_drained */
    CONDUIT_MAX_UNSENT = 64 << 20,
};

/* Any of them may close the conduit. */
struct conduit_events {
    void (*on_bytes)(void *owner, struct slice bytes); /* cut anywhere */
    void (*on_drained)(void *owner);                   /* unsent bytes have fallen to none */
    /* The client has gone or passed a limit, or the node is closing. The owner closes it now. */
    void (*on_end)(void *owner);
    /* The client will send no more, but may still be reading. If NULL, that is the end. */
    void (*on_half_close)(void *owner);
};

void conduit_own(struct conduit *conduit, const struct conduit_events *events, void *owner);

/*
 * Copies the bytes, which leave before the loop next sleeps. Over WebSocket each call is one
 * message. If memory runs out, or past CONDUIT_MAX_UNSENT or the budget, on_end follows.
 */
void conduit_send(struct conduit *conduit, struct slice bytes);

/* CONDUIT_MAX_UNSENT once nothing more can reach the client, though it may still be heard. */
size_t conduit_unsent(const struct conduit *conduit);

/* Stops or resumes reading. Bytes that have been read already may still be reported. */
void conduit_pause(struct conduit *conduit, bool paused);

/* Ends the conduit once nothing has come for so long, pauses aside. It may be NEVER. */
void conduit_allow_silence(struct conduit *conduit, int64_t ms);

/*
 * NULL if the password is right, the node has none, or the WebSocket's request had it; and
 * otherwise words for the client.
 */
const char *conduit_log_in(struct conduit *conduit, struct slice password);

/* From here on, the client has to take its bytes within CONDUIT_STALL_MS again. */
void conduit_log_out(struct conduit *conduit);

/* Sends what is unsent, and then hangs up. No event follows. */
void conduit_close(struct conduit *conduit);

/* Takes on a new STOMP client: it either owns the conduit or closes it. */
void stomp_accept(struct gateway *gateway, struct conduit *conduit);

/* Frees gateway->stomp, if there is one. Every conduit has been closed. */
void stomp_close(struct gateway *gateway);

#endif
