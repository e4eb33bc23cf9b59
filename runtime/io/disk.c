#include "runtime/io/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    DISPOSED_AT_ONCE_BYTES = 4 << 20
};

struct folder {
    struct disk disk;
    int fd; /* holds the lock */
    char path[];
};

static int folder_fd(struct disk *disk)
{
    return CONTAINER_OF(disk, struct folder, disk)->fd;
}

static int or_errno(int result)
{
    return result < 0 ? -errno : result;
}

static int open_folder(int base, const char *path)
{
    return or_errno(openat(base, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

static int list_files(struct disk *disk, disk_visit_fn *visit, void *arg)
{
    struct dirent **entries;
    int count = or_errno(scandirat(folder_fd(disk), ".", &entries, NULL, NULL));

    if (count < 0)
        return count;
    for (int i = 0; i < count; i++) {
        visit(arg, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

static int rename_file(struct disk *disk, const char *from, const char *to)
{
    return or_errno(renameat(folder_fd(disk), from, folder_fd(disk), to));
}

static int remove_file(struct disk *disk, const char *name)
{
    return or_errno(unlinkat(folder_fd(disk), name, 0));
}

static int sync_folder(struct disk *disk)
{
    return or_errno(fsync(folder_fd(disk)));
}

static int64_t free_bytes(struct disk *disk)
{
    struct statvfs info;

    if (fstatvfs(folder_fd(disk), &info) < 0)
        return -errno;
    /* A file system with no limit, such as ramfs, reports no blocks at all. */
    return info.f_blocks == 0 ? INT64_MAX / 4 : (int64_t)(info.f_bavail * info.f_frsize);
}

static int open_file(struct disk *disk, const char *name, bool create)
{
    int flags = O_RDWR | O_CLOEXEC | (create ? O_CREAT : 0);
    return or_errno(openat(folder_fd(disk), name, flags, 0600));
}

static void close_file(struct disk *disk, int file)
{
    (void)disk;
    close(file);
}

static void uncache_file(struct disk *disk, int file)
{
    (void)disk;
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
}

static int64_t file_size(struct disk *disk, int file)
{
    struct stat info;

    (void)disk;
    return fstat(file, &info) < 0 ? -errno : info.st_size;
}

static int sync_file(struct disk *disk, int file)
{
    (void)disk;
    return or_errno(fdatasync(file));
}

static int truncate_file(struct disk *disk, int file, uint64_t size)
{
    (void)disk;
    return or_errno(ftruncate(file, (off_t)size));
}

/*
 * A commit's sync waits while the device is told of all the blocks that were freed, so few are
 * freed at a time. A file that somebody has linked elsewhere is left whole.
 */
static void dispose_file(struct disk *disk, int file)
{
    struct stat info;
    off_t size = fstat(file, &info) == 0 && info.st_nlink == 0 ? info.st_size : 0;

    while ((size -= DISPOSED_AT_ONCE_BYTES) > 0)
        if (truncate_file(disk, file, (uint64_t)size) < 0 || sync_file(disk, file) < 0)
            break;
    close(file);
}

static int read_file(struct disk *disk, int file, uint64_t offset, char *data, size_t size)
{
    (void)disk;
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(file, data + done, size - done, (off_t)(offset + done)));
        if (count <= 0)
            return count < 0 ? -errno : -ENODATA;
        done += (size_t)count;
    }
    return 0;
}

static int write_file(struct disk *disk, int file, uint64_t offset, const char *data, size_t size)
{
    (void)disk;
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pwrite(file, data + done, size - done, (off_t)(offset + done)));
        if (count <= 0)
            return count < 0 ? -errno : -EIO;
        done += (size_t)count;
    }
    return 0;
}

static int allocate_file(struct disk *disk, int file, uint64_t offset, uint64_t size)
{
    int code;

    (void)disk;
    do
        code = posix_fallocate(file, (off_t)offset, (off_t)size);
    while (code == EINTR);
    return -code;
}

/* Opens a folder inside `parent`. If it must be made, its name is synced, or all in it could go. */
static int enter(int parent, const char *name)
{
    int fd = or_errno(openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC));

    if (fd != -ENOENT)
        return fd;
    if (mkdirat(parent, name, 0700) < 0 && errno != EEXIST)
        return -errno;
    fd = open_folder(parent, ".");
    if (fd < 0)
        return fd;
    int result = or_errno(fsync(fd));
    close(fd);
    return result < 0 ? result : open_folder(parent, name);
}

/* Opens the folder at `path`, which it cuts up, making any part that is missing. */
static int make_folder(char *path)
{
    int at = enter(AT_FDCWD, path[0] == '/' ? "/" : ".");

    for (char *name; at >= 0 && (name = strtok_r(path, "/", &path));) {
        int parent = at;
        at = enter(parent, name);
        close(parent);
    }
    if (at < 0)
        return at;
    int fd = open_folder(at, ".");
    close(at);
    return fd;
}

/* The lock is on the folder itself, so taking it changes no file and needs no space. */
static int lock_folder(int fd, const char *path, struct error *error)
{
    if (fd < 0)
        return error_set(error, MUSTER_EIO, "cannot open the folder %s: %s", path, strerror(-fd));
    int result = or_errno(flock(fd, LOCK_EX | LOCK_NB));
    if (result == 0)
        return MUSTER_OK;
    close(fd);
    if (result == -EWOULDBLOCK)
        return error_set(error, MUSTER_EBUSY, "the folder %s is in use by another node", path);
    return error_set(error, MUSTER_EIO, "cannot lock the folder %s: %s", path, strerror(-result));
}

int disk_open(struct disk **disk, const char *path, struct error *error)
{
    size_t size = strlen(path) + 1;

    if (size == 1)
        return error_set(error, MUSTER_EINVAL, "the folder's name is empty");
    struct folder *folder = malloc(sizeof *folder + size);
    if (!folder)
        return error_no_memory(error);
    folder->fd = make_folder(memcpy(folder->path, path, size));
    int status = lock_folder(folder->fd, path, error);
    if (status != MUSTER_OK) {
        free(folder);
        return status;
    }
    folder->disk = (struct disk){
        .folder = memcpy(folder->path, path, size),
        .list = list_files,
        .rename = rename_file,
        .remove = remove_file,
        .sync_folder = sync_folder,
        .free_bytes = free_bytes,
        .open = open_file,
        .close = close_file,
        .dispose = dispose_file,
        .uncache = uncache_file,
        .size = file_size,
        .sync = sync_file,
        .truncate = truncate_file,
        .read = read_file,
        .write = write_file,
        .allocate = allocate_file,
    };
    *disk = &folder->disk;
    return MUSTER_OK;
}

void disk_close(struct disk *disk)
{
    struct folder *folder = CONTAINER_OF(disk, struct folder, disk);

    /* Closing alone would leave it locked by any child that is between fork and exec. */
    flock(folder->fd, LOCK_UN);
    close(folder->fd);
    free(folder);
}

bool disk_has(struct disk *disk, const char *name)
{
    return faccessat(folder_fd(disk), name, F_OK, 0) == 0;
}

int disk_make_subfolder(struct disk *disk, const char *name)
{
    if (mkdirat(folder_fd(disk), name, 0700) < 0 && errno != EEXIST)
        return -errno;
    int result = sync_folder(disk);
    return result < 0 ? result : open_folder(folder_fd(disk), name);
}
