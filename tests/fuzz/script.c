#include "tests/fuzz/script.h"

#include "base/random.h"
#include "runtime/log/records.h"
#include "runtime/node/wire.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

struct reader script_open(struct slice input)
{
    return value_scan(input) ? reader_open(input.data) : (struct reader){.bad = true};
}

bool script_next(struct reader *cues, struct cue *cue)
{
    if (cues->left == 0)
        return false;
    cue->msgpack = read_raw(cues);
    value_decode(cue->msgpack.data, &cue->value);
    return true;
}

void script_pack_frame(struct buffer *out, struct cue cue)
{
    size_t start = out->size;

    if (cue.value.type == MUSTER_BYTES) {
        pack_raw(out, value_bytes(&cue.value));
        return;
    }
    buffer_append(out, "\xce....", WIRE_HEADER_BYTES);
    pack_raw(out, cue.msgpack);
    frame_end(out, start);
}

void script_pack_record(struct buffer *out, struct cue cue)
{
    if (cue.value.type == MUSTER_BYTES)
        pack_raw(out, value_bytes(&cue.value));
    else
        records_add(out, cue.msgpack);
}

/* Mutating */

struct mutation {
    uint64_t random;
    struct slice input;
    struct buffer out;
};

static uint64_t below(struct mutation *mutation, uint64_t bound)
{
    return random_below(&mutation->random, bound);
}

static struct slice whole(const char *start)
{
    return (struct slice){start, (size_t)(value_skip(start, 1) - start)};
}

/* The start of the innermost value that has a random byte, so that long strings come up often. */
static const char *pick(struct mutation *mutation)
{
    const char *at = mutation->input.data, *byte = at + below(mutation, mutation->input.size);
    muster_value value;

    for (const char *next; (next = value_enter(at, &value)) <= byte;)
        at = next;
    return at;
}

static void pack_odd_number(struct mutation *mutation, uint64_t was)
{
    uint64_t power = UINT64_C(1) << below(mutation, 64);
    const uint64_t numbers[] = {
        0,     1,         was + 1,   was - 1,    below(mutation, 32), below(mutation, 1024),
        power, power - 1, INT64_MAX, UINT64_MAX, INT32_MAX,           MUSTER_MAX_DURATION_MS};
    uint64_t number = numbers[below(mutation, COUNT_OF(numbers))];

    if (below(mutation, 4))
        pack_uint(&mutation->out, number);
    else
        pack_int(&mutation->out, (int64_t)~number);
}

static void pack_odd_value(struct mutation *mutation)
{
    static const char *const values[] = {"\xc0",         "\xc2",
                                         "\xc3",         "\x90",
                                         "\x80",         "\xa0",
                                         "\xa1.",        "\xc4\x01\xff",
                                         "\x91\x01",     "\x81\x01\x02",
                                         "\xd4\x05.",    "\xca\x7f\xc1..",
                                         "\xd6\xff....", "\xcb\x43\x40......"};
    uint64_t choice = below(mutation, 3);

    if (choice == 0)
        pack_odd_number(mutation, 0);
    else if (choice == 1)
        pack_raw(&mutation->out, slice_of(values[below(mutation, COUNT_OF(values))]));
    else
        pack_raw(&mutation->out, whole(pick(mutation)));
}

static void mutate_bytes(struct mutation *mutation, muster_value value)
{
    size_t room = 2 * value.size + 32;
    char *bytes = calloc(1, room);

    must(bytes);
    slice_copy(bytes, value_bytes(&value));
    value.size = LLVMFuzzerMutate((uint8_t *)bytes, MAX(value.size, 1), room);
    value.data = bytes;
    pack_value(&mutation->out, &value);
    free(bytes);
}

/* An item, or a map's pair, goes; or else another comes, which may be a copy of one of them. */
static void mutate_items(struct mutation *mutation, muster_value value)
{
    size_t width = value.type == MUSTER_MAP ? 2 : 1;
    bool drops = value.count > 0 && below(mutation, 3) == 0;
    const char *cut = value_skip(value.data, width * below(mutation, value.count + !drops));
    const char *rest = drops ? value_skip(cut, width) : cut;
    struct buffer *out = &mutation->out;

    (width == 2 ? pack_map : pack_array)(out, drops ? value.count - 1 : value.count + 1);
    pack_raw(out, (struct slice){value.data, (size_t)(cut - value.data)});
    if (!drops && width == 1 && value.count > 0 && below(mutation, 2))
        pack_raw(out, whole(value_skip(value.data, below(mutation, value.count))));
    else
        for (size_t i = 0; !drops && i < width; i++)
            pack_odd_value(mutation);
    pack_raw(out, (struct slice){rest, (size_t)(value.data + value.size - rest)});
}

static void mutate_value(struct mutation *mutation, const char *start)
{
    muster_value value;

    value_decode(start, &value);
    bool keeps_type = start == mutation->input.data || below(mutation, 6);

    if (keeps_type && (value.type == MUSTER_ARRAY || value.type == MUSTER_MAP))
        mutate_items(mutation, value);
    else if (keeps_type && (value.type == MUSTER_INT || value.type == MUSTER_UINT))
        pack_odd_number(mutation, value.uinteger);
    else if (keeps_type && (value.type == MUSTER_STR || value.type >= MUSTER_BYTES))
        mutate_bytes(mutation, value);
    else
        pack_odd_value(mutation);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    struct mutation mutation = {seed, .input = {(const char *)data, size}};
    struct slice input = mutation.input;

    /* Now and then, to try the scan itself. */
    if (script_open(input).bad || below(&mutation, 16) == 0)
        return LLVMFuzzerMutate(data, size, room);
    struct slice old = whole(below(&mutation, 10) ? pick(&mutation) : input.data);
    const char *after = old.data + old.size;

    pack_raw(&mutation.out, (struct slice){input.data, (size_t)(old.data - input.data)});
    mutate_value(&mutation, old.data);
    pack_raw(&mutation.out, (struct slice){after, (size_t)(input.data + size - after)});
    if (mutation.out.size <= room)
        size = slice_copy((char *)data, buffer_slice(&mutation.out)).size;
    buffer_free(&mutation.out);
    return size;
}
