#include "tests/api/party.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

struct sockaddr_in socket_address(int n)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)(17400 + n)),
        .sin_addr = {htonl(0x7f800000U + (uint32_t)getpid())},
    };
}

const char *address(int n)
{
    static char texts[8][32];
    struct sockaddr_in at = socket_address(n);

    snprintf(texts[n], sizeof texts[n], "%s:%d", inet_ntoa(at.sin_addr), ntohs(at.sin_port));
    return texts[n];
}

int socket_at(int n)
{
    struct sockaddr_in at = socket_address(n);
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    CHECK(fd >= 0 && bind(fd, (struct sockaddr *)&at, sizeof at) == 0);
    return fd;
}

void send_datagram(int fd, int n, const void *data, size_t size)
{
    struct sockaddr_in to = socket_address(n);
    CHECK(sendto(fd, data, size, 0, (struct sockaddr *)&to, sizeof to) == (ssize_t)size);
}

const char *new_key(const char *name)
{
    const char *path = site_path("", name);

    OK(muster_keygen(path));
    return path;
}

muster_group *join(const char *group, const muster_group_options *options)
{
    muster_group_options patient = options ? *options : (muster_group_options){0};
    muster_group *member;

    if (!patient.join_ms)
        patient.join_ms = PATIENCE_MS;
    OK(muster_join(&member, group, &patient));
    return member;
}

muster_group_event expect(muster_group *group, muster_group_event_kind kind)
{
    muster_group_event event;

    OK(muster_group_next(group, &event, PATIENCE_MS));
    if (event.kind != kind)
        die(__FILE__, __LINE__, "an event of another kind", (int)event.kind);
    return event;
}

muster_group_event expect_text(muster_group *group, const char *text)
{
    muster_group_event event;

    do
        OK(muster_group_next(group, &event, PATIENCE_MS));
    while (event.kind == MUSTER_GROUP_VIEW);
    CHECK(event.kind == MUSTER_GROUP_MESSAGE || event.kind == MUSTER_GROUP_DIRECT);
    CHECK(event.size == strlen(text) && memcmp(event.data, text, event.size) == 0);
    return event;
}

const muster_view *await_view(muster_group *group, size_t count)
{
    const muster_view *view;

    do
        view = expect(group, MUSTER_GROUP_VIEW).view;
    while (view->count != count);
    return view;
}

const char *names_of(const muster_view *view)
{
    static char names[MUSTER_MAX_MEMBERS * (MUSTER_MAX_MEMBER_NAME_BYTES + 1) + 1];
    char *end = names;

    for (size_t i = 0; i < view->count; i++)
        end = stpcpy(stpcpy(end, i ? " " : ""), view->members[i].name);
    return names;
}

void say(muster_group *group, const char *text)
{
    OK(muster_group_send(group, MUSTER_TOTAL, text, strlen(text)));
}

int failure_to_join(const char *group, const muster_group_options *options)
{
    muster_group *member = join(group, options);
    int status = expect(member, MUSTER_GROUP_ENDED).status;

    muster_group_close(member);
    return status;
}

int count_descriptors(bool sockets)
{
    DIR *folder = opendir("/proc/self/fd");
    struct stat found;
    int count = 0;

    CHECK(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += fstatat(dirfd(folder), entry->d_name, &found, 0) == 0 &&
                 (!sockets || S_ISSOCK(found.st_mode));
    closedir(folder);
    return count;
}
