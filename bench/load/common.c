#include "bench/load/common.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char filler(uint64_t item)
{
    return (char)('a' + item % 26);
}

void payload_fill_sized(char *payload, size_t size, uint64_t item)
{
    memset(payload, filler(item), size);
    memcpy(payload, &item, sizeof item);
}

uint64_t payload_check_sized(const char *payload, size_t size, size_t expected_size)
{
    if (size != expected_size)
        errx(EXIT_FAILURE, "an item arrived with %zu bytes", size);
    uint64_t item;
    memcpy(&item, payload, sizeof item);
    const char *rest = payload + sizeof item;
    size -= sizeof item;
    if (size > 0 && (rest[0] != filler(item) || memcmp(rest, rest + 1, size - 1) != 0))
        errx(EXIT_FAILURE, "an item arrived damaged");
    return item;
}

void payload_fill(char payload[PAYLOAD_BYTES], uint64_t item)
{
    payload_fill_sized(payload, PAYLOAD_BYTES, item);
}

uint64_t payload_check(const char *payload, size_t size)
{
    return payload_check_sized(payload, size, PAYLOAD_BYTES);
}

struct arrivals {
    uint8_t bits[1 << 28];
};

struct arrivals *arrivals_new(void)
{
    return must_have(calloc(1, sizeof(struct arrivals)));
}

void arrivals_note(struct arrivals *arrivals, uint64_t item)
{
    if (item / 8 >= sizeof arrivals->bits)
        errx(EXIT_FAILURE, "too many items to check: make the run shorter");
    if (arrivals->bits[item / 8] & 1 << item % 8)
        errx(EXIT_FAILURE, "item %" PRIu64 " arrived twice", item);
    arrivals->bits[item / 8] |= 1 << item % 8;
}

uint64_t parse_count(const char *word)
{
    char *end;
    uint64_t count = strtoull(word, &end, 10);
    if (*end || count < 1 || count > 1000000000)
        errx(EXIT_FAILURE, "%s is not a number from 1 to a billion", word);
    return count;
}

void *must_have(void *allocation)
{
    if (!allocation)
        errx(EXIT_FAILURE, "out of memory");
    return allocation;
}

void report(uint64_t items, uint64_t elapsed_ns)
{
    printf("{\"items\":%" PRIu64 ",\"seconds\":%.9f}\n", items, (double)elapsed_ns / 1e9);
}

void report_opening(uint64_t items, uint64_t elapsed_ns, uint64_t opening_ns)
{
    printf("{\"items\":%" PRIu64 ",\"seconds\":%.9f,\"opening_seconds\":%.9f}\n", items,
           (double)elapsed_ns / 1e9, (double)opening_ns / 1e9);
}
