/*
 * What one member wraps its datagrams in: the group's tag, padding and, with a key, the seal.
 * docs/internals/group-encryption.md gives the format.
 *
 * A seal shows that a holder of the key made a datagram, but not when. So a stranger's datagrams
 * are held while it is challenged. The challenge says for how long we have remembered all that we
 * accepted, and the echo names the first datagram sent within that time. That one and those after
 * it cannot have been accepted before, by us or by an earlier start of ours. So first contact
 * costs one round trip and loses nothing, and no clocks need agree.
 */
#ifndef IO_ENVELOPE_H
#define IO_ENVELOPE_H

#include "runtime/io/senders.h"

#define ENVELOPE_TAG_BYTES 8
#define ENVELOPE_TIMES 256

struct envelope_options {
    struct slice group;
    const struct secret *secret; /* the key file's, or NULL */
    /* A member's own place, which it proves to other members. NULL for an outsider. */
    const struct place *self;

    void (*deliver)(void *arg, const struct place *from, struct slice contents);
    void (*reply)(void *arg, const struct place *to, struct slice datagram);
    void *arg;
};

struct envelope {
    struct envelope_options options;
    uint64_t tag;
    bool keyed;
    const char *discord; /* a sign that someone has another key or none, in words; or NULL */
    int64_t refusal_due_ns;

    struct secret secret; /* the group's */
    struct senders senders;
    struct sender_token start;
    EVP_CIPHER_CTX *cipher;
    uint32_t count;                  /* of datagrams sealed since the start */
    int64_t sent_ns[ENVELOPE_TIMES]; /* of the latest, by count */
};

uint64_t envelope_tag(struct slice group);

/* False if it is too short to have one. */
bool envelope_read_tag(struct slice datagram, uint64_t *tag);

/* False if memory ran out. It is to be freed either way. */
bool envelope_init(struct envelope *envelope, const struct envelope_options *options,
                   int64_t now_ns);
void envelope_free(struct envelope *envelope);

/* Writes at most UDP_DATAGRAM_BYTES, and returns how many: 0 if memory ran out. */
size_t envelope_wrap(struct envelope *envelope, struct slice contents, char *datagram,
                     int64_t now_ns);

/* Any bytes at all. */
void envelope_open(struct envelope *envelope, const struct place *from, struct slice datagram,
                   int64_t now_ns);

#endif
