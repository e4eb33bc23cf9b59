#include "muster/key.h"

#include <stdio.h>

#include "runtime/api/status.h"
#include "runtime/io/key.h"

int muster_keygen(const char *key_file)
{
    return key_generate(key_file, api_error());
}

int muster_key_token(const char *key_file, char token[MUSTER_KEY_TOKEN_SIZE])
{
    struct secret secret;
    int status = key_read_secret(key_file, "token", &secret, api_error());

    for (size_t i = 0; !status && i < MUSTER_KEY_TOKEN_SIZE / 2; i++)
        snprintf(token + 2 * i, 3, "%02x", secret.bytes[i]);
    secret_wipe(&secret);
    return status;
}
