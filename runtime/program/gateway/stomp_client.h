/*
 * One STOMP client, as the stomp_*.c files share it. It has a connection of its own to the node.
 *
 * Callbacks only wake the client, and its next turn does the work. A frame starts calls without
 * waiting for those before it; their steps stand in line, so that answers leave in order. The
 * calls are chained, so none takes effect after one that has failed.
 *
 * A function that returns `int` returns a muster_status. The cause is what stomp_refuse was given,
 * or else the library's.
 */
#ifndef GATEWAY_STOMP_CLIENT_H
#define GATEWAY_STOMP_CLIENT_H

#include "base/list.h"
#include "runtime/program/gateway/gateway.h"
#include "runtime/program/gateway/stomp_frame.h"

enum {
    STOMP_MAX_SUBSCRIPTIONS = 1000,
    STOMP_MAX_TEMPORARIES = 10000,
    STOMP_MAX_TRANSACTIONS = 100,
    STOMP_MAX_ID_BYTES = 1024,          /* of a subscription or a transaction */
    STOMP_MAX_MESSAGE_FRAME = 48 << 20, /* which a conduit can hold; JSON may be six times a body */
};

/* What all the clients share. */
struct stomp {
    struct list clients;
    struct list waiting; /* with a frame to run, while too much is on its way to the node */
    size_t step_memory;
    struct account passing; /* has that, as of the latest frame or turn */
};

struct stomp_client {
    struct list link, waiting;
    struct gateway *gateway;
    struct conduit *conduit; /* NULL once the client has gone, though its frames may still wait */
    muster_space *space;     /* NULL until CONNECT */
    bool has_id;
    uv_idle_t turn;
    uv_timer_t heart;

    struct frame_reader reader;
    struct account account; /* of its reader and its transactions */
    bool repeating;         /* the reader's frame has to be run again */
    bool ending;            /* no further frame is run, and nothing more is delivered */
    bool failed;            /* it has been sent an ERROR, or one is in line */
    bool in_chore;          /* the calls that it makes are for no frame, and so are not chained */
    struct text cause;

    struct list steps;
    uint64_t steps_begun, steps_done;
    uint64_t steps_awaited; /* no frame is run until so many are done */
    size_t step_bytes;

    struct text out; /* the frame that is being written */
    uint64_t bytes_sent;

    struct list subscriptions, temporaries, transactions;
    size_t subscription_count, temporary_count, transaction_count, transaction_bytes;
    uint64_t deliveries_made;
    struct list departing; /* deliveries under ack:auto that have yet to leave the node */
};

enum stomp_ack_mode {
    ACK_AUTO,
    ACK_CLIENT,
    ACK_INDIVIDUAL,
};

struct stomp_subscription {
    struct list link;
    struct stomp_client *client;
    char *id, *destination, *durable_name; /* the first and the last may be NULL */
    enum stomp_ack_mode mode;
    bool of_queue;
    bool fleeting; /* its messages are kept only while it and its connection last */
    muster_space *context;
    muster_consumer *consumer;

    uint64_t first_step; /* it takes nothing until so many are done, so its RECEIPT comes first */
    muster_future *take;
    size_t prefetch, appetite;
    struct list deliveries; /* that await an ACK, oldest first */
    size_t unacknowledged;
    int64_t missed; /* since its last message; -1 if unknown */
};

/* stomp.c */

void stomp_wake(struct stomp_client *client);
void stomp_wake_on(struct stomp_client *client, muster_future *future);

/* Keeps the cause, and returns MUSTER_EINVAL. */
int stomp_refuse(struct stomp_client *client, const char *format, ...) MUSTER_FORMAT(2, 3);
#define stomp_no_memory(client) (stomp_refuse(client, "out of memory"), MUSTER_ENOMEM)

/* Whether no step is in line, and no message under ack:auto has yet to leave. */
bool stomp_is_settled(const struct stomp_client *client);

/* False once nothing more can reach the client. */
bool stomp_is_heard(const struct stomp_client *client);

/* Sends and empties `out`. */
int stomp_flush(struct stomp_client *client);

/* Has heart-beats sent whenever nothing else has been for so long. */
void stomp_beat(struct stomp_client *client, int64_t interval_ms);

/* stomp_steps.c */

/* Ends the client with an ERROR, after the answers that it is owed. */
void stomp_fail(struct stomp_client *client, int status);

/* Puts a call in line, or frees it and fails. The `harmless` status counts as success. */
int stomp_await(struct stomp_client *client, muster_future *future, int harmless);

