/*
 * A simulated folder for the log, with faults drawn from a seed. It is for one thread.
 *
 * Set a knob, run until `stopped`, close whatever uses the disk, and then call fake_disk_power_cut
 * or fake_disk_restart before opening it again.
 */
#ifndef TESTS_SUPPORT_FAKE_DISK_H
#define TESTS_SUPPORT_FAKE_DISK_H

#include "runtime/log/disk.h"

struct fake_disk {
    struct disk disk; /* what the log is given */

    /* Knobs. A countdown that is not 0 strikes at that many calls of its kind from now. */
    uint64_t stop_in;        /* any change or sync: it and all later calls fail, doing nothing */
    uint64_t fail_write_in;  /* half is written */
    uint64_t fail_sync_in;   /* as in Linux, the data stays readable and no later sync saves it */
    uint64_t capacity_bytes; /* for all files together; it may be set below what they hold */
    bool no_descriptors;     /* no further file can be opened */

    bool stopped;
    uint64_t operations; /* changes and syncs so far */
    uint64_t written_bytes;
    int open_files;
};

struct fake_disk *fake_disk_new(uint64_t seed);
void fake_disk_free(struct fake_disk *fake);

/* The process died: all that it wrote is still there, and no more synced than it was. */
void fake_disk_restart(struct fake_disk *fake);

/*
 * The machine died. Each unsynced 512-byte sector is kept, dropped, cut part way or filled with
 * garbage, and each unsynced change of a size or a name is kept or lost, all independently.
 */
void fake_disk_power_cut(struct fake_disk *fake);

/* A file's present bytes, valid until it changes; `data` is NULL if there is no such file. */
struct slice fake_disk_peek(struct fake_disk *fake, const char *name);

void fake_disk_flip(struct fake_disk *fake, const char *name, uint64_t offset, int bit);

uint64_t fake_disk_used_bytes(struct fake_disk *fake);

#endif
