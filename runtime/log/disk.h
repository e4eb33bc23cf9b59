/*
 * One folder of files: all that the log asks of an operating system, or of a simulator.
 *
 * Calls block, and fail with a negated errno. Several threads may call at once, on different files.
 * A file's bytes are sure to survive a crash only after `sync`, and its name after `sync_folder`.
 */
#ifndef LOG_DISK_H
#define LOG_DISK_H

#include "base/common.h"

/* It may remove the file that it is told of. */
typedef void disk_visit_fn(void *arg, const char *name);

struct disk {
    const char *folder; /* for messages */

    int (*list)(struct disk *disk, disk_visit_fn *visit, void *arg);
    int (*rename)(struct disk *disk, const char *from, const char *to); /* replaces, atomically */
    int (*remove)(struct disk *disk, const char *name);
    int (*sync_folder)(struct disk *disk);
    int64_t (*free_bytes)(struct disk *disk); /* a hint: a quota may allow less */

    int (*open)(struct disk *disk, const char *name, bool create); /* returns the file */
    void (*close)(struct disk *disk, int file);
    /* Closes a file that no crash can bring back, and frees its space without a long pause. */
    void (*dispose)(struct disk *disk, int file);
    /* Says that what the file holds will not be read soon, so that no cache need keep it. */
    void (*uncache)(struct disk *disk, int file);
    int64_t (*size)(struct disk *disk, int file);
    int (*sync)(struct disk *disk, int file);
    int (*truncate)(struct disk *disk, int file, uint64_t size);

    /* These handle all `size` bytes, or fail, perhaps having handled some. */
    int (*read)(struct disk *disk, int file, uint64_t offset, char *data, size_t size);
    int (*write)(struct disk *disk, int file, uint64_t offset, const char *data, size_t size);
    int (*allocate)(struct disk *disk, int file, uint64_t offset, uint64_t size);
};

#endif
