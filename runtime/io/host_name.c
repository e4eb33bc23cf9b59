#include "runtime/io/host_name.h"

#include <stdlib.h>

static const struct addrinfo hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICSERV};

static void keep_places(struct host_name *name, const struct addrinfo *found)
{
    for (name->count = 0; found && name->count < HOST_NAME_PLACES; found = found->ai_next)
        name->places[name->count++] = ip_place_of(found->ai_addr);
}

int host_name_parse(struct host_name **name, struct slice text, const char *what,
                    struct error *error)
{
    struct host_name *made = calloc(1, sizeof *made);
    struct addrinfo numeric = hints, *found;

    if (!made)
        return error_no_memory(error);
    slice_copy(made->text, (struct slice){text.data, MIN(text.size, sizeof made->text - 1)});
    if (!ip_split(made->text, made->host, made->port)) {
        error_format(error, MUSTER_EINVAL,
                     "\"%s\" cannot be %s: expected HOST:PORT, with an IPv6 address in brackets",
                     made->text, what);
        free(made);
        return MUSTER_EINVAL;
    }
    numeric.ai_flags |= AI_NUMERICHOST;
    made->numeric = getaddrinfo(made->host, made->port, &numeric, &found) == 0;
    if (made->numeric) {
        keep_places(made, found);
        freeaddrinfo(found);
    }
    *name = made;
    return MUSTER_OK;
}

void host_name_free(struct host_name *name)
{
    if (name && name->looking) {
        name->on_done = NULL;
        uv_cancel((uv_req_t *)&name->request);
    } else {
        free(name);
    }
}

static void on_found(uv_getaddrinfo_t *request, int status, struct addrinfo *found)
{
    struct host_name *name = CONTAINER_OF(request, struct host_name, request);

    name->looking = false;
    name->failure = status;
    if (!status)
        keep_places(name, found);
    uv_freeaddrinfo(found);
    if (name->on_done)
        name->on_done(name->arg);
    else
        free(name);
}

void host_name_look_up(struct host_name *name, uv_loop_t *loop, void (*on_done)(void *arg),
                       void *arg)
{
    if (name->numeric || name->looking)
        return;
    int status = uv_getaddrinfo(loop, &name->request, on_found, name->host, name->port, &hints);

    name->on_done = on_done;
    name->arg = arg;
    name->looking = !status;
    if (status)
        name->failure = status;
}

const struct place *host_name_place(const struct host_name *name, int family)
{
    for (size_t i = 0; i < name->count; i++)
        if (ip_family(&name->places[i]) == (family == AF_UNSPEC ? AF_INET : family))
            return &name->places[i];
    return family == AF_UNSPEC && name->count ? name->places : NULL;
}
