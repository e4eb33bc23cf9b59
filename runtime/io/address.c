#include "runtime/io/address.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int parse_path(struct address *address, const char *path, struct error *error)
{
    size_t size = strlen(path);

    if (size == 0 || size >= sizeof address->local.sun_path)
        return error_set(error, MUSTER_EINVAL, "%s: a socket's path takes 1 to %zu bytes",
                         address->url, sizeof address->local.sun_path - 1);
    address->local.sun_family = AF_UNIX;
    memcpy(address->local.sun_path, path, size + 1);
    return MUSTER_OK;
}

static int parse_host(struct address *address, const char *text, struct error *error)
{
    if (ip_split(text, address->host, address->port))
        return MUSTER_OK;
    return error_set(error, MUSTER_EINVAL,
                     "%s: expected tcp://HOST:PORT, with an IPv6 address in brackets",
                     address->url);
}

int address_parse(struct address *address, struct slice url, struct error *error)
{
    *address = (struct address){0};
    slice_copy(address->url, (struct slice){url.data, MIN(url.size, sizeof address->url - 1)});
    if (strncmp(address->url, "unix:", 5) == 0)
        return parse_path(address, address->url + 5, error);
    if (strncmp(address->url, "tcp://", 6) == 0)
        return parse_host(address, address->url + 6, error);
    return error_set(error, MUSTER_EINVAL,
                     "\"%s\" is not a node's address: expected unix:PATH or tcp://HOST:PORT",
                     address->url);
}

int address_default(struct address *address, struct error *error)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    char url[sizeof address->url];

    if (runtime && runtime[0] == '/')
        snprintf(url, sizeof url, "unix:%s/muster/socket", runtime);
    else
        snprintf(url, sizeof url, "unix:/tmp/muster-%u/socket", (unsigned)geteuid());
    int status = address_parse(address, slice_of(url), error);
    address->is_default = true;
    return status;
}

int address_check_default(const struct address *address, bool create, struct error *error)
{
    char folder[sizeof address->local.sun_path];
    struct stat found;

    memcpy(folder, address->local.sun_path, sizeof folder);
    *strrchr(folder, '/') = '\0';
    if (create && mkdir(folder, 0700) && errno != EEXIST)
        return error_set(error, MUSTER_EIO, "cannot make %s: %s", folder, strerror(errno));
    if (lstat(folder, &found))
        return error_set(error, MUSTER_EUNREACHABLE, "%s", strerror(errno));
    if (!S_ISDIR(found.st_mode) || found.st_uid != geteuid() || found.st_mode & 077)
        return error_set(error, MUSTER_EDENIED,
                         "%s must be a folder that only this user can enter; remove it, or name "
                         "another address",
                         folder);
    return MUSTER_OK;
}

int address_check_keyless(const char *what, const struct sockaddr *name, struct error *error)
{
    struct place place = ip_place_of(name);

    if (ip_is_loopback(&place))
        return MUSTER_OK;
    return error_set(error, MUSTER_EDENIED,
                     "%s is beyond loopback, so it needs a key, from muster keygen; name its file "
                     "with --key-file or MUSTER_KEY_FILE",
                     what);
}

/* A listener's options pass to the sockets that it accepts. */
int address_socket(int family)
{
    static const int on = 1, quiet_s = 10, between_s = 5, probes = 4;
    int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd >= 0 && family != AF_UNIX) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &quiet_s, sizeof quiet_s);
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &between_s, sizeof between_s);
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &probes, sizeof probes);
    }
    return fd;
}
