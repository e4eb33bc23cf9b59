/*
 * TLS 1.3 between holders of one key file. It does no I/O: the caller moves the records, so that
 * OpenSSL never touches a socket, sees a partial write, or holds back bytes that have arrived.
 */
#ifndef IO_TLS_H
#define IO_TLS_H

#include "base/buffer.h"
#include "base/error.h"

enum {
    TLS_RECORD_BYTES = 16 << 10
};

struct tls_context;
struct tls;

/* With no key file, the context is NULL. */
int tls_context_open(struct tls_context **context, const char *key_file, struct error *error);

/* After its connections. */
void tls_context_free(struct tls_context *context);

/* All that it has to send is appended to `records`. NULL if memory ran out. */
struct tls *tls_new(struct tls_context *context, bool is_node, struct buffer *records);

/* Adds a farewell to the records. */
void tls_free(struct tls *tls);

/* Whether the other side has proved that it holds the key. */
bool tls_is_open(const struct tls *tls);

/* Whether it has said farewell, after which it sends nothing but may still be answered. */
bool tls_has_ended(const struct tls *tls);

/*
 * Takes all of `input`, and puts what it says in `plain`, which needs TLS_RECORD_BYTES more room
 * than that. There may be some even after a failure, which is MUSTER_EDENIED during the handshake.
 */
int tls_receive(struct tls *tls, struct slice input, char *plain, size_t *size,
                struct error *error);

/* Once it is open. False if it has failed. */
bool tls_send(struct tls *tls, struct slice plain);

#endif