/* Has the last call in line keep deliveries until it has succeeded, and abandon them otherwise. */
void stomp_entrust(struct stomp_client *client, struct list *deliveries);

/* Puts in line a call that does nothing, and is answered after all that went before. */
int stomp_await_node(struct stomp_client *client);

/* Has a frame, which it takes over, sent once the calls that are in line have succeeded. */
int stomp_answer(struct stomp_client *client, struct text *frame);

int stomp_receipt(struct stomp_client *client, const char *receipt);

/* For work that no frame has asked for. */
void stomp_run_chore(struct stomp_client *client, int (*chore)(struct stomp_client *client));

/* The steps since `begun` are one frame's, and a failure of any of them names this receipt. */
void steps_close(struct stomp_client *client, uint64_t begun, const char *receipt, size_t bytes);

/* Whether a frame of this load may be run now. Otherwise it waits, and the client is not read. */
bool steps_have_room(const struct stomp_client *client, size_t bytes);

/* Answers for those at the front that are done. */
void steps_complete(struct stomp_client *client);
void steps_drop(struct stomp_client *client);

/* stomp_commands.c */

/* MUSTER_EPENDING means that the frame is to be run again at the next turn, and before any other.
 */
int stomp_run(struct stomp_client *client, const struct stomp_frame *frame);

int stomp_require(struct stomp_client *client, const struct stomp_frame *frame, const char *name,
                  const char **value);

/* Leaves `*number` as it is if there is no such header. */
int stomp_number(struct stomp_client *client, const struct stomp_frame *frame, const char *name,
                 int64_t *number);

/* As stomp_require, for a name that the client chooses and the gateway keeps. */
int stomp_require_id(struct stomp_client *client, const struct stomp_frame *frame, const char *name,
                     const char **value);

bool stomp_says(const struct stomp_frame *frame, const char *name, const char *word);

/* stomp_destination.c */

/* Whether the text starts as a destination of some kind does, as with /queue/. */
bool stomp_destination_has_prefix(const char *text);
bool stomp_destination_is_temporary(muster_destination destination);

/* Makes a temporary one on first use. The name lasts as long as `text` and the client. */
int stomp_destination_read(struct stomp_client *client, const char *text,
                           muster_destination *found);
void stomp_destination_put(struct stomp_client *client, const char *header, muster_destination to);
void stomp_destinations_free(struct stomp_client *client);

/* stomp_message.c */

/* Sends the frame's message through `space`. */
int stomp_send_through(struct stomp_client *client, muster_space *space,
                       const struct stomp_frame *frame);

/* Sends a MESSAGE to the client. MUSTER_ELIMIT if no client could be sent it. */
int stomp_deliver(struct stomp_subscription *subscription, muster_message *message);

/* What the message-id header says. */
const char *stomp_message_id(muster_message *message);

/* stomp_subscription.c */

int stomp_subscribe(struct stomp_client *client, const struct stomp_frame *frame);
int stomp_unsubscribe(struct stomp_client *client, const struct stomp_frame *frame);
struct stomp_subscription *subscription_find(struct stomp_client *client, const char *id);

/* Delivers what has been taken, and takes more where there is room. */
int subscriptions_feed(struct stomp_client *client);

/* These end the takes, and the second all the rest. */
void subscriptions_stop(struct stomp_client *client);
void subscriptions_close(struct stomp_client *client);

/* stomp_ack.c */

/* Delivers a held message, and keeps track of it. One that cannot be delivered is put back. */
int delivery_make(struct stomp_subscription *subscription, muster_message *message);

/* Acknowledges the departing messages that have left, and abandons those that never will. */
int deliveries_depart(struct stomp_client *client);

void deliveries_free(struct list *deliveries);

/* Has messages delivered again: those of a list, or of a subscription that is ending. */
void deliveries_abandon(struct stomp_client *client, struct list *deliveries);
void deliveries_orphan(struct stomp_subscription *subscription);

int stomp_acknowledge(struct stomp_client *client, const struct stomp_frame *frame); /* or NACK */

/* How many bytes the frame hands to the node. */
size_t stomp_load(struct stomp_client *client, const struct stomp_frame *frame);

int stomp_send(struct stomp_client *client, const struct stomp_frame *frame);
int stomp_begin(struct stomp_client *client, const struct stomp_frame *frame);
int stomp_commit(struct stomp_client *client, const struct stomp_frame *frame);
int stomp_abort(struct stomp_client *client, const struct stomp_frame *frame);
void transactions_abort(struct stomp_client *client);

#endif
