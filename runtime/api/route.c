#include "runtime/api/route.h"

#include <stdio.h>

#include "runtime/api/handle.h"
#include "runtime/api/status.h"

muster_destination muster_queue(const char *name)
{
    return (muster_destination){MUSTER_QUEUE, name};
}

muster_destination muster_topic(const char *name)
{
    return (muster_destination){MUSTER_TOPIC, name};
}

muster_destination muster_subscription(const char *name)
{
    return (muster_destination){MUSTER_SUBSCRIPTION, name};
}

int route_to(struct route *route, struct slice scope, muster_destination to)
{
    struct path path = {PATH_PUBLISHED, .scope = scope};
    struct slice name = slice_of(to.name);
    int status = api_check_text("the destination's name", to.name);

    if (status)
        return status;
    name.size = MIN(name.size, sizeof route->name_text); /* which is too long for any name */
    route->kind = to.kind;
    route->name = slice_copy(route->name_text, name);
    route->topic.count = 0;
    if (to.kind == MUSTER_QUEUE)
        path = (struct path){PATH_QUEUE, route->name, scope};
    else if (to.kind == MUSTER_TOPIC)
        status = topic_parse(&route->topic, route->name, false, api_error());
    else
        return api_fail(MUSTER_EINVAL, "a message goes to a queue or a topic");
    if (!status && !(status = path_check(&path, api_error())))
        route->path = path_format(route->path_text, &path);
    return status;
}

int route_path_make(struct route_path *address, const muster_space *space, enum path_kind kind,
                    const char *name)
{
    const char *client_id = space->engine->names.client_id;
    bool is_subscription = kind == PATH_DURABLE || kind == PATH_SHARED;
    struct path path = {kind, slice_of(name), space->name};
    char scoped[PATH_MAX_BYTES];
    int status = api_check_text("the name", name);

    if (status || (status = path_check(&path, api_error())))
        return status;
    if (is_subscription && client_id[0] && !path_is_temporary(&path)) {
        snprintf(scoped, sizeof scoped, "%s:%s", client_id, name);
        path.name = slice_of(scoped);
        if (path.name.size > MUSTER_MAX_NAME_BYTES)
            return api_fail(MUSTER_EINVAL,
                            "with the client id, a subscription's name takes at most %d bytes",
                            MUSTER_MAX_NAME_BYTES);
    }
    address->path = path_format(address->text, &path);
    address->text[address->path.size] = '\0';
    return MUSTER_OK;
}

int route_path_of(struct route_path *address, const muster_space *space,
                  muster_destination destination)
{
    if (destination.kind != MUSTER_QUEUE && destination.kind != MUSTER_SUBSCRIPTION)
        return api_fail(MUSTER_EINVAL,
                        "a topic keeps no messages; name a queue or a durable subscription");
    return route_path_make(address, space,
                           destination.kind == MUSTER_QUEUE ? PATH_QUEUE : PATH_DURABLE,
                           destination.name);
}
