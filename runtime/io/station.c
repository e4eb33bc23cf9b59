#include "runtime/io/station.h"

#include <stdlib.h>

#include "runtime/io/envelope.h"

struct station {
    struct list link;
    uv_loop_t *callers_loop; /* or NULL */
    size_t users;            /* under `stations_mutex` */
    struct runner runner;
    uv_async_t anchor; /* keeps the runner's own loop going while no member does */
    struct list sockets;
};

struct station_socket {
    struct list link;
    struct udp *udp;
    bool any_port;
    struct list tenants;
};

/* A runner's lock may be held while this is taken, and never the other way round. */
static pthread_mutex_t stations_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list stations = {&stations, &stations};

static void lock_stations(void)
{
    pthread_mutex_lock(&stations_mutex);
}

static void unlock_stations(void)
{
    pthread_mutex_unlock(&stations_mutex);
}

/* A child has none of its parent's threads, so it must make stations of its own. */
static void forget_stations(void)
{
    list_remove(&stations);
    unlock_stations();
}

static void watch_forks(void)
{
    pthread_atfork(lock_stations, unlock_stations, forget_stations);
}

static void free_station(struct runner *runner)
{
    free(CONTAINER_OF(runner, struct station, runner));
}

/* On success the caller has the runner's lock, and a reference that is the users' together. */
static int start_station(struct station **station, uv_loop_t *loop, struct error *error)
{
    struct station *made = calloc(1, sizeof *made);

    if (!made)
        return error_no_memory(error);
    int status = runner_start(&made->runner, loop, free_station, error);
    if (status) {
        free(made);
        return status;
    }
    made->callers_loop = loop;
    made->users = 1;
    made->runner.refs++;
    list_init(&made->link);
    list_init(&made->sockets);
    uv_async_init(made->runner.loop, &made->anchor, NULL);
    if (loop)
        uv_unref((uv_handle_t *)&made->anchor);
    *station = made;
    return MUSTER_OK;
}

/* Becomes a user of the loop's station if it has one. Otherwise `spare`, if any, becomes that. */
static struct station *find_station(const uv_loop_t *loop, struct station *spare)
{
    struct station *found = NULL;

    lock_stations();
    LIST_EACH (link, &stations)
        if (CONTAINER_OF(link, struct station, link)->callers_loop == loop)
            found = CONTAINER_OF(link, struct station, link);
    if (found)
        found->users++;
    else if (spare)
        list_append(&stations, &spare->link);
    unlock_stations();
    return found;
}

int station_enter(struct station **station, uv_loop_t *loop, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, watch_forks);
    struct station *found = find_station(loop, NULL);
    if (!found) {
        int status = start_station(station, loop, error);
        if (status || !(found = find_station(loop, *station)))
            return status;
        station_leave(*station); /* another thread was quicker */
        runner_unlock(&(*station)->runner);
    }
    runner_lock(&found->runner);
    *station = found;
    return MUSTER_OK;
}

struct runner *station_runner(struct station *station)
{
    return &station->runner;
}

static void on_anchor_closed(uv_handle_t *anchor)
{
    struct runner *runner = &CONTAINER_OF(anchor, struct station, anchor)->runner;

    runner_lock(runner);
    runner->refs--;
    runner_unlock(runner);
}

void station_leave(struct station *station)
{
    lock_stations();
    bool last = --station->users == 0;
    if (last)
        list_remove(&station->link);
    unlock_stations();
    if (last) {
        uv_close((uv_handle_t *)&station->anchor, on_anchor_closed);
        runner_stop(&station->runner);
    }
}

/* Sockets */

static struct tenant *tenant_of(const struct station_socket *socket, uint64_t tag)
{
    LIST_EACH (link, &socket->tenants)
        if (CONTAINER_OF(link, struct tenant, link)->tag == tag)
            return CONTAINER_OF(link, struct tenant, link);
    return NULL;
}

static void on_datagram(void *socket, const struct place *from, struct slice datagram)
{
    uint64_t tag;
    struct tenant *tenant = envelope_read_tag(datagram, &tag) ? tenant_of(socket, tag) : NULL;

    if (tenant)
        tenant->events->on_datagram(tenant->owner, from, datagram);
}

static void on_unreachable(void *owner, const struct place *place)
{
    struct station_socket *socket = owner;

    LIST_EACH (link, &socket->tenants) {
        struct tenant *tenant = CONTAINER_OF(link, struct tenant, link);
        tenant->events->on_unreachable(tenant->owner, place);
    }
}

static struct station_socket *find_socket(const struct station *station, const struct place *place,
                                          uint64_t tag)
{
    LIST_EACH (link, &station->sockets) {
        struct station_socket *socket = CONTAINER_OF(link, struct station_socket, link);
        const struct place *bound = udp_place(socket->udp);
        bool fits = ip_port(place) ? place_equal(bound, place)
                                   : socket->any_port && ip_same_host(bound, place);
        if (fits && !tenant_of(socket, tag))
            return socket;
    }
    return NULL;
}

static int open_socket(struct station_socket **socket, struct station *station,
                       const struct place *place, struct error *error)
{
    static const struct udp_events events = {on_datagram, on_unreachable};
    struct station_socket *made = calloc(1, sizeof *made);

    if (!made)
        return error_no_memory(error);
    struct udp_options options = {.place = *place, .events = &events, .owner = made};
    int status = udp_open(&made->udp, station->runner.loop, &options, error);
    if (status) {
        free(made);
        return status;
    }
    made->any_port = ip_port(place) == 0;
    list_init(&made->tenants);
    list_append(&station->sockets, &made->link);
    *socket = made;
    return MUSTER_OK;
}

int station_attach(struct station *station, struct tenant *tenant, const struct place *place,
                   struct error *error)
{
    struct station_socket *socket = find_socket(station, place, tenant->tag);
    int status = socket ? MUSTER_OK : open_socket(&socket, station, place, error);

    if (status)
        return status;
    tenant->socket = socket;
    tenant->udp = socket->udp;
    list_append(&socket->tenants, &tenant->link);
    return MUSTER_OK;
}

void station_detach(struct tenant *tenant)
{
    struct station_socket *socket = tenant->socket;

    if (!tenant->udp)
        return;
    udp_flush(tenant->udp);
    tenant->udp = NULL;
    list_remove(&tenant->link);
    if (list_empty(&socket->tenants)) {
        udp_close(socket->udp);
        list_remove(&socket->link);
        free(socket);
    }
}
