#include "runtime/io/envelope.h"

#include <assert.h>
#include <openssl/rand.h>
#include <xxhash.h>

#include "groups/group.h"
#include "runtime/io/udp.h"

enum envelope_kind {
    KIND_PLAIN = 1,
    KIND_SEALED,
    KIND_CHALLENGE,
    KIND_ECHO,
    KIND_REFUSAL_WITH_KEY, /* these two prove nothing, and only change the words of a failure */
    KIND_REFUSAL_WITHOUT_KEY,
};

/* Numbers are big-endian. */
struct header {
    char tag[ENVELOPE_TAG_BYTES];
    uint8_t kind;
    struct sender_token start; /* only a sealed kind has these two */
    uint8_t count[4];
};

struct challenge {
    struct sender_token token;
    struct sender_token start; /* of whoever is challenged */
    struct place place;        /* where it was heard from; zeros from an outsider */
    uint8_t memory_ns[8];
};

struct echo {
    struct sender_token token;
    uint8_t floor[4];
};

/* What comes before each datagram in a stranger's `held`. */
struct held {
    uint32_t count, size;
};

enum {
    PLAIN_HEADER_BYTES = offsetof(struct header, start),
    SEAL_BYTES = sizeof(struct header) + 1 + CIPHER_MAC_BYTES,
    MOST_HELD_BYTES = 32 << 10,
    REPLY_PAUSE_NS = 10 * 1000 * 1000,
    REFUSAL_BURST = 16,
};

static_assert(GROUP_DATAGRAM_BYTES + SEAL_BYTES <= UDP_DATAGRAM_BYTES, "it must not fragment");

static void put_number(uint8_t *bytes, size_t size, uint64_t number)
{
    for (; size > 0; number >>= 8)
        bytes[--size] = (uint8_t)number;
}

static uint64_t get_number(const uint8_t *bytes, size_t size)
{
    uint64_t number = 0;

    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[i];
    return number;
}

uint64_t envelope_tag(struct slice group)
{
    return XXH64(group.data, group.size, 0);
}

bool envelope_read_tag(struct slice datagram, uint64_t *tag)
{
    if (datagram.size < PLAIN_HEADER_BYTES)
        return false;
    *tag = get_number((const uint8_t *)datagram.data, ENVELOPE_TAG_BYTES);
    return true;
}

static bool draw(struct sender_token *token)
{
    return RAND_bytes((uint8_t *)token->bytes, sizeof token->bytes) > 0;
}

static EVP_CIPHER_CTX *cipher_of(const struct envelope *envelope, const struct sender_token *start)
{
    struct slice subject = {start->bytes, sizeof start->bytes};
    struct secret key;
    bool derived = secret_derive(&key, &envelope->secret, "muster sender", subject);
    EVP_CIPHER_CTX *cipher = derived ? cipher_new(&key) : NULL;

    secret_wipe(&key);
    return cipher;
}

/* Takes a new name and so a new key. The others see a stranger, and challenge it. */
static bool start_afresh(struct envelope *envelope)
{
    struct sender_token start;
    EVP_CIPHER_CTX *cipher = draw(&start) ? cipher_of(envelope, &start) : NULL;

    if (!cipher)
        return false;
    cipher_free(envelope->cipher);
    envelope->cipher = cipher;
    envelope->start = start;
    envelope->count = 0;
    return true;
}

bool envelope_init(struct envelope *envelope, const struct envelope_options *options,
                   int64_t now_ns)
{
    *envelope = (struct envelope){
        .options = *options,
        .tag = envelope_tag(options->group),
        .keyed = options->secret,
    };
    senders_init(&envelope->senders, now_ns);
    return !envelope->keyed ||
           (secret_derive(&envelope->secret, options->secret, "muster group", options->group) &&
            start_afresh(envelope));
}

void envelope_free(struct envelope *envelope)
{
    senders_free(&envelope->senders);
    cipher_free(envelope->cipher);
    envelope->cipher = NULL;
    secret_wipe(&envelope->secret);
}

