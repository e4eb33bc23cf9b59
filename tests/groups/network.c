#include "tests/groups/network.h"

#include "base/random.h"
#include "tests/groups/trace.h"
#include "tests/support/test.h"

struct place place_of(int host)
{
    return (struct place){.ip = {0xfd, [15] = (uint8_t)host}, .port = {28, 232}};
}

int host_at(const struct place *place)
{
    int host = place->ip[15];
    struct place expected = place_of(host);

    return (host < HOSTS || host == EVERY_HOST) && place_equal(place, &expected) ? host : -1;
}

bool network_carries(struct slice datagram, enum frame_kind kind)
{
    struct reader items = reader_open(datagram.data);

    for (int header = 0; header < 4; header++)
        read_uint(&items);
    while (items.left > 0) {
        struct reader frame = read_array(&items);
        if (read_uint(&frame) == kind)
            return true;
    }
    return false;
}

static bool chance(struct network *network, unsigned percent)
{
    return percent && random_below(&network->random, 100) < percent;
}

static void launch(struct network *network, int from, int to, struct slice bytes, int64_t at_ms)
{
    const struct weather *weather = &network->weather;
    uint64_t spread_ms = chance(network, weather->straggler_percent) ? 4000 : weather->jitter_ms;
    struct datagram *datagram = malloc(sizeof *datagram + bytes.size);

    require(datagram);
    *datagram = (struct datagram){.from = from, .to = to, .size = bytes.size};
    slice_copy(datagram->data, bytes);
    at_ms += 1 + weather->delay_ms + (int64_t)random_below(&network->random, spread_ms + 1);
    timer_set(&network->flying, &datagram->arrival, at_ms);
}

void network_send(struct network *network, int from, int to, struct slice bytes, int64_t now_ms)
{
    bool lost = network->cut[from][to] || chance(network, network->weather.loss_percent);
    int delay_ms = lost ? DROP : network->filter ? network->filter(from, to, bytes) : 0;

    network->datagrams++;
    network->bytes += bytes.size;
    trace_datagram(from, to, delay_ms == DROP ? "lost" : "sent", bytes);
    if (delay_ms == DROP)
        return;
    launch(network, from, to, bytes, now_ms + delay_ms);
    if (chance(network, network->weather.duplicate_percent))
        launch(network, from, to, bytes, now_ms + delay_ms);
}

struct datagram *network_take(struct network *network, int64_t now_ms)
{
    struct timer *arrival = timers_due(&network->flying, now_ms);

    if (!arrival)
        return NULL;
    timer_set(&network->flying, arrival, NEVER);
    return CONTAINER_OF(arrival, struct datagram, arrival);
}

void network_heal(struct network *network)
{
    network->weather = (struct weather){0};
    network->filter = NULL;
    memset(network->cut, 0, sizeof network->cut);
}

void network_free(struct network *network)
{
    for (struct datagram *datagram; (datagram = network_take(network, NEVER - 1));)
        free(datagram);
}

bool inbox_add(struct inbox *inbox, struct datagram *datagram, size_t most)
{
    if (inbox->count == most) {
        free(datagram);
        return false;
    }
    *(inbox->first ? &inbox->last->next : &inbox->first) = datagram;
    inbox->last = datagram;
    inbox->count++;
    return true;
}

struct datagram *inbox_shift(struct inbox *inbox)
{
    struct datagram *datagram = inbox->first;

    if (datagram) {
        inbox->first = datagram->next;
        inbox->count--;
    }
    return datagram;
}

void inbox_clear(struct inbox *inbox)
{
    while (inbox->first)
        free(inbox_shift(inbox));
}
