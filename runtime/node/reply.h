/* The frames that a node sends. They wait in the connection's outbox until they may leave. */
#ifndef NODE_REPLY_H
#define NODE_REPLY_H

#include "runtime/node/state.h"

void reply_hello(struct connection *connection);
void reply_value(struct connection *connection, uint64_t number, uint64_t value);
void reply_counts(struct connection *connection, uint64_t number,
                  const size_t counts[ENTRY_STATES]);
void reply_answer(struct connection *connection, const struct answer *answer);

/* Tuples as they stand now. */
void reply_entries(struct connection *connection, uint64_t number, uint64_t value,
                   struct entry *const *entries, size_t count);

/* Items that are packed already. */
void reply_items(struct connection *connection, uint64_t number, uint64_t value, struct slice items,
                 size_t count);

void reply_refusal(struct connection *connection, uint64_t number, const struct error *error);
void reply_event(struct connection *connection, uint64_t number, muster_event_kind kind,
                 const struct entry *entry);
void reply_gap(struct connection *connection, uint64_t number, uint64_t missed);

/* These two reveal nothing that the log must hold first, and the caller releases them. */
void pack_greeting(struct buffer *out);
void pack_refusal(struct buffer *out, uint64_t number, const struct error *error);

struct answer_item item_of_entry(struct entry *entry);

#endif
