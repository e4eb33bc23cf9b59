/*
 * What a node writes to its log and its snapshots. A record is a msgpack array of effects, and each
 * effect an array that starts with its kind. docs/internals/storage.md lists their items.
 *
 * Effects state absolute values, so one that is replayed over a snapshot that already shows it does
 * no harm. Stored numbers never change their meaning; effects and items are only ever added.
 */
#ifndef NODE_RECORD_H
#define NODE_RECORD_H

#include "base/buffer.h"
#include "base/error.h"
#include "runtime/node/session.h"

enum record_effect {
    RECORD_ADDED,
    RECORD_CHANGED,
    RECORD_REMOVED,
    RECORD_OPENED,
    RECORD_CLOSED,
    RECORD_ANSWERED,
    RECORD_CONFIRMED,
    RECORD_NEXT_ID,
    RECORD_EFFECTS,
};

/* A generous size for the effects about one tuple, apart from its bytes and its space's name. */
#define RECORD_TUPLE_BYTES 112

/* A record is begun in an empty buffer, and ended once its effects have been counted. */
void record_begin(struct buffer *out);
void record_end(struct buffer *out, size_t effects);

/* Each of these appends one effect. A parcel that is `repeated` goes without its bytes. */
void record_added(struct buffer *out, const struct entry *entry, bool repeated);
void record_changed(struct buffer *out, const struct entry *entry);
void record_removed(struct buffer *out, const struct entry *entry);
void record_opened(struct buffer *out, const struct session *session);
void record_closed(struct buffer *out, const struct session *session);
void record_confirmed(struct buffer *out, const struct session *session, uint64_t first,
                      uint64_t last);
void record_next_id(struct buffer *out, uint64_t id);

/* The log names an answer's tuples, ahead of their removal. A snapshot, which gives its
 * stamp, needs them whole. */
void record_answered(struct buffer *out, const struct session *session, const struct answer *answer,
                     uint64_t snapshot);

/* A log_replay_fn, whose argument is the node. */
int record_replay(void *node, struct slice record, struct error *error);

#endif
