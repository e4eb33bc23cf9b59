/*
 * Reads a store, and tells a torn tail from damage.
 *
 * Sectors reach the disk in any order, so after a crash the batch that was being written may be
 * any mixture of old, new and garbage. It was never acknowledged, and the log ends before it. But
 * if a later header says that those bytes had been synced, they were acknowledged, and are damaged.
 * Bytes in a record cannot pose as such a header, whose checksum depends on the store's random id.
 */
#include <errno.h>
#include <inttypes.h>

#include "runtime/log/recovery.h"

int log_recovery_check(struct log_recovery *recovery, const char *action, int64_t result)
{
    if (result >= 0)
        return MUSTER_OK;
    recovery->code = (int)result;
    return log_disk_error(recovery->error, recovery->log->disk, action, recovery->name.text,
                          recovery->code);
}

static int damaged(struct log_recovery *recovery, uint64_t offset, const char *why)
{
    return error_set(recovery->error, MUSTER_EDAMAGED, "%s/%s is damaged at offset %" PRIu64 ": %s",
                     recovery->log->disk->folder, recovery->name.text, offset, why);
}

static int damaged_tail(struct log_recovery *recovery, const char *why)
{
    recovery->name = log_segment_name(recovery->tail.segment);
    return damaged(recovery, recovery->tail.offset, why);
}

static int missing(struct log_recovery *recovery, struct log_name name)
{
    return error_set(recovery->error, MUSTER_EDAMAGED, "the store is damaged: %s/%s is missing",
                     recovery->log->disk->folder, name.text);
}

int log_recovery_open(struct log_recovery *recovery, struct log_name name)
{
    struct disk *disk = recovery->log->disk;

    if (recovery->file >= 0)
        disk->close(disk, recovery->file);
    int file = disk->open(disk, name.text, false);
    recovery->name = name;
    recovery->file = MAX(file, -1);
    return file == -ENOENT ? missing(recovery, name) : log_recovery_check(recovery, "open", file);
}

int log_recovery_read(struct log_recovery *recovery, uint64_t offset, size_t size)
{
    struct disk *disk = recovery->log->disk;
    char *data = buffer_reserve(&recovery->bytes, size);

    if (!data)
        return error_no_memory(recovery->error);
    return log_recovery_check(recovery, "read",
                              disk->read(disk, recovery->file, offset, data, size));
}

bool log_sector_is_blank(const char *sector)
{
    return sector[0] == 0 && memcmp(sector, sector + 1, LOG_SECTOR_BYTES - 1) == 0;
}

static int check_head(struct log_recovery *recovery, uint64_t file_bytes, struct log_head *head)
{
    if (!log_head_decode(recovery->bytes.data, head))
        return damaged(recovery, 0, "its head fails its checksum");
    if (head->format != LOG_FORMAT)
        return error_set(recovery->error, MUSTER_EDAMAGED,
                         "%s/%s is in format %" PRIu64 ", and this release reads only format %d",
                         recovery->log->disk->folder, recovery->name.text, head->format,
                         LOG_FORMAT);
    if (file_bytes < head->file_bytes)
        return damaged(recovery, file_bytes, "the file is cut short");
    if (file_bytes > head->file_bytes || file_bytes % LOG_SECTOR_BYTES != 0)
        return damaged(recovery, head->file_bytes, "the file is too long");
    return MUSTER_OK;
}

static int read_head(struct log_recovery *recovery, struct log_name name, struct log_head *head)
{
    struct disk *disk = recovery->log->disk;
    int status = log_recovery_open(recovery, name);

    if (status != MUSTER_OK)
        return status;
    int64_t size = disk->size(disk, recovery->file);
    if (size < 0)
        return log_recovery_check(recovery, "measure", size);
    if (size < LOG_HEAD_BYTES)
        return damaged(recovery, (uint64_t)size, "the file is cut short");
    status = log_recovery_read(recovery, 0, LOG_HEAD_BYTES);
    return status != MUSTER_OK ? status : check_head(recovery, (uint64_t)size, head);
}

static int read_segment(struct log_recovery *recovery, uint64_t segment, struct log_head *head)
{
    int status = read_head(recovery, log_segment_name(segment), head);
    return status != MUSTER_OK ? status : log_recovery_read(recovery, 0, head->file_bytes);
}