/* Sending */

/* Only datagrams of one size can share a packet, so sizes that are close are made the same. */
static size_t padded_size(size_t size)
{
    if (size > GROUP_DATAGRAM_BYTES - 128)
        return GROUP_DATAGRAM_BYTES;
    return size < 256 ? size : (size + 31) / 32 * 32;
}

static size_t write_padded(char *to, struct slice contents)
{
    assert(contents.size <= GROUP_DATAGRAM_BYTES);
    size_t size = padded_size(contents.size);

    slice_copy(to, contents);
    memset(to + contents.size, 0, size - contents.size);
    to[size] = (char)(size - contents.size);
    return size + 1;
}

static struct header *write_header(const struct envelope *envelope, enum envelope_kind kind,
                                   char *datagram)
{
    struct header *header = (struct header *)datagram;

    put_number((uint8_t *)header->tag, sizeof header->tag, envelope->tag);
    header->kind = (uint8_t)kind;
    return header;
}

static size_t seal(struct envelope *envelope, enum envelope_kind kind, struct slice contents,
                   char *datagram, int64_t now_ns)
{
    if (envelope->count == UINT32_MAX && !start_afresh(envelope))
        return 0;
    uint32_t count = envelope->count++;
    struct header *header = write_header(envelope, kind, datagram);
    char *text = datagram + sizeof *header;
    size_t size = write_padded(text, contents);

    header->start = envelope->start;
    put_number(header->count, sizeof header->count, count);
    envelope->sent_ns[count % ENVELOPE_TIMES] = now_ns;
    if (!cipher_seal(envelope->cipher, count, (struct slice){datagram, sizeof *header}, text, size))
        return 0;
    return sizeof *header + size + CIPHER_MAC_BYTES;
}

size_t envelope_wrap(struct envelope *envelope, struct slice contents, char *datagram,
                     int64_t now_ns)
{
    if (envelope->keyed)
        return seal(envelope, KIND_SEALED, contents, datagram, now_ns);
    write_header(envelope, KIND_PLAIN, datagram);
    return PLAIN_HEADER_BYTES + write_padded(datagram + PLAIN_HEADER_BYTES, contents);
}

static void reply(struct envelope *envelope, const struct place *to, enum envelope_kind kind,
                  struct slice contents, int64_t now_ns)
{
    char datagram[UDP_DATAGRAM_BYTES];
    size_t size = seal(envelope, kind, contents, datagram, now_ns);

    if (size)
        envelope->options.reply(envelope->options.arg, to, (struct slice){datagram, size});
}

/* Trust */

static void challenge(struct envelope *envelope, struct sender *stranger, int64_t now_ns)
{
    struct challenge challenge = {.token = stranger->challenge, .start = stranger->start};

    if (now_ns < stranger->challenge_due_ns)
        return;
    stranger->challenge_due_ns = now_ns + REPLY_PAUSE_NS;
    if (envelope->options.self)
        challenge.place = stranger->place;
    put_number(challenge.memory_ns, sizeof challenge.memory_ns,
               (uint64_t)(now_ns - envelope->senders.complete_since_ns));
    reply(envelope, &stranger->place, KIND_CHALLENGE,
          (struct slice){(char *)&challenge, sizeof challenge}, now_ns);
}

/* The count of the oldest datagram that is known to have left within this long. */
static uint32_t first_sent_within(const struct envelope *envelope, uint64_t span_ns, int64_t now_ns)
{
    uint32_t first = envelope->count;

    while (first > 0 && envelope->count - first < ENVELOPE_TIMES &&
           (uint64_t)(now_ns - envelope->sent_ns[(first - 1) % ENVELOPE_TIMES]) < span_ns)
        first--;
    return first;
}

