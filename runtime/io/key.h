/* The key file: a P-256 private key and its self-signed certificate, as PEM. See docs/keys.md. */
#ifndef IO_KEY_H
#define IO_KEY_H

#include "base/error.h"
#include "runtime/io/cipher.h"

/* It never replaces a file. */
int key_generate(const char *path, struct error *error);

/* Reads the secret from which the keys of datagrams are derived. */
int key_read_secret(const char *path, struct secret *secret, struct error *error);

#endif
