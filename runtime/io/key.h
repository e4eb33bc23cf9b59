/* The key file: a P-256 key and self-signed certificate, as PEM. See docs/operating/security.md. */
#ifndef IO_KEY_H
#define IO_KEY_H

#include <openssl/types.h>

#include "base/error.h"
#include "runtime/io/cipher.h"

struct key {
    EVP_PKEY *pair;
    X509 *certificate; /* NULL if the file has none for this key */
};

/* It never replaces a file. */
int key_generate(const char *path, struct error *error);

int key_read(const char *path, struct key *key, struct error *error);
void key_free(struct key *key);

/* Derives a secret for one use, from which nothing follows about the key or any other. */
int key_read_secret(const char *path, const char *use, struct secret *secret, struct error *error);

#endif
