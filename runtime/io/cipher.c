#include "runtime/io/cipher.h"

#include <assert.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>

bool secret_derive(struct secret *derived, const struct secret *from, const char *purpose,
                   struct slice subject)
{
    OSSL_PARAM inputs[] = {
        OSSL_PARAM_utf8_string(OSSL_KDF_PARAM_DIGEST, "SHA256", sizeof "SHA256" - 1),
        OSSL_PARAM_octet_string(OSSL_KDF_PARAM_KEY, (void *)from->bytes, sizeof from->bytes),
        OSSL_PARAM_octet_string(OSSL_KDF_PARAM_SALT, (void *)purpose, strlen(purpose)),
        OSSL_PARAM_octet_string(OSSL_KDF_PARAM_INFO, (void *)subject.data, subject.size),
        OSSL_PARAM_END,
    };
    EVP_KDF *hkdf = EVP_KDF_fetch(NULL, OSSL_KDF_NAME_HKDF, NULL);
    EVP_KDF_CTX *context = hkdf ? EVP_KDF_CTX_new(hkdf) : NULL;
    bool done =
        context && EVP_KDF_derive(context, derived->bytes, sizeof derived->bytes, inputs) > 0;

    EVP_KDF_CTX_free(context);
    EVP_KDF_free(hkdf);
    return done;
}

void secret_wipe(struct secret *secret)
{
    OPENSSL_cleanse(secret, sizeof *secret);
}

EVP_CIPHER_CTX *cipher_new(const struct secret *key)
{
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();

    if (cipher && EVP_EncryptInit_ex2(cipher, EVP_aes_256_gcm(), key->bytes, NULL, NULL))
        return cipher;
    cipher_free(cipher);
    return NULL;
}

void cipher_free(EVP_CIPHER_CTX *cipher)
{
    EVP_CIPHER_CTX_free(cipher);
}

static bool transform(EVP_CIPHER_CTX *cipher, bool encrypt, uint32_t count, struct slice header,
                      struct slice in, char *out)
{
    const uint8_t nonce[12] = {[8] = (uint8_t)(count >> 24),
                               (uint8_t)(count >> 16),
                               (uint8_t)(count >> 8),
                               (uint8_t)count};
    int size;

    return EVP_CipherInit_ex2(cipher, NULL, NULL, nonce, encrypt, NULL) &&
           EVP_CipherUpdate(cipher, NULL, &size, (const uint8_t *)header.data, (int)header.size) &&
           EVP_CipherUpdate(cipher, (uint8_t *)out, &size, (const uint8_t *)in.data, (int)in.size);
}

bool cipher_seal(EVP_CIPHER_CTX *cipher, uint32_t count, struct slice header, char *text,
                 size_t size)
{
    return transform(cipher, true, count, header, (struct slice){text, size}, text) &&
           EVP_CipherFinal_ex(cipher, (uint8_t *)text + size, &(int){0}) &&
           EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, CIPHER_MAC_BYTES, text + size) > 0;
}

bool cipher_open(EVP_CIPHER_CTX *cipher, uint32_t count, struct slice header, struct slice sealed,
                 char *text)
{
    assert(sealed.size >= CIPHER_MAC_BYTES);
    size_t size = sealed.size - CIPHER_MAC_BYTES;
    void *mac = (void *)(sealed.data + size);

    return transform(cipher, false, count, header, (struct slice){sealed.data, size}, text) &&
           EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, CIPHER_MAC_BYTES, mac) > 0 &&
           EVP_CipherFinal_ex(cipher, (uint8_t *)text + size, &(int){0}) > 0;
}