static bool starts_with_record(struct slice payload)
{
    return payload.size >= LOG_LENGTH_BYTES && log_record_bytes(payload.data) <= payload.size;
}

static struct slice shift(struct slice *payload, size_t size)
{
    struct slice front = {payload->data, size};

    *payload = (struct slice){payload->data + size, payload->size - size};
    return front;
}

/* Passes on a record, which is given with its length. */
static int deliver(struct log_recovery *recovery, struct slice record)
{
    shift(&record, LOG_LENGTH_BYTES);
    return recovery->options->replay(recovery->options->arg, record, recovery->error);
}

static int replay_piece(struct log_recovery *recovery, struct log_place *place)
{
    const struct log_head *head = &recovery->log->snapshot.current;
    struct log_batch batch;
    int status = log_recovery_read(recovery, place->offset, LOG_BATCH_HEADER_BYTES);

    if (status != MUSTER_OK)
        return status;
    if (!log_batch_decode(recovery->bytes.data, *place, &batch) || batch.position != head->begin ||
        log_batch_bytes(batch.payload_bytes) > head->file_bytes - place->offset)
        return damaged(recovery, place->offset, "a batch fails its checksum");
    status = log_recovery_read(recovery, place->offset, log_batch_bytes(batch.payload_bytes));
    if (status != MUSTER_OK)
        return status;
    if (!log_batch_intact(recovery->bytes.data, *place, &batch))
        return damaged(recovery, place->offset, "a batch fails its checksum");

    struct slice payload = {recovery->bytes.data + LOG_BATCH_HEADER_BYTES, batch.payload_bytes};
    while (status == MUSTER_OK && starts_with_record(payload))
        status = deliver(recovery, shift(&payload, log_record_bytes(payload.data)));
    if (status == MUSTER_OK && payload.size > 0)
        return damaged(recovery, place->offset, "a record is cut short");
    place->offset += log_batch_bytes(batch.payload_bytes);
    return status;
}

static int replay_snapshot(struct log_recovery *recovery)
{
    struct log_head *head = &recovery->log->snapshot.current;
    int status = read_head(recovery, log_name(LOG_SNAPSHOT_NAME), head);
    struct log_place place = {.store_id = head->store_id, .offset = LOG_HEAD_BYTES};

    while (status == MUSTER_OK && place.offset < head->file_bytes)
        status = replay_piece(recovery, &place);
    if (status == MUSTER_OK)
        recovery->log->disk->uncache(recovery->log->disk, recovery->file);
    return status;
}

/* The first segment may start with records that the snapshot replaces, or with the end of one. */
static int replay_record(struct log_recovery *recovery, uint64_t offset, struct slice record)
{
    if (recovery->position++ < recovery->log->snapshot.current.begin)
        return MUSTER_OK;
    if (!starts_with_record(record) || log_record_bytes(record.data) != record.size)
        return damaged(recovery, offset, "a record's parts do not fit together");
    return deliver(recovery, record);
}

static int replay_batch(struct log_recovery *recovery, uint64_t offset,
                        const struct log_batch *batch)
{
    struct buffer *partial = &recovery->partial;
    struct slice payload = {recovery->bytes.data + offset + LOG_BATCH_HEADER_BYTES,
                            batch->payload_bytes};
    struct slice carried = shift(&payload, MIN(batch->carry_bytes, payload.size));
    int status = MUSTER_OK;

    if (recovery->last_bytes == 0)
        recovery->position = MIN(recovery->position, batch->position);
    if (batch->position != recovery->position)
        return damaged(recovery, offset, "a batch is out of sequence");

    buffer_append(partial, carried.data, carried.size);
    if (partial->failed)
        return error_no_memory(recovery->error);
    if (carried.size < batch->carry_bytes)
        return MUSTER_OK;
    /* With nothing carried, any partial record is one that a crash cut off. */
    if (carried.size > 0)
        status = replay_record(recovery, offset, buffer_slice(partial));
    buffer_consume(partial, partial->size);

    while (status == MUSTER_OK && starts_with_record(payload))
        status = replay_record(recovery, offset, shift(&payload, log_record_bytes(payload.data)));
    buffer_append(partial, payload.data, payload.size);
    return status;
}