/* A member does not vouch for copies of its datagrams that came from another place. */
static bool is_for_us(const struct envelope *envelope, const struct challenge *challenge)
{
    const struct place *self = envelope->options.self;

    return memcmp(&challenge->start, &envelope->start, sizeof envelope->start) == 0 &&
           (!self || place_equal(&challenge->place, self) ||
            place_equal(&challenge->place, &(struct place){0}));
}

static void on_challenge(struct envelope *envelope, struct sender *sender, struct slice contents,
                         int64_t now_ns)
{
    const struct challenge *asked = (const struct challenge *)contents.data;

    if (contents.size < sizeof *asked || !is_for_us(envelope, asked))
        return;
    struct echo echo = {.token = asked->token};
    uint64_t memory_ns = get_number(asked->memory_ns, sizeof asked->memory_ns);

    put_number(echo.floor, sizeof echo.floor, first_sent_within(envelope, memory_ns, now_ns));
    reply(envelope, &sender->place, KIND_ECHO, (struct slice){(char *)&echo, sizeof echo}, now_ns);
    if (!sender->trusted)
        challenge(envelope, sender, now_ns);
}

static void hold(struct sender *stranger, uint32_t count, struct slice contents)
{
    struct held held = {count, (uint32_t)contents.size};
    size_t size = sizeof held + contents.size;

    if (stranger->held.size + size > MOST_HELD_BYTES || !buffer_reserve(&stranger->held, size))
        return;
    buffer_append(&stranger->held, &held, sizeof held);
    buffer_append(&stranger->held, contents.data, contents.size);
}

static void on_echo(struct envelope *envelope, struct sender *sender, struct slice contents)
{
    const struct echo *echo = (const struct echo *)contents.data;
    struct held held;

    if (sender->trusted || contents.size < sizeof *echo ||
        memcmp(&echo->token, &sender->challenge, sizeof echo->token) != 0)
        return;
    senders_trust(&envelope->senders, sender,
                  (uint32_t)get_number(echo->floor, sizeof echo->floor));
    for (size_t at = 0; at < sender->held.size; at += sizeof held + held.size) {
        memcpy(&held, sender->held.data + at, sizeof held);
        if (sender_accept(sender, held.count))
            envelope->options.deliver(
                envelope->options.arg, &sender->place,
                (struct slice){sender->held.data + at + sizeof held, held.size});
    }
    buffer_free(&sender->held);
}

/* Receiving */

/* A refusal is no longer than what it answers, and is rare, so it cannot amplify a flood. */
static void refuse(struct envelope *envelope, const struct place *to, int64_t now_ns)
{
    char datagram[sizeof(struct header)];

    if (now_ns < envelope->refusal_due_ns)
        return;
    /* A burst is allowed, or the first of several who ask in step would get every answer. */
    envelope->refusal_due_ns =
        MAX(envelope->refusal_due_ns, now_ns - REFUSAL_BURST * REPLY_PAUSE_NS) + REPLY_PAUSE_NS;
    write_header(envelope, envelope->keyed ? KIND_REFUSAL_WITH_KEY : KIND_REFUSAL_WITHOUT_KEY,
                 datagram);
    envelope->options.reply(envelope->options.arg, to,
                            (struct slice){datagram, PLAIN_HEADER_BYTES});
}

static bool strip_padding(struct slice *text)
{
    size_t padding = text->size ? (uint8_t)text->data[text->size - 1] + 1U : 1;

    if (padding > text->size || text->size - padding > GROUP_DATAGRAM_BYTES)
        return false;
    text->size -= padding;
    return true;
}

static bool unseal(EVP_CIPHER_CTX *cipher, struct slice datagram, char *text)
{
    const struct header *header = (const struct header *)datagram.data;

    return cipher_open(
        cipher, (uint32_t)get_number(header->count, sizeof header->count),
        (struct slice){datagram.data, sizeof *header},
        (struct slice){datagram.data + sizeof *header, datagram.size - sizeof *header}, text);
}

