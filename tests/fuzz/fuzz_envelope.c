/*
 * What a group's datagrams are wrapped in. Each cue goes from one member to the other, and their
 * replies go to and fro:
 *
 *     a string         contents, wrapped as usual
 *     bytes            a datagram with the right tag, from somebody with no key
 *     [kind, bytes]    the same, sealed by a member: the bytes are its contents and padding
 *     a number         so many milliseconds pass
 *     true, false      who sends next
 */
#include <openssl/rand.h>

#include "base/random.h"
#include "groups/group.h"
#include "runtime/io/envelope.h"
#include "runtime/io/udp.h"
#include "tests/fuzz/script.h"

enum {
    HEADER_BYTES = ENVELOPE_TAG_BYTES + 1 + sizeof(struct sender_token) + 4,
    MOST_TEXT_BYTES = UDP_DATAGRAM_BYTES - HEADER_BYTES - CIPHER_MAC_BYTES,
};

static struct member {
    struct envelope envelope;
    struct place place;
    struct buffer inbox; /* of msgpack bytes */
} members[2];

static int64_t now_ns;
static uint64_t luck;

int RAND_bytes(unsigned char *buf, int num)
{
    for (int i = 0; i < num; i++)
        buf[i] = (unsigned char)random_next(&luck);
    return 1;
}

static struct member *other(const struct member *member)
{
    return &members[member == members];
}

static void deliver(void *member, const struct place *from, struct slice contents)
{
    must(place_equal(from, &other(member)->place) && contents.size <= GROUP_DATAGRAM_BYTES);
    exact_free(exact_copy(contents));
}

static void reply(void *member, const struct place *to, struct slice datagram)
{
    must(place_equal(to, &other(member)->place) && datagram.size <= UDP_DATAGRAM_BYTES);
    pack_bytes(&other(member)->inbox, datagram);
}

/* False if its inbox was empty. */
static bool receive(struct member *member)
{
    muster_value datagram;

    if (member->inbox.size == 0)
        return false;
    const char *next = value_enter(member->inbox.data, &datagram);
    struct slice copy = exact_copy(value_bytes(&datagram));

    buffer_consume(&member->inbox, (size_t)(next - member->inbox.data));
    envelope_open(&member->envelope, &other(member)->place, copy, now_ns);
    exact_free(copy);
    return true;
}

/* Each of these changes a datagram that the sender has wrapped, and returns the size. */

static size_t overwrite(char *datagram, size_t at, struct slice bytes, size_t most)
{
    return at + slice_copy(datagram + at, (struct slice){bytes.data, MIN(bytes.size, most)}).size;
}

static size_t reseal(struct envelope *sender, char *datagram, struct reader items)
{
    datagram[ENVELOPE_TAG_BYTES] = (char)read_uint(&items);
    size_t end = overwrite(datagram, HEADER_BYTES, read_bytes(&items), MOST_TEXT_BYTES);

    must(cipher_seal(sender->cipher, sender->count - 1, (struct slice){datagram, HEADER_BYTES},
                     datagram + HEADER_BYTES, end - HEADER_BYTES));
    return end + CIPHER_MAC_BYTES;
}

static void transmit(struct member *sender, struct cue cue)
{
    char datagram[2 * UDP_DATAGRAM_BYTES];
    struct slice bytes = value_bytes(&cue.value);
    struct slice contents = {bytes.data, MIN(bytes.size, GROUP_DATAGRAM_BYTES)};
    size_t size = envelope_wrap(&sender->envelope, contents, datagram, now_ns);

    if (cue.value.type == MUSTER_BYTES)
        size = overwrite(datagram, ENVELOPE_TAG_BYTES, bytes, UDP_DATAGRAM_BYTES);
    else if (cue.value.type == MUSTER_ARRAY && sender->envelope.keyed)
        size = reseal(&sender->envelope, datagram, reader_open(cue.msgpack.data));
    pack_bytes(&other(sender)->inbox, (struct slice){datagram, size});
    for (int rounds = 0; receive(other(sender)) || receive(sender); rounds++)
        must(rounds < 10);
}

static void open_member(struct member *member, bool keyed)
{
    static const struct secret secret;

    member->place = (struct place){.port = {1, member == members}};
    struct envelope_options options = {
        slice_of("g"), keyed ? &secret : NULL, &member->place, deliver, reply, member};
    must(envelope_init(&member->envelope, &options, now_ns));
}

/* The script starts with whether each member has the key. */
void fuzz_try(struct slice input)
{
    struct reader cues = script_open(input);
    struct member *sender = members;

    now_ns = 1;
    luck = 1;
    for (size_t i = 0; i < COUNT_OF(members); i++)
        open_member(&members[i], read_bool(&cues));
    for (struct cue cue; script_next(&cues, &cue); now_ns++) {
        if (cue.value.type == MUSTER_INT)
            now_ns += (int64_t)(cue.value.uinteger % 1000000) * 1000000;
        else if (cue.value.type == MUSTER_BOOL)
            sender = &members[cue.value.boolean];
        else
            transmit(sender, cue);
    }
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        envelope_free(&members[i].envelope);
        buffer_free(&members[i].inbox);
    }
}

void fuzz_sow(void)
{
    sow_json("[true,true,'a','b',true,'c',90000,false,'d']");
    sow_json("[true,false,'a',true,'b']");
    sow_text("\x94\xc2\xc2\xa1.\xc4\x04\x01..\x01");
    sow_text("\x95\xc3\xc3\x92\x02\xc4\x02.\0\x92\x03\xc4\x02.\0\x92\x04\xc4\x02.\0");
}
