/* Both go through an image in memory, so nothing is written until all has been read and checked. */
#include "runtime/io/offline.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/io/archive.h"
#include "runtime/io/disk.h"
#include "runtime/io/folder.h"
#include "runtime/io/store.h"
#include "runtime/log/driver.h"
#include "runtime/log/format.h"
#include "runtime/log/records.h"
#include "runtime/node/image.h"

/* Backing up */

struct salvage {
    struct node *image;
    uint64_t about_cluster; /* how many of the records were */
};

static int read_record(void *arg, struct slice record, struct error *error)
{
    struct salvage *salvage = arg;

    salvage->about_cluster += replica_owns(record);
    return image_replay(salvage->image, record, error);
}

/* An empty backup of a node that has lost its data would pass for a rescue. */
static int read_store(struct disk *disk, struct node *image, struct error *error)
{
    struct salvage salvage = {.image = image};
    struct log *log;
    int status = folder_check(disk, error);

    if (status)
        return status;
    if (!disk_has(disk, LOG_SNAPSHOT_NAME))
        return error_set(error, MUSTER_EINVAL, "%s holds no store: it has no " LOG_SNAPSHOT_NAME,
                         disk->folder);
    if ((status = store_open_log(&log, disk, read_record, &salvage, error)))
        return status;
    bool unused = log_appended(log) <= salvage.about_cluster;

    log_close(log);
    if (image_is_empty(image) && folder_has_set_aside(disk->folder))
        return error_set(error, MUSTER_EDAMAGED,
                         "%s holds nothing but a damaged store that was set aside", disk->folder);
    if (image_is_empty(image) && unused)
        return error_set(error, MUSTER_EINVAL,
                         "%s has never held any data; in a cluster, choose the folder of a node "
                         "that had caught up",
                         disk->folder);
    return MUSTER_OK;
}

static int read_folder(const char *folder, struct node *image, struct error *error)
{
    struct disk *disk;

    if (access(folder, F_OK) && errno == ENOENT)
        return error_set(error, MUSTER_EINVAL, "there is no folder %s", folder);
    int status = disk_open(&disk, folder, error);
    if (status)
        return status;
    status = read_store(disk, image, error);
    disk_close(disk);
    return status;
}

static int add_to_archive(void *archive, struct slice record, struct error *error)
{
    struct buffer stream = {0};

    records_add(&stream, record);
    int status =
        stream.failed ? error_no_memory(error) : archive_add(archive, buffer_slice(&stream), error);
    buffer_free(&stream);
    return status;
}

int offline_back_up(const char *folder, const muster_backup_file *file, struct error *error)
{
    struct node *image = image_new();
    struct archive archive;

    if (!image)
        return error_no_memory(error);
    int status = read_folder(folder, image, error);
    if (!status && !(status = archive_create(&archive, file, error)))
        status = archive_close(&archive, image_save(image, add_to_archive, &archive, error), error);
    node_free(image);
    return status;
}

/* Writing a store */

/* Whether there was any to run. */
static bool run_jobs(struct log *log)
{
    bool ran = false;

    for (int lane = 0; lane < LOG_LANES; lane++) {
        struct log_job *job = log_job_next(log, lane);
        if (job) {
            log_job_run(job);
            log_job_done(log, job);
            ran = true;
        }
    }
    return ran;
}

static int check_snapshot(struct log *log, int status, struct error *error)
{
    if (log_failure(log))
        return (*error = *log_failure(log)).status;
    if (status == MUSTER_ENOMEM)
        return error_no_memory(error);
    return status ? error_set(error, MUSTER_EFULL, "the disk has no room for the restored data")
                  : MUSTER_OK;
}

static int add_to_snapshot(void *log, struct slice record, struct error *error)
{
    int status;

    while ((status = log_snapshot_ready(log)) == MUSTER_EPENDING && run_jobs(log))
        continue;
    if (!status)
        log_snapshot_add(log, record);
    return check_snapshot(log, status, error);
}

static int write_store(struct disk *disk, struct node *image, struct error *error)
{
    struct log *log;
    int status = store_open_log(&log, disk, image_replay, image, error);

    if (status)
        return status;
    log_snapshot_force(log);
    if (!(status = image_save(image, add_to_snapshot, log, error))) {
        log_snapshot_end(log);
        while (log_snapshot_outcome(log) == MUSTER_EPENDING && run_jobs(log))
            continue;
        status = check_snapshot(log, log_snapshot_outcome(log), error);
    }
    log_close(log);
    return status;
}

/* Restoring */

