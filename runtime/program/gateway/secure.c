#include "runtime/program/gateway/secure.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

enum {
    RECORD_BYTES = 16 << 10
};

static int refuse_file(const char *what, const char *path, struct problem *problem)
{
    unsigned long error = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);

    if (!reason || ERR_GET_LIB(error) == ERR_LIB_PEM || ERR_GET_LIB(error) == ERR_LIB_OSSL_DECODER)
        reason = "it must be PEM with no passphrase, in ASCII or UTF-8";
    ERR_clear_error();
    return problem_set(problem, "cannot use %s as the %s: %s", path, what, reason);
}

static int configure(SSL_CTX *context, const char *chain_file, const char *key_file,
                     struct problem *problem)
{
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* or it would ask at the terminal */
    if (!SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
        !SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20"))
        return problem_no_memory(problem);
    if (!SSL_CTX_use_certificate_chain_file(context, chain_file))
        return refuse_file("certificate", chain_file, problem);
    if (!SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) ||
        !SSL_CTX_check_private_key(context))
        return refuse_file("certificate's key", key_file, problem);
    return EXIT_DONE;
}

int secure_load(SSL_CTX **context, const char *chain_file, const char *key_file,
                struct problem *problem)
{
    SSL_CTX *made = SSL_CTX_new(TLS_server_method());
    int code = made ? configure(made, chain_file, key_file, problem) : problem_no_memory(problem);

    if (code)
        SSL_CTX_free(made);
    else
        *context = made;
    return code;
}

SSL *secure_new(SSL_CTX *context)
{
    SSL *tls = SSL_new(context);

    if (!tls)
        return NULL;
    SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_accept_state(tls);
    if (SSL_get_rbio(tls) && SSL_get_wbio(tls))
        return tls;
    SSL_free(tls);
    return NULL;
}

void secure_free(SSL *tls)
{
    SSL_free(tls);
}

bool secure_open(SSL *tls, struct slice records, struct text *plain)
{
    size_t size;

    ERR_clear_error(); /* which would mislead SSL_get_error */
    if (!BIO_write_ex(SSL_get_rbio(tls), records.data, records.size, &size))
        return false;
    for (char *room; (room = text_reserve(plain, RECORD_BYTES));) {
        if (!SSL_read_ex(tls, room, RECORD_BYTES, &size))
            return SSL_get_error(tls, 0) == SSL_ERROR_WANT_READ;
        text_resize(plain, plain->size + size);
    }
    return false;
}

static void collect(SSL *tls, struct text *records)
{
    char *bytes;
    long size = BIO_get_mem_data(SSL_get_wbio(tls), &bytes);

    if (size <= 0)
        return;
    text_add(records, bytes, (size_t)size);
    (void)BIO_reset(SSL_get_wbio(tls));
}

/* A record at a time, since OpenSSL's buffer never shrinks. After a failure only its alert goes. */
void secure_seal(SSL *tls, struct slice plain, bool last, struct text *records)
{
    for (size_t at = 0, size; at < plain.size && SSL_is_init_finished(tls); at += size) {
        if (!SSL_write_ex(tls, plain.data + at, MIN(plain.size - at, RECORD_BYTES), &size)) {
            records->failed = true;
            return;
        }
        collect(tls, records);
    }
    if (last && SSL_is_init_finished(tls) && !(SSL_get_shutdown(tls) & SSL_SENT_SHUTDOWN))
        SSL_shutdown(tls);
    collect(tls, records);
}
