/*
 * The senders of authentic datagrams that one member knows of, and which of their datagrams it has
 * had. A stranger's datagrams may be recordings; a trusted sender has shown that it is alive.
 *
 * The two kinds have separate bounds, so no heap of recordings can push out a trusted sender.
 */
#ifndef IO_SENDERS_H
#define IO_SENDERS_H

#include "base/buffer.h"
#include "base/list.h"
#include "base/table.h"
#include "groups/place.h"
#include "runtime/io/cipher.h"

#define SENDERS_MAX_STRANGERS 128
#define SENDERS_MAX_TRUSTED 512

/* Wide, since a sender counts what it sends to others too, and multicast has a queue of its own. */
#define SENDER_WINDOW 16384

/* A random number that is used once: to name a sender's start, or as a challenge. */
struct sender_token {
    char bytes[16];
};

struct sender {
    struct list link; /* the longest silent comes first */
    struct sender_token start;
    struct place place;
    EVP_CIPHER_CTX *cipher;
    int64_t heard_ns;
    bool trusted;

    /* While it is a stranger */
    struct sender_token challenge;
    int64_t challenge_due_ns;
    struct buffer held;

    /* Once it is trusted */
    uint32_t floor, highest;
    uint64_t seen[SENDER_WINDOW / 64]; /* a ring of bits, by count */
};

struct senders {
    struct table by_start;
    struct list strangers, trusted;
    size_t stranger_count, trusted_count;
    int64_t complete_since_ns; /* every datagram accepted after this is remembered */
};

void senders_init(struct senders *senders, int64_t now_ns);
void senders_free(struct senders *senders);

/* The start's trusted sender, wherever that is; or else its stranger at this place; or NULL. */
struct sender *senders_find(const struct senders *senders, const struct sender_token *start,
                            const struct place *place);

/* Adds a stranger, which takes over the cipher. NULL if memory ran out. */
struct sender *senders_add(struct senders *senders, const struct sender_token *start,
                           const struct place *place, EVP_CIPHER_CTX *cipher);

void senders_note_heard(struct senders *senders, struct sender *sender, int64_t now_ns);

/* Its counts from `floor` on will be accepted. */
void senders_trust(struct senders *senders, struct sender *sender, uint32_t floor);

/* True at most once for each count of a trusted sender. */
bool sender_accept(struct sender *sender, uint32_t count);

#endif
