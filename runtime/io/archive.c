#include "runtime/io/archive.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>
#include <xxhash.h>

#include "runtime/log/records.h"

enum {
    FORMAT = 1,
    MOST_BLOCK_BYTES = 1 << 20,
};

/* Numbers are little-endian. */
struct archive_head {
    char magic[12];
    uint32_t format;
};

enum block_kind {
    BLOCK_DATA = 1,
    BLOCK_RESTART,
    BLOCK_END,
};

struct archive_block {
    uint32_t kind, size;
    uint64_t checksum;
};

static struct archive_head own_head(void)
{
    return (struct archive_head){"musterbackup", htole32(FORMAT)};
}

/* Each depends on the one before, so no block can be lost, repeated or moved. */
static uint64_t checksum_of(const struct archive_block *block, struct slice payload,
                            uint64_t before)
{
    uint64_t seed = XXH3_64bits_withSeed(block, offsetof(struct archive_block, checksum), before);
    return XXH3_64bits_withSeed(payload.data, payload.size, seed);
}

/* Writing */

static int write_head(struct archive *archive, struct error *error)
{
    struct archive_head head = own_head();

    archive->checksum = 0;
    return draft_file_write(&archive->file, (struct slice){(char *)&head, sizeof head}, error);
}

static int write_block(struct archive *archive, enum block_kind kind, struct slice payload,
                       struct error *error)
{
    struct archive_block block = {htole32(kind), .size = htole32((uint32_t)payload.size)};

    archive->checksum = checksum_of(&block, payload, archive->checksum);
    block.checksum = htole64(archive->checksum);
    int status =
        draft_file_write(&archive->file, (struct slice){(char *)&block, sizeof block}, error);
    return status ? status : draft_file_write(&archive->file, payload, error);
}

int archive_create(struct archive *archive, const muster_backup_file *file, struct error *error)
{
    int status = draft_file_open(&archive->file, file, error);

    if (!status && (status = write_head(archive, error)))
        draft_file_close(&archive->file);
    return status;
}

int archive_add(struct archive *archive, struct slice bytes, struct error *error)
{
    int status = MUSTER_OK;

    for (size_t at = 0; !status && at < bytes.size; at += MOST_BLOCK_BYTES) {
        struct slice payload = {bytes.data + at, MIN(bytes.size - at, MOST_BLOCK_BYTES)};
        status = write_block(archive, BLOCK_DATA, payload, error);
    }
    return status;
}

int archive_restart(struct archive *archive, struct error *error)
{
    return draft_file_rewind(&archive->file)
               ? write_head(archive, error)
               : write_block(archive, BLOCK_RESTART, slice_of(""), error);
}

int archive_close(struct archive *archive, int status, struct error *error)
{
    if (!status && !(status = write_block(archive, BLOCK_END, slice_of(""), error)))
        status = draft_file_publish(&archive->file, error);
    draft_file_close(&archive->file);
    return status;
}

/* Reading */

struct reading {
    int fd;
    const char *name;
    const struct archive_reader *reader;
    uint64_t offset, checksum;
    struct buffer stream; /* that is yet to be replayed */
    struct error *error;
};

static int damaged(struct reading *reading, uint64_t offset, const char *why)
{
    return error_set(reading->error, MUSTER_EDAMAGED, "%s is damaged at offset %" PRIu64 ": %s",
                     reading->name, offset, why);
}

/* MUSTER_EDAMAGED if the file ends first. */
static int read_exactly(struct reading *reading, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(reading->fd, (char *)data + done, size - done));
        if (count < 0)
            return error_set(reading->error, MUSTER_EIO, "cannot read %s: %s", reading->name,
                             strerror(errno));
        if (count == 0)
            return damaged(reading, reading->offset, "the backup is cut short");
        done += (size_t)count;
        reading->offset += (uint64_t)count;
    }
    return MUSTER_OK;
}

static int read_head(struct reading *reading)
{
    struct archive_head head = {0}, own = own_head();
    int status = read_exactly(reading, &head, sizeof head);

    if (status != MUSTER_EIO && memcmp(head.magic, own.magic, sizeof own.magic) != 0)
        return error_set(reading->error, MUSTER_EDAMAGED,
                         "%s is not a Muster backup, or has been compressed or saved as text",
                         reading->name);
    if (!status && head.format != own.format)
        return error_set(reading->error, MUSTER_EDAMAGED,
                         "%s is in format %" PRIu32 ", and this release reads only format %d",
                         reading->name, le32toh(head.format), FORMAT);
    return status;
}

/* Adds its payload to the stream. */
static int read_block(struct reading *reading, uint32_t *kind)
{
    uint64_t offset = reading->offset;
    struct archive_block block;
    int status = read_exactly(reading, &block, sizeof block);

    if (status)
        return status;
    size_t size = le32toh(block.size);
    *kind = le32toh(block.kind);
    if (*kind < BLOCK_DATA || *kind > BLOCK_END || size > MOST_BLOCK_BYTES)
        return damaged(reading, offset, "a block makes no sense");

    char *payload = buffer_reserve(&reading->stream, size);
    if ((status = payload ? read_exactly(reading, payload, size) : error_no_memory(reading->error)))
        return status;
    reading->stream.size += size;
    reading->checksum = checksum_of(&block, (struct slice){payload, size}, reading->checksum);
    return reading->checksum == le64toh(block.checksum)
               ? MUSTER_OK
               : damaged(reading, offset, "a block fails its checksum");
}

static int replay_stream(struct reading *reading)
{
    struct slice record;
    int status = MUSTER_OK;

    for (size_t size; !status && (size = records_peek(buffer_slice(&reading->stream), &record));) {
        status = reading->reader->replay(reading->reader->arg, record, reading->error);
        buffer_consume(&reading->stream, size);
    }
    return status;
}

static int check_end(struct reading *reading)
{
    char more;

    if (reading->stream.size > 0)
        return damaged(reading, reading->offset, "a record is cut short");
    if (TEMP_FAILURE_RETRY(read(reading->fd, &more, 1)) > 0)
        return damaged(reading, reading->offset, "something follows the backup's end");
    return MUSTER_OK;
}

static int read_all(struct reading *reading)
{
    uint32_t kind = BLOCK_RESTART;
    int status = read_head(reading);

    while (!status && kind != BLOCK_END) {
        if (kind == BLOCK_RESTART)
            buffer_truncate(&reading->stream, 0);
        status = kind == BLOCK_RESTART
                     ? reading->reader->restart(reading->reader->arg, reading->error)
                     : replay_stream(reading);
        if (!status)
            status = read_block(reading, &kind);
    }
    return status ? status : check_end(reading);
}

int archive_read(const muster_backup_file *file, const struct archive_reader *reader,
                 struct error *error)
{
    struct reading reading = {
        .fd = file->path ? open(file->path, O_RDONLY | O_CLOEXEC) : file->fd,
        .name = file->path ? file->path : "the input",
        .reader = reader,
        .error = error,
    };

    if (file->path && reading.fd < 0)
        return error_set(error, errno == ENOENT ? MUSTER_EINVAL : MUSTER_EIO, "cannot open %s: %s",
                         file->path, strerror(errno));
    int status = read_all(&reading);
    if (file->path)
        close(reading.fd);
    buffer_free(&reading.stream);
    return status;
}
