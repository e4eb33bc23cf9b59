#include "runtime/io/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/io/disk.h"
#include "runtime/log/format.h"

#define ASIDE_PREFIX "damaged-"
#define MOVING_NAME "damaged.unfinished"

bool folder_is_store_file(const char *name)
{
    static const char *const names[] = {LOG_SNAPSHOT_NAME, LOG_NEW_SNAPSHOT_NAME,
                                        LOG_NEW_SEGMENT_NAME, LOG_SPARE_NAME};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return log_segment_number(name) > 0;
}

int folder_check(struct disk *disk, struct error *error)
{
    if (disk_has(disk, FOLDER_RESTORING_NAME))
        return error_set(error, MUSTER_EDENIED, "a restore into %s was interrupted; run it again",
                         disk->folder);
    if (disk_has(disk, MOVING_NAME))
        return error_set(
            error, MUSTER_EDAMAGED,
            "a cluster's node was interrupted in setting aside the damaged store in %s",
            disk->folder);
    return MUSTER_OK;
}

static void note_segment(void *found, const char *name)
{
    *(bool *)found |= log_segment_number(name) > 0;
}

/* What a store has begun to write is empty, or starts with zeros or with a head. */
static bool is_foreign(struct disk *disk, const char *name)
{
    static const char zeros[LOG_HEAD_BYTES];
    int file = disk->open(disk, name, false);
    char bytes[LOG_HEAD_BYTES];
    struct log_head head;

    if (file < 0)
        return false;
    bool ours = disk->size(disk, file) == 0 ||
                (disk->read(disk, file, 0, bytes, sizeof bytes) == 0 &&
                 (memcmp(bytes, zeros, sizeof bytes) == 0 || log_head_decode(bytes, &head)));
    disk->close(disk, file);
    return !ours;
}

int folder_check_vacancy(struct disk *disk, struct error *error)
{
    static const char *const names[] = {LOG_NEW_SNAPSHOT_NAME, LOG_NEW_SEGMENT_NAME,
                                        LOG_SPARE_NAME};
    bool has_store = disk_has(disk, LOG_SNAPSHOT_NAME);

    if (has_store || disk->list(disk, note_segment, &has_store) < 0 || has_store)
        return MUSTER_OK;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (is_foreign(disk, names[i]))
            return error_set(error, MUSTER_EDENIED,
                             "%s/%s is not a file of Muster's, and a new store would replace it; "
                             "move it, or choose another folder",
                             disk->folder, names[i]);
    return MUSTER_OK;
}

struct survey {
    struct disk *disk;
    bool is_store, is_later;
    int result; /* of moving the files */
};

static void inspect(void *arg, const char *name)
{
    struct survey *survey = arg;
    struct disk *disk = survey->disk;
    int file = folder_is_store_file(name) ? disk->open(disk, name, false) : -1;
    char bytes[LOG_HEAD_BYTES];
    struct log_head head;

    if (file < 0)
        return;
    bool sound =
        disk->read(disk, file, 0, bytes, sizeof bytes) == 0 && log_head_decode(bytes, &head);
    survey->is_store |= sound || log_segment_number(name) > 0;
    survey->is_later |= sound && head.format != LOG_FORMAT;
    disk->close(disk, file);
}

static void move_file(void *arg, const char *name)
{
    struct survey *survey = arg;
    char moved[sizeof MOVING_NAME + sizeof(struct log_name)];

    if (survey->result < 0 || !folder_is_store_file(name))
        return;
    snprintf(moved, sizeof moved, MOVING_NAME "/%s", name);
    survey->result = survey->disk->rename(survey->disk, name, moved);
}

/* The mark is on disk before any file moves, and all have moved on disk before it goes. */
static int move_files(struct disk *disk, const char *aside)
{
    struct survey survey = {.disk = disk};
    int subfolder = disk_make_subfolder(disk, MOVING_NAME), result = subfolder;

    if (result >= 0 && (result = disk->list(disk, move_file, &survey)) == 0)
        result = survey.result;
    if (result == 0)
        result = fsync(subfolder) ? -errno : disk->sync_folder(disk);
    if (result == 0 && (result = disk->rename(disk, MOVING_NAME, aside)) == 0)
        result = disk->sync_folder(disk);
    if (subfolder >= 0)
        close(subfolder);
    return result;
}

static int set_aside(struct disk *disk, const struct error *damage, struct error *error)
{
    struct survey survey = {.disk = disk, .is_store = disk_has(disk, MOVING_NAME)};
    char aside[sizeof ASIDE_PREFIX + 12];
    unsigned number = 0;

    if (disk->list(disk, inspect, &survey) < 0 || !survey.is_store || survey.is_later)
        return damage->status;
    do
        snprintf(aside, sizeof aside, ASIDE_PREFIX "%u", ++number);
    while (disk_has(disk, aside));

    int result = move_files(disk, aside);
    if (result < 0)
        return error_set(error, MUSTER_EIO, "%s; and its files cannot be set aside: %s",
                         damage->text, strerror(-result));
    return error_set(error, MUSTER_OK,
                     "%s; the files have been set aside in %s/%s, and this node will be rebuilt "
                     "from the others",
                     damage->text, disk->folder, aside);
}

int folder_set_aside(const char *path, struct error *error)
{
    struct error damage = *error;
    struct disk *disk;
    int status = disk_open(&disk, path, error);

    if (status)
        return status;
    status = set_aside(disk, &damage, error);
    disk_close(disk);
    return status;
}

bool folder_has_set_aside(const char *path)
{
    DIR *folder = opendir(path);
    bool found = false;

    if (!folder)
        return false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));)
        found = strncmp(entry->d_name, ASIDE_PREFIX, strlen(ASIDE_PREFIX)) == 0;
    closedir(folder);
    return found;
}
