/* What the load generators share: items that can be checked, and the report to the driver. */
#ifndef BENCH_LOAD_COMMON_H
#define BENCH_LOAD_COMMON_H

#include <stddef.h>
#include <stdint.h>

enum {
    PAYLOAD_BYTES = 100
};

/* A payload begins with its item's number, and the rest follows from that. */
void payload_fill(char payload[PAYLOAD_BYTES], uint64_t item);

/* The item's number. Ends the program if the payload is not what payload_fill makes. */
uint64_t payload_check(const char *payload, size_t size);

/* The same for any size from 8 bytes up. */
void payload_fill_sized(char *payload, size_t size, uint64_t item);
uint64_t payload_check_sized(const char *payload, size_t size, size_t expected_size);

/* The items that have arrived. The caller frees it. */
struct arrivals *arrivals_new(void);

/* Ends the program if the item has arrived before. */
void arrivals_note(struct arrivals *arrivals, uint64_t item);

/* A command-line argument. Ends the program unless it is a number from 1 to a billion. */
uint64_t parse_count(const char *word);

/* Ends the program if memory has run out. */
void *must_have(void *allocation);

void report(uint64_t items, uint64_t elapsed_ns);
void report_opening(uint64_t items, uint64_t elapsed_ns, uint64_t opening_ns);

#endif
