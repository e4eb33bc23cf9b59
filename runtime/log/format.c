#include "runtime/log/format.h"

#include <assert.h>
#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/pack.h"
#include "base/reader.h"

/* Heads and batch headers are blocks: a checksum of the rest, a length, a msgpack array, zeros. */
enum {
    LENGTH_AT = 8,
    ARRAY_AT = 9,
};

static const char magic[8] = "muster\r\n";
static const char segment_prefix[] = "log-";

struct log_name log_name(const char *text)
{
    struct log_name name;
    snprintf(name.text, sizeof name.text, "%s", text);
    return name;
}

struct log_name log_segment_name(uint64_t segment)
{
    struct log_name name;
    snprintf(name.text, sizeof name.text, "%s%012" PRIu64, segment_prefix, segment);
    return name;
}

uint64_t log_segment_number(const char *name)
{
    if (strncmp(name, segment_prefix, strlen(segment_prefix)) != 0)
        return 0;
    uint64_t segment = strtoull(name + strlen(segment_prefix), NULL, 10);
    return strcmp(name, log_segment_name(segment).text) == 0 ? segment : 0;
}

static uint64_t block_checksum(const char *block, size_t size, uint64_t seed)
{
    return htole64(XXH3_64bits_withSeed(block + LENGTH_AT, size - LENGTH_AT, seed));
}

static void block_encode(char *block, size_t size, uint64_t seed, const uint64_t *fields,
                         size_t count)
{
    struct buffer array = {.data = block + ARRAY_AT, .capacity = size - ARRAY_AT};

    assert(1 + 9 * count <= array.capacity); /* so the buffer never tries to grow */
    memset(block, 0, size);
    pack_array(&array, count);
    for (size_t i = 0; i < count; i++)
        pack_uint(&array, fields[i]);
    block[LENGTH_AT] = (char)array.size;

    uint64_t checksum = block_checksum(block, size, seed);
    memcpy(block, &checksum, sizeof checksum);
}

static struct reader block_open(const char *block, size_t size, uint64_t seed)
{
    struct slice array = {block + ARRAY_AT, (unsigned char)block[LENGTH_AT]};
    uint64_t checksum;

    memcpy(&checksum, block, sizeof checksum);
    bool good = array.size > 0 && array.size <= size - ARRAY_AT &&
                checksum == block_checksum(block, size, seed) && value_scan(array);
    return good ? reader_open(array.data) : (struct reader){.bad = true};
}

void log_head_encode(char *at, const struct log_head *head)
{
    const uint64_t fields[] = {head->format,     head->store_id, head->segment,
                               head->file_bytes, head->begin,    head->end};

    memcpy(at, magic, sizeof magic);
    block_encode(at + sizeof magic, LOG_HEAD_BYTES - sizeof magic, 0, fields, COUNT_OF(fields));
}

bool log_head_decode(const char *at, struct log_head *head)
{
    struct reader fields = block_open(at + sizeof magic, LOG_HEAD_BYTES - sizeof magic, 0);

    *head = (struct log_head){.format = read_uint(&fields)};
    if (head->format == LOG_FORMAT) {
        head->store_id = read_uint(&fields);
        head->segment = read_uint(&fields);
        head->file_bytes = read_uint(&fields);
        head->begin = read_uint(&fields);
        head->end = read_uint(&fields);
    }
    return !fields.bad && memcmp(at, magic, sizeof magic) == 0;
}

static void append_zeros(struct buffer *draft, size_t size)
{
    static const char zeros[LOG_SECTOR_BYTES];
    buffer_append(draft, zeros, size);
}

void log_draft_append(struct buffer *draft, struct slice payload)
{
    if (draft->size == 0)
        append_zeros(draft, LOG_BATCH_HEADER_BYTES);
    buffer_append(draft, payload.data, payload.size);
}

void log_draft_add_record(struct buffer *draft, struct slice record)
{
    uint32_t length = htole32((uint32_t)record.size);

    log_draft_append(draft, (struct slice){(const char *)&length, sizeof length});
    /* With room to pad, or padding would move a large record once more. */
    buffer_reserve(draft, record.size + LOG_SECTOR_BYTES);
    buffer_append(draft, record.data, record.size);
}

void log_draft_pad(struct buffer *draft)
{
    append_zeros(draft, log_batch_bytes(log_draft_bytes(draft)) - draft->size);
}

size_t log_record_bytes(const char *at)
{
    uint32_t length;
    memcpy(&length, at, sizeof length);
    return LOG_LENGTH_BYTES + (size_t)le32toh(length);
}

static uint64_t place_seed(struct log_place place)
{
    const uint64_t words[] = {htole64(place.store_id), htole64(place.segment),
                              htole64(place.offset)};
    return XXH3_64bits(words, sizeof words);
}

static uint64_t payload_checksum(const char *at, uint64_t payload_bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(at + LOG_BATCH_HEADER_BYTES,
                                log_batch_bytes(payload_bytes) - LOG_BATCH_HEADER_BYTES, seed);
}

void log_batch_encode(char *at, struct log_place place, struct log_batch batch)
{
    uint64_t seed = place_seed(place);
    uint64_t checksum = payload_checksum(at, batch.payload_bytes, seed);
    const uint64_t fields[] = {batch.payload_bytes, batch.synced,      batch.epoch,
                               batch.position,      batch.carry_bytes, checksum};

    block_encode(at, LOG_BATCH_HEADER_BYTES, seed, fields, COUNT_OF(fields));
}

bool log_batch_decode(const char *at, struct log_place place, struct log_batch *batch)
{
    struct reader fields = block_open(at, LOG_BATCH_HEADER_BYTES, place_seed(place));

    batch->payload_bytes = read_uint(&fields);
    batch->synced = read_uint(&fields);
    batch->epoch = read_uint(&fields);
    batch->position = read_uint(&fields);
    batch->carry_bytes = read_uint(&fields);
    batch->checksum = read_uint(&fields);
    return !fields.bad && batch->payload_bytes <= INT32_MAX;
}

bool log_batch_intact(const char *at, struct log_place place, const struct log_batch *batch)
{
    return batch->checksum == payload_checksum(at, batch->payload_bytes, place_seed(place));
}
