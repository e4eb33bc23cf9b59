/* The protocol between a client and a node, as docs/internals/protocol.md describes it. */
#ifndef NODE_WIRE_H
#define NODE_WIRE_H

#include "base/buffer.h"
#include "base/error.h"

#define WIRE_VERSION 1

/* A frame is its length, as a five-byte msgpack integer, and then one msgpack array. */
#define WIRE_HEADER_BYTES 5
#define WIRE_MAX_FRAME_BYTES (MUSTER_MAX_STEP_BYTES + 1024)

/* For each client. A window cannot fill with waits, and leaves room for answers not yet confirmed.
 */
#define WIRE_MAX_WAITS 50000
#define WIRE_WINDOW 65536
#define WIRE_MAX_ANSWERS (2 * WIRE_WINDOW)

/* As a take's lease: held for a transaction, until the connection ends. */
#define WIRE_TIED (-1)
/* As its tries or its back-off: the queue's own, or the default. */
#define WIRE_USUAL (-1)

/* From the client: [op, number, timeout, arguments...]. */
enum wire_op {
    WIRE_HELLO,
    WIRE_BYE,
    WIRE_CONFIRM,
    WIRE_CANCEL,
    WIRE_RETURN,
    WIRE_WRITE,
    WIRE_READ,
    WIRE_TAKE,
    WIRE_RETRY,
    WIRE_COUNT,
    WIRE_WAIT,
    WIRE_WATCH,
    WIRE_UNWANTED,
    WIRE_RENEW,
    WIRE_RELEASE,
    WIRE_PUT_BACK,
    WIRE_STATS,
    WIRE_ATTACH,
    WIRE_CONFIGURE,
    WIRE_PURGE,
    WIRE_DELETE,
    WIRE_SEND_BACK,
    WIRE_LIST,
    WIRE_AUDIENCE,
    WIRE_BACKUP,
    WIRE_SPACES,
    WIRE_CLIENTS,
    WIRE_LEADER_STATS,
    WIRE_OPS,
};

/* Once a chained request has been refused, so are the connection's later chained ones. */
enum wire_chain {
    WIRE_UNCHAINED,
    WIRE_CHAIN_STRICT,
    WIRE_CHAIN_LENIENT, /* it may find its lease or its destination gone, and stop no other */
    WIRE_CHAIN_BROKEN,  /* by a failure that the client has seen */
};

/* A request's first item is its op, plus this times its wire_chain. */
#define WIRE_CHAIN_UNIT 256

static inline bool wire_breaks_chain(enum wire_chain chain, int status)
{
    bool gone = status == MUSTER_ELEASE || status == MUSTER_ENOTFOUND;

    return chain && status && !(gone && chain == WIRE_CHAIN_LENIENT);
}

/* From the node: [kind, number, ...]. Number 0 is about the connection as a whole. */
enum wire_reply {
    WIRE_GREETING,
    WIRE_ANSWER,
    WIRE_REFUSAL,
    WIRE_EVENT,
    WIRE_BEAT,
};

/* Whether a request stays open after its answer, and has events. */
static inline bool wire_streams(enum wire_op op)
{
    return op == WIRE_WATCH || op == WIRE_ATTACH;
}

/* Starts a frame of `rest` more items after the two given. Returns what frame_end needs. */
size_t frame_begin(struct buffer *out, unsigned kind, uint64_t number, size_t rest);
void frame_end(struct buffer *out, size_t start);

/* Of what follows a header. */
size_t frame_length(const char *header);

/*
 * Finds the frame at the front of `input`, and scans its array. MUSTER_EPENDING until it is whole.
 * It takes up WIRE_HEADER_BYTES more than its size.
 */
int frame_next(struct slice input, struct slice *frame, struct error *error);

/* Whether a stream that starts so could be this protocol. */
bool wire_may_be_frame(struct slice input);

/* The longest that the sender of a hello will be silent; 0 if it wants no heartbeats. */
uint64_t wire_promised_ms(struct slice hello);

void wire_pack_beat(struct buffer *out, uint64_t interval_ms);

#endif