/* Nothing is kept of a stranger unless its datagram is authentic. */
static struct sender *meet(struct envelope *envelope, const struct place *from,
                           struct slice datagram, char *text, int64_t now_ns)
{
    const struct sender_token *start = &((const struct header *)datagram.data)->start;
    EVP_CIPHER_CTX *cipher = cipher_of(envelope, start);
    struct sender *stranger = NULL;
    struct sender_token token;

    if (!cipher)
        return NULL;
    if (!unseal(cipher, datagram, text))
        refuse(envelope, from, now_ns);
    else if (draw(&token) && (stranger = senders_add(&envelope->senders, start, from, cipher)))
        stranger->challenge = token;
    if (!stranger)
        cipher_free(cipher);
    return stranger;
}

/* Decrypts the datagram, and returns its sender or NULL. */
static struct sender *authenticate(struct envelope *envelope, const struct place *from,
                                   struct slice datagram, char *text, int64_t now_ns)
{
    const struct sender_token *start = &((const struct header *)datagram.data)->start;
    struct sender *sender = senders_find(&envelope->senders, start, from);

    if (sender)
        return place_equal(&sender->place, from) && unseal(sender->cipher, datagram, text) ? sender
                                                                                           : NULL;
    if (memcmp(start, &envelope->start, sizeof *start) == 0)
        return NULL;
    return meet(envelope, from, datagram, text, now_ns);
}

static void open_sealed(struct envelope *envelope, const struct place *from, struct slice datagram,
                        int64_t now_ns)
{
    const struct header *header = (const struct header *)datagram.data;
    char text[UDP_DATAGRAM_BYTES];

    if (datagram.size < SEAL_BYTES || datagram.size > sizeof text)
        return;
    struct slice contents = {text, datagram.size - sizeof *header - CIPHER_MAC_BYTES};
    struct sender *sender = authenticate(envelope, from, datagram, text, now_ns);
    uint32_t count = (uint32_t)get_number(header->count, sizeof header->count);

    if (!sender || !strip_padding(&contents) || (sender->trusted && !sender_accept(sender, count)))
        return;
    senders_note_heard(&envelope->senders, sender, now_ns);
    if (header->kind == KIND_CHALLENGE) {
        on_challenge(envelope, sender, contents, now_ns);
    } else if (header->kind == KIND_ECHO) {
        on_echo(envelope, sender, contents);
    } else if (sender->trusted) {
        envelope->options.deliver(envelope->options.arg, from, contents);
    } else {
        hold(sender, count, contents);
        challenge(envelope, sender, now_ns);
    }
}

static void open_plain(struct envelope *envelope, const struct place *from, struct slice datagram)
{
    struct slice contents = {datagram.data + PLAIN_HEADER_BYTES,
                             datagram.size - PLAIN_HEADER_BYTES};

    if (strip_padding(&contents))
        envelope->options.deliver(envelope->options.arg, from, contents);
}

void envelope_open(struct envelope *envelope, const struct place *from, struct slice datagram,
                   int64_t now_ns)
{
    uint64_t tag;

    if (!envelope_read_tag(datagram, &tag) || tag != envelope->tag)
        return;
    uint8_t kind = (uint8_t)datagram.data[offsetof(struct header, kind)];

    if (kind == KIND_REFUSAL_WITH_KEY)
        envelope->discord = envelope->keyed ? "a member seems to have a different key"
                                            : "a member seems to have a key, and we have none";
    else if (kind == KIND_REFUSAL_WITHOUT_KEY && envelope->keyed)
        envelope->discord = "a member seems to have no key, and we have one";
    else if (kind < KIND_PLAIN || kind > KIND_ECHO)
        return;
    else if (envelope->keyed != (kind != KIND_PLAIN))
        refuse(envelope, from, now_ns);
    else if (envelope->keyed)
        open_sealed(envelope, from, datagram, now_ns);
    else
        open_plain(envelope, from, datagram);
}
