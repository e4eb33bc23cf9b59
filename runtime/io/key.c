#include "runtime/io/key.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <unistd.h>

/*
 * The certificate is its own trust anchor, and is no authority: some TLS stacks refuse an
 * authority's certificate from a peer. Others insist on the identifiers and the alternative name.
 */
static const struct {
    int nid;
    const char *value;
} extensions[] = {
    {NID_basic_constraints, "critical,CA:FALSE"}, {NID_key_usage, "critical,digitalSignature"},
    {NID_ext_key_usage, "serverAuth,clientAuth"}, {NID_subject_alt_name, "DNS:muster"},
    {NID_subject_key_identifier, "hash"},         {NID_authority_key_identifier, "keyid:always"},
};

static bool add_extensions(X509 *certificate)
{
    X509V3_CTX context = {0};
    bool added = true;

    X509V3_set_ctx(&context, certificate, certificate, NULL, NULL, 0);
    for (size_t i = 0; i < COUNT_OF(extensions) && added; i++) {
        X509_EXTENSION *extension =
            X509V3_EXT_nconf_nid(NULL, &context, extensions[i].nid, extensions[i].value);
        added = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return added;
}

static bool add_serial_number(X509 *certificate)
{
    BIGNUM *number = BN_new();
    bool added = number && BN_rand(number, 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
                 BN_to_ASN1_INTEGER(number, X509_get_serialNumber(certificate));

    BN_free(number);
    return added;
}

/* Its dates suit any clock, even one that has not been set. The last is RFC 5280's "never". */
static bool certify(X509 *certificate, EVP_PKEY *key)
{
    X509_NAME *name = X509_get_subject_name(certificate);

    return X509_set_version(certificate, X509_VERSION_3) && add_serial_number(certificate) &&
           X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const uint8_t *)"muster", -1, -1,
                                      0) &&
           X509_set_issuer_name(certificate, name) &&
           ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), "19700101000000Z") &&
           ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), "99991231235959Z") &&
           X509_set_pubkey(certificate, key) && add_extensions(certificate) &&
           X509_sign(certificate, key, EVP_sha256()) > 0;
}

static bool write_credentials(int fd)
{
    ERR_set_mark();
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    BIO *file = BIO_new_fd(fd, BIO_NOCLOSE);
    bool written = key && certificate && file && certify(certificate, key) &&
                   PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL) &&
                   PEM_write_bio_X509(file, certificate) && fsync(fd) == 0;
    int cause = errno;

    BIO_free(file);
    X509_free(certificate);
    EVP_PKEY_free(key);
    ERR_pop_to_mark();
    errno = cause;
    return written;
}

int key_generate(const char *path, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), status = MUSTER_OK;

    if (fd < 0 && errno == EEXIST)
        return error_set(error, MUSTER_EINVAL, "%s already exists, and a key never replaces a file",
                         path);
    if (fd < 0)
        return error_set(error, MUSTER_EIO, "cannot make %s: %s", path, strerror(errno));
    if (!write_credentials(fd)) {
        status = error_set(error, MUSTER_EIO, "cannot write %s: %s", path, strerror(errno));
        unlink(path);
    }
    close(fd);
    return status;
}

/* Without this, OpenSSL would ask at the terminal. */
static int no_passphrase(char *passphrase, int size, int writing, void *arg)
{
    (void)passphrase, (void)size, (void)writing, (void)arg;
    return -1;
}

static bool parse(struct slice pem, struct key *key)
{
    BIO *text = BIO_new_mem_buf(pem.data, (int)pem.size);

    key->pair = text ? PEM_read_bio_PrivateKey(text, NULL, no_passphrase, NULL) : NULL;
    bool found = key->pair && EVP_PKEY_is_a(key->pair, "EC") && EVP_PKEY_get_bits(key->pair) == 256;
    if (found && BIO_reset(text) > 0)
        key->certificate = PEM_read_bio_X509(text, NULL, no_passphrase, NULL);
    if (key->certificate && !X509_check_private_key(key->certificate, key->pair)) {
        X509_free(key->certificate);
        key->certificate = NULL;
    }
    BIO_free(text);
    return found;
}

static int read_file(int fd, const char *path, struct key *key, struct error *error)
{
    char pem[16 << 10];
    struct stat file;
    ssize_t size = fstat(fd, &file) ? -1 : read(fd, pem, sizeof pem);
    int status = MUSTER_OK;

    if (size < 0)
        return error_set(error, MUSTER_EIO, "cannot read the key %s: %s", path, strerror(errno));
    ERR_set_mark();
    if (!parse((struct slice){pem, (size_t)size}, key))
        status = error_set(error, MUSTER_EINVAL, "%s is not a key file from muster keygen%s", path,
                           memchr(pem, '\0', (size_t)size)
                               ? "; if one was saved as UTF-16, iconv converts it to UTF-8"
                               : "");
    else if (file.st_mode & 077)
        status = error_set(error, MUSTER_EDENIED,
                           "other users have access to the key %s; mend that with chmod 600", path);
    ERR_pop_to_mark();
    OPENSSL_cleanse(pem, sizeof pem);
    return status;
}

int key_read(const char *path, struct key *key, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    *key = (struct key){0};
    if (fd < 0)
        return error_set(error, MUSTER_EIO, "cannot read the key %s: %s", path, strerror(errno));
    int status = read_file(fd, path, key, error);
    close(fd);
    if (status)
        key_free(key);
    return status;
}

void key_free(struct key *key)
{
    EVP_PKEY_free(key->pair);
    X509_free(key->certificate);
}

int key_read_secret(const char *path, const char *use, struct secret *secret, struct error *error)
{
    struct key key;
    struct secret scalar;
    BIGNUM *number = NULL;
    int status = key_read(path, &key, error);

    if (status)
        return status;
    if (!EVP_PKEY_get_bn_param(key.pair, OSSL_PKEY_PARAM_PRIV_KEY, &number) ||
        BN_bn2binpad(number, scalar.bytes, sizeof scalar.bytes) <= 0 ||
        !secret_derive(secret, &scalar, "muster key file", slice_of(use)))
        status = error_no_memory(error);
    secret_wipe(&scalar);
    BN_clear_free(number);
    key_free(&key);
    return status;
}
