/* Tuples as the protocol carries them: the items of answers, events and write requests. */
#ifndef API_ITEM_H
#define API_ITEM_H

#include "base/reader.h"
#include "runtime/api/tuple.h"

/* An item of an answer or an event, seen in place. */
struct item {
    muster_value fields, names; /* an array and a map */
    int priority, attempts;
    uint64_t place, token;
    struct slice reason; /* its data is NULL if it has none */
    int64_t lifetime_ms;
};

/* False if it is malformed. */
bool item_read(struct item *item, struct reader *reader);

/* NULL if memory ran out. */
muster_tuple *tuple_from_item(const struct item *item);

struct item tuple_as_item(const muster_tuple *tuple);

/* How a tuple is to be written. */
struct item_manner {
    int priority;
    int64_t ttl_ms, delay_ms;
    const char *key;
    bool transient;
};

/* Append what comes before a tuple in an item of a write request, and what comes after. */
void item_begin(struct buffer *out, struct slice space, const struct item_manner *manner);
void item_end(struct buffer *out, const struct item_manner *manner);

/* Appends an item of a write request. */
int tuple_pack_write(struct buffer *out, struct slice space, const muster_tuple *tuple);

#endif
