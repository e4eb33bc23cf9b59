/*
 * The bytes in a store's files, which docs/internals/storage.md describes.
 *
 * A file is a head and then batches, each a whole number of sectors, so that no write changes a
 * sector that holds earlier data. The batches' payloads form one stream of records.
 */
#ifndef LOG_FORMAT_H
#define LOG_FORMAT_H

#include "base/buffer.h"

#define LOG_SNAPSHOT_NAME "snapshot"
#define LOG_NEW_SNAPSHOT_NAME "snapshot.new"
#define LOG_NEW_SEGMENT_NAME "log.new"
#define LOG_SPARE_NAME "spare"

enum {
    LOG_FORMAT = 1,
    LOG_SECTOR_BYTES = 512,
    LOG_HEAD_BYTES = LOG_SECTOR_BYTES,
    LOG_BATCH_HEADER_BYTES = 64,
    LOG_LENGTH_BYTES = 4, /* before each record */
};

struct log_name {
    char text[32];
};

/* A record's position is the number of records before it since the store began. */
struct log_head {
    uint64_t format;
    uint64_t store_id;
    uint64_t segment; /* its own number or, in a snapshot, the first that replay needs */
    uint64_t file_bytes;
    uint64_t begin, end; /* in a snapshot: the positions at which its walk began and ended */
};

/* Where a batch belongs. Anywhere else its checksums fail. */
struct log_place {
    uint64_t store_id;
    uint64_t segment; /* 0 in a snapshot */
    uint64_t offset;
};

struct log_batch {
    uint64_t payload_bytes;
    uint64_t synced;      /* this much of the file was on disk before the batch was written */
    uint64_t epoch;       /* always 0: a cluster has its epochs in its records */
    uint64_t position;    /* of the first record that ends here or later */
    uint64_t carry_bytes; /* left of a record that an earlier batch began; may pass this one too */
    uint64_t checksum;    /* of the payload and its padding */
};

static inline uint64_t log_round_up(uint64_t bytes, uint64_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* What a batch takes in a file. */
static inline uint64_t log_batch_bytes(uint64_t payload_bytes)
{
    return log_round_up(LOG_BATCH_HEADER_BYTES + payload_bytes, LOG_SECTOR_BYTES);
}

struct log_name log_name(const char *text);
struct log_name log_segment_name(uint64_t segment);
uint64_t log_segment_number(const char *name); /* 0 if it is no segment's name */

void log_head_encode(char *at, const struct log_head *head);
bool log_head_decode(const char *at, struct log_head *head);

/* A draft is a batch being gathered in a buffer: empty, or a gap for the header and a payload. */
void log_draft_append(struct buffer *draft, struct slice payload);
void log_draft_add_record(struct buffer *draft, struct slice record);
void log_draft_pad(struct buffer *draft);

static inline size_t log_draft_bytes(const struct buffer *draft)
{
    return draft->size ? draft->size - LOG_BATCH_HEADER_BYTES : 0;
}

/* The bytes that the record at `at` takes in a payload, its length included. */
size_t log_record_bytes(const char *at);

/* Fills in the header of a padded draft, and computes its checksums. */
void log_batch_encode(char *at, struct log_place place, struct log_batch batch);

/* The first reads and checks only the header. The second checks the rest. */
bool log_batch_decode(const char *at, struct log_place place, struct log_batch *batch);
bool log_batch_intact(const char *at, struct log_place place, const struct log_batch *batch);

#endif
