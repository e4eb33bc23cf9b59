#include "runtime/io/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>

#include "runtime/io/key.h"
#include "runtime/node/reply.h"
#include "runtime/node/wire.h"

struct tls_context {
    SSL_CTX *ssl;
    BIO_METHOD *method;
};

struct tls {
    SSL *ssl;
    struct slice input;
    struct buffer *records;
    /*
     * OpenSSL stopped for want of input, and not on a failure. SSL_get_error would tell, but is
     * misled by errors that the program has left in this thread's queue.
     */
    bool starved;
    bool heard, open, ended, failed;
};

static int read_input(BIO *bio, char *bytes, size_t room, size_t *size)
{
    struct tls *tls = BIO_get_data(bio);

    BIO_clear_retry_flags(bio);
    if ((tls->starved = tls->input.size == 0)) {
        BIO_set_retry_read(bio);
        return 0;
    }
    *size = MIN(room, tls->input.size);
    memcpy(bytes, tls->input.data, *size);
    tls->input = (struct slice){tls->input.data + *size, tls->input.size - *size};
    return 1;
}

static int write_records(BIO *bio, const char *bytes, size_t size, size_t *written)
{
    struct buffer *records = ((struct tls *)BIO_get_data(bio))->records;

    BIO_clear_retry_flags(bio);
    buffer_append(records, bytes, size);
    *written = size;
    return !records->failed;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* In place of all checks of chains, names and dates. The handshake proves the private half. */
static int has_our_key(X509_STORE_CTX *check, void *ssl)
{
    const EVP_PKEY *theirs = X509_get0_pubkey(X509_STORE_CTX_get0_cert(check));
    bool same = theirs && EVP_PKEY_eq(theirs, SSL_CTX_get0_privatekey(ssl)) == 1;

    X509_STORE_CTX_set_error(check, same ? X509_V_OK : X509_V_ERR_CERT_REJECTED);
    return same;
}

static bool configure(SSL_CTX *ssl, const struct key *key)
{
    SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    SSL_CTX_set_cert_verify_callback(ssl, has_our_key, ssl);
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(ssl, SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_max_cert_list(ssl, TLS_RECORD_BYTES);
    return SSL_CTX_set_num_tickets(ssl, 0) && SSL_CTX_set_min_proto_version(ssl, TLS1_3_VERSION) &&
           SSL_CTX_set_max_proto_version(ssl, TLS1_3_VERSION) &&
           SSL_CTX_use_cert_and_key(ssl, key->certificate, key->pair, NULL, 1);
}

static struct tls_context *context_new(const struct key *key)
{
    struct tls_context *context = malloc(sizeof *context);

    if (!context)
        return NULL;
    context->ssl = SSL_CTX_new(TLS_method());
    context->method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "muster");
    if (context->ssl && context->method && configure(context->ssl, key) &&
        BIO_meth_set_read_ex(context->method, read_input) &&
        BIO_meth_set_write_ex(context->method, write_records) &&
        BIO_meth_set_ctrl(context->method, control))
        return context;
    tls_context_free(context);
    return NULL;
}

static const char *openssl_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    return reason ? reason : "out of memory";
}

int tls_context_open(struct tls_context **context, const char *key_file, struct error *error)
{
    struct key key;

    *context = NULL;
    if (!key_file)
        return MUSTER_OK;
    int status = key_read(key_file, &key, error);
    if (status)
        return status;
    ERR_set_mark();
    if (!key.certificate)
        status = error_set(error, MUSTER_EINVAL,
                           "%s lacks its key's certificate; copy the whole file", key_file);
    else if (!(*context = context_new(&key)))
        status = error_set(error, MUSTER_EIO, "cannot set up TLS: %s", openssl_reason());
    ERR_pop_to_mark();
    key_free(&key);
    return status;
}

void tls_context_free(struct tls_context *context)
{
    if (!context)
        return;
    SSL_CTX_free(context->ssl);
    BIO_meth_free(context->method);
    free(context);
}

static bool start(struct tls *tls, const struct tls_context *context, bool is_node)
{
    BIO *bio = (tls->ssl = SSL_new(context->ssl)) ? BIO_new(context->method) : NULL;

    if (!bio)
        return false;
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls->ssl, bio, bio);
    if (is_node) {
        SSL_set_accept_state(tls->ssl);
        return true;
    }
    return SSL_connect(tls->ssl) < 0 && tls->starved;
}

struct tls *tls_new(struct tls_context *context, bool is_node, struct buffer *records)
{
    struct tls *tls = malloc(sizeof *tls);

    if (!tls)
        return NULL;
    *tls = (struct tls){.records = records};
    ERR_set_mark();
    bool started = start(tls, context, is_node);
    ERR_pop_to_mark();
    if (started)
        return tls;
    tls_free(tls);
    return NULL;
}

void tls_free(struct tls *tls)
{
    ERR_set_mark();
    if (tls->open && !tls->failed)
        SSL_shutdown(tls->ssl);
    SSL_free(tls->ssl);
    ERR_pop_to_mark();
    free(tls);
}

bool tls_is_open(const struct tls *tls)
{
    return tls->open;
}

bool tls_has_ended(const struct tls *tls)
{
    return tls->ended;
}

/* The other side has opened with a plain frame. A client is told why in the same way. */
static int refuse_plain_text(struct tls *tls, struct error *error)
{
    if (!SSL_is_server(tls->ssl))
        return error_set(error, MUSTER_EDENIED,
                         "the node has no key, and a client with one never uses plain text");
    error_format(error, MUSTER_EDENIED,
                 "the node demands a key; name its file with --key-file or MUSTER_KEY_FILE");
    pack_refusal(tls->records, 0, error);
    return MUSTER_EDENIED;
}

static int explain(const struct tls *tls, struct error *error)
{
    if (SSL_get_verify_result(tls->ssl) != X509_V_OK)
        return error_set(error, MUSTER_EDENIED, "the node has a different key");
    if (!tls->open)
        return error_set(error, MUSTER_EDENIED, "the TLS handshake failed: %s", openssl_reason());
    return error_set(error, MUSTER_EUNREACHABLE, "TLS failed: %s", openssl_reason());
}

int tls_receive(struct tls *tls, struct slice input, char *plain, size_t *size, struct error *error)
{
    bool is_plain = !tls->heard && wire_may_be_frame(input);
    int status = MUSTER_OK;

    *size = 0;
    tls->heard = true;
    if (is_plain)
        return refuse_plain_text(tls, error);
    tls->input = input;
    tls->starved = false;
    ERR_set_mark();
    tls->open = tls->open || SSL_do_handshake(tls->ssl) == 1;
    for (size_t more; tls->open && SSL_read_ex(tls->ssl, plain + *size,
                                               input.size + TLS_RECORD_BYTES - *size, &more);)
        *size += more;
    tls->ended = tls->open && SSL_get_shutdown(tls->ssl) & SSL_RECEIVED_SHUTDOWN;
    if ((tls->failed = !tls->starved && !tls->ended))
        status = explain(tls, error);
    ERR_pop_to_mark();
    return status;
}

bool tls_send(struct tls *tls, struct slice plain)
{
    size_t written;

    ERR_set_mark();
    tls->failed = tls->failed || !SSL_write_ex(tls->ssl, plain.data, plain.size, &written);
    ERR_pop_to_mark();
    return !tls->failed;
}
