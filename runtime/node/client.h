/*
 * The client's side of the protocol: it numbers requests, sends them again after a reconnection,
 * and confirms their answers, so that each takes effect once. Like the node, it does no I/O.
 */
#ifndef NODE_CLIENT_H
#define NODE_CLIENT_H

#include "base/list.h"
#include "base/reader.h"
#include "base/sorted.h"
#include "runtime/node/wire.h"

/* What may happen to a call whose answer is lost. */
enum call_safety {
    CALL_LOOKS,      /* it changes nothing, or nothing more the second time */
    CALL_REPEATABLE, /* a take whose hold ends by itself, so it may run again */
    CALL_ONCE,
    /* Writes that are all transient, which a node that has restarted does not remember. */
    CALL_TRANSIENT,
    CALL_TRANSIENT_FINISH, /* the same with tokens, which tell whether they ran */
};

/* A request, in memory that its maker owns until it retires the call. */
struct call {
    enum wire_op op;
    enum call_safety safety;
    int64_t deadline_ms; /* 0 if it does not wait, or NEVER */
    struct slice args;   /* msgpack */
    size_t arg_count;
    /*
     * `reply` reads what follows the frame's number. A call gets one answer or one failure, except
     * that a stream is answered each time that it starts, has events, and ends with a failure.
     */
    void (*on_reply)(struct call *call, enum wire_reply kind, struct reader *reply);
    void (*on_failure)(struct call *call, const struct error *error);

    enum wire_chain chain; /* may be set until it is sent */

    /* The client's own; zeros to begin with. */
    uint64_t number;
    struct list unsent;
    bool sent;      /* on any connection */
    bool in_flight; /* on this one */
    bool answered, cancelled;
    bool outlived; /* the node that it was sent to has restarted */
};

struct client {
    enum {
        CLIENT_OFFLINE,
        CLIENT_CONNECTED,
        CLIENT_GREETED,
        CLIENT_READY
    } state;
    uint64_t id;    /* 0 until a node has issued one */
    uint64_t start; /* of the node that it last reached */
    uint32_t shift; /* rises whenever the node may hold an attended lease that it will not use */
    uint32_t promised_ms; /* the longest that its driver lets it be silent; 0 for no heartbeats */
    int64_t beat_ms;      /* between the node's heartbeats; 0 until this connection has had one */
    bool chain_broken;    /* the node knows that only of its own refusals, on one connection */
    uint64_t last_number;
    struct sorted calls; /* all that are not retired, by number */
    struct list unsent;
    size_t in_flight;
    size_t open; /* calls with no answer yet, watches included */
    struct {
        uint64_t first, last;
        bool owed; /* the node remembers an answer among them */
    } retired;     /* a run of numbers that is yet to be confirmed */
    struct buffer input, output;
};

void client_init(struct client *client);

/* Every call must have been retired. */
void client_free(struct client *client);

/* False if memory ran out. */
bool client_submit(struct client *client, struct call *call);

/* The call still completes, perhaps at once. */
void client_cancel(struct client *client, struct call *call);

/* Turns an answered plain take into a call that undoes it, and that completes in its turn. */
void client_return(struct client *client, struct call *call);

/* Lets go of a call that has completed, and lets the node forget it. */
void client_retire(struct client *client, struct call *call);

/*
 * Confirmations ride with the next call, and so share its write and its sync. If `retired.owed`
 * lasts and no call comes, this sends them alone.
 */
void client_confirm(struct client *client);

/* Shows the node that it is alive, unless there is already something to send. */
void client_beat(struct client *client);

/* Cancels every call that waits. */
void client_cancel_waits(struct client *client);

/* While offline: fails every open call but the streams that have started, and says what is unknown.
 */
void client_give_up(struct client *client, const struct error *cause);

void client_connect(struct client *client);
void client_disconnect(struct client *client);

/* A failure ends the connection. */
int client_receive(struct client *client, struct slice bytes, struct error *error);

/* What to send next, and then how much of it was. A failure ends the connection. */
int client_output(struct client *client, int64_t now_ms, struct slice *bytes, struct error *error);
void client_sent(struct client *client, size_t size);

/* Adds a last frame, which ends the session. */
void client_leave(struct client *client);

#endif
