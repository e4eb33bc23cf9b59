#include "runtime/io/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/io/address.h"

enum {
    PORTS = 1 << 16
};

static int fail(struct error *error)
{
    return error_set(error, MUSTER_EIO, "cannot lock this machine's registry of groups: %s",
                     strerror(errno));
}

/* 46 bits of the tag, and 16 for the port. */
static off_t offset_of(const struct registry *registry, unsigned port)
{
    return (off_t)((registry->tag >> 18) * PORTS + port);
}

/* These locks belong to the open file, so members in one process see each other's. */
static int lock_own_byte(const struct registry *registry, short type)
{
    struct flock lock = {
        .l_type = type, .l_start = offset_of(registry, registry->port), .l_len = 1};
    return fcntl(registry->fd, F_OFD_SETLK, &lock);
}

/* Adds the others' ports from `first` up to `end`. The kernel names any one lock in a range. */
static int gather(const struct registry *registry, unsigned first, unsigned end,
                  struct registry_listing *listing)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_start = offset_of(registry, first), .l_len = end - first};

    if (first >= end || listing->count == REGISTRY_MAX_PORTS)
        return 0;
    if (fcntl(registry->fd, F_OFD_GETLK, &lock))
        return -1;
    if (lock.l_type == F_UNLCK)
        return 0;
    unsigned port = (unsigned)(lock.l_start % PORTS);
    listing->ports[listing->count++] = port;
    return gather(registry, first, port, listing) || gather(registry, port + 1, end, listing);
}

int registry_open(struct registry *registry, uint64_t tag, unsigned port, struct error *error)
{
    struct address socket;
    char path[sizeof socket.local.sun_path + sizeof "groups"];
    int status;

    *registry = (struct registry){.fd = -1, .tag = tag, .port = port};
    if ((status = address_default(&socket, error)) ||
        (status = address_check_default(&socket, true, error)))
        return status;
    const char *beside = socket.local.sun_path;
    snprintf(path, sizeof path, "%.*s/groups", (int)(strrchr(beside, '/') - beside), beside);

    /* The sticky bit asks the cleaners of such folders to leave the file alone. */
    if ((registry->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_ISVTX | 0600)) < 0)
        return error_set(error, MUSTER_EIO, "cannot open %s: %s", path, strerror(errno));
    return MUSTER_OK;
}

void registry_close(struct registry *registry)
{
    if (registry->fd < 0)
        return;
    /* A forked child may still have the file open, and then closing it would drop nothing. */
    lock_own_byte(registry, F_UNLCK);
    close(registry->fd);
    registry->fd = -1;
}

int registry_mark(struct registry *registry, bool listed, struct error *error)
{
    if (!registry->port || listed == registry->listed)
        return MUSTER_OK;
    if (lock_own_byte(registry, listed ? F_RDLCK : F_UNLCK))
        return fail(error);
    registry->listed = listed;
    return MUSTER_OK;
}

static int look(struct registry *registry, struct registry_listing *listing, struct error *error)
{
    if (gather(registry, 1, PORTS, listing))
        return fail(error);
    listing->founder = registry->port && listing->count == 0;
    return registry_mark(registry, listing->founder, error);
}

int registry_look(struct registry *registry, struct registry_listing *listing, struct error *error)
{
    *listing = (struct registry_listing){0};
    if (flock(registry->fd, LOCK_EX | LOCK_NB))
        return errno == EWOULDBLOCK ? MUSTER_EPENDING : fail(error);
    int status = look(registry, listing, error);
    flock(registry->fd, LOCK_UN);
    return status;
}