static bool is_ignorable(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strcmp(name, "lost+found") == 0;
}

/* What an interrupted restore has left does not count. */
static int check_vacant(const char *path, struct error *error)
{
    DIR *folder = opendir(path);
    bool marked = false, has_store = false, has_more = false;

    if (!folder)
        return errno == ENOENT ? MUSTER_OK
                               : error_set(error, MUSTER_EINVAL, "cannot restore into %s: %s", path,
                                           strerror(errno));
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, FOLDER_RESTORING_NAME) == 0)
            marked = true;
        else if (folder_is_store_file(entry->d_name))
            has_store = true;
        else
            has_more |= !is_ignorable(entry->d_name);
    }
    closedir(folder);
    if (has_more || (has_store && !marked))
        return error_set(error, MUSTER_EINVAL,
                         "%s is not empty, and a restore needs a new or empty folder", path);
    return MUSTER_OK;
}

static int check_disk(struct disk *disk, int result, struct error *error)
{
    if (result >= 0)
        return MUSTER_OK;
    return error_set(error, result == -ENOSPC || result == -EDQUOT ? MUSTER_EFULL : MUSTER_EIO,
                     "cannot restore into %s: %s", disk->folder, strerror(-result));
}

struct clearing {
    struct disk *disk;
    int result;
};

static void remove_store_file(void *arg, const char *name)
{
    struct clearing *clearing = arg;

    if (clearing->result == 0 && folder_is_store_file(name))
        clearing->result = clearing->disk->remove(clearing->disk, name);
}

static int clear_store(struct disk *disk)
{
    struct clearing clearing = {.disk = disk};
    int result = disk->list(disk, remove_store_file, &clearing);

    return result < 0 ? result : clearing.result;
}

static int mark(struct disk *disk)
{
    int file = disk->open(disk, FOLDER_RESTORING_NAME, true);

    if (file < 0)
        return file;
    disk->close(disk, file);
    return disk->sync_folder(disk);
}

static int unmark(struct disk *disk)
{
    int result = disk->sync_folder(disk);

    if (result == 0 && (result = disk->remove(disk, FOLDER_RESTORING_NAME)) == 0)
        result = disk->sync_folder(disk);
    return result;
}

static int fill_folder(struct disk *disk, struct node *image, struct error *error)
{
    int status = check_vacant(disk->folder, error); /* again, now that it is locked */

    if (status)
        return status;
    if ((status = check_disk(disk, mark(disk), error)) ||
        (status = check_disk(disk, clear_store(disk), error)) ||
        (status = write_store(disk, image, error)) ||
        (status = check_disk(disk, unmark(disk), error))) {
        if (clear_store(disk) == 0) {
            disk->sync_folder(disk);
            disk->remove(disk, FOLDER_RESTORING_NAME);
        }
    }
    return status;
}

/* Visits the path and the folders above it, until a visit says no. Returns how many said yes. */
static size_t climb(const char *path, size_t most, bool (*visit)(const char *path))
{
    char copy[PATH_MAX];
    size_t count = 0;

    snprintf(copy, sizeof copy, "%s", path);
    for (char *at = copy; count < most && visit(at); at = dirname(at))
        count++;
    return count;
}

static bool is_missing(const char *path)
{
    return access(path, F_OK) && errno == ENOENT && strcmp(path, ".") != 0;
}

static bool remove_empty(const char *path)
{
    return rmdir(path) == 0 || errno == ENOENT;
}

static int write_folder(const char *folder, struct node *image, struct error *error)
{
    size_t made = climb(folder, SIZE_MAX, is_missing);
    struct disk *disk;
    int status = disk_open(&disk, folder, error);

    if (!status) {
        status = fill_folder(disk, image, error);
        disk_close(disk);
    }
    if (status && status != MUSTER_EBUSY)
        climb(folder, made, remove_empty);
    return status;
}

static int renew_image(void *arg, struct error *error)
{
    struct node **image = arg;

    if (*image)
        node_free(*image);
    return (*image = image_new()) ? MUSTER_OK : error_no_memory(error);
}

static int replay_into(void *image, struct slice record, struct error *error)
{
    return image_replay(*(struct node **)image, record, error);
}

int offline_restore(const muster_backup_file *file, const char *folder, struct error *error)
{
    struct node *image = NULL;
    struct archive_reader reader = {replay_into, renew_image, &image};
    int status = check_vacant(folder, error);

    if (!status && !(status = archive_read(file, &reader, error)))
        status = write_folder(folder, image, error);
    if (image)
        node_free(image);
    return status;
}
