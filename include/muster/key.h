/*
 * Keys: one file, copied to every machine, secures TCP and datagrams alike.
 *
 * Spaces, nodes and groups each have an option `key_file`. NULL means $MUSTER_KEY_FILE if that is
 * set, and "" means no key.
 */
#ifndef MUSTER_KEY_H
#define MUSTER_KEY_H

#include "muster/common.h"

/* Writes a new key to a file that only this user can read. It never replaces a file. */
MUSTER_API int muster_keygen(const char *key_file);

#define MUSTER_KEY_TOKEN_SIZE 33

/* A password that follows from a key and tells nothing of it, for other protocols. */
MUSTER_API int muster_key_token(const char *key_file, char token[MUSTER_KEY_TOKEN_SIZE]);

#endif