/* Replays from `place` to the end of the segment or of the log, and leaves `place` there. */
static int replay_batches(struct log_recovery *recovery, struct log_place *place,
                          uint64_t file_bytes)
{
    while (place->offset < file_bytes) {
        const char *at = recovery->bytes.data + place->offset;
        struct log_batch batch;

        if (!log_batch_decode(at, *place, &batch) ||
            log_batch_bytes(batch.payload_bytes) > file_bytes - place->offset ||
            !log_batch_intact(at, *place, &batch)) {
            recovery->tail = *place;
            break;
        }
        int status = replay_batch(recovery, place->offset, &batch);
        if (status != MUSTER_OK)
            return status;
        recovery->last = *place;
        recovery->last_bytes = log_batch_bytes(batch.payload_bytes);
        recovery->log->commit.unmarked = batch.payload_bytes > 0;
        place->offset += recovery->last_bytes;
    }
    return MUSTER_OK;
}

/* Looks past the tail for a header which says that the tail had been synced. */
static int search_beyond(struct log_recovery *recovery, struct log_place place, uint64_t file_bytes)
{
    for (; place.offset < file_bytes; place.offset += LOG_SECTOR_BYTES) {
        const char *at = recovery->bytes.data + place.offset;
        struct log_batch batch;

        if (log_sector_is_blank(at))
            continue;
        recovery->torn = true;
        if (log_batch_decode(at, place, &batch) &&
            (place.segment > recovery->tail.segment || batch.synced > recovery->tail.offset))
            return damaged_tail(recovery, "a batch that had been synced fails its checksum");
    }
    return MUSTER_OK;
}

static int replay_segment(struct log_recovery *recovery, uint64_t segment)
{
    struct log *log = recovery->log;
    struct log_place place = {log->store_id, segment, LOG_HEAD_BYTES};
    struct log_head head = {0};
    int status = read_segment(recovery, segment, &head);

    if (status != MUSTER_OK)
        return status;
    if (head.store_id != log->store_id)
        return damaged(recovery, 0, "it belongs to another store than the snapshot does");
    if (head.segment != segment)
        return damaged(recovery, 0, "it was written under another name");
    if (!log_add_segment(log, -1, head.file_bytes))
        return error_no_memory(recovery->error);
    if (!recovery->tail.segment)
        status = replay_batches(recovery, &place, head.file_bytes);
    if (!recovery->tail.segment) {
        log->filled_bytes += head.file_bytes;
        log->disk->uncache(log->disk, recovery->file);
    }
    return status != MUSTER_OK ? status : search_beyond(recovery, place, head.file_bytes);
}

int log_replay(struct log_recovery *recovery)
{
    struct log *log = recovery->log;
    const struct log_head *snapshot = &log->snapshot.current;
    int status = replay_snapshot(recovery);

    log->store_id = snapshot->store_id;
    log->oldest = snapshot->segment;
    recovery->position = snapshot->begin;

    /* A segment with no tail is full, and so had a successor, whether or not it was listed. */
    for (uint64_t segment = log->oldest;
         status == MUSTER_OK && (segment <= recovery->newest || !recovery->tail.segment); segment++)
        status = replay_segment(recovery, segment);
    if (status == MUSTER_OK && recovery->position < MAX(snapshot->begin, snapshot->end))
        return damaged_tail(recovery, "the log ends before the snapshot does");
    return status;
}

int log_replay_nothing(struct log_recovery *recovery)
{
    struct log_head head = {0};

    if (recovery->newest == 0)
        return MUSTER_OK;
    int status = read_segment(recovery, recovery->newest, &head);
    if (status != MUSTER_OK)
        return status;
    bool unused = recovery->newest == 1;
    for (uint64_t at = LOG_HEAD_BYTES; unused && at < head.file_bytes; at += LOG_SECTOR_BYTES)
        unused = log_sector_is_blank(recovery->bytes.data + at);
    return unused ? MUSTER_OK : missing(recovery, log_name(LOG_SNAPSHOT_NAME));
}
