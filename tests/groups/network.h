/* Datagrams on their way between numbered hosts, and all that can befall them. */
#ifndef TESTS_GROUPS_NETWORK_H
#define TESTS_GROUPS_NETWORK_H

#include "base/timers.h"
#include "groups/frame.h"

#define HOSTS 72      /* the largest group, and some outsiders */
#define EVERY_HOST 99 /* the multicast place */
#define DROP (-1)

struct datagram {
    struct timer arrival;
    struct datagram *next; /* in an inbox */
    int from, to;
    size_t size;
    char data[];
};

/* What has arrived at a host, and is yet to be read. All zeros is empty. */
struct inbox {
    struct datagram *first, *last;
    size_t count;
};

struct weather {
    unsigned loss_percent, duplicate_percent;
    unsigned straggler_percent; /* these take up to four seconds */
    unsigned jitter_ms;         /* which reorders */
    unsigned delay_ms;          /* beyond the 1 ms that all take */
};

/* Returns DROP, or a further delay in milliseconds. */
typedef int network_filter(int from, int to, struct slice datagram);

struct network {
    uint64_t random;
    struct weather weather;
    network_filter *filter;
    bool cut[HOSTS][HOSTS]; /* from, to */
    struct timers flying;
    uint64_t datagrams, bytes; /* sent so far */
};

struct place place_of(int host);
int host_at(const struct place *place); /* -1 if there is none */

/* For filters. */
bool network_carries(struct slice datagram, enum frame_kind kind);

void network_send(struct network *network, int from, int to, struct slice bytes, int64_t now_ms);

/* The next datagram to have arrived, which the caller frees; or NULL. */
struct datagram *network_take(struct network *network, int64_t now_ms);

/* Ends every fault. Datagrams that were delayed still arrive. */
void network_heal(struct network *network);
void network_free(struct network *network);

/* Takes the datagram over. False if it was dropped, since `most` are waiting already. */
bool inbox_add(struct inbox *inbox, struct datagram *datagram, size_t most);

/* The oldest, which the caller frees; or NULL. */
struct datagram *inbox_shift(struct inbox *inbox);
void inbox_clear(struct inbox *inbox);

#endif
