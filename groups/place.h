/* Where a datagram comes from or goes to. The core only compares places and passes them on. */
#ifndef GROUPS_PLACE_H
#define GROUPS_PLACE_H

#include "base/common.h"

struct place {
    uint8_t ip[16];  /* IPv6, or IPv4 mapped into it */
    uint8_t port[2]; /* big-endian */
};

static inline bool place_equal(const struct place *a, const struct place *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

#endif
