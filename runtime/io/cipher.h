/* HKDF-SHA256 and AES-256-GCM, through OpenSSL. A call fails only for want of memory. */
#ifndef IO_CIPHER_H
#define IO_CIPHER_H

#include <openssl/types.h>

#include "base/common.h"

#define CIPHER_MAC_BYTES 16

struct secret {
    uint8_t bytes[32];
};

/* A secret for one purpose and one subject, from which nothing follows about any other. */
bool secret_derive(struct secret *derived, const struct secret *from, const char *purpose,
                   struct slice subject);
void secret_wipe(struct secret *secret);

/* NULL if memory ran out. */
EVP_CIPHER_CTX *cipher_new(const struct secret *key);
void cipher_free(EVP_CIPHER_CTX *cipher);

/* Encrypts `text` in place and appends the MAC, which covers `header` too. No count may recur. */
bool cipher_seal(EVP_CIPHER_CTX *cipher, uint32_t count, struct slice header, char *text,
                 size_t size);

/* Decrypts what cipher_seal made, MAC included, to `text`. False if it is not authentic. */
bool cipher_open(EVP_CIPHER_CTX *cipher, uint32_t count, struct slice header, struct slice sealed,
                 char *text);

#endif
