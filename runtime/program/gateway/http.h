/* One HTTP request and its answer. No path takes a body, so one is read and passed over. */
#ifndef GATEWAY_HTTP_H
#define GATEWAY_HTTP_H

#include "runtime/program/gateway/gateway.h"
#include "runtime/program/text.h"

enum {
    HTTP_MAX_HEAD = 16 << 10,
    HTTP_MAX_BODY = 1 << 20,
};

/* It and its strings last until it is answered or finished, or until on_gone returns. */
struct exchange {
    const char *method; /* HEAD comes as "GET", and its answer's body is left out */
    const char *path;   /* as it was sent, less the query */
    const char *query;  /* without the '?'; "" if there is none */

    /* For a handler that answers later: the client has gone, or the node is closing. */
    void (*on_gone)(void *arg);
    void (*on_drained)(void *arg); /* optional: a stream's unsent bytes have fallen to none */
    void *arg;
};

/* A request's header, or NULL. */
const char *exchange_header(const struct exchange *exchange, const char *name);

/* Appends a parameter of the query, decoded; it may hold any bytes. False if there is none. */
bool exchange_parameter(const struct exchange *exchange, const char *name, struct text *value);

/* Adds a header to the coming answer. Those for safety, and no-store, are always there. */
void exchange_add_header(struct exchange *exchange, const char *name, const char *value);

/* Each of these ends the exchange. The second answers with a line of plain text. */
void exchange_answer(struct exchange *exchange, int status, const char *type, struct slice body);
void exchange_refuse(struct exchange *exchange, int status, const char *format, ...)
    MUSTER_FORMAT(3, 4);

/* An answer of no set length, such as text/event-stream. The limits are a conduit's. */
void exchange_begin(struct exchange *exchange, const char *type);
void exchange_send(struct exchange *exchange, struct slice bytes);
size_t exchange_unsent(const struct exchange *exchange);
void exchange_finish(struct exchange *exchange);

/*
 * Gets every request but those for /health, /metrics and /ws, once its Host, Origin and password
 * have passed. It answers at once, or sets on_gone. Only GET may be taken to change nothing.
 */
void console_serve(struct gateway *gateway, struct exchange *exchange);

/* Frees gateway->console, if there is one. Every exchange has ended. */
void console_close(struct gateway *gateway);

#endif
