/* A backup's file: one stream of records. docs/internals/storage.md gives the format. */
#ifndef IO_ARCHIVE_H
#define IO_ARCHIVE_H

#include "runtime/io/draft_file.h"
#include "runtime/log/log.h"

struct archive {
    struct draft_file file;
    uint64_t checksum; /* of the latest block */
};

/* If this succeeds, it is to be closed. */
int archive_create(struct archive *archive, const muster_backup_file *file, struct error *error);

/* Any part of the stream. */
int archive_add(struct archive *archive, struct slice bytes, struct error *error);

/* Disowns all that has been added. */
int archive_restart(struct archive *archive, struct error *error);

/* Completes the file if `status` is MUSTER_OK, and otherwise discards it. Returns the outcome. */
int archive_close(struct archive *archive, int status, struct error *error);

struct archive_reader {
    log_replay_fn *replay;
    int (*restart)(void *arg, struct error *error); /* comes before the first record, too */
    void *arg;
};

/* The records are known to be all there are only once this has succeeded. */
int archive_read(const muster_backup_file *file, const struct archive_reader *reader,
                 struct error *error);

#endif
